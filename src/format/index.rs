//! The index: the scene, its timeline, and which chunks hold each sample.
//!
//! Chunks never name one another, so they can be copied between files as they are.

use super::bytes::{Put, Reader};
use super::container::ChunkId;
use super::{limits, scene};
use crate::error::{Result, ensure};
use crate::scene::{Kind, Scene};

/// Frames that two neighbouring segments both hold: one on each side of their cut.
pub const OVERLAP: usize = 2;

/// The table of contents of a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    pub scene: Scene,
    /// Every frame number at which anything is sampled, increasing.
    pub times: Vec<f64>,
    /// One per property of the scene.
    pub tracks: Vec<Track>,
}

/// The samples of one property.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track {
    /// For each sample, an index into the timeline.
    pub frames: Vec<usize>,
    /// For an exact property, each sample's chunk.
    pub data: Vec<ChunkId>,
    /// For a vertex property, the bound; `None` if it was compressed without one.
    pub tolerance: Option<f64>,
    /// For a vertex property, the worst error that the encoder measured.
    pub worst_error: f64,
    /// For a vertex property, its segments in order.
    pub segments: Vec<SegmentEntry>,
}

/// Where a segment lies in time and in the file. Segments that name the same faces form a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentEntry {
    /// Its first sample, as an index into [`Track::frames`].
    pub first: usize,
    pub frames: usize,
    pub chunk: ChunkId,
    pub faces: ChunkId,
    /// The pose and the regions, which a segment stored without loss does not need.
    pub layout: Option<[ChunkId; 2]>,
}

impl SegmentEntry {
    pub fn end(&self) -> usize {
        self.first + self.frames
    }
}

impl Index {
    pub fn write(&self) -> Vec<u8> {
        let mut out = Vec::new();
        scene::write(&self.scene, &mut out);
        out.number(self.times.len());
        // Evenly spaced times differ by a few repeating bit patterns, which zlib removes.
        let mut previous = 0u64;
        for time in &self.times {
            out.extend(time.to_bits().wrapping_sub(previous).to_le_bytes());
            previous = time.to_bits();
        }
        for (track, property) in self.tracks.iter().zip(&self.scene.properties) {
            track.write(property.kind, &mut out);
        }
        out
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let reader = &mut Reader(bytes);
        let scene = scene::read(reader)?;
        let mut bits = 0u64;
        let times = reader.list(|reader| {
            bits = bits.wrapping_add(reader.float()?.to_bits());
            Ok(f64::from_bits(bits))
        })?;
        limits::check("frames", times.len(), limits::FRAMES)?;
        let ordered = times.iter().all(|time| time.is_finite()) && times.is_sorted_by(|a, b| a < b);
        ensure!(ordered, Corrupt, "the frame numbers do not increase");
        let tracks = scene.properties.iter().map(|property| Track::read(reader, property.kind, times.len()));
        let tracks = tracks.collect::<Result<_>>()?;
        reader.end()?;
        Ok(Self { scene, times, tracks })
    }
}

impl Track {
    fn write(&self, kind: Kind, out: &mut Vec<u8>) {
        write_differences(&self.frames, out);
        if kind != Kind::Vertex {
            return write_differences(&self.data, out);
        }
        out.float(self.tolerance.unwrap_or(f64::INFINITY));
        out.float(self.worst_error);
        out.number(self.segments.len());
        for segment in &self.segments {
            [segment.first, segment.frames, segment.chunk, segment.faces].into_iter().for_each(|n| out.number(n));
            out.optional(segment.layout.map(|[pose, _]| pose));
            segment.layout.iter().for_each(|&[_, regions]| out.number(regions));
        }
    }

    fn read(reader: &mut Reader, kind: Kind, timeline: usize) -> Result<Self> {
        let frames = read_differences(reader)?;
        let ordered = frames.is_sorted_by(|a, b| a < b) && frames.last().is_none_or(|&last| last < timeline);
        ensure!(ordered, Corrupt, "a property's samples do not follow the timeline");
        if kind != Kind::Vertex {
            let data = read_differences(reader)?;
            ensure!(data.len() == frames.len(), Corrupt, "{} chunks for {} samples", data.len(), frames.len());
            return Ok(Self { frames, data, ..Self::default() });
        }
        let (tolerance, worst_error) = (Some(reader.float()?).filter(|bound| bound.is_finite()), reader.float()?);
        let segments = reader.list(|reader| {
            Ok(SegmentEntry {
                first: reader.below("a segment's first sample", frames.len())?,
                frames: reader.count("frames in a segment", limits::SEGMENT_FRAMES)?,
                chunk: reader.number()?,
                faces: reader.number()?,
                layout: reader.optional()?.map(|pose| reader.number().map(|regions| [pose, regions])).transpose()?,
            })
        })?;
        ensure!(covers(&segments, frames.len()), Corrupt, "the segments do not cover the samples in order");
        Ok(Self { frames, data: Vec::new(), tolerance, worst_error, segments })
    }
}

/// Whether every sample is in one segment, or in the overlap of two of one span.
fn covers(segments: &[SegmentEntry], samples: usize) -> bool {
    let follows = |a: &SegmentEntry, b: &SegmentEntry| {
        b.first == a.end()
            || (b.first + OVERLAP == a.end() && a.faces == b.faces && a.frames > OVERLAP && b.frames >= OVERLAP)
    };
    segments.first().is_none_or(|segment| segment.first == 0)
        && segments.last().map_or(0, SegmentEntry::end) == samples
        && segments.iter().all(|segment| segment.frames > 0)
        && segments.windows(2).all(|pair| follows(&pair[0], &pair[1]))
        && segments.windows(3).all(|three| three[0].end() <= three[2].first)
}

fn write_differences(values: &[usize], out: &mut Vec<u8>) {
    out.number(values.len());
    let previous = std::iter::once(&0).chain(values);
    values.iter().zip(previous).for_each(|(&value, &previous)| out.signed(value.wrapping_sub(previous) as i32));
}

fn read_differences(reader: &mut Reader) -> Result<Vec<usize>> {
    let mut value = 0u32;
    reader.list(|reader| {
        value = value.wrapping_add_signed(reader.signed()?);
        Ok(value as usize)
    })
}
