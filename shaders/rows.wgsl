// A layout's rows, as src/backend/gpu/rows.rs packs them. The kernel declares `rows: array<vec4<u32>>`.

// A row is NEIGHBOURS words of two halves each: the neighbours, the influence, and all weights but the first.
fn row_word(row: u32, word: u32) -> u32 {
    return rows[1u + row * (NEIGHBOURS / 4u) + word / 4u][word % 4u];
}

fn half_of(word: u32, i: u32) -> u32 {
    return (word >> (i % 2u * 16u)) & 0xffffu;
}

// Only a block of more than 65,536 rows needs more than a half for each neighbour.
fn has_high_halves() -> bool {
    return rows[0].x != 0u;
}

fn high_half(row: u32, i: u32) -> u32 {
    let word = rows[0].x + row * (NEIGHBOURS / 2u) + i / 2u;
    return half_of(rows[word / 4u][word % 4u], i) << 16u;
}

// The i-th nearest, counted from its block's first row.
fn row_neighbour(row: u32, i: u32) -> u32 {
    var neighbour = half_of(row_word(row, i / 2u), i);
    if has_high_halves() {
        neighbour |= high_half(row, i);
    }
    return neighbour;
}

// `i` is at least 1. Prediction is about the nearest neighbour, so its own weight is never needed.
fn row_weight(row: u32, i: u32) -> i32 {
    return bitcast<i32>(row_word(row, (NEIGHBOURS + i) / 2u) << (16u - i % 2u * 16u)) >> 16u;
}

fn row_influence(row: u32) -> i32 {
    return row_weight(row, 0u);
}

fn row_neighbours(row: u32) -> array<u32, NEIGHBOURS> {
    var neighbours: array<u32, NEIGHBOURS>;
    @unroll for (var i = 0u; i < NEIGHBOURS; i++) {
        neighbours[i] = half_of(row_word(row, i / 2u), i);
    }
    if has_high_halves() {
        @unroll for (var i = 0u; i < NEIGHBOURS; i++) {
            neighbours[i] |= high_half(row, i);
        }
    }
    return neighbours;
}

// The first is left at 0.
fn row_weights(row: u32) -> array<i32, NEIGHBOURS> {
    var weights: array<i32, NEIGHBOURS>;
    @unroll for (var i = 1u; i < NEIGHBOURS; i++) {
        weights[i] = row_weight(row, i);
    }
    return weights;
}
