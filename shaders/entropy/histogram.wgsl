// The histograms of two neighbouring components of a block, in workgroup memory. Sums of integers have no order.

@group(0) @binding(2) var<storage, read> entries: array<u32>;

// The bins of one component, by token and then by context.
const HISTOGRAM = TOKENS * CONTEXTS;

var<workgroup> bins: array<atomic<u32>, 2u * HISTOGRAM>;

// Counts a row's entries. After an odd number of components the second histogram stays empty.
fn count_row(block: Block, pair: u32, row: u32, weight: u32) {
    let word = entries[entry_word(block, pair, row)];
    @unroll for (var half = 0u; half < 2u; half++) {
        let entry = entry_in(word, half);
        if 2u * pair + half < block.components {
            atomicAdd(&bins[half * HISTOGRAM + token_in(entry) * CONTEXTS + context_in(entry)], weight);
        }
    }
}
