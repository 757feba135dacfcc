//! The encoder's kernels on a GPU, through wgpu.

mod kernels;
mod measure;
mod tables;

use std::sync::Arc;

pub use crate::gpu::adapters::{Adapter, AdapterKind, adapters};
pub use crate::gpu::device::Tuning;
pub use crate::gpu::stopwatch::ShaderTime;
use crate::gpu::{Batch, Buffer, Device, Kernel};
pub use measure::Roofline;

use super::cpu::{Cpu, Frames};
use super::{Backend, Clusters, Loaded, Member, Traffic};
use crate::error::Result;

/// Every kernel of the encoder.
pub(crate) const KERNELS: &[&Kernel] = &[
    &kernels::ASSIGN,
    &kernels::DISTANCES,
    &kernels::MMD,
    &kernels::STRETCH,
    &kernels::GATHER,
    &kernels::COVARIANCE,
    &kernels::PROJECT,
    &kernels::LEARN,
    &kernels::PREDICT,
    &kernels::ROOFLINE,
];

/// Records some work and submits it, without waiting.
fn run<T>(device: &Device, record: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
    let mut batch = device.batch();
    let result = record(&mut batch)?;
    batch.submit().map(|()| result)
}

/// An open GPU. Encoders may share it.
pub struct Gpu {
    name: String,
    device: Arc<Device>,
}

impl Gpu {
    /// Starts the adapter's device, whose limits cap the tuning's buffers and groups.
    ///
    /// Fails unless a shader may bind 8 storage buffers, and have `side` squared and at least 128 invocations.
    pub fn open(adapter: &Adapter, tuning: Tuning) -> Result<Self> {
        let name = format!("{} ({}, {})", adapter.name, adapter.kind.name(), adapter.api);
        Ok(Self { name, device: Arc::new(Device::open(adapter, tuning)?) })
    }
}

impl Backend for Gpu {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn capacity(&self) -> usize {
        self.device.tuning.buffer_bytes / size_of::<f32>()
    }

    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>> {
        Cpu.clusters(members)
    }

    fn load(&self, frames: Frames) -> Result<Box<dyn Loaded>> {
        Cpu.load(frames)
    }

    fn traffic(&self) -> Traffic {
        self.device.traffic()
    }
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
