//! Velocities that follow from their mesh's motion. Each sample waits for the decoded positions around it.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;

use nalgebra::{Matrix2, Vector2};
use rayon::prelude::*;

use super::vertices::Totals;
use crate::coding::differences::{Around, Derivation, differences};
use crate::coding::steps::{corrected, step_within};
use crate::error::{Result, ensure};
use crate::format::bytes::Reader;
use crate::format::container::{ChunkWriter, Tag};
use crate::format::track::Copies;
use crate::math::scattered;
use crate::metrics::{Deviation, distance};
use crate::scene::Vertices;

/// The most vertices that weights are fitted to and tried on.
const TRIED: usize = 1024;
/// One in so many is left out of the second fit.
const TRIMMED: usize = 8;

pub struct Sample {
    pub take: usize,
    pub time: f64,
    pub values: Arc<[f32]>,
    /// The take of the positions in its frame, and their decoded values once those are known.
    pub rests_on: usize,
    pub positions: Option<Vertices>,
}

pub struct DerivedTrack {
    /// The property of the positions.
    pub positions: usize,
    tolerance: f64,
    /// The first has been written, and is kept only as a neighbour, if `latest` is known.
    waiting: VecDeque<Sample>,
    latest: Option<Derivation>,
    pub runs: Vec<Copies>,
    pub deviation: Deviation,
    pub totals: Totals,
}

/// Some vertices of one sample, on which weights are tried.
pub struct Trial<'a> {
    pub around: Around<'a>,
    pub wanted: &'a [[f32; 3]],
    pub tolerance: f64,
}

impl Trial<'_> {
    fn vertices(&self) -> impl Iterator<Item = usize> {
        let count = self.wanted.len();
        (0..count.min(TRIED)).map(move |number| if count <= TRIED { number } else { scattered(number, count) })
    }

    /// By least squares, and again without the vertices that fit worst, since one impact would skew all weights.
    pub fn fit(&self, offsets: [i32; 2]) -> Derivation {
        let mut vertices = Vec::from_iter(self.vertices());
        let first = self.fit_to(&vertices, offsets);
        // The bits of distances order them.
        vertices.sort_by_cached_key(|&vertex| self.error(&first, vertex).to_bits());
        let second = self.fit_to(&vertices[..vertices.len() - vertices.len() / TRIMMED], offsets);
        if self.misses(&second) < self.misses(&first) { second } else { first }
    }

    fn fit_to(&self, vertices: &[usize], offsets: [i32; 2]) -> Derivation {
        let (mut products, mut sums) = (Matrix2::<f64>::zeros(), Vector2::<f64>::zeros());
        for &vertex in vertices {
            let [first, second] = differences(self.around, vertex);
            for axis in 0..3 {
                let row = Vector2::new(first[axis], second[axis]);
                products += row * row.transpose();
                sums += f64::from(self.wanted[vertex][axis]) * row;
            }
        }
        // Steady motion makes the two differences alike, and the ridge then shares the weight between them.
        let ridge = Matrix2::identity() * (1e-9 * products.trace());
        let solved = (products + ridge).cholesky().map(|it| <[f64; 2]>::from(it.solve(&sums)).map(|it| it as f32));
        let weights = solved.filter(|weights| weights.iter().all(|weight| weight.is_finite())).unwrap_or_default();
        Derivation { offsets, weights, step: step_within(self.tolerance, 3) }
    }

    /// Samples with the same weights and no corrections share one chunk, so the weights change only for the better.
    fn improve(&self, latest: Option<Derivation>, offsets: [i32; 2]) -> Derivation {
        let Some(latest) = latest else { return self.fit(offsets) };
        let misses = self.misses(&latest);
        let fitted = (misses > 0.0).then(|| self.fit(offsets));
        fitted.filter(|fitted| self.misses(fitted) < misses).unwrap_or(latest)
    }

    fn error(&self, derivation: &Derivation, vertex: usize) -> f64 {
        distance(&corrected(derivation.predict(self.around, vertex), [0; 3], 0.0), &self.wanted[vertex])
    }

    /// The share of the vertices that would need a correction.
    pub fn misses(&self, derivation: &Derivation) -> f64 {
        let is_missed = |&vertex: &usize| self.error(derivation, vertex) > self.tolerance;
        self.vertices().filter(is_missed).count() as f64 / self.vertices().count().max(1) as f64
    }
}

fn points(values: &[f32]) -> &[[f32; 3]] {
    values.as_chunks().0
}

impl DerivedTrack {
    pub fn new(positions: usize, tolerance: f64) -> Self {
        Self {
            positions,
            tolerance,
            waiting: VecDeque::new(),
            latest: None,
            runs: Vec::new(),
            deviation: Deviation::default(),
            totals: Totals::default(),
        }
    }

    pub fn push(&mut self, sample: Sample) {
        self.waiting.push_back(sample);
    }

    /// Gives the samples that wait the `decoded` takes of the positions, which follow each other.
    pub fn resolve(&mut self, decoded: &[(usize, Vertices)]) {
        let Some(&(first, _)) = decoded.first() else { return };
        for sample in self.waiting.iter_mut().filter(|sample| sample.positions.is_none()) {
            let found = sample.rests_on.checked_sub(first).and_then(|place| decoded.get(place));
            sample.positions = found.map(|(_, positions)| positions.clone());
        }
    }

    /// The trial of a waiting sample, with the offsets of its taps: the positions of the resolved samples beside it.
    fn trial(&self, place: usize) -> Option<(Trial<'_>, [i32; 2])> {
        let sample = &self.waiting[place];
        let own = sample.positions.as_ref()?;
        let tap = |other: usize| {
            let other = self.waiting.get(other)?;
            let positions = other.positions.as_ref().filter(|it| it.topology == own.topology)?;
            Some((other.rests_on.wrapping_sub(sample.rests_on) as i32, positions))
        };
        let [before, after] = [place.wrapping_sub(1), place + 1].map(|other| tap(other).unwrap_or((0, own)));
        let around = [own, before.1, after.1].map(|positions| points(&positions.values));
        Some((Trial { around, wanted: points(&sample.values), tolerance: self.tolerance }, [before.0, after.0]))
    }

    /// Writes the samples whose neighbours are known, or at the end all. Returns the bytes of their source.
    pub fn advance(&mut self, is_end: bool, chunks: &mut ChunkWriter<impl Write>) -> Result<u64> {
        let resolved = self.waiting.iter().take_while(|sample| sample.positions.is_some()).count();
        let ready = usize::from(self.latest.is_some())..resolved.saturating_sub(usize::from(!is_end));
        if ready.is_empty() {
            return Ok(0);
        }

        let mut latest = self.latest;
        let mut chosen = Vec::new();
        for place in ready.clone() {
            let (trial, offsets) = self.trial(place).expect("it has been resolved");
            let derivation = trial.improve(latest.filter(|it| it.offsets == offsets), offsets);
            latest = Some(derivation);
            chosen.push((&self.waiting[place], trial, derivation));
        }
        let coded: Vec<_> =
            chosen.par_iter().map(|(sample, trial, derivation)| code(sample, trial, derivation)).collect();

        let mut bytes = 0;
        for (place, coded) in ready.clone().zip(coded) {
            let (payload, deviation, totals) = coded?;
            let derivation = Some(chunks.write(Tag::Differences, &payload)?);
            let Sample { take, values, .. } = &self.waiting[place];
            match self.runs.last_mut().filter(|run| (run.end(), run.derivation) == (*take, derivation)) {
                Some(run) => run.samples += 1,
                None => self.runs.push(Copies {
                    first: *take,
                    samples: 1,
                    original: self.positions,
                    slice: None,
                    derivation,
                }),
            }
            self.deviation = self.deviation.merge(deviation);
            self.totals.add(totals);
            bytes += size_of_val(&**values) as u64;
        }
        self.latest = latest;
        self.waiting.drain(..ready.end - 1);
        Ok(bytes)
    }
}

/// A sample's payload, once what that decodes to has passed the check.
fn code(sample: &Sample, trial: &Trial, derivation: &Derivation) -> Result<(Vec<u8>, Deviation, Totals)> {
    let payload = derivation.write(trial.around, trial.wanted, trial.tolerance);
    let mut reader = Reader(&payload);
    let decoded = Derivation::read(&mut reader)?.decode(trial.around, reader.0)?;
    let deviation = Deviation::of_errors(&sample.values, decoded.as_flattened(), 3, sample.time);
    let Deviation { worst, time, vertex, .. } = deviation;
    ensure!(worst <= trial.tolerance, Corrupt, "velocity {vertex} of frame {time} decodes {worst} from its source");
    Ok((payload, deviation, Totals::of(&sample.values, 3)))
}
