// The twin of `Seam::apply`: some vertices take the place of others.

struct Pair {
    own: u32,
    other: u32,
    first: u32,
    end: u32,
}

// The digits of the sample's number.
@group(0) @binding(1) var<uniform> low: Number;
@group(0) @binding(2) var<uniform> middle: Number;
@group(0) @binding(3) var<uniform> high: Number;
@group(0) @binding(4) var<storage, read_write> out: array<Point>;
@group(0) @binding(5) var<storage, read> leader: array<Point>;
@group(0) @binding(6) var<storage, read> pairs: array<Pair>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = invocation(group, lane);
    if i >= params.count {
        return;
    }
    let number = low.value | (middle.value << NUMBER_BITS) | (high.value << (2u * NUMBER_BITS));
    let pair = pairs[i];
    if pair.first <= number && number < pair.end {
        out[pair.own] = leader[pair.other];
    }
}
