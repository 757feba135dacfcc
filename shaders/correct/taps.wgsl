// The decoded samples that the host asks for. An invocation takes one.

// Each is a vertex and a frame.
@group(0) @binding(6) var<storage, read> taps: array<vec2<u32>>;
@group(0) @binding(7) var<storage, read_write> samples: array<vec4<i32>>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tap = group_number(id) * LANES + lane;
    if tap < params.taps {
        samples[tap] = decoded(vertices[taps[tap][0]], taps[tap][1]);
    }
}
