//! Decoding the samples of one vertex property, keeping what the next sample is likely to need.

use std::io::{Read, Seek};
use std::ops::Range;
use std::sync::Arc;

use super::latest::Latest;
use crate::coding::blend::{Tail, cross_fade};
use crate::coding::layout::Layout;
use crate::coding::model::STRIP;
use crate::coding::pose::Pose;
use crate::coding::regions::Regions;
use crate::coding::samples::{Samples, Shape};
use crate::coding::segment::Segment;
use crate::coding::{faces, lossless};
use crate::error::{Context, Result};
use crate::format::container::{ChunkId, ChunkReader, Tag};
use crate::format::index::{OVERLAP, SegmentEntry, Track};
use crate::format::limits;
use crate::scene::{Topology, Vertices};

/// Frames are made in batches of about this many values, so that they are still in cache when they are used.
const BATCH_VALUES: usize = 1 << 19;
/// A batch has at least this many frames, since each reads all coefficients.
const BATCH_FRAMES: usize = 4 * STRIP;

/// The most bytes that decoding a segment takes: for each vertex, and for each value.
const BYTES_PER_VERTEX: u64 = 600;
const BYTES_PER_VALUE: u64 = 13;

/// The most memory that a track with this segment needs.
pub fn memory(shape: Shape) -> u64 {
    BYTES_PER_VERTEX * shape.vertices as u64 + BYTES_PER_VALUE * shape.vertices as u64 * shape.dimensions() as u64
}

#[derive(Default)]
pub struct TrackDecoder {
    topology: Latest<ChunkId, Topology>,
    pose: Option<([ChunkId; 2], Pose)>,
    layout: Option<([ChunkId; 3], Layout)>,
    /// By its number. It goes with the pose and the layout.
    segment: Option<(usize, Segment)>,
    /// One for even segments and one for odd, since a cut needs one of each.
    batches: [Option<(usize, Samples)>; 2],
}

/// The batch that has a frame. The last takes the remainder, so that both ends have what a cut needs.
fn batch(shape: Shape, frame: usize) -> Range<usize> {
    let length = (BATCH_VALUES / (shape.vertices * shape.channels).max(1)).max(BATCH_FRAMES).next_multiple_of(STRIP);
    let last = shape.frames.saturating_sub(STRIP) / length * length;
    if frame >= last { last..shape.frames } else { frame / length * length..(frame / length + 1) * length }
}

impl TrackDecoder {
    pub fn sample(
        &mut self,
        chunks: &mut ChunkReader<impl Read + Seek>,
        track: &Track,
        channels: usize,
        sample: usize,
    ) -> Result<Vertices> {
        let number = track.segments.partition_point(|segment| segment.end() <= sample);
        let entry = &track.segments[number];
        let topology = self.topology.get(entry.faces, || faces::read(&chunks.read(Tag::Faces, entry.faces)?))?;
        // The frames from one to the end of its batch.
        let mut frames = |number: usize, frame: usize, most: usize| -> Result<Vec<_>> {
            let entry = &track.segments[number];
            let shape = Shape { vertices: topology.vertices(), frames: entry.frames, channels };
            let batch =
                self.batch(chunks, (number, entry), &topology, shape, frame).at(format_args!("segment {number}"))?;
            Ok(batch.frames[frame - batch.range.start..].iter().take(most).cloned().collect())
        };
        let mut values = match track.segments.get(number + 1).filter(|next| next.first <= sample) {
            Some(next) => {
                let tail = frames(number, entry.frames - OVERLAP - 1, OVERLAP + 1)?;
                let tail: Tail = std::array::from_fn(|frame| Arc::clone(&tail[frame]));
                cross_fade(&tail, &frames(number + 1, 0, OVERLAP + 1)?, channels, sample - next.first)
            }
            None => frames(number, sample - entry.first, 1)?.remove(0),
        };
        if !track.range.is_empty() {
            let bounded = values.iter().zip(track.range.iter().cycle());
            values = bounded.map(|(value, &(low, high))| value.clamp(low, high)).collect();
        }
        Ok(Vertices { topology, values })
    }

    fn batch(
        &mut self,
        chunks: &mut ChunkReader<impl Read + Seek>,
        (number, entry): (usize, &SegmentEntry),
        topology: &Topology,
        shape: Shape,
        frame: usize,
    ) -> Result<&Samples> {
        // An old batch goes first, so that the new one can have its memory.
        let kept = self.batches[number % 2].take().filter(|(own, it)| *own == number && it.range.contains(&frame));
        let samples = match (kept, entry.layout) {
            (Some((_, samples)), _) => samples,
            (None, layout) => {
                limits::check(
                    "values in a segment",
                    shape.vertices.saturating_mul(shape.dimensions()),
                    limits::SEGMENT_VALUES,
                )?;
                match layout {
                    Some(layout) => {
                        self.open(chunks, number, [entry.faces, layout[0], layout[1], entry.chunk], topology, shape)?;
                        self.make(shape, frame)?
                    }
                    None => lossless::read(&chunks.read(Tag::Segment, entry.chunk)?, shape)?,
                }
            }
        };
        Ok(&self.batches[number % 2].insert((number, samples)).1)
    }

    /// Makes a segment the one in hand, given its chunks of faces, pose, regions and itself.
    fn open(
        &mut self,
        chunks: &mut ChunkReader<impl Read + Seek>,
        number: usize,
        [faces, pose, regions, chunk]: [ChunkId; 4],
        topology: &Topology,
        shape: Shape,
    ) -> Result<()> {
        if self.segment.as_ref().is_some_and(|(own, _)| *own == number) {
            return Ok(());
        }
        self.segment = None;
        let (pose_key, layout_key) = ([faces, pose], [faces, pose, regions]);
        let layout = self.layout.take().filter(|(key, _)| *key == layout_key).map(|(_, layout)| layout);
        let known = self.pose.take().filter(|(key, _)| *key == pose_key).map(|(_, pose)| pose);
        let mut read = |tag, id, is_known: bool| if is_known { Ok(Vec::new()) } else { chunks.read(tag, id) };
        let pose = read(Tag::Pose, pose, known.is_some())?;
        let (regions, bytes) = (read(Tag::Regions, regions, layout.is_some())?, read(Tag::Segment, chunk, false)?);
        // A caller outside the thread pool enters it once, and not for every level.
        rayon::scope(|_| {
            let (pose, graph) = match known {
                Some(pose) => (pose, None),
                None => Pose::read(&pose, topology).map(|(pose, graph)| (pose, Some(graph)))?,
            };
            let layout = match layout {
                Some(layout) => layout,
                None => {
                    let graph = graph.unwrap_or_else(|| Pose::graph(&pose.welds, topology));
                    Layout::new(&pose, &graph, &Regions::read(&regions, &graph, &pose.welds)?)
                }
            };
            let segment = Segment::read(&bytes, shape, &pose, &layout);
            (self.pose, self.layout) = (Some((pose_key, pose)), Some((layout_key, layout)));
            segment.map(|segment| self.segment = Some((number, segment)))
        })
    }

    /// A batch of the segment in hand.
    fn make(&mut self, shape: Shape, frame: usize) -> Result<Samples> {
        let ((_, segment), (_, layout)) = self.segment.as_mut().zip(self.layout.as_ref()).expect("it was just opened");
        let mut range = batch(shape, frame);
        while !segment.can_start_at(range.start) {
            range = batch(shape, range.start - 1);
        }
        while range.end <= frame {
            range = batch(shape, segment.samples(layout, range)?.range.end);
        }
        segment.samples(layout, range)
    }
}
