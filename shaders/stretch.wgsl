// Each edge's longest length minus its shortest: the greatest at each vertex, and a sum for each workgroup.
// An invocation takes one edge.

// Two words to an edge, or two halves of one word if `params.is_packed`.
@group(0) @binding(2) var<storage, read> edges: array<u32>;
// The bits of floats that are not negative sort as the floats do, and a maximum does not depend on the order.
@group(0) @binding(3) var<storage, read_write> greatest: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read_write> sums: array<f32>;

fn ends(edge: u32) -> vec2<u32> {
    if params.is_packed != 0u {
        return vec2(edges[edge] & 0xffffu, edges[edge] >> 16u);
    }
    return vec2(edges[2u * edge], edges[2u * edge + 1u]);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_number(id) * LANES + lane;
    var stretch = 0.0;
    if index < params.edges {
        let edge = ends(index);
        var shortest = 3.4e38;
        var longest = 0.0;
        for (var frame = 0u; frame < params.frames; frame++) {
            let gap = source(edge.x, frame) - source(edge.y, frame);
            shortest = min(shortest, dot(gap, gap));
            longest = max(longest, dot(gap, gap));
        }
        stretch = abs(sqrt(longest) - sqrt(shortest));
        atomicMax(&greatest[edge.x], bitcast<u32>(stretch));
        atomicMax(&greatest[edge.y], bitcast<u32>(stretch));
    }
    let total = sum_lanes(lane, stretch);
    if lane == 0u {
        sums[group_number(id)] = total;
    }
}
