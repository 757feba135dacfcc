//! Prediction weights that learn, by recursive least squares, from a row's first components.
//!
//! The pose only guesses how a vertex follows its neighbours; the strong components show it. All is in wrapping
//! `i32`, and `shaders/learn.wgsl` must give the same bits. Each lane is one row.

#![expect(
    clippy::needless_range_loop,
    reason = "a loop of a fixed count is unrolled, and its vectors stay in registers"
)]

use fearless_simd::prelude::*;

use super::layout::WEIGHT_BITS;
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::{Register, log2};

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
pub type Rows<S> = Register<S>;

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
    (values + (Rows::<S>::splat(shift.token(), 1) << down >> 1)) >> down << up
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
        let (mut offsets, mut bits) = ([origin; FREE], Rows::<S>::splat(origin.token(), 1 << QUIET_BITS >> 1));
        for i in 0..FREE {
            offsets[i] = neighbours[i + 1] - origin;
            bits |= offsets[i].abs();
        }
        let shift = log2::<S, S::f32s, _>(bits >> 1 & i32::MAX) + (2 - INPUT_BITS);
        for offset in &mut offsets {
            *offset = divide::<S>(*offset, shift);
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
        let mut doubt = [[Rows::<S>::splat(own[0].token(), -one / NEIGHBOURS as i32); FREE]; FREE];
        for i in 0..FREE {
            weights[i] = own[i + 1] << (FRACTION_BITS as u32 - WEIGHT_BITS);
            doubt[i][i] += one;
        }
        Self { weights, doubt }
    }

    #[inline(always)]
    pub fn predict(&self, input: &Input<S>) -> Rows<S> {
        let mut sum = Rows::<S>::splat(input.shift.token(), 0);
        for i in 0..FREE {
            sum += (self.weights[i] >> 2) * input.offsets[i];
        }
        input.origin + divide::<S>(sum, -input.shift + (FRACTION_BITS - 2))
    }

    /// Learns from how far the coefficients were from their prediction.
    #[inline(always)]
    pub fn update(&mut self, &Input { ref offsets, shift, .. }: &Input<S>, miss: Rows<S>) {
        let (simd, mut leverage) = (shift.token(), *offsets);
        for i in 0..FREE {
            leverage[i] = round_off::<S>(dot::<S>(&self.doubt[i], offsets), FRACTION_BITS - 2);
        }
        // No weights fit exactly, so a share of the input counts as noise too. That also bounds the gain.
        let noise = Rows::<S>::splat(simd, NOISE) >> ((shift + (INPUT_BITS - QUIET_BITS)) * 2).min(31);
        let variance = (dot::<S>(&leverage, offsets).max(0) + (dot::<S>(offsets, offsets) >> 8) + noise).max(1 << 14);
        let scale = log2::<S, S::f32s, _>(variance) - 13;
        // SIMD divides only floats, whose quotient is right or 1 too high.
        let divisor = variance >> scale;
        let near: Rows<S> = (S::f32s::splat(simd, (1 << 28) as f32) / divisor.to_float::<S::f32s>()).to_int();
        let inverse = near + ((-near * divisor + (1 << 28)) >> 31);
        let miss = divide::<S>(miss, shift).max(-(1 << 13)).min(1 << 13);
        for i in 0..FREE {
            // Q28 of leverage over variance.
            let gain = (leverage[i] * inverse) >> scale;
            self.weights[i] = (self.weights[i] + round_off::<S>((gain >> 4) * miss, 8))
                .max(-4 << FRACTION_BITS)
                .min(4 << FRACTION_BITS);
            for j in 0..FREE {
                self.doubt[i][j] -= round_off::<S>(gain * leverage[j], 14);
            }
        }
    }

    /// A free weight as it stands, in the form of a row's.
    #[inline(always)]
    pub fn weight(&self, free: usize) -> Rows<S> {
        round_off::<S>(self.weights[free], FRACTION_BITS - WEIGHT_BITS as i32)
    }
}
