//! Boxes along the axes, as `.selfBnds` and `.childBnds` hold them.

use std::array::from_fn;

use super::pod::pack;
use crate::io::exchange::tight_box;

/// The low corner, then the high one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds(pub [f64; 6]);

impl Bounds {
    /// What Alembic writes for no points, and exporters for a box that they did not compute.
    pub const EMPTY: Self = Self([f64::MAX, f64::MAX, f64::MAX, f64::MIN, f64::MIN, f64::MIN]);

    /// The tight box.
    pub fn around(points: impl Iterator<Item = [f64; 3]>) -> Self {
        points.fold(Self::EMPTY, |bounds, [x, y, z]| bounds.with(&Self([x, y, z, x, y, z]), 0.0))
    }

    /// The same around positions.
    pub fn of(positions: &[f32]) -> Self {
        let sides = tight_box(positions);
        // At the ends of `f32`, a side may stand for no point at all.
        let is_ordinary = sides.iter().all(|side| side.abs() < f32::MAX);
        if is_ordinary { Self(sides.map(f64::from)) } else { Self::around(points(positions)) }
    }

    /// Moves out each side that the other box passes by more than `slack`.
    pub fn with(mut self, other: &Self, slack: f64) -> Self {
        for (low, high) in [(0, 3), (1, 4), (2, 5)] {
            if other.0[low] < self.0[low] - slack {
                self.0[low] = other.0[low];
            }
            if other.0[high] > self.0[high] + slack {
                self.0[high] = other.0[high];
            }
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        !(0..3).all(|axis| self.0[axis] <= self.0[axis + 3])
    }

    pub fn corners(&self) -> impl Iterator<Item = [f64; 3]> {
        (0..8).map(|corner| from_fn(|axis| self.0[axis + 3 * (corner >> axis & 1)]))
    }

    pub fn bytes(&self) -> Vec<u8> {
        pack(&self.0, f64::to_le_bytes)
    }
}

pub fn points(positions: &[f32]) -> impl Iterator<Item = [f64; 3]> {
    positions.as_chunks().0.iter().map(|&[x, y, z]| [x.into(), y.into(), z.into()])
}
