// Pools each candidate's weighted histograms into a few groups of components, by their mean size, as
// `Probe::symbol_bits` does. A workgroup takes two components.

// How many of the real rows each row stands for.
@group(0) @binding(3) var<storage, read> weights: array<f32>;
// For each candidate, what a weight of 1 counts.
@group(0) @binding(4) var<storage, read> scales: array<f32>;
// By candidate and then by group. They start as zeros.
@group(0) @binding(5) var<storage, read_write> pooled: array<atomic<u32>>;

var<workgroup> total_sizes: array<atomic<u32>, 2>;

// A symbol's magnitude, up to 15. An entry has all raw bits of such a symbol.
fn small_size(entry: u32) -> u32 {
    let token = min(token_in(entry), 8u);
    let bits = max(token >> 1u, 1u) - 1u;
    return min(((token - 2u * bits) << bits) | ((entry & NEAR_MASK) >> 1u), 15u);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let candidate = group_number(id) / params.block_pairs;
    let block = blocks[candidate];
    let pair = group_number(id) % params.block_pairs;
    if 2u * pair >= block.components {
        return;
    }
    var sizes = vec2(0u);
    for (var row = block.rim + lane; row < block.rows; row += LANES) {
        count_row(block, pair, row, u32(round(weights[block.first_row + row] * scales[candidate])));
        let word = entries[entry_word(block, pair, row)];
        sizes += vec2(small_size(entry_in(word, 0u)), small_size(entry_in(word, 1u)));
    }
    atomicAdd(&total_sizes[0], sizes[0]);
    atomicAdd(&total_sizes[1], sizes[1]);
    workgroupBarrier();

    @unroll for (var half = 0u; half < 2u; half++) {
        let sixteenths = 16u * atomicLoad(&total_sizes[half]) / (block.rows - block.rim);
        let group = min(split(i32(sixteenths)).token / 3u, GROUPS - 1u);
        for (var bin = lane; bin < HISTOGRAM; bin += LANES) {
            let count = atomicLoad(&bins[half * HISTOGRAM + bin]);
            if count > 0u {
                atomicAdd(&pooled[(candidate * GROUPS + group) * HISTOGRAM + bin], count);
            }
        }
    }
}
