//! The box around some values, and how finely `f32` resolves them.

use super::{MIXED, distance_squared};
use crate::math::rounding::{narrow_all, narrowing_error};
use crate::math::{Point, nearest, simd};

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

/// Whether rounding these positions to `f32` moves none by a share of their size that anyone would see.
pub fn is_held_by_f32(positions: &[f64]) -> bool {
    /// A tenth of the default tolerance.
    const UNSEEN: f64 = 1e-5;
    let bounds = Bounds::of(&narrow_all(positions), 3);
    // A single point has no size to lose, but it has a place.
    let size = if bounds.size() > 0.0 { bounds.size() } else { 1.0 };
    narrowing_error(positions) <= UNSEEN * size
}

/// The gap between neighbouring `f32` values at this magnitude.
pub fn spacing(magnitude: f32) -> f64 {
    let magnitude = magnitude.min(f32::MAX.next_down());
    f64::from(magnitude.next_up() - magnitude)
}
