// How the cloth mode places one row in one frame, for encoding and for playback. The same bits as src/coding/cloth/.

// src/coding/cloth/stencil.rs describes the fields. Each word of gradients has two halves, and the shifts are bytes.
struct Stencil {
    gradients: array<i32, ARMS - 1u>,
    biases: array<i32, 2>,
    shifts: u32,
}

// The neighbours' positions on the grid, nearest first.
alias Around = array<vec3<i32>, NEIGHBOURS>;

// A predicted position, and the axes of its residual.
struct Prediction {
    position: vec3<i32>,
    normal: vec3<i32>,
    along: vec3<i32>,
    across: vec3<i32>,
}

fn signed_halves(word: i32) -> vec2<i32> {
    return vec2(extractBits(word, 0u, 16u), word >> 16u);
}

// The shifts of positions, of arms, of their squares and of the slack.
fn shifts_of(stencil: Stencil) -> vec4<u32> {
    return (vec4(stencil.shifts) >> vec4(0u, 8u, 16u, 24u)) & vec4(0xffu);
}

// `value * factor`, rounded to so many fewer bits. It is exact where the product itself would overflow.
fn scaled(value: i32, factor: i32, bits: u32) -> i32 {
    return (value >> bits) * factor + (((value & ((1i << bits) - 1)) * factor + (1i << (bits - 1u))) >> bits);
}

// The move along an axis by an amount of grid units.
fn times(axis: vec3<i32>, amount: i32) -> vec3<i32> {
    return vec3(scaled(amount, axis.x, AXIS_BITS), scaled(amount, axis.y, AXIS_BITS), scaled(amount, axis.z, AXIS_BITS));
}

// The built-in `dot` may be left undefined where it overflows, by the language that it is translated to.
fn inner(a: vec3<i32>, b: vec3<i32>) -> i32 {
    let products = a * b;
    return products.x + products.y + products.z;
}

fn outer(a: vec3<i32>, b: vec3<i32>) -> vec3<i32> {
    return a.yzx * b.zxy - a.zxy * b.yzx;
}

fn rounded(product: vec3<i32>) -> vec3<i32> {
    return (product + (1i << (AXIS_BITS - 1u))) >> vec3(AXIS_BITS);
}

// The same direction, scaled by a power of two so that its largest channel just fills 16 bits.
fn leading_bits(direction: vec3<i32>) -> vec3<i32> {
    let sizes = bitcast<vec3<u32>>(direction ^ (direction >> vec3(31u)));
    return (direction << vec3(30u - firstLeadingBit(sizes.x | sizes.y | sizes.z | 1u))) >> vec3(16u);
}

// The axis along some leading bits. Both conversions are exact, so no driver can round them its own way.
fn unit_axis(direction: vec3<i32>) -> vec3<i32> {
    let square = max(i32(bitcast<u32>(inner(direction, direction)) >> 14u), 1);
    // Newton's method takes this to 2^30 over the length.
    var inverse = i32(bitcast<f32>(ROOT_SEED - (bitcast<i32>(f32(square)) >> 1u)));
    @unroll for (var i = 0u; i < 2u; i++) {
        let size = i32(bitcast<u32>(square * inverse) >> 16u);
        let error = ((1i << 30u) - size * inverse) >> 15u;
        inverse += (inverse * error) >> 16u;
    }
    return rounded(direction * inverse);
}

// The first weight is not read.
fn predict(around: Around, weights: array<i32, NEIGHBOURS>, stencil: Stencil) -> Prediction {
    let shift = shifts_of(stencil).x;
    let origin = around[0] >> vec3(shift);
    var sum = vec3((1i << (WEIGHT_BITS - 1u)) >> shift);
    var first = vec3(0i);
    var second = vec3(0i);
    @unroll for (var i = 1u; i < ARMS; i++) {
        let offset = (around[i] >> vec3(shift)) - origin;
        let gradients = signed_halves(stencil.gradients[i - 1u]);
        sum += offset * weights[i];
        first += offset * gradients.x;
        second += offset * gradients.y;
    }
    @unroll for (var i = ARMS; i < NEIGHBOURS; i++) {
        sum += ((around[i] >> vec3(shift)) - origin) * weights[i];
    }

    // The axes are the world's where the tangents span nothing.
    let tangent = leading_bits(first);
    let area = outer(tangent, leading_bits(second));
    let is_flat = (area.x | area.y | area.z) == 0;
    let normal = select(unit_axis(leading_bits(area)), vec3(0, 0, 1i << AXIS_BITS), is_flat);
    let along = select(unit_axis(tangent), vec3(1i << AXIS_BITS, 0, 0), is_flat);
    return Prediction(around[0] + (sum >> vec3(WEIGHT_BITS - shift)), normal, along, rounded(outer(normal, along)));
}

// The squared length of an arm that has lost some bits. Where they matter, their first-order term is put back.
fn arm_square(arm: vec3<i32>, shifts: vec4<u32>) -> i32 {
    let high = arm >> vec3(shifts.y);
    var square = inner(high, high);
    if shifts.y > HARMLESS_SHIFT {
        square += inner(high, arm & vec3((1i << shifts.y) - 1)) >> (shifts.y - 1u);
    }
    return square >> shifts.z;
}

// The move along the two tangents that brings the distances to the neighbours most of the way back to rest.
fn slack_of(around: Around, position: vec3<i32>, stencil: Stencil) -> vec2<i32> {
    let shifts = shifts_of(stencil);
    let nearest = arm_square(around[0] - position, shifts);
    var sums = vec2(0i) - vec2(stencil.biases[0], stencil.biases[1]);
    @unroll for (var i = 1u; i < ARMS; i++) {
        sums += signed_halves(stencil.gradients[i - 1u]) * (arm_square(around[i] - position, shifts) - nearest);
    }
    return sums >> vec2(shifts.w);
}

// A symbol's low and high part. The sum of either times the cosines fits 32 bits.
fn symbol_parts(symbol: i32) -> vec2<i32> {
    let high = (symbol + (1i << (COSINE_BITS - 1u))) >> COSINE_BITS;
    return vec2(symbol - (high << COSINE_BITS), extractBits(high, 0u, 16u));
}

// An axis's amount in grid units, from those two sums.
fn amount_of(sums: vec2<i32>, row_step: i32) -> i32 {
    return sums.y * row_step + scaled(sums.x, row_step, COSINE_BITS);
}
