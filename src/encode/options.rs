//! What a caller chooses, and the settings of each stage that follow from it.

use std::sync::Arc;

use super::ablation::Ablation;
use super::analyse::cluster;
use super::pipeline::memory;
use super::pipeline::scheduler::Scheduler;
use super::search::params::Params;
use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::coding::fill::Fill;
use crate::coding::symbols::GROUPS;
use crate::error::{Result, ensure};
use crate::format::cuts::OVERLAP;
use crate::format::limits;

/// The most values in one job. They fill the smallest binding that an adapter may have, so that all cut a mesh alike.
const JOB_VALUES: usize = 1 << 25;
/// A larger submesh would save next to no bytes, and fewer jobs would fit the memory at once.
const SUBMESH_VERTICES: usize = 1 << 15;

/// How hard the encoder works for a smaller file. The bound holds at every effort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Effort {
    /// Short segments, a simple cut test, no regions, and k-means in place of spectral clustering
    Fast,
    /// Cuts, regions and steps chosen by the bytes that they cost
    #[default]
    Default,
    /// A wider search on larger samples, longer segments, and zlib tried on every group
    Max,
}

/// Fixed settings for the whole pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Preset {
    /// The published I3DACTAS settings: 95% of the variance, and no bound on the error
    Paper,
}

/// How much of a GPU's work the CPU checks. What the CPU codes itself is always checked in full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Check {
    /// Decode the file's bytes and measure every sample, so that the bound rests on no driver
    #[default]
    All,
    /// Let the GPU make the bound, and check a sixteenth of the vertices; keep your source
    Sample,
}

/// The choices for an [`Encoder`](super::Encoder).
#[derive(Clone)]
pub struct Options {
    /// How hard to work.
    pub effort: Effort,
    /// Replaces the effort. With [`Preset::Paper`] a tolerance only sets how finely numbers are stored.
    pub preset: Option<Preset>,
    /// The most frames between two cuts, from 2 to 510.
    pub segment_frames: Option<usize>,
    /// Bytes to plan for. Large meshes get smaller submeshes to fit, and then shorter segments.
    pub memory: u64,
    /// Where the kernels run.
    pub backend: Arc<dyn Backend>,
    /// Whether the CPU takes over if that back end fails.
    pub fallback: bool,
    /// How much of that back end's work the CPU checks.
    pub check: Check,
    /// A job of fewer values stays on the CPU.
    #[doc(hidden)]
    pub smallest_device_job: usize,
    /// The most vertices in a submesh, so that tests can cut small meshes.
    #[doc(hidden)]
    pub submesh_vertices: usize,
    /// Encoders with clones of one share its budgets.
    #[doc(hidden)]
    pub scheduler: Scheduler,
    /// Stages to turn off, to measure what they earn.
    #[doc(hidden)]
    pub without: Vec<Ablation>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            effort: Effort::Default,
            preset: None,
            segment_frames: None,
            memory: 4 << 30,
            backend: Arc::new(Cpu),
            fallback: true,
            check: Check::All,
            smallest_device_job: 0,
            submesh_vertices: usize::MAX,
            scheduler: Scheduler::default(),
            without: Vec::new(),
        }
    }
}

/// How matrices are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Spectral,
    KMeans,
}

/// When a group of matrices becomes a zlib stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zlib {
    Never,
    IfSmaller,
    Always,
}

/// How a window is cut into segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cutting {
    /// Where MMD finds a plain change of motion.
    AtChanges,
    /// Wherever that is estimated to save bytes.
    ByBytes,
}

/// The settings of all stages.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The most rounds of eK-means; `None` takes the vertices as they come.
    pub cluster_rounds: Option<usize>,
    /// The most frames between two cuts.
    pub segment_frames: usize,
    /// Whether large scenes get fewer, so that they [open quickly](super::search::pace).
    pub opens_quickly: bool,
    /// The most values in one job, as its rows times their padded length.
    pub job_values: usize,
    pub submesh_vertices: usize,
    pub cutting: Cutting,
    /// The vertices whose motion MMD compares.
    pub compared_vertices: usize,
    /// The MMD kernel's deviation as a share of the size; 0 follows the motion.
    pub bandwidth: f64,
    /// Whether choices are made by estimated bytes, or by rules.
    pub estimates: bool,
    /// The covariance of a block sums one in this many of its rows, within bounds.
    pub sampled_every: usize,
    /// The clusters in a probe.
    pub probed_clusters: usize,
    /// A search goes on past a candidate that is up to this many times larger than the best.
    pub patience: f64,
    /// A form or a partition is tuned if its first estimate is within this many times the best.
    pub margin: f64,
    /// The sweeps of the search for a block's parameters, and how high they may go.
    pub sweeps: usize,
    pub highest: Params,
    /// The numbers of regions to try, ascending.
    pub regions: &'static [usize],
    pub reuse: bool,
    /// The most that a rigid edge may stretch, as a share of the size.
    pub rigid_stretch: f64,
    /// How far regions overlap, and whether segments do.
    pub rings: usize,
    pub overlaps: bool,
    pub bodies: bool,
    pub cloth: bool,
    pub per_axis: bool,
    pub predicts: bool,
    /// The share of variance to keep, in place of a bound.
    pub variance: Option<f64>,
    pub grouping: Grouping,
    /// The most groups of matrices.
    pub groups: usize,
    pub zlib: Zlib,
    pub fills: &'static [Fill],
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self> {
        let default = Self {
            // Later rounds move few vertices, and each is a wait for the device.
            cluster_rounds: Some(8),
            segment_frames: 320,
            opens_quickly: false,
            job_values: JOB_VALUES.min(options.backend.capacity()).min(memory::job_values(options.memory)),
            submesh_vertices: options.submesh_vertices.clamp(1, SUBMESH_VERTICES),
            cutting: Cutting::ByBytes,
            compared_vertices: 2048,
            bandwidth: 0.0,
            estimates: true,
            sampled_every: 1,
            probed_clusters: 16,
            patience: 1.0,
            margin: 1.1,
            sweeps: 1,
            // Longer training decodes too slowly.
            highest: Params { training: 3, ..Params::HIGHEST },
            regions: &[1, 3, 6],
            reuse: true,
            rigid_stretch: f64::INFINITY,
            rings: 1,
            overlaps: true,
            bodies: true,
            cloth: true,
            per_axis: true,
            predicts: true,
            variance: None,
            grouping: Grouping::Spectral,
            groups: GROUPS,
            zlib: Zlib::Never,
            fills: &Fill::ALL,
        };
        let mut settings = match (options.preset, options.effort) {
            (Some(Preset::Paper), _) => Self {
                cluster_rounds: Some(cluster::ROUNDS),
                segment_frames: 30,
                cutting: Cutting::AtChanges,
                bandwidth: 0.1,
                sweeps: 0,
                regions: &[6],
                rigid_stretch: 0.02,
                rings: 2,
                bodies: false,
                variance: Some(0.95),
                zlib: Zlib::Always,
                ..default
            },
            (None, Effort::Fast) => Self {
                cluster_rounds: Some(1),
                segment_frames: 80,
                opens_quickly: options.segment_frames.is_none(),
                cutting: Cutting::AtChanges,
                compared_vertices: 256,
                estimates: false,
                sampled_every: 32,
                probed_clusters: 2,
                sweeps: 0,
                // A finer step than usual takes as few bytes, and far fewer corrections.
                highest: Params { step: 3, training: 0, ..Params::HIGHEST },
                regions: &[1],
                grouping: Grouping::KMeans,
                groups: 4,
                ..default
            },
            (None, Effort::Default) => default,
            (None, Effort::Max) => Self {
                cluster_rounds: Some(cluster::ROUNDS),
                segment_frames: limits::SEGMENT_FRAMES - OVERLAP,
                probed_clusters: 128,
                patience: 1.05,
                margin: 1.3,
                sweeps: 3,
                highest: Params::HIGHEST,
                regions: &[1, 2, 3, 4, 6, 9, 13],
                zlib: Zlib::IfSmaller,
                ..default
            },
        };
        options.without.iter().for_each(|ablation| ablation.apply(&mut settings));
        let segment_frames = options.segment_frames.unwrap_or(settings.segment_frames);
        let most = limits::SEGMENT_FRAMES - OVERLAP;
        ensure!(
            (OVERLAP..=most).contains(&segment_frames),
            BadArgument,
            "a segment has {OVERLAP} to {most} frames, not {segment_frames}"
        );
        Ok(Self { segment_frames, ..settings })
    }

    pub fn is_bounded(&self) -> bool {
        self.variance.is_none()
    }
}
