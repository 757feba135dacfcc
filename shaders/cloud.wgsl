// What `extent` and `covariance` share: the vertices of all clouds, in runs that one workgroup takes.

// src/backend/gpu/moments.rs describes the fields.
struct Run {
    cloud: u32,
    centre: u32,
    bits: u32,
    first: u32,
    rows: u32,
}

@group(0) @binding(2) var<storage, read> runs: array<Run>;
@group(0) @binding(3) var<storage, read> vertices: array<u32>;
