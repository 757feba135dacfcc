// Between two points. A share is in parts of 2 to the power MIX_BITS.

// The twin of `mix::mix`. Scaling by a power of two and truncating are exact.
fn mix_value(start: u32, end: u32, share: i32) -> u32 {
    if start == end {
        return start;
    }
    let exponent = max(max(start & 0x7fffffffu, end & 0x7fffffffu) >> 23u, MIX_PLACES + 1u) - MIX_PLACES;
    let whole = vec2i(bitcast<vec2f>(vec2(start, end)) * bitcast<f32>((254u - exponent) << 23u));
    let change = narrow(add_product(vec2(1u << (MIX_BITS - 1u), 0u), whole.y - whole.x, share), MIX_BITS);
    return to_float(whole.x + change, i32(exponent) - 127);
}

fn mix_points(a: Point, b: Point, share: i32) -> Point {
    return Point(mix_value(a[0], b[0], share), mix_value(a[1], b[1], share), mix_value(a[2], b[2], share));
}
