//! Prediction weights that learn, by recursive least squares, from a row's first components.
//!
//! The pose only guesses how a vertex follows its neighbours; the strong components show it. All is in wrapping
//! `i32`, and `shaders/learn.wgsl` must give the same bits. Each lane is one row.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

use super::layout::WEIGHT_BITS;
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::log2;

/// The nearest neighbour is the origin, so the weights always sum to 1 and the others are free.
pub const FREE: usize = NEIGHBOURS - 1;
/// Fraction bits of a weight while it learns, and of its uncertainty.
pub const FRACTION_BITS: i32 = 16;
/// Inputs are scaled to this many bits, so that every component has the same relative precision.
pub const INPUT_BITS: i32 = 12;
/// Inputs below 2 to this power are mostly rounding noise, and are scaled up no further.
pub const QUIET_BITS: i32 = 6;
/// The noise in such an input, as a variance in its scale, times 4.
pub const NOISE: i32 = 1 << 23;

/// One value of each row.
pub type Rows<S> = i32x8<S>;

pub struct Learner<S: Simd> {
    weights: [Rows<S>; FREE],
    /// The covariance of the weights' errors.
    doubt: [[Rows<S>; FREE]; FREE],
}

/// One component of the neighbours, relative to the nearest and divided by `2^shift`.
pub struct Input<S: Simd> {
    origin: Rows<S>,
    offsets: [Rows<S>; FREE],
    shift: Rows<S>,
}

/// `values / 2^shift`, rounded, for a shift of either sign.
#[inline(always)]
fn divide<S: Simd>(values: Rows<S>, shift: Rows<S>) -> Rows<S> {
    let (down, up) = (shift.max(0), (-shift).max(0));
    (values + (Rows::splat(shift.token(), 1) << down >> 1)) >> down << up
}

/// The same for one shift above 0.
#[inline(always)]
fn round_off<S: Simd>(values: Rows<S>, bits: i32) -> Rows<S> {
    (values + (1 << bits >> 1)) >> bits as u32
}

#[inline(always)]
fn dot<S: Simd>(a: &[Rows<S>; FREE], b: &[Rows<S>; FREE]) -> Rows<S> {
    let mut sum = a[0] * b[0];
    for i in 1..FREE {
        sum += a[i] * b[i];
    }
    sum
}

impl<S: Simd> Input<S> {
    #[inline(always)]
    pub fn new(neighbours: &[Rows<S>; NEIGHBOURS]) -> Self {
        let origin = neighbours[0];
        let (mut offsets, mut bits) = ([origin; FREE], Rows::splat(origin.token(), 1 << QUIET_BITS >> 1));
        for i in 0..FREE {
            offsets[i] = neighbours[i + 1] - origin;
            bits |= offsets[i].abs();
        }
        let shift = log2(bits >> 1 & i32::MAX) + (2 - INPUT_BITS);
        for offset in &mut offsets {
            *offset = divide(*offset, shift);
        }
        Self { origin, offsets, shift }
    }
}

impl<S: Simd> Learner<S> {
    /// Starts from the rows' own weights.
    #[inline(always)]
    pub fn new(own: &[Rows<S>; NEIGHBOURS]) -> Self {
        // Equal doubt about all twelve weights, given their sum.
        let (one, mut weights) = (1 << FRACTION_BITS, [own[0]; FREE]);
        let mut doubt = [[Rows::splat(own[0].token(), -one / NEIGHBOURS as i32); FREE]; FREE];
        for i in 0..FREE {
            weights[i] = own[i + 1] << (FRACTION_BITS as u32 - WEIGHT_BITS);
            doubt[i][i] += one;
        }
        Self { weights, doubt }
    }

    #[inline(always)]
    pub fn predict(&self, input: &Input<S>) -> Rows<S> {
        let mut sum = Rows::splat(input.shift.token(), 0);
        for i in 0..FREE {
            sum += (self.weights[i] >> 2) * input.offsets[i];
        }
        input.origin + divide(sum, -input.shift + (FRACTION_BITS - 2))
    }

    /// Learns from how far the coefficients were from their prediction.
    #[inline(always)]
    pub fn update(&mut self, &Input { ref offsets, shift, .. }: &Input<S>, miss: Rows<S>) {
        let (simd, mut leverage) = (shift.token(), *offsets);
        for (leverage, doubt) in leverage.iter_mut().zip(&self.doubt) {
            *leverage = round_off(dot(doubt, offsets), FRACTION_BITS - 2);
        }
        // No weights fit exactly, so a share of the input counts as noise too. That also bounds the gain.
        let noise = Rows::splat(simd, NOISE) >> ((shift + (INPUT_BITS - QUIET_BITS)) * 2).min(31);
        let variance = (dot(&leverage, offsets).max(0) + (dot(offsets, offsets) >> 8) + noise).max(1 << 14);
        let scale = log2(variance) - 13;
        // SIMD divides only floats, whose quotient is right or 1 too high.
        let divisor = variance >> scale;
        let near: Rows<S> = (f32x8::splat(simd, (1 << 28) as f32) / divisor.to_float::<f32x8<S>>()).to_int();
        let inverse = near + ((-near * divisor + (1 << 28)) >> 31);
        let miss = divide(miss, shift).max(-(1 << 13)).min(1 << 13);
        for i in 0..FREE {
            // Q28 of leverage over variance.
            let gain = (leverage[i] * inverse) >> scale;
            self.weights[i] =
                (self.weights[i] + round_off((gain >> 4) * miss, 8)).max(-4 << FRACTION_BITS).min(4 << FRACTION_BITS);
            for (doubt, &leverage) in self.doubt[i].iter_mut().zip(&leverage) {
                *doubt -= round_off(gain * leverage, 14);
            }
        }
    }

    /// A free weight as it stands, in the form of a row's.
    #[inline(always)]
    pub fn weight(&self, free: usize) -> Rows<S> {
        round_off(self.weights[free], FRACTION_BITS - WEIGHT_BITS as i32)
    }
}
