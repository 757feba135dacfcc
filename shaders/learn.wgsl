// Codes the first components of one level's rows while their weights learn, and leaves the weights for `predict`.
// The same bits as src/coding/learn.rs, which explains the scales. An invocation takes one row.

const FREE = NEIGHBOURS - 1u;
const ONE = 1i << u32(FRACTION_BITS);

fn bit_length(value: i32) -> i32 {
    return 32 - countLeadingZeros(value);
}

// `value / 2^shift`, rounded, for a shift of either sign.
fn divide(value: i32, shift: i32) -> i32 {
    let down = u32(max(shift, 0));
    return ((value + ((1i << down) >> 1u)) >> down) << u32(max(-shift, 0));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_number(id) * LANES + lane;
    if index >= params.count {
        return;
    }
    let entry = find_entry(index);
    let block = blocks[entry.y];
    var row = rows[entry.x];
    var weights: array<i32, FREE>;
    var doubt: array<array<i32, FREE>, FREE>;
    for (var i = 0u; i < FREE; i++) {
        weights[i] = row.weights[i + 1u] << (u32(FRACTION_BITS) - WEIGHT_BITS);
        for (var j = 0u; j < FREE; j++) {
            doubt[i][j] = select(0, ONE, i == j) - ONE / i32(NEIGHBOURS);
        }
    }

    for (var component = 0u; component < block.learned; component++) {
        let origin = coefficients[(block.first + row.neighbours[0]) * params.width + component];
        var offsets: array<i32, FREE>;
        var bits = 1i << u32(QUIET_BITS - 1);
        for (var i = 0u; i < FREE; i++) {
            offsets[i] = coefficients[(block.first + row.neighbours[i + 1u]) * params.width + component] - origin;
            bits |= abs(offsets[i]);
        }
        let shift = bit_length(bits) - INPUT_BITS;
        var sum = 0;
        var energy = 0;
        for (var i = 0u; i < FREE; i++) {
            offsets[i] = divide(offsets[i], shift);
            sum += (weights[i] >> 2u) * offsets[i];
            energy += offsets[i] * offsets[i];
        }
        let prediction = origin + divide(sum, FRACTION_BITS - 2 - shift);
        let coefficient = quantise(entry, block, row.influence, component, prediction);
        let miss = clamp(divide(coefficient - prediction, shift), -(1i << 13u), 1i << 13u);

        var leverage: array<i32, FREE>;
        var explained = 0;
        for (var i = 0u; i < FREE; i++) {
            var sum = 0;
            for (var j = 0u; j < FREE; j++) {
                sum += doubt[i][j] * offsets[j];
            }
            leverage[i] = divide(sum, FRACTION_BITS - 2);
            explained += leverage[i] * offsets[i];
        }
        let noise = NOISE >> u32(min(2 * (shift + INPUT_BITS - QUIET_BITS), 31));
        let variance = max(max(explained, 0) + (energy >> 8u) + noise, 1i << 14u);
        let scale = u32(bit_length(variance) - 14);
        let inverse = (1i << 28u) / (variance >> scale);
        for (var i = 0u; i < FREE; i++) {
            let gain = (leverage[i] * inverse) >> scale;
            weights[i] = clamp(weights[i] + divide((gain >> 4u) * miss, 8), -4 * ONE, 4 * ONE);
            for (var j = 0u; j < FREE; j++) {
                doubt[i][j] -= divide(gain * leverage[j], 14);
            }
        }
    }
    // Prediction is about the nearest neighbour, so its own weight is never read.
    for (var i = 0u; i < FREE; i++) {
        learnt[index][i + 1u] = divide(weights[i], FRACTION_BITS - i32(WEIGHT_BITS));
    }
}
