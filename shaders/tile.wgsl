// Consecutive rows of one block. A table of these lets one dispatch cover all blocks.
struct Tile {
    block: u32,
    first: u32,
    rows: u32,
}
