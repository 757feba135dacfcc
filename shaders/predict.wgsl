// Predicts the rows of one level from earlier levels, and quantises what is left. The same bits as
// src/coding/predict.rs. A workgroup takes SIDE rows, and its lanes run along their components, four at a time.

struct Row {
    neighbours: array<u32, NEIGHBOURS>,
    weights: array<i32, NEIGHBOURS>,
}

// Each row with its block, level by level.
@group(0) @binding(1) var<storage, read> schedule: array<vec2<u32>>;
@group(0) @binding(2) var<storage, read> rows: array<Row>;
@group(0) @binding(3) var<storage, read> blocks: array<Block>;
@group(0) @binding(4) var<storage, read> targets: array<vec4<f32>>;
@group(0) @binding(5) var<storage, read_write> coefficients: array<vec4<i32>>;
@group(0) @binding(6) var<storage, read_write> symbols: array<vec4<i32>>;

var<workgroup> neighbours: array<array<u32, NEIGHBOURS>, SIDE>;
var<workgroup> weights: array<array<i32, NEIGHBOURS>, SIDE>;

// The weighted sum of the neighbours, rounded. Their high and low bits are summed apart to stay within 32.
fn predict(y: u32, quad: u32) -> vec4<i32> {
    var high = vec4(0);
    var low = vec4(1i << (WEIGHT_BITS - 1u));
    for (var i = 0u; i < NEIGHBOURS; i++) {
        let values = coefficients[neighbours[y][i] * (params.width / 4u) + quad];
        high += weights[y][i] * (values >> vec4(WEIGHT_BITS));
        low += weights[y][i] * (values & vec4((1i << WEIGHT_BITS) - 1));
    }
    return high + (low >> vec4(WEIGHT_BITS));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let x = lane % SIDE;
    let y = lane / SIDE;
    let index = group_number(id) * SIDE + y;
    let entry = schedule[params.offset + min(index, params.count - 1u)];
    let block = blocks[entry.y];
    for (var i = x; i < NEIGHBOURS; i += SIDE) {
        neighbours[y][i] = block.first + rows[entry.x].neighbours[i];
        weights[y][i] = rows[entry.x].weights[i];
    }
    workgroupBarrier();

    for (var quad = x; index < params.count && 4u * quad < block.components; quad += SIDE) {
        let at = entry.x * (params.width / 4u) + quad;
        let predicted = predict(y, quad);
        let error = vec4<i32>(round(clamp(targets[at], vec4(-TARGET_LIMIT), vec4(TARGET_LIMIT)))) - predicted;
        let symbol = vec4<i32>((vec4<u32>(abs(error)) + ROUNDING) >> vec4(STEP_BITS)) * sign(error);
        let coefficient = predicted + (symbol << vec4(STEP_BITS));
        let is_wide = 4u * quad + vec4(0u, 1u, 2u, 3u) < vec4(block.wide);
        symbols[at] = symbol;
        coefficients[at] = select(clamp(coefficient, vec4(-32768), vec4(32767)), coefficient, is_wide);
    }
}
