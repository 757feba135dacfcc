//! Vectors of wrapping 32-bit integers, one frame to a lane, and the orthonormal axes that two tangents span.

use std::ops::{Add, BitAnd, Mul, Shr, Sub};

use fearless_simd::prelude::*;

use crate::math::lanes::{Floats, Ints, Words};

/// The fraction bits of an axis.
pub const AXIS_BITS: u32 = 15;
/// Less half the bits of a float x, these are the bits of 2^23 / sqrt(x), to within 3.5%.
pub const ROOT_SEED: i32 = 0x6ab7_59df;

#[derive(Clone, Copy)]
pub(super) struct Vector<S: Simd>(pub [Ints<S>; 3]);

macro_rules! by_channel {
    ($trait:ident $method:ident $other:ty, $rhs:ident => $parts:expr) => {
        impl<S: Simd> $trait<$other> for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $rhs: $other) -> Self {
                let [a, b, c] = self.0;
                let [x, y, z] = $parts;
                Self([a.$method(x), b.$method(y), c.$method(z)])
            }
        }
    };
}

by_channel!(Add add Self, other => other.0);
by_channel!(Sub sub Self, other => other.0);
by_channel!(Add add i32, other => [other; 3]);
by_channel!(Mul mul i32, other => [other; 3]);
by_channel!(Mul mul Ints<S>, other => [other; 3]);
by_channel!(BitAnd bitand i32, other => [other; 3]);
by_channel!(Shr shr u32, other => [other; 3]);

/// `value * factor`, rounded to `BITS` fewer bits. It is exact where the product itself would overflow.
#[inline(always)]
pub(super) fn scale<S: Simd, const BITS: u32>(value: Ints<S>, factor: Ints<S>) -> Ints<S> {
    (value >> BITS) * factor + (((value & ((1 << BITS) - 1)) * factor + (1 << BITS >> 1)) >> BITS)
}

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn splat(simd: S, [x, y, z]: [i32; 3]) -> Self {
        Self([x.simd_into(simd), y.simd_into(simd), z.simd_into(simd)])
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> Ints<S> {
        self.0[0] * other.0[0] + self.0[1] * other.0[1] + self.0[2] * other.0[2]
    }

    /// The move along this axis by an amount of grid units.
    #[inline(always)]
    pub fn times(self, amount: Ints<S>) -> Self {
        let [x, y, z] = self.0;
        Self([scale::<S, AXIS_BITS>(amount, x), scale::<S, AXIS_BITS>(amount, y), scale::<S, AXIS_BITS>(amount, z)])
    }

    /// The amount along this axis that comes nearest to an offset. It only chooses symbols, so it is in floats.
    #[inline(always)]
    pub fn amount_of(self, offset: Self) -> Floats<S> {
        let mut product = Floats::splat(self.0[0].token(), 0.0);
        for channel in 0..3 {
            product += self.0[channel].to_float::<Floats<S>>() * offset.0[channel].to_float::<Floats<S>>();
        }
        // The axis is only nearly of unit length, and large amounts would show that.
        product / self.dot(self).to_float::<Floats<S>>() * (1 << AXIS_BITS) as f32
    }

    #[inline(always)]
    fn cross(self, other: Self) -> Self {
        let [a, b, c] = self.0;
        let [x, y, z] = other.0;
        Self([b * z - c * y, c * x - a * z, a * y - b * x])
    }

    #[inline(always)]
    fn rounded(self) -> Self {
        (self + (1 << AXIS_BITS >> 1)) >> AXIS_BITS
    }

    /// The same direction, scaled by a power of two so that its largest channel just fills an `i16`.
    #[inline(always)]
    fn leading_bits(self) -> Self {
        let [x, y, z] = self.0;
        let sizes = (x ^ (x >> 31)) | (y ^ (y >> 31)) | (z ^ (z >> 31)) | 1;
        // With no two set bits adjacent, the float cannot round up to the next power of two.
        let exponent = (sizes & !(sizes >> 1)).to_float::<Floats<S>>().bitcast::<Ints<S>>() >> 23;
        let factor = ((-exponent + (2 * 127 + 30)) << 23).bitcast::<Floats<S>>().to_int::<Ints<S>>();
        (self * factor) >> 16
    }

    /// The axis along some [`leading_bits`](Self::leading_bits).
    #[inline(always)]
    fn unit(self) -> Self {
        // The square may need all 32 bits. What is left of it converts to a float exactly.
        let square = (self.dot(self).bitcast::<Words<S>>() >> 14).bitcast::<Ints<S>>().max(1);
        let seed = -(square.to_float::<Floats<S>>().bitcast::<Ints<S>>() >> 1) + ROOT_SEED;
        // Newton's method takes this to 2^30 over the length.
        let mut inverse = seed.bitcast::<Floats<S>>().to_int::<Ints<S>>();
        for _ in 0..2 {
            let length = ((square * inverse).bitcast::<Words<S>>() >> 16).bitcast::<Ints<S>>();
            let error = (-(length * inverse) + (1 << 30)) >> 15;
            inverse += (inverse * error) >> 16;
        }
        (self * inverse).rounded()
    }

    /// This, but `other` in the lanes where `test` is 0.
    #[inline(always)]
    fn unless_zero(self, test: Ints<S>, other: [i32; 3]) -> Self {
        let [a, b, c] = self.0;
        let [x, y, z] = Self::splat(test.token(), other).0;
        let is_zero = test.simd_eq(0);
        Self([is_zero.select(x, a), is_zero.select(y, b), is_zero.select(z, c)])
    }
}

/// The normal of two tangents and the first of them, both of any length. The normal is 0 where they span nothing.
#[inline(always)]
pub(super) fn directions<S: Simd>([first, second]: [Vector<S>; 2]) -> [Vector<S>; 2] {
    let first = first.leading_bits();
    [first.cross(second.leading_bits()), first]
}

/// The unit vectors along those [`directions`], and a third. They are the world's where there is no normal.
#[inline(always)]
pub(super) fn axes<S: Simd>([normal, first]: [Vector<S>; 2]) -> [Vector<S>; 3] {
    let area = normal.0[0] | normal.0[1] | normal.0[2];
    let normal = normal.leading_bits().unit().unless_zero(area, [0, 0, 1 << AXIS_BITS]);
    let along = first.unit().unless_zero(area, [1 << AXIS_BITS, 0, 0]);
    [normal, along, normal.cross(along).rounded()]
}
