//! What a caller chooses, and the settings of each stage that follow from it.

use std::sync::Arc;

use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::error::{Result, ensure};
use crate::format::index::OVERLAP;
use crate::format::limits;

/// How hard the encoder works for a smaller file. The bound holds at every effort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Effort {
    /// Short segments, no regions, and k-means in place of spectral clustering
    Fast,
    /// Regions where they are estimated to pay
    #[default]
    Default,
    /// Longer segments, more regions, and zlib tried on every group
    Max,
}

/// Fixed settings for the whole pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Preset {
    /// The published I3DACTAS settings: 95% of the variance, and no bound on the error
    Paper,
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
    /// Bytes to plan for. Large meshes get shorter segments to fit.
    pub memory: u64,
    /// Where the kernels run.
    pub backend: Arc<dyn Backend>,
    /// Whether the CPU takes over if that back end fails.
    pub fallback: bool,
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
        }
    }
}

/// When a group of matrices becomes a zlib stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zlib {
    Never,
    IfSmaller,
    Always,
}

/// The settings of all stages.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The most rounds of eK-means.
    pub cluster_rounds: usize,
    /// The most frames between two cuts.
    pub segment_frames: usize,
    /// The MMD kernel's deviation as a share of the size; 0 follows the motion.
    pub bandwidth: f64,
    /// The most regions in a segment.
    pub regions: usize,
    /// The most that a rigid edge may stretch, as a share of the size.
    pub rigid_stretch: f64,
    /// How far regions overlap.
    pub rings: usize,
    /// The share of variance to keep, in place of a bound.
    pub variance: Option<f64>,
    pub spectral: bool,
    pub zlib: Zlib,
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self> {
        let default = Self {
            cluster_rounds: 100,
            segment_frames: 192,
            bandwidth: 0.0,
            regions: 6,
            rigid_stretch: f64::INFINITY,
            rings: 1,
            variance: None,
            spectral: true,
            zlib: Zlib::Never,
        };
        let settings = match (options.preset, options.effort) {
            (Some(Preset::Paper), _) => Self {
                segment_frames: 30,
                bandwidth: 0.1,
                rigid_stretch: 0.02,
                rings: 2,
                variance: Some(0.95),
                zlib: Zlib::Always,
                ..default
            },
            (None, Effort::Fast) => {
                Self { cluster_rounds: 4, segment_frames: 64, regions: 1, spectral: false, ..default }
            }
            (None, Effort::Default) => default,
            (None, Effort::Max) => Self { segment_frames: 300, regions: 8, zlib: Zlib::IfSmaller, ..default },
        };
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
