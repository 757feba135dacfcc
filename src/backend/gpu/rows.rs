//! Tables that let one dispatch cover the rows of all blocks.

use bytemuck::{Pod, Zeroable};

use crate::coding::layout::Layout;

/// Consecutive rows of one block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tile {
    pub block: u32,
    pub first: u32,
    pub rows: u32,
}

/// What the integer kernels know of a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BlockEntry {
    pub first: u32,
    pub components: u32,
    pub wide: u32,
    pub learned: u32,
    pub rounding: u32,
}

/// Cuts blocks of these sizes into tiles of `height(size)` rows.
pub fn tiles(sizes: impl Iterator<Item = usize>, height: impl Fn(usize) -> usize) -> Vec<Tile> {
    let (mut tiles, mut first) = (Vec::new(), 0);
    for (block, size) in (0..).zip(sizes) {
        for start in (0..size).step_by(height(size)) {
            tiles.push(Tile { block, first: (first + start) as u32, rows: height(size).min(size - start) as u32 });
        }
        first += size;
    }
    tiles
}

/// From each block's components, wide ones, learned ones and rounding.
pub fn block_entries(layout: &Layout, counts: impl Iterator<Item = [usize; 4]>) -> Vec<BlockEntry> {
    let entries = layout.blocks.iter().zip(counts).map(|(block, counts)| {
        let [components, wide, learned, rounding] = counts.map(|count| count as u32);
        BlockEntry { first: block.rows.start as u32, components, wide, learned, rounding }
    });
    entries.collect()
}
