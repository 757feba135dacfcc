//! Vectors of `f64`, a register's worth at a time. Each lane rounds exactly as [`dot`](crate::math::dot),
//! [`cross`](crate::math::cross) and [`unit`](crate::math::unit) do.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use crate::math::lanes;

pub const WIDTH: usize = 8;

/// One number in each lane, and one truth.
pub type Scalar<S> = f64x8<S>;
pub type Mask<S> = mask64x8<S>;

/// One vector in each lane.
#[derive(Clone, Copy)]
pub struct Wide<S: Simd>(pub [Scalar<S>; 3]);

/// Whether a length, which is never negative, is a normal float.
#[inline(always)]
pub fn is_normal<S: Simd>(length: Scalar<S>) -> Mask<S> {
    length.simd_ge(f64::MIN_POSITIVE) & length.simd_le(f64::MAX)
}

impl<S: Simd> Wide<S> {
    #[inline(always)]
    pub fn splat(simd: S, [x, y, z]: [f64; 3]) -> Self {
        Self([Scalar::splat(simd, x), Scalar::splat(simd, y), Scalar::splat(simd, z)])
    }

    /// From each lane's vector.
    #[inline(always)]
    pub fn gather<T: Copy + Into<f64>>(simd: S, vectors: [&[T; 3]; WIDTH]) -> Self {
        let x: [T; WIDTH] = lanes(|lane| vectors[lane][0]);
        let y: [T; WIDTH] = lanes(|lane| vectors[lane][1]);
        let z: [T; WIDTH] = lanes(|lane| vectors[lane][2]);
        Self([
            Scalar::simd_from(simd, lanes(|lane| x[lane].into())),
            Scalar::simd_from(simd, lanes(|lane| y[lane].into())),
            Scalar::simd_from(simd, lanes(|lane| z[lane].into())),
        ])
    }

    /// Each lane's vector.
    #[inline(always)]
    pub fn scattered(self) -> [[f64; 3]; WIDTH] {
        let [x, y, z] = self.0;
        lanes(|lane| [x[lane], y[lane], z[lane]])
    }

    #[inline(always)]
    pub fn plus(self, Self([x, y, z]): Self) -> Self {
        Self([self.0[0] + x, self.0[1] + y, self.0[2] + z])
    }

    #[inline(always)]
    pub fn minus(self, Self([x, y, z]): Self) -> Self {
        Self([self.0[0] - x, self.0[1] - y, self.0[2] - z])
    }

    #[inline(always)]
    pub fn negated(self) -> Self {
        Self([-self.0[0], -self.0[1], -self.0[2]])
    }

    #[inline(always)]
    pub fn times(self, factor: Scalar<S>) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }

    #[inline(always)]
    pub fn over(self, divisor: Scalar<S>) -> Self {
        Self([self.0[0] / divisor, self.0[1] / divisor, self.0[2] / divisor])
    }

    #[inline(always)]
    pub fn dot(self, Self([x, y, z]): Self) -> Scalar<S> {
        self.0[0] * x + self.0[1] * y + self.0[2] * z
    }

    #[inline(always)]
    pub fn cross(self, Self([x, y, z]): Self) -> Self {
        let [a, b, c] = self.0;
        Self([b * z - c * y, c * x - a * z, a * y - b * x])
    }

    /// This in the lanes where something `holds`, and `other` in the rest.
    #[inline(always)]
    pub fn or_else(self, holds: Mask<S>, Self([x, y, z]): Self) -> Self {
        Self([holds.select(self.0[0], x), holds.select(self.0[1], y), holds.select(self.0[2], z)])
    }

    /// Scaled to length 1, or `fallback` where it has no direction.
    #[inline(always)]
    pub fn unit_or(self, fallback: [f64; 3]) -> Self {
        let length = self.dot(self).sqrt();
        self.over(length).or_else(is_normal(length), Self::splat(length.token(), fallback))
    }
}
