// Predicts the rows of one level from earlier levels with fixed weights, and quantises what is left. The same bits as
// src/coding/predict.rs. A workgroup takes SIDE rows, and its lanes run along their components.

var<workgroup> neighbours: array<array<u32, NEIGHBOURS>, SIDE>;
var<workgroup> weights: array<array<i32, NEIGHBOURS>, SIDE>;

// The weighted sum of the neighbours, rounded. It is taken about the nearest, so that it stays within 32 bits.
fn predict(y: u32, component: u32) -> i32 {
    let origin = coefficients[neighbours[y][0] + component];
    var sum = 1i << (WEIGHT_BITS - 1u);
    for (var i = 1u; i < NEIGHBOURS; i++) {
        sum += weights[y][i] * (coefficients[neighbours[y][i] + component] - origin);
    }
    return origin + (sum >> WEIGHT_BITS);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let x = lane % SIDE;
    let y = lane / SIDE;
    let index = group_number(id) * SIDE + y;
    let place = min(index, params.count - 1u);
    let entry = find_entry(place);
    let block = blocks[entry.y];
    for (var i = x; i < NEIGHBOURS; i += SIDE) {
        neighbours[y][i] = (block.first + rows[entry.x].neighbours[i]) * params.width;
        weights[y][i] = rows[entry.x].weights[i];
        if block.learned > 0u {
            weights[y][i] = learnt[place][i];
        }
    }
    workgroupBarrier();

    let influence = rows[entry.x].influence;
    for (var component = block.learned + x; index < params.count && component < block.components; component += SIDE) {
        quantise(entry, block, influence, component, predict(y, component));
    }
}
