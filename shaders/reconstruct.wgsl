// Each row's trajectory on the grid, from its coefficients. The same bits as src/coding/reconstruct.rs.
// A workgroup takes TILE x TILE of the output, DEPTH components at a time; an invocation keeps 4 x 4 in registers.

@group(0) @binding(1) var<storage, read> tiles: array<Tile>;
@group(0) @binding(2) var<storage, read> blocks: array<Block>;
@group(0) @binding(3) var<storage, read> coefficients: array<i32>;
// For each block, `params.inner` vectors and then the mean.
@group(0) @binding(4) var<storage, read> models: array<vec4<i32>>;
@group(0) @binding(5) var<storage, read_write> trajectories: array<vec4<i32>>;

// The spare column keeps the rows in different banks.
var<workgroup> left: array<array<i32, DEPTH + 1u>, TILE>;
var<workgroup> right: array<array<vec4<i32>, SIDE>, DEPTH>;

// Four weak sums of 32 bits, and four wide ones of 64. Core WGSL has no i64.
struct Sums {
    weak: vec4<i32>,
    low: vec4<u32>,
    high: vec4<u32>,
}

// Adds a signed 32 x 32-bit product, built from 16-bit limbs.
fn add_wide(sums: ptr<function, Sums>, coefficient: i32, entries: vec4<i32>) {
    let a = vec4(u32(coefficient));
    let b = vec4<u32>(entries);
    let half = vec4(16u);
    let mask = vec4(0xffffu);
    let bottom = (a & mask) * (b & mask);
    let one = (a & mask) * (b >> half) + (bottom >> half);
    let other = (a >> half) * (b & mask) + (one & mask);
    let high = (a >> half) * (b >> half) + (one >> half) + (other >> half);
    let signs = select(vec4(0u), b, coefficient < 0) + select(vec4(0u), a, entries < vec4(0));
    let low = (*sums).low + a * b;
    (*sums).high += high - signs + vec4<u32>(low < (*sums).low);
    (*sums).low = low;
}

fn total(sums: Sums) -> vec4<i32> {
    let wide = (sums.low >> vec4(WIDE_BITS)) | (sums.high << vec4(32u - WIDE_BITS));
    return vec4<i32>(wide) + (sums.weak >> vec4(WEAK_BITS));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let across = ceil_div(params.pitch, TILE);
    let tile = tiles[group_number(id) / across];
    let block = blocks[tile.block];
    let x = lane % SIDE;
    let y = lane / SIDE;
    let width = params.pitch / 4u;
    // Lanes past an edge repeat its last row or column, and write nothing.
    let column = group_number(id) % across * SIDE + x;
    let model = tile.block * (params.inner + 1u) * width + min(column, width - 1u);

    // Four variables, since an indexed array would leave the registers.
    var a = Sums(vec4(1i << (WEAK_BITS - 1u)), vec4(1u << (WIDE_BITS - 1u)), vec4(0u));
    var b = a;
    var c = a;
    var d = a;
    for (var start = 0u; start < block.components; start += DEPTH) {
        for (var i = lane; i < TILE * DEPTH; i += LANES) {
            let row = tile.first + min(i / DEPTH, tile.rows - 1u);
            left[i / DEPTH][i % DEPTH] = coefficients[row * params.inner + start + i % DEPTH];
        }
        for (var k = y; k < DEPTH; k += SIDE) {
            right[k][x] = models[model + (start + k) * width];
        }
        workgroupBarrier();
        let wide = min(max(block.wide, start) - start, DEPTH);
        for (var k = 0u; k < wide; k++) {
            add_wide(&a, left[y][k], right[k][x]);
            add_wide(&b, left[y + SIDE][k], right[k][x]);
            add_wide(&c, left[y + 2u * SIDE][k], right[k][x]);
            add_wide(&d, left[y + 3u * SIDE][k], right[k][x]);
        }
        for (var k = wide; k < DEPTH; k++) {
            a.weak += left[y][k] * right[k][x];
            b.weak += left[y + SIDE][k] * right[k][x];
            c.weak += left[y + 2u * SIDE][k] * right[k][x];
            d.weak += left[y + 3u * SIDE][k] * right[k][x];
        }
        workgroupBarrier();
    }
    let mean = models[model + params.inner * width];
    var totals = array(total(a), total(b), total(c), total(d));
    for (var i = 0u; i < 4u; i++) {
        if y + i * SIDE < tile.rows && column < width {
            trajectories[(tile.first + y + i * SIDE) * width + column] = mean + totals[i];
        }
    }
}
