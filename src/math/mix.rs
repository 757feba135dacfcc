//! A share of the way between two floats. It rounds only in integers, so a shader can give the same bits.

use fearless_simd::prelude::*;

use super::intrinsics::{even_products, join_products, odd_lanes};
use super::lanes::{LANES, Register, baseline, width};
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
#[inline]
pub fn mix(from: f32, to: f32, parts: i32) -> f32 {
    fn in_one_lane<S: Simd>(simd: S, from: f32, to: f32, parts: i32) -> f32 {
        mix_lanes::<S>(S::f32s::splat(simd, from), S::f32s::splat(simd, to), parts)[0]
    }
    in_one_lane(baseline(), from, to, parts)
}

#[inline(always)]
fn mix_lanes<S: Simd>(from: S::f32s, to: S::f32s, parts: i32) -> S::f32s {
    let simd = from.token();
    let larger = from.abs().bitcast::<Register<S>>().max(to.abs().bitcast::<Register<S>>());
    let exponent = (larger >> 23).max(MIX_PLACES as i32 + 1) - MIX_PLACES as i32;
    let unit: S::f32s = (exponent << 23).bitcast();
    let scale: S::f32s = ((-exponent + 254) << 23).bitcast();
    let start: Register<S> = (from * scale).to_int_precise();
    let way = (to * scale).to_int_precise::<Register<S>>() - start;

    let parts = Register::<S>::splat(simd, parts);
    let half = 1 << MIX_BITS >> 1;
    let even = even_products::<S>(way, parts) + half;
    let odd = even_products::<S>(odd_lanes::<S>(way), parts) + half;
    let mixed = (start + join_products::<S>(even, odd, MIX_BITS)).to_float::<S::f32s>() * unit;
    from.bitcast::<Register<S>>().simd_eq(to.bitcast::<Register<S>>()).select(from, mixed)
}

simd! {
    pub fn mix_all(simd, from: &[f32], to: &[f32], parts: i32, out: &mut [f32]) {
        let length = out.len().min(from.len()).min(to.len());
        let whole = length / LANES * LANES;
        mix_registers(simd, &from[..whole], &to[..whole], parts, &mut out[..whole]);
        for place in whole..length {
            out[place] = mix(from[place], to[place], parts);
        }
    }
}

#[inline(always)]
fn mix_registers<S: Simd>(simd: S, from: &[f32], to: &[f32], parts: i32, out: &mut [f32]) {
    for register in 0..out.len() / width::<S>() {
        let own = register * width::<S>()..(register + 1) * width::<S>();
        let from = S::f32s::from_slice(simd, &from[own.clone()]);
        let to = S::f32s::from_slice(simd, &to[own.clone()]);
        mix_lanes::<S>(from, to, parts).store_slice(&mut out[own]);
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
