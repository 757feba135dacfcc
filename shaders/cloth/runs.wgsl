// The runs of frames that the encoder codes in the cloth mode: those of a segment, or those of some trials.

// src/backend/gpu/cloth/runs.rs describes the fields of both.
struct Run {
    first_row: u32,
    first_site: u32,
    first_frame: u32,
    frames: u32,
    cosines: u32,
    first_word: u32,
    stride: u32,
    padding: u32,
    full_step: i32,
    boost: i32,
    rounding: f32,
    rim: u32,
    squares_end: u32,
}

struct Site {
    stencil: Stencil,
    vertex: u32,
}

@group(0) @binding(2) var<storage, read> runs: array<Run>;
@group(0) @binding(3) var<storage, read> sites: array<Site>;
// They lie as the symbols do, with channels for axes and frames for frequencies.
@group(0) @binding(4) var<storage, read_write> trajectories: array<i32>;

// What a decoder gets of a row in a frame of the run.
fn trajectory(run: Run, row: u32, frame: u32) -> vec3<i32> {
    let word = run.first_word + row * run.stride + frame;
    return vec3(trajectories[word], trajectories[word + run.frames], trajectories[word + 2u * run.frames]);
}

// The same sample in the source.
fn on_grid(run: Run, row: u32, frame: u32) -> vec3<i32> {
    let exact = source(sites[run.first_site + row].vertex, run.first_frame + frame).xyz;
    return vec3<i32>(round(clamp(exact, vec3(-ROUND_LIMIT), vec3(ROUND_LIMIT))));
}
