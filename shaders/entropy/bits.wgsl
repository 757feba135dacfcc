// The bits of each candidate's pooled histograms: the tokens' entropy, and their raw bits. A workgroup takes one.

@group(0) @binding(2) var<storage, read> scales: array<f32>;
// By candidate, group, token and context.
@group(0) @binding(3) var<storage, read> pooled: array<u32>;
@group(0) @binding(4) var<storage, read_write> estimates: array<f32>;

// `first` is the place of the table's first token.
fn table_bits(first: u32) -> f32 {
    var total = 0u;
    for (var token = 0u; token < TOKENS; token++) {
        total += pooled[first + token * CONTEXTS];
    }
    var bits = 0.0;
    for (var token = 0u; token < TOKENS; token++) {
        let count = pooled[first + token * CONTEXTS];
        if count > 0u {
            let entropy = select(log2(f32(total) / f32(count)), 0.0, count == total);
            bits += f32(count) * (entropy + f32(raw_bits(token)));
        }
    }
    return bits;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let candidate = group_number(id);
    var bits = 0.0;
    for (var table = lane; table < GROUPS * CONTEXTS; table += LANES) {
        bits += table_bits((candidate * GROUPS + table / CONTEXTS) * TOKENS * CONTEXTS + table % CONTEXTS);
    }
    let total = sum_lanes(lane, bits);
    if lane == 0u {
        estimates[candidate] = total / scales[candidate];
    }
}
