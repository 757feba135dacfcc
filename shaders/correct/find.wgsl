// Marks the samples that are beyond the bound, and counts the units in which `list.wgsl` will write them. An invocation
// takes one vertex through all frames.

// For each vertex, where its units start among its workgroup's. Then for each 32 frames and each vertex, a bit for each.
@group(0) @binding(6) var<storage, read_write> marks: array<u32>;
// The units of each workgroup.
@group(0) @binding(7) var<storage, read_write> totals: array<u32>;

var<workgroup> running: array<u32, LANES>;

// Gives the vertex's units.
fn mark(number: u32) -> u32 {
    let vertex = vertices[number];
    var units = 0u;
    for (var first = 0u; first < params.frames; first += 32u) {
        var beyond = 0u;
        for (var frame = first; frame < min(first + 32u, params.frames); frame++) {
            let error = error_of(number, vertex, frame);
            if is_beyond(error) {
                beyond |= 1u << (frame - first);
                units += 1u + select(0u, 2u * params.channels, code_of(offset_for(error)) == LARGE);
            }
        }
        marks[(1u + first / 32u) * params.vertices + number] = beyond;
    }
    // One more names the vertex.
    return units + u32(units > 0u);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let number = group_number(id) * LANES + lane;
    var units = 0u;
    if number < params.vertices {
        units = mark(number);
    }

    // The sum up to each lane, by doubling the reach.
    var sum = units;
    for (var reach = 1u; reach < LANES; reach *= 2u) {
        running[lane] = sum;
        workgroupBarrier();
        if lane >= reach {
            sum += running[lane - reach];
        }
        workgroupBarrier();
    }
    if number < params.vertices {
        marks[number] = sum - units;
    }
    if lane == LANES - 1u {
        totals[group_number(id)] = sum;
    }
}
