//! The cross-fade at a cut, over the two frames that both segments hold.

use super::samples::Samples;
use crate::error::Result;
use crate::format::bytes::Reader;
use crate::format::index::OVERLAP;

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

/// Shared frame 0 or 1 of two segments.
///
/// The segment on the frame's side of the cut has 5/8 of the weight, or all of it for a vertex that has not moved
/// since that segment's next frame inwards: a hold is never blended.
pub fn cross_fade(earlier: &Samples, later: &Samples, shared: usize) -> Vec<f32> {
    let start = earlier.shape().frames - OVERLAP;
    let (mut near, inwards, far) = match shared {
        0 => (earlier.frame(start), earlier.frame(start - 1), later.frame(0)),
        _ => (later.frame(1), later.frame(OVERLAP.min(later.shape().frames - 1)), earlier.frame(start + 1)),
    };
    let channels = later.shape().channels;
    for ((near, inwards), far) in near.chunks_mut(channels).zip(inwards.chunks(channels)).zip(far.chunks(channels)) {
        if near.iter().zip(inwards).any(|(a, b)| a.to_bits() != b.to_bits()) {
            for (near, &far) in near.iter_mut().zip(far) {
                *near = (0.625 * f64::from(*near) + 0.375 * f64::from(far)) as f32;
            }
        }
    }
    near
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coding::samples::Shape;

    #[test]
    fn a_jump_becomes_a_ramp_and_a_hold_stays() {
        let shape = Shape { vertices: 2, frames: 3, channels: 1 };
        let earlier = Samples::from_frames(shape, &[[0.0, 5.0], [1.0, 5.0], [2.0, 6.0]]);
        let later = Samples::from_frames(shape, &[[9.0, 7.0], [10.0, 8.0], [11.0, 8.0]]);
        assert_eq!(cross_fade(&earlier, &later, 0), [4.0, 5.0]);
        assert_eq!(cross_fade(&earlier, &later, 1), [7.0, 8.0]);
    }
}
