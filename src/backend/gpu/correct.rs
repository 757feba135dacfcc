//! Runs `reconstruct.wgsl`, then `correct.wgsl`.

use wgpu::Buffer;

use super::device::{Batch, Device, Groups};
use super::kernels::{Kernel, Params};
use super::rows::{block_entries, tiles};
use super::window::Frames;
use crate::backend::Bound;
use crate::coding::basis::Model;
use crate::coding::corrections::Correction;
use crate::coding::layout::Layout;
use crate::coding::samples::stride;
use crate::error::{Result, ensure};

/// The first list has room for one correction in this many samples.
const EXPECTED: usize = 8;

/// A search for corrections, with all that it needs to run again on a longer list.
pub struct Search {
    frames: Frames,
    mixes: Buffer,
    trajectories: Buffer,
    found: Buffer,
    corrections: Buffer,
}

impl Search {
    pub fn start(
        batch: &mut Batch,
        mut frames: Frames,
        layout: &Layout,
        models: &[Model],
        coefficients: &Buffer,
        bound: Bound,
    ) -> Result<Self> {
        let room = (frames.shape.vertices * frames.shape.frames).div_ceil(EXPECTED);
        frames.params = Params {
            offset: layout.rows.len() as u32,
            count: room as u32,
            radius: bound.radius,
            quantum: bound.grid.quantum as u32,
            ..frames.params
        };
        let search = Self {
            mixes: batch.upload(&layout.mixes)?,
            trajectories: reconstruct(batch, layout, models, coefficients, frames.shape.pitch())?,
            found: batch.device.zeroed::<u32>(1)?,
            corrections: batch.device.zeroed::<Correction>(room)?,
            frames,
        };
        search.dispatch(batch).map(|()| search)
    }

    fn dispatch(&self, batch: &mut Batch) -> Result<()> {
        let (Frames { buffer, shape, params }, side) = (&self.frames, batch.device.tuning.side);
        let groups =
            Groups { count: shape.vertices.div_ceil(side) * shape.frames.div_ceil(side), work: 256 * side * side };
        batch.write(&self.found, 0, &[0u32])?;
        batch.dispatch(
            Kernel::CORRECT,
            *params,
            &[buffer, &self.mixes, &self.trajectories, &self.found, &self.corrections],
            groups,
        )
    }

    /// Waits for the corrections, and sorts them so that the order of the atomics leaves no trace.
    pub fn finish(mut self, device: &Device) -> Result<Vec<Correction>> {
        let (found, shape) = (device.download::<u32>(&self.found, 1)?[0], self.frames.shape);
        ensure!(
            found as usize <= shape.vertices * shape.frames,
            Device,
            "{found} corrections are more than the samples"
        );
        if found > self.frames.params.count {
            (self.corrections, self.frames.params.count) = (device.zeroed::<Correction>(found as usize)?, found);
            device.run(|batch| self.dispatch(batch))?;
        }
        let mut corrections: Vec<Correction> = device.download(&self.corrections, found as usize)?;
        corrections.sort_unstable();
        Ok(corrections)
    }
}

fn reconstruct(
    batch: &mut Batch,
    layout: &Layout,
    models: &[Model],
    coefficients: &Buffer,
    pitch: usize,
) -> Result<Buffer> {
    let (stride, tile, mut packed) =
        (stride(models.iter().map(|model| model.components)), batch.device.tuning.tile(), Vec::<i32>::new());
    for model in models {
        packed.extend(&model.vectors);
        packed.resize(packed.len() + (stride - model.components) * pitch, 0);
        packed.extend(&model.mean);
    }
    let table = tiles(layout.blocks.iter().map(|block| block.rows.len()), |_| tile);
    let groups = Groups { count: table.len() * pitch.div_ceil(tile), work: 4 * tile * tile * stride };
    let (tiles, blocks, models) = (
        batch.upload(&table)?,
        batch.upload(&block_entries(layout, models.iter().map(|model| [model.components, model.wide, 0, 0])))?,
        batch.upload(&packed)?,
    );
    let trajectories = batch.device.zeroed::<i32>(layout.rows.len() * pitch)?;
    let params = Params { pitch: pitch as u32, inner: stride as u32, ..Params::default() };
    batch.dispatch(Kernel::RECONSTRUCT, params, &[&tiles, &blocks, coefficients, &models, &trajectories], groups)?;
    Ok(trajectories)
}
