//! Numerical tools that know nothing about animations.

pub mod affine;
pub mod diameter;
#[cfg(feature = "encode")]
pub mod eigen;
mod euclid;
pub mod graph;
#[cfg(feature = "encode")]
pub mod grouping;
pub mod intrinsics;
pub mod kd_tree;
pub mod kriging;
pub mod lanes;
pub mod mix;
pub mod packing;
pub mod polygon;
#[cfg(feature = "encode")]
pub mod product;
pub mod random;
pub mod rotation;
pub mod rounding;
pub mod vector;

pub use euclid::{cross, dot, unit};
pub use lanes::lanes;
pub(crate) use lanes::simd;

/// A position on an integer lattice.
pub type Point = [i32; 3];

/// The squared distance, exact while coordinates differ by less than 2^30.
pub fn distance_squared(a: Point, b: Point) -> i64 {
    (0..3).map(|axis| (i64::from(a[axis]) - i64::from(b[axis])).pow(2)).sum()
}

/// 2 to a power, exactly.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent.clamp(-1022, 1023)) as u64) << 52)
}

/// Up to `most` items, evenly spaced.
pub fn spread<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    let count = most.min(items.len());
    (0..count).map(|i| items[(2 * i + 1) * items.len() / (2 * count)]).collect()
}

/// The index below `count` with this number, in an irregular order that does not fall into line with a grid's rows.
pub fn scattered(number: usize, count: usize) -> usize {
    let golden_fraction = (number as u32).wrapping_mul(0x9e37_79b9);
    ((u64::from(golden_fraction) * count as u64) >> 32) as usize
}

/// The largest absolute value among a sample's channels.
pub fn magnitude(sample: &[f32]) -> f32 {
    sample.iter().fold(0.0, |most, part| part.abs().max(most))
}

/// The index of the smallest cost, the first among equals.
pub fn cheapest(costs: impl IntoIterator<Item = f64>) -> Option<usize> {
    costs.into_iter().enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

/// The nearest integer, with halves away from zero. `round` would be a call on the oldest x86-64.
#[inline(always)]
pub fn nearest(value: f64) -> i32 {
    (value + 0.5f64.next_down().copysign(value)) as i32
}
