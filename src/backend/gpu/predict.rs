//! Runs `learn.wgsl` and `predict.wgsl` once per level, over all blocks at once.

use std::iter::repeat;

use wgpu::Buffer;

use super::device::{Batch, Groups};
use super::kernels::{Kernel, Params};
use super::rows::block_entries;
use crate::coding::layout::Layout;
use crate::coding::predict::{Predictor, Rule};
use crate::coding::samples::stride;
use crate::error::Result;
use crate::math::kriging::NEIGHBOURS;

/// The symbols, and the coefficients that they stand for.
pub fn predict(
    batch: &mut Batch,
    layout: &Layout,
    predictors: &[Predictor],
    targets: &Buffer,
) -> Result<(Buffer, Buffer)> {
    let mut levels: Vec<Vec<[u32; 2]>> = Vec::new();
    for (number, block) in (0..).zip(&layout.blocks) {
        levels.resize(levels.len().max(block.levels.len()), Vec::new());
        for (entries, level) in levels.iter_mut().zip(&block.levels) {
            entries.extend(level.clone().map(|row| [(block.rows.start + row) as u32, number]));
        }
    }
    let (stride, tuning) = (stride(predictors.iter().map(|predictor| predictor.components)), batch.device.tuning);
    let (schedule, rows) = (batch.upload(&levels.concat())?, batch.upload(&layout.rows)?);
    let counts = predictors.iter().map(|own| [own.components, own.wide, own.learned, own.rounding as usize]);
    let padded =
        predictors.iter().flat_map(|own| own.rules.iter().copied().chain(repeat(Rule::default())).take(stride));
    let (blocks, rules) = (batch.upload(&block_entries(layout, counts))?, batch.upload(&padded.collect::<Vec<_>>())?);
    let learned = predictors.iter().map(|predictor| predictor.learned).max().unwrap_or(0);
    let coefficients = batch.device.zeroed::<i32>(layout.rows.len() * stride)?;
    let symbols = batch.device.zeroed::<i32>(layout.rows.len() * stride)?;

    let mut offset = 0;
    for level in levels {
        let params = Params { offset, count: level.len() as u32, width: stride as u32, ..Params::default() };
        let buffers = [&schedule, &rows, &blocks, &rules, targets, &coefficients, &symbols];
        if learned > 0 {
            let work = 8 * tuning.lanes() * learned * NEIGHBOURS * NEIGHBOURS;
            batch.dispatch(
                Kernel::LEARN,
                params,
                &buffers,
                Groups { count: level.len().div_ceil(tuning.lanes()), work },
            )?;
        }
        let groups = Groups { count: level.len().div_ceil(tuning.side), work: 16 * tuning.side * stride * NEIGHBOURS };
        batch.dispatch(Kernel::PREDICT, params, &buffers, groups)?;
        offset += params.count;
    }
    Ok((symbols, coefficients))
}
