//! Runs `distances.wgsl`, then `mmd.wgsl`.

use super::kernels::{self, Params};
use super::window::Frames;
use crate::backend::Search;
use crate::backend::cpu::mmd::LAGS;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Groups};

pub fn mmd(batch: &mut Batch, frames: &Frames, search: &Search) -> Result<Buffer> {
    let (steps, count) = (frames.shape.frames - 1, search.sample.len());
    let params = Params { count: count as u32, bandwidth: search.bandwidth, floor: search.floor, ..frames.params };
    let (sample, distances) = (batch.table(&search.sample)?, batch.zeroed::<f32>(steps * LAGS)?);
    let groups = Groups { count: steps * LAGS, work: 256 * count };
    batch.dispatch(&kernels::DISTANCES, params, &[&frames.buffer, &sample, &distances], groups)?;

    let scores = batch.zeroed::<f32>(frames.shape.frames)?;
    let groups = Groups { count: frames.shape.frames.saturating_sub(LAGS), work: 32 * LAGS * LAGS };
    batch.dispatch(&kernels::MMD, params, &[&distances, &scores], groups).map(|()| scores)
}
