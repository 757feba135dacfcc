//! The kernels on the CPU: plain functions over slices, spread over threads, with SIMD chosen at run time.
//!
//! Work is split by fixed sizes and summed in a fixed order, so no result depends on the thread count.

pub mod assign;
pub mod cloth_runs;
pub mod covariance;
pub mod gather;
pub mod mmd;
pub mod predict;
pub mod project;
pub mod stretch;

use std::sync::Arc;

use nalgebra::DMatrix;

use super::{Backend, Cloud, Clusters, Member, Pending, Projection, Search, Window};
use crate::coding::layout::Layout;
use crate::coding::predict::Predictor;
use crate::coding::samples::Shape;
use crate::error::Result;

/// The back end that is always there.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu;

/// A run of frames, each vertex by vertex.
#[derive(Clone, Copy)]
pub struct Frames<'a> {
    pub values: &'a [Arc<[f32]>],
    pub shape: Shape,
}

impl<'a> Frames<'a> {
    /// The first `shape.frames` of `values`.
    pub fn new(values: &'a [Arc<[f32]>], shape: Shape) -> Self {
        Self { values: &values[..shape.frames], shape }
    }

    /// The channels of one vertex in one frame.
    #[inline]
    pub fn get(&self, vertex: u32, frame: usize) -> &'a [f32] {
        &self.values[frame][vertex as usize * self.shape.channels..][..self.shape.channels]
    }
}

impl Backend for Cpu {
    fn name(&self) -> String {
        "CPU".into()
    }

    fn capacity(&self) -> usize {
        usize::MAX
    }

    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>> {
        Ok(Box::new(assign::CpuClusters::new(members)))
    }

    fn window(&self, _: Shape) -> Result<Box<dyn Window>> {
        Ok(Box::new(CpuWindow::default()))
    }
}

#[derive(Default)]
struct CpuWindow {
    frames: Vec<Arc<[f32]>>,
    targets: Arc<Vec<f32>>,
}

impl Window for CpuWindow {
    fn push(&mut self, frames: &[Arc<[f32]>]) -> Result<()> {
        self.frames.extend_from_slice(frames);
        Ok(())
    }

    fn advance(&mut self, frames: usize) {
        self.frames.drain(..frames);
    }

    fn mmd(&mut self, shape: Shape, scale: f32, search: &Search) -> Pending<Vec<f32>> {
        Pending::ready(Ok(mmd::mmd(Frames::new(&self.frames, shape), scale, search)))
    }

    fn stretch(&mut self, shape: Shape, scale: f32, edges: &[[u32; 2]]) -> Pending<Vec<f32>> {
        Pending::ready(Ok(stretch::stretch(Frames::new(&self.frames, shape), scale, edges)))
    }

    fn covariance(&mut self, shape: Shape, scale: f32, blocks: &[Cloud]) -> Pending<Vec<DMatrix<f64>>> {
        Pending::ready(Ok(covariance::covariance(Frames::new(&self.frames, shape), scale, blocks)))
    }

    fn project(&mut self, shape: Shape, scale: f32, blocks: &[Projection], stride: usize) -> Pending<Vec<f32>> {
        self.targets = Arc::new(project::project(Frames::new(&self.frames, shape), scale, blocks, stride));
        Pending::ready(Ok(Arc::clone(&self.targets))).map(Arc::unwrap_or_clone)
    }

    fn predict(&mut self, layout: &Arc<Layout>, predictors: &[Predictor]) -> Pending<Vec<i32>> {
        let targets = Arc::unwrap_or_clone(std::mem::take(&mut self.targets));
        Pending::ready(Ok(predict::predict(layout, predictors, targets).0))
    }
}
