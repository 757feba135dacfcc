//! Three-dimensional vectors, a register's worth at a time.

use std::ops::{Add, Mul, Sub};

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::lanes::HALF;

/// One number in each lane.
pub type Scalar<S> = f32x8<S>;
/// A [`Vector`] as it lies in memory.
pub type Stored = [[f32; HALF]; 3];

/// One vector in each lane.
#[derive(Clone, Copy)]
pub struct Vector<S: Simd>(pub [Scalar<S>; 3]);

macro_rules! by_axis {
    ($trait:ident $method:ident $other:ty, $rhs:ident => $parts:expr) => {
        impl<S: Simd> $trait<$other> for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $rhs: $other) -> Self {
                let ([a, b, c], [x, y, z]) = (self.0, $parts);
                Self([a.$method(x), b.$method(y), c.$method(z)])
            }
        }
    };
}

by_axis!(Add add Self, other => other.0);
by_axis!(Sub sub Self, other => other.0);
by_axis!(Mul mul Scalar<S>, other => [other; 3]);
by_axis!(Mul mul f32, other => [other; 3]);

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn splat(simd: S, [x, y, z]: [f32; 3]) -> Self {
        Self([x.simd_into(simd), y.simd_into(simd), z.simd_into(simd)])
    }

    #[inline(always)]
    pub fn load(simd: S, [x, y, z]: &Stored) -> Self {
        Self([(*x).simd_into(simd), (*y).simd_into(simd), (*z).simd_into(simd)])
    }

    #[inline(always)]
    pub fn stored(self) -> Stored {
        [*self.0[0], *self.0[1], *self.0[2]]
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> Scalar<S> {
        self.0[0] * other.0[0] + self.0[1] * other.0[1] + self.0[2] * other.0[2]
    }

    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        Self([b * z - c * y, c * x - a * z, a * y - b * x])
    }

    /// This in the lanes where `test` is above `limit`, and `other` in the rest.
    #[inline(always)]
    pub fn if_above(self, test: Scalar<S>, limit: f32, other: [f32; 3]) -> Self {
        let ([a, b, c], [x, y, z], holds) = (self.0, Self::splat(test.token(), other).0, test.simd_gt(limit));
        Self([holds.select(a, x), holds.select(b, y), holds.select(c, z)])
    }
}
