//! Positions on their way to world space, before `f32` rounds them there.

use std::sync::Arc;

use crate::math::rounding::widen_all;
use crate::scene::Affine;

/// A sample of positions, with its map into world space.
#[derive(Clone)]
pub(crate) struct Located {
    pub values: Arc<[f32]>,
    /// What the values are rounded from.
    pub unrounded: Option<Arc<[f64]>>,
    pub map: Affine,
}

impl Located {
    /// Whether its values in world space are rounded from other numbers.
    pub fn is_rounded(&self) -> bool {
        self.unrounded.is_some() || self.map != Affine::IDENTITY
    }

    /// Its numbers in world space.
    pub fn world(&self) -> Arc<[f64]> {
        let numbers = self.unrounded.clone().unwrap_or_else(|| widen_all(&self.values));
        if self.map == Affine::IDENTITY {
            return numbers;
        }
        numbers.as_chunks().0.iter().flat_map(|&point| self.map.point(point)).collect()
    }
}
