//! The orthonormal cosine transform (DCT-II) of a run of frames.
//!
//! The inverse is in integers. The forward transform only chooses symbols, so it is in floats.

use std::f64::consts::PI;
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use super::RUN_FRAMES;
use super::geometry::scale;
use crate::math::lanes::{Floats, Ints, LANES, Lanes};
use crate::math::{lanes, nearest};

/// The fraction bits of a cosine.
pub const COSINE_BITS: u32 = 14;
/// The largest magnitude that the encoder gives a symbol.
pub const SYMBOL_LIMIT: f32 = (1 << 28) as f32;

/// The tables for one length of run. Their entries beyond that length are 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Cosines {
    /// By pair of frequencies, then by frame. One instruction multiplies both of a pair.
    inverse: [[[i16; 2]; RUN_FRAMES]; RUN_FRAMES / 2],
    /// By frame, then by frequency.
    forward: [[f32; RUN_FRAMES]; RUN_FRAMES],
}

impl Cosines {
    pub fn of(frames: usize) -> &'static Self {
        static ALL: [OnceLock<Box<Cosines>>; RUN_FRAMES + 1] = [const { OnceLock::new() }; RUN_FRAMES + 1];
        ALL[frames].get_or_init(|| Box::new(Self::new(frames)))
    }

    fn new(frames: usize) -> Self {
        let one = f64::from(1 << COSINE_BITS);
        // No entry is within 0.001 of a tie, so the last bits of a library's cosine do not matter.
        let entry = |frequency: usize, frame: usize| {
            if frequency.max(frame) >= frames {
                return 0;
            }
            let norm = (if frequency == 0 { 1.0 } else { 2.0 } / frames as f64).sqrt();
            nearest(one * norm * (PI * (frequency * (2 * frame + 1)) as f64 / (2 * frames) as f64).cos()) as i16
        };
        let entries: [[i16; RUN_FRAMES]; RUN_FRAMES] = lanes(|frequency| lanes(|frame| entry(frequency, frame)));

        // Rounded cosines are not quite orthonormal, which large amplitudes would show. One Newton step takes their
        // transpose to their inverse.
        let at = |frequency: usize, frame: usize| f64::from(entries[frequency][frame]) / one;
        let products: [[f64; RUN_FRAMES]; RUN_FRAMES] =
            lanes(|a| lanes(|b| (0..frames).map(|frame| at(a, frame) * at(b, frame)).sum()));
        let forward = |frame: usize, frequency: usize| {
            let again: f64 = (0..frames).map(|other| at(other, frame) * products[other][frequency]).sum();
            (2.0 * at(frequency, frame) - again) as f32
        };
        Self {
            inverse: lanes(|pair| lanes(|frame| [entries[2 * pair][frame], entries[2 * pair + 1][frame]])),
            forward: lanes(|frame| lanes(|frequency| forward(frame, frequency))),
        }
    }

    /// A frame's cosines, two frequencies to a word.
    pub fn pairs_of(&self, frame: usize) -> impl Iterator<Item = i32> {
        self.inverse.iter().map(move |line| bytemuck::cast(line[frame]))
    }

    /// Gives each frequency a symbol: its amplitude in steps, plus `rounding`, cut towards zero.
    #[inline(always)]
    pub(super) fn quantise<S: Simd, const STRIPS: usize>(
        &self,
        simd: S,
        amounts: &[f32],
        step: i32,
        rounding: f32,
    ) -> [Lanes; STRIPS] {
        let mut amplitudes = [Floats::splat(simd, 0.0); STRIPS];
        for (line, &amount) in self.forward.iter().zip(amounts) {
            for (strip, amplitudes) in amplitudes.iter_mut().enumerate() {
                *amplitudes += Floats::simd_from(simd, line.as_chunks::<LANES>().0[strip]) * amount;
            }
        }
        let mut symbols = [[0; LANES]; STRIPS];
        for strip in 0..STRIPS {
            let steps = amplitudes[strip] * (step as f32).recip();
            symbols[strip] = *(steps.abs() + rounding).min(SYMBOL_LIMIT).copysign(steps).to_int::<Ints<S>>();
        }
        symbols
    }

    /// Each frame's amount, in grid units. Symbols beyond the run's length count for nothing.
    #[inline(always)]
    pub(super) fn synthesise<S: Simd, const STRIPS: usize>(
        &self,
        simd: S,
        symbols: &[Lanes; STRIPS],
        step: i32,
    ) -> [Ints<S>; STRIPS] {
        // A symbol is split in two, so that sums fit 32 bits. Few but the coarsest rows have a high part.
        let mut low = [Ints::splat(simd, 0); 2];
        let mut high = low;
        for strip in 0..STRIPS {
            let symbols = Ints::simd_from(simd, symbols[strip]);
            high[strip] = (symbols + (1 << COSINE_BITS >> 1)) >> COSINE_BITS;
            low[strip] = symbols - (high[strip] << COSINE_BITS);
        }
        let mut amounts = self.sums::<S, STRIPS>(low);
        for amounts in &mut amounts {
            *amounts = scale::<S, COSINE_BITS>(*amounts, Ints::splat(simd, step));
        }
        if (high[0] | high[1]).simd_ne(0).any_true() {
            let steps = self.sums::<S, STRIPS>(high);
            for strip in 0..STRIPS {
                amounts[strip] += steps[strip] * step;
            }
        }
        amounts
    }

    /// For each frame, the sum of its cosines times the low 16 bits of the weights.
    #[inline(always)]
    fn sums<S: Simd, const STRIPS: usize>(&self, [early, late]: [Ints<S>; 2]) -> [Ints<S>; STRIPS] {
        let simd = early.token();
        let pairs: Lanes = *simd.narrow_i32x16(early, late).bitcast::<Ints<S>>();
        let mut sums = [Ints::splat(simd, 0); STRIPS];
        for (line, &pair) in self.inverse.iter().zip(&pairs[..STRIPS * LANES / 2]) {
            let pair: i16x32<S> = Ints::splat(simd, pair).bitcast();
            for (strip, sum) in sums.iter_mut().enumerate() {
                *sum += pair.pairwise_dot_product(i16x32::simd_from(simd, line.as_flattened().as_chunks().0[strip]));
            }
        }
        sums
    }
}
