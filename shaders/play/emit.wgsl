// Positions at a share of the way from `near` to `far`.

// The share's digits, lowest first.
@group(0) @binding(1) var<uniform> digit_0: Number;
@group(0) @binding(2) var<uniform> digit_1: Number;
@group(0) @binding(3) var<uniform> digit_2: Number;
@group(0) @binding(4) var<uniform> digit_3: Number;
@group(0) @binding(7) var<storage, read> near: array<Point>;
@group(0) @binding(8) var<storage, read> far: array<Point>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = invocation(group, lane);
    if i >= params.count {
        return;
    }
    let digits = vec4(digit_0.value, digit_1.value, digit_2.value, digit_3.value) << (vec4(0u, 1u, 2u, 3u) * NUMBER_BITS);
    let share = i32(digits.x | digits.y | digits.z | digits.w);
    var value = near[links[i].origin];
    if share != 0 {
        value = mix_points(value, far[links[i].origin], share);
    }
    put(params.position + i * params.stride, value);
}
