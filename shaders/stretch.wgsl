// Each edge's longest length minus its shortest. An invocation takes one edge.

@group(0) @binding(2) var<storage, read> edges: array<vec2<u32>>;
@group(0) @binding(3) var<storage, read_write> stretches: array<f32>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_number(id) * LANES + lane;
    if index >= params.count {
        return;
    }
    let edge = edges[index];
    var shortest = 3.4e38;
    var longest = 0.0;
    for (var frame = 0u; frame < params.frames; frame++) {
        let gap = source(edge.x, frame) - source(edge.y, frame);
        shortest = min(shortest, dot(gap, gap));
        longest = max(longest, dot(gap, gap));
    }
    stretches[index] = sqrt(longest) - sqrt(shortest);
}
