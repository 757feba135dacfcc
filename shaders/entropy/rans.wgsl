// Codes runs of rows with rANS. The same bytes as `Encoder` in src/coding/column.rs.
//
// A workgroup takes one run, and each invocation one lane of its columns, from the last column to the first. It runs
// twice: to count each run's words, and then to write them where the host has made room.

// See `Span` in src/backend/gpu/entropy/rans.rs.
struct Span {
    block: u32,
    first_tile: u32,
    end_tile: u32,
    start: u32,
    words: u32,
}

@group(0) @binding(2) var<storage, read> spans: array<Span>;
// Each tile's first row, and the row after its last.
@group(0) @binding(3) var<storage, read> tiles: array<vec2<u32>>;
@group(0) @binding(4) var<storage, read> entries: array<u32>;
@group(0) @binding(5) var<storage, read> symbols: array<i32>;
// For each matrix, where its group's ranges start, or NO_CODEBOOK.
@group(0) @binding(6) var<storage, read> codebooks: array<u32>;
@group(0) @binding(7) var<storage, read> ranges: array<u32>;
// Zeros that become each run's number of words, or the codes.
@group(0) @binding(8) var<storage, read_write> out: array<atomic<u32>>;

// Columns between two barriers. Their loads do not wait for each other.
const STEPS = 8u;
const SLOTS = 1u << PRECISION;
// Token 0 with all slots, which leaves a state as it is.
const IDLE_RANGE = SLOTS << PRECISION;

// For each step and each of its ROUNDS, a bit for each lane that has moved a word out.
var<workgroup> movers: array<atomic<u32>, 2u * COLUMN>;

var<private> state: u32;
var<private> moved: u32;

// Moves a word out of the state if it has no room for `bits` more, once it is divided by `slots`. Gives that word.
fn make_room(bits: u32, slots: u32, turn: u32, lane: u32) -> u32 {
    let word = state & 0xffffu;
    if ((state >> 1u) >> (31u - bits)) >= slots {
        state >>= 16u;
        moved++;
        atomicOr(&movers[turn], 1u << lane);
    }
    return word;
}

// Puts in up to 16 of a long symbol's raw bits, from the bit `first` on.
fn put_raw(parts: Split, first: u32, turn: u32, lane: u32) -> u32 {
    let bits = min(max(raw_bits(parts.token), first) - first, 16u);
    let word = make_room(bits, 1u, turn, lane);
    state = (state << bits) | low_bits(parts.raw >> first, bits);
    return word;
}

fn put_token(range: u32, near: u32, turn: u32, lane: u32) -> u32 {
    let slots = low_bits(range, TOKEN_SHIFT) >> PRECISION;
    let bits = min(raw_bits(range >> TOKEN_SHIFT), NEAR_BITS);
    let word = make_room(bits + PRECISION, slots, turn, lane);
    let whole = (state << bits) | low_bits(near, bits);
    let quotient = whole / slots;
    state = (quotient << PRECISION) + (whole - quotient * slots) + range % SLOTS;
    return word;
}

@compute @workgroup_size(COLUMN)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let span = spans[group_number(id)];
    let block = blocks[span.block];
    state = STATE_FLOOR;
    // In words of 16 bits. The code is written from its end.
    var cursor = 2u * (span.start + COLUMN) + span.words;

    for (var tile = span.end_tile; tile > span.first_tile; tile--) {
        let rows = tiles[tile - 1u];
        let has_row = rows[0] + lane < rows[1];
        let row = min(rows[0] + lane, rows[1] - 1u);
        for (var left = ceil_div(block.components, STEPS); left > 0u; left--) {
            // Step 0 is the last of these components.
            let last = left * STEPS - 1u;
            var step_ranges: array<u32, STEPS>;
            var step_entries: array<u32, STEPS>;
            @unroll for (var i = 0u; i < STEPS; i++) {
                let component = min(last - i, block.components - 1u);
                let entry = entry_in(entries[entry_word(block, component / 2u, row)], component % 2u);
                let codebook = codebooks[block.first_matrix + component];
                let is_coded = has_row && component == last - i && codebook != NO_CODEBOOK;
                step_ranges[i] = select(IDLE_RANGE, ranges[select(0u, codebook + (entry >> NEAR_BITS), is_coded)], is_coded);
                step_entries[i] = entry;
            }

            var words: array<u32, STEPS * ROUNDS>;
            @unroll for (var i = 0u; i < STEPS; i++) {
                if (step_ranges[i] >> TOKEN_SHIFT) >= LONG {
                    let parts = split(symbols[16u * (block.first_strip + row * block.strips) + last - i]);
                    words[ROUNDS * i] = put_raw(parts, NEAR_BITS + 16u, ROUNDS * i, lane);
                    words[ROUNDS * i + 1u] = put_raw(parts, NEAR_BITS, ROUNDS * i + 1u, lane);
                }
                words[ROUNDS * i + 2u] = put_token(step_ranges[i], step_entries[i], ROUNDS * i + 2u, lane);
            }

            if params.is_writing == 1u {
                workgroupBarrier();
                @unroll for (var turn = 0u; turn < STEPS * ROUNDS; turn++) {
                    // The words of one round go in the order of their lanes.
                    let lanes = atomicLoad(&movers[turn]);
                    cursor -= countOneBits(lanes);
                    if (lanes & (1u << lane)) != 0u {
                        let place = cursor + countOneBits(low_bits(lanes, lane));
                        atomicOr(&out[place / 2u], words[turn] << (16u * (place % 2u)));
                    }
                }
                workgroupBarrier();
                atomicStore(&movers[lane], 0u);
                atomicStore(&movers[COLUMN + lane], 0u);
                workgroupBarrier();
            }
        }
    }

    if params.is_writing == 1u {
        atomicStore(&out[span.start + lane], state);
    } else {
        atomicAdd(&out[group_number(id)], moved);
    }
}
