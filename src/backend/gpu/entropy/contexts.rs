//! Runs `magnitudes.wgsl` and `contexts.wgsl`, which turn symbols into the entries that the other kernels read.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::coding::column::{BINS, NEAR_BITS};
use crate::coding::contexts::{CEILING, DECAY_BITS, FLOOR, GAIN, INFORMANTS, LARGEST, MEAN_BITS};
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Groups, Kernel, constants, params, shaders};
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::LANES;

/// Operations for one symbol.
const MAGNITUDE_OPERATIONS: usize = 4;
const CONTEXT_OPERATIONS: usize = 40;

params! {
    struct MagnitudeParams {
        /// A quarter of the number of symbols.
        quads: u32,
    }
}

params! {
    struct ContextParams {
        /// The workgroups of each block.
        block_groups: u32,
    }
}

pub static MAGNITUDES: Kernel = Kernel {
    name: "magnitudes",
    params: MagnitudeParams::WGSL,
    constants: constants![CEILING: u32],
    sources: shaders!["magnitude", "entropy/magnitudes"],
};

pub static CONTEXTS_KERNEL: Kernel = Kernel {
    name: "contexts",
    params: ContextParams::WGSL,
    constants: constants![
        BINS: u32, NEAR_BITS: u32, CEILING: u32, INFORMANTS: u32, MEAN_BITS: u32, DECAY_BITS: u32, FLOOR: u32,
        LARGEST: u32, NEIGHBOURS: u32, GAIN_BITS: i32 = GAIN.to_bits(),
    ],
    sources: shaders!["magnitude", "rows", "entropy/entries", "entropy/contexts"],
};

/// Where a symbol block lies.
pub struct Placement {
    /// In symbols. Both are multiples of [`LANES`].
    pub offset: usize,
    pub stride: usize,
    pub components: usize,
    /// Its rows in the table of rows.
    pub rows: Range<usize>,
    /// So many of its first rows get no entries, and inform no context.
    pub rim: usize,
}

/// A [`Placement`] for the shaders. A *strip* is [`LANES`] symbols of a row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Block {
    first_strip: u32,
    strips: u32,
    rows: u32,
    components: u32,
    first_row: u32,
    rim: u32,
    /// In words, each of which has the entries of a *pair* of components.
    first_entry: u32,
    first_matrix: u32,
}

/// The [`Entry`](crate::coding::column::Entry) of each symbol of some blocks.
pub struct Entries {
    pub blocks: Buffer,
    pub words: Buffer,
    pub block_count: usize,
    /// The most pairs and rows that a block has.
    pub most_pairs: usize,
    pub most_rows: usize,
    /// How many symbols have one.
    pub count: usize,
}

impl Entries {
    /// `rows` are [packed](crate::backend::gpu::rows::pack).
    pub fn new(
        batch: &mut Batch,
        symbols: &Buffer,
        rows: &Buffer,
        placements: impl Iterator<Item = Placement>,
    ) -> Result<Self> {
        let mut blocks = Vec::new();
        let mut words = 0;
        let mut matrices = 0;
        let mut end = 0;
        for Placement { offset, stride, components, rows, rim } in placements {
            blocks.push(Block {
                first_strip: (offset / LANES) as u32,
                strips: (stride / LANES) as u32,
                rows: rows.len() as u32,
                components: components as u32,
                first_row: rows.start as u32,
                rim: rim as u32,
                first_entry: words as u32,
                first_matrix: matrices as u32,
            });
            words += components.div_ceil(2) * rows.len();
            matrices += components;
            end = end.max(offset + rows.len() * stride);
        }
        let entries = Self {
            blocks: batch.table(&blocks)?,
            words: batch.device.buffer::<u32>(words)?,
            block_count: blocks.len(),
            most_pairs: blocks.iter().map(|block| block.components.div_ceil(2) as usize).max().unwrap_or(0),
            most_rows: blocks.iter().map(|block| block.rows as usize).max().unwrap_or(0),
            count: blocks.iter().map(|block| (block.rows - block.rim) as usize * block.components as usize).sum(),
        };
        let magnitudes = magnitudes(batch, symbols, end)?;

        let lanes = batch.device.tuning.lanes();
        let block_groups = entries.most_rows.div_ceil(lanes);
        let params = ContextParams { block_groups: block_groups as u32 };
        let work = CONTEXT_OPERATIONS * lanes * 2 * entries.most_pairs;
        let buffers = [&entries.blocks, rows, symbols, &magnitudes, &entries.words];
        batch.dispatch(&CONTEXTS_KERNEL, params, &buffers, Groups { count: blocks.len() * block_groups, work })?;
        // It reads a symbol and a magnitude, and writes an entry.
        batch.count(&CONTEXTS_KERNEL, (CONTEXT_OPERATIONS * entries.count) as f64, (7 * entries.count) as f64);
        Ok(entries)
    }
}

/// A byte for each of the first so many symbols.
fn magnitudes(batch: &mut Batch, symbols: &Buffer, count: usize) -> Result<Buffer> {
    let magnitudes = batch.device.buffer::<u8>(count)?;
    let per_group = 4 * batch.device.tuning.lanes();
    let groups = Groups { count: count.div_ceil(per_group), work: MAGNITUDE_OPERATIONS * per_group };
    batch.dispatch(&MAGNITUDES, MagnitudeParams { quads: (count / 4) as u32 }, &[symbols, &magnitudes], groups)?;
    batch.count(&MAGNITUDES, (MAGNITUDE_OPERATIONS * count) as f64, (5 * count) as f64);
    Ok(magnitudes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(CONTEXTS_KERNEL, Block: first_strip strips rows components first_row rim first_entry
            first_matrix);
    }
}
