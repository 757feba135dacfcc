//! How far a decoded animation lies from its source. Everything that reports an error measures it here.

mod deviation;
mod percentile;
mod ssim;
mod sted;

use std::ops::Range;

pub use deviation::Deviation;
pub use percentile::Histogram;
use rayon::prelude::*;
pub use ssim::Ssim;
pub use sted::{Sted, StedParts};

use crate::math::{Point, nearest, simd};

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

/// The lowest and highest value of each channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds(pub Vec<(f32, f32)>);

impl Bounds {
    /// The bounds of finite values, given vertex by vertex. No vertices give zeros.
    pub fn of(values: &[f32], channels: usize) -> Self {
        let [lows, highs] = extremes(values);
        let channel = |c| (c..MIXED).step_by(channels).map(|lane| (lows[lane], highs[lane])).reduce(union);
        Self((0..channels).map(|c| channel(c).filter(|(low, high)| low <= high).unwrap_or_default()).collect())
    }

    /// The bounds of all of these, of which there must be one.
    pub fn around(all: &[Self]) -> Self {
        all.iter().cloned().fold(all[0].clone(), Self::union)
    }

    /// The bounds of both.
    pub fn union(self, other: Self) -> Self {
        Self(self.0.into_iter().zip(other.0).map(|(a, b)| union(a, b)).collect())
    }

    /// The length of the box's diagonal: the *size* of what is in it.
    pub fn size(&self) -> f64 {
        self.0.iter().map(|&(low, high)| distance_squared(&[low], &[high])).sum::<f64>().sqrt()
    }

    /// The largest absolute value.
    pub fn magnitude(&self) -> f32 {
        self.0.iter().map(|(low, high)| low.abs().max(high.abs())).fold(0.0, f32::max)
    }

    /// The length of the box's longest side.
    pub fn widest(&self) -> f64 {
        self.0.iter().map(|&(low, high)| f64::from(high) - f64::from(low)).fold(0.0, f64::max)
    }

    /// The first three channels of values within the box, in `0..=extent`, on a lattice no finer than `step`.
    pub fn lattice(&self, values: &[f32], extent: i32, step: f64) -> Vec<Point> {
        let step = step.max(self.widest() / f64::from(extent)).max(f64::MIN_POSITIVE);
        let place = |x: f32, axis: usize| nearest((f64::from(x) - f64::from(self.0[axis].0)) / step);
        let point = |vertex: &[f32]| [0, 1, 2].map(|axis| vertex.get(axis).map_or(0, |&x| place(x, axis)));
        values.chunks(self.0.len()).map(point).collect()
    }
}

simd! {
    fn extremes(values: &[f32]) -> [[f32; MIXED]; 2] {
        let (mut lows, mut highs) = ([f32::INFINITY; MIXED], [f32::NEG_INFINITY; MIXED]);
        let mut take = |values: &[f32]| {
            for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(values) {
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
            }
        };
        let (whole, rest) = values.as_chunks::<MIXED>();
        whole.iter().for_each(|values| take(values));
        take(rest);
        [lows, highs]
    }
}

fn union(a: (f32, f32), b: (f32, f32)) -> (f32, f32) {
    (a.0.min(b.0), a.1.max(b.1))
}

/// The gap between neighbouring `f32` values at this magnitude.
pub fn spacing(magnitude: f32) -> f64 {
    let magnitude = magnitude.min(f32::MAX.next_down());
    f64::from(magnitude.next_up() - magnitude)
}
