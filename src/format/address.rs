//! Where in the file a property's samples lie. Only the index is needed for that.

use super::index::Index;
use super::track::{Faces, SegmentEntry, Slice};
use crate::error::{ErrorKind, Result, bail, ensure};
use crate::scene::Timing;

/// The number of a property's sample in a frame.
pub fn sample_in(index: &Index, property: usize, frame: usize) -> Option<usize> {
    let is_constant = index.scene.properties[property].timing == Timing::Constant;
    let frame = if is_constant { 0 } else { frame };
    let frames = &index.tracks[property].frames;
    // Most properties have a sample in every frame. Among thousands of them, each step of a search misses the cache.
    if frames.get(frame) == Some(&frame) { Some(frame) } else { frames.binary_search(&frame).ok() }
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
    /// The property that has the segments: its own, the one that it copies, or its pool.
    pub property: usize,
    pub take: usize,
    pub segments: &'a [SegmentEntry],
    pub near: Spot,
    /// Beside a cut, the frames that [`fade`](crate::coding::blend::fade) calls inwards and far.
    pub fade: Option<[Spot; 2]>,
    /// Its part of those frames, unless it has them whole.
    pub slice: Option<Slice>,
}

/// For one of a property's samples, the sample of a `leader` that its seam takes from, and the one whose pairs apply.
pub fn seam_samples(index: &Index, property: usize, leader: usize, sample: usize) -> Result<[usize; 2]> {
    let track = &index.tracks[property];
    let source = track.echoes.source(sample);
    let theirs = latest_sample(index, leader, track.frames[sample])?;
    let theirs_then = latest_sample(index, leader, track.frames[source])?;
    // Where both sides repeat a frame, so does their seam, although it may have torn since.
    let echoes = &index.tracks[leader].echoes;
    Ok([theirs, if echoes.source(theirs) == echoes.source(theirs_then) { source } else { sample }])
}

impl<'a> Address<'a> {
    pub fn of(index: &'a Index, property: usize, sample: usize) -> Result<Self> {
        let track = &index.tracks[property];
        let take = track.echoes.take(sample);
        let Some(run) = track.copies_at(take) else { return Ok(Self::of_own(index, property, take)) };
        let original = &index.tracks[run.original];
        let take = original.echoes.take(latest_sample(index, run.original, track.frames[track.echoes.source(sample)])?);
        ensure!(original.copies_at(take).is_none(), Corrupt, "a sample is a copy of a copy");
        Ok(Self { slice: run.slice, ..Self::of_own(index, run.original, take) })
    }

    /// That of the take so many after its own, without a cross-fade.
    pub fn later(&self, index: &'a Index, takes: i32) -> Result<Self> {
        let track = &index.tracks[self.property];
        let is_own = |&take: &usize| take < track.takes() && track.copies_at(take).is_none();
        let Some(take) = self.take.checked_add_signed(takes as isize).filter(is_own) else {
            bail!(Corrupt, "velocities rest on positions that no segment has")
        };
        Ok(Self { fade: None, ..Self::of_own(index, self.property, take) })
    }

    fn of_own(index: &'a Index, property: usize, take: usize) -> Self {
        let segments = &index.tracks[property].segments[..];
        let segment = segments.partition_point(|segment| segment.end() <= take);
        let own = &segments[segment];
        let near = Spot { segment, frame: own.frame_of(take) };
        let earlier = segments[..segment].last().filter(|earlier| take == own.first && earlier.meets(own));
        let later = segments.get(segment + 1).filter(|later| take + 1 == own.end() && own.meets(later));
        let inwards = |frame: usize| Spot { segment, frame: frame.min(own.frames - 1) };
        let fade = match (earlier, later) {
            (Some(it), _) => Some([inwards(near.frame + 1), Spot { segment: segment - 1, frame: it.frames - 1 }]),
            (_, Some(_)) => Some([inwards(near.frame.saturating_sub(1)), Spot { segment: segment + 1, frame: 0 }]),
            _ => None,
        };
        Self { property, take, segments, near, fade, slice: None }
    }

    /// What gives it its topology.
    pub fn faces(&self) -> Faces {
        let whole = || self.segments[self.near.segment].faces_in(self.near.frame);
        self.slice.map_or_else(whole, |slice| Faces::Chunk(slice.faces))
    }

    /// The earliest and the latest segment that it needs.
    pub fn ends(&self) -> [usize; 2] {
        let (near, far) = (self.near.segment, self.fade.map_or(self.near, |[_, far]| far).segment);
        [near.min(far), near.max(far)]
    }
}
