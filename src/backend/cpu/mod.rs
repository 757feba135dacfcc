//! The kernels on the CPU: plain functions over slices, spread over threads, with SIMD chosen at run time.
//!
//! Work is split by fixed sizes and summed in a fixed order, so no result depends on the thread count.

pub mod assign;
pub mod cloth;
pub mod correct;
pub mod covariance;
pub mod gather;
pub mod mmd;
pub mod predict;
pub mod project;
pub mod quantised;
pub mod stretch;
pub mod trials;

use std::ops::Range;
use std::sync::Arc;

use super::{
    Backend, ClothTrial, Clusters, Loaded, Member, Moments, PcaProbe, PcaTrials, Quantised, Quantiser, Search,
    Stretches, View,
};
use crate::coding::layout::Layout;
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

    /// Some of the frames.
    pub fn part(self, frames: Range<usize>) -> Self {
        Self { shape: Shape { frames: frames.len(), ..self.shape }, values: &self.values[frames] }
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

    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>> {
        Ok(Box::new(assign::CpuClusters::new(members)))
    }

    fn load(&self, frames: Frames) -> Result<Box<dyn Loaded>> {
        Ok(Box::new(CpuLoaded::new(frames)))
    }
}

/// Frames that stay where they are.
#[derive(Clone)]
pub struct CpuLoaded {
    values: Arc<[Arc<[f32]>]>,
    shape: Shape,
}

impl CpuLoaded {
    pub fn new(frames: Frames) -> Self {
        Self { values: frames.values.into(), shape: frames.shape }
    }

    /// The frames of a view.
    pub fn frames(&self, view: &View) -> Frames<'_> {
        Frames::new(&self.values, self.shape).part(view.frames.clone())
    }
}

impl Loaded for CpuLoaded {
    fn mmd(&self, view: &View, search: &Search) -> Result<Vec<f32>> {
        Ok(mmd::mmd(self.frames(view), view.scale, search))
    }

    fn stretch(&self, view: &View, edges: &[[u32; 2]]) -> Result<Stretches> {
        Ok(stretch::stretch(self.frames(view), view.scale, edges))
    }

    fn moments(&self, view: &View, clouds: &[Vec<u32>]) -> Result<Vec<Moments>> {
        Ok(covariance::moments(self.frames(view), view.scale, clouds))
    }

    fn probe(&self, probes: &[PcaProbe]) -> Result<Box<dyn PcaTrials>> {
        Ok(Box::new(trials::CpuTrials::new(self, probes)))
    }

    fn cloth_bits(&self, trials: &[ClothTrial]) -> Result<Vec<f64>> {
        Ok(cloth::bits(self, trials))
    }

    fn quantise(&self, view: &View, layout: &Arc<Layout>, quantiser: &Quantiser) -> Result<Box<dyn Quantised>> {
        Ok(Box::new(quantised::CpuQuantised::new(self, view, layout, quantiser)))
    }
}
