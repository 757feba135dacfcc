//! Stage 6, before prediction: the basis is quantised, and coefficients are fitted to what is left of it.

use nalgebra::DMatrix;

use super::knobs::Knobs;
use super::pca::{Components, Moments};
use crate::coding::basis::{Basis, Component, Curve, LEVELS, Model, ROTATION_BITS, WEAK_BITS, WIDE_BITS};
use crate::coding::predict::{Rule, STEP};
use crate::math::power_of_two;

/// A component must repay its own entries: this many squared steps for each.
const ENTRY_COST: f64 = 0.4;
/// A curve's rounding error, summed over the block's rows, is that of this many steps.
const CURVE_STEP: f64 = 1.5;
/// A vector's step is at most this many times its typical entry.
const COARSEST: f64 = 1.2;
/// A component is wide if a coefficient of this many deviations would pass an `i16`.
const OUTLIER: f64 = 24.0;

/// The sum of squares below which a component is dropped. One that is kept deviates by `keep` steps.
pub fn floor(moments: &Moments, step: f64, keep: f64) -> f64 {
    step * step * (keep * keep * moments.rows as f64 + ENTRY_COST * moments.mean.len() as f64)
}

/// The half-width, in steps, of uniform noise as strong as what the rounding of so many curves adds to each value.
pub fn noise(curves: usize, length: usize, rows: usize) -> f64 {
    // Coefficients are fitted to the rounded curves, which undoes the errors that lie within their span.
    let outside = 1.0 - curves as f64 / length as f64;
    CURVE_STEP / 2.0 * ((curves + 1) as f64 * outside / rows as f64).sqrt()
}

/// Quantises each vector in inverse proportion to its deviation, so that all add the same error.
pub fn basis(
    moments: &Moments,
    components: &Components,
    step: f64,
    knobs: Knobs,
    rule: impl Fn(usize) -> Rule,
) -> Basis {
    let floor = floor(moments, step, knobs.keep());
    let kept = &components.pairs[..components.pairs.partition_point(|(_, pair)| pair.value > floor)];
    let (rows, unit) = (moments.rows as f64, step / f64::from(STEP));
    let scale = unit * power_of_two(WIDE_BITS as i32);
    let trim = (256.0 * (step.log2().fract().exp2() - 1.0)) as u8;
    let quantised = kept.iter().enumerate().map(|(index, (axis, pair))| {
        let spacing = (CURVE_STEP * step / pair.value.sqrt()).min(COARSEST / (pair.vector.len() as f64).sqrt());
        Component {
            axis: *axis,
            rule: rule(index),
            curve: curve(pair.vector.iter().map(|x| x * scale), spacing * scale, trim),
        }
    });
    let is_wide = |energy: f64| energy.sqrt() * (OUTLIER / rows.sqrt()).min(1.0) > unit * f64::from(i16::MAX);
    let rotation = components.rotation.iter().flatten().map(|x| (x * f64::from(1 << ROTATION_BITS)).round() as i32);
    Basis {
        mean: curve(moments.mean.iter().copied(), CURVE_STEP * step / rows.sqrt(), trim),
        trim,
        rotation: rotation.collect(),
        wide: kept.iter().filter(|(_, pair)| is_wide(pair.value)).count(),
        lessons: knobs.lessons(),
        components: quantised.collect(),
    }
}

fn curve(values: impl Iterator<Item = f64>, spacing: f64, trim: u8) -> Curve {
    let level = (0..LEVELS).rfind(|&level| Curve::step(level, trim) as f64 <= spacing).unwrap_or(0);
    Curve { level, values: values.map(|value| (value / Curve::step(level, trim) as f64).round() as i32).collect() }
}

/// A model's vectors as columns, in grid units per unit of coefficient.
fn vectors(model: &Model, dimensions: usize) -> DMatrix<f64> {
    DMatrix::from_fn(dimensions, model.components, |dimension, component| {
        let bits = if component < model.wide { WIDE_BITS } else { WEAK_BITS };
        f64::from(model.vectors[component * model.mean.len() + dimension]) * power_of_two(-(bits as i32))
    })
}

/// The vectors whose products with a centred trajectory are its least-squares coefficients.
pub fn dual(model: &Model, dimensions: usize) -> DMatrix<f32> {
    let vectors = vectors(model, dimensions);
    let mut gram = vectors.transpose() * &vectors;
    // Rounding can make two vectors alike; a trace of ridge keeps the system solvable.
    gram.set_diagonal(&gram.diagonal().map(|length| length * (1.0 + 1e-11) + 1e-12));
    let dual = gram.cholesky().map_or_else(|| &vectors * 0.0, |factor| &vectors * factor.inverse());
    dual.map(|x| x as f32)
}
