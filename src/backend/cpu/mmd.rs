//! Maximum mean discrepancy between the motion before a frame and the motion after it.
//!
//! A *step* is the sampled vertices' displacement from one frame to the next. With a Gaussian kernel K on steps,
//! the discrepancy is mean K(before, before) - 2 mean K(before, after) + mean K(after, after).

use std::sync::Arc;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::Frames;
use crate::backend::{REACH, Search};
use crate::math::lanes::{Floats, LANES};
use crate::math::simd;
use crate::scene::by_channels;

/// Distances are needed between steps up to this far apart, exclusive.
pub const LAGS: usize = 2 * REACH;

/// See [`Loaded::mmd`](crate::backend::Loaded::mmd).
pub fn mmd(frames: Frames, scale: f32, search: &Search) -> Vec<f32> {
    let sample = |frame: &Arc<[f32]>| -> Vec<f32> {
        by_channels!(frames.shape.channels, C => {
            let samples = search.sample.iter().map(|&vertex| frame.as_chunks::<C>().0[vertex as usize]);
            samples.collect::<Vec<_>>().into_flattened()
        })
    };
    let samples: Vec<Vec<f32>> = frames.values.par_iter().with_min_len(16).map(sample).collect();
    let step = |pair: &[Vec<f32>]| {
        let mut step: Vec<f32> = pair[0].iter().zip(&pair[1]).map(|(from, to)| to * scale - from * scale).collect();
        step.resize(step.len().next_multiple_of(2 * LANES), 0.0);
        step
    };
    let steps: Vec<Vec<f32>> = samples.par_windows(2).with_min_len(16).map(step).collect();
    let zeros = vec![0.0; steps[0].len()];
    // Lag 0 would be all zeros, so it holds the step's own squared length.
    let lags = |first: usize| -> [f32; LAGS] {
        let other = |lag: usize| if lag == 0 { Some(&zeros) } else { steps.get(first + lag) };
        let squared = |lag: usize| other(lag).map_or(0.0, |other| squared_distance(&steps[first], other));
        std::array::from_fn(|lag| squared(lag) / search.sample.len() as f32)
    };
    let distances: Vec<[f32; LAGS]> = (0..steps.len()).into_par_iter().with_min_len(16).map(lags).collect();

    let motion = distances.iter().map(|lags| lags[0]).sum::<f32>() / steps.len() as f32 + search.floor.powi(2);
    let variance = if search.bandwidth > 0.0 { search.bandwidth.powi(2) } else { motion };
    let unlike = |squared: f32| -(-0.5 * squared / variance).exp_m1();
    let unlikeness: Vec<[f32; LAGS]> = distances.iter().map(|lags| lags.map(unlike)).collect();
    let score = |frame: usize| {
        let pairs = (0..LAGS).flat_map(|i| (i + 1..LAGS).map(move |j| (i, j)));
        let sign = |i, j| if (i < REACH) == (j < REACH) { -2.0 } else { 2.0 };
        let sum: f32 = pairs.map(|(i, j)| sign(i, j) * unlikeness[frame - REACH + i][j - i]).sum();
        // In units of how unlike a typical step is to standing still, so that no threshold depends on the bandwidth.
        sum / (REACH * REACH) as f32 / unlike(motion)
    };
    (0..frames.shape.frames)
        .map(|frame| if frame >= REACH && frame + REACH <= steps.len() { score(frame) } else { 0.0 })
        .collect()
}

simd! {
    fn squared_distance(simd, a: &[f32], b: &[f32]) -> f32 {
        let mut sums = [Floats::splat(simd, 0.0); 2];
        for (a, b) in a.as_chunks::<{ 2 * LANES }>().0.iter().zip(b.as_chunks::<{ 2 * LANES }>().0) {
            for (sum, (a, b)) in sums.iter_mut().zip(a.chunks(LANES).zip(b.chunks(LANES))) {
                let gap = Floats::from_slice(simd, a) - Floats::from_slice(simd, b);
                *sum = gap.mul_add(gap, *sum);
            }
        }
        (sums[0] + sums[1]).reduce_sum()
    }
}
