//! Format 1's entropy contexts, in single unfused `f32` operations.

use fearless_simd::prelude::*;

use crate::coding::contexts::{CEILING, CONTEXTS, ContextModel, INFORMANTS};
use crate::math::lanes::{Floats, Ints, Lanes};

/// Added to every magnitude in a running mean, so that a few zeros prove little.
const FLOOR: f32 = 0.0625;

/// Running means over the earlier components: the row's own, and its informants'.
pub struct FloatMeans<S: Simd> {
    own: Floats<S>,
    theirs: Floats<S>,
}

impl<S: Simd> FloatMeans<S> {
    /// The informants' mean.
    #[inline(always)]
    fn mean(&self, nearby: &Lanes) -> Floats<S> {
        Ints::simd_from(self.own.token(), *nearby).to_float::<Floats<S>>() * (1.0 / INFORMANTS as f32)
    }
}

impl<S: Simd> ContextModel<S> for FloatMeans<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { own: FLOOR.simd_into(simd), theirs: FLOOR.simd_into(simd) }
    }

    #[inline(always)]
    fn context(&self, nearby: &Lanes) -> Ints<S> {
        // Bits are nearly a logarithm, so this is nearly the root of the ratio.
        let half = (self.own.bitcast::<Ints<S>>() - self.theirs.bitcast::<Ints<S>>()) >> 1;
        let expected = self.mean(nearby) * (half + 1.0f32.to_bits() as i32).bitcast::<Floats<S>>() + self.own;
        let half_octaves = (expected.bitcast::<Ints<S>>() >> 22) - (FLOOR.to_bits() >> 22) as i32;
        half_octaves.min(CONTEXTS as i32 - 1)
    }

    #[inline(always)]
    fn update(&mut self, nearby: &Lanes, symbols: Ints<S>) {
        let size: Floats<S> = symbols.unsigned_abs().min(CEILING).bitcast::<Ints<S>>().to_float();
        self.own = self.own * 0.875 + (size + FLOOR) * 0.125;
        self.theirs = self.theirs * 0.875 + (self.mean(nearby) + FLOOR) * 0.125;
    }
}
