//! Dividing a clip's frames into parts that can be compressed apart, and joined.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;

use super::FrameRange;
use super::frames::select;
use super::survey::typical_frame;
use super::tally::vertex_count;
use crate::error::{Context, Result, ensure};
use crate::io::{self, ReadOptions};
use crate::scene::view::Retimed;
use crate::scene::{FRAME_SLACK, Frame, Source, Timing};

/// Each part codes a pose and surveys the source. From so many frames, and vertex-frames, that costs little.
const LEAST_FRAMES: usize = 640;
const LEAST_WORK: usize = 100_000_000;

/// Some frames of a source, with those beside them.
pub(super) struct Part<S> {
    pub source: Retimed<S>,
    /// The indices of the frames that were asked for.
    pub own: Range<usize>,
    /// Those of the sub-frames between its last frame, if that is whole, and the next whole one.
    pub bridge: Range<usize>,
}

impl<'a> Part<&'a mut (dyn Source + Send)> {
    /// The frames in a range, or all. Between keys, its ends and the whole frames beside them become frames.
    pub fn new(source: &'a mut (dyn Source + Send), range: Option<FrameRange>) -> Result<Self> {
        let is_ordered = source.times().iter().all(|it| it.is_finite()) && source.times().is_sorted_by(|a, b| a < b);
        ensure!(is_ordered, BadArgument, "the frame numbers must increase");
        let ends = |FrameRange { first, last }| [first.ceil() - 1.0, first, last, last.floor() + 1.0];
        let source = Retimed::new(source, range.into_iter().flat_map(ends));
        let own = select(source.times(), range)?;
        let next = range.filter(|range| range.last.fract() == 0.0).map_or(f64::MIN, |range| range.last + 1.0);
        let bridge = own.end..source.times().partition_point(|&time| time < next - FRAME_SLACK).max(own.end);
        Ok(Self { source, own, bridge })
    }
}

/// The frame just before or after a part, as [`Surroundings`](crate::encode::Surroundings) has it.
pub(super) fn neighbour(source: &mut dyn Source, index: usize, is_before: bool) -> Result<Frame> {
    let mut by_frame = BTreeMap::<usize, Vec<usize>>::new();
    for (property, declared) in source.scene().properties.iter().enumerate() {
        let keys = if declared.timing == Timing::Keys { source.keys(property) } else { &[] };
        // Beyond its keys, a property has the nearest one's value.
        let nearest = match is_before {
            true => keys.get(keys.partition_point(|&key| key <= index).saturating_sub(1)),
            false => keys.get(keys.partition_point(|&key| key < index)).or(keys.last()),
        };
        by_frame.entry(*nearest.unwrap_or(&index)).or_default().push(property);
    }
    let mut neighbour = Frame::empty(source.times()[index], source.scene());
    for (frame, properties) in by_frame {
        neighbour.set(&properties, source.samples(frame, &properties)?);
    }
    Ok(neighbour)
}

/// Even ranges that cover the clip at `input`, or a range of it, each of at most `frames` frames and sub-frames.
///
/// Without that limit, a clip is divided only where each part is long and large enough to lose little by it.
pub fn split(
    input: &Path,
    read: &ReadOptions,
    range: Option<FrameRange>,
    frames: Option<NonZeroUsize>,
) -> Result<Vec<FrameRange>> {
    let mut source = io::open(input, read)?.source;
    let vertices = vertex_count(&typical_frame(&mut *source, range).0, source.scene());
    let Part { source, own, .. } = Part::new(&mut *source, range).at(input.display())?;
    let (times, least) = (&source.times()[own], LEAST_FRAMES.max(LEAST_WORK / vertices.max(1)));
    let count = frames.map_or((times.len() / least).max(1), |frames| times.len().div_ceil(frames.get()));
    let range = |part: usize| {
        let [start, end] = [part, part + 1].map(|part| (part as u64 * times.len() as u64 / count as u64) as usize);
        // Between sparse keys, a part runs on to the whole frame before the next.
        let last = times.get(end).map_or(times[end - 1], |next| times[end - 1].max(next.ceil() - 1.0));
        FrameRange { first: times[start], last }
    };
    Ok((0..count).map(range).collect())
}
