// Playback. Every kernel has one invocation per vertex or pair, and binds only the buffers that it uses.
// Positions travel as bits and round only in integers, since drivers may round floats either way.

struct Params {
    count: u32,
    // The page's first vertex, the frame within its segment, and the exponent of the segment's grid.
    first: u32,
    frame: u32,
    exponent: i32,
    share: u32,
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

struct Invocation {
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
}

fn number(invocation: Invocation) -> u32 {
    return invocation.id.x + invocation.id.y * invocation.groups.x * WORKGROUP;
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

// The twin of `blend::mix`. Scaling by a power of two and truncating are exact.
fn mix_value(start: u32, end: u32, share: u32) -> u32 {
    if start == end {
        return start;
    }
    let exponent = max(max(start & 0x7fffffffu, end & 0x7fffffffu) >> 23u, MIX_PLACES + 1u) - MIX_PLACES;
    let whole = vec2i(bitcast<vec2f>(vec2(start, end)) * bitcast<f32>((254u - exponent) << 23u));
    let change = whole.y - whole.x;
    let low = (extractBits(u32(change), 0u, MIX_BITS) * share + (1u << (MIX_BITS - 1u))) >> MIX_BITS;
    return to_float(whole.x + (change >> MIX_BITS) * i32(share) + i32(low), i32(exponent) - 127);
}

fn mix_points(a: Point, b: Point, share: u32) -> Point {
    return Point(mix_value(a[0], b[0], share), mix_value(a[1], b[1], share), mix_value(a[2], b[2], share));
}
