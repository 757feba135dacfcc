//! What a block would cost in one form of PCA, found by coding its probe.
//!
//! A probe is projected once, on the exact components. A trial then runs the real predictor and the real contexts, and
//! stands in noise for the rounding of the basis.

use std::sync::{LazyLock, OnceLock};

use fearless_simd::prelude::*;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::CpuLoaded;
use super::gather::gather;
use super::project::{along, project};
use crate::backend::probe::Probe;
use crate::backend::{PcaProbe, PcaTrial, PcaTrials, Projection};
use crate::coding::layout::WEIGHT_BITS;
use crate::coding::predict::{STEP, quantise};
use crate::coding::samples::stride;
use crate::error::Result;
use crate::format::limits;
use crate::math::lanes::{Floats, Ints, LANES, Lanes, round, to_columns};
use crate::math::product::Factor;
use crate::math::random::Random;
use crate::math::{lanes, simd};
use crate::scene::MAX_CHANNELS;

/// Uniform noise for each value of the longest trajectory.
pub static NOISE: LazyLock<Vec<Lanes<f32>>> = LazyLock::new(|| {
    let mut random = Random(0);
    (0..limits::SEGMENT_FRAMES * MAX_CHANNELS).map(|_| [0; LANES].map(|_| random.signed() as f32)).collect()
});

pub struct CpuTrials {
    loaded: CpuLoaded,
    probes: Vec<Projected>,
    sizes: Vec<Vec<[f32; 2]>>,
}

struct Projected {
    given: PcaProbe,
    /// For each of the probe's rows.
    coefficients: Vec<f32>,
    /// For each axis. Only corrections need them.
    measures: OnceLock<Vec<Measure>>,
}

/// What the errors along one axis follow from.
struct Measure {
    vectors: Factor,
    /// The centred trajectories of each group of measured rows.
    groups: Vec<Vec<Lanes<f32>>>,
}

impl CpuTrials {
    pub fn new(loaded: &CpuLoaded, probes: &[PcaProbe]) -> Self {
        let of_probe = |given: &PcaProbe| {
            let components = given.projection.components();
            let stride = stride([components]);
            let projections = std::slice::from_ref(&given.projection);
            let coefficients = project(loaded.frames(&given.view), given.view.scale, projections, stride);
            let mut sizes = sizes(&given.probe, &coefficients, stride);
            sizes.truncate(components);
            (Projected { given: given.clone(), coefficients, measures: OnceLock::new() }, sizes)
        };
        let (probes, sizes) = probes.par_iter().map(of_probe).unzip();
        Self { loaded: loaded.clone(), probes, sizes }
    }
}

impl PcaTrials for CpuTrials {
    fn sizes(&self) -> &[Vec<[f32; 2]>] {
        &self.sizes
    }

    fn bits(&self, trials: &[PcaTrial]) -> Result<Vec<f64>> {
        Ok(trials.par_iter().map(|trial| self.probes[trial.probe].bits(&self.loaded, trial)).collect())
    }
}

impl Projected {
    fn bits(&self, loaded: &CpuLoaded, trial: &PcaTrial) -> f64 {
        let probe = &self.given.probe;
        let count = trial.predictor.components;
        let mut decoded = targets(&self.coefficients, probe.weights.len(), count, STEP as f32 / trial.step);
        let symbols = quantise(&probe.layout, std::slice::from_ref(&trial.predictor), &mut decoded);
        let corrections = |radius| probe.correction_bits(&self.squared_errors(loaded, trial, &decoded), radius);
        let (symbol_bits, correction_bits) =
            rayon::join(|| probe.symbol_bits(symbols, count), || trial.radius.map_or(0.0, corrections));
        symbol_bits + correction_bits
    }

    /// For each group of measured rows, by frame.
    fn squared_errors(&self, loaded: &CpuLoaded, trial: &PcaTrial, decoded: &[i32]) -> Vec<Vec<Lanes<f32>>> {
        let PcaProbe { view, probe, projection } = &self.given;
        let count = trial.predictor.components;
        let stride = stride([count]);
        let unit = trial.step / STEP as f32;
        let measures = self.measures.get_or_init(|| self.measures(loaded));

        let of_group = |(group, rows): (usize, &[usize])| {
            let mut columns = vec![[0; LANES]; stride];
            to_columns(&lanes(|lane| &decoded[rows[lane.min(rows.len() - 1)] * stride..]), &mut columns);
            let mut squares = vec![[0.0; LANES]; view.frames.len()];
            let mut noise = &NOISE[..];
            for ((axis, measure), amplitude) in projection.axes.iter().zip(measures).zip(trial.noise) {
                let kept = axis.components.iter().take_while(|&&component| component < count);
                let coefficients: Vec<Lanes<f32>> =
                    kept.map(|&component| lanes(|lane| columns[component][lane] as f32 * unit)).collect();
                let mut found = vec![[0.0; LANES]; measure.groups[group].len()];
                measure.vectors.times(&coefficients, &mut found);
                add_squares(&measure.groups[group], &found, (noise, amplitude), &mut squares);
                noise = &noise[found.len()..];
            }
            squares
        };
        probe.measured.par_chunks(LANES).enumerate().with_min_len(4).map(of_group).collect()
    }

    fn measures(&self, loaded: &CpuLoaded) -> Vec<Measure> {
        let PcaProbe { view, probe, projection: Projection { vertices, mean, axes } } = &self.given;
        let factor = |vectors: &DMatrix<f32>| Factor::new(vectors.nrows(), vectors.ncols(), |i, k| vectors[(i, k)]);
        let mut measures: Vec<_> =
            axes.iter().map(|axis| Measure { vectors: factor(&axis.vectors), groups: Vec::new() }).collect();
        let mut whole = vec![[0.0; LANES]; mean.len()];
        let mut turned = vec![[0.0; LANES]; view.frames.len()];
        for rows in probe.measured.chunks(LANES) {
            let vertices = lanes(|lane| vertices[rows[lane.min(rows.len() - 1)]]);
            gather(loaded.frames(view), view.scale, &vertices, &[], mean, &mut whole);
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
