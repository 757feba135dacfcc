// The absolute value as an unsigned number, which the lowest `i32` has too.
fn magnitude(value: i32) -> u32 {
    return select(u32(value), 0u - u32(value), value < 0);
}
