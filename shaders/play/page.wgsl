// One page of a resident segment, and the frame of it that is wanted. All places count words of `data`.

// Where a vertex's coefficients start. They lie GROUP_VERTICES apart, so that neighbours read neighbouring words.
struct Row {
    source: u32,
    words: u32,
}

// Each list of runs ends where the next starts. A run is its first and last frame in one word, and three values.
struct Vertex {
    own: Row,
    guest: Row,
    share: i32,
    // Its own number in the whole mesh, and that of its weld.
    number: u32,
    weld: u32,
    corrections: u32,
    holds: u32,
    escapes: u32,
    end: u32,
}

@group(0) @binding(1) var<uniform> frame: Number;
@group(0) @binding(2) var<storage, read> vertices: array<Vertex>;
@group(0) @binding(3) var<storage, read> data: array<i32>;

const RUN_WORDS = 4u;
const NO_RUN = 0xffffffffu;

fn halves(word: i32) -> vec2i {
    return vec2(extractBits(word, 0u, 16u), word >> 16u);
}

fn triple(first: u32, step: u32) -> vec3i {
    return vec3(data[first], data[first + step], data[first + 2u * step]);
}

// The place of the values of the run that has the frame.
fn find(start: u32, end: u32) -> u32 {
    var low = 0u;
    var high = (end - start) / RUN_WORDS;
    while low < high {
        let middle = (low + high) / 2u;
        let frames = halves(data[start + middle * RUN_WORDS]);
        if i32(frame.value) < frames.x {
            high = middle;
        } else if i32(frame.value) > frames.y {
            low = middle + 1u;
        } else {
            return start + middle * RUN_WORDS + 1u;
        }
    }
    return NO_RUN;
}

fn as_point(bits: vec3i) -> Point {
    return Point(u32(bits.x), u32(bits.y), u32(bits.z));
}
