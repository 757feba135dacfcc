// Predicts the rows of one level from earlier levels with fixed weights, and quantises what is left. The same bits as
// src/coding/predict.rs. A workgroup takes SIDE rows, and its lanes run along their components.

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_number(id) * SIDE + lane / SIDE;
    if index >= params.count {
        return;
    }
    let place = find_row(params.depth, params.blocks, index);
    let block = blocks[place.block];
    let row = block.first_row + place.row;
    let influence = row_influence(row);
    let neighbours = row_neighbours(row);

    var weights = row_weights(row);
    var first = 0u;
    if params.has_learnt != 0u {
        weights = learnt[index];
        first = block.learned;
    }
    for (var component = first + lane % SIDE; component < block.components; component += SIDE) {
        // The first level has no neighbours.
        var prediction = 0;
        if params.depth > 0u {
            // The sum is taken about the nearest neighbour, so that it stays within 32 bits.
            let origin = coefficients[row_start(block, neighbours[0]) + component];
            var sum = 1i << (WEIGHT_BITS - 1u);
            @unroll for (var i = 1u; i < NEIGHBOURS; i++) {
                sum += weights[i] * (coefficients[row_start(block, neighbours[i]) + component] - origin);
            }
            prediction = origin + (sum >> WEIGHT_BITS);
        }
        quantise(block, place.row, influence, component, prediction);
    }
    for (var padding = block.components + lane % SIDE; padding < block.stride; padding += SIDE) {
        symbols[row_start(block, place.row) + padding] = 0;
        coefficients[row_start(block, place.row) + padding] = 0;
    }
}
