//! A window on the device: a ring of frames, so that each is uploaded once however the segments fall.

use std::sync::Arc;

use nalgebra::DMatrix;
use wgpu::Buffer;

use super::device::Device;
use super::kernels::Params;
use super::{correct, covariance, mmd, predict, project, stretch};
use crate::backend::{Bound, Pending, Projection, Search, Window};
use crate::coding::basis::Model;
use crate::coding::corrections::Correction;
use crate::coding::layout::Layout;
use crate::coding::predict::Predictor;
use crate::coding::samples::{Shape, stride};
use crate::error::{ErrorKind, Result, ensure};

pub struct GpuWindow {
    device: Arc<Device>,
    ring: Buffer,
    slots: usize,
    head: usize,
    held: usize,
    targets: Result<Buffer>,
    coefficients: Result<Buffer>,
}

/// The first frames of a window, as a kernel sees them.
#[derive(Clone)]
pub struct Frames {
    pub buffer: Buffer,
    pub shape: Shape,
    pub params: Params,
}

/// What a window holds in place of a result that no kernel has made.
fn missing() -> Result<Buffer> {
    Err(ErrorKind::BadArgument.because("a kernel ran before the one that makes its input"))
}

impl GpuWindow {
    pub fn new(device: &Arc<Device>, shape: Shape) -> Result<Self> {
        let (ring, device) = (device.zeroed::<f32>(shape.values())?, Arc::clone(device));
        Ok(Self { device, ring, slots: shape.frames, head: 0, held: 0, targets: missing(), coefficients: missing() })
    }

    fn frames(&self, shape: Shape, scale: f32) -> Frames {
        let params = Params {
            vertices: shape.vertices as u32,
            frames: shape.frames as u32,
            channels: shape.channels as u32,
            pitch: shape.pitch() as u32,
            slots: self.slots as u32,
            head: self.head as u32,
            scale,
            ..Params::default()
        };
        Frames { buffer: self.ring.clone(), shape, params }
    }
}

impl Window for GpuWindow {
    fn push(&mut self, frames: &[Arc<[f32]>]) -> Result<()> {
        ensure!(self.held + frames.len() <= self.slots, BadArgument, "the window holds only {} frames", self.slots);
        let slots = (self.head + self.held..).map(|place| place % self.slots);
        self.held += frames.len();
        self.device.run(|batch| {
            frames.iter().zip(slots).try_for_each(|(frame, slot)| batch.write(&self.ring, slot * frame.len(), frame))
        })
    }

    fn advance(&mut self, frames: usize) {
        (self.head, self.held) = ((self.head + frames) % self.slots, self.held - frames);
    }

    fn mmd(&mut self, shape: Shape, scale: f32, search: &Search) -> Pending<Vec<f32>> {
        let scores = self.device.run(|batch| mmd::mmd(batch, &self.frames(shape, scale), search));
        self.device.pending(scores, shape.frames)
    }

    fn stretch(&mut self, shape: Shape, scale: f32, edges: &[[u32; 2]]) -> Pending<Vec<f32>> {
        let stretches = self.device.run(|batch| stretch::stretch(batch, &self.frames(shape, scale), edges));
        self.device.pending(stretches, edges.len())
    }

    fn covariance(&mut self, shape: Shape, scale: f32, blocks: &[Projection]) -> Pending<Vec<DMatrix<f64>>> {
        covariance::covariance(&self.device, &self.frames(shape, scale), blocks)
    }

    fn project(&mut self, shape: Shape, scale: f32, blocks: &[Projection], stride: usize) -> Pending<Vec<f32>> {
        self.targets = self.device.run(|batch| project::project(batch, &self.frames(shape, scale), blocks, stride));
        self.device.pending(self.targets.clone(), blocks.iter().map(|block| block.vertices.len() * stride).sum())
    }

    fn predict(&mut self, layout: &Layout, predictors: &[Predictor]) -> Pending<Vec<i32>> {
        let stride = stride(predictors.iter().map(|predictor| predictor.components));
        let targets = std::mem::replace(&mut self.targets, missing());
        let outputs = self.device.run(|batch| predict::predict(batch, layout, predictors, &targets?));
        self.coefficients = outputs.clone().map(|(_, coefficients)| coefficients);
        self.device.pending(outputs.map(|(symbols, _)| symbols), layout.rows.len() * stride)
    }

    fn correct(&mut self, shape: Shape, layout: &Layout, models: &[Model], bound: Bound) -> Pending<Vec<Correction>> {
        let (frames, coefficients) =
            (self.frames(shape, bound.grid.scale()), std::mem::replace(&mut self.coefficients, missing()));
        let search =
            self.device.run(|batch| correct::Search::start(batch, frames, layout, models, &coefficients?, bound));
        let device = Arc::clone(&self.device);
        Pending::new(move || search?.finish(&device))
    }
}
