//! Correcting a predicted value in whole steps, so that it lies within a tolerance.

use std::array::from_fn;

use super::adaptive::Coder;
use crate::math::nearest;
use crate::metrics::distance;

/// A correction of this many steps stands for an escape: the value's own bits follow.
pub const ESCAPE: i32 = 1 << 30;

/// The step whose cube fits into the ball of a tolerance, with a little room for rounding.
pub fn step_within(tolerance: f64, channels: usize) -> f64 {
    1.998 * tolerance / (channels as f64).sqrt()
}

#[inline(always)]
pub fn corrected<const C: usize>(prediction: [f64; C], corrections: [i32; C], step: f64) -> [f32; C] {
    from_fn(|channel| (prediction[channel] + f64::from(corrections[channel]) * step) as f32)
}

/// The cheapest corrections that keep the bound, or an escape.
#[inline(always)]
pub fn quantise<const C: usize>(wanted: [f32; C], prediction: [f64; C], step: f64, tolerance: f64) -> [i32; C] {
    let is_near = |corrections: [i32; C]| distance(&wanted, &corrected(prediction, corrections, step)) <= tolerance;
    if is_near([0; C]) {
        return [0; C];
    }
    let mut corrections: [i32; C] =
        from_fn(|channel| nearest((f64::from(wanted[channel]) - prediction[channel]) / step));
    if !is_near(corrections) || corrections.iter().any(|it| it.unsigned_abs() >= ESCAPE as u32) {
        return from_fn(|channel| if channel == 0 { ESCAPE } else { 0 });
    }
    // The bound is a ball around the cube of one step, so a single step can often be left out.
    for channel in 0..C {
        let without = from_fn(|other| if other == channel { 0 } else { corrections[other] });
        if corrections[channel].abs() == 1 && is_near(without) {
            corrections = without;
        }
    }
    corrections
}

pub fn code_bits(coder: &mut impl Coder, value: f32) -> f32 {
    let high = coder.raw(16, value.to_bits() >> 16);
    f32::from_bits(high << 16 | coder.raw(16, value.to_bits() & 0xffff))
}
