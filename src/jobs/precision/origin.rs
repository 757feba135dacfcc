//! Origins for positions that lie far from 0, and a source whose positions are taken from them.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Result;
use crate::math::rounding::{distance, narrow, narrowing_error, widen_all};
use crate::math::{power_of_two, spread};
use crate::scene::{Breakpoints, Frame, Scene, Source, Value};

pub type Origin = [f64; 3];

/// The elements of a frame that stand for all.
const SAMPLED: usize = 256;
/// Frames looked at, if the first, the middle and the last lack an object.
const SEARCHED: usize = 16;
/// Within so many radii of a point, an origin of its own would gain an object few bits.
const NEAR: f64 = 8.0;
/// An object with no extent counts as this share of its distance.
const LEAST_RADIUS: f64 = 1e-9;

/// Where the ordinary vertices of an object lie.
#[derive(Clone, Copy)]
struct Cloud {
    centre: [f64; 3],
    /// The median distance from the centre.
    radius: f64,
}

/// The lower of the middle ones.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// A few finite elements, evenly spaced.
pub fn sample(numbers: &[f64], channels: usize) -> Vec<f64> {
    let count = numbers.len() / channels;
    let taken = count.min(SAMPLED);
    let elements = (0..taken).map(|step| &numbers[step * count / taken * channels..][..channels]);
    elements.filter(|element| element.iter().all(|number| number.is_finite())).flatten().copied().collect()
}

impl Cloud {
    fn of(numbers: &[f64]) -> Option<Self> {
        let mut points = sample(numbers, 3).as_chunks::<3>().0.to_vec();
        // Parked particles and a scanner's misses share one place, and count once.
        points.sort_unstable_by_key(|point| point.map(f64::to_bits));
        points.dedup();
        let centre = centre(&points)?;
        let radius = median(points.iter().map(|point| distance(point, &centre)).collect())?;
        Some(Self { centre, radius })
    }

    fn typical(frames: &[Self]) -> Option<Self> {
        let centre = centre(&Vec::from_iter(frames.iter().map(|frame| frame.centre)))?;
        let radius = median(frames.iter().map(|frame| frame.radius).collect())?;
        Some(Self { centre, radius: radius.max(LEAST_RADIUS * distance(&centre, &[0.0; 3])) })
    }

    fn is_near(&self, point: [f64; 3]) -> bool {
        distance(&self.centre, &point) <= NEAR * self.radius
    }

    /// A point beside its centre with few bits, so that subtracting it is exact.
    fn origin(&self) -> Origin {
        let step = power_of_two(self.radius.log2().floor() as i32 - 1);
        self.centre.map(|part| (part / step).round() * step + 0.0)
    }
}

fn centre(points: &[[f64; 3]]) -> Option<[f64; 3]> {
    let axis = |axis: usize| median(points.iter().map(|point| point[axis]).collect());
    Some([axis(0)?, axis(1)?, axis(2)?])
}

/// The values of positions as they are coded from an origin.
pub fn subtract(numbers: &[f64], origin: Origin) -> Arc<[f32]> {
    numbers.iter().enumerate().map(|(at, number)| narrow(number - origin[at % 3])).collect()
}

/// The numbers that coded values stand for.
pub fn add(values: &[f32], origin: Option<Origin>) -> Vec<f64> {
    let origin = origin.unwrap_or_default();
    // Adding 0 would lose the sign of -0.
    let add = |value: f64, part: f64| if part == 0.0 { value } else { value + part };
    values.iter().enumerate().map(|(at, &value)| add(value.into(), origin[at % 3])).collect()
}

/// A source whose positions are taken from origins. Its unrounded numbers stay where they were.
pub struct Shifted<'a> {
    source: &'a mut (dyn Source + Send),
    /// For each property.
    pub origins: Vec<Option<Origin>>,
    /// For each shifted property, its numbers in the frame read last.
    latest: HashMap<usize, Arc<[f64]>>,
}

impl<'a> Shifted<'a> {
    /// With an origin for each property, or none.
    pub fn by(source: &'a mut (dyn Source + Send), origins: Vec<Option<Origin>>) -> Self {
        Self { latest: HashMap::new(), source, origins }
    }

    /// With an origin for all positions that lie far out and are rounded there. It follows from the whole source.
    pub fn to_centres(source: &'a mut (dyn Source + Send)) -> Self {
        let mut origins = vec![None; source.scene().properties.len()];
        let mut known = Vec::<Origin>::new();
        for (property, cloud) in clouds(source).into_iter().filter(|(_, cloud)| !cloud.is_near([0.0; 3])) {
            // Objects that touch must round their common vertices alike.
            let shared = known.iter().copied().find(|&origin| cloud.is_near(origin));
            if shared.is_none() {
                known.push(cloud.origin());
            }
            origins[property] = shared.or(known.last().copied());
        }
        Self::by(source, origins)
    }
}

/// The properties of the positions that `f32` does not hold, each with where they lie.
fn clouds(source: &mut dyn Source) -> Vec<(usize, Cloud)> {
    let positions = source.scene().positions().into_iter().flatten();
    let positions = Vec::from_iter(positions.filter(|&property| source.rounds(property)));
    let frames = Vec::from_iter(0..source.times().len());
    let mut usual = Vec::from_iter([frames.last(), frames.get(frames.len() / 2), frames.first()].into_iter().flatten());
    usual.dedup();

    let mut found = vec![Vec::new(); positions.len()];
    let mut is_rounded = vec![false; positions.len()];
    for (step, index) in usual.iter().copied().copied().chain(spread(&frames, SEARCHED)).enumerate() {
        if positions.is_empty() || (step >= usual.len() && !found.iter().any(Vec::is_empty)) {
            break;
        }
        // A broken frame is reported later, if it is among those to compress.
        if source.frame(index).is_err() {
            continue;
        }
        for (slot, &property) in positions.iter().enumerate() {
            let numbers = source.unrounded(property).unwrap_or_default();
            is_rounded[slot] |= narrowing_error(&numbers) > 0.0;
            found[slot].extend(Cloud::of(&numbers));
        }
    }
    let rounded = (0..positions.len()).filter(|&slot| is_rounded[slot]);
    rounded.filter_map(|slot| Some((positions[slot], Cloud::typical(&found[slot])?))).collect()
}

impl Source for Shifted<'_> {
    fn scene(&self) -> &Scene {
        self.source.scene()
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.origins.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let mut samples = self.source.samples(index, properties)?;
        self.latest = HashMap::new();
        for (&property, value) in properties.iter().zip(&mut samples) {
            if let (Some(Value::Vertices(sample)), Some(origin)) = (value, self.origins[property]) {
                let numbers = self.source.unrounded(property).unwrap_or_else(|| widen_all(&sample.values));
                sample.values = subtract(&numbers, origin);
                self.latest.insert(property, numbers);
            }
        }
        Ok(samples)
    }

    fn keys(&self, property: usize) -> &[usize] {
        self.source.keys(property)
    }

    fn breakpoints(&self, property: usize) -> Breakpoints {
        self.source.breakpoints(property)
    }

    fn rounds(&self, property: usize) -> bool {
        self.source.rounds(property)
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        self.latest.get(&property).cloned().or_else(|| self.source.unrounded(property))
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
