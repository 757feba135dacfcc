//! Format 1's inverse cosine transform of a run of frames, in `f32` operations of fixed order.

use std::sync::OnceLock;

use fearless_simd::i32x8;
use fearless_simd::prelude::*;

use crate::coding::cloth::RUN_FRAMES;
use crate::math::lanes;
use crate::math::lanes::HALF;
use crate::math::vector::Scalar;

pub const STRIPS: usize = RUN_FRAMES / HALF;

/// A value for each frame, or for each frequency.
pub type Line<S> = [Scalar<S>; STRIPS];

#[repr(align(64))]
pub struct Cosines {
    by_frequency: [[f32; RUN_FRAMES]; RUN_FRAMES],
}

impl Cosines {
    pub fn of(frames: usize) -> &'static Self {
        static ALL: [OnceLock<Box<Cosines>>; RUN_FRAMES + 1] = [const { OnceLock::new() }; RUN_FRAMES + 1];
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
        Self { by_frequency: lanes(|frequency| lanes(|frame| entry(frequency, frame))) }
    }

    #[inline(always)]
    pub fn synthesise<S: Simd>(&self, simd: S, symbols: &[i32; RUN_FRAMES], frames: usize, step: f32) -> Line<S> {
        let mut amplitudes = [Scalar::splat(simd, 0.0); STRIPS];
        for (amplitudes, symbols) in amplitudes.iter_mut().zip(symbols.as_chunks::<HALF>().0) {
            *amplitudes = i32x8::simd_from(simd, *symbols).to_float::<Scalar<S>>() * step;
        }
        weighted_sum(&self.by_frequency, &amplitudes, frames)
    }
}

/// The sum of the first so many lines.
#[inline(always)]
fn weighted_sum<S: Simd>(lines: &[[f32; RUN_FRAMES]], weights: &Line<S>, count: usize) -> Line<S> {
    let (simd, weights) = (weights[0].token(), [*weights[0], *weights[1], *weights[2], *weights[3]]);
    let mut sum = [Scalar::splat(simd, 0.0); STRIPS];
    for (line, &weight) in lines.iter().zip(&weights.as_flattened()[..count]) {
        for (sum, line) in sum.iter_mut().zip(line.as_chunks::<HALF>().0) {
            *sum += Scalar::simd_from(simd, *line) * weight;
        }
    }
    sum
}
