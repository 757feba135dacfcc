// Playback. Every kernel has one invocation per vertex or pair.
// Positions travel as bits and round only in integers, since drivers may round floats either way.

alias Point = array<u32, 3>;

// A small value that changes from one dispatch to the next. See src/gpu/pass.rs.
struct Number {
    value: u32,
}

fn invocation(group: vec3u, lane: u32) -> u32 {
    return group_number(group) * LANES + lane;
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
