//! Switches that turn one stage off, so that a benchmark can measure what it earns.

use super::options::{Cutting, Settings, Zlib};
use crate::coding::fill::Fill;

/// A stage to do without. The file is valid and within its bound all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "docs/method.md describes each stage")]
pub enum Ablation {
    /// Clusters are runs of 64 vertices, in the source's order.
    Clustering,
    /// MMD proposes no cut.
    Mmd,
    /// Only a plain change of motion cuts a window.
    CutSearch,
    Regions,
    Reuse,
    Bodies,
    Cloth,
    PerAxis,
    /// No coefficient is predicted, and so there is no cloth form either.
    Prediction,
    Learning,
    StepOffsets,
    /// Every block has the usual parameters.
    Parameters,
    /// Neither regions nor segments overlap.
    Blending,
    /// All matrices form one group.
    Recombination,
    /// Every group is a zlib stream in this fill.
    Tables(Fill),
}

impl Ablation {
    pub(super) fn apply(self, settings: &mut Settings) {
        match self {
            Self::Clustering => settings.cluster_rounds = None,
            Self::Mmd => settings.compared_vertices = 0,
            Self::CutSearch => settings.cutting = Cutting::AtChanges,
            Self::Regions => settings.regions = &[1],
            Self::Reuse => settings.reuse = false,
            Self::Bodies => settings.bodies = false,
            Self::Cloth => settings.cloth = false,
            Self::PerAxis => settings.per_axis = false,
            Self::Prediction => (settings.predicts, settings.cloth) = (false, false),
            Self::Learning => settings.highest.training = 0,
            Self::StepOffsets => settings.highest.step_offset = 0,
            Self::Parameters => settings.sweeps = 0,
            Self::Blending => (settings.rings, settings.overlaps) = (0, false),
            Self::Recombination => settings.groups = 1,
            Self::Tables(fill) => (settings.zlib, settings.fills) = (Zlib::Always, &Fill::ALL[fill as usize..][..1]),
        }
    }
}
