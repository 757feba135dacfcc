//! Runs `distances.wgsl`, then `mmd.wgsl`.

use super::frames::{Frames, with_frames};
use crate::backend::cpu::mmd::LAGS;
use crate::backend::{REACH, Search};
use crate::error::Result;
use crate::gpu::{Device, Groups, Kernel, constants, params, shaders};

params! {
    struct Params {
        vertices: u32,
        channels: u32,
        first_frame: u32,
        scale: f32,
        frames: u32,
        /// The sampled vertices.
        count: u32,
        /// Those of the [`Search`].
        bandwidth: f32,
        floor: f32,
    }
}

pub static DISTANCES: Kernel = Kernel {
    name: "distances",
    params: Params::WGSL,
    constants: constants![LAGS: u32],
    sources: shaders!["frames", "reduce", "distances"],
};

pub static MMD: Kernel = Kernel {
    name: "mmd",
    params: Params::WGSL,
    constants: constants![LAGS: u32, REACH: u32],
    sources: shaders!["reduce", "mmd"],
};

/// A frame's score takes the Gaussian kernel of each pair of steps, in about 10 operations.
const SCORE_OPERATIONS: usize = 10 * LAGS * (LAGS - 1) / 2;

/// See [`Loaded::mmd`](crate::backend::Loaded::mmd).
pub fn mmd(device: &Device, frames: &Frames, search: &Search) -> Result<Vec<f32>> {
    let shape = frames.shape;
    let params = with_frames!(
        frames,
        Params {
            frames: shape.frames as u32,
            count: search.sample.len() as u32,
            bandwidth: search.bandwidth,
            floor: search.floor,
        }
    );
    let mut batch = device.batch();
    let sample = batch.table(&search.sample)?;
    let pairs = shape.frames.saturating_sub(1) * LAGS;
    let distances = device.buffer::<f32>(pairs)?;
    let values = search.sample.len() * shape.channels;
    // Each value is fetched four times from scattered places, which takes far longer than its arithmetic.
    let groups = Groups { count: pairs, work: 64 * values };
    batch.dispatch(&DISTANCES, params, &[&frames.buffer, &sample, &distances], groups)?;
    batch.count(&DISTANCES, (3 * pairs * values) as f64, (shape.frames * values * size_of::<f32>()) as f64);

    let scores = batch.zeroed::<f32>(shape.frames)?;
    let groups = Groups { count: shape.frames.saturating_sub(LAGS), work: SCORE_OPERATIONS };
    batch.dispatch(&MMD, params, &[&distances, &scores], groups)?;
    batch.count(&MMD, (groups.count * SCORE_OPERATIONS) as f64, (pairs * size_of::<f32>()) as f64);
    batch.read(&scores, shape.frames)
}
