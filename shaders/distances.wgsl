// For the MMD search: the mean squared distance from one step of motion to each of the next LAGS - 1.
// A workgroup takes one step and one lag. Lag 0 gives the step's own squared length.

@group(0) @binding(2) var<storage, read> sampled: array<u32>;
@group(0) @binding(3) var<storage, read_write> distances: array<f32>;

fn motion(vertex: u32, frame: u32) -> vec4<f32> {
    return source(vertex, frame + 1u) - source(vertex, frame);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let first = group_number(id) / LAGS;
    let lag = group_number(id) % LAGS;
    var squared = 0.0;
    for (var i = lane; i < params.count && first + lag + 1u < params.frames; i += LANES) {
        let gap = motion(sampled[i], first + lag) - f32(lag > 0u) * motion(sampled[i], first);
        squared += dot(gap, gap);
    }
    let total = sum_lanes(lane, squared);
    if lane == 0u {
        distances[group_number(id)] = total / f32(params.count);
    }
}
