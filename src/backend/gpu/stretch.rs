//! Runs `stretch.wgsl`.

use wgpu::Buffer;

use super::device::{Batch, Groups};
use super::kernels::{Kernel, Params};
use super::window::Frames;
use crate::error::Result;

pub fn stretch(batch: &mut Batch, frames: &Frames, edges: &[[u32; 2]]) -> Result<Buffer> {
    let (lanes, stretches) = (batch.device.tuning.lanes(), batch.device.zeroed::<f32>(edges.len())?);
    let params = Params { count: edges.len() as u32, ..frames.params };
    let groups = Groups { count: edges.len().div_ceil(lanes), work: 32 * lanes * frames.shape.dimensions() };
    let edges = batch.upload(edges)?;
    batch.dispatch(Kernel::STRETCH, params, &[&frames.buffer, &edges, &stretches], groups).map(|()| stretches)
}
