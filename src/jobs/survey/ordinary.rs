//! Tells a frame's ordinary values from its outliers: parked particles, stray points and "no value" markers.
//!
//! Outliers lie beyond a wide gap. Where it is unclear whether some values are such, they count as outliers, since that
//! only makes a tolerance finer.

use std::sync::Arc;

use crate::math::{magnitude, spread};
use crate::metrics::Bounds;

/// The values that are judged, and how many are added from outside their cube.
const SAMPLED: usize = 1024;
const SAMPLED_OUTSIDE: usize = 128;
/// Up to a quarter of the values are outliers if they lie this many times as far out as the rest.
const GAP: f64 = 10.0;
/// More than that must also lie together, and this many times as far.
const WIDE_GAP: f64 = 50.0;
/// In a coarse mesh both are this much wider, since a thin cone or a rod has gaps of its own.
const COARSE: f64 = 20.0;
/// The ordinary values are at least one in so many.
const FEWEST: usize = 16;
/// Values whose distances grow by more than this from the median on thin out by magnitudes, and gaps are natural there.
const THINNING: f64 = 30.0;
/// The cube reaches this many times as far as the ordinary values that were judged.
const MARGIN: f64 = 3.0;

/// What some values are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    Points,
    /// The vertices of a mesh that has few.
    CoarseMesh,
    /// An attribute is often near 0 in most places, so only an empty gap sets values apart.
    Attribute,
}

impl Nature {
    /// A gap's factor for such values.
    fn widen(self, gap: f64) -> f64 {
        if self == Self::CoarseMesh { COARSE * gap } else { gap }
    }
}

/// Where the ordinary values are.
#[derive(Clone)]
pub struct Cube {
    centre: Vec<f32>,
    radius: f64,
}

impl Cube {
    /// `None` if all values are ordinary. Equal ones count once, so that any number may be parked in one place.
    pub fn of_frame(values: &[f32], bounds: &Bounds, nature: Nature) -> Option<Self> {
        let all = values.chunks(bounds.0.len());
        let mut sample = distinct(all.clone().step_by(odd_step(all.len())).collect());
        let mut verdict = judge(&sample, nature);
        if verdict.has_outliers || !verdict.cube.holds_all(bounds) {
            // What the sample has missed may close a gap, or be the only ordinary values.
            let seen = Bounds::of(&sample.concat(), bounds.0.len());
            let is_unseen = |value: &&[f32]| value.iter().zip(&seen.0).any(|(x, (low, high))| x < low || x > high);
            sample.extend(spread(&Vec::from_iter(all.filter(is_unseen)), SAMPLED_OUTSIDE));
            verdict = judge(&distinct(sample), nature);
        }
        Some(verdict.cube).filter(|cube| !cube.holds_all(bounds))
    }

    pub fn holds(&self, value: &[f32]) -> bool {
        distance(value, &self.centre) <= self.radius
    }

    fn holds_all(&self, bounds: &Bounds) -> bool {
        corners(bounds).iter().all(|corner| self.holds(corner))
    }

    /// The values within it.
    pub fn keep(&self, values: &[f32]) -> Arc<[f32]> {
        values.chunks(self.centre.len()).filter(|value| self.holds(value)).flatten().copied().collect()
    }
}

/// The bounds around some boxes, without those that are outliers among them. `None` if there are no boxes.
pub fn around(boxes: &[Bounds]) -> Option<Bounds> {
    let channels = boxes.first()?.0.len();
    // Points along its diagonal show that there is no gap within a box.
    let along = |bounds: &Bounds, share: f32| -> Vec<f32> {
        bounds.0.iter().map(|&(low, high)| ((1.0 - share) * low + share * high).clamp(low, high)).collect()
    };
    let diagonals = boxes.iter().flat_map(|bounds| [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| along(bounds, share)));
    let points: Vec<f32> = diagonals.flatten().collect();
    let verdict = judge(&Vec::from_iter(points.chunks(channels)), Nature::Attribute);
    let ordinary = boxes.iter().filter(|bounds| verdict.cube.holds_all(bounds));
    ordinary.cloned().reduce(Bounds::union).or_else(|| Some(Bounds::around(boxes)))
}

pub fn corners(bounds: &Bounds) -> [Vec<f32>; 2] {
    let (lows, highs) = bounds.0.iter().copied().unzip();
    [lows, highs]
}

/// An odd step does not fall into line with the rows of most grids.
fn odd_step(count: usize) -> usize {
    count.div_ceil(SAMPLED) | 1
}

/// In lexical order.
fn distinct(values: Vec<&[f32]>) -> Vec<&[f32]> {
    // Integers sort several times faster. Adding 0 turns -0 into 0.
    let rank = |part: &f32| match (part + 0.0).to_bits() {
        bits if bits >> 31 == 0 => bits | 1 << 31,
        bits => !bits,
    };
    let key = |value: &[f32]| value.iter().map(rank).fold(0u128, |key, rank| key << 32 | u128::from(rank));
    let mut keyed = Vec::from_iter(values.into_iter().map(|value| (key(value), value)));
    keyed.sort_unstable_by_key(|&(key, _)| key);
    keyed.dedup_by_key(|&mut (key, _)| key);
    keyed.into_iter().map(|(_, value)| value).collect()
}

/// Along the axis on which it is largest.
fn distance(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).abs()).fold(0.0, f64::max)
}

struct Verdict {
    cube: Cube,
    has_outliers: bool,
}

fn judge(values: &[&[f32]], nature: Nature) -> Verdict {
    // Of two groups, the one nearer to the origin needs the finer tolerance.
    let mut by_magnitude =
        Vec::from_iter(values.iter().enumerate().map(|(at, value)| (magnitude(value).to_bits(), at)));
    let centre = values[by_magnitude.select_nth_unstable(values.len() / FEWEST).1.1];
    let mut distances: Vec<f64> = values.iter().map(|value| distance(value, centre)).collect();
    distances.retain(|&distance| distance > 0.0);
    distances.sort_unstable_by_key(|distance| distance.to_bits());
    let cube = |radius: f64| Cube { centre: centre.into(), radius };

    let splits = (distances.len() / FEWEST).max(1)..distances.len();
    let mut groups = splits.map(|count| distances.split_at(count));
    let Some((near, far)) = groups.find(|(near, far)| is_gap(near, far, nature)) else {
        return Verdict { cube: cube(nature.widen(GAP) * distances.last().unwrap_or(&0.0)), has_outliers: false };
    };
    let reach = near[near.len() - 1];
    let depth = far[far.len() * 3 / 4] - far[far.len() / 4];
    if near.len() < far.len() && WIDE_GAP * reach < depth {
        // The near values are the ones in hiding: a speck beside the model.
        let model = values.iter().copied().filter(|value| distance(value, centre) > reach);
        return Verdict { has_outliers: true, ..judge(&Vec::from_iter(model), nature) };
    }
    Verdict { cube: cube(MARGIN * reach), has_outliers: true }
}

/// Whether the `far` distances are those of outliers. All are ascending.
fn is_gap(near: &[f64], far: &[f64], nature: Nature) -> bool {
    let reach = near[near.len() - 1];
    if reach > THINNING * near[near.len() / 2] {
        return false;
    }
    // The centre is a near value too.
    if 3 * far.len() <= near.len() + 1 {
        // A few of many stray points happen to fall into the gap.
        let nearest = if nature == Nature::Attribute { far[0] } else { far[far.len() / 4] };
        return nearest > nature.widen(GAP) * reach;
    }
    far[0] > nature.widen(WIDE_GAP) * reach && far[(far.len() - 1) / 2] <= 2.0 * far[0]
}
