//! The cross-fade at a cut, over the two frames that both segments hold.

use std::sync::Arc;

use crate::error::Result;
use crate::format::bytes::Reader;
use crate::format::index::OVERLAP;
use crate::math::lanes;
use crate::scene::by_channels;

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

/// The last frames of a segment that a cross-fade needs.
pub type Tail = [Arc<[f32]>; OVERLAP + 1];

/// Shared frame 0 or 1 of two segments, from the end of one and the start of the other.
///
/// The segment on the frame's side of the cut has 5/8 of the weight, or all of it for a vertex that has not moved
/// since that segment's next frame inwards: a hold is never blended.
pub fn cross_fade(earlier: &Tail, later: &[Arc<[f32]>], channels: usize, shared: usize) -> Arc<[f32]> {
    let (near, inwards, far) = match shared {
        0 => (&earlier[1], &earlier[0], &later[0]),
        _ => (&later[1], &later[OVERLAP.min(later.len() - 1)], &earlier[2]),
    };
    let mut faded: Arc<[f32]> = near[..].into();
    by_channels!(channels, C => {
        let others = inwards.as_chunks::<C>().0.iter().zip(far.as_chunks::<C>().0);
        for (near, (inwards, far)) in Arc::make_mut(&mut faded).as_chunks_mut::<C>().0.iter_mut().zip(others) {
            if near.map(f32::to_bits) != inwards.map(f32::to_bits) {
                *near = lanes(|c| (0.625 * f64::from(near[c]) + 0.375 * f64::from(far[c])) as f32);
            }
        }
    });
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
