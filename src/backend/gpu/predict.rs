//! Runs `learn.wgsl` and `predict.wgsl` once per level, over all blocks at once.

use std::iter::repeat;
use std::sync::Arc;

use super::kernels::{self, Params};
use super::tables::{Block, Level};
use crate::coding::layout::Layout;
use crate::coding::predict::{Predictor, Rule};
use crate::coding::samples::stride;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Groups};
use crate::math::kriging::NEIGHBOURS;

/// A layout's rows on the device.
pub struct Rows {
    pub layout: Arc<Layout>,
    rows: Buffer,
    /// For each level, an entry for each block; and the level's rows in all.
    levels: Buffer,
    counts: Vec<usize>,
}

impl Rows {
    pub fn upload(batch: &mut Batch, layout: &Arc<Layout>) -> Result<Self> {
        let (mut levels, mut counts) = (Vec::new(), Vec::new());
        for depth in 0..layout.blocks.iter().map(|block| block.levels.len()).max().unwrap_or(0) {
            let mut end = 0;
            for block in &layout.blocks {
                let level = block.levels.get(depth).cloned().unwrap_or_default();
                end += level.len();
                levels.push(Level { end: end as u32, row_end: (block.rows.start + level.end) as u32 });
            }
            counts.push(end);
        }
        Ok(Self { layout: Arc::clone(layout), rows: batch.table(&layout.rows)?, levels: batch.table(&levels)?, counts })
    }

    /// The symbols of the targets.
    pub fn predict(&self, batch: &mut Batch, predictors: &[Predictor], targets: &Buffer) -> Result<Buffer> {
        let (stride, tuning) = (stride(predictors.iter().map(|predictor| predictor.components)), batch.device.tuning);
        let entries: Vec<_> = self.layout.blocks.iter().zip(predictors).map(Block::new).collect();
        let padded =
            predictors.iter().flat_map(|own| own.rules.iter().copied().chain(repeat(Rule::default())).take(stride));
        let (blocks, rules) = (batch.table(&entries)?, batch.table(&padded.collect::<Vec<_>>())?);
        let learned = predictors.iter().map(|predictor| predictor.learned).max().unwrap_or(0);
        let widest = self.counts.iter().copied().max().filter(|_| learned > 0).unwrap_or(0);
        let learnt = batch.zeroed::<[i32; NEIGHBOURS]>(widest)?;
        let coefficients = batch.zeroed::<i32>(self.layout.rows.len() * stride)?;
        let symbols = batch.zeroed::<i32>(self.layout.rows.len() * stride)?;

        let buffers = [&self.levels, &self.rows, &blocks, &rules, targets, &coefficients, &symbols, &learnt];
        for (depth, &count) in self.counts.iter().enumerate() {
            let [offset, inner, width] = [depth * entries.len(), entries.len(), stride].map(|it| it as u32);
            let params = Params { offset, inner, width, count: count as u32, ..Params::default() };
            if learned > 0 {
                let work = 8 * tuning.lanes() * learned * NEIGHBOURS * NEIGHBOURS;
                batch.dispatch(
                    &kernels::LEARN,
                    params,
                    &buffers,
                    Groups { count: count.div_ceil(tuning.lanes()), work },
                )?;
            }
            let groups = Groups { count: count.div_ceil(tuning.side), work: 16 * tuning.side * stride * NEIGHBOURS };
            batch.dispatch(&kernels::PREDICT, params, &buffers, groups)?;
        }
        Ok(symbols)
    }
}
