// A sum over a workgroup in a fixed order, so that it is the same in every run.

var<workgroup> partial_sums: array<f32, LANES>;

// The sum over the lanes that share `lane % SIDE`.
fn sum_column(lane: u32, value: f32) -> f32 {
    // Every lane must have read the previous sums before they are overwritten.
    workgroupBarrier();
    partial_sums[lane] = value;
    workgroupBarrier();
    var sum = 0.0;
    @unroll for (var first = 0u; first < LANES; first += SIDE) {
        sum += partial_sums[first + lane % SIDE];
    }
    return sum;
}

fn sum_lanes(lane: u32, value: f32) -> f32 {
    // Transposed, each column holds one of every column's sums.
    return sum_column(lane % SIDE * SIDE + lane / SIDE, sum_column(lane, value));
}
