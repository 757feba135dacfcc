// Sums of products in 64 bits, which WGSL does not have.

// A 64-bit sum, low word first, plus a signed product made from 16-bit limbs.
fn add_product(sum: vec2u, a: i32, b: i32) -> vec2u {
    let x = vec2(u32(a) & 0xffffu, u32(a) >> 16u);
    let y = vec2(u32(b) & 0xffffu, u32(b) >> 16u);
    let first = x[1] * y[0] + ((x[0] * y[0]) >> 16u);
    let second = x[0] * y[1] + (first & 0xffffu);
    let high = x[1] * y[1] + (first >> 16u) + (second >> 16u) - u32((a >> 31u) & b) - u32((b >> 31u) & a);
    let low = sum[0] + u32(a) * u32(b);
    return vec2(low, sum[1] + high + u32(low < sum[0]));
}

fn narrow(sum: vec2u, shift: u32) -> i32 {
    return i32((sum[0] >> shift) | (sum[1] << (32u - shift)));
}
