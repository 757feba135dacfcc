// A vertex's sample on the grid, before its correction. The same bits as `render` in src/coding/reconstruct.rs.

// The rows that make up a vertex, with their blocks. See `Vertex` in src/backend/gpu/correct/mod.rs.
struct Vertex {
    own: u32,
    guest: u32,
    blocks: u32,
    share: i32,
}

// A row's value in some frame lies at `first + row * row_step + channel * channel_step`.
struct FramePlace {
    first: u32,
    row_step: u32,
    channel_step: u32,
}

@group(0) @binding(2) var<storage, read> vertices: array<Vertex>;
@group(0) @binding(3) var<storage, read> frame_places: array<FramePlace>;
@group(0) @binding(4) var<storage, read> values: array<i32>;
// For each block, if `params.has_models`: whether it is per-axis, its 4 directions, and its mean in each frame.
@group(0) @binding(5) var<storage, read> models: array<vec4<i32>>;

// Spare channels are 0.
fn row_sample(row: u32, block: u32, frame: u32) -> vec4<i32> {
    let place = frame_places[frame];
    var found = vec4(0i);
    @unroll for (var channel = 0u; channel < 4u; channel++) {
        if channel < params.channels {
            found[channel] = values[place.first + row * place.row_step + channel * place.channel_step];
        }
    }
    if params.has_models == 0u {
        return found;
    }

    let model = block * (MODEL_HEAD + params.frames);
    if models[model].x != 0 {
        let sums = found;
        @unroll for (var channel = 0u; channel < 4u; channel++) {
            if channel < params.channels {
                var turned = vec2(1u << (WIDE_BITS - 1u), 0u);
                @unroll for (var axis = 0u; axis < 4u; axis++) {
                    turned = add_product(turned, sums[axis], models[model + 1u + axis][channel]);
                }
                found[channel] = narrow(turned, WIDE_BITS);
            }
        }
    }
    return found + models[model + MODEL_HEAD + frame];
}

fn decoded(vertex: Vertex, frame: u32) -> vec4<i32> {
    let own = row_sample(vertex.own, vertex.blocks & 0xffffu, frame);
    if vertex.share == 0 {
        return own;
    }
    let guest = row_sample(vertex.guest, vertex.blocks >> 16u, frame);
    return own + (((guest - own) * vertex.share + (1i << (SHARE_BITS - 1u))) >> vec4(SHARE_BITS));
}
