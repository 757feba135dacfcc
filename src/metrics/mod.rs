//! How far a decoded animation lies from its source. Everything that reports an error measures it here.

mod percentile;
mod ssim;
mod sted;

use std::ops::Range;

pub use percentile::Histogram;
use rayon::prelude::*;
pub use ssim::Ssim;
pub use sted::{Sted, StedParts};

use crate::math::Point;
use crate::math::affine::unit;
use crate::scene::by_channels;

/// Items that one thread takes at a time.
const BATCH: usize = 2048;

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
        // A multiple of every channel count, so that each lane sees one channel and the loop vectorises.
        const LANES: usize = 48;
        let (mut lows, mut highs) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES]);
        for chunk in values.chunks(LANES) {
            for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(chunk) {
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
            }
        }
        let channel = |c| (c..LANES).step_by(channels).map(|lane| (lows[lane], highs[lane])).reduce(union);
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
        let place = |x: f32, axis: usize| ((f64::from(x) - f64::from(self.0[axis].0)) / step).round() as i32;
        let point = |vertex: &[f32]| [0, 1, 2].map(|axis| vertex.get(axis).map_or(0, |&x| place(x, axis)));
        values.chunks(self.0.len()).map(point).collect()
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

/// The error over any number of frames.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deviation {
    /// The farthest that a vertex lies from its source; infinite if one is not a number.
    pub worst: f64,
    /// The frame number where it does.
    pub time: f64,
    /// The vertex that does.
    pub vertex: usize,
    samples: u64,
    squared_error: f64,
    squared_spread: f64,
}

impl Deviation {
    /// Compares one frame with its source.
    pub fn of(source: &[f32], decoded: &[f32], channels: usize, time: f64) -> Self {
        by_channels!(channels, C => { Self::of_width::<C>(source, decoded, time) })
    }

    fn of_width<const C: usize>(source: &[f32], decoded: &[f32], time: f64) -> Self {
        assert_eq!(source.len(), decoded.len(), "the frames differ in length");
        let (source, decoded) = (source.as_chunks::<C>().0, decoded.as_chunks::<C>().0);
        let total = source.iter().fold([0.0; C], |sum, at| std::array::from_fn(|c| sum[c] + f64::from(at[c])));
        let centroid = total.map(|sum| sum / source.len() as f64);
        let mut found = Self { time, samples: source.len() as u64, ..Self::default() };
        for (vertex, (a, b)) in source.iter().zip(decoded).enumerate() {
            let squared = distance_squared(a, b);
            if squared > found.worst || squared.is_nan() {
                (found.worst, found.vertex) = (squared.min(f64::INFINITY), vertex);
            }
            found.squared_error += squared;
            found.squared_spread += (0..C).map(|c| (f64::from(a[c]) - centroid[c]).powi(2)).sum::<f64>();
        }
        Self { worst: found.worst.sqrt(), ..found }
    }

    /// Compares one frame's normals with their source, in degrees. Those without a direction must be equal.
    pub fn of_normals(source: &[f32], decoded: &[f32], time: f64) -> Self {
        assert_eq!(source.len(), decoded.len(), "the frames differ in length");
        let mut found = Self { time, samples: source.len() as u64 / 3, ..Self::default() };
        for (vertex, (a, b)) in source.as_chunks::<3>().0.iter().zip(decoded.as_chunks::<3>().0).enumerate() {
            let squared = match [a, b].map(|normal| unit(normal.map(f64::from))) {
                [Some(a), Some(b)] => (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum(),
                _ if a == b || a.map(f32::to_bits) == b.map(f32::to_bits) => 0.0,
                _ => 4.0,
            };
            if squared > found.worst {
                (found.worst, found.vertex) = (squared, vertex);
            }
            (found.squared_error, found.squared_spread) = (found.squared_error + squared, found.squared_spread + 1.0);
        }
        Self { worst: 2.0 * (found.worst.sqrt() / 2.0).min(1.0).asin().to_degrees(), ..found }
    }

    /// The error over the frames of both.
    pub fn merge(self, other: Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            squared_error: self.squared_error + other.squared_error,
            squared_spread: self.squared_spread + other.squared_spread,
            ..if other.worst > self.worst || self.samples == 0 { other } else { self }
        }
    }

    /// The number of vertices measured, over all frames.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The root-mean-square distance of a vertex from its source.
    pub fn rms(&self) -> f64 {
        (self.squared_error / self.samples.max(1) as f64).sqrt()
    }

    /// The peak signal-to-noise ratio in decibels, with `size` as each channel's peak. It is infinite with no error.
    pub fn psnr(&self, size: f64, channels: usize) -> f64 {
        match self.rms() {
            0.0 => f64::INFINITY,
            rms => 10.0 * (channels as f64 * (size / rms).powi(2)).log10(),
        }
    }

    /// The Karni-Gotsman error in percent: the error's norm over that of the source about each frame's centroid.
    pub fn kg_percent(&self) -> f64 {
        if self.squared_error == 0.0 { 0.0 } else { 100.0 * (self.squared_error / self.squared_spread).sqrt() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kg_matches_the_reference_value() {
        let frame = |f: f64| {
            let source = (0..25).map(|v| [f64::from(v % 5), f64::from(v / 5)]);
            let source: Vec<f64> =
                source.flat_map(|[i, j]| [i, j, 0.5 * (0.7 * i + 0.4 * j + 0.02 * f * f).sin()]).collect();
            let noise = |at: usize| 0.01 * (1.3 * (at / 3) as f64 + 2.1 * f + 0.9 * (at % 3) as f64).sin();
            let decoded: Vec<f32> = source.iter().enumerate().map(|(at, x)| (x + noise(at)) as f32).collect();
            Deviation::of(&source.iter().map(|&x| x as f32).collect::<Vec<_>>(), &decoded, 3, f)
        };
        let total = (0..16).map(f64::from).map(frame).fold(Deviation::default(), Deviation::merge);
        assert!((total.kg_percent() - 0.604_757_201_3).abs() < 1e-5, "{}", total.kg_percent());
    }

    #[test]
    fn the_worst_error_is_a_distance_with_its_place() {
        let found = Deviation::of(&[0.0; 6], &[0.0, 0.0, 4.5, 3.0, 4.0, 0.0], 3, 7.0);
        assert_eq!((found.worst, found.vertex, found.time), (5.0, 1, 7.0));
        assert_eq!(Deviation::of(&[0.0; 2], &[f32::NAN, 1.0], 1, 0.0).worst, f64::INFINITY);
    }
}
