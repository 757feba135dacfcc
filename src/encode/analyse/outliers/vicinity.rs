//! The cube in which the ordinary samples of a window lie. Up to three quarters of all may lie anywhere else.

use crate::backend::cpu::Frames;
use crate::coding::patches::Sample;
use crate::math::{lanes, scattered, spread};
use crate::metrics::Bounds;

const SAMPLES: usize = 512;
/// The samples that are tried as the centre.
const CENTRES: usize = 12;
/// The least and the most radius, over that of the smallest cube that has a quarter of the samples.
const MARGINS: [f32; 2] = [8.0, 32.0];
/// Between those, the cube takes in all samples up to a gap of this factor, and half of the gap.
const GAP: f32 = 3.0;
/// A jump of fewer tolerances than this is within the mesh's own size, or takes few bits.
const LEAST_RADIUS: f64 = 10_000.0;

pub struct Vicinity {
    centre: Sample,
    pub radius: f32,
}

impl Vicinity {
    pub fn of(source: Frames, tolerance: f64) -> Self {
        let samples = distinct_samples(source);
        let quartile = samples.len().div_ceil(4).min(samples.len() - 1);
        let around = |centre: Sample| {
            let point = Self { centre, radius: 0.0 };
            let mut distances: Vec<f32> = samples.iter().map(|sample| point.distance(sample)).collect();
            distances.select_nth_unstable_by(quartile, f32::total_cmp);
            (centre, distances)
        };
        let candidates = spread(&samples, CENTRES).into_iter().map(around);
        let densest = candidates.min_by(|a, b| a.1[quartile].total_cmp(&b.1[quartile]));
        let (centre, mut distances) = densest.expect("there are samples");

        let outer = &mut distances[quartile..];
        outer.sort_unstable_by(f32::total_cmp);
        let reach = outer.windows(2).find(|pair| pair[1] > GAP * pair[0]).map_or(outer[outer.len() - 1], |it| it[0]);
        let [least, most] = MARGINS.map(|margin| margin * outer[0]);
        let radius = (reach * GAP / 2.0).clamp(least, most);
        Self { centre, radius: radius.max((LEAST_RADIUS * tolerance) as f32) }
    }

    /// From the centre, along the axis on which it is largest.
    pub fn distance(&self, sample: &[f32]) -> f32 {
        sample.iter().zip(self.centre).fold(0.0, |most, (part, centre)| (part - centre).abs().max(most))
    }

    pub fn holds(&self, bounds: &Bounds) -> bool {
        let mut ends = bounds.0.iter().zip(self.centre);
        ends.all(|(&(low, high), centre)| centre - low <= self.radius && high - centre <= self.radius)
    }
}

/// Samples from all over the window. All that are parked in one place count as one.
fn distinct_samples(source: Frames) -> Vec<Sample> {
    let sample = |number: usize| {
        let vertex = scattered(number, source.shape.vertices);
        let values = source.get(vertex as u32, number * source.shape.frames / SAMPLES);
        lanes(|channel| values.get(channel).copied().unwrap_or(0.0))
    };
    let mut samples: Vec<Sample> = (0..SAMPLES).map(sample).collect();
    samples.sort_unstable_by_key(|sample| sample.map(f32::to_bits));
    samples.dedup();
    samples
}
