// The products of trajectories with the vectors of one axis. A workgroup takes TILE rows by TILE vectors.

// src/backend/gpu/project.rs describes the fields.
struct Product {
    end: u32,
    rows: u32,
    first_value: u32,
    dimensions: u32,
    terms: u32,
    first_entry: u32,
    vectors: u32,
    first_component: u32,
    first_target: u32,
    stride: u32,
}

@group(0) @binding(1) var<storage, read> products: array<Product>;
@group(0) @binding(2) var<storage, read> trajectories: array<f32>;
@group(0) @binding(3) var<storage, read> entries: array<f32>;
@group(0) @binding(4) var<storage, read> components: array<u32>;
@group(0) @binding(5) var<storage, read_write> targets: array<f32>;

var<private> product: Product;
var<private> first_row: u32;
var<private> first_vector: u32;

fn task_end(task: u32) -> u32 {
    return products[task].end;
}

// Places past an edge repeat the last row or vector, and are not written.
fn left_value(row: u32, term: u32) -> f32 {
    return trajectories[product.first_value + min(first_row + row, product.rows - 1u) * product.dimensions + term];
}

fn right_value(column: u32, term: u32) -> f32 {
    return entries[product.first_entry + min(first_vector + column, product.vectors - 1u) * product.terms + term];
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let task = find_task(0u, params.tasks, group_number(id));
    product = products[task];
    let square = group_number(id) - task_start(task);
    let across = ceil_div(product.vectors, TILE);
    first_row = square / across * TILE;
    first_vector = square % across * TILE;

    let sums = multiply(lane, product.terms);
    @unroll for (var j = 0u; j < 4u; j++) {
        let vector = first_vector + 4u * (lane % SIDE) + j;
        let component = components[product.first_component + min(vector, product.vectors - 1u)];
        @unroll for (var i = 0u; i < 4u; i++) {
            let row = first_row + 4u * (lane / SIDE) + i;
            if row < product.rows && vector < product.vectors {
                targets[product.first_target + row * product.stride + component] = sums[i][j];
            }
        }
    }
}
