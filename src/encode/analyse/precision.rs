//! From a tolerance to a segment's grid, step and bound.

use crate::backend::Bound;
use crate::coding::grid::{EXPONENT_LIMIT, Grid};
use crate::coding::samples::Shape;
use crate::encode::search::params::Params;
use crate::math::power_of_two;
use crate::metrics::{Bounds, spacing};

/// The grid has at least this many units to a tolerance, where the values' range allows.
const UNITS: f64 = 128.0;
/// Values stay within this many grid units, so that their differences fit an `i32`.
const LARGEST_VALUE: f64 = (1 << 29) as f64;
/// Coefficients stay within this many steps, likewise.
const LARGEST_COEFFICIENT: f64 = (1 << 25) as f64;
/// With a smaller radius there is no room for a correction's quantum.
const LEAST_RADIUS: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Precision {
    pub tolerance: f64,
    pub bound: Bound,
    /// What steps are multiples of, in grid units: the tolerance, unless coefficients would then be too large.
    measure: f64,
}

/// The unit of a tolerance's grid, unless the values' range needs a coarser one.
pub fn finest_unit(tolerance: f64) -> f64 {
    (tolerance / UNITS).log2().floor().exp2()
}

impl Precision {
    /// `None` if the tolerance is too near the spacing of `f32`, or the values too extreme, for any grid.
    pub fn new(tolerance: f64, bounds: &Bounds, shape: Shape) -> Option<Self> {
        let magnitude = f64::from(bounds.magnitude()) + tolerance;
        let longest = bounds.size() * (shape.frames as f64).sqrt();
        let measure = tolerance.max(longest / LARGEST_COEFFICIENT);
        let exponent = (measure / UNITS).log2().floor().max((magnitude / LARGEST_VALUE).log2().ceil());
        if exponent.abs() > EXPONENT_LIMIT.into() {
            return None;
        }
        let (unit, diagonal) = (power_of_two(exponent as i32), (shape.channels as f64).sqrt());
        // On each axis the source rounds to the grid, the result to a float, and a cross-fade to a float again.
        let margin = diagonal * (unit / 2.0 + spacing(magnitude as f32));
        let radius = ((tolerance - margin) / unit).floor();
        // The largest even quantum whose cell fits within the radius.
        let grid = Grid { exponent: exponent as i32, quantum: 2 * (radius / diagonal) as i32 };
        let bound = Bound { grid, radius: radius as i32 };
        (radius >= LEAST_RADIUS).then_some(Self { tolerance, bound, measure: measure / unit })
    }

    /// The full step, in grid units.
    pub fn step(&self, params: Params) -> f64 {
        self.measure * params.step()
    }

    pub fn scale(&self) -> f32 {
        self.bound.grid.scale()
    }
}
