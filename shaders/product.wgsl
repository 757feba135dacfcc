// A workgroup's TILE x TILE square of a matrix product. The kernel defines `left_value(row, term)` and
// `right_value(column, term)`, with rows and columns counted within the square.

// The spare column keeps the lanes that stage one quad in different banks.
var<workgroup> left: array<array<vec4<f32>, SIDE + 1u>, DEPTH>;
var<workgroup> right: array<array<vec4<f32>, SIDE + 1u>, DEPTH>;

// An invocation's 4 x 4 results: `[i][j]` is that of row `4 * (lane / SIDE) + i` and column `4 * (lane % SIDE) + j`.
fn multiply(lane: u32, terms: u32) -> mat4x4<f32> {
    var sums = mat4x4<f32>();
    for (var start = 0u; start < terms; start += DEPTH) {
        @unroll for (var first = 0u; first < DEPTH * SIDE; first += LANES) {
            let term = (first + lane) % DEPTH;
            let quad = (first + lane) / DEPTH;
            var a = vec4(0.0);
            var b = vec4(0.0);
            if start + term < terms {
                @unroll for (var i = 0u; i < 4u; i++) {
                    a[i] = left_value(4u * quad + i, start + term);
                    b[i] = right_value(4u * quad + i, start + term);
                }
            }
            left[term][quad] = a;
            right[term][quad] = b;
        }
        workgroupBarrier();
        @unroll for (var term = 0u; term < DEPTH; term++) {
            let a = left[term][lane / SIDE];
            let b = right[term][lane % SIDE];
            sums += mat4x4(a.x * b, a.y * b, a.z * b, a.w * b);
        }
        workgroupBarrier();
    }
    return sums;
}
