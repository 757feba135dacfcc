//! Where in the file a property's samples lie. Only the index is needed for that.

use crate::error::{ErrorKind, Result};
use crate::format::container::ChunkId;
use crate::format::index::{Index, OVERLAP, SegmentEntry};
use crate::scene::Timing;

/// The number of a property's sample in a frame.
pub fn sample_in(index: &Index, property: usize, frame: usize) -> Option<usize> {
    let is_constant = index.scene.properties[property].timing == Timing::Constant;
    index.tracks[property].frames.binary_search(if is_constant { &0 } else { &frame }).ok()
}

/// The latest sample up to a frame, of a property that another follows.
pub fn latest_sample(index: &Index, property: usize, frame: usize) -> Result<usize> {
    let count = index.tracks[property].frames.partition_point(|&other| other <= frame);
    count.checked_sub(1).ok_or_else(|| ErrorKind::Corrupt.because("a property follows one that has no sample yet"))
}

/// One frame of one segment, both by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub segment: usize,
    pub frame: usize,
}

/// The frames of segments that make one sample of a vertex property, before its seams.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    /// The property that has the segments: its own, or the one that it copies.
    pub property: usize,
    pub segments: &'a [SegmentEntry],
    pub near: Spot,
    /// Beside a cut, the frames that [`fade`](crate::coding::blend::fade) calls inwards and far.
    pub fade: Option<[Spot; 2]>,
}

impl<'a> Address<'a> {
    pub fn of(index: &'a Index, property: usize, sample: usize) -> Result<Self> {
        let track = &index.tracks[property];
        if let Some((original, _)) = track.copies.filter(|&(_, copied)| sample < copied) {
            return Self::of(index, original, latest_sample(index, original, track.frames[sample])?);
        }
        let (segments, sample) = (&track.segments[..], sample - track.copied());
        let segment = segments.partition_point(|segment| segment.end() <= sample);
        let own = Spot { segment, frame: sample - segments[segment].first };
        let later = |frame| Spot { segment: segment + 1, frame };
        let (near, fade) = match segments.get(segment + 1).filter(|next| next.first <= sample) {
            None => (own, None),
            Some(next) if next.first == sample => (own, Some([Spot { frame: own.frame - 1, ..own }, later(0)])),
            Some(next) => (later(1), Some([later(OVERLAP.min(next.frames - 1)), own])),
        };
        Ok(Self { property, segments, near, fade })
    }

    /// The chunk of its topology.
    pub fn faces(&self) -> ChunkId {
        self.segments[self.near.segment].faces
    }

    /// The earliest and the latest segment that it needs.
    pub fn ends(&self) -> [usize; 2] {
        let (near, far) = (self.near.segment, self.fade.map_or(self.near, |[_, far]| far).segment);
        [near.min(far), near.max(far)]
    }
}
