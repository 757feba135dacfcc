// The window: a ring of `params.slots` frames that starts at slot `params.head`.

@group(0) @binding(1) var<storage, read> frames: array<f32>;

// One value, scaled.
fn source_value(vertex: u32, frame: u32, channel: u32) -> f32 {
    let slot = (params.head + frame) % params.slots;
    return frames[(slot * params.vertices + vertex) * params.channels + channel] * params.scale;
}

// All channels of a vertex, scaled. Those beyond `params.channels` are 0.
fn source(vertex: u32, frame: u32) -> vec4<f32> {
    var values = vec4(source_value(vertex, frame, 0u), 0.0, 0.0, 0.0);
    if params.channels > 1u { values.y = source_value(vertex, frame, 1u); }
    if params.channels > 2u { values.z = source_value(vertex, frame, 2u); }
    if params.channels > 3u { values.w = source_value(vertex, frame, 3u); }
    return values;
}
