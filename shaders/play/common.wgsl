// Playback. Every kernel has one invocation per vertex or pair, and binds only the buffers that it uses.
// Positions travel as bits and round only in integers, since drivers may round floats either way.

struct Params {
    // The invocations that have work, and those in one row of the dispatch.
    count: u32,
    row: u32,
    // The frame within its segment.
    frame: u32,
    // How far from `near` to `far`, in parts of 2 to the power MIX_BITS.
    share: i32,
    // The layout of the vertex buffer, in words.
    stride: u32,
    position: u32,
    normal: u32,
    // -1 if the faces wind clockwise.
    winding: f32,
}

alias Point = array<u32, 3>;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> out: array<Point>;
@group(0) @binding(2) var<storage> near: array<Point>;
@group(0) @binding(3) var<storage> far: array<Point>;

// Not by `num_workgroups`, which naga's HLSL gets right only within an entry point.
fn number(id: vec3u) -> u32 {
    return id.x + id.y * params.row;
}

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

// The bits of the nearest float, ties to even, times a power of two that keeps it normal.
fn to_float(value: i32, exponent: i32) -> u32 {
    if value == 0 {
        return 0u;
    }
    let size = select(u32(value), 0u - u32(value), value < 0);
    let excess = max(firstLeadingBit(size), 23u) - 23u;
    var kept = size;
    if excess > 0u {
        kept = (size + (1u << (excess - 1u)) - 1u + ((size >> excess) & 1u)) >> excess;
    }
    return (bitcast<u32>(f32(kept)) + ((excess + u32(exponent)) << 23u)) | (u32(value) & 0x80000000u);
}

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
