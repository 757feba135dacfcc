//! The cross-fade at a cut, over the two frames that both segments hold.

use std::sync::Arc;

use super::samples::PART;
use crate::format::cuts::OVERLAP;
use crate::math::mix::{MIX_BITS, mix_all};
use crate::scene::by_channels;

/// The share of the segment on the other side of a cut: 3/8.
pub const FAR_SHARE: i32 = 3 << (MIX_BITS - 3);

/// Replaces `inwards` by a frame that two segments share, given as the `near` and the `far` one have it.
///
/// `inwards` is the near segment's next frame away from the cut. A vertex that has not moved since then keeps its
/// place: a hold is never blended.
pub fn fade(inwards: &mut [f32], near: &[f32], far: &[f32], channels: usize) {
    by_channels!(channels, C => {
        let (mut mixed, others) = ([[0.0; C]; PART], near.chunks(PART * C).zip(far.chunks(PART * C)));
        for (inwards, (near, far)) in inwards.chunks_mut(PART * C).zip(others) {
            mix_all(near, far, FAR_SHARE, mixed.as_flattened_mut());
            let choices = near.as_chunks::<C>().0.iter().zip(mixed);
            for (inwards, (near, mixed)) in inwards.as_chunks_mut::<C>().0.iter_mut().zip(choices) {
                if near.map(f32::to_bits) != inwards.map(f32::to_bits) {
                    *inwards = mixed;
                }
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

    #[test]
    fn a_jump_becomes_a_ramp_and_a_hold_stays() {
        let earlier = [[0.0, 5.0], [1.0, 5.0], [2.0, 6.0]].map(Arc::from);
        let later = [[9.0, 7.0], [10.0, 8.0], [11.0, 8.0]].map(Arc::from);
        assert_eq!(*cross_fade(&earlier, &later, 1, 0), [4.0, 5.0]);
        assert_eq!(*cross_fade(&earlier, &later, 1, 1), [7.0, 8.0]);
    }
}
