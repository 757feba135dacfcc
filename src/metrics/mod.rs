//! How far a decoded animation lies from its source. Everything that reports an error measures it here.

mod bounds;
mod deviation;
mod percentile;
mod spread;
mod ssim;
mod sted;

use std::ops::Range;

pub use bounds::{Bounds, is_held_by_f32, spacing};
pub use deviation::Deviation;
pub use percentile::Histogram;
use rayon::prelude::*;
pub(crate) use spread::Spread;
pub use ssim::Ssim;
pub use sted::{Sted, StedParts};

/// Items that one thread takes at a time.
const BATCH: usize = 2048;
/// A multiple of every channel count, so that each lane of a loop over values sees one channel.
const MIXED: usize = 24;

/// The distance between two samples of one vertex.
#[inline]
pub fn distance(a: &[f32], b: &[f32]) -> f64 {
    distance_squared(a, b).sqrt()
}

#[inline]
fn distance_squared(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum()
}

/// The root-mean-square change of the error vector between two frames, each given as the source and its copy.
pub fn jitter(before: [&[f32]; 2], now: [&[f32]; 2], channels: usize) -> f64 {
    let error = |[source, copy]: [&[f32]; 2], at: usize| f64::from(copy[at]) - f64::from(source[at]);
    let squares = sum_batches(now[0].len(), |batch| batch.map(|at| (error(now, at) - error(before, at)).powi(2)).sum());
    (squares / (now[0].len() / channels).max(1) as f64).sqrt()
}

/// A sum over `0..count` on all threads. The batches and their order are fixed, so the rounding is too.
fn sum_batches(count: usize, sum: impl Fn(Range<usize>) -> f64 + Sync) -> f64 {
    let batches = (0..count).into_par_iter().step_by(BATCH).map(|start| sum(start..count.min(start + BATCH)));
    batches.collect::<Vec<_>>().iter().fold(0.0, |total, part| total + part)
}

/// A mean whose terms come in batches.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mean {
    sum: f64,
    count: u64,
}

impl Mean {
    pub fn add(&mut self, sum: f64, count: usize) {
        (self.sum, self.count) = (self.sum + sum, self.count + count as u64);
    }

    pub fn get(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}
