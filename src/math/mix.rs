//! A share of the way between two floats. It rounds only in integers, so a shader can give the same bits.

use super::simd;

/// Shares are in parts of 2 to this power.
pub const MIX_BITS: u32 = 30;
/// The integers have this many bits after the larger value's first.
pub const MIX_PLACES: u32 = 29;

/// A share from 0 to 1, as [`mix`] takes it.
pub fn parts(share: f64) -> i32 {
    (share * f64::from(1 << MIX_BITS)).round() as i32
}

/// Both values are finite.
#[inline(always)]
pub fn mix(from: f32, to: f32, parts: i32) -> f32 {
    let exponent = (from.abs().to_bits().max(to.abs().to_bits()) >> 23).max(MIX_PLACES + 1) - MIX_PLACES;
    let (unit, scale) = (f32::from_bits(exponent << 23), f32::from_bits((254 - exponent) << 23));
    let (start, end) = ((from * scale) as i32, (to * scale) as i32);
    let change = (i64::from(end - start) * i64::from(parts) + (1 << MIX_BITS >> 1)) >> MIX_BITS;
    if from.to_bits() == to.to_bits() { from } else { (start + change as i32) as f32 * unit }
}

simd! {
    pub fn mix_all(from: &[f32], to: &[f32], parts: i32, out: &mut [f32]) {
        for ((out, &from), &to) in out.iter_mut().zip(from).zip(to) {
            *out = mix(from, to, parts);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn a_mix_is_within_a_rounding_at_any_scale() {
        let mut random = Random(2);
        for round in 0..200_000 {
            let (from, other) = (random.bits() as u32, random.bits() as u32);
            let [from, to] = [from, from ^ other >> (round % 32)].map(f32::from_bits);
            let (share, larger) = (random.signed().abs(), f64::from(from.abs().max(to.abs())));
            if from.is_finite() && to.is_finite() {
                let wanted = f64::from(from) + (f64::from(to) - f64::from(from)) * share;
                let miss = (f64::from(mix(from, to, parts(share))) - wanted).abs();
                assert!(miss <= 0.54 * larger * f64::from(f32::EPSILON) + 2e-38, "{from} {to} {share}");
            }
        }
        assert_eq!(mix(-0.0, -0.0, 9).to_bits(), (-0.0f32).to_bits());
        assert_eq!(mix(f32::MAX, f32::MIN, parts(0.5)), 0.0);
    }
}
