// What `learn` and `predict` share: the rows of one level, and how a coefficient is quantised.

struct Row {
    neighbours: array<u32, NEIGHBOURS>,
    weights: array<i32, NEIGHBOURS>,
    influence: i32,
}

// Each row with its block, level by level.
@group(0) @binding(1) var<storage, read> schedule: array<vec2<u32>>;
@group(0) @binding(2) var<storage, read_write> rows: array<Row>;
@group(0) @binding(3) var<storage, read> blocks: array<Block>;
// `params.width` for each block: twice the boost, plus 1 if the component is predicted.
@group(0) @binding(4) var<storage, read> rules: array<i32>;
@group(0) @binding(5) var<storage, read> targets: array<f32>;
@group(0) @binding(6) var<storage, read_write> coefficients: array<i32>;
@group(0) @binding(7) var<storage, read_write> symbols: array<i32>;

// Stores a component's symbol and coefficient, and returns the coefficient. `entry` is one of the schedule's.
fn quantise(entry: vec2<u32>, block: Block, influence: i32, component: u32, prediction: i32) -> i32 {
    let at = entry.x * params.width + component;
    let rule = rules[entry.y * params.width + component];
    let step = max(STEP - ((influence * (rule >> 1u) + 8) >> 4u), FINEST_STEP);
    let base = prediction & -(rule & 1);
    let error = i32(round(clamp(targets[at], -TARGET_LIMIT, TARGET_LIMIT))) - base;
    let symbol = i32((u32(abs(error)) + ((block.rounding * u32(step)) >> 3u)) / u32(step)) * sign(error);
    let value = base + symbol * step;
    let coefficient = select(clamp(value, -32768, 32767), value, component < block.wide);
    symbols[at] = symbol;
    coefficients[at] = coefficient;
    return coefficient;
}
