// Counts each matrix's symbols by token and context. A workgroup takes two matrices, and appends one record of bytes.
// Records and their tables name themselves, so their order does not matter. src/backend/gpu/entropy/counts.rs reads them.

// Both start as zeros.
@group(0) @binding(3) var<storage, read_write> used_bytes: atomic<u32>;
@group(0) @binding(4) var<storage, read_write> records: array<atomic<u32>>;

const TABLES = 2u * CONTEXTS;
// The rows that an invocation counts in one trip of its loop.
const BATCH = 4u;

// For each table, its tokens up to the last that occurs, and its place in the record.
var<workgroup> lengths: array<u32, TABLES>;
var<workgroup> places: array<u32, TABLES>;
var<workgroup> table_bytes: atomic<u32>;
var<workgroup> tables_start: u32;

fn count_of(table: u32, token: u32) -> u32 {
    return atomicLoad(&bins[table / CONTEXTS * HISTOGRAM + token * CONTEXTS + table % CONTEXTS]);
}

// A number takes 7 bits to a byte, as in the file.
fn number_bytes(value: u32) -> u32 {
    return firstLeadingBit(value | 1u) / 7u + 1u;
}

// Gives the place after the number.
fn put_number(start: u32, value: u32) -> u32 {
    let end = start + number_bytes(value);
    var rest = value;
    for (var place = start; place < min(end, params.capacity); place++) {
        let byte = (rest & 0x7fu) | select(0u, 0x80u, rest > 0x7fu);
        atomicOr(&records[place / 4u], byte << (8u * (place % 4u)));
        rest >>= 7u;
    }
    return end;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let block = blocks[group_number(id) / params.block_pairs];
    let pair = group_number(id) % params.block_pairs;
    if 2u * pair >= block.components {
        return;
    }
    for (var start = lane; start < block.rows; start += BATCH * LANES) {
        @unroll for (var step = 0u; step < BATCH; step++) {
            let row = start + step * LANES;
            if row < block.rows {
                count_row(block, pair, row, 1u);
            }
        }
    }
    workgroupBarrier();

    for (var table = lane; table < TABLES; table += LANES) {
        var length = 0u;
        var extra_bytes = 0u;
        for (var token = 0u; token < TOKENS; token++) {
            let count = count_of(table, token);
            length = select(length, token + 1u, count > 0u);
            extra_bytes += number_bytes(count) - 1u;
        }
        lengths[table] = length;
        if length > 0u {
            places[table] = atomicAdd(&table_bytes, 2u + length + extra_bytes);
        }
    }
    workgroupBarrier();

    if lane == 0u {
        let matrix = block.first_matrix + 2u * pair;
        let bytes = atomicLoad(&table_bytes);
        let start = atomicAdd(&used_bytes, number_bytes(matrix) + number_bytes(bytes) + bytes);
        tables_start = put_number(put_number(start, matrix), bytes);
    }
    workgroupBarrier();

    for (var table = lane; table < TABLES; table += LANES) {
        let length = lengths[table];
        if length > 0u {
            var place = put_number(put_number(tables_start + places[table], table), length);
            for (var token = 0u; token < length; token++) {
                place = put_number(place, count_of(table, token));
            }
        }
    }
}
