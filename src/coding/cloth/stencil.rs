//! A row's fit in integers: how to find its tangents, and how its distances place it in their plane.

use bytemuck::{Pod, Zeroable};

use super::fit::{ARMS, Fit};
use crate::coding::layout::WEIGHT_BITS;
use crate::math::{lanes, nearest, power_of_two};

/// The bits that are kept of the longest arm at rest: for weighted sums, for its square, and of that square.
/// Sums of 32 bits then have room for a surface that stretches about fivefold.
const POSITION_BITS: u32 = 16;
const ARM_BITS: u32 = 13;
const SQUARE_BITS: u32 = 16;
/// An arm that loses no more bits than this is off by far less than a step.
pub const HARMLESS_SHIFT: u32 = 5;
/// The bits of the largest gradient's magnitude.
const GRADIENT_BITS: i32 = 11;
/// Half of a squared length's gradient would restore the lengths fully. Cloth also bends, so this is a little less.
const STIFFNESS: f64 = 13.0 / 32.0;

/// Each neighbour's weight in the two tangents.
pub(super) type Gradients = [[i32; 2]; ARMS];

/// Shaders read it as eight words.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Stencil {
    /// For each neighbour but the nearest, its weight in the two tangents. The nearest's makes each sum 0.
    pub gradients: [[i16; 2]; ARMS - 1],
    /// The same sums of the squared distances at rest.
    pub biases: [i32; 2],
    /// The bits that are dropped: of positions before they are weighted,
    pub position_shift: u8,
    /// of arms before they are squared,
    pub arm_shift: u8,
    /// of those squares,
    pub square_shift: u8,
    /// and of their sums, which are then in grid units.
    pub slack_shift: u8,
}

impl From<Fit> for Stencil {
    fn from(fit: Fit) -> Self {
        let longest = fit.rest.into_iter().fold(0.0, f64::max).sqrt() as i32;
        let bits = i32::BITS - longest.leading_zeros();
        let arm_shift = bits.saturating_sub(ARM_BITS);
        let square_shift = (2 * (bits - arm_shift)).saturating_sub(SQUARE_BITS);
        let dropped = (2 * arm_shift + square_shift) as i32;
        let rest = fit.rest.map(|squared| nearest(squared * power_of_two(-dropped)));

        let scale = STIFFNESS * power_of_two(dropped);
        let scaled: [[f64; 2]; ARMS - 1] = lanes(|i| lanes(|tangent| fit.gradients[tangent][i + 1] * scale));
        let largest = scaled.as_flattened().iter().fold(0.0, |largest, gradient| gradient.abs().max(largest));
        let exponent = (largest.to_bits() >> 52) as i32 - 1023;
        let slack_shift = (GRADIENT_BITS - 1 - exponent).clamp(0, 31);
        let quantise = |gradient: f64| {
            nearest(gradient * power_of_two(slack_shift)).clamp(i16::MIN.into(), i16::MAX.into()) as i16
        };
        let gradients: [[i16; 2]; ARMS - 1] = lanes(|i| scaled[i].map(quantise));

        let bias = |tangent: usize| {
            let term = |i: usize| i32::from(gradients[i - 1][tangent]).wrapping_mul(rest[i] - rest[0]);
            (1..ARMS).map(term).fold(0, i32::wrapping_add)
        };
        Self {
            gradients,
            biases: lanes(bias),
            position_shift: bits.saturating_sub(POSITION_BITS).min(WEIGHT_BITS) as u8,
            arm_shift: arm_shift as u8,
            square_shift: square_shift as u8,
            slack_shift: slack_shift as u8,
        }
    }
}

impl Stencil {
    #[inline(always)]
    pub(super) fn weights(&self) -> Gradients {
        let mut weights = [[0; 2]; ARMS];
        for (i, pair) in self.gradients.iter().enumerate() {
            weights[i + 1] = [pair[0].into(), pair[1].into()];
            weights[0] = [weights[0][0] - i32::from(pair[0]), weights[0][1] - i32::from(pair[1])];
        }
        weights
    }
}
