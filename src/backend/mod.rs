//! The encoder's kernels: one small interface, for the CPU and for a GPU.
//!
//! `cpu/NAME.rs` and `gpu/NAME.rs` are twins of `shaders/NAME.wgsl`. Integer kernels give the same bits on both.
//! Float kernels only inform choices, so a difference there costs bytes and never the bound.
//!
//! Every call takes a batch, may come from several threads at once, and waits for its own result only.

pub mod cpu;
#[cfg(feature = "gpu")]
pub mod gpu;
mod moments;
pub mod probe;
pub mod twin;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use cpu::Frames;
pub use moments::Moments;
use nalgebra::DMatrix;
use probe::Probe;

use crate::coding::cloth::Cloth;
use crate::coding::corrections::Correction;
use crate::coding::grid::Grid;
use crate::coding::layout::Layout;
use crate::coding::model::Model;
use crate::coding::pose::Pose;
use crate::coding::predict::Predictor;
use crate::coding::survey::Counts;
use crate::coding::symbols::Groups;
use crate::coding::tables::Table;
use crate::error::Result;
use crate::math::Point;
use crate::scene::MAX_CHANNELS;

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

    /// The most values in one job, as its rows times their padded length.
    fn capacity(&self) -> usize {
        usize::MAX
    }

    /// How many jobs of so many values fit its memory at once.
    fn concurrent_jobs(&self, _values: usize) -> usize {
        usize::MAX
    }

    /// Takes clusters to improve: [`CLUSTER`] members each, the absent ones last.
    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>>;

    /// Takes the frames of one job.
    fn load(&self, frames: Frames) -> Result<Box<dyn Loaded>>;

    /// What has crossed to a device so far.
    fn traffic(&self) -> Traffic {
        Traffic::default()
    }
}

/// Clusters that stay with the back end from round to round.
pub trait Clusters {
    /// For each pair of each pass, shares the members of both clusters out to the nearer centre, within the cap.
    /// No cluster occurs twice in a pass. Gives every cluster's centre.
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Result<Vec<Member>>;

    /// The vertex at each place now, or that of [`Member::ABSENT`], in no particular order within a cluster.
    fn vertices(&mut self) -> Result<Vec<u32>>;
}

/// Frames that are uploaded once, and stay until they are coded.
pub trait Loaded: Send + Sync {
    /// For each frame, how much the motion after it differs from the motion before it; 0 within [`REACH`] of an end.
    fn mmd(&self, view: &View, search: &Search) -> Result<Vec<f32>>;

    /// How much the edges change in length.
    fn stretch(&self, view: &View, edges: &[[u32; 2]]) -> Result<Stretches>;

    /// The moments of the trajectories of each list of vertices. A list is ascending, and not empty.
    fn moments(&self, view: &View, clouds: &[Vec<u32>]) -> Result<Vec<Moments>>;

    /// Projects probes on their exact components, ready for trials. All views have one scale.
    fn probe(&self, probes: &[PcaProbe]) -> Result<Box<dyn PcaTrials>>;

    /// The bits that each trial's real block would take in the cloth mode: its symbols and its corrections.
    fn cloth_bits(&self, trials: &[ClothTrial]) -> Result<Vec<f64>>;

    /// Turns trajectories into symbols, which stay with the back end. The result may outlive the loaded frames.
    fn quantise(&self, view: &View, layout: &Arc<Layout>, quantiser: &Quantiser) -> Result<Box<dyn Quantised>>;
}

/// Probes that have been projected.
pub trait PcaTrials: Send + Sync {
    /// For each probe and component, the mean magnitude of its coefficients, and of what prediction leaves of them.
    fn sizes(&self) -> &[Vec<[f32; 2]>];

    /// The bits that each trial's real block would take: its symbols and its corrections, without its basis.
    fn bits(&self, trials: &[PcaTrial]) -> Result<Vec<f64>>;
}

/// The symbols of one segment.
pub trait Quantised: Send {
    /// Each matrix's symbols, counted by token and context.
    fn counts(&mut self) -> Result<Vec<Counts>>;

    /// The symbols themselves. Only zlib streams need them on the host.
    fn symbols(&mut self) -> Result<Vec<i32>>;

    /// The rANS code of each run, in the file's order. `tables` has one for each context of each group.
    fn encode(&mut self, groups: &Groups, tables: &[Table]) -> Result<Vec<Vec<u8>>>;

    /// Reconstructs every sample as a decoder will, and corrects those beyond the bound. The layout has no bodies.
    ///
    /// `models` has one for each block, and none in the cloth mode. `taps` are `[vertex, frame]`, ascending.
    fn correct(&mut self, models: &[&Model], bound: Bound, taps: &[[u32; 2]]) -> Result<Corrected>;
}

/// Some of the loaded frames, and the factor that takes their values to a kernel's units.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub frames: Range<usize>,
    pub scale: f32,
}

/// An edge's *stretch* is its longest length minus its shortest.
pub struct Stretches {
    /// For each vertex, the greatest among its edges.
    pub greatest: Vec<f32>,
    /// The mean over all edges, or 0 if there are none.
    pub mean: f64,
}

/// A probe in one form of PCA.
#[derive(Clone)]
pub struct PcaProbe {
    pub view: View,
    pub probe: Arc<Probe>,
    /// Of the probe's rows, on orthonormal vectors.
    pub projection: Projection,
}

/// One way to quantise a [`PcaProbe`].
#[derive(Clone)]
pub struct PcaTrial {
    /// The probe's number.
    pub probe: usize,
    /// The full step, in grid units.
    pub step: f32,
    /// It codes the first of the probe's components.
    pub predictor: Predictor,
    /// For each axis, the half-width of uniform noise that stands in for the rounding of the basis.
    pub noise: [f32; MAX_CHANNELS],
    /// That of the [`Bound`]. Without one there are no corrections.
    pub radius: Option<i32>,
}

/// One way to code a probe in the cloth mode.
#[derive(Clone)]
pub struct ClothTrial {
    pub view: View,
    pub probe: Arc<Probe>,
    pub pose: Arc<Pose>,
    pub cloth: Cloth,
    /// Eighths of a step that are added to a residual before it is rounded towards zero.
    pub rounding: i32,
    /// That of the [`Bound`].
    pub radius: i32,
}

/// How a segment's trajectories become symbols.
#[derive(Clone)]
pub enum Quantiser {
    /// One of each for every block.
    Pca { projections: Vec<Projection>, predictors: Vec<Predictor> },
    /// The fields are those of a [`ClothTrial`].
    Cloth { cloth: Cloth, rounding: i32, pose: Arc<Pose> },
}

/// How far a sample may lie from its source, both on the grid.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub grid: Grid,
    pub radius: i32,
}

/// What reconstruction found.
#[derive(Debug, PartialEq, Eq)]
pub struct Corrected {
    /// By vertex, then by frame.
    pub corrections: Vec<Correction>,
    /// The sample at each tap on the grid, before its correction. Spare channels are 0.
    pub taps: Vec<[i32; MAX_CHANNELS]>,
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

/// The trajectories of one block, and vectors to measure them along.
#[derive(Clone)]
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
    /// The number of components, over all axes.
    pub fn components(&self) -> usize {
        self.axes.iter().map(|axis| axis.components.len()).sum()
    }

    /// The same as joint PCA: a column for each component.
    pub fn vectors(&self) -> DMatrix<f32> {
        let mut joint = DMatrix::zeros(self.mean.len(), self.components());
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
    /// The parts of those that are symbols and covariances.
    pub symbol_bytes: u64,
    pub covariance_bytes: u64,
    /// The time that they took, after the kernels had finished.
    pub downloading: Duration,
    pub dispatches: u64,
    pub waits: u64,
    /// The times that an upload had to wait for a staging buffer.
    pub stalls: u64,
    /// The buffers that were made on the device.
    pub allocations: u64,
}
