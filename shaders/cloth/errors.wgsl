// The squared errors of the trials' measured rows: by run, frame and row. An invocation makes one.

@group(0) @binding(5) var<storage, read_write> squares: array<f32>;

fn task_end(task: u32) -> u32 {
    return runs[task].squares_end;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = group_number(id) * LANES + lane;
    if index >= params.count {
        return;
    }
    let number = find_task(0u, params.runs, index);
    let run = runs[number];
    let start = task_start(number);
    let measured = (run.squares_end - start) / run.frames;
    let frame = (index - start) / measured;
    let row = run.rim + (index - start) % measured * MEASURED;
    let error = vec3<f32>(on_grid(run, row, frame) - trajectory(run, row, frame));
    squares[index] = dot(error, error);
}
