//! Runs `stretch.wgsl`.

use super::frames::{Frames, with_frames};
use crate::backend::Stretches;
use crate::error::Result;
use crate::gpu::{Device, Groups, Kernel, params, shaders};

params! {
    struct Params {
        vertices: u32,
        channels: u32,
        first_frame: u32,
        scale: f32,
        frames: u32,
        edges: u32,
        /// Whether an edge's ends have 16 bits each.
        is_packed: u32,
    }
}

pub static STRETCH: Kernel =
    Kernel { name: "stretch", params: Params::WGSL, constants: &[], sources: shaders!["frames", "reduce", "stretch"] };

/// See [`Loaded::stretch`](crate::backend::Loaded::stretch).
pub fn stretch(device: &Device, frames: &Frames, edges: &[[u32; 2]]) -> Result<Stretches> {
    let shape = frames.shape;
    let mut batch = device.batch();
    let is_packed = shape.vertices <= 1 << u16::BITS;
    let table = match is_packed {
        true => batch.table(&Vec::from_iter(edges.iter().map(|[from, to]| from | to << u16::BITS)))?,
        false => batch.table(edges)?,
    };
    let params = with_frames!(
        frames,
        Params { frames: shape.frames as u32, edges: edges.len() as u32, is_packed: is_packed.into() }
    );
    let lanes = device.tuning.lanes();
    let groups = Groups { count: edges.len().div_ceil(lanes), work: 32 * lanes * shape.dimensions() };
    let greatest = batch.zeroed::<f32>(shape.vertices)?;
    let sums = device.buffer::<f32>(groups.count)?;
    batch.dispatch(&STRETCH, params, &[&frames.buffer, &table, &greatest, &sums], groups)?;
    let operations = edges.len() * shape.frames * (3 * shape.channels + 2);
    batch.count(&STRETCH, operations as f64, (shape.values() * size_of::<f32>()) as f64);

    let greatest = batch.download(&greatest, shape.vertices)?;
    let sums = batch.download(&sums, groups.count)?;
    let downloads = batch.wait()?;
    let total: f64 = downloads.with(sums, |sums: &[f32]| sums.iter().copied().map(f64::from).sum())?;
    Ok(Stretches { greatest: downloads.get(greatest)?, mean: total / edges.len().max(1) as f64 })
}
