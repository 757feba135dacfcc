//! The encoder's kernels on a GPU, through wgpu.
//!
//! Each kernel reads a table of tasks, so one dispatch covers all blocks or all candidates of a call.

mod assign;
mod cloth;
mod correct;
mod entropy;
mod errors;
mod frames;
mod levels;
mod loaded;
mod measure;
mod mmd;
mod moments;
mod predict;
mod probes;
mod project;
mod quantise;
mod quantised;
mod rows;
mod stretch;
mod tally;
mod trials;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

#[doc(hidden)]
pub use entropy::Symbols;
pub use measure::Roofline;

use super::{Backend, Clusters, Loaded, Member, Traffic, cpu};
use crate::coding::cloth::stencil::Stencil;
use crate::coding::layout::Layout;
use crate::error::Result;
pub use crate::gpu::adapters::{Adapter, AdapterKind, adapters};
pub use crate::gpu::device::Tuning;
pub use crate::gpu::stopwatch::ShaderTime;
use crate::gpu::{Buffer, Device, Kernel};

/// Every kernel of the encoder.
pub(crate) const KERNELS: &[&Kernel] = &[
    &assign::ASSIGN,
    &mmd::DISTANCES,
    &mmd::MMD,
    &stretch::STRETCH,
    &moments::EXTENT,
    &moments::COVARIANCE,
    &project::GATHER,
    &project::PROJECT,
    &predict::LEARN,
    &predict::PREDICT,
    &cloth::CLOTH,
    &cloth::CLOTH_ERRORS,
    &trials::SIZES,
    &errors::ERRORS,
    &tally::TALLY,
    &entropy::MAGNITUDES,
    &entropy::CONTEXTS_KERNEL,
    &entropy::COUNTS,
    &entropy::RANS,
    &entropy::POOL,
    &entropy::BITS,
    &correct::SUMS,
    &correct::FIND,
    &correct::LIST,
    &correct::TAPS,
    &measure::ROOFLINE,
];

/// The terms of a sum that a workgroup stages at a time.
const DEPTH: usize = 16;
/// The most buffers of its own size that a job holds at once: its frames, trajectories, targets, coefficients and
/// symbols, and two for the entropy coder or the corrections.
const JOB_BUFFERS: usize = 7;
/// What a job needs beside them: rows, vectors, sums and trials.
const JOB_EXTRA_BYTES: usize = 128 << 20;

/// An open GPU. Encoders may share it.
pub struct Gpu {
    name: String,
    kind: AdapterKind,
    device: Arc<Device>,
    kept: Arc<Kept>,
}

/// What stays on the device from job to job.
#[derive(Default)]
struct Kept {
    rows: rows::Cache<Layout, rows::Rows>,
    stencils: rows::Cache<Vec<Stencil>, Buffer>,
    /// The trials' table of noise.
    noise: OnceLock<Buffer>,
}

impl Gpu {
    /// Starts the adapter's device, whose limits cap the tuning's buffers and groups.
    ///
    /// Fails unless a shader may bind 8 storage buffers, and have `side` squared and at least 128 invocations.
    pub fn open(adapter: &Adapter, tuning: Tuning) -> Result<Self> {
        let name = format!("{} ({}, {})", adapter.name, adapter.kind.name(), adapter.api);
        Ok(Self { name, kind: adapter.kind, device: Arc::new(Device::open(adapter, tuning)?), kept: Arc::default() })
    }

    pub fn kind(&self) -> AdapterKind {
        self.kind
    }
}

impl Backend for Gpu {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn capacity(&self) -> usize {
        self.device.tuning.buffer_bytes / size_of::<f32>()
    }

    fn concurrent_jobs(&self, values: usize) -> usize {
        let buffer = self.device.pool.class(values.min(self.capacity()) * size_of::<f32>());
        (self.device.tuning.memory_bytes / (JOB_BUFFERS * buffer + JOB_EXTRA_BYTES)).max(1)
    }

    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>> {
        Ok(Box::new(assign::GpuClusters::new(&self.device, members)?))
    }

    fn load(&self, frames: cpu::Frames) -> Result<Box<dyn Loaded>> {
        Ok(Box::new(loaded::GpuLoaded::new(&self.device, &self.kept, frames)?))
    }

    fn traffic(&self) -> Traffic {
        self.device.traffic()
    }
}

/// Cuts items of these sizes into the fewest runs that each fit a limit. An item beyond the limit is a run of its own.
fn rounds(sizes: impl Iterator<Item = usize>, limit: usize) -> Vec<Range<usize>> {
    let mut rounds: Vec<Range<usize>> = Vec::new();
    let mut total = 0;
    for (index, size) in sizes.enumerate() {
        total += size;
        match rounds.last_mut() {
            Some(round) if total <= limit => round.end += 1,
            _ => {
                rounds.push(index..index + 1);
                total = size;
            }
        }
    }
    rounds
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encode::{Encoder, Options};
    use crate::scene::{Frame, Scene, Sink, Topology};

    #[test]
    fn the_cpu_finishes_after_the_device_is_lost() {
        let Some(adapter) = crate::gpu::device::tests::adapter() else { return };
        let gpu = Arc::new(Gpu::open(&adapter, Tuning::default()).unwrap());
        let options = Options { backend: gpu.clone(), segment_frames: Some(10), ..Options::default() };
        let mut encoder = Encoder::new(Vec::new(), &Scene::single_mesh("line"), &[0.01], options).unwrap();
        let points = Arc::new(Topology::points(200));
        // On a thread of the pool no frame queues, so the loss comes just after a known segment.
        rayon::scope(|_| {
            for frame in 0..40 {
                let positions: Vec<f32> = (0..600).map(|i| (i as f32 * 0.01 + frame as f32 * 0.1).sin()).collect();
                encoder.push(&Frame::single_mesh(frame.into(), &points, positions)).unwrap();
                if frame == 15 {
                    gpu.device.lose();
                }
            }
        });
        let (_, outcome) = encoder.finish().unwrap();
        assert_eq!(outcome.adapters, [gpu.name(), "CPU".into()]);
        assert!(outcome.fallback.is_some() && outcome.deviations[0].worst <= 0.01);
    }
}
