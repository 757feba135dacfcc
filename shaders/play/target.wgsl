// The application's vertex buffer, and the mesh that goes into it.

// A vertex of the mesh: the object's vertex that it shows, and its list of faces.
struct Link {
    origin: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(5) var<storage, read_write> vertex_buffer: array<u32>;
@group(0) @binding(6) var<storage, read> links: array<Link>;

fn put(at: u32, value: Point) {
    vertex_buffer[at] = value[0];
    vertex_buffer[at + 1u] = value[1];
    vertex_buffer[at + 2u] = value[2];
}
