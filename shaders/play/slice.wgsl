// Copies one of the runs of points that lie end to end: a frame of a cloud, or a member of a pool.

@group(0) @binding(1) var<uniform> number: Number;
@group(0) @binding(2) var<storage, read_write> out: array<Point>;
@group(0) @binding(3) var<storage, read> points: array<Point>;
@group(0) @binding(4) var<storage, read> starts: array<u32>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = invocation(group, lane);
    let run = number.value;
    if i < min(params.count, starts[run + 1u] - starts[run]) {
        out[i] = points[starts[run] + i];
    }
}
