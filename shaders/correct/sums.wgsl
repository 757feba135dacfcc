// Each row's coefficients times its block's vectors, axis by axis. The same bits as `Model::evaluate` in
// src/coding/model.rs, before the rotation and the mean. A workgroup takes TILE rows by TILE values of one axis, DEPTH
// components at a time. An invocation keeps 4 rows by one strip of 4 values in registers.

// See `AxisEntry` in src/backend/gpu/correct/sums.rs.
struct Axis {
    end: u32,
    first_row: u32,
    rows: u32,
    number: u32,
    axes: u32,
    components: u32,
    wide: u32,
    weak: u32,
    entries: u32,
}

@group(0) @binding(1) var<storage, read> axes: array<Axis>;
@group(0) @binding(2) var<storage, read> components: array<u32>;
@group(0) @binding(3) var<storage, read> entries: array<vec4<i32>>;
@group(0) @binding(4) var<storage, read> coefficients: array<i32>;
@group(0) @binding(5) var<storage, read_write> sums: array<i32>;

// Four rows' coefficients for each term, and each term's entries for a strip.
var<workgroup> left: array<array<vec4<i32>, DEPTH>, SIDE>;
var<workgroup> right: array<array<vec4<i32>, SIDE>, DEPTH>;

fn task_end(task: u32) -> u32 {
    return axes[task].end;
}

// Stages DEPTH terms from `start` on, of a list of so many components. Terms past its end are 0.
fn stage_coefficients(rows: vec4<u32>, list: u32, count: u32, start: u32, x: u32, y: u32) {
    @unroll for (var i = 0u; i < DEPTH; i += SIDE) {
        var four = vec4(0i);
        if start + i + x < count {
            let places = rows * params.stride + components[list + start + i + x];
            four = vec4(coefficients[places.x], coefficients[places.y], coefficients[places.z], coefficients[places.w]);
        }
        left[y][i + x] = four;
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let axis = axes[find_task(0u, params.axes, group_number(id))];
    let values = params.dimensions / axis.axes;
    let across = ceil_div(values, TILE);
    let tile = axis.end - 1u - group_number(id);
    let x = lane % SIDE;
    let y = lane / SIDE;
    let first_row = tile / across * TILE + 4u * y;
    let first_value = tile % across * TILE + 4u * x;
    // Invocations past an edge repeat its last row or strip, and write nothing.
    let rows = axis.first_row + min(first_row + vec4(0u, 1u, 2u, 3u), vec4(axis.rows - 1u));
    let strip = min(first_value, values - 1u) / 4u;

    var wide: array<vec2<u32>, 16>;
    @unroll for (var i = 0u; i < 16u; i++) {
        wide[i] = vec2(1u << (WIDE_BITS - 1u), 0u);
    }
    for (var start = 0u; start < axis.wide; start += DEPTH) {
        stage_coefficients(rows, axis.components, axis.wide, start, x, y);
        @unroll for (var i = 0u; i < DEPTH; i += SIDE) {
            right[i + y][x] = entries[axis.entries + strip * axis.wide + min(start + i + y, axis.wide - 1u)];
        }
        workgroupBarrier();
        for (var term = 0u; term < min(DEPTH, axis.wide - start); term++) {
            let four = left[y][term];
            let vector = right[term][x];
            @unroll for (var i = 0u; i < 16u; i++) {
                wide[i] = add_product(wide[i], four[i / 4u], vector[i % 4u]);
            }
        }
        workgroupBarrier();
    }
    var whole: array<i32, 16>;
    @unroll for (var i = 0u; i < 16u; i++) {
        whole[i] = narrow(wide[i], WIDE_BITS);
    }

    var weak: array<vec4<i32>, 4>;
    @unroll for (var i = 0u; i < 4u; i++) {
        weak[i] = vec4(1i << (WEAK_BITS - 1u));
    }
    // Two weak components share each word of the entries. These follow the wide ones of all strips.
    let words = ceil_div(axis.weak, 2u);
    let weak_entries = axis.entries + ceil_div(values, 4u) * axis.wide + strip * words;
    for (var start = 0u; start < axis.weak; start += DEPTH) {
        stage_coefficients(rows, axis.components + axis.wide, axis.weak, start, x, y);
        @unroll for (var i = 0u; i < DEPTH; i += SIDE) {
            let pairs = entries[weak_entries + min((start + i + y) / 2u, words - 1u)];
            right[i + y][x] = extractBits(pairs, 16u * (y % 2u), 16u);
        }
        workgroupBarrier();
        @unroll for (var term = 0u; term < DEPTH; term++) {
            let four = left[y][term];
            let vector = right[term][x];
            @unroll for (var i = 0u; i < 4u; i++) {
                weak[i] += four[i] * vector;
            }
        }
        workgroupBarrier();
    }

    @unroll for (var i = 0u; i < 16u; i++) {
        let value = first_value + i % 4u;
        if first_row + i / 4u < axis.rows && value < values {
            let place = rows[i / 4u] * params.dimensions + value * axis.axes + axis.number;
            sums[place] = whole[i] + (weak[i / 4u][i % 4u] >> WEAK_BITS);
        }
    }
}
