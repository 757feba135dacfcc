//! Shorter segments for a large scene at `--effort fast`, so that a player opens any frame quickly.
//!
//! A frame at a cut costs two segments, and a segment's time goes by its symbols. Simple motion has few however long
//! it is, and gains most from length; so the whole run is tried first, and split only if it has too many.

use std::collections::VecDeque;

use super::analysis::Choice;
use super::clock::Clock;
use super::draft::Job;
use super::guess;
use super::plan::Planned;
use crate::backend::Window;
use crate::error::Result;
use crate::format::cuts::OVERLAP;

/// The most symbols that all of a scene's segments should have at one frame.
const SYMBOLS: f64 = 8e6;
/// Larger scenes get the lengths of 100,000 vertices, since shorter segments cost too many bytes.
const FRAME_VALUES: u64 = 300_000;
/// A value takes as long as so many symbols of PCA: in the cloth form, and without loss.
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

    /// The job's run as one segment or as several of equal length.
    pub fn split(self, job: &Job, window: &mut dyn Window, clock: &mut Clock) -> Result<VecDeque<Planned>> {
        let (whole, shape) = (job.planned, job.scope.frames.shape);
        // Rigid bodies have no rows, and take next to no time.
        let of_pca = self.0 * shape.vertices as f64 / whole.cast.partition.layout.rows.len() as f64;
        let of_cloth = of_pca / CLOTH;
        if shape.frames as f64 <= of_cloth {
            return Ok([whole.clone()].into());
        }
        let longest = match guess::choice(job, window, clock)?.0 {
            Choice::Cloth(_) => of_cloth,
            Choice::Pca(fits)
                if fits.iter().any(|fit| fit.predictor.components as f64 > of_pca * shape.channels as f64) =>
            {
                of_pca
            }
            Choice::Pca(_) => shape.frames as f64,
        };
        let steps = shape.frames - OVERLAP;
        let count = steps.div_ceil(longest as usize - OVERLAP);
        let part = |number: usize| {
            let frames = (number + 1) * steps / count - number * steps / count + OVERLAP;
            Planned {
                // Without an overlap, the segment before has taken the shared frames.
                frames: frames - if job.scope.settings.overlaps || number == 0 { 0 } else { OVERLAP },
                cloth: whole.cloth && frames as f64 <= of_cloth,
                ..whole.clone()
            }
        };
        Ok((0..count).map(part).collect())
    }
}
