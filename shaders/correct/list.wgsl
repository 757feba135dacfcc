// Writes the corrections of the samples that `find.wgsl` has marked, by vertex and then by frame, in units of 16 bits.
// src/backend/gpu/correct/units.rs reads them.

@group(0) @binding(6) var<storage, read> marks: array<u32>;
// Where each workgroup's units start.
@group(0) @binding(7) var<storage, read> starts: array<u32>;
// They start as zeros, since two vertices may share a word.
@group(0) @binding(8) var<storage, read_write> units: array<atomic<u32>>;

var<private> cursor: u32;

fn put(unit: u32) {
    atomicOr(&units[cursor / 2u], unit << (16u * (cursor % 2u)));
    cursor++;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let number = params.first_vertex + group_number(id) * LANES + lane;
    if number >= params.vertices {
        return;
    }
    let vertex = vertices[number];
    let start = starts[group_number(id)] + marks[number];
    cursor = start;
    for (var first = 0u; first < params.frames; first += 32u) {
        for (var left = marks[(1u + first / 32u) * params.vertices + number]; left != 0u; left &= left - 1u) {
            if cursor == start {
                put((NEXT_VERTEX << FRAME_BITS) | lane);
            }
            let frame = first + firstTrailingBit(left);
            let offset = offset_for(error_of(number, vertex, frame));
            let code = code_of(offset);
            put((code << FRAME_BITS) | frame);
            @unroll for (var channel = 0u; channel < 4u; channel++) {
                if code == LARGE && channel < params.channels {
                    put(u32(offset[channel]) & 0xffffu);
                    put(u32(offset[channel]) >> 16u);
                }
            }
        }
    }
}
