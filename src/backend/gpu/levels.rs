//! A table that lets one dispatch cover one level of all blocks, as shaders/levels.wgsl reads it.

use crate::coding::layout::Block;
use crate::error::Result;
use crate::gpu::{Batch, Buffer};

pub struct Levels {
    /// By depth, then by block.
    pub table: Buffer,
    /// The rows of all blocks at each depth.
    pub counts: Vec<usize>,
}

impl Levels {
    pub fn new(batch: &mut Batch, blocks: &[&Block]) -> Result<Self> {
        let depths = blocks.iter().map(|block| block.levels.len()).max().unwrap_or(0);
        let mut table = Vec::with_capacity(depths * blocks.len());
        let mut counts = Vec::with_capacity(depths);
        for depth in 0..depths {
            let mut end = 0;
            for block in blocks {
                let level = block.levels.get(depth).cloned().unwrap_or_default();
                end += level.len();
                table.push([end as u32, level.end as u32]);
            }
            counts.push(end);
        }
        Ok(Self { table: batch.table(&table)?, counts })
    }
}
