// What a trial's corrections would take, from the squared errors of its measured rows. The twin of
// `Probe::correction_bits`. A workgroup takes one trial, and an invocation follows a row through its frames.

// src/backend/gpu/tally.rs describes the fields.
struct Tally {
    first_weight: u32,
    measured: u32,
    frames: u32,
    first_square: u32,
    scale: f32,
}

@group(0) @binding(1) var<storage, read> tallies: array<Tally>;
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read> squares: array<f32>;
@group(0) @binding(4) var<storage, read_write> bits: array<f32>;

// The frames that one trip of the loop takes, so that their loads overlap.
const BATCH = 8u;

// The bits that name each of two kinds of event.
fn entropy(counts: vec2<f32>) -> f32 {
    if counts.x <= 0.0 || counts.y <= 0.0 {
        return 0.0;
    }
    return dot(counts, log2((counts.x + counts.y) / counts));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tally = tallies[group_number(id)];
    // Samples within the bound and beyond it: after one within, then after one beyond.
    var counts = vec4(0.0);
    var offset_bits = 0.0;
    for (var row = lane; row < tally.measured; row += LANES) {
        var beyond = 0.0;
        var again = 0.0;
        var last = 0.0;
        var octaves = 0.0;
        for (var start = 0u; start < tally.frames; start += BATCH) {
            @unroll for (var step = 0u; step < BATCH; step++) {
                let frame = min(start + step, tally.frames - 1u);
                let is_past_end = frame < start + step;
                let square = abs(squares[tally.first_square + frame * tally.measured + row] * tally.scale);
                // The bits of a float are about its logarithm.
                let excess = select(max(bitcast<i32>(square) - bitcast<i32>(1.0f), 0), 0, is_past_end);
                let now = f32(excess > 0);
                beyond += now;
                again += now * last;
                octaves += f32(excess) / f32(1u << 23u);
                last = select(now, last, is_past_end);
            }
        }
        let weight = weights[tally.first_weight + MEASURED * row] * f32(MEASURED);
        let followed = beyond - last;
        let fresh = beyond - again;
        counts += weight * vec4(f32(tally.frames) - followed - fresh, fresh, followed - again, again);
        offset_bits += weight * (OFFSET_BITS * beyond + octaves);
    }
    let after_within = vec2(sum_lanes(lane, counts.x), sum_lanes(lane, counts.y));
    let after_beyond = vec2(sum_lanes(lane, counts.z), sum_lanes(lane, counts.w));
    let offsets = sum_lanes(lane, offset_bits);
    if lane == 0u {
        bits[group_number(id)] = entropy(after_within) + entropy(after_beyond) + offsets;
    }
}
