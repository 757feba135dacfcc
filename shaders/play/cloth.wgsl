// One frame of the cloth mode's closed loop. It leaves positions on the grid in `out`, for reconstruct.wgsl to finish.
// A workgroup takes a list of steps in turn, and an invocation takes one row of each.

// src/decode/gpu/cloth.rs describes the fields of both.
struct Row {
    vertex: u32,
    neighbours: array<u32, NEIGHBOURS>,
    weights: array<i32, NEIGHBOURS / 2u>,
    stencil: Stencil,
}

struct Step {
    first_row: u32,
    frames: u32,
    start: u32,
    end: u32,
}

@group(0) @binding(1) var<uniform> frame: Number;
@group(0) @binding(2) var<storage, read> steps: array<Step>;
@group(0) @binding(3) var<storage, read> rows: array<Row>;
@group(0) @binding(4) var<storage, read> data: array<i32>;
@group(0) @binding(5) var<storage, read_write> out: array<Point>;

fn bytes_of(word: i32) -> vec4i {
    return (vec4(word) << vec4(24u, 16u, 8u, 0u)) >> vec4(24u);
}

// The amount along each axis. `record` is the place of what the row's submesh has for this frame.
fn amounts_of(record: u32, row: u32, row_step: i32) -> vec3i {
    let starts = u32(data[record]);
    let words = u32(data[record + 1u]);
    let quads = u32(data[record + 2u]);
    let start = u32(data[starts + row]);
    let is_narrow = u32(data[starts + row + 1u]) - start == 3u * quads;
    var sums: array<vec2i, 3>;
    // Four frequencies at a time. Beyond the run's length there are none.
    @unroll for (var quad = 0u; quad < RUN_FRAMES / 4u; quad++) {
        if quad < quads {
            let cosines = vec4(signed_halves(data[record + 3u + 2u * quad]), signed_halves(data[record + 4u + 2u * quad]));
            @unroll for (var axis = 0u; axis < 3u; axis++) {
                let place = axis * quads + quad;
                if is_narrow {
                    let products = bytes_of(data[words + start + place]) * cosines;
                    sums[axis].x += products.x + products.y + products.z + products.w;
                } else {
                    @unroll for (var k = 0u; k < 4u; k++) {
                        sums[axis] += symbol_parts(data[words + start + 4u * place + k]) * cosines[k];
                    }
                }
            }
        }
    }
    return vec3(amount_of(sums[0], row_step), amount_of(sums[1], row_step), amount_of(sums[2], row_step));
}

fn restore(own: Step, index: u32) {
    let row = rows[own.first_row + index];
    // The first row has no neighbours, and reads zeros in their place.
    var around: Around;
    if index > 0u {
        @unroll for (var i = 0u; i < NEIGHBOURS; i++) {
            let point = out[row.neighbours[i]];
            around[i] = vec3(i32(point[0]), i32(point[1]), i32(point[2]));
        }
    }
    var weights: array<i32, NEIGHBOURS>;
    @unroll for (var i = 0u; i < NEIGHBOURS; i++) {
        weights[i] = signed_halves(row.weights[i / 2u])[i % 2u];
    }
    let amounts = amounts_of(own.frames + frame.value * FRAME_WORDS, index, weights[0] & 0xffff);

    let predicted = predict(around, weights, row.stencil);
    var position = predicted.position + times(predicted.normal, amounts.x);
    let slack = slack_of(around, position, row.stencil);
    position += times(predicted.along, slack.x + amounts.y) + times(predicted.across, slack.y + amounts.z);
    out[row.vertex] = Point(u32(position.x), u32(position.y), u32(position.z));
}

@compute @workgroup_size(STEP_ROWS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let list = params.lists + group_number(group);
    let end = u32(data[list + 1u]);
    for (var number = u32(data[list]); number < end; number++) {
        let own = steps[number];
        if own.start + lane < own.end {
            restore(own, own.start + lane);
        }
        storageBarrier();
    }
}
