//! Going from `f64` to `f32` or to decimals, and what that costs.

use std::sync::Arc;

/// A number scaled beyond this has too few bits left to be rounded to a whole one reliably.
const LARGEST_SCALED: f64 = (1u64 << 46) as f64;
/// The powers of ten that `f64` holds exactly.
pub const POWERS_OF_TEN: [f64; 23] = {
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

/// The nearest number with so many significant digits, of which there must be one, as `printf` gives it.
pub fn to_significant(number: f64, digits: usize) -> f64 {
    /// Scaling rounds too, but below [`LARGEST_SCALED`] by less than this.
    const SCALING_ERROR: f64 = 1.0 / 64.0;
    let least_scaled = POWERS_OF_TEN.get(digits - 1).copied().unwrap_or(f64::INFINITY);
    if let Some(scale) = POWERS_OF_TEN.iter().find(|&scale| number.abs() * scale >= least_scaled) {
        let scaled = number * scale;
        let whole = scaled.round_ties_even();
        if scaled.abs() < LARGEST_SCALED.min(10.0 * least_scaled) && (scaled - whole).abs() < 0.5 - SCALING_ERROR {
            return whole / scale;
        }
    }
    if number == 0.0 { number } else { format!("{number:.*e}", digits - 1).parse().unwrap_or(number) }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn significant_digits_are_those_that_printing_gives() {
        let mut random = Random(3);
        let any = (0..3000).map(|_| f64::from((random.signed() * 10f64.powi(random.below(40) as i32 - 25)) as f32));
        for number in any.chain([0.0, -0.0, 0.125, 2.5, 0.099_999_999_999_999_99, 999.999_95, 1e3, f64::INFINITY]) {
            for digits in 1..=17 {
                let printed: f64 = format!("{number:.*e}", digits - 1).parse().unwrap();
                assert_eq!(to_significant(number, digits).to_bits(), printed.to_bits(), "{number} to {digits}");
            }
        }
    }
}
