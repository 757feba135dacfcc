//! Stage 6, before prediction: the basis is quantised, and coefficients are fitted to what is left of it.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::pca::Components;
use super::scope::Scope;
use crate::backend::{Axis, Moments, Projection};
use crate::coding::basis::{Basis, Component, Curve, LEVELS, ROTATION_BITS};
use crate::coding::model::{WEAK_BITS, WIDE_BITS};
use crate::coding::predict::{Rule, STEP};
use crate::encode::search::params::Params;
use crate::math::{nearest, power_of_two};

/// A component must repay its own entries: this many squared steps for each.
const ENTRY_COST: f64 = 0.4;
/// A curve's rounding error, summed over the block's rows, is that of this many steps.
const CURVE_STEP: f64 = 1.5;
/// A vector's step is at most this many times its typical entry.
const COARSEST: f64 = 1.2;
/// A component is wide if a coefficient of this many deviations would pass an `i16`.
const OUTLIER: f64 = 24.0;

/// The sum of squares below which a component is dropped. One that is kept deviates by `threshold` steps.
pub fn floor(moments: &Moments, step: f64, threshold: f64) -> f64 {
    step * step * (threshold * threshold * moments.rows as f64 + ENTRY_COST * moments.mean.len() as f64)
}

/// The half-width, in steps, of uniform noise as strong as what the rounding of so many curves adds to each value.
pub fn noise(curves: usize, length: usize, rows: usize) -> f64 {
    // Coefficients are fitted to the rounded curves, which undoes the errors that lie within their span.
    let outside = 1.0 - curves as f64 / length as f64;
    CURVE_STEP / 2.0 * ((curves + 1) as f64 * outside / rows as f64).sqrt()
}

/// Quantises each vector in inverse proportion to its deviation, so that all add the same error.
pub fn quantise(
    moments: &Moments,
    components: &Components,
    step: f64,
    params: Params,
    rule: impl Fn(usize) -> Rule,
) -> Basis {
    let floor = floor(moments, step, params.threshold());
    let kept = &components.pairs[..components.pairs.partition_point(|(_, pair)| pair.value > floor)];
    let (rows, unit) = (moments.rows as f64, step / f64::from(STEP));
    let scale = unit * power_of_two(WIDE_BITS as i32);
    let trim = (256.0 * (step.log2().fract().exp2() - 1.0)) as u8;
    let quantised = kept.iter().enumerate().map(|(index, (axis, pair))| {
        let spacing = (CURVE_STEP * step / pair.value.sqrt()).min(COARSEST / (pair.vector.len() as f64).sqrt());
        Component { axis: *axis, rule: rule(index), curve: curve(pair.vector.as_slice(), scale, spacing, trim) }
    });
    let is_wide = |energy: f64| energy.sqrt() * (OUTLIER / rows.sqrt()).min(1.0) > unit * f64::from(i16::MAX);
    let rotation = components.rotation.iter().flatten().map(|x| (x * f64::from(1 << ROTATION_BITS)).round() as i32);
    Basis {
        mean: curve(moments.mean.as_slice(), 1.0, CURVE_STEP * step / rows.sqrt(), trim),
        trim,
        rotation: rotation.collect(),
        wide: kept.iter().filter(|(_, pair)| is_wide(pair.value)).count(),
        lessons: params.training(),
        components: quantised.collect(),
    }
}

/// Values times `scale`, on steps of at most `spacing` times it.
fn curve(values: &[f64], scale: f64, spacing: f64, trim: u8) -> Curve {
    // A step is about 2 to a quarter of its level, so no higher one fits.
    let highest = ((4.0 * (spacing * scale).log2()) as u8).saturating_add(4).min(LEVELS - 1);
    let level = (0..=highest).rfind(|&level| Curve::step(level, trim) as f64 <= spacing * scale).unwrap_or(0);
    let scale = scale / Curve::step(level, trim) as f64;
    Curve { level, values: values.iter().map(|value| nearest(value * scale)).collect() }
}

/// What gives the trajectories of these vertices their least-squares coefficients in a basis.
pub fn projection(scope: Scope, basis: &Basis, vertices: Vec<u32>) -> Projection {
    let (shape, unit) = (scope.frames.shape, scope.precision.bound.grid.unit());
    let turned = basis.rotation.iter().map(|&part| f64::from(part) * power_of_two(-(ROTATION_BITS as i32)));
    let directions = dual(&DMatrix::from_iterator(shape.channels, basis.rotation.len() / shape.channels, turned));
    let axis = |(axis, components): (usize, Vec<usize>)| {
        let mut entries = Vec::new();
        for &component in &components {
            let scale = power_of_two(-(if component < basis.wide { WIDE_BITS } else { WEAK_BITS } as i32));
            entries.extend(basis.vector(component).map(|entry| f64::from(entry) * scale));
        }
        let vectors = dual(&DMatrix::from_vec(shape.frames * basis.lag(shape.channels), components.len(), entries));
        let direction = directions.as_slice().chunks(shape.channels).nth(axis).unwrap_or_default().to_vec();
        Axis { direction, components, vectors }
    };
    let axes = basis.axes(shape.channels).into_par_iter().enumerate().map(axis).collect();
    Projection { vertices, mean: basis.mean.scaled(basis.trim).map(|value| value as f32 * unit).collect(), axes }
}

/// The columns whose products with a vector are its least-squares coefficients in these.
fn dual(vectors: &DMatrix<f64>) -> DMatrix<f32> {
    let mut gram = vectors.transpose() * vectors;
    // Rounding can make two vectors alike; a trace of ridge keeps the system solvable.
    gram.set_diagonal(&gram.diagonal().map(|length| length * (1.0 + 1e-11) + 1e-12));
    let dual = gram.cholesky().map_or_else(|| vectors * 0.0, |factor| vectors * factor.inverse());
    dual.map(|x| x as f32)
}
