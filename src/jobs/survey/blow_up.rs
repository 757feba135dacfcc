//! Whether an object that becomes many times larger has grown, or has blown up and stayed so.
//!
//! A few large frames are outliers in any case. This is for a simulation that failed early, so that most frames are.

use super::range::{BLOWN_UP, Extent, ordinary_limit};
use crate::metrics::distance;
use crate::scene::Vertices;

/// The links between vertices that are compared.
const LINKS: usize = 256;
/// A mesh is scrambled if its edges have grown this many times as much as its size.
const SCRAMBLED: f64 = 3.0;
/// A shape is kept if the quartiles of its links' growth are within this factor.
const SAME_SHAPE: f64 = 1.5;
/// Motion is noise if the median vertex crosses this share of the size from one frame to the next.
const NOISE: f64 = 0.1;
/// A size has lasted if the next surveyed frame's is within this factor.
const STEADY: f64 = 2.0;
/// Nothing that has had a steady size grows this much, however slowly.
const RUNAWAY: f64 = 1000.0;

/// An object's first frame with a size, and a much larger one that is no outlier among the others.
pub struct Suspicion {
    /// Those two, and the frame before the larger.
    pub frames: [usize; 3],
    first_size: f64,
    growth: f64,
    /// Whether the first size lasted, and then gave way all at once or without end.
    is_sudden: bool,
}

impl Suspicion {
    /// `extents` has the surveyed frames in order.
    pub fn of(extents: &[(usize, Extent)]) -> Option<Self> {
        let resolved = extents.iter().filter(|(_, extent)| extent.is_resolved());
        let sizes: Vec<(usize, f64)> = resolved.map(|(frame, extent)| (*frame, extent.bounds.size())).collect();
        let limit = ordinary_limit(sizes.iter().map(|&(_, size)| size));
        let &(first, first_size) = sizes.first()?;
        let ordinary = sizes.iter().filter(|&&(_, size)| size <= limit);
        let &(largest, largest_size) = ordinary.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let growth = largest_size / first_size;
        if growth <= BLOWN_UP {
            return None;
        }

        let has_lasted = sizes[1].1 < STEADY * first_size;
        let jumps = sizes.windows(2).any(|pair| pair[1].1 > BLOWN_UP * pair[0].1);
        let runs_away = sizes.iter().any(|&(_, size)| size > RUNAWAY * first_size);
        Some(Self {
            frames: [first, largest, largest - 1],
            first_size,
            growth,
            is_sudden: has_lasted && (jumps || runs_away),
        })
    }

    /// The most that a sound frame measures, if the object has blown up. The samples are those of its frames.
    pub fn limit(&self, first: &Vertices, largest: &Vertices, before: Option<&Vertices>) -> Option<f64> {
        // Points have no edges to show a blow-up, and it may come before any size has lasted.
        let step = before.and_then(|before| median_step(before, largest));
        let is_noise = step.is_some_and(|step| step > NOISE * self.growth * self.first_size);
        let has_blown_up = match link_growth(first, largest) {
            Some([low, median, high]) => {
                let is_scrambled = !first.topology.corners().is_empty() && median > SCRAMBLED * self.growth;
                let is_scaled = high < SAME_SHAPE * low && median > STEADY;
                is_scrambled || ((self.is_sudden || is_noise) && !is_scaled)
            }
            None => self.is_sudden,
        };
        has_blown_up.then_some(BLOWN_UP * self.first_size)
    }
}

/// How far the median vertex moves between two samples, if they have the same vertices.
fn median_step(before: &Vertices, after: &Vertices) -> Option<f64> {
    if before.topology != after.topology {
        return None;
    }
    let pairs = before.values.chunks(3).zip(after.values.chunks(3));
    let stride = pairs.len().div_ceil(LINKS);
    let mut steps: Vec<f64> = pairs.step_by(stride).map(|(from, to)| distance(from, to)).collect();
    let middle = steps.len() / 2;
    Some(*steps.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// The quartiles of the factors by which edges have grown, or for points, the ways from one to the next.
fn link_growth(before: &Vertices, after: &Vertices) -> Option<[f64; 3]> {
    let topology = Some(&before.topology).filter(|&topology| *topology == after.topology)?;
    let links: Vec<[u32; 2]> = match topology.corners().len() {
        0 => (1..topology.vertices() as u32).step_by(topology.vertices().div_ceil(LINKS)).map(|b| [b - 1, b]).collect(),
        corners => topology.sides().step_by(corners.div_ceil(LINKS)).collect(),
    };
    let length = |sample: &Vertices, [a, b]: [u32; 2]| {
        let points = sample.values.as_chunks::<3>().0;
        distance(&points[a as usize], &points[b as usize])
    };
    let factors = links.into_iter().map(|link| length(after, link) / length(before, link));
    let mut factors: Vec<f64> = factors.filter(|factor| factor.is_finite()).collect();
    factors.sort_by(f64::total_cmp);
    let last = factors.len().checked_sub(1)?;
    Some([1, 2, 3].map(|quarter| factors[last * quarter / 4]))
}
