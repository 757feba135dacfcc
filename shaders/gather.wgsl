// Turns frames into centred trajectories, one to a row. A workgroup takes TILE rows by STRIP frames, and transposes
// them in workgroup memory, so that lanes read along vertices and write along time.

// src/backend/gpu/project.rs describes the fields.
struct Gathering {
    rotation: mat4x4<f32>,
    end: u32,
    first_row: u32,
    rows: u32,
    first_frame: u32,
    frames: u32,
    first_mean: u32,
    first_value: u32,
    is_per_axis: u32,
}

@group(0) @binding(2) var<storage, read> gatherings: array<Gathering>;
@group(0) @binding(3) var<storage, read> vertices: array<u32>;
@group(0) @binding(4) var<storage, read> means: array<f32>;
@group(0) @binding(5) var<storage, read_write> trajectories: array<f32>;

// By row, channel and frame. The spare column keeps the lanes of a frame in different banks.
var<workgroup> staged: array<array<f32, 4u * STRIP + 1u>, TILE>;

fn task_end(task: u32) -> u32 {
    return gatherings[task].end;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let task = find_task(0u, params.tasks, group_number(id));
    let block = gatherings[task];
    let square = group_number(id) - task_start(task);
    let strips = ceil_div(block.frames, STRIP);
    let first_row = square / strips * TILE;
    let first_frame = square % strips * STRIP;
    let rows = min(TILE, block.rows - first_row);
    let length = min(STRIP, block.frames - first_frame);

    @unroll for (var first = 0u; first < TILE * STRIP; first += LANES) {
        let row = (first + lane) % TILE;
        let frame = (first + lane) / TILE;
        if row < rows && frame < length {
            var values = source(vertices[block.first_row + first_row + row], block.first_frame + first_frame + frame);
            let mean = block.first_mean + (first_frame + frame) * params.channels;
            @unroll for (var channel = 0u; channel < 4u; channel++) {
                if channel < params.channels {
                    values[channel] -= means[mean + channel] * params.scale;
                }
            }
            let turned = values * block.rotation;
            @unroll for (var channel = 0u; channel < 4u; channel++) {
                staged[row][channel * STRIP + frame] = turned[channel];
            }
        }
    }
    workgroupBarrier();

    let width = length * params.channels;
    for (var i = lane; i < rows * width; i += LANES) {
        let row = i / width;
        let column = i % width;
        var frame = column / params.channels;
        var channel = column % params.channels;
        var place = first_frame * params.channels + column;
        if block.is_per_axis != 0u {
            frame = column % length;
            channel = column / length;
            place = channel * block.frames + first_frame + frame;
        }
        let start = block.first_value + (first_row + row) * block.frames * params.channels;
        trajectories[start + place] = staged[row][channel * STRIP + frame];
    }
}
