// A sum over a workgroup in a fixed tree, so that it is the same in every run.

var<workgroup> partial_sums: array<f32, LANES>;

fn sum_lanes(lane: u32, value: f32) -> f32 {
    // Every lane must have read the previous sum before it is overwritten.
    workgroupBarrier();
    partial_sums[lane] = value;
    for (var half = LANES / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if lane < half {
            partial_sums[lane] += partial_sums[lane + half];
        }
    }
    workgroupBarrier();
    return partial_sums[0];
}
