// Each symbol's entry: its token, its context and its first raw bits. The same bits as src/coding/contexts.rs.
// An invocation takes one row along its components, a strip of 16 at a time.

@group(0) @binding(2) var<storage, read> rows: array<vec4<u32>>;
@group(0) @binding(3) var<storage, read> symbols: array<vec4<i32>>;
@group(0) @binding(4) var<storage, read> magnitudes: array<vec4<u32>>;
@group(0) @binding(5) var<storage, read_write> entries: array<u32>;

// Running means over the earlier components: of the row's own magnitudes, and of its informants' sums.
struct Means {
    own: u32,
    theirs: u32,
}

// Exact, since no value reaches 2^24. No other float operation occurs, so a driver has nothing to fuse or round.
fn float_bits(value: u32) -> i32 {
    return bitcast<i32>(f32(value));
}

fn context(means: Means, nearby: u32) -> u32 {
    let half = (float_bits(means.own) - float_bits(means.theirs)) >> 1u;
    let ratio = u32(bitcast<f32>(half + GAIN_BITS));
    let expected = min(nearby * ratio + means.own, LARGEST);
    return u32((float_bits(expected) >> 22u) - (float_bits(FLOOR) >> 22u));
}

fn updated(means: Means, nearby: u32, symbol: i32) -> Means {
    let shift = MEAN_BITS - DECAY_BITS;
    let own = (min(magnitude(symbol), CEILING) << shift) + (FLOOR >> DECAY_BITS);
    let theirs = (nearby << shift) + INFORMANTS * (FLOOR >> DECAY_BITS);
    return Means(means.own + own - (means.own >> DECAY_BITS), means.theirs + theirs - (means.theirs >> DECAY_BITS));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let block = blocks[group_number(id) / params.block_groups];
    let row = group_number(id) % params.block_groups * LANES + lane;
    if row < block.rim || row >= block.rows {
        return;
    }
    let neighbours = row_neighbours(block.first_row + row);
    var lines: array<u32, INFORMANTS>;
    var masks: array<u32, INFORMANTS>;
    @unroll for (var i = 0u; i < INFORMANTS; i++) {
        let informant = neighbours[i];
        lines[i] = block.first_strip + informant * block.strips;
        // The first row names itself, and a probe's rim says nothing. Both count as zeros.
        masks[i] = select(0u, 0x00ff00ffu, informant >= block.rim && informant < row);
    }

    let line = block.first_strip + row * block.strips;
    var means = Means(FLOOR, INFORMANTS * FLOOR);
    for (var strip = 0u; 16u * strip < block.components; strip++) {
        // Two sums share a word: those of the even bytes, or of the odd ones.
        var even = vec4(0u);
        var odd = vec4(0u);
        @unroll for (var i = 0u; i < INFORMANTS; i++) {
            let bytes = magnitudes[lines[i] + strip];
            even += bytes & vec4(masks[i]);
            odd += (bytes >> vec4(8u)) & vec4(masks[i]);
        }
        @unroll for (var quad = 0u; quad < 4u; quad++) {
            let four = symbols[4u * (line + strip) + quad];
            let nearby = vec4(even[quad] & 0xffffu, odd[quad] & 0xffffu, even[quad] >> 16u, odd[quad] >> 16u);
            var found: vec4<u32>;
            @unroll for (var i = 0u; i < 4u; i++) {
                let parts = split(four[i]);
                found[i] = ((parts.token * BINS + context(means, nearby[i])) << NEAR_BITS) | (parts.raw & NEAR_MASK);
                means = updated(means, nearby[i], four[i]);
            }
            @unroll for (var i = 0u; i < 2u; i++) {
                let pair = 8u * strip + 2u * quad + i;
                if 2u * pair < block.components {
                    entries[entry_word(block, pair, row)] = found[2u * i] | (found[2u * i + 1u] << 16u);
                }
            }
        }
    }
}
