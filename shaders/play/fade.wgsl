// The twin of `blend::fade`: `out` holds the frame inwards of the cut.

@group(0) @binding(1) var<storage, read_write> out: array<Point>;
@group(0) @binding(2) var<storage, read> near: array<Point>;
@group(0) @binding(3) var<storage, read> far: array<Point>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = invocation(group, lane);
    if i < params.count && (near[i][0] != out[i][0] || near[i][1] != out[i][1] || near[i][2] != out[i][2]) {
        out[i] = mix_points(near[i], far[i], FAR_SHARE);
    }
}
