//! Where the encoder's time goes.

use std::time::{Duration, Instant};

/// A step of the pipeline, for timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Welds, holds and the pose.
    Prepare,
    /// eK-means.
    Cluster,
    /// Handing frames to the back end.
    Upload,
    /// The MMD scores.
    Cut,
    /// The search for a window's bodies and cuts.
    Plan,
    /// Proposing partitions.
    Region,
    /// The sums for PCA.
    Covariance,
    /// The search for a segment's mode, regions and parameters, with the eigen-decompositions.
    Choose,
    /// From trajectories to symbols.
    Predict,
    /// Grouping the symbols and coding them, or coding a lossless segment.
    Recombine,
    /// Reconstructing, correcting and measuring the samples, and coding the corrections, holds, welds and escapes.
    Correct,
    /// Decoding the segment's bytes, and checking its cross-fade.
    Check,
    /// Normals, exact properties and seams.
    Attributes,
}

impl Stage {
    const ALL: [Self; 13] = [
        Self::Prepare,
        Self::Cluster,
        Self::Upload,
        Self::Cut,
        Self::Plan,
        Self::Region,
        Self::Covariance,
        Self::Choose,
        Self::Predict,
        Self::Recombine,
        Self::Correct,
        Self::Check,
        Self::Attributes,
    ];
}

/// Wall time by stage, summed over the jobs. Several run at once, so the stages can add up to more than the whole.
#[derive(Clone, Debug, Default)]
pub struct Timings([Duration; Stage::ALL.len()]);

impl Timings {
    /// Each stage with its time, in pipeline order.
    pub fn stages(&self) -> impl Iterator<Item = (Stage, Duration)> {
        Stage::ALL.into_iter().zip(self.0)
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own += other);
    }
}

pub struct Clock {
    pub timings: Timings,
    mark: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { timings: Timings::default(), mark: Instant::now() }
    }

    /// Starts again, after time that was not the encoder's.
    pub fn resume(&mut self) {
        self.mark = Instant::now();
    }

    /// Books the time since the last lap.
    pub fn lap(&mut self, stage: Stage) {
        self.timings.0[stage as usize] += self.mark.elapsed();
        self.resume();
    }
}
