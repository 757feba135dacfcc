// Sums outer products of trajectories exactly, in 64-bit integers. src/backend/gpu/moments.rs says why.
// A workgroup adds one run of rows into one TILE x TILE square of the lower triangle, and an invocation keeps 4 x 4.
//
// WGSL has no wide multiplication. A wrapping i32 sum has the right low word, and an f32 sum of the same DEPTH terms
// is within 2^30 of the truth, fused or not. Their difference therefore rounds to the right high word.

@group(0) @binding(4) var<storage, read> extents: array<u32>;
// Each square's place in the triangle, in tiles: row, then column.
@group(0) @binding(5) var<storage, read> squares: array<vec2<u32>>;
// By cloud, row and column: a low word, then a high one.
@group(0) @binding(6) var<storage, read_write> totals: array<atomic<u32>>;

const PER_HIGH_WORD = 1.0 / 4294967296.0;

// The spare column keeps the lanes that stage one quad in different banks.
var<workgroup> left: array<array<vec4<i32>, SIDE + 1u>, DEPTH>;
var<workgroup> right: array<array<vec4<i32>, SIDE + 1u>, DEPTH>;

// How four consecutive columns of a row are read. The column after a trajectory's last is 1, and later ones are 0.
struct Quad {
    // Those of vertex 0.
    indices: vec4<u32>,
    centres: vec4<f32>,
    gains: vec4<f32>,
    ones: vec4<i32>,
}

// The power of two that takes a cloud's extent to just within its bits. The same as `gain` in moments.rs.
fn gain(run: Run) -> f32 {
    let exponent = clamp(extents[run.cloud] >> 23u, LEAST_EXPONENT, 254u);
    return bitcast<f32>((253u + run.bits - exponent) << 23u);
}

fn quad_from(first: u32, run: Run) -> Quad {
    let dimensions = params.frames * params.channels;
    var quad: Quad;
    @unroll for (var i = 0u; i < 4u; i++) {
        let column = min(first + i, dimensions - 1u);
        quad.indices[i] = value_index(0u, column / params.channels, column % params.channels);
        quad.centres[i] = source_value(run.centre, column / params.channels, column % params.channels);
        quad.gains[i] = select(0.0, gain(run), first + i < dimensions);
        quad.ones[i] = i32(first + i == dimensions);
    }
    return quad;
}

fn integers(quad: Quad, vertex: u32) -> vec4<i32> {
    let at = quad.indices + vertex * params.channels;
    let values = vec4(frames[at.x], frames[at.y], frames[at.z], frames[at.w]) * params.scale;
    return vec4<i32>(round((values - quad.centres) * quad.gains)) + quad.ones;
}

// Adds `high * 2^32 + low`, where both are signed. Each carry is added once, so the order does not matter.
fn add_total(entry: u32, low: i32, high: i32) {
    let before = atomicAdd(&totals[2u * entry], bitcast<u32>(low));
    let carry = i32(before + bitcast<u32>(low) < before);
    atomicAdd(&totals[2u * entry + 1u], bitcast<u32>(high + (low >> 31u) + carry));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let run = runs[group_number(id) / params.squares];
    let corner = squares[group_number(id) % params.squares] * TILE;
    let x = lane % SIDE;
    let y = lane / SIDE;
    let left_quad = quad_from(corner.x + 4u * y, run);
    let right_quad = quad_from(corner.y + 4u * y, run);

    var low: array<vec4<i32>, 4>;
    var high: array<vec4<i32>, 4>;
    for (var start = 0u; start < run.rows; start += DEPTH) {
        // Lanes read along vertices, which lie side by side in a frame.
        @unroll for (var first = 0u; first < DEPTH; first += SIDE) {
            let row = start + first + x;
            let vertex = vertices[run.first + min(row, run.rows - 1u)];
            left[first + x][y] = integers(left_quad, vertex) * i32(row < run.rows);
            right[first + x][y] = integers(right_quad, vertex);
        }
        workgroupBarrier();

        var estimates: array<vec4<f32>, 4>;
        @unroll for (var i = 0u; i < 4u; i++) {
            estimates[i] = vec4<f32>(low[i]);
        }
        @unroll for (var term = 0u; term < DEPTH; term++) {
            let a = left[term][y];
            let b = right[term][x];
            @unroll for (var i = 0u; i < 4u; i++) {
                low[i] += a[i] * b;
                estimates[i] += f32(a[i]) * vec4<f32>(b);
            }
        }
        @unroll for (var i = 0u; i < 4u; i++) {
            high[i] += vec4<i32>(round((estimates[i] - vec4<f32>(low[i])) * PER_HIGH_WORD));
        }
        workgroupBarrier();
    }

    let size = params.frames * params.channels + 1u;
    let triangle = run.cloud * (size * (size + 1u) / 2u);
    @unroll for (var i = 0u; i < 4u; i++) {
        let row = corner.x + 4u * y + i;
        @unroll for (var j = 0u; j < 4u; j++) {
            let column = corner.y + 4u * x + j;
            if row < size && column <= row {
                add_total(triangle + row * (row + 1u) / 2u + column, low[i][j], high[i][j]);
            }
        }
    }
}
