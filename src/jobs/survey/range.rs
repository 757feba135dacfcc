//! What the surveyed frames of one vertex property hold, without their outliers.

use std::sync::Arc;

use super::ordinary::{self, Cube, Nature};
use crate::math::{magnitude, spread};
use crate::metrics::{Bounds, spacing};
use crate::scene::Vertices;

/// The vertices from which a quartile is taken.
const RANKED: usize = 1024;
/// A frame is an outlier if it is this many times as large as the median frame, or as far out.
pub const BLOWN_UP: f64 = 10.0;
/// So are all that lie this many times as far out as two others, however many they are.
const PARKED: f32 = 100.0;
/// A frame that spans fewer `f32` spacings than this shows rounding, and no size.
const RESOLVED: f64 = 16.0;

/// The ordinary values of a vertex property in the surveyed frames.
#[derive(Clone, Default)]
pub struct Range {
    /// The length of the widest channel's range.
    pub width: f64,
    /// The largest magnitude without each frame's largest quarter.
    pub magnitude: f32,
    pub has_fractions: bool,
    pub has_non_finite: bool,
}

/// The ordinary values of one sample.
#[derive(Clone)]
pub struct Extent {
    pub bounds: Bounds,
    /// `None` if it has no outliers.
    pub cube: Option<Cube>,
    /// The upper quartile.
    magnitude: f32,
    has_fractions: bool,
    /// Whether all values are at the ends of the bounds, as in a uniform attribute with a marker.
    is_hollow: bool,
}

impl Extent {
    /// It comes with those values. The sample must be finite, and have some.
    pub fn of(sample: &Vertices, channels: usize, nature: Nature) -> (Self, Arc<[f32]>) {
        let whole = Bounds::of(&sample.values, channels);
        let cube = Cube::of_frame(&sample.values, &whole, nature);
        let values = cube.as_ref().map_or_else(|| Arc::clone(&sample.values), |cube| cube.keep(&sample.values));
        let bounds = if cube.is_some() { Bounds::of(&values, channels) } else { whole };

        let ranked = spread(&Vec::from_iter(values.chunks(channels)), RANKED);
        let mut magnitudes: Vec<f32> = ranked.into_iter().map(magnitude).collect();
        magnitudes.sort_by(f32::total_cmp);
        let magnitude = magnitudes[(magnitudes.len() - 1) * 3 / 4];
        let has_fractions = values.iter().any(|value| value.fract() != 0.0);
        let mut with_ends = values.iter().zip(bounds.0.iter().cycle());
        let is_hollow = with_ends.all(|(value, (low, high))| value == low || value == high);
        (Self { bounds, cube, magnitude, has_fractions, is_hollow }, values)
    }

    /// Boxes that its values fill.
    fn boxes(&self) -> Vec<Bounds> {
        let at = |corner: Vec<f32>| Bounds::of(&corner, corner.len());
        if self.is_hollow { ordinary::corners(&self.bounds).map(at).into() } else { vec![self.bounds.clone()] }
    }

    /// Whether `f32` can tell its size.
    pub fn is_resolved(&self) -> bool {
        self.bounds.size() > RESOLVED * spacing(self.magnitude)
    }
}

impl Range {
    pub fn of(extents: &[&Extent], has_non_finite: bool) -> Self {
        let boxes: Vec<Bounds> = extents.iter().flat_map(|extent| extent.boxes()).collect();
        Self {
            width: ordinary::around(&boxes).map_or(0.0, |bounds| bounds.widest()),
            magnitude: largest_ordinary(extents.iter().map(|extent| extent.magnitude).collect()),
            has_fractions: extents.iter().any(|extent| extent.has_fractions),
            has_non_finite,
        }
    }
}

/// The most that an ordinary frame may measure, given what all do. Those that measure 0 do not count.
pub fn ordinary_limit(measures: impl Iterator<Item = f64>) -> f64 {
    let mut measures: Vec<f64> = measures.filter(|&measure| measure > 0.0).collect();
    let Some(last) = measures.len().checked_sub(1) else { return 0.0 };
    BLOWN_UP * *measures.select_nth_unstable_by(last / 2, f64::total_cmp).1
}

/// The largest magnitude among the frames that are not far away.
fn largest_ordinary(mut magnitudes: Vec<f32>) -> f32 {
    let limit = ordinary_limit(magnitudes.iter().map(|&magnitude| magnitude.into()));
    magnitudes.retain(|&magnitude| magnitude > 0.0 && f64::from(magnitude) <= limit);
    magnitudes.sort_by(f32::total_cmp);
    let before_gap = magnitudes.windows(2).skip(1).find(|pair| pair[1] > PARKED * pair[0]).map(|pair| pair[0]);
    before_gap.or(magnitudes.last().copied()).unwrap_or(0.0)
}
