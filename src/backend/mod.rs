//! The encoder's kernels: one small interface, for the CPU and for a GPU.
//!
//! `cpu/NAME.rs` and `gpu/NAME.rs` are twins of `shaders/NAME.wgsl`. Integer kernels give the same bits on both.
//! Float kernels only inform choices, so a difference there costs bytes and never the bound.

pub mod cpu;
#[cfg(feature = "gpu")]
pub mod gpu;
pub mod twin;

use std::sync::Arc;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use nalgebra::DMatrix;

use crate::coding::layout::Layout;
use crate::coding::predict::Predictor;
use crate::coding::samples::Shape;
use crate::error::Result;
use crate::math::Point;

/// The most vertices in a cluster.
pub const CLUSTER: usize = 64;
/// Points to cluster lie in `0..CLUSTER_EXTENT`, so that squared distances fit an `i32`.
pub const CLUSTER_EXTENT: i32 = 1 << 14;
/// The MMD search compares this many steps of motion before a frame with as many after it.
pub const REACH: usize = 8;

/// A place to run kernels.
pub trait Backend: Send + Sync {
    /// What a report calls it.
    fn name(&self) -> String;
    /// The most values that one buffer may hold.
    fn capacity(&self) -> usize;
    /// Takes clusters to improve: [`CLUSTER`] members each, the absent ones last.
    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>>;
    /// Makes room for a window of at most this shape.
    fn window(&self, shape: Shape) -> Result<Box<dyn Window>>;
    /// What has crossed to a device so far.
    fn traffic(&self) -> Traffic {
        Traffic::default()
    }
}

/// Clusters that stay with the back end from round to round.
pub trait Clusters {
    /// For each pair of each pass, shares the members of both clusters out to the nearer centre, within the cap.
    /// No cluster occurs twice in a pass. Gives every cluster's centre.
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Pending<Vec<Member>>;
    /// The members now, in no particular order within a cluster.
    fn members(&mut self) -> Pending<Vec<Member>>;
}

/// Frames that are uploaded once and stay until they are coded. Each call covers all blocks, and none waits.
///
/// A kernel works on the first `shape.frames` frames, and multiplies them by `scale` to keep sums within `f32`.
pub trait Window: Send {
    /// Adds frames at the end.
    fn push(&mut self, frames: &[Arc<[f32]>]) -> Result<()>;
    /// Forgets the first frames.
    fn advance(&mut self, frames: usize);
    /// For each frame, how much the motion after it differs from the motion before it; 0 within [`REACH`] of an end.
    fn mmd(&mut self, shape: Shape, scale: f32, search: &Search) -> Pending<Vec<f32>>;
    /// Each edge's longest length minus its shortest.
    fn stretch(&mut self, shape: Shape, scale: f32, edges: &[[u32; 2]]) -> Pending<Vec<f32>>;
    /// Each block's sum of outer products about its mean.
    fn covariance(&mut self, shape: Shape, scale: f32, blocks: &[Cloud]) -> Pending<Vec<DMatrix<f64>>>;
    /// Each trajectory's products with its block's vectors, `stride` to a row. They stay as the next targets.
    fn project(&mut self, shape: Shape, scale: f32, blocks: &[Projection], stride: usize) -> Pending<Vec<f32>>;
    /// The symbols of the targets. The layout stays too, for as long as the next call has the same.
    fn predict(&mut self, layout: &Arc<Layout>, predictors: &[Predictor]) -> Pending<Vec<i32>>;
}

/// The result of a kernel. It is waited for and downloaded only on request, and any failure surfaces then.
#[must_use]
pub struct Pending<T>(Box<dyn FnOnce() -> Result<T>>);

impl<T: 'static> Pending<T> {
    /// A result that `fetch` gives once it is waited for.
    pub fn new(fetch: impl FnOnce() -> Result<T> + 'static) -> Self {
        Self(Box::new(fetch))
    }

    /// A result that is there already.
    pub fn ready(result: Result<T>) -> Self {
        Self::new(|| result)
    }

    /// Waits for the kernel, and downloads its result.
    pub fn wait(self) -> Result<T> {
        self.0()
    }

    /// Changes the result, without waiting for it.
    pub fn map<U: 'static>(self, change: impl FnOnce(T) -> U + 'static) -> Pending<U> {
        Pending::new(|| self.wait().map(change))
    }
}

/// A vertex in a cluster. A centre has the same form, with the cluster's size for its `vertex`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Member {
    pub point: Point,
    pub vertex: u32,
}

impl Member {
    /// An empty place in a cluster.
    pub const ABSENT: Self = Self { point: [0; 3], vertex: u32::MAX };

    /// Whether it is a vertex, and no empty place.
    pub fn is_present(&self) -> bool {
        self.vertex != Self::ABSENT.vertex
    }
}

/// The settings of the MMD search. Lengths are in scaled units.
pub struct Search {
    /// The vertices whose motion is compared.
    pub sample: Vec<u32>,
    /// The Gaussian kernel's deviation, or 0 for the window's root-mean-square step.
    pub bandwidth: f32,
    /// A step too small to count as motion.
    pub floor: f32,
}

/// Some trajectories about their mean, which is in the source's units.
pub struct Cloud {
    pub vertices: Vec<u32>,
    pub mean: Vec<f32>,
}

/// The trajectories of one block, and vectors to measure them along.
pub struct Projection {
    pub vertices: Vec<u32>,
    /// Subtracted from each trajectory, in the source's units.
    pub mean: Vec<f32>,
    pub axes: Vec<Axis>,
}

/// One axis of per-axis PCA, or all of joint PCA.
#[derive(Clone)]
pub struct Axis {
    /// What each frame's channels are weighted by. Joint PCA has none, and measures whole trajectories.
    pub direction: Vec<f32>,
    /// The numbers of its components, and their vectors as columns.
    pub components: Vec<usize>,
    pub vectors: DMatrix<f32>,
}

impl Projection {
    /// The same as joint PCA: a column for each component.
    pub fn vectors(&self) -> DMatrix<f32> {
        let mut joint = DMatrix::zeros(self.mean.len(), self.axes.iter().map(|axis| axis.components.len()).sum());
        for Axis { direction, components, vectors } in &self.axes {
            let direction = if direction.is_empty() { &[1.0] } else { &direction[..] };
            for (&component, vector) in components.iter().zip(vectors.column_iter()) {
                let entries = vector.iter().flat_map(|entry| direction.iter().map(move |part| entry * part));
                joint.column_mut(component).iter_mut().zip(entries).for_each(|(place, entry)| *place = entry);
            }
        }
        joint
    }
}

/// Counts of what a back end has asked of its device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub bytes_up: u64,
    pub bytes_down: u64,
    /// The part of those that is symbols.
    pub symbol_bytes: u64,
    /// The time that they took, after the kernels had finished.
    pub downloading: Duration,
    pub dispatches: u64,
    pub waits: u64,
    /// The times that an upload had to wait for a staging buffer.
    pub stalls: u64,
    /// The buffers that were made on the device.
    pub allocations: u64,
}
