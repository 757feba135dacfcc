// What `learn` and `predict` share: their buffers, and how a coefficient is quantised.

// src/backend/gpu/predict.rs describes the fields.
struct Block {
    first_row: u32,
    first_value: u32,
    stride: u32,
    first_target: u32,
    target_stride: u32,
    target_scale: f32,
    first_rule: u32,
    components: u32,
    wide: u32,
    learned: u32,
    rounding: u32,
}

@group(0) @binding(1) var<storage, read> levels: array<Level>;
@group(0) @binding(2) var<storage, read> rows: array<vec4<u32>>;
@group(0) @binding(3) var<storage, read> blocks: array<Block>;
// A byte for each component: twice its step offset, plus 1 if it is predicted.
@group(0) @binding(4) var<storage, read> rules: array<u32>;
@group(0) @binding(5) var<storage, read> targets: array<f32>;
@group(0) @binding(6) var<storage, read_write> coefficients: array<i32>;
@group(0) @binding(7) var<storage, read_write> symbols: array<i32>;
// The weights that this level's rows have learnt.
@group(0) @binding(8) var<storage, read_write> learnt: array<array<i32, NEIGHBOURS>>;

// Where a row's coefficients and symbols start.
fn row_start(block: Block, row: u32) -> u32 {
    return block.first_value + row * block.stride;
}

// Stores a component's symbol and coefficient, and returns the coefficient.
fn quantise(block: Block, row: u32, influence: i32, component: u32, prediction: i32) -> i32 {
    let byte = block.first_rule + component;
    let rule = i32((rules[byte / 4u] >> (byte % 4u * 8u)) & 0xffu);
    let step = max(STEP - ((influence * (rule >> 1u) + 8) >> 4u), FINEST_STEP);
    let base = prediction & -(rule & 1);

    let exact = targets[block.first_target + row * block.target_stride + component] * block.target_scale;
    let residual = i32(round(clamp(exact, -ROUND_LIMIT, ROUND_LIMIT))) - base;
    let symbol = i32((u32(abs(residual)) + ((block.rounding * u32(step)) >> 3u)) / u32(step)) * sign(residual);
    let value = base + symbol * step;
    let coefficient = select(clamp(value, -32768, 32767), value, component < block.wide);
    symbols[row_start(block, row) + component] = symbol;
    coefficients[row_start(block, row) + component] = coefficient;
    return coefficient;
}
