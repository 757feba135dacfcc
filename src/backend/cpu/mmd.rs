//! Maximum mean discrepancy between the motion before a frame and the motion after it.
//!
//! A *step* is the sampled vertices' displacement from one frame to the next. With a Gaussian kernel K on steps,
//! the discrepancy is mean K(before, before) - 2 mean K(before, after) + mean K(after, after).

use nalgebra::DVector;
use rayon::prelude::*;

use super::Frames;
use crate::backend::{REACH, Search};

/// Distances are needed between steps up to this far apart, exclusive.
pub const LAGS: usize = 2 * REACH;

pub fn mmd(frames: Frames, scale: f32, search: &Search) -> Vec<f32> {
    let step = |frame: usize| {
        let pairs = search
            .sample
            .iter()
            .flat_map(|&vertex| frames.get(vertex, frame + 1).iter().zip(frames.get(vertex, frame)));
        DVector::from_vec(pairs.map(|(to, from)| to * scale - from * scale).collect())
    };
    let steps: Vec<DVector<f32>> = (0..frames.shape.frames - 1).into_par_iter().map(step).collect();
    // Lag 0 would be all zeros, so it holds the step's own squared length.
    let lags = |first: usize| -> [f32; LAGS] {
        std::array::from_fn(|lag| {
            let squared = match steps.get(first + lag) {
                Some(step) if lag == 0 => step.norm_squared(),
                Some(step) => (step - &steps[first]).norm_squared(),
                None => 0.0,
            };
            squared / search.sample.len() as f32
        })
    };
    let distances: Vec<[f32; LAGS]> = (0..steps.len()).into_par_iter().map(lags).collect();

    let motion = distances.iter().map(|lags| lags[0]).sum::<f32>() / steps.len() as f32 + search.floor.powi(2);
    let variance = if search.bandwidth > 0.0 { search.bandwidth.powi(2) } else { motion };
    let unlike = |squared: f32| -(-0.5 * squared / variance).exp_m1();
    let score = |frame: usize| {
        let pairs = (0..LAGS).flat_map(|i| (i + 1..LAGS).map(move |j| (i, j)));
        let sign = |i, j| if (i < REACH) == (j < REACH) { -2.0 } else { 2.0 };
        let sum: f32 = pairs.map(|(i, j)| sign(i, j) * unlike(distances[frame - REACH + i][j - i])).sum();
        // In units of how unlike a typical step is to standing still, so that no threshold depends on the bandwidth.
        sum / (REACH * REACH) as f32 / unlike(motion)
    };
    (0..frames.shape.frames)
        .map(|frame| if frame >= REACH && frame + REACH <= steps.len() { score(frame) } else { 0.0 })
        .collect()
}
