// Finds the samples beyond the bound, and proposes a correction for each.
// A workgroup takes SIDE vertices by SIDE frames. It reads the source along vertices and the trajectories along time.
// The list fills in any order; the CPU sorts it.

struct Mix {
    own: u32,
    guest: u32,
    share: i32,
}

struct Correction {
    vertex: u32,
    frame: u32,
    offset: array<i32, 4>,
}

@group(0) @binding(2) var<storage, read> mixes: array<Mix>;
@group(0) @binding(3) var<storage, read> trajectories: array<i32>;
// Counts on past `params.count`, the list's length, so that the CPU can retry with enough room.
@group(0) @binding(4) var<storage, read_write> found: atomic<u32>;
@group(0) @binding(5) var<storage, read_write> corrections: array<Correction>;

var<workgroup> staged: array<array<vec4<i32>, SIDE + 1u>, SIDE>;
var<workgroup> found_here: atomic<u32>;
var<workgroup> first_place: u32;

fn decoded(vertex: u32, frame: u32) -> vec4<i32> {
    let rows = mixes[vertex];
    var values = vec4(0);
    for (var channel = 0u; channel < params.channels; channel++) {
        let own = trajectories[rows.own * params.pitch + frame * params.channels + channel];
        let guest = trajectories[rows.guest * params.pitch + frame * params.channels + channel];
        let value = own + (((guest - own) * rows.share + (1i << (SHARE_BITS - 1u))) >> SHARE_BITS);
        values += select(vec4(0), vec4(value), vec4(channel) == vec4(0u, 1u, 2u, 3u));
    }
    return values;
}

fn is_beyond(error: vec4<i32>) -> bool {
    let clamped = clamp(error, vec4(-ERROR_LIMIT), vec4(ERROR_LIMIT));
    return dot(clamped, clamped) > params.radius * params.radius;
}

// Moves along as few axes as will do, the worst first.
fn offset(start: vec4<i32>) -> array<i32, 4> {
    var error = start;
    var moved = vec4(0);
    for (var i = 0u; i < 4u && is_beyond(error); i++) {
        let sizes = vec4<u32>(abs(error));
        var worst = 0u;
        for (var channel = 1u; channel < 4u; channel++) {
            worst = select(worst, channel, sizes[channel] > sizes[worst]);
        }
        let all_quanta = vec4<i32>((sizes + params.quantum / 2u) / params.quantum) * sign(error);
        let quanta = select(vec4(0), all_quanta, vec4(worst) == vec4(0u, 1u, 2u, 3u));
        moved += quanta;
        error -= quanta * i32(params.quantum);
    }
    return array(moved.x, moved.y, moved.z, moved.w);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let across = ceil_div(params.frames, SIDE);
    let corner = SIDE * vec2(group_number(id) / across, group_number(id) % across);
    let x = lane % SIDE;
    let y = lane / SIDE;
    let last = vec2(params.vertices, params.frames) - 1u;
    staged[x][y] = vec4<i32>(round(source(min(corner.x + x, last.x), min(corner.y + y, last.y))));
    workgroupBarrier();

    let at = corner + vec2(y, x);
    // Rows from `params.offset` on are those of rigid bodies, which need no corrections.
    var error = vec4(0);
    if all(at <= last) && mixes[at.x].own < params.offset {
        error = staged[y][x] - decoded(at.x, at.y);
    }
    let beyond = is_beyond(error);
    var place = 0u;
    if beyond {
        place = atomicAdd(&found_here, 1u);
    }
    workgroupBarrier();
    if lane == 0u && atomicLoad(&found_here) > 0u {
        first_place = atomicAdd(&found, atomicLoad(&found_here));
    }
    workgroupBarrier();
    if beyond && first_place + place < params.count {
        corrections[first_place + place] = Correction(at.x, at.y, offset(error));
    }
}
