//! From target coefficients to symbols.

use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::coding::layout::Layout;
use crate::coding::predict::{Predictor, quantise};
use crate::math::lanes::{Floats, Ints, LANES, round};
use crate::math::simd;

/// The symbols, and the coefficients that they stand for.
pub fn predict(layout: &Layout, predictors: &[Predictor], targets: Vec<f32>) -> (Vec<i32>, Vec<i32>) {
    let mut values: Vec<i32> = bytemuck::cast_vec(targets);
    values.par_chunks_mut(1 << 16).for_each(round_all);
    (quantise(layout, predictors, &mut values), values)
}

simd! {
    fn round_all(simd, floats: &mut [i32]) {
        for values in floats.as_chunks_mut::<LANES>().0 {
            *values = *round::<_, _, Ints<_>>(Ints::simd_from(simd, *values).bitcast::<Floats<_>>());
        }
    }
}
