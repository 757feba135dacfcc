//! The cosine transform as the CPU computes it, folded about the middle of the run.
//!
//! The second half of a cosine mirrors the first, with the sign of its frequency's parity. So the sums of the even and of
//! the odd frequencies over the first half give all frames, for half the products.

use std::sync::OnceLock;

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, u8x64};

use super::RUN_FRAMES;
use super::cosines::{COSINE_BITS, Cosines, SYMBOL_LIMIT};
use super::geometry::scale;
use crate::math::lanes;
use crate::math::lanes::{Floats, Ints, LANES, Lanes};

/// A value for each frame of a run, or for each frequency.
pub type Series<T = i32> = [Lanes<T>; RUN_FRAMES / LANES];

/// The tables for one length of run.
#[repr(align(64))]
pub struct Folded {
    /// For each four frequencies, the even two and then the odd two, in the first [`LANES`] frames.
    inverse: [[Lanes<[i16; 2]>; 2]; RUN_FRAMES / 4],
    /// For each frame of the first half, the even frequencies and then the odd ones.
    forward: [[Lanes<f32>; 2]; RUN_FRAMES / 2],
    frames: usize,
}

impl Folded {
    pub fn of(frames: usize) -> &'static Self {
        static ALL: [OnceLock<Box<Folded>>; RUN_FRAMES + 1] = [const { OnceLock::new() }; RUN_FRAMES + 1];
        ALL[frames].get_or_init(|| Box::new(Self::new(frames)))
    }

    fn new(frames: usize) -> Self {
        let cosines = Cosines::of(frames);
        let pair = |first: usize, frame: usize| [first, first + 2].map(|frequency| cosines.inverse(frequency, frame));
        // The middle frame of an odd run is its own mirror image, and would count twice.
        let share = |frame: usize| match (2 * frame + 1).cmp(&frames) {
            std::cmp::Ordering::Less => 1.0,
            std::cmp::Ordering::Equal => 0.5,
            std::cmp::Ordering::Greater => 0.0,
        };
        let forward = |frequency: usize, frame: usize| share(frame) * cosines.forward(frequency, frame);
        Self {
            inverse: lanes(|four| lanes(|parity| lanes(|frame| pair(4 * four + parity, frame)))),
            forward: lanes(|frame| lanes(|parity| lanes(|lane| forward(2 * lane + parity, frame)))),
            frames,
        }
    }

    /// Gives each frequency a symbol: its amplitude in steps, plus `rounding`, cut towards zero.
    #[inline(always)]
    pub fn quantise<S: Simd, const STRIPS: usize>(
        &self,
        simd: S,
        amounts: &Series<f32>,
        step: i32,
        rounding: f32,
    ) -> Series {
        let early = Floats::simd_from(simd, amounts[0]);
        let (early, late) = if STRIPS > 1 {
            (early, Floats::from_slice(simd, &amounts.as_flattened()[self.frames - LANES..self.frames]))
        } else {
            let is_own = Ints::from_fn(simd, |lane| lane as i32).simd_lt(self.frames as i32);
            let padded = [[0.0; LANES], *is_own.select(early, Floats::splat(simd, 0.0))];
            (padded[1].simd_into(simd), Floats::from_slice(simd, &padded.as_flattened()[self.frames..][..LANES]))
        };
        let mirrored = late.reverse();
        let folded = [*(early + mirrored), *(early - mirrored)];
        let mut amplitudes = [Floats::splat(simd, 0.0); 2];
        for (frame, line) in self.forward[..STRIPS * LANES / 2].iter().enumerate() {
            amplitudes[0] += Floats::simd_from(simd, line[0]) * folded[0][frame];
            amplitudes[1] += Floats::simd_from(simd, line[1]) * folded[1][frame];
        }
        let (low, high) = amplitudes[0].interleave(amplitudes[1]);
        let mut symbols = [[0; LANES]; 2];
        for (symbols, amplitudes) in symbols[..STRIPS].iter_mut().zip([low, high]) {
            let steps = amplitudes * (step as f32).recip();
            *symbols = *(steps.abs() + rounding).min(SYMBOL_LIMIT).copysign(steps).to_int::<Ints<S>>();
        }
        symbols
    }

    /// Gives each frame its amount, in grid units. Symbols beyond the run's length count for nothing.
    #[inline(always)]
    pub fn synthesise<S: Simd, const STRIPS: usize>(&self, simd: S, symbols: &Series, step: i32, amounts: &mut Series) {
        // A symbol is split in two, so that sums fit 32 bits. Few but the coarsest rows have a high part.
        let mut low = [Ints::splat(simd, 0); 2];
        let mut high = low;
        for strip in 0..STRIPS {
            let symbols = Ints::simd_from(simd, symbols[strip]);
            high[strip] = (symbols + (1 << COSINE_BITS >> 1)) >> COSINE_BITS;
            low[strip] = symbols - (high[strip] << COSINE_BITS);
        }
        let step = Ints::splat(simd, step);
        let [early, mirrored] = self.sums::<S, STRIPS>(low[0].relaxed_narrow(low[1]));
        let mut early = scale::<S, COSINE_BITS>(early, step);
        let mut mirrored = scale::<S, COSINE_BITS>(mirrored, step);
        if (high[0] | high[1]).simd_ne(0).any_true() {
            let steps = self.sums::<S, STRIPS>(high[0].narrow(high[1]));
            early += steps[0] * step;
            mirrored += steps[1] * step;
        }
        if STRIPS > 1 {
            mirrored.reverse().store_slice(&mut amounts.as_flattened_mut()[self.frames - LANES..self.frames]);
        }
        amounts[0] = *early;
    }

    /// For each of the first [`LANES`] frames, and for their mirror images, the sum of the cosines times the weights.
    #[inline(always)]
    fn sums<S: Simd, const STRIPS: usize>(&self, weights: i16x32<S>) -> [Ints<S>; 2] {
        let simd = weights.token();
        // Of each four weights, the middle two change places.
        let order = u8x64::from_fn(simd, |byte| (byte & 8 | [0, 1, 4, 5, 2, 3, 6, 7][byte % 8]) as u8);
        let pairs: Lanes = *weights.swizzle_dyn_within_blocks(order).bitcast::<Ints<S>>();
        let mut sums = [Ints::splat(simd, 0); 2];
        for (four, lines) in self.inverse[..STRIPS * LANES / 4].iter().enumerate() {
            for parity in 0..2 {
                let pair: i16x32<S> = Ints::splat(simd, pairs[2 * four + parity]).bitcast();
                sums[parity] += pair.pairwise_dot_product(i16x32::from_slice(simd, lines[parity].as_flattened()));
            }
        }
        [sums[0] + sums[1], sums[0] - sums[1]]
    }
}
