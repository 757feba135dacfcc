//! Mixing two frames: in the cross-fade at a cut, over the two frames that both segments hold, and between frames.

use std::sync::Arc;

use crate::error::Result;
use crate::format::bytes::Reader;
use crate::format::index::OVERLAP;
use crate::math::{lanes, simd};
use crate::scene::by_channels;

/// A mix's shares are in parts of 2 to this power.
pub const MIX_BITS: u32 = 16;
/// The share of the segment on the other side of a cut: 3/8.
pub const FAR_SHARE: u16 = 3 << (MIX_BITS - 3);
/// A mix works on integers with this many bits after the larger value's first.
pub const MIX_PLACES: u32 = 29;

/// Whether a segment overlaps the one before it and the one after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cuts {
    pub before: bool,
    pub after: bool,
}

impl Cuts {
    /// Whether a neighbour holds this frame too.
    pub fn shares(&self, frame: usize, frames: usize) -> bool {
        (self.before && frame < OVERLAP) || (self.after && frame + OVERLAP >= frames)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(u8::from(self.before) | u8::from(self.after) << 1);
    }

    pub fn read(reader: &mut Reader) -> Result<Self> {
        reader.below("a segment's cuts", 4).map(|flags| Self { before: flags & 1 != 0, after: flags & 2 != 0 })
    }
}

/// A share of the way between two finite values. It rounds only in integers, so a shader can give the same bits.
#[inline(always)]
pub fn mix(from: f32, to: f32, share: u16) -> f32 {
    let exponent = (from.abs().to_bits().max(to.abs().to_bits()) >> 23).max(MIX_PLACES + 1) - MIX_PLACES;
    let (unit, scale) = (f32::from_bits(exponent << 23), f32::from_bits((254 - exponent) << 23));
    let (start, end) = ((from * scale) as i32, (to * scale) as i32);
    // In two halves, since the product has more than 32 bits.
    let (high, low) = ((end - start) >> MIX_BITS, u32::from((end - start) as u16));
    let part = high * i32::from(share) + ((low * u32::from(share) + (1 << MIX_BITS >> 1)) >> MIX_BITS) as i32;
    if from.to_bits() == to.to_bits() { from } else { (start + part) as f32 * unit }
}

simd! {
    pub fn mix_frames(from: &[f32], to: &[f32], share: u16, out: &mut [f32]) {
        for ((out, &from), &to) in out.iter_mut().zip(from).zip(to) {
            *out = mix(from, to, share);
        }
    }
}

/// Replaces `inwards` by a frame that two segments share, given as the `near` and the `far` one have it.
///
/// `inwards` is the near segment's next frame away from the cut. A vertex that has not moved since then keeps its
/// place: a hold is never blended.
pub fn fade(inwards: &mut [f32], near: &[f32], far: &[f32], channels: usize) {
    by_channels!(channels, C => {
        let pairs = near.as_chunks::<C>().0.iter().zip(far.as_chunks::<C>().0);
        for (inwards, (near, far)) in inwards.as_chunks_mut::<C>().0.iter_mut().zip(pairs) {
            if near.map(f32::to_bits) != inwards.map(f32::to_bits) {
                *inwards = lanes(|c| mix(near[c], far[c], FAR_SHARE));
            }
        }
    });
}

/// The last frames of a segment that a cross-fade needs.
pub type Tail = [Arc<[f32]>; OVERLAP + 1];

/// Shared frame 0 or 1 of two segments, from the end of one and the start of the other.
pub fn cross_fade(earlier: &Tail, later: &[Arc<[f32]>], channels: usize, shared: usize) -> Arc<[f32]> {
    let (near, inwards, far) = match shared {
        0 => (&earlier[1], &earlier[0], &later[0]),
        _ => (&later[1], &later[OVERLAP.min(later.len() - 1)], &earlier[2]),
    };
    let mut faded: Arc<[f32]> = inwards[..].into();
    fade(Arc::make_mut(&mut faded), near, far, channels);
    faded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn a_jump_becomes_a_ramp_and_a_hold_stays() {
        let earlier = [[0.0, 5.0], [1.0, 5.0], [2.0, 6.0]].map(Arc::from);
        let later = [[9.0, 7.0], [10.0, 8.0], [11.0, 8.0]].map(Arc::from);
        assert_eq!(*cross_fade(&earlier, &later, 1, 0), [4.0, 5.0]);
        assert_eq!(*cross_fade(&earlier, &later, 1, 1), [7.0, 8.0]);
    }

    #[test]
    fn a_mix_is_within_a_rounding_at_any_scale() {
        let mut random = Random(2);
        for round in 0..200_000 {
            let (from, other) = (random.bits() as u32, random.bits() as u32);
            let [from, to] = [from, from ^ other >> (round % 32)].map(f32::from_bits);
            let (share, larger) = (random.bits() as u16, f64::from(from.abs().max(to.abs())));
            if from.is_finite() && to.is_finite() {
                let wanted = f64::from(from) + (f64::from(to) - f64::from(from)) * f64::from(share) / 65536.0;
                let miss = (f64::from(mix(from, to, share)) - wanted).abs();
                assert!(miss <= 0.53 * larger * f64::from(f32::EPSILON) + 2e-38, "{from} {to} {share}");
            }
        }
        assert_eq!(mix(-0.0, -0.0, 9).to_bits(), (-0.0f32).to_bits());
        assert_eq!(mix(f32::MAX, f32::MIN, 1 << 15), 0.0);
    }
}
