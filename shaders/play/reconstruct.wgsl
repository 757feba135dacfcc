// From one page of a resident segment to one frame of its vertices. All places count words of `data`.

// Where a vertex's coefficients start. They lie LANES apart, so that neighbours read neighbouring words.
struct Row {
    source: u32,
    words: u32,
}

// Each list of runs ends where the next starts. A run is its first and last frame in one word, and three values.
struct Vertex {
    own: Row,
    guest: Row,
    share: i32,
    // Its own number in the whole mesh, and that of its weld.
    number: u32,
    weld: u32,
    corrections: u32,
    holds: u32,
    escapes: u32,
    end: u32,
}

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

@group(0) @binding(4) var<storage> vertices: array<Vertex>;
@group(0) @binding(5) var<storage> sources: array<Source>;
@group(0) @binding(6) var<storage> data: array<i32>;

const RUN_WORDS = 4u;
const NO_RUN = 0xffffffffu;
const HALF_WIDE = vec2u(1u << (WIDE_BITS - 1u), 0u);

fn halves(word: i32) -> vec2i {
    return vec2(extractBits(word, 0u, 16u), word >> 16u);
}

// One value of the sum over an axis's components.
fn along(axis: Axis, words: u32, value: u32) -> i32 {
    let first = words + axis.first_word * LANES;
    let strip = value / STRIP;
    var wide = HALF_WIDE;
    for (var i = 0u; i < axis.wide; i++) {
        let entry = data[axis.wide_entries + (strip * axis.wide + i) * STRIP + value % STRIP];
        wide = add_product(wide, data[first + i * LANES], entry);
    }
    var weak = 1i << (WEAK_BITS - 1u);
    for (var i = 0u; i < axis.weak; i++) {
        let entry = data[axis.weak_entries + (strip * axis.weak + i) * STRIP + value % STRIP];
        let products = halves(data[first + (axis.wide + i) * LANES]) * halves(entry);
        weak += products.x + products.y;
    }
    return narrow(wide, WIDE_BITS) + (weak >> WEAK_BITS);
}

fn triple(first: u32, step: u32) -> vec3i {
    return vec3(data[first], data[first + step], data[first + 2u * step]);
}

fn turn(sums: vec3i, direction: vec3i) -> i32 {
    let two = add_product(add_product(HALF_WIDE, sums.x, direction.x), sums.y, direction.y);
    return narrow(add_product(two, sums.z, direction.z), WIDE_BITS);
}

// A row's sample on the grid.
fn evaluate(row: Row) -> vec3i {
    let source = sources[row.source];
    let first = 3u * params.frame;
    if source.form == GIVEN || source.form == EXACT {
        return triple(row.words + first * LANES, LANES);
    }
    let values = select(first + vec3(0u, 1u, 2u), vec3(params.frame), source.form == PER_AXIS);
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

// The place of the values of the run that has the frame.
fn find(start: u32, end: u32) -> u32 {
    var low = 0u;
    var high = (end - start) / RUN_WORDS;
    while low < high {
        let middle = (low + high) / 2u;
        let frames = halves(data[start + middle * RUN_WORDS]);
        if i32(params.frame) < frames.x {
            high = middle;
        } else if i32(params.frame) > frames.y {
            low = middle + 1u;
        } else {
            return start + middle * RUN_WORDS + 1u;
        }
    }
    return NO_RUN;
}

fn as_point(bits: vec3i) -> Point {
    return Point(u32(bits.x), u32(bits.y), u32(bits.z));
}

fn position(vertex: Vertex) -> Point {
    let hold = find(vertex.holds, vertex.escapes);
    if hold != NO_RUN {
        return as_point(triple(hold, 1u));
    }
    var value = evaluate(vertex.own);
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

@compute @workgroup_size(WORKGROUP)
fn reconstruct(@builtin(global_invocation_id) id: vec3u) {
    let i = number(id);
    if i < params.count {
        out[vertices[i].number] = position(vertices[i]);
    }
}

// Welds and escapes. It waits for all pages, since a weld may lie on another.
@compute @workgroup_size(WORKGROUP)
fn settle(@builtin(global_invocation_id) id: vec3u) {
    let i = number(id);
    if i >= params.count {
        return;
    }
    let escape = find(vertices[i].escapes, vertices[i].end);
    if escape == NO_RUN {
        out[vertices[i].number] = near[vertices[i].weld];
    } else {
        out[vertices[i].number] = as_point(triple(escape, 1u));
    }
}
