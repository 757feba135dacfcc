// Welds and escapes. It waits for all pages, since a weld may lie on another.

@group(0) @binding(4) var<storage, read> unsettled: array<Point>;
@group(0) @binding(5) var<storage, read_write> out: array<Point>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = invocation(group, lane);
    if i >= params.count {
        return;
    }
    let escape = find(vertices[i].escapes, vertices[i].end);
    if escape == NO_RUN {
        out[vertices[i].number] = unsettled[vertices[i].weld];
    } else {
        out[vertices[i].number] = as_point(triple(escape, 1u));
    }
}
