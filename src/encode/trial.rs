//! What one block would cost in one PCA form, found by coding its probe.
//!
//! The probe is projected once, on the exact components. A trial of some knobs then runs the real predictor and the
//! real contexts, and stands in noise for the rounding of the basis.

use std::sync::{Arc, LazyLock, OnceLock};

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::knobs::Knobs;
use super::pca::{Components, Moments};
use super::probe::Probe;
use super::quantise;
use super::scope::Scope;
use crate::backend::Projection;
use crate::backend::cpu::gather::gather;
use crate::backend::cpu::project::{along, project};
use crate::coding::basis::Basis;
use crate::coding::layout::WEIGHT_BITS;
use crate::coding::predict::{Predictor, Rule, STEP, quantise};
use crate::coding::samples::stride;
use crate::format::limits;
use crate::math::lanes::{Floats, Ints, LANES, Lanes, round, to_columns};
use crate::math::product::Factor;
use crate::math::random::Random;
use crate::math::{lanes, simd};
use crate::scene::MAX_CHANNELS;

/// What a component costs before any value: its header, its group and its share of the tables.
const COMPONENT_BITS: f64 = 24.0;
/// A component that prediction misses by this many steps gets half the boost. Larger misses hide inherited errors.
const HALF_BOOST: f64 = 0.7;

/// Uniform noise for each value of the longest trajectory.
static NOISE: LazyLock<Vec<Lanes<f32>>> = LazyLock::new(|| {
    let mut random = Random(0);
    (0..limits::SEGMENT_FRAMES * MAX_CHANNELS).map(|_| [0; LANES].map(|_| random.signed() as f32)).collect()
});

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
    projection: Projection,
    /// For each of the probe's rows.
    coefficients: Vec<f32>,
    /// Each component's mean magnitude: of its coefficients, and of what prediction leaves of them.
    sizes: Vec<[f32; 2]>,
    /// For each axis. Only an estimate needs them.
    measures: OnceLock<Vec<Measure>>,
}

/// What the errors along one axis follow from.
struct Measure {
    vectors: Factor,
    /// The centred trajectories of each group of measured rows.
    groups: Vec<Vec<Lanes<f32>>>,
}

impl<'a> Trial<'a> {
    pub fn new(scope: Scope<'a>, probe: Arc<Probe>, moments: Arc<Moments>, components: Components) -> Self {
        let (unit, stride) = (scope.precision.bound.grid.unit(), stride([components.pairs.len()]));
        let projection = Projection {
            vertices: probe.layout.vertices.clone(),
            mean: moments.mean.as_slice().iter().map(|&value| value as f32 * unit).collect(),
            axes: components.axes(moments.mean.len()),
        };
        let coefficients = project(scope.frames, scope.precision.scale(), std::slice::from_ref(&projection), stride);
        let (sizes, measures) = (sizes(&probe, &coefficients, stride), OnceLock::new());
        Self { scope, probe, moments, components, projection, coefficients, sizes, measures }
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
        let (Fit { basis, predictor }, step) = (self.fit(knobs), self.scope.precision.step(knobs));
        let (count, rows) = (predictor.components, self.probe.weights.len());
        let mut decoded = targets(&self.coefficients, rows, count, STEP as f32 / step as f32);
        let symbols = quantise(&self.probe.layout, &[predictor], &mut decoded);
        let rest = || {
            let corrections = self.scope.settings.is_bounded().then(|| self.correction_bits(&decoded, count, step));
            basis.bits(self.scope.frames.shape.channels) + COMPONENT_BITS * count as f64 + corrections.unwrap_or(0.0)
        };
        let (symbols, rest) = rayon::join(|| self.probe.symbol_bits(symbols, count), rest);
        symbols + rest
    }

    fn correction_bits(&self, decoded: &[i32], count: usize, step: f64) -> f64 {
        let (shape, stride, unit) = (self.scope.frames.shape, stride([count]), step as f32 / STEP as f32);
        let measures = self.measures.get_or_init(|| self.measures());
        let of_group = |(group, rows): (usize, &[usize])| {
            let (mut columns, mut squares) = (vec![[0; LANES]; stride], vec![[0.0; LANES]; shape.frames]);
            to_columns(&lanes(|lane| &decoded[rows[lane.min(rows.len() - 1)] * stride..]), &mut columns);
            let mut noise = &NOISE[..];
            for (axis, Measure { vectors, groups }) in self.projection.axes.iter().zip(measures) {
                let kept = axis.components.iter().take_while(|&&component| component < count);
                let coefficients: Vec<Lanes<f32>> =
                    kept.map(|&k| lanes(|lane| columns[k][lane] as f32 * unit)).collect();
                let mut found = vec![[0.0; LANES]; groups[group].len()];
                vectors.times(&coefficients, &mut found);
                let amplitude = quantise::noise(coefficients.len(), found.len(), self.moments.rows) * step;
                add_squares(&groups[group], &found, (noise, amplitude as f32), &mut squares);
                noise = &noise[found.len()..];
            }
            squares
        };
        let squares: Vec<_> = self.probe.measured.par_chunks(LANES).enumerate().with_min_len(4).map(of_group).collect();
        self.probe.correction_bits(&squares, self.scope.precision.bound.radius)
    }

    fn measures(&self) -> Vec<Measure> {
        let (Projection { vertices, mean, axes }, frames) = (&self.projection, self.scope.frames);
        let factor =
            |vectors: &nalgebra::DMatrix<f32>| Factor::new(vectors.nrows(), vectors.ncols(), |i, k| vectors[(i, k)]);
        let mut measures: Vec<_> =
            axes.iter().map(|axis| Measure { vectors: factor(&axis.vectors), groups: Vec::new() }).collect();
        let (mut whole, mut turned) = (vec![[0.0; LANES]; mean.len()], vec![[0.0; LANES]; frames.shape.frames]);
        for rows in self.probe.measured.chunks(LANES) {
            let vertices = lanes(|lane| vertices[rows[lane.min(rows.len() - 1)]]);
            gather(frames, self.scope.precision.scale(), &vertices, mean, &mut whole);
            for (measure, axis) in measures.iter_mut().zip(axes) {
                measure.groups.push(along(&axis.direction, &whole, &mut turned).to_vec());
            }
        }
        measures
    }
}

simd! {
    /// The coefficients of each row, scaled and rounded, as far as the stride of `count` components.
    fn targets(simd, exact: &[f32], rows: usize, count: usize, scale: f32) -> Vec<i32> {
        let mut targets = vec![0; rows * stride([count])];
        for (line, exact) in targets.chunks_mut(stride([count])).zip(exact.chunks(exact.len() / rows)) {
            for (targets, exact) in line.as_chunks_mut().0.iter_mut().zip(exact.as_chunks::<LANES>().0) {
                *targets = *round::<_, _, Ints<_>>(Floats::simd_from(simd, *exact) * scale);
            }
        }
        targets
    }
}

simd! {
    /// Adds each value's squared error to its frame's.
    fn add_squares(simd, source: &[Lanes<f32>], found: &[Lanes<f32>], noise: (&[Lanes<f32>], f32), squares: &mut [Lanes<f32>]) {
        let lag = source.len() / squares.len();
        for (frame, square) in squares.iter_mut().enumerate() {
            for at in frame * lag..(frame + 1) * lag {
                let [source, found, shape] = [source, found, noise.0].map(|all| Floats::simd_from(simd, all[at]));
                let error = source - found + shape * noise.1;
                *square = *(error * error + Floats::simd_from(simd, *square));
            }
        }
    }
}

simd! {
    fn sizes(probe: &Probe, coefficients: &[f32], stride: usize) -> Vec<[f32; 2]> {
        let (mut owns, mut misses, mut total) = (vec![0.0; stride], vec![0.0; stride], 0.0);
        let (line, mut miss) = (|row: usize| &coefficients[row * stride..][..stride], vec![0.0; stride]);
        for &index in &probe.measured {
            let (row, weight) = (&probe.layout.rows[index], probe.weights[index]);
            miss.copy_from_slice(line(index));
            for (&neighbour, &share) in row.neighbours.iter().zip(&row.weights) {
                let share = share as f32 / (1 << WEIGHT_BITS) as f32;
                miss.iter_mut().zip(line(neighbour as usize)).for_each(|(miss, other)| *miss -= share * other);
            }
            owns.iter_mut().zip(line(index)).for_each(|(sum, own)| *sum += weight * own.abs());
            misses.iter_mut().zip(&miss).for_each(|(sum, miss)| *sum += weight * miss.abs());
            total += weight;
        }
        owns.into_iter().zip(misses).map(|(own, miss)| [own / total, miss / total]).collect()
    }
}
