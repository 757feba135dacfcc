// The two ceilings of a kernel's speed. With a `params.count` of 0 this only copies; with a large one it only computes.

@group(0) @binding(1) var<storage, read> source: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> copy: array<vec4<f32>>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_number(id) * LANES + lane;
    let value = source[index];
    // Sixteen independent chains hide the latency of each.
    var a = value;
    var b = value + 1.0;
    var c = value + 2.0;
    var d = value + 3.0;
    for (var round = 0u; round < params.count; round++) {
        a = (((a * value + 0.1) * value + 0.2) * value + 0.3) * value + 0.4;
        b = (((b * value + 0.1) * value + 0.2) * value + 0.3) * value + 0.4;
        c = (((c * value + 0.1) * value + 0.2) * value + 0.3) * value + 0.4;
        d = (((d * value + 0.1) * value + 0.2) * value + 0.3) * value + 0.4;
    }
    copy[index] = a + b + c + d;
}
