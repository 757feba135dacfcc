// From one page of a resident segment to one frame of its vertices, before welds and escapes.

// A weak word holds two components. Entries go by strip of values, then by word.
struct Axis {
    first_word: u32,
    wide: u32,
    weak: u32,
    wide_entries: u32,
    weak_entries: u32,
}

struct Source {
    form: u32,
    // That of its submesh's grid.
    exponent: i32,
    mean: u32,
    rotation: u32,
    axes: array<Axis, 3>,
}

@group(0) @binding(4) var<storage, read> sources: array<Source>;
@group(0) @binding(5) var<storage, read_write> out: array<Point>;

const HALF_WIDE = vec2u(1u << (WIDE_BITS - 1u), 0u);

// The words that one trip of a loop takes, so that their loads overlap.
const WIDE_BATCH = 2u;
const WEAK_BATCH = 4u;

// One value of the sum over an axis's components. Past the end a batch repeats the last word, with an entry of 0.
fn along(axis: Axis, words: u32, value: u32) -> i32 {
    let first = words + axis.first_word * GROUP_VERTICES;
    let strip = value / STRIP;
    var wide = HALF_WIDE;
    for (var start = 0u; start < axis.wide; start += WIDE_BATCH) {
        @unroll for (var step = 0u; step < WIDE_BATCH; step++) {
            let i = min(start + step, axis.wide - 1u);
            let entry = data[axis.wide_entries + (strip * axis.wide + i) * STRIP + value % STRIP];
            wide = add_product(wide, data[first + i * GROUP_VERTICES], select(0, entry, i == start + step));
        }
    }
    var weak = 1i << (WEAK_BITS - 1u);
    for (var start = 0u; start < axis.weak; start += WEAK_BATCH) {
        @unroll for (var step = 0u; step < WEAK_BATCH; step++) {
            let i = min(start + step, axis.weak - 1u);
            let entry = data[axis.weak_entries + (strip * axis.weak + i) * STRIP + value % STRIP];
            let coefficients = halves(data[first + (axis.wide + i) * GROUP_VERTICES]);
            let products = coefficients * halves(select(0, entry, i == start + step));
            weak += products.x + products.y;
        }
    }
    return narrow(wide, WIDE_BITS) + (weak >> WEAK_BITS);
}

fn turn(sums: vec3i, direction: vec3i) -> i32 {
    let two = add_product(add_product(HALF_WIDE, sums.x, direction.x), sums.y, direction.y);
    return narrow(add_product(two, sums.z, direction.z), WIDE_BITS);
}

// A row's sample on the grid.
fn evaluate(row: Row) -> vec3i {
    let source = sources[row.source];
    let first = 3u * frame.value;
    if source.form == GIVEN || source.form == EXACT {
        return triple(row.words + first * GROUP_VERTICES, GROUP_VERTICES);
    }
    let values = select(first + vec3(0u, 1u, 2u), vec3(frame.value), source.form == PER_AXIS);
    var sums = vec3(
        along(source.axes[0], row.words, values.x),
        along(source.axes[1], row.words, values.y),
        along(source.axes[2], row.words, values.z),
    );
    if source.form == PER_AXIS {
        let at = source.rotation;
        sums = vec3(turn(sums, triple(at, STRIP)), turn(sums, triple(at + 1u, STRIP)), turn(sums, triple(at + 2u, STRIP)));
    }
    return sums + triple(source.mean + first, 1u);
}

fn position(vertex: Vertex) -> Point {
    let hold = find(vertex.holds, vertex.escapes);
    if hold != NO_RUN {
        return as_point(triple(hold, 1u));
    }
    var value: vec3i;
    if sources[vertex.own.source].form == CLOTH {
        let point = out[vertex.number];
        value = vec3(i32(point[0]), i32(point[1]), i32(point[2]));
    } else {
        value = evaluate(vertex.own);
    }
    if sources[vertex.own.source].form == EXACT {
        return as_point(value);
    }
    if vertex.share != 0 {
        value += ((evaluate(vertex.guest) - value) * vertex.share + (1i << (SHARE_BITS - 1u))) >> vec3(SHARE_BITS);
    }
    let correction = find(vertex.corrections, vertex.holds);
    if correction != NO_RUN {
        value += triple(correction, 1u);
    }
    let exponent = sources[vertex.own.source].exponent;
    return Point(to_float(value.x, exponent), to_float(value.y, exponent), to_float(value.z, exponent));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = invocation(group, lane);
    if i < params.count {
        out[vertices[i].number] = position(vertices[i]);
    }
}
