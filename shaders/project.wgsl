// Adds the product of each row with its block's matrix, of `params.inner` by `params.width`, to the output.
// A workgroup takes TILE x TILE of the output, DEPTH terms at a time; an invocation keeps 4 x 4 in registers.

@group(0) @binding(1) var<storage, read> tiles: array<Tile>;
@group(0) @binding(2) var<storage, read> rows: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read> matrices: array<vec4<f32>>;
@group(0) @binding(4) var<storage, read_write> products: array<vec4<f32>>;

const QUADS = DEPTH / 4u;

var<workgroup> left: array<array<vec4<f32>, QUADS>, TILE>;
var<workgroup> right: array<array<vec4<f32>, SIDE>, DEPTH>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let across = ceil_div(params.width, TILE);
    let tile = tiles[group_number(id) / across];
    let x = lane % SIDE;
    let y = lane / SIDE;
    let width = params.width / 4u;
    // Lanes past an edge repeat its last row or column, and write nothing.
    let column = group_number(id) % across * SIDE + x;

    var sums = mat4x4<f32>();
    for (var start = 0u; start < params.inner; start += DEPTH) {
        for (var i = lane; i < TILE * QUADS; i += LANES) {
            let row = tile.first + min(i / QUADS, tile.rows - 1u);
            left[i / QUADS][i % QUADS] = rows[(row * params.inner + start) / 4u + i % QUADS];
        }
        for (var k = y; k < DEPTH; k += SIDE) {
            right[k][x] = matrices[(tile.block * params.inner + start + k) * width + min(column, width - 1u)];
        }
        workgroupBarrier();
        for (var q = 0u; q < QUADS; q++) {
            let terms = mat4x4(right[4u * q][x], right[4u * q + 1u][x], right[4u * q + 2u][x], right[4u * q + 3u][x]);
            sums += terms * mat4x4(left[y][q], left[y + SIDE][q], left[y + 2u * SIDE][q], left[y + 3u * SIDE][q]);
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < 4u; i++) {
        if y + i * SIDE < tile.rows && column < width {
            products[(tile.first + y + i * SIDE) * width + column] += sums[i];
        }
    }
}
