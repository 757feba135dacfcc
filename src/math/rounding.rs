//! Going from `f64` to `f32` or to decimals, and what that costs.

use std::sync::Arc;

/// A number scaled beyond this has too few bits left to be rounded to a whole one reliably.
const LARGEST_SCALED: f64 = (1u64 << 46) as f64;
/// The powers of ten that `f64` holds exactly.
const POWERS_OF_TEN: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = 10.0 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// The nearest `f32`. A finite number stays finite.
pub fn narrow(number: f64) -> f32 {
    if number.is_finite() { (number as f32).clamp(f32::MIN, f32::MAX) } else { number as f32 }
}

/// The nearest `f32` to each.
pub fn narrow_all(numbers: &[f64]) -> Arc<[f32]> {
    numbers.iter().map(|&number| narrow(number)).collect()
}

/// The same numbers in 64 bits.
pub fn widen_all(values: &[f32]) -> Arc<[f64]> {
    values.iter().map(|&value| f64::from(value)).collect()
}

/// The number with so many decimals that is nearest, with ties as `printf` has them.
/// A number that has no bits to spare for that many stays as it is.
pub fn to_decimals(number: f64, decimals: usize) -> f64 {
    match POWERS_OF_TEN.get(decimals) {
        Some(scale) if (number * scale).abs() < LARGEST_SCALED => (number * scale).round_ties_even() / scale,
        _ => number,
    }
}

/// The length of a vector.
pub fn length(parts: impl Iterator<Item = f64>) -> f64 {
    parts.map(|part| part * part).sum::<f64>().sqrt()
}

/// The distance between two elements.
pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    length(a.iter().zip(b).map(|(a, b)| a - b))
}

/// The farthest that a point moves when each coordinate becomes what `store` gives for it and its axis.
pub fn farthest_move(points: &[f64], store: impl Fn(f64, usize) -> f64) -> f64 {
    let moved = |point: &[f64]| length(point.iter().enumerate().map(|(axis, &x)| x - store(x, axis)));
    points.chunks(3).map(moved).fold(0.0, f64::max)
}

/// The greatest distance between the points of two lists.
pub fn farthest_apart(a: &[f64], b: &[f64]) -> f64 {
    a.chunks(3).zip(b.chunks(3)).map(|(a, b)| distance(a, b)).fold(0.0, f64::max)
}

/// The farthest that rounding to `f32` moves a point.
pub fn narrowing_error(points: &[f64]) -> f64 {
    farthest_move(points, |x, _| narrow(x).into())
}
