// Each symbol's capped magnitude as one byte, so that a strip of an informant's takes one load.

@group(0) @binding(1) var<storage, read> symbols: array<vec4<i32>>;
@group(0) @binding(2) var<storage, read_write> magnitudes: array<u32>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let quad = group_number(id) * LANES + lane;
    if quad >= params.quads {
        return;
    }
    let four = symbols[quad];
    var bytes = 0u;
    @unroll for (var i = 0u; i < 4u; i++) {
        bytes |= min(magnitude(four[i]), CEILING) << (8u * i);
    }
    magnitudes[quad] = bytes;
}
