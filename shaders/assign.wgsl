// Capped K-means assignment. A workgroup takes one pair of clusters, and an invocation one place in them.
// Members are ranked by which centre they prefer, and the ranking is cut as near to indifference as the cap allows.

struct Centre {
    point: vec3<i32>,
    size: u32,
}

@group(0) @binding(1) var<storage, read> pairs: array<vec2<u32>>;
// Each place's point and its vertex lie apart, since only the vertices come down.
@group(0) @binding(2) var<storage, read_write> points: array<array<i32, 3>>;
@group(0) @binding(3) var<storage, read_write> vertices: array<u32>;
@group(0) @binding(4) var<storage, read_write> centres: array<Centre>;

const PLACES = 2u * CLUSTER;
const ABSENT = 0xffffffffu;
const LAST = 0x7fffffffi;

var<workgroup> preferences: array<i32, PLACES>;
// Among equals a member stays on its side, and then the lower vertex goes first.
var<workgroup> ties: array<u32, PLACES>;
// Sums of integers do not depend on the order of the atomics.
var<workgroup> sums: array<atomic<i32>, 6>;

fn distance_squared(a: vec3<i32>, b: vec3<i32>) -> i32 {
    return dot(a - b, a - b);
}

@compute @workgroup_size(PLACES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) place: u32) {
    let pair = pairs[params.offset + group_number(id)];
    let first = centres[pair.x];
    let second = centres[pair.y];
    let side = place / CLUSTER;
    let home = pair[side] * CLUSTER + place % CLUSTER;
    let point = vec3(points[home][0], points[home][1], points[home][2]);
    let vertex = vertices[home];
    let present = vertex != ABSENT;

    let gain = distance_squared(point, first.point) - distance_squared(point, second.point);
    let preference = select(LAST, gain, present);
    let tie = (side << 31u) | vertex;
    preferences[place] = preference;
    ties[place] = tie;
    workgroupBarrier();
    storageBarrier();

    var rank = 0u;
    var eager = 0u;
    var willing = 0u;
    for (var start = 0u; start < PLACES; start += 16u) {
        @unroll for (var i = 0u; i < 16u; i++) {
            let theirs = preferences[start + i];
            rank += u32((theirs < preference) | ((theirs == preference) & (ties[start + i] < tie)));
            eager += u32(theirs < 0);
            willing += u32(theirs <= 0);
        }
    }
    let total = first.size + second.size;
    let cut = clamp(clamp(first.size, eager, willing), max(total, CLUSTER + 1u) - CLUSTER, min(CLUSTER, total - 1u));
    let sizes = vec2(cut, total - cut);

    if present {
        let goal = u32(rank >= cut);
        let destination = pair[goal] * CLUSTER + rank - goal * cut;
        points[destination] = array(point.x, point.y, point.z);
        vertices[destination] = vertex;
        @unroll for (var axis = 0u; axis < 3u; axis++) {
            atomicAdd(&sums[3u * goal + axis], point[axis]);
        }
    }
    if place % CLUSTER >= sizes[side] {
        vertices[home] = ABSENT;
    }
    workgroupBarrier();

    if place % CLUSTER == 0u {
        let at = 3u * side;
        let sum = vec3(atomicLoad(&sums[at]), atomicLoad(&sums[at + 1u]), atomicLoad(&sums[at + 2u]));
        let size = i32(sizes[side]);
        centres[pair[side]] = Centre((sum + size / 2) / size, sizes[side]);
    }
}
