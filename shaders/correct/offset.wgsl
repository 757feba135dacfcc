// Whether a sample is beyond the bound, and the offset that brings it back. The same bits as src/backend/cpu/correct.rs.

// The source on the grid, less the decoded sample. The scale is a power of two, so only `round` rounds.
fn error_of(number: u32, vertex: Vertex, frame: u32) -> vec4<i32> {
    let scaled = source(number, frame);
    let is_nan = (bitcast<vec4<u32>>(scaled) & vec4(0x7fffffffu)) > vec4(0x7f800000u);
    let limit = vec4(ROUND_LIMIT);
    return vec4<i32>(round(select(clamp(scaled, -limit, limit), -limit, is_nan))) - decoded(vertex, frame);
}

fn is_beyond(error: vec4<i32>) -> bool {
    let clamped = clamp(error, vec4(-ERROR_LIMIT), vec4(ERROR_LIMIT));
    let squares = clamped * clamped;
    return squares.x + squares.y + squares.z + squares.w > params.radius * params.radius;
}

// Moves along as few axes as will do, the worst first. Of equals, that is the last.
fn offset_for(first_error: vec4<i32>) -> vec4<i32> {
    var error = first_error;
    var offset = vec4(0i);
    @unroll for (var turn = 0u; turn < 4u; turn++) {
        if turn < params.channels && is_beyond(error) {
            var worst = 0u;
            var direction = vec4(0i);
            @unroll for (var channel = 0u; channel < 4u; channel++) {
                if magnitude(error[channel]) >= worst {
                    worst = magnitude(error[channel]);
                    direction = vec4(0i);
                    direction[channel] = select(1i, -1i, error[channel] < 0);
                }
            }
            let moves = direction * i32((worst + params.quantum / 2u) / params.quantum);
            error -= moves * i32(params.quantum);
            offset += moves;
        }
    }
    return offset;
}

// An offset of at most one quantum on each axis has a code: its parts plus 1, as digits to base 3.
fn code_of(offset: vec4<i32>) -> u32 {
    let digits = vec4<u32>(offset + 1);
    return select(LARGE, digits.x + 3u * digits.y + 9u * digits.z + 27u * digits.w, all(digits < vec4(3u)));
}
