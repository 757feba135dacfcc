//! What a device can do at best, to hold its kernels against.

use std::collections::BTreeMap;
use std::time::Instant;

use super::Gpu;
use super::kernels::{self, Params};
use crate::error::Result;
use crate::gpu::Groups;
use crate::gpu::stopwatch::ShaderTime;

/// The bytes that are copied, which is more than a cache holds, and those that are computed on.
const COPIED: usize = 256 << 20;
const COMPUTED: usize = 8 << 20;
/// The rounds of `roofline.wgsl`, and the operations of an invocation in each.
const ROUNDS: usize = 256;
const OPERATIONS: usize = 128;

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
        let rate = |bytes: usize, rounds: usize| -> Result<f64> {
            let lanes = self.device.tuning.lanes();
            let count = bytes.min(self.device.tuning.buffer_bytes) / size_of::<[f32; 4]>() / lanes;
            let (source, copy) =
                (self.device.buffer::<[f32; 4]>(count * lanes)?, self.device.buffer::<[f32; 4]>(count * lanes)?);
            let (params, mut best) = (Params { count: rounds as u32, ..Params::default() }, 0.0f64);
            for _ in 0..3 {
                let groups = Groups { count, work: lanes * (8 + rounds * OPERATIONS / 2) };
                super::run(&self.device, |batch| {
                    batch.dispatch(&kernels::ROOFLINE, params, &[&source, &copy], groups)
                })?;
                // A pair of timestamps may be equal, or even run backwards.
                let time = self.shader_times()?.remove(kernels::ROOFLINE.name).filter(|time| time.seconds > 0.0);
                best = time.map_or(best, |time| best.max((count * lanes) as f64 / time.seconds));
            }
            Ok(best)
        };
        let operations = rate(COMPUTED, ROUNDS)? * (ROUNDS * OPERATIONS) as f64;
        let bytes = rate(COPIED, 0)? * 2.0 * size_of::<[f32; 4]>() as f64;
        Ok((operations > 0.0 && bytes > 0.0).then_some(Roofline { operations, bytes }))
    }

    /// The seconds that it takes to upload these frames, and to do nothing else.
    pub fn upload_seconds(&self, frames: &[&[f32]]) -> Result<f64> {
        let largest = frames.iter().map(|frame| size_of_val(*frame)).fold(1, usize::max);
        let limit = self.device.tuning.buffer_bytes;
        let parts: Vec<&[f32]> = frames.iter().flat_map(|frame| frame.chunks(limit / size_of::<f32>())).collect();
        let start = Instant::now();
        for parts in parts.chunks((limit / largest).max(1)) {
            self.device.upload_all(parts)?;
        }
        self.device.batch().wait()?;
        Ok(start.elapsed().as_secs_f64())
    }
}
