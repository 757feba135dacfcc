// The squared error of each frame of a trial's measured rows, with noise in place of the rounding of the basis.
// A workgroup takes TILE frames by TILE rows, and reconstructs one axis at a time.

// src/backend/gpu/errors.rs describes the fields of both.
struct Trial {
    end: u32,
    measured: u32,
    frames: u32,
    first_coefficient: u32,
    stride: u32,
    unit: f32,
    first_value: u32,
    frame_step: u32,
    first_square: u32,
}

struct Axis {
    first_entry: u32,
    first_component: u32,
    kept: u32,
    offset: u32,
    noise: f32,
}

@group(0) @binding(1) var<storage, read> trials: array<Trial>;
// `params.channels` for each trial.
@group(0) @binding(2) var<storage, read> axes: array<Axis>;
@group(0) @binding(3) var<storage, read> trajectories: array<f32>;
@group(0) @binding(4) var<storage, read> entries: array<f32>;
@group(0) @binding(5) var<storage, read> components: array<u32>;
@group(0) @binding(6) var<storage, read> coefficients: array<i32>;
// NOISE_ROWS for each value of a trajectory.
@group(0) @binding(7) var<storage, read> noise: array<f32>;
@group(0) @binding(8) var<storage, read_write> squares: array<f32>;

var<private> trial: Trial;
var<private> axis: Axis;
var<private> first_frame: u32;
var<private> first_row: u32;

fn task_end(task: u32) -> u32 {
    return trials[task].end;
}

// Places past an edge repeat the last frame or row, and are not written.
fn frame_at(place: u32) -> u32 {
    return min(first_frame + place, trial.frames - 1u);
}

fn row_at(place: u32) -> u32 {
    return min(first_row + place, trial.measured - 1u);
}

fn left_value(place: u32, term: u32) -> f32 {
    return entries[axis.first_entry + (term * trial.frames + frame_at(place)) * trial.frame_step];
}

fn right_value(place: u32, term: u32) -> f32 {
    let component = components[axis.first_component + term];
    return f32(coefficients[trial.first_coefficient + row_at(place) * MEASURED * trial.stride + component]) * trial.unit;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let task = find_task(0u, params.tasks, group_number(id));
    trial = trials[task];
    let square = group_number(id) - task_start(task);
    let across = ceil_div(trial.measured, TILE);
    first_frame = square / across * TILE;
    first_row = square % across * TILE;
    let x = 4u * (lane % SIDE);
    let y = 4u * (lane / SIDE);

    var sums = mat4x4<f32>();
    for (var channel = 0u; channel < params.channels; channel++) {
        axis = axes[task * params.channels + channel];
        let found = multiply(lane, axis.kept);
        @unroll for (var i = 0u; i < 4u; i++) {
            let value = axis.offset + frame_at(y + i) * trial.frame_step;
            @unroll for (var j = 0u; j < 4u; j++) {
                let row = row_at(x + j);
                let exact = trajectories[trial.first_value + row * MEASURED * trial.frames * params.channels + value];
                let error = exact - found[i][j] + axis.noise * noise[value * NOISE_ROWS + row % NOISE_ROWS];
                sums[i][j] += error * error;
            }
        }
    }
    @unroll for (var i = 0u; i < 4u; i++) {
        @unroll for (var j = 0u; j < 4u; j++) {
            let frame = first_frame + y + i;
            let row = first_row + x + j;
            if frame < trial.frames && row < trial.measured {
                squares[trial.first_square + frame * trial.measured + row] = sums[i][j];
            }
        }
    }
}
