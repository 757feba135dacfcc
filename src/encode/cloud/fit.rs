//! Chooses how a property's paths are predicted, by coding a few lives in each way.

use std::array::from_fn;

use nalgebra::{SMatrix, SVector};

use crate::coding::cloud::{Guide, MOST_TAPS, Model, Path, STEPS, steps_around, write_paths};
use crate::coding::steps::step_within;
use crate::error::Result;
use crate::math::{dot, scattered};

/// One life in so many is tried, but no fewer and no more than these.
const TRIED_SHARE: usize = 64;
const FEWEST_TRIED: usize = 64;
const MOST_TRIED: usize = 512;
/// Few taps keep a bounce from spreading, and many suit a smooth path.
const FEWEST_TAPS: usize = 4;
/// A guide's shares at the two finest levels. Where its noise counts, interpolation should help.
const SHARES: [[f64; 2]; 3] = [[1.0, 1.0], [0.625, 0.875], [0.25, 0.5]];
/// Rounds of least squares. Each weighs a sample by how little the one before missed it, so that bounces count little.
const ROUNDS: usize = 8;

/// Some lives, listed by life.
struct Trial<const C: usize> {
    lengths: Vec<u16>,
    samples: Vec<[f32; C]>,
    guides: Vec<Path<3>>,
}

/// `guides` are the decoded positions of each life, or none.
pub fn model<const C: usize>(
    lengths: &[u16],
    samples: &[[f32; C]],
    guides: &[Path<3>],
    tolerance: f64,
) -> Result<Model<C>> {
    let starts = lengths.iter().scan(0, |next, &length| Some(std::mem::replace(next, *next + usize::from(length))));
    let starts = Vec::from_iter(starts);
    let mut trial = Trial { lengths: Vec::new(), samples: Vec::new(), guides: Vec::new() };
    let tried = (lengths.len() / TRIED_SHARE).clamp(FEWEST_TRIED, MOST_TRIED).min(lengths.len());
    let mut firsts = Vec::new();
    for life in (0..tried).map(|number| scattered(number, lengths.len())) {
        trial.lengths.push(lengths[life]);
        trial.samples.extend(&samples[starts[life]..][..lengths[life].into()]);
        trial.guides.extend(guides.get(life).cloned());
        firsts.push(samples[starts[life]]);
    }

    // Most lives start at an emitter.
    let origin = from_fn(|channel| {
        firsts.sort_by(|a, b| a[channel].total_cmp(&b[channel]));
        firsts.get(firsts.len() / 2).map_or(0.0, |first| first[channel])
    });
    let plain = Model { step: step_within(tolerance, C), taps: FEWEST_TAPS, origin, guide: None };
    let mut candidates = Vec::from_iter((FEWEST_TAPS..=MOST_TAPS).map(|taps| Model { taps, ..plain }));
    if let Some(weights) = trial.guide_weights(tolerance) {
        candidates.extend(SHARES.map(|shares| Model { guide: Some(Guide { weights, shares }), ..plain }));
    }
    let mut best = (usize::MAX, plain);
    for model in candidates {
        let bytes = write_paths(model, tolerance, &trial.lengths, &trial.samples, &trial.guides)?.0.len();
        if bytes < best.0 {
            best = (bytes, model);
        }
    }
    Ok(best.1)
}

impl<const C: usize> Trial<C> {
    /// The weights that best give the values from the steps of their guides, if they are vectors and have guides.
    fn guide_weights(&self, tolerance: f64) -> Option<[f64; STEPS]> {
        if C != 3 || self.guides.is_empty() {
            return None;
        }
        let mut rows: Vec<([f64; STEPS], f64)> = Vec::new();
        let (mut samples, mut steps) = (self.samples.iter(), Vec::new());
        for guide in &self.guides {
            steps_around(&guide.points, &mut steps);
            let moving = guide.shown().zip(&guide.are_held).zip(&mut samples).filter(|((_, is_held), _)| !**is_held);
            for ((point, _), sample) in moving {
                rows.extend((0..C).map(|axis| (from_fn(|step| steps[point + step][axis]), f64::from(sample[axis]))));
            }
        }

        let mut weights = [0.0; STEPS];
        for round in 0..ROUNDS {
            let mut products = SMatrix::<f64, STEPS, STEPS>::zeros();
            let mut sums = SVector::<f64, STEPS>::zeros();
            for &(row, value) in &rows {
                let trust = if round == 0 { 1.0 } else { 1.0 / (dot(weights, row) - value).abs().max(tolerance / 2.0) };
                let row = SVector::from(row);
                products += trust * row * row.transpose();
                sums += trust * value * row;
            }
            // Steady motion makes the steps alike, and the ridge then shares the weight among them.
            let ridge = SMatrix::<f64, STEPS, STEPS>::identity() * (1e-9 * products.trace());
            weights = (products + ridge).cholesky()?.solve(&sums).into();
        }
        weights.iter().all(|weight| weight.is_finite()).then_some(weights)
    }
}
