// The twin of `Mesh::normals`, but for rounding.

// Each vertex's list of the places of its faces. A face is its number of corners, then their vertices.
@group(0) @binding(7) var<storage, read> faces: array<u32>;

fn corner(at: u32) -> vec3f {
    let first = params.position + faces[at] * params.stride;
    return bitcast<vec3f>(vec3(vertex_buffer[first], vertex_buffer[first + 1u], vertex_buffer[first + 2u]));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = invocation(group, lane);
    if i >= params.count {
        return;
    }
    var sum = vec3f();
    for (var entry = links[i].first; entry < links[i].end; entry++) {
        let face = faces[entry];
        for (var last = face + 3u; last <= face + faces[face]; last++) {
            sum += cross(corner(last - 1u) - corner(face + 1u), corner(last) - corner(face + 1u));
        }
    }
    // The square of a very small or large area does not fit an `f32`, so a power of two brings it near 1.
    // That comes from the bits, since a driver need not compare an overflow, or divide by more than 2^126.
    let exponents = (bitcast<vec3u>(sum) >> vec3(23u)) & vec3(0xffu);
    let exponent = max(exponents.x, max(exponents.y, exponents.z));
    var normal = vec3(0.0, 0.0, 1.0);
    if exponent > 0u && exponent < 255u {
        normal = params.winding * normalize(sum * bitcast<f32>((255u - exponent) << 23u));
    }
    let bits = bitcast<vec3u>(normal);
    put(params.normal + i * params.stride, Point(bits.x, bits.y, bits.z));
}
