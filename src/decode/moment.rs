//! From a time to the samples that show at it.

use super::address::{Address, sample_in};
use crate::coding::blend::MIX_BITS;
use crate::error::{Result, bail, ensure};
use crate::format::index::Index;
use crate::scene::{FRAME_SLACK, Kind, Scope, Timing, find_frame};

/// A time within the clip.
#[derive(Clone, Copy)]
pub struct Moment {
    time: f64,
    /// The last frame that is not later.
    pub frame: usize,
    /// How far a loop has come from the last frame to the first; else 0.
    wrap: f64,
}

/// Two samples of a property, and a share of the way from one to the other. If that is 0, they are the same.
#[derive(Clone, Copy)]
pub struct Between {
    pub from: usize,
    pub to: usize,
    pub share: f64,
}

/// Which way a clip plays.
#[derive(Clone, Copy, Default)]
pub struct Heading {
    pub is_backwards: bool,
    pub is_looping: bool,
}

/// The time after which a loop repeats: the clip, and one more of its mean steps.
pub fn period(times: &[f64]) -> f64 {
    match times {
        [first, .., last] => (last - first) * times.len() as f64 / (times.len() - 1) as f64,
        _ => 1.0,
    }
}

/// The sample that a property has at a frame, or last had if it has keys.
pub fn shown(index: &Index, property: usize, frame: usize) -> Option<usize> {
    let frames = &index.tracks[property].frames;
    match index.scene.properties[property].timing {
        Timing::Keys => frames.first().map(|_| frames.partition_point(|&key| key <= frame).saturating_sub(1)),
        _ => sample_in(index, property, frame),
    }
}

impl Moment {
    pub fn new(times: &[f64], time: f64, is_looping: bool) -> Result<Self> {
        ensure!(time.is_finite(), BadArgument, "the time is {time}");
        let Some((&first, &last)) = times.first().zip(times.last()) else { bail!(BadArgument, "there are no frames") };
        let length = period(times);
        let time = match (time - first).rem_euclid(length) {
            _ if !is_looping => time.clamp(first, last),
            offset if offset < length - FRAME_SLACK => first + offset,
            _ => first,
        };
        let time = find_frame(times, time).map_or(time, |frame| times[frame]);
        let wrap = if time > last { (time - last) / (first + length - last) } else { 0.0 };
        Ok(Self { time, frame: times.partition_point(|&other| other <= time) - 1, wrap })
    }

    /// `None` if the property is absent. `ids` is the property that says which point each vertex is.
    pub fn samples(&self, index: &Index, property: usize, ids: Option<usize>) -> Result<Option<Between>> {
        let Some(from) = shown(index, property, self.frame) else { return Ok(None) };
        let (frames, declared) = (&index.tracks[property].frames, &index.scene.properties[property]);
        let next = frames.get(from + 1).filter(|&&frame| declared.timing == Timing::Keys || frame == self.frame + 1);
        let start = index.times[frames[from]];
        let (to, share) = match next {
            _ if self.wrap > 0.0 => (shown(index, property, 0).unwrap_or(from), self.wrap),
            Some(&frame) => (from + 1, (self.time - start) / (index.times[frame] - start)),
            None => (from, 0.0),
        };
        // Vertices with other ids or other faces are other vertices, even if they are as many.
        let stored = |ids: usize, sample: usize| index.tracks[ids].stored.get(shown(index, ids, frames[sample])?);
        let faces = |sample: usize| Address::of(index, property, sample).map(|address| address.faces());
        let moves = (share > 0.0 && to != from)
            && ids
                .filter(|_| declared.scope == Scope::Vertex || declared.kind == Kind::Vertex)
                .is_none_or(|ids| stored(ids, from) == stored(ids, to))
            && (declared.kind != Kind::Vertex || faces(from)? == faces(to)?);
        Ok(Some(if moves { Between { from, to, share } } else { Between { from, to: from, share: 0.0 } }))
    }
}

impl Between {
    /// The share as [`mix`](crate::coding::blend::mix) takes it.
    pub fn parts(&self) -> u16 {
        (self.share * f64::from(1 << MIX_BITS)).round() as u16
    }
}

impl Heading {
    /// Of an earlier and a later thing, the one that is left behind first.
    pub fn trailing<T>(self, [earlier, later]: [T; 2]) -> T {
        if self.is_backwards { later } else { earlier }
    }

    /// The piece after this one, among so many.
    pub fn next(self, current: usize, count: usize) -> Option<usize> {
        let next = if self.is_backwards { current.wrapping_sub(1) } else { current + 1 };
        let wrapped = (self.is_looping && count > 1).then(|| self.trailing([0, count - 1]));
        if next < count { Some(next) } else { wrapped }
    }
}
