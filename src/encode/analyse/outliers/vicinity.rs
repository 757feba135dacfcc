//! The cube in which the ordinary samples of a window lie. Up to three quarters of all may lie anywhere else.

use crate::backend::cpu::Frames;
use crate::coding::patches::Sample;
use crate::math::{lanes, spread};
use crate::metrics::Bounds;

const SAMPLES: usize = 512;
/// The samples that are tried as the centre.
const CENTRES: usize = 12;
/// The radius, over that of the smallest cube that has a quarter of the samples. A sheet or a rod fits with room to spare.
const MARGIN: f32 = 8.0;
/// A jump of fewer tolerances than this takes few bits, however small the mesh.
const LEAST_RADIUS: f64 = 1000.0;

pub struct Vicinity {
    centre: Sample,
    pub radius: f32,
}

impl Vicinity {
    pub fn of(source: Frames, tolerance: f64) -> Self {
        let samples = distinct_samples(source);
        let around = |centre: Sample| {
            let cube = Self { centre, radius: 0.0 };
            let mut distances: Vec<f32> = samples.iter().map(|sample| cube.distance(sample)).collect();
            let quartile = samples.len().div_ceil(4).min(samples.len() - 1);
            Self { centre, radius: *distances.select_nth_unstable_by(quartile, f32::total_cmp).1 }
        };
        let cubes = spread(&samples, CENTRES).into_iter().map(around);
        let Self { centre, radius } = cubes.min_by(|a, b| a.radius.total_cmp(&b.radius)).expect("there are samples");
        Self { centre, radius: (MARGIN * radius).max((LEAST_RADIUS * tolerance) as f32) }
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
        // Steps of the golden ratio do not fall into line with the rows of a grid.
        let fraction = u64::from((number as u32).wrapping_mul(0x9e37_79b9));
        let vertex = (fraction * source.shape.vertices as u64) >> 32;
        let values = source.get(vertex as u32, number * source.shape.frames / SAMPLES);
        lanes(|channel| values.get(channel).copied().unwrap_or(0.0))
    };
    let mut samples: Vec<Sample> = (0..SAMPLES).map(sample).collect();
    samples.sort_unstable_by_key(|sample| sample.map(f32::to_bits));
    samples.dedup();
    samples
}
