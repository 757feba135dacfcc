// For each cloud, the farthest that any value lies from its centre's. A workgroup takes STRIP frames of one run.

// The bits of floats that are not negative sort as the floats do, and a maximum does not depend on the order.
@group(0) @binding(4) var<storage, read_write> extents: array<atomic<u32>>;

var<workgroup> farthest: atomic<u32>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let strips = ceil_div(params.frames, STRIP);
    let run = runs[group_number(id) / strips];
    let first_frame = group_number(id) % strips * STRIP;

    var gaps = vec4(0.0);
    for (var row = lane; row < run.rows; row += LANES) {
        let vertex = vertices[run.first + row];
        @unroll for (var i = 0u; i < STRIP; i++) {
            let frame = min(first_frame + i, params.frames - 1u);
            gaps = max(gaps, abs(source(vertex, frame) - source(run.centre, frame)));
        }
    }
    atomicMax(&farthest, bitcast<u32>(max(max(gaps.x, gaps.y), max(gaps.z, gaps.w))));
    workgroupBarrier();
    if lane == 0u {
        atomicMax(&extents[run.cloud], atomicLoad(&farthest));
    }
}
