// What the entropy kernels share: symbol blocks, tokens, and the entries of src/coding/column.rs.

// See `Block` in src/backend/gpu/entropy/contexts.rs.
struct Block {
    first_strip: u32,
    strips: u32,
    rows: u32,
    components: u32,
    first_row: u32,
    rim: u32,
    first_entry: u32,
    first_matrix: u32,
}

@group(0) @binding(1) var<storage, read> blocks: array<Block>;

const NEAR_MASK = (1u << NEAR_BITS) - 1u;

// The word that has a row's entries for two components. Neighbouring rows have neighbouring words.
fn entry_word(block: Block, pair: u32, row: u32) -> u32 {
    return block.first_entry + pair * block.rows + row;
}

fn entry_in(word: u32, half: u32) -> u32 {
    return (word >> (16u * half)) & 0xffffu;
}

fn token_in(entry: u32) -> u32 {
    return (entry >> NEAR_BITS) / BINS;
}

fn context_in(entry: u32) -> u32 {
    return (entry >> NEAR_BITS) % BINS;
}

// A token's raw bits, with its sign's.
fn raw_bits(token: u32) -> u32 {
    return max(token >> 1u, min(token, 1u));
}

fn low_bits(value: u32, bits: u32) -> u32 {
    return value & ((1u << bits) - 1u);
}

struct Split {
    token: u32,
    // With the sign lowest.
    raw: u32,
}

fn split(symbol: i32) -> Split {
    let size = magnitude(symbol);
    let bits = firstLeadingBit((size >> 1u) | 1u);
    return Split(2u * bits + (size >> bits), (low_bits(size, bits) << 1u) | u32(symbol < 0));
}
