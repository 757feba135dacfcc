// The twin of `seams::apply`: some vertices take the place of another object's.

@group(0) @binding(1) var<storage, read_write> out: array<Point>;
@group(0) @binding(2) var<storage, read> leader: array<Point>;
@group(0) @binding(3) var<storage, read> pairs: array<vec2u>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = invocation(group, lane);
    if i < params.count {
        out[pairs[i].x] = leader[pairs[i].y];
    }
}
