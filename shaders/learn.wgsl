// Codes the first components of one level's rows while their weights learn by recursive least squares, and leaves the
// weights for `predict`. The same bits as src/coding/learn.rs, which explains the scales. An invocation takes one row.

const FREE = NEIGHBOURS - 1u;
// Rows of the covariance are kept in vectors, which makes the unrolled source shorter. A spare place meets only zeros.
const QUADS = NEIGHBOURS / 4u;
const ONE = 1i << u32(FRACTION_BITS);

fn bit_length(value: i32) -> i32 {
    return 32 - countLeadingZeros(value);
}

// `value / 2^shift`, rounded, for a shift of either sign.
fn divide(value: i32, shift: i32) -> i32 {
    let down = u32(max(shift, 0));
    return ((value + ((1i << down) >> 1u)) >> down) << u32(max(-shift, 0));
}

// The same for a shift above 0.
fn round_off(value: i32, shift: i32) -> i32 {
    return (value + (1i << u32(shift - 1))) >> u32(shift);
}

// An invocation needs many registers, so a small workgroup is easier to place.
@compute @workgroup_size(TILE)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_number(id) * TILE + lane;
    if index >= params.count {
        return;
    }
    let place = find_row(params.depth, params.blocks, index);
    let block = blocks[place.block];
    let row = block.first_row + place.row;
    let influence = row_influence(row);
    let neighbours = row_neighbours(row);

    var weights: array<i32, FREE>;
    var covariance: array<array<vec4<i32>, QUADS>, FREE>;
    @unroll for (var i = 0u; i < FREE; i++) {
        weights[i] = row_weight(row, i + 1u) << (u32(FRACTION_BITS) - WEIGHT_BITS);
        @unroll for (var quad = 0u; quad < QUADS; quad++) {
            covariance[i][quad] = vec4(-ONE / i32(NEIGHBOURS));
        }
        covariance[i][i / 4u][i % 4u] += ONE;
    }

    for (var component = 0u; component < block.learned; component++) {
        let origin = coefficients[row_start(block, neighbours[0]) + component];
        var offsets: array<i32, FREE>;
        var bits = 1i << u32(QUIET_BITS - 1);
        @unroll for (var i = 0u; i < FREE; i++) {
            offsets[i] = coefficients[row_start(block, neighbours[i + 1u]) + component] - origin;
            bits |= abs(offsets[i]);
        }
        let shift = bit_length(bits) - INPUT_BITS;
        var sum = 0;
        var energy = 0;
        var inputs = array<vec4<i32>, QUADS>();
        @unroll for (var i = 0u; i < FREE; i++) {
            let input = divide(offsets[i], shift);
            sum += (weights[i] >> 2u) * input;
            energy += input * input;
            inputs[i / 4u][i % 4u] = input;
        }
        let prediction = origin + divide(sum, FRACTION_BITS - 2 - shift);
        let coefficient = quantise(block, place.row, influence, component, prediction);
        let residual = clamp(divide(coefficient - prediction, shift), -(1i << 13u), 1i << 13u);

        var leverage = array<vec4<i32>, QUADS>();
        var explained = 0;
        @unroll for (var i = 0u; i < FREE; i++) {
            var products = vec4(0);
            @unroll for (var quad = 0u; quad < QUADS; quad++) {
                products += covariance[i][quad] * inputs[quad];
            }
            let own = round_off(products.x + products.y + products.z + products.w, FRACTION_BITS - 2);
            leverage[i / 4u][i % 4u] = own;
            explained += own * inputs[i / 4u][i % 4u];
        }
        let noise = NOISE >> u32(min(2 * (shift + INPUT_BITS - QUIET_BITS), 31));
        let variance = max(max(explained, 0) + (energy >> 8u) + noise, 1i << 14u);
        let scale = u32(bit_length(variance) - 14);
        let inverse = (1i << 28u) / (variance >> scale);
        @unroll for (var i = 0u; i < FREE; i++) {
            let gain = (leverage[i / 4u][i % 4u] * inverse) >> scale;
            weights[i] = clamp(weights[i] + round_off((gain >> 4u) * residual, 8), -4 * ONE, 4 * ONE);
            @unroll for (var quad = 0u; quad < QUADS; quad++) {
                covariance[i][quad] -= (gain * leverage[quad] + (1 << 13u)) >> vec4(14u);
            }
        }
    }
    // A block that does not learn gets its own weights back.
    @unroll for (var i = 0u; i < FREE; i++) {
        learnt[index][i + 1u] = round_off(weights[i], FRACTION_BITS - i32(WEIGHT_BITS));
    }
}
