// Quantises the rows of one level in the cloth mode, in all runs of all candidates. The twin of
// `ClosedLoop::quantise`. An invocation is one row in one frame, and also one frequency of that row.

// src/coding/cloth/cosines.rs describes the fields.
struct Cosines {
    inverse: array<array<i32, RUN_FRAMES>, RUN_FRAMES / 2u>,
    forward: array<array<f32, RUN_FRAMES>, RUN_FRAMES>,
}

@group(0) @binding(5) var<storage, read> rows: array<vec4<u32>>;
@group(0) @binding(6) var<storage, read> levels: array<Level>;
@group(0) @binding(7) var<storage, read> cosines: array<Cosines>;
@group(0) @binding(8) var<storage, read_write> symbols: array<i32>;

const INVOCATIONS = GROUP_ROWS * RUN_FRAMES;

var<workgroup> residuals: array<f32, INVOCATIONS>;
var<workgroup> parts: array<vec2<i32>, INVOCATIONS>;

// What the three axes of an invocation share.
struct Slot {
    lane: u32,
    // Whether it has a row and a frame. The others only keep the barriers.
    is_used: bool,
    // The place of its value in the first axis or channel.
    word: u32,
    row_step: i32,
}

// The amount along an axis that comes nearest to an offset. The axis is only nearly of unit length.
fn nearest_amount(axis: vec3<i32>, offset: vec3<i32>) -> f32 {
    return dot(vec3<f32>(axis), vec3<f32>(offset)) / f32(inner(axis, axis)) * f32(1u << AXIS_BITS);
}

// Stores the symbols that come near the wanted amounts, and gives the amount that a decoder gets from them.
fn code_axis(run: Run, slot: Slot, axis: u32, wanted: f32) -> i32 {
    let own = slot.lane % RUN_FRAMES;
    let first = slot.lane - own;
    residuals[slot.lane] = select(0.0, wanted, slot.is_used);
    workgroupBarrier();

    var amplitude = 0.0;
    @unroll for (var frame = 0u; frame < RUN_FRAMES; frame++) {
        amplitude += cosines[run.cosines].forward[frame][own] * residuals[first + frame];
    }
    let size = i32(min(abs(amplitude) / f32(slot.row_step) + run.rounding, SYMBOL_LIMIT));
    let symbol = select(size, -size, amplitude < 0.0);
    if slot.is_used {
        symbols[slot.word + axis * run.frames] = symbol;
    }
    parts[slot.lane] = symbol_parts(symbol);
    workgroupBarrier();

    var sums = vec2(0i);
    @unroll for (var pair = 0u; pair < RUN_FRAMES / 2u; pair++) {
        let entries = signed_halves(cosines[run.cosines].inverse[pair][own]);
        sums += parts[first + 2u * pair] * entries.x + parts[first + 2u * pair + 1u] * entries.y;
    }
    return amount_of(sums, slot.row_step);
}

// The twin of `Cloth::row_step`.
fn step_of(run: Run, influence: i32) -> i32 {
    let eighths = max(STEP - ((influence * run.boost + 8) >> 4u), FINEST_STEP);
    return max((run.full_step * eighths + STEP / 2) / STEP, 1);
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_number(id) * GROUP_ROWS + lane / RUN_FRAMES;
    let place = find_row(params.depth, params.runs, min(index, params.count - 1u));
    let run = runs[place.block];
    let row = run.first_row + place.row;
    let stencil = sites[run.first_site + place.row].stencil;
    let own = lane % RUN_FRAMES;
    let frame = min(own, run.frames - 1u);
    let first_word = run.first_word + place.row * run.stride;
    let slot = Slot(lane, index < params.count && own == frame, first_word + frame, step_of(run, row_influence(row)));

    // The first level has no neighbours, and reads zeros in their place.
    var around: Around;
    if params.depth > 0u {
        @unroll for (var i = 0u; i < NEIGHBOURS; i++) {
            around[i] = trajectory(run, row_neighbour(row, i), frame);
        }
    }
    let goal = on_grid(run, place.row, frame);

    let predicted = predict(around, row_weights(row), stencil);
    var position = predicted.position;
    position += times(predicted.normal, code_axis(run, slot, 0u, nearest_amount(predicted.normal, goal - position)));
    let slack = slack_of(around, position, stencil);
    let along = code_axis(run, slot, 1u, nearest_amount(predicted.along, goal - position) - f32(slack.x));
    position += times(predicted.along, slack.x + along);
    let across = code_axis(run, slot, 2u, nearest_amount(predicted.across, goal - position) - f32(slack.y));
    position += times(predicted.across, slack.y + across);

    // A probe's rim is only rounded to its step.
    if place.row < run.rim {
        position = vec3<i32>(round(vec3<f32>(goal) / f32(slot.row_step))) * slot.row_step;
    }
    if index < params.count && own < run.padding {
        symbols[first_word + 3u * run.frames + own] = 0;
    }
    if slot.is_used {
        trajectories[slot.word] = position.x;
        trajectories[slot.word + run.frames] = position.y;
        trajectories[slot.word + 2u * run.frames] = position.z;
    }
}
