//! Prediction weights that learn, by recursive least squares, from a row's first components.
//!
//! The pose only guesses how a vertex follows its neighbours; the strong components show it. All is in wrapping
//! `i32`, and `shaders/learn.wgsl` must give the same bits. Each lane is one row.

use super::layout::{Row, WEIGHT_BITS};
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes;

/// Rows that learn side by side.
pub const ROWS: usize = 8;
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

pub type Lanes = [i32; ROWS];

#[repr(C, align(32))]
pub struct Learner {
    weights: [Lanes; FREE],
    /// The covariance of the weights' errors.
    doubt: [[Lanes; FREE]; FREE],
}

/// One component of the neighbours, relative to the nearest and divided by `2^shift`.
#[repr(C, align(32))]
pub struct Input {
    origin: Lanes,
    offsets: [Lanes; FREE],
    shift: Lanes,
}

#[inline(always)]
fn bit_length(value: i32) -> i32 {
    32 - value.leading_zeros() as i32
}

/// `value / 2^shift`, rounded, for a shift of either sign.
#[inline(always)]
fn divide(value: i32, shift: i32) -> i32 {
    let (down, up) = (shift.max(0) as u32, (-shift).max(0) as u32);
    value.wrapping_add(1i32.wrapping_shl(down) >> 1).wrapping_shr(down).wrapping_shl(up)
}

#[inline(always)]
fn dot(a: &[Lanes; FREE], b: &[Lanes; FREE]) -> Lanes {
    let mut sum = [0i32; ROWS];
    for (a, b) in a.iter().zip(b) {
        sum = lanes(|lane| sum[lane].wrapping_add(a[lane].wrapping_mul(b[lane])));
    }
    sum
}

impl Input {
    #[inline(always)]
    pub fn new(neighbours: &[Lanes; NEIGHBOURS]) -> Self {
        let (origin, mut offsets, mut bits) = (neighbours[0], [[0; ROWS]; FREE], [1i32 << QUIET_BITS >> 1; ROWS]);
        for (offset, neighbour) in offsets.iter_mut().zip(&neighbours[1..]) {
            *offset = lanes(|lane| neighbour[lane].wrapping_sub(origin[lane]));
            bits = lanes(|lane| bits[lane] | offset[lane].wrapping_abs());
        }
        let shift = lanes(|lane| bit_length(bits[lane]) - INPUT_BITS);
        for offset in &mut offsets {
            *offset = lanes(|lane| divide(offset[lane], shift[lane]));
        }
        Self { origin, offsets, shift }
    }
}

impl Learner {
    /// Starts from the rows' own weights. Spare lanes repeat the last row.
    #[inline(always)]
    pub fn new(rows: &[Row]) -> Self {
        let one = 1 << FRACTION_BITS;
        let weight = |i: usize, lane: usize| rows[lane.min(rows.len() - 1)].weights[i + 1];
        Self {
            weights: lanes(|i| lanes(|lane| weight(i, lane) << (FRACTION_BITS - WEIGHT_BITS as i32))),
            // Equal doubt about all twelve weights, given their sum.
            doubt: lanes(|i| lanes(|j| [i32::from(i == j) * one - one / NEIGHBOURS as i32; ROWS])),
        }
    }

    #[inline(always)]
    pub fn predict(&self, input: &Input) -> Lanes {
        let sum = dot(&lanes(|i| lanes(|lane| self.weights[i][lane] >> 2)), &input.offsets);
        lanes(|lane| input.origin[lane].wrapping_add(divide(sum[lane], FRACTION_BITS - 2 - input.shift[lane])))
    }

    /// Learns from how far the coefficients were from their prediction.
    #[inline(always)]
    pub fn update(&mut self, Input { offsets, shift, .. }: &Input, miss: Lanes) {
        let mut leverage = [[0; ROWS]; FREE];
        for (leverage, doubt) in leverage.iter_mut().zip(&self.doubt) {
            let sum = dot(doubt, offsets);
            *leverage = lanes(|lane| divide(sum[lane], FRACTION_BITS - 2));
        }
        // No weights fit exactly, so a share of the input counts as noise too. That also bounds the gain.
        let (explained, energy) = (dot(&leverage, offsets), dot(offsets, offsets));
        let variance: Lanes = lanes(|lane| {
            let noise = NOISE >> (2 * (shift[lane] + INPUT_BITS - QUIET_BITS)).min(31);
            explained[lane].max(0).wrapping_add(energy[lane] >> 8).wrapping_add(noise).max(1 << 14)
        });
        let scale: Lanes = lanes(|lane| bit_length(variance[lane]) - 14);
        let inverse: Lanes = lanes(|lane| (1 << 28) / (variance[lane] >> scale[lane]));
        let miss: Lanes = lanes(|lane| divide(miss[lane], shift[lane]).clamp(-(1 << 13), 1 << 13));
        for i in 0..FREE {
            // Q28 of leverage over variance.
            let gain: Lanes = lanes(|lane| leverage[i][lane].wrapping_mul(inverse[lane]) >> scale[lane]);
            self.weights[i] = lanes(|lane| {
                let change = divide((gain[lane] >> 4).wrapping_mul(miss[lane]), 8);
                (self.weights[i][lane] + change).clamp(-4 << FRACTION_BITS, 4 << FRACTION_BITS)
            });
            for (doubt, leverage) in self.doubt[i].iter_mut().zip(&leverage) {
                *doubt = lanes(|lane| doubt[lane].wrapping_sub(divide(gain[lane].wrapping_mul(leverage[lane]), 14)));
            }
        }
    }

    /// One row's weights as they stand, in the form of [`Row::weights`].
    #[inline(always)]
    pub fn weights(&self, lane: usize) -> [i32; NEIGHBOURS] {
        let free = lanes::<_, FREE>(|i| divide(self.weights[i][lane], FRACTION_BITS - WEIGHT_BITS as i32));
        lanes(|i| if i == 0 { (1 << WEIGHT_BITS) - free.iter().sum::<i32>() } else { free[i - 1] })
    }
}
