//! The index: the scene, its timeline, and which chunks hold each sample.
//!
//! Chunks never name one another, so they can be copied between files as they are.

use super::bytes::{Put, Reader};
use super::container::{ChunkId, Tag};
use super::limits;
use super::scene::{self, Links};
use crate::error::{Result, ensure};
use crate::scene::{Kind, Property, Scene};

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
    /// For each sample, an index into the timeline. A constant has one sample, which serves every frame.
    pub frames: Vec<usize>,
    /// For a lossy property, the bound; `None` if it was compressed without one.
    pub tolerance: Option<f64>,
    /// For a lossy property, the worst error that the encoder measured.
    pub worst_error: f64,
    /// For normals and exact properties, the stored sample that each sample is. A repeat is stored once.
    pub stored: Vec<usize>,
    pub packs: Vec<Pack>,
    /// For a vertex property, another that its first samples are, and how many.
    pub copies: Option<(usize, usize)>,
    /// For a vertex property, the segments of its other samples, in order.
    pub segments: Vec<SegmentEntry>,
    /// For positions, each other property that some vertices follow, with the chunk that pairs them.
    pub seams: Vec<(usize, ChunkId)>,
    /// For any other vertex property, each channel's lowest and highest value, which no decoded one passes.
    pub range: Vec<(f32, f32)>,
}

/// A chunk of consecutive stored samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pack {
    pub first: usize,
    pub samples: usize,
    pub chunk: ChunkId,
}

impl Pack {
    pub fn end(&self) -> usize {
        self.first + self.samples
    }
}

/// Where a segment lies in time and in the file. Segments that name the same faces form a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentEntry {
    /// Its first sample, counted from the end of the [copies](Track::copies).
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
        let mut chunks = Links::default();
        for (track, property) in self.tracks.iter().zip(&self.scene.properties) {
            track.write(property.kind, &mut chunks, &mut out);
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
        let mut chunks = Links::default();
        let tracks = scene.properties.iter().map(|property| Track::read(reader, property, &mut chunks, times.len()));
        let index = Self { tracks: tracks.collect::<Result<_>>()?, scene, times };
        reader.end()?;
        ensure!(index.is_well_linked(), Corrupt, "a property follows one that it cannot");
        Ok(index)
    }

    /// Whether copies and seams lead to samples that are stored in full, and have the right channels.
    fn is_well_linked(&self) -> bool {
        let properties = &self.scene.properties;
        properties.iter().zip(&self.tracks).all(|(property, track)| {
            let is_original = |other: usize| {
                let is_like = |other: &Property| (other.kind, other.channels) == (Kind::Vertex, property.channels);
                properties.get(other).is_some_and(is_like) && self.tracks[other].copies.is_none()
            };
            track.copies.is_none_or(|(other, _)| is_original(other) && !property.is_positions())
                && track.seams.iter().all(|&(other, _)| is_original(other))
        })
    }
}

impl Track {
    /// The tag of the chunks that its packs name.
    pub fn tag(&self, kind: Kind) -> Tag {
        if kind == Kind::Normal && self.tolerance != Some(0.0) { Tag::Normals } else { Tag::Data }
    }

    /// The number of the pack that has a stored sample.
    pub fn pack_of(&self, stored: usize) -> usize {
        self.packs.partition_point(|pack| pack.end() <= stored)
    }

    /// The samples that are copies.
    pub fn copied(&self) -> usize {
        self.copies.map_or(0, |(_, count)| count)
    }

    fn write(&self, kind: Kind, chunks: &mut Links, out: &mut Vec<u8>) {
        write_differences(&self.frames, out);
        if kind.is_lossy() {
            out.float(self.tolerance.unwrap_or(f64::INFINITY));
            out.float(self.worst_error);
        }
        if kind != Kind::Vertex {
            write_differences(&self.stored, out);
            out.number(self.packs.len());
            return self.packs.iter().for_each(|pack| {
                out.number(pack.samples);
                chunks.write(pack.chunk, out);
            });
        }
        out.number(self.copied());
        self.copies.iter().for_each(|&(other, _)| out.number(other));
        out.number(self.segments.len());
        let mut end = 0;
        for segment in &self.segments {
            [end - segment.first, segment.frames, segment.layout.is_some().into()]
                .into_iter()
                .for_each(|n| out.number(n));
            let named = std::iter::once(segment.faces).chain(segment.layout.into_iter().flatten());
            named.chain([segment.chunk]).for_each(|chunk| chunks.write(chunk, out));
            end = segment.end();
        }
        out.number(self.seams.len());
        for &(other, chunk) in &self.seams {
            out.number(other);
            chunks.write(chunk, out);
        }
        out.extend(self.range.iter().flat_map(|(low, high)| [low, high]).flat_map(|end| end.to_le_bytes()));
    }

    fn read(reader: &mut Reader, property: &Property, chunks: &mut Links, timeline: usize) -> Result<Self> {
        let mut track = Self { frames: read_differences(reader)?, ..Self::default() };
        let frames = &track.frames;
        let ordered = frames.is_sorted_by(|a, b| a < b) && frames.last().is_none_or(|&last| last < timeline);
        ensure!(ordered, Corrupt, "a property's samples do not follow the timeline");
        if property.kind.is_lossy() {
            track.tolerance = Some(reader.float()?).filter(|bound| bound.is_finite());
            track.worst_error = reader.float()?;
        }
        match property.kind {
            Kind::Vertex => track.read_segments(reader, property, chunks)?,
            _ => track.read_packs(reader, chunks)?,
        }
        Ok(track)
    }

    fn read_packs(&mut self, reader: &mut Reader, chunks: &mut Links) -> Result<()> {
        let mut end = 0;
        self.stored = read_differences(reader)?;
        self.packs = reader.list(|reader| {
            let samples = reader.count("samples in a chunk", limits::PACK_SAMPLES)?;
            end += samples;
            Ok(Pack { first: end - samples, samples, chunk: chunks.read(reader)? })
        })?;
        let fits = self.stored.len() == self.frames.len() && self.stored.last().map_or(0, |last| last + 1) == end;
        ensure!(fits && self.stored.is_sorted(), Corrupt, "the chunks do not cover the samples in order");
        Ok(())
    }

    fn read_segments(&mut self, reader: &mut Reader, property: &Property, chunks: &mut Links) -> Result<()> {
        let (copied, mut end) = (reader.below("the number of copies", self.frames.len() + 1)?, 0);
        self.copies = (copied > 0).then(|| reader.number().map(|other| (other, copied))).transpose()?;
        self.segments = reader.list(|reader| {
            let first = end - reader.below("an overlap", end + 1)?;
            let frames = reader.count("frames in a segment", limits::SEGMENT_FRAMES)?;
            let (has_layout, faces) = (reader.below("a flag", 2)? == 1, chunks.read(reader)?);
            let layout = if has_layout { Some([chunks.read(reader)?, chunks.read(reader)?]) } else { None };
            end = first + frames;
            Ok(SegmentEntry { first, frames, faces, layout, chunk: chunks.read(reader)? })
        })?;
        let covered = covers(&self.segments, self.frames.len() - copied);
        ensure!(covered, Corrupt, "the segments do not cover the samples in order");
        self.seams = reader.list(|reader| Ok((reader.number()?, chunks.read(reader)?)))?;
        ensure!(self.seams.is_empty() || property.is_positions(), Corrupt, "only positions have seams");
        let ends = reader.take(if property.is_positions() { 0 } else { 8 * property.channels })?;
        let ends: Vec<f32> = ends.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        self.range = ends.chunks(2).map(|pair| (pair[0], pair[1])).collect();
        ensure!(self.range.iter().all(|(low, high)| low <= high), Corrupt, "a property's range is empty");
        Ok(())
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
