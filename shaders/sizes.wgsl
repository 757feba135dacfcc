// For each component of a probe, the mean magnitude of its coefficients, and of what prediction leaves of them.
// A workgroup takes SIDE components of one probe.

// src/backend/gpu/trials.rs describes the fields.
struct Sizing {
    end: u32,
    first_row: u32,
    rim: u32,
    measured: u32,
    first_target: u32,
    stride: u32,
}

@group(0) @binding(1) var<storage, read> sizings: array<Sizing>;
@group(0) @binding(2) var<storage, read> rows: array<vec4<u32>>;
@group(0) @binding(3) var<storage, read> weights: array<f32>;
@group(0) @binding(4) var<storage, read> targets: array<f32>;
// SIDE for each workgroup. Those of a row's padding mean nothing.
@group(0) @binding(5) var<storage, read_write> sizes: array<vec2<f32>>;

fn task_end(task: u32) -> u32 {
    return sizings[task].end;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let task = find_task(0u, params.tasks, group_number(id));
    let probe = sizings[task];
    let column = probe.first_target + (group_number(id) - task_start(task)) * SIDE + lane % SIDE;

    var sums = vec3(0.0);
    for (var measured = lane / SIDE; measured < probe.measured; measured += SIDE) {
        let place = probe.rim + MEASURED * measured;
        let row = probe.first_row + place;
        let neighbours = row_neighbours(row);
        let own = targets[column + place * probe.stride];
        let origin = targets[column + neighbours[0] * probe.stride];
        var residual = own - origin;
        @unroll for (var i = 1u; i < NEIGHBOURS; i++) {
            let weight = f32(row_weight(row, i)) / f32(1u << WEIGHT_BITS);
            residual -= weight * (targets[column + neighbours[i] * probe.stride] - origin);
        }
        sums += weights[row] * vec3(abs(own), abs(residual), 1.0);
    }
    let magnitudes = vec2(sum_column(lane, sums.x), sum_column(lane, sums.y));
    let total = sum_column(lane, sums.z);
    if lane < SIDE {
        sizes[group_number(id) * SIDE + lane] = magnitudes / total;
    }
}
