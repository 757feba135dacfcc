//! Shorter segments for a large scene at `--effort fast`, so that a player opens any frame quickly.
//!
//! A frame at a cut costs two segments, and a segment's time goes by its symbols. Simple motion has few however long
//! it is, and gains most from length; so the whole run is tried first, and split only if it has too many.

use std::sync::Arc;

use super::choice::{Mode, Searcher};
use super::guess::Habit;
use super::plan::Planned;
use super::trials::Fit;
use crate::coding::cloth::RUN_FRAMES;
use crate::encode::clock::Clock;
use crate::error::Result;
use crate::format::cuts::OVERLAP;

/// The most symbols that all of a scene's segments should have at one frame.
const SYMBOLS: f64 = 8e6;
/// Larger scenes get the lengths of 100,000 vertices, since shorter segments cost too many bytes.
const FRAME_VALUES: u64 = 300_000;
/// A value takes as long as so many symbols of PCA: in the cloth mode, and without loss.
const CLOTH: f64 = 1.6;
const LOSSLESS: f64 = 2.0;

/// The most frames that a segment may have if each value is one symbol of PCA.
#[derive(Clone, Copy)]
pub struct Allowance(f64);

impl Allowance {
    pub const ANY: Self = Self(f64::INFINITY);

    /// For a scene with so many values in a frame.
    pub fn new(frame_values: u64) -> Self {
        Self(SYMBOLS / frame_values.min(FRAME_VALUES) as f64)
    }

    pub fn lossless_frames(self) -> usize {
        (self.0 / LOSSLESS) as usize
    }

    /// The searcher's frames, for which `whole` is the plan, as one segment or as several of equal length.
    pub fn split(self, searcher: Searcher, whole: &Planned, habit: Habit, clock: &mut Clock) -> Result<Vec<Planned>> {
        let shape = searcher.scope.frames.shape;
        // Rigid bodies have no rows, and take next to no time.
        let of_pca = self.0 * shape.vertices as f64 / whole.rigid.partition.layout.rows.len() as f64;
        // Cloth takes whole runs, at least one: a part of a run costs nearly as much time, and far more bytes.
        let of_cloth = (of_pca / CLOTH / RUN_FRAMES as f64).floor().max(1.0) * RUN_FRAMES as f64;
        if shape.frames as f64 <= of_cloth {
            return Ok(vec![whole.clone()]);
        }
        let is_dense = |fit: &Fit| fit.predictor.components as f64 > of_pca * shape.channels as f64;
        let longest = match searcher.guess(true, habit, clock)?.0.mode {
            Mode::Cloth(_) => of_cloth,
            Mode::Pca(fits) if fits.iter().any(is_dense) => of_pca,
            Mode::Pca(_) => shape.frames as f64,
        };

        let steps = shape.frames - OVERLAP;
        let count = steps.div_ceil(longest as usize - OVERLAP);
        let part = |number: usize| {
            let frames = (number + 1) * steps / count - number * steps / count + OVERLAP;
            // Without an overlap, the segment before has taken the shared frames.
            let taken = if searcher.scope.settings.overlaps || number == 0 { 0 } else { OVERLAP };
            let brief =
                if frames as f64 <= of_cloth { whole.brief.clone() } else { whole.brief.clone().without_cloth() };
            Planned { frames: frames - taken, brief, rigid: Arc::clone(&whole.rigid) }
        };
        Ok((0..count).map(part).collect())
    }
}
