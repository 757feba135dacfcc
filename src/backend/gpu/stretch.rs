//! Runs `stretch.wgsl`.

use super::kernels::{self, Params};
use super::window::Frames;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Groups};

pub fn stretch(batch: &mut Batch, frames: &Frames, edges: &[[u32; 2]]) -> Result<Buffer> {
    let (lanes, stretches) = (batch.device.tuning.lanes(), batch.zeroed::<f32>(edges.len())?);
    let params = Params { count: edges.len() as u32, ..frames.params };
    let groups = Groups { count: edges.len().div_ceil(lanes), work: 32 * lanes * frames.shape.dimensions() };
    let edges = batch.table(edges)?;
    batch.dispatch(&kernels::STRETCH, params, &[&frames.buffer, &edges, &stretches], groups).map(|()| stretches)
}
