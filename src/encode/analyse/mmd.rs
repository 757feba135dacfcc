//! Stage 3: where the motion changes. The back end scores every frame by MMD, and this reads the scores.

use std::ops::Range;

use super::scope::Scope;
use crate::backend::{Loaded, REACH, Search};
use crate::error::Result;
use crate::math::{cheapest, spread};

/// A change of motion scores at least this, where starting from rest scores about 2.
const LEAST_SCORE: f32 = 0.25;
/// A plain change scores this many times the other frames' median, which steady turning and swinging never do.
const PROMINENCE: f32 = 10.0;
/// One that scores this many times the median is worth an estimate.
const PROMISE: f32 = 3.0;
/// Frames nearer to a change than this share in its score.
const FLANK: usize = REACH - 2;

/// One for each frame of a window, or none if it is too short or the search is off.
pub struct Scores(Vec<f32>);

impl Scores {
    pub fn new(scope: Scope, loaded: &dyn Loaded) -> Result<Self> {
        let Scope { frames, settings, size, .. } = scope;
        if frames.shape.frames <= 2 * REACH || settings.compared_vertices == 0 {
            return Ok(Self(Vec::new()));
        }
        let search = Search {
            sample: spread(&scope.reference.order, settings.compared_vertices),
            bandwidth: settings.bandwidth as f32,
            floor: (scope.precision.tolerance / size).max(1e-12) as f32,
        };
        loaded.mmd(&scope.normalised_view(), &search).map(Self)
    }

    /// The frame at which the motion plainly changes, if any.
    pub fn change(&self) -> Option<usize> {
        self.peak(0..self.0.len(), PROMINENCE)
    }

    /// The one of these frames at which it may.
    pub fn proposal(&self, frames: Range<usize>) -> Option<usize> {
        self.peak(frames, PROMISE)
    }

    /// The frame with the highest score, if that stands out.
    fn peak(&self, frames: Range<usize>, prominence: f32) -> Option<usize> {
        let start = frames.start.max(REACH);
        let scored = self.0.get(start..frames.end.min(self.0.len().checked_sub(REACH)?))?;
        let peak = cheapest(scored.iter().map(|&score| -f64::from(score)))?;
        let apart = scored.iter().enumerate().filter(|(frame, _)| frame.abs_diff(peak) >= FLANK);
        let mut others: Vec<f32> = apart.map(|(_, &score)| score).collect();
        others.sort_by(f32::total_cmp);
        let threshold = (prominence * others.get(others.len() / 2)?).max(LEAST_SCORE);
        // At either end the true peak may lie beyond what was scored.
        (scored[peak] > threshold && peak > 0 && peak + 1 < scored.len()).then_some(start + peak)
    }
}
