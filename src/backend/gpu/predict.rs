//! Runs `predict.wgsl` once per level, over all blocks at once.

use wgpu::Buffer;

use super::device::{Batch, Groups};
use super::kernels::{Kernel, Params};
use super::rows::block_entries;
use crate::coding::basis::{Model, stride};
use crate::coding::layout::Layout;
use crate::error::Result;
use crate::math::kriging::NEIGHBOURS;

/// The symbols, and the coefficients that they stand for.
pub fn predict(batch: &mut Batch, layout: &Layout, models: &[Model], targets: &Buffer) -> Result<(Buffer, Buffer)> {
    let mut levels: Vec<Vec<[u32; 2]>> = Vec::new();
    for (number, block) in (0..).zip(&layout.blocks) {
        levels.resize(levels.len().max(block.levels.len()), Vec::new());
        for (entries, level) in levels.iter_mut().zip(&block.levels) {
            entries.extend(level.clone().map(|row| [(block.rows.start + row) as u32, number]));
        }
    }
    let (stride, side) = (stride(models), batch.device.tuning.side);
    let (schedule, rows) = (batch.upload(&levels.concat())?, batch.upload(&layout.rows)?);
    let blocks = batch.upload(&block_entries(layout, models))?;
    let coefficients = batch.device.zeroed::<i32>(layout.rows.len() * stride)?;
    let symbols = batch.device.zeroed::<i32>(layout.rows.len() * stride)?;

    let mut offset = 0;
    for level in levels {
        let params = Params { offset, count: level.len() as u32, width: stride as u32, ..Params::default() };
        let groups = Groups { count: level.len().div_ceil(side), work: 16 * side * stride * NEIGHBOURS };
        batch.dispatch(
            Kernel::PREDICT,
            params,
            &[&schedule, &rows, &blocks, targets, &coefficients, &symbols],
            groups,
        )?;
        offset += params.count;
    }
    Ok((symbols, coefficients))
}
