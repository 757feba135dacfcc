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

/// The origins so far, in grids that find those near a cloud without looking at all.
#[derive(Default)]
struct Known {
    origins: Vec<Origin>,
    /// By the power of two that is a cell's side. Each is brought up to date when a cloud of its size asks.
    grids: HashMap<i32, Grid>,
}

#[derive(Default)]
struct Grid {
    /// How many of the origins it has.
    count: usize,
    /// Their indices, ascending.
    cells: HashMap<[i64; 3], Vec<usize>>,
}

impl Known {
    /// The earliest origin near a cloud, or else a new one.
    fn origin_for(&mut self, cloud: &Cloud) -> Origin {
        let reach = NEAR * cloud.radius;
        // With cells twice as wide as the reach, it touches two along each axis.
        let level = ((2.0 * reach).log2().ceil() as i32).clamp(-1000, 1000);
        let cell = |point: [f64; 3]| point.map(|part| (part / power_of_two(level)).floor() as i64);
        let grid = self.grids.entry(level).or_default();
        for (index, &origin) in self.origins.iter().enumerate().skip(grid.count) {
            grid.cells.entry(cell(origin)).or_default().push(index);
        }
        grid.count = self.origins.len();

        let ends = [-reach, reach].map(|offset| cell(cloud.centre.map(|part| part + offset)));
        let touched = (0..8).map(|corner: usize| std::array::from_fn(|axis| ends[corner >> axis & 1][axis]));
        let first_near = |indices: &Vec<usize>| indices.iter().copied().find(|&it| cloud.is_near(self.origins[it]));
        let found = touched.filter_map(|cell: [i64; 3]| first_near(grid.cells.get(&cell)?)).min();
        if found.is_none() {
            self.origins.push(cloud.origin());
        }
        self.origins[found.unwrap_or(self.origins.len() - 1)]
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
        let mut known = Known::default();
        for (property, cloud) in clouds(source).into_iter().filter(|(_, cloud)| !cloud.is_near([0.0; 3])) {
            // Objects that touch must round their common vertices alike.
            origins[property] = Some(known.origin_for(&cloud));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn the_grids_find_the_earliest_origin_that_is_near() {
        let mut random = Random(9);
        let mut known = Known::default();
        for _ in 0..1000 {
            let cloud =
                Cloud { centre: [(); 3].map(|()| 300.0 * random.signed()), radius: 4f64.powf(2.0 * random.signed()) };
            let earliest = known.origins.iter().copied().find(|&origin| cloud.is_near(origin));
            assert_eq!(known.origin_for(&cloud), earliest.unwrap_or(cloud.origin()));
        }
        assert!((100..900).contains(&known.origins.len()), "both cases must come up");
    }
}
