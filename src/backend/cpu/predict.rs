//! From target coefficients to symbols.

use rayon::prelude::*;

use crate::backend::TARGET_LIMIT;
use crate::coding::layout::Layout;
use crate::coding::predict::{Predictor, quantise};
use crate::math::simd;

/// The symbols, and the coefficients that they stand for.
pub fn predict(layout: &Layout, predictors: &[Predictor], targets: &[f32]) -> (Vec<i32>, Vec<i32>) {
    let mut symbols = vec![0; targets.len()];
    symbols.par_chunks_mut(1 << 14).zip(targets.par_chunks(1 << 14)).for_each(|(out, targets)| round(targets, out));
    let coefficients = quantise(layout, predictors, &mut symbols);
    (symbols, coefficients)
}

simd! {
    fn round(targets: &[f32], out: &mut [i32]) {
        for (out, target) in out.iter_mut().zip(targets) {
            *out = target.clamp(-TARGET_LIMIT, TARGET_LIMIT).round_ties_even() as i32;
        }
    }
}
