//! From a time to the samples that show at it.

use crate::error::{Result, bail, ensure};
use crate::format::address::{Address, sample_in};
use crate::format::index::Index;
use crate::math::mix;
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
    pub step: Step,
}

/// What lies between two samples.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// No frame.
    Next,
    /// Frames in which the property has no key.
    Gap,
    /// The end of a loop.
    Wrap,
}

/// Which way a clip plays.
#[derive(Clone, Copy, Default)]
pub struct Heading {
    pub is_backwards: bool,
    pub is_looping: bool,
    /// The most frames that the caller has looked back since it turned.
    pub glance: usize,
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

/// The property that stores what a property shows in a frame, and its sample.
pub fn original_sample(index: &Index, property: usize, frame: usize) -> Option<(usize, usize)> {
    let moment = Moment { time: index.times[frame], frame, wrap: 0.0 }.of_samples(index, property)?;
    let original = index.scene.original(property);
    Some((original, shown(index, original, moment.frame)?))
}

impl Moment {
    pub fn new(times: &[f64], time: f64, is_looping: bool) -> Result<Self> {
        ensure!(time.is_finite(), BadArgument, "the time is {time}");
        let Some((&first, &last)) = times.first().zip(times.last()) else { bail!(BadArgument, "there are no frames") };
        let length = period(times);
        let offset = (time - first).rem_euclid(length);
        let looped = if offset < length - FRAME_SLACK { first + offset } else { first };
        let time = if is_looping { looped } else { time.clamp(first, last) };
        let time = find_frame(times, time).map_or(time, |frame| times[frame]);
        let wrap = if time > last { (time - last) / (first + length - last) } else { 0.0 };
        Ok(Self { time, frame: times.partition_point(|&other| other <= time) - 1, wrap })
    }

    /// The moment whose samples a property shows: another through a time offset, and none in a gap.
    pub fn of_samples(self, index: &Index, property: usize) -> Option<Self> {
        let property = &index.scene.properties[property];
        match property.alias.as_ref().filter(|alias| alias.shifts_time()) {
            _ if property.is_in_gap(self.time) => None,
            Some(alias) => Self::new(&index.times, alias.original_time(self.time), false).ok(),
            None => Some(self),
        }
    }

    /// `None` if the property is absent. `ids` is the property that says which point each vertex is.
    pub fn samples(&self, index: &Index, property: usize, ids: Option<usize>) -> Result<Option<Between>> {
        let Some(from) = shown(index, property, self.frame) else { return Ok(None) };
        match self.onwards(index, property, from) {
            Some(at) if at.share > 0.0 && at.to != from && are_same_points(index, property, ids, at)? => Ok(Some(at)),
            _ => Ok(Some(Between { from, to: from, share: 0.0, step: Step::Next })),
        }
    }

    /// From the sample on show to the one that follows it, if one does.
    fn onwards(&self, index: &Index, property: usize, from: usize) -> Option<Between> {
        if self.wrap > 0.0 {
            return Some(Between { from, to: shown(index, property, 0)?, share: self.wrap, step: Step::Wrap });
        }
        let &[start, end, ..] = &index.tracks[property].frames[from..] else { return None };
        let step = if end == start + 1 { Step::Next } else { Step::Gap };
        let share = (self.time - index.times[start]) / (index.times[end] - index.times[start]);
        let has_keys = index.scene.properties[property].timing == Timing::Keys;
        (has_keys || step == Step::Next).then_some(Between { from, to: from + 1, share, step })
    }
}

/// Vertices with other ids or other faces are other vertices, even if they are as many.
fn are_same_points(index: &Index, property: usize, ids: Option<usize>, at: Between) -> Result<bool> {
    let (declared, frames) = (&index.scene.properties[property], &index.tracks[property].frames);
    let stored_ids = |sample: usize| index.tracks[ids?].stored.get(shown(index, ids?, frames[sample])?);
    let has_same_ids = stored_ids(at.from) == stored_ids(at.to);
    let faces = |sample: usize| Address::of(index, property, sample).map(|address| address.faces());
    match declared.kind {
        Kind::Vertex => Ok(has_same_ids && faces(at.from)? == faces(at.to)?),
        _ => Ok(has_same_ids || declared.scope != Scope::Vertex),
    }
}

impl Between {
    pub fn parts(&self) -> i32 {
        mix::parts(self.share)
    }
}

impl Heading {
    /// Of an earlier and a later thing, the one that is left behind first.
    pub fn trailing<T>(self, [earlier, later]: [T; 2]) -> T {
        if self.is_backwards { later } else { earlier }
    }

    /// The sample that lies some steps behind, among so many.
    pub fn behind(self, sample: usize, steps: usize, count: usize) -> usize {
        let place = sample as isize + self.trailing([-1, 1]) * steps as isize;
        (if self.is_looping { place.rem_euclid(count as isize) } else { place.clamp(0, count as isize - 1) }) as usize
    }

    /// The piece after this one, among so many.
    pub fn next(self, current: usize, count: usize) -> Option<usize> {
        let next = if self.is_backwards { current.wrapping_sub(1) } else { current + 1 };
        let wrapped = (self.is_looping && count > 1).then(|| self.trailing([0, count - 1]));
        if next < count { Some(next) } else { wrapped }
    }
}
