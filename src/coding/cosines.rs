//! The orthonormal cosine transform (DCT-II) of a stretch of frames, in `f32` operations of fixed order.

use std::sync::OnceLock;

use fearless_simd::i32x8;
use fearless_simd::prelude::*;

use crate::math::lanes;
use crate::math::lanes::{HALF, round};
use crate::math::vector::Scalar;

/// The most frames in a stretch.
pub const FRAMES: usize = 32;
pub const STRIPS: usize = FRAMES / HALF;

/// A value for each frame, or for each frequency.
pub type Line<S> = [Scalar<S>; STRIPS];

#[repr(align(64))]
pub struct Cosines {
    by_frequency: [[f32; FRAMES]; FRAMES],
    by_frame: [[f32; FRAMES]; FRAMES],
}

impl Cosines {
    pub fn of(frames: usize) -> &'static Self {
        static ALL: [OnceLock<Box<Cosines>>; FRAMES + 1] = [const { OnceLock::new() }; FRAMES + 1];
        ALL[frames].get_or_init(|| Box::new(Self::new(frames)))
    }

    fn new(frames: usize) -> Self {
        // Libraries differ in the last bits of a cosine, and this series does not.
        let cosine = |angle: f64| {
            (1..=20).rev().fold(1.0, |rest, n| 1.0 - rest * angle * angle / f64::from(2 * n * (2 * n - 1)))
        };
        let circle: Vec<f64> =
            (0..4 * frames).map(|i| cosine(std::f64::consts::PI * i as f64 / (2 * frames) as f64)).collect();
        // Spare lanes repeat the last frame, so that they stay as tame as it.
        let entry = |frequency: usize, frame: usize| {
            let scale = (if frequency == 0 { 1.0 } else { 2.0 } / frames as f64).sqrt();
            (scale * circle[frequency * (2 * frame.min(frames - 1) + 1) % circle.len()]) as f32
        };
        Self {
            by_frequency: lanes(|frequency| lanes(|frame| entry(frequency, frame))),
            by_frame: lanes(|frame| lanes(|frequency| entry(frequency, frame))),
        }
    }

    /// Gives each frequency a symbol: its amplitude in steps, plus `rounding`, cut towards zero.
    #[inline(always)]
    pub fn quantise<S: Simd>(&self, values: &Line<S>, frames: usize, step: f32, rounding: f32) -> [i32; FRAMES] {
        let mut symbols = [0; FRAMES];
        for (out, amplitudes) in symbols.as_chunks_mut().0.iter_mut().zip(weighted_sum(&self.by_frame, values, frames))
        {
            let steps = amplitudes * step.recip();
            *out = *round::<S, _, i32x8<S>>((steps.abs() + rounding).trunc().copysign(steps));
        }
        symbols
    }

    #[inline(always)]
    pub fn synthesise<S: Simd>(&self, simd: S, symbols: &[i32; FRAMES], frames: usize, step: f32) -> Line<S> {
        let mut amplitudes = [Scalar::splat(simd, 0.0); STRIPS];
        for (amplitudes, symbols) in amplitudes.iter_mut().zip(symbols.as_chunks::<HALF>().0) {
            *amplitudes = i32x8::simd_from(simd, *symbols).to_float::<Scalar<S>>() * step;
        }
        weighted_sum(&self.by_frequency, &amplitudes, frames)
    }
}

/// The sum of the first so many lines.
#[inline(always)]
fn weighted_sum<S: Simd>(lines: &[[f32; FRAMES]], weights: &Line<S>, count: usize) -> Line<S> {
    let (simd, weights) = (weights[0].token(), [*weights[0], *weights[1], *weights[2], *weights[3]]);
    let mut sum = [Scalar::splat(simd, 0.0); STRIPS];
    for (line, &weight) in lines.iter().zip(&weights.as_flattened()[..count]) {
        for (sum, line) in sum.iter_mut().zip(line.as_chunks::<HALF>().0) {
            *sum += Scalar::simd_from(simd, *line) * weight;
        }
    }
    sum
}
