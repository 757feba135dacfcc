//! What a device can do at best, to hold its kernels against.

use std::collections::BTreeMap;
use std::time::Instant;

use super::{Gpu, ShaderTime};
use crate::error::Result;
use crate::gpu::{Groups, Kernel, params, shaders};

/// The bytes that are copied, which is more than a cache holds, and those that are computed on.
const COPIED: usize = 256 << 20;
const COMPUTED: usize = 8 << 20;
/// The rounds of `roofline.wgsl`, and the operations of an invocation in each.
const ROUNDS: usize = 256;
const OPERATIONS: usize = 128;

params! {
    struct Params {
        /// The rounds.
        count: u32,
    }
}

pub static ROOFLINE: Kernel =
    Kernel { name: "roofline", params: Params::WGSL, constants: &[], sources: shaders!["roofline"] };

/// A device's measured ceilings, per second.
#[derive(Clone, Copy, Debug)]
pub struct Roofline {
    pub operations: f64,
    pub bytes: f64,
}

impl Roofline {
    /// The share of the speed that the lower ceiling allows a shader.
    pub fn share(&self, shader: &ShaderTime) -> f64 {
        (shader.operations / self.operations).max(shader.bytes / self.bytes) / shader.seconds
    }
}

impl Gpu {
    /// Each shader's time since the last call. It is empty unless the tuning is timed and the adapter has timestamps.
    pub fn shader_times(&self) -> Result<BTreeMap<&'static str, ShaderTime>> {
        self.device.shader_times()
    }

    /// The best of three runs. It forgets the shader times so far, and is `None` without them.
    pub fn roofline(&self) -> Result<Option<Roofline>> {
        let operations = self.invocation_rate(COMPUTED, ROUNDS)? * (ROUNDS * OPERATIONS) as f64;
        let bytes = self.invocation_rate(COPIED, 0)? * 2.0 * size_of::<[f32; 4]>() as f64;
        Ok((operations > 0.0 && bytes > 0.0).then_some(Roofline { operations, bytes }))
    }

    /// The invocations of `roofline.wgsl` in a second, on about so many bytes.
    fn invocation_rate(&self, bytes: usize, rounds: usize) -> Result<f64> {
        let lanes = self.device.tuning.lanes();
        let count = bytes.min(self.device.tuning.buffer_bytes) / size_of::<[f32; 4]>() / lanes;
        let groups = Groups { count, work: lanes * (8 + rounds * OPERATIONS / 2) };
        let mut best = 0.0f64;
        for _ in 0..3 {
            let mut batch = self.device.batch();
            let source = batch.zeroed::<[f32; 4]>(count * lanes)?;
            let copy = batch.zeroed::<[f32; 4]>(count * lanes)?;
            batch.dispatch(&ROOFLINE, Params { count: rounds as u32 }, &[&source, &copy], groups)?;
            batch.submit()?;
            // A pair of timestamps may be equal, or even run backwards.
            let seconds = self.shader_times()?.get(ROOFLINE.name).map_or(0.0, |time| time.seconds);
            if seconds > 0.0 {
                best = best.max((count * lanes) as f64 / seconds);
            }
        }
        Ok(best)
    }

    /// The seconds that it takes to upload these frames, and to do nothing else.
    pub fn upload_seconds(&self, frames: &[&[f32]]) -> Result<f64> {
        let limit = self.device.tuning.buffer_bytes;
        let parts: Vec<&[f32]> = frames.iter().flat_map(|frame| frame.chunks(limit / size_of::<f32>())).collect();
        let start = Instant::now();
        for round in super::rounds(parts.iter().map(|part| size_of_val(*part)), limit) {
            self.device.upload_all(&parts[round])?;
        }
        self.device.batch().wait()?;
        Ok(start.elapsed().as_secs_f64())
    }
}
