// Sums outer products of rows, where a row is its `params.inner` strong parts followed by its remainder.
// A workgroup adds up to RUN rows of one part of a block into one TILE x TILE square of the lower triangle;
// an invocation keeps 4 x 4 in registers. Short runs keep the f32 sums accurate and the dispatch brief.

@group(0) @binding(1) var<storage, read> parts: array<Tile>;
// Each square's place in the triangle, in tiles: row, then column.
@group(0) @binding(2) var<storage, read> squares: array<vec2<u32>>;
@group(0) @binding(3) var<storage, read> strong: array<vec4<f32>>;
@group(0) @binding(4) var<storage, read> remainders: array<vec4<f32>>;
// By part, square, column and row.
@group(0) @binding(5) var<storage, read_write> totals: array<vec4<f32>>;

var<workgroup> left: array<array<vec4<f32>, SIDE>, DEPTH>;
var<workgroup> right: array<array<vec4<f32>, SIDE>, DEPTH>;

fn load(part: Tile, row: u32, quad: u32) -> vec4<f32> {
    let split = params.inner / 4u;
    if row >= part.rows || quad >= split + params.pitch / 4u {
        return vec4(0.0);
    }
    if quad < split {
        return strong[(part.first + row) * split + quad];
    }
    return remainders[(part.first + row) * (params.pitch / 4u) + quad - split];
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let part = parts[group_number(id) / params.count];
    let square = squares[group_number(id) % params.count];
    let x = lane % SIDE;
    let y = lane / SIDE;

    var sums = mat4x4<f32>();
    for (var start = params.offset; start < min(params.offset + RUN, part.rows); start += DEPTH) {
        for (var k = y; k < DEPTH; k += SIDE) {
            left[k][x] = load(part, start + k, square.x * SIDE + x);
            right[k][x] = load(part, start + k, square.y * SIDE + x);
        }
        workgroupBarrier();
        for (var k = 0u; k < DEPTH; k++) {
            let a = left[k][x];
            let b = right[k][y];
            sums += mat4x4(a * b.x, a * b.y, a * b.z, a * b.w);
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < 4u; i++) {
        totals[(group_number(id) * TILE + 4u * y + i) * SIDE + x] += sums[i];
    }
}
