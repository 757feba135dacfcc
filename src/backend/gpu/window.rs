//! A window on the device: a ring of frames, so that each is uploaded once however the segments fall.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::kernels::Params;
use super::predict::Rows;
use super::{covariance, mmd, project, stretch};
use crate::backend::{Cloud, Pending, Projection, Search, Window, cpu};
use crate::coding::layout::Layout;
use crate::coding::predict::Predictor;
use crate::coding::samples::{Shape, stride};
use crate::error::{ErrorKind, Result, ensure};
use crate::gpu::{Buffer, Device};

pub struct GpuWindow {
    device: Arc<Device>,
    ring: Buffer,
    slots: usize,
    head: usize,
    /// The frames that the ring holds. A covariance picks its strong directions from a few of their vertices.
    held: Vec<Arc<[f32]>>,
    targets: Result<Buffer>,
    rows: Option<Rows>,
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
        let (ring, device) = (device.buffer::<f32>(shape.values())?, Arc::clone(device));
        Ok(Self { device, ring, slots: shape.frames, head: 0, held: Vec::new(), targets: missing(), rows: None })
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
        ensure!(
            self.held.len() + frames.len() <= self.slots,
            BadArgument,
            "the window holds only {} frames",
            self.slots
        );
        let slots = (self.head + self.held.len()..).map(|place| place % self.slots);
        self.held.extend_from_slice(frames);
        super::run(&self.device, |batch| {
            frames.iter().zip(slots).try_for_each(|(frame, slot)| {
                let source = self.device.upload(frame)?;
                batch.copy(&source, &self.ring.slice::<f32>(slot * frame.len()..(slot + 1) * frame.len()));
                Ok(())
            })
        })
    }

    fn advance(&mut self, frames: usize) {
        self.head = (self.head + frames) % self.slots;
        self.held.drain(..frames);
    }

    fn mmd(&mut self, shape: Shape, scale: f32, search: &Search) -> Pending<Vec<f32>> {
        let scores = super::run(&self.device, |batch| mmd::mmd(batch, &self.frames(shape, scale), search));
        super::pending(&self.device, scores, shape.frames)
    }

    fn stretch(&mut self, shape: Shape, scale: f32, edges: &[[u32; 2]]) -> Pending<Vec<f32>> {
        let stretches = super::run(&self.device, |batch| stretch::stretch(batch, &self.frames(shape, scale), edges));
        super::pending(&self.device, stretches, edges.len())
    }

    fn covariance(&mut self, shape: Shape, scale: f32, blocks: &[Cloud]) -> Pending<Vec<DMatrix<f64>>> {
        covariance::covariance(&self.device, &self.frames(shape, scale), cpu::Frames::new(&self.held, shape), blocks)
    }

    fn project(&mut self, shape: Shape, scale: f32, blocks: &[Projection], stride: usize) -> Pending<Vec<f32>> {
        self.targets =
            super::run(&self.device, |batch| project::project(batch, &self.frames(shape, scale), blocks, stride));
        super::pending(
            &self.device,
            self.targets.clone(),
            blocks.iter().map(|block| block.vertices.len() * stride).sum(),
        )
    }

    fn predict(&mut self, layout: &Arc<Layout>, predictors: &[Predictor]) -> Pending<Vec<i32>> {
        let count = layout.rows.len() * stride(predictors.iter().map(|predictor| predictor.components));
        let targets = std::mem::replace(&mut self.targets, missing());
        let known = self.rows.take().filter(|rows| Arc::ptr_eq(&rows.layout, layout));
        let symbols = super::run(&self.device, |batch| {
            let rows = known.map_or_else(|| Rows::upload(batch, layout), Ok)?;
            self.rows.insert(rows).predict(batch, predictors, &targets?)
        });
        self.device.tally(|traffic| traffic.symbol_bytes += (count * size_of::<i32>()) as u64);
        super::pending(&self.device, symbols, count)
    }
}
