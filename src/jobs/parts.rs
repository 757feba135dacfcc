//! Dividing a clip's frames into parts that can be compressed apart, and joined.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;

use super::FrameRange;
use super::frames::select;
use super::survey::typical_frame;
use super::tally::vertex_count;
use crate::error::{Context, Result, ensure};
use crate::io::{self, FRAME_SLACK, ReadOptions};
use crate::scene::view::Retimed;
use crate::scene::{Frame, Kind, Scene, Source, Timing, filled};

/// Each part codes a reference pose and surveys the source, which so many frames and vertex-frames make up for.
const LEAST_FRAMES: usize = 640;
const LEAST_WORK: usize = 100_000_000;

/// Some frames of a source, with those beside them.
pub(super) struct Part<S> {
    pub source: Retimed<S>,
    /// Both are indices of its frames. The bridge is the sub-frames up to the next whole frame, after a whole one.
    pub own: Range<usize>,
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
pub(super) fn neighbour(source: &mut dyn Source, scene: &Scene, index: usize, is_before: bool) -> Result<Frame> {
    let changes = Vec::from_iter(scene.properties.iter().map(|it| it.timing != Timing::Constant));
    let mut frame = filled(source, index, &changes)?;
    for (property, declared) in scene.properties.iter().enumerate() {
        let keys =
            if (declared.kind, declared.timing) == (Kind::Vertex, Timing::Keys) { source.keys(property) } else { &[] };
        let nearest =
            if is_before { keys.iter().rfind(|&&key| key <= index) } else { keys.iter().find(|&&key| key >= index) };
        if let Some(&key) = nearest.filter(|&&key| key != index) {
            let only = Vec::from_iter((0..changes.len()).map(|other| other == property));
            frame.values[property] = source.part(key, &only)?.values.swap_remove(property);
        }
    }
    Ok(frame)
}

/// Even ranges that cover the clip at `input`, each of at most `frames` frames and sub-frames.
///
/// Without that limit, a clip is divided only where each part is long and large enough to lose little by it.
pub fn split(input: &Path, read: &ReadOptions, frames: Option<NonZeroUsize>) -> Result<Vec<FrameRange>> {
    let mut source = io::open(input, read)?.source;
    let length = select(source.times(), None).at(input.display())?.len();
    let count = frames.map(|frames| length.div_ceil(frames.get())).unwrap_or_else(|| {
        let vertices = vertex_count(&typical_frame(&mut *source, None).0, source.scene());
        (length / LEAST_FRAMES.max(LEAST_WORK / vertices.max(1))).max(1)
    });
    let times = source.times();
    let range = |part: usize| {
        let [start, end] = [part, part + 1].map(|part| (part as u64 * length as u64 / count as u64) as usize);
        // Between sparse keys, a part runs on to the whole frame before the next.
        let last = times.get(end).map_or(times[end - 1], |next| times[end - 1].max(next.ceil() - 1.0));
        FrameRange { first: times[start], last }
    };
    Ok((0..count).map(range).collect())
}
