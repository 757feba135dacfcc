//! What one block would cost in one PCA form, found by coding its probe.
//!
//! The probe is projected once, on the exact components. A trial of some knobs then runs the real predictor and the
//! real contexts, and stands in noise for the rounding of the basis.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::knobs::Knobs;
use super::pca::{Components, Moments};
use super::probe::Probe;
use super::quantise;
use super::scope::Scope;
use crate::backend::cpu::gather::gather;
use crate::backend::cpu::predict::predict;
use crate::coding::basis::Basis;
use crate::coding::layout::WEIGHT_BITS;
use crate::coding::predict::{Predictor, Rule, STEP};
use crate::coding::samples::stride;
use crate::math::random::Random;

/// What a component costs before any value: its header, its group and its share of the tables.
const COMPONENT_BITS: f64 = 24.0;
/// A component that prediction misses by this many steps gets half the boost. Larger misses hide inherited errors.
const HALF_BOOST: f64 = 0.7;

/// A block's basis, and how its coefficients are coded.
pub struct Fit {
    pub basis: Basis,
    pub predictor: Predictor,
}

pub struct Trial<'a> {
    scope: Scope<'a>,
    pub probe: Arc<Probe>,
    moments: Arc<Moments>,
    components: Components,
    /// A column for each of the probe's rows.
    coefficients: DMatrix<f32>,
    axes: Vec<Axis>,
    /// Each component's mean magnitude: of its coefficients, and of what prediction leaves of them.
    sizes: Vec<[f32; 2]>,
}

/// One axis of per-axis PCA, or all of joint PCA.
struct Axis {
    /// The numbers of its components, and their vectors as columns.
    components: Vec<usize>,
    vectors: DMatrix<f32>,
    /// The measured rows' centred trajectories.
    measured: DMatrix<f32>,
}

impl<'a> Trial<'a> {
    pub fn new(scope: Scope<'a>, probe: Arc<Probe>, moments: Arc<Moments>, components: Components) -> Self {
        let (unit, vertices) = (scope.precision.bound.grid.unit(), &probe.layout.vertices);
        let mean: Vec<f32> = moments.mean.iter().map(|&value| value as f32 * unit).collect();
        let trajectories = gather(scope.frames, scope.precision.scale(), vertices, &mean, 0);
        let mut coefficients = DMatrix::zeros(components.pairs.len(), vertices.len());
        let mut axes = Vec::new();
        for (axis, values) in components.split(trajectories).into_iter().enumerate() {
            let own: Vec<usize> = (0..components.pairs.len()).filter(|&k| components.pairs[k].0 == axis).collect();
            let entry = |place: usize, k: usize| components.pairs[own[k]].1.vector[place] as f32;
            let vectors = DMatrix::from_fn(values.nrows(), own.len(), entry);
            for (products, mut all) in (vectors.transpose() * &values).column_iter().zip(coefficients.column_iter_mut())
            {
                own.iter().zip(&products).for_each(|(&component, &product)| all[component] = product);
            }
            axes.push(Axis { components: own, vectors, measured: values.select_columns(&probe.measured) });
        }
        Self { sizes: sizes(&probe, &coefficients), scope, probe, moments, components, coefficients, axes }
    }

    pub fn fit(&self, knobs: Knobs) -> Fit {
        let step = self.scope.precision.step(knobs);
        let rule = |component: usize| {
            let [own, miss] = self.sizes[component].map(|size| f64::from(size) / step);
            let predicted = self.scope.settings.predicts && miss < own;
            let boost = knobs.boost() / (1.0 + (miss / HALF_BOOST).powi(2));
            Rule::new(if predicted { boost.round() as i32 } else { 0 }, predicted)
        };
        let basis = quantise::basis(&self.moments, &self.components, step, knobs, rule);
        Fit { predictor: Predictor { rounding: knobs.rounding(), ..basis.predictor() }, basis }
    }

    /// The block's basis, symbols and corrections.
    pub fn bits(&self, knobs: Knobs) -> f64 {
        let (Fit { basis, predictor }, shape) = (self.fit(knobs), self.scope.frames.shape);
        let (count, step) = (predictor.components, self.scope.precision.step(knobs));
        let (stride, unit) = (stride([count]), step as f32 / STEP as f32);
        let mut targets = vec![0.0; stride * self.coefficients.ncols()];
        for (line, column) in targets.chunks_mut(stride).zip(self.coefficients.column_iter()) {
            line.iter_mut().zip(&column.as_slice()[..count]).for_each(|(target, exact)| *target = exact / unit);
        }
        let (symbols, decoded) = predict(&self.probe.layout, &[predictor], &targets);

        let radius = self.scope.precision.bound.radius as f32;
        let (mut squares, mut random) = (vec![0.0; shape.frames * self.probe.measured.len()], Random(0));
        for Axis { components, vectors, measured } in &self.axes {
            let kept = components.partition_point(|&component| component < count);
            let entry = |k: usize, row: usize| decoded[self.probe.measured[row] * stride + components[k]] as f32;
            let noise = quantise::noise(kept, vectors.nrows(), self.moments.rows) * step;
            let mut errors = measured.map(|value| value + (noise * random.signed()) as f32);
            errors.gemm(-unit, &vectors.columns(0, kept), &DMatrix::from_fn(kept, measured.ncols(), entry), 1.0);
            for (square, sample) in squares.iter_mut().zip(errors.as_slice().chunks(vectors.nrows() / shape.frames)) {
                *square += sample.iter().map(|error| error * error).sum::<f32>() / (radius * radius);
            }
        }
        let corrections = self.probe.correction_bits(squares.chunks(shape.frames));
        let side = basis.bits(shape.channels) + COMPONENT_BITS * count as f64;
        side + self.probe.symbol_bits(symbols, count) + if self.scope.settings.is_bounded() { corrections } else { 0.0 }
    }
}

fn sizes(probe: &Probe, coefficients: &DMatrix<f32>) -> Vec<[f32; 2]> {
    let (mut sizes, mut total) = (vec![[0.0; 2]; coefficients.nrows()], 0.0);
    for &index in &probe.measured {
        let (row, own, weight) = (&probe.layout.rows[index], coefficients.column(index), probe.weights[index]);
        let mut miss = own.into_owned();
        for (&neighbour, &share) in row.neighbours.iter().zip(&row.weights) {
            miss.axpy(-share as f32 / (1 << WEIGHT_BITS) as f32, &coefficients.column(neighbour as usize), 1.0);
        }
        for ((sizes, own), miss) in sizes.iter_mut().zip(&own).zip(&miss) {
            *sizes = [sizes[0] + weight * own.abs(), sizes[1] + weight * miss.abs()];
        }
        total += weight;
    }
    sizes.into_iter().map(|sizes| sizes.map(|size| size / total)).collect()
}
