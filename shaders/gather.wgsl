// Turns frames into centred trajectories, one to a row. A workgroup takes DEPTH columns of one tile, and transposes
// them in workgroup memory, so that lanes read along vertices and write along time.

@group(0) @binding(2) var<storage, read> tiles: array<Tile>;
@group(0) @binding(3) var<storage, read> vertices: array<u32>;
@group(0) @binding(4) var<storage, read> means: array<f32>;
@group(0) @binding(5) var<storage, read_write> trajectories: array<f32>;

// The spare column keeps the lanes of a row in different banks.
var<workgroup> staged: array<array<f32, DEPTH + 1u>, TILE>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let strips = params.pitch / DEPTH;
    let tile = tiles[group_number(id) / strips];
    let start = group_number(id) % strips * DEPTH;

    for (var i = lane; i < TILE * DEPTH; i += LANES) {
        let row = i % TILE;
        let column = start + i / TILE;
        var value = 0.0;
        if row < tile.rows && column < params.frames * params.channels {
            let mean = means[tile.block * params.pitch + column] * params.scale;
            value = source_value(vertices[tile.first + row], column / params.channels, column % params.channels) - mean;
        }
        staged[row][i / TILE] = value;
    }
    workgroupBarrier();
    for (var i = lane; i < tile.rows * DEPTH; i += LANES) {
        trajectories[(tile.first + i / DEPTH) * params.pitch + start + i % DEPTH] = staged[i / DEPTH][i % DEPTH];
    }
}
