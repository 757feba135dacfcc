//! Decoding the samples of one vertex property, keeping what the next sample is likely to need.

use std::io::{Read, Seek};

use super::latest::Latest;
use crate::coding::layout::Layout;
use crate::coding::pose::Pose;
use crate::coding::regions::Regions;
use crate::coding::samples::{Samples, Shape};
use crate::coding::{blend, faces, lossless, segment};
use crate::error::{Context, Result};
use crate::format::container::{ChunkId, ChunkReader, Tag};
use crate::format::index::{SegmentEntry, Track};
use crate::format::limits;
use crate::scene::{Topology, Vertices};

#[derive(Default)]
pub struct TrackDecoder {
    topology: Latest<ChunkId, Topology>,
    pose: Latest<[ChunkId; 2], Pose>,
    layout: Latest<[ChunkId; 3], Layout>,
    /// One for even segments and one for odd, since a cut needs one of each.
    segments: [Latest<usize, Samples>; 2],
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
        let mut segment = |number: usize| {
            let mut slot = std::mem::take(&mut self.segments[number % 2]);
            let samples = slot.get(number, || self.decode(chunks, &track.segments[number], &topology, channels));
            self.segments[number % 2] = slot;
            samples.at(format_args!("segment {number}"))
        };
        let mut values = match track.segments.get(number + 1).filter(|next| next.first <= sample) {
            Some(next) => blend::cross_fade(&*segment(number)?, &*segment(number + 1)?, sample - next.first),
            None => segment(number)?.frame(sample - entry.first),
        };
        values
            .iter_mut()
            .zip(track.range.iter().cycle())
            .for_each(|(value, &(low, high))| *value = value.clamp(low, high));
        Ok(Vertices { topology, values: values.into() })
    }

    fn decode(
        &mut self,
        chunks: &mut ChunkReader<impl Read + Seek>,
        entry: &SegmentEntry,
        topology: &Topology,
        channels: usize,
    ) -> Result<Samples> {
        let shape = Shape { vertices: topology.vertices(), frames: entry.frames, channels };
        limits::check(
            "values in a segment",
            shape.vertices.saturating_mul(shape.dimensions()),
            limits::SEGMENT_VALUES,
        )?;
        let bytes = chunks.read(Tag::Segment, entry.chunk)?;
        let Some([pose_chunk, regions_chunk]) = entry.layout else { return lossless::read(&bytes, shape) };
        let pose =
            self.pose.get([entry.faces, pose_chunk], || Pose::read(&chunks.read(Tag::Pose, pose_chunk)?, topology))?;
        let layout = self.layout.get([entry.faces, pose_chunk, regions_chunk], || {
            let graph = pose.graph(topology);
            let regions = Regions::read(&chunks.read(Tag::Regions, regions_chunk)?, &graph, &pose.welds)?;
            Ok(Layout::new(&pose, &graph, &regions))
        })?;
        segment::read(&bytes, shape, &pose, &layout)
    }
}
