// The loaded frames, each vertex by vertex. Frames are counted from `params.first_frame`.

@group(0) @binding(1) var<storage, read> frames: array<f32>;

fn value_index(vertex: u32, frame: u32, channel: u32) -> u32 {
    return ((params.first_frame + frame) * params.vertices + vertex) * params.channels + channel;
}

// One value, scaled.
fn source_value(vertex: u32, frame: u32, channel: u32) -> f32 {
    return frames[value_index(vertex, frame, channel)] * params.scale;
}

// All channels of a vertex, scaled. Those beyond `params.channels` are 0.
fn source(vertex: u32, frame: u32) -> vec4<f32> {
    var values = vec4(0.0);
    @unroll for (var channel = 0u; channel < 4u; channel++) {
        // Without a branch, all four loads are under way at once.
        let value = source_value(vertex, frame, min(channel, params.channels - 1u));
        values[channel] = select(0.0, value, channel < params.channels);
    }
    return values;
}
