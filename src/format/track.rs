//! One property's part of the index: which chunks hold each of its samples.

use super::bytes::{Put, Reader};
use super::container::{ChunkId, Tag};
use super::cuts::Cuts;
use super::scene::Links;
use super::{limits, v1};
use crate::error::{Result, ensure};
use crate::scene::{Kind, Property};

/// The samples of one property.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track {
    /// For each sample, an index into the timeline. A constant has one sample, which serves every frame.
    pub frames: Vec<usize>,
    /// Whether its samples in a part's first and last frame are no keys of the source, but what that shows there.
    pub added: [bool; 2],
    /// For a lossy property, the bound; `None` if it was compressed without one.
    pub tolerance: Option<f64>,
    /// For a lossy property, the worst error that the encoder measured.
    pub worst_error: f64,
    /// For a vertex property, whether the encoder checked only some of its samples on the CPU.
    pub is_sampled: bool,
    /// For normals and exact properties, the stored sample that each sample is. A repeat is stored once.
    pub stored: Vec<usize>,
    pub packs: Vec<Pack>,
    /// Whether the first that is not added repeats the source's last before this file.
    pub repeats: bool,
    /// For a vertex property, the samples that are another's, in order.
    pub copies: Vec<Copies>,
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

/// Consecutive samples that are those of another property in the same frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copies {
    pub first: usize,
    pub samples: usize,
    pub original: usize,
}

impl Copies {
    pub fn end(&self) -> usize {
        self.first + self.samples
    }
}

/// Where a segment lies in time and in the file. Segments that name the same faces form a span.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SegmentEntry {
    /// The first of its own samples.
    pub first: usize,
    /// Its own samples, its margins and its unused frames.
    pub frames: usize,
    pub cuts: Cuts,
    /// At an end without a margin, the frames that only a part needed.
    pub unused: [usize; 2],
    pub faces: ChunkId,
    /// The chunk that says which vertices form each submesh, if there are several.
    pub submeshes: Option<ChunkId>,
    /// One for each submesh.
    pub coded: Vec<SubmeshEntry>,
}

/// The chunks of one submesh of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubmeshEntry {
    pub chunk: ChunkId,
    /// The pose and the regions, which a submesh stored without loss does not need.
    pub layout: Option<[ChunkId; 2]>,
}

impl SubmeshEntry {
    fn chunks_mut(&mut self) -> impl Iterator<Item = (Tag, &mut ChunkId)> {
        let layout = [Tag::Pose, Tag::Regions].into_iter().zip(self.layout.iter_mut().flatten());
        layout.chain([(Tag::Segment, &mut self.chunk)])
    }

    fn write(&self, chunks: &mut Links, out: &mut Vec<u8>) {
        out.number(self.layout.is_some().into());
        self.layout.into_iter().flatten().for_each(|chunk| chunks.write(chunk, out));
        chunks.write(self.chunk, out);
    }

    /// Reads the links that follow its flag.
    pub(super) fn read(reader: &mut Reader, has_layout: bool, chunks: &mut Links) -> Result<Self> {
        let layout = if has_layout { Some([chunks.read(reader)?, chunks.read(reader)?]) } else { None };
        Ok(Self { layout, chunk: chunks.read(reader)? })
    }
}

impl SegmentEntry {
    /// The sample after its own.
    pub fn end(&self) -> usize {
        self.first + self.frames - self.cuts.margins() - self.unused[0] - self.unused[1]
    }

    /// The frame that has one of its own samples.
    pub fn frame_of(&self, sample: usize) -> usize {
        sample - self.first + usize::from(self.cuts.before) + self.unused[0]
    }

    /// Whether it is cross-faded with the next. At the ends of a part, a margin has no partner.
    pub fn meets(&self, next: &Self) -> bool {
        self.cuts.after && next.cuts.before && self.end() == next.first && self.faces == next.faces
    }

    /// Every chunk that it names.
    pub fn chunks(&self) -> Vec<(Tag, ChunkId)> {
        self.clone().chunks_mut().map(|(tag, id)| (tag, *id)).collect()
    }

    fn chunks_mut(&mut self) -> impl Iterator<Item = (Tag, &mut ChunkId)> {
        let submeshes = self.submeshes.iter_mut().map(|id| (Tag::Submeshes, id));
        let coded = self.coded.iter_mut().flat_map(SubmeshEntry::chunks_mut);
        [(Tag::Faces, &mut self.faces)].into_iter().chain(submeshes).chain(coded)
    }

    fn write(&self, chunks: &mut Links, out: &mut Vec<u8>) {
        debug_assert_eq!(self.submeshes.is_some(), self.coded.len() > 1);
        self.cuts.write(out);
        self.unused.into_iter().for_each(|frames| out.number(frames));
        out.number(self.frames);
        chunks.write(self.faces, out);
        out.number(self.coded.len());
        self.submeshes.into_iter().for_each(|chunk| chunks.write(chunk, out));
        self.coded.iter().for_each(|submesh| submesh.write(chunks, out));
    }

    fn read(reader: &mut Reader, first: usize, chunks: &mut Links, version: u32) -> Result<Self> {
        let cuts = Cuts::read(reader)?;
        let mut unused = |has_margin| reader.below("a segment's unused frames", if has_margin { 1 } else { 3 });
        let unused = [unused(cuts.before)?, unused(cuts.after)?];
        let frames = reader.count("frames in a segment", limits::SEGMENT_FRAMES)?;
        ensure!(frames > cuts.margins() + unused[0] + unused[1], Corrupt, "a segment has no sample of its own");
        if version == v1::VERSION {
            let (faces, whole) = v1::read_segment_chunks(reader, chunks)?;
            return Ok(Self { first, frames, cuts, unused, faces, submeshes: None, coded: vec![whole] });
        }
        let faces = chunks.read(reader)?;
        let count = reader.count("submeshes", limits::SUBMESHES)?;
        ensure!(count > 0, Corrupt, "a segment has no submesh");
        let submeshes = if count > 1 { Some(chunks.read(reader)?) } else { None };
        let mut coded = Vec::new();
        for _ in 0..count {
            let has_layout = reader.flag()?;
            coded.push(SubmeshEntry::read(reader, has_layout, chunks)?);
        }
        coded.shrink_to_fit();
        Ok(Self { first, frames, cuts, unused, faces, submeshes, coded })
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

    /// The property that a sample is a copy of.
    pub fn original_of(&self, sample: usize) -> Option<usize> {
        let run = self.copies.get(self.copies.partition_point(|run| run.end() <= sample))?;
        (run.first <= sample).then_some(run.original)
    }

    pub(super) fn chunks_mut(&mut self, kind: Kind) -> impl Iterator<Item = (Tag, &mut ChunkId)> {
        let tag = self.tag(kind);
        let segments = self.segments.iter_mut().flat_map(SegmentEntry::chunks_mut);
        let packs = self.packs.iter_mut().map(move |pack| (tag, &mut pack.chunk));
        packs.chain(segments).chain(self.seams.iter_mut().map(|(_, chunk)| (Tag::Seam, chunk)))
    }

    pub(super) fn write(&self, kind: Kind, chunks: &mut Links, out: &mut Vec<u8>) {
        write_differences(&self.frames, out);
        self.added.iter().for_each(|&added| out.number(added.into()));
        if kind.is_lossy() {
            out.float(self.tolerance.unwrap_or(f64::INFINITY));
            out.float(self.worst_error);
        }
        match kind {
            Kind::Vertex => self.write_segments(chunks, out),
            _ => self.write_packs(chunks, out),
        }
    }

    pub(super) fn read(
        reader: &mut Reader,
        property: &Property,
        chunks: &mut Links,
        timeline: usize,
        version: u32,
    ) -> Result<Self> {
        let mut track =
            Self { frames: read_differences(reader)?, added: [reader.flag()?, reader.flag()?], ..Self::default() };
        let frames = &track.frames;
        let ordered = frames.is_sorted_by(|a, b| a < b) && frames.last().is_none_or(|&last| last < timeline);
        ensure!(ordered, Corrupt, "a property's samples do not follow the timeline");
        if property.kind.is_lossy() {
            track.tolerance = Some(reader.float()?).filter(|bound| bound.is_finite());
            track.worst_error = reader.float()?;
        }
        match property.kind {
            Kind::Vertex => track.read_segments(reader, property, chunks, version)?,
            _ => track.read_packs(reader, chunks)?,
        }
        Ok(track)
    }

    fn write_packs(&self, chunks: &mut Links, out: &mut Vec<u8>) {
        write_differences(&self.stored, out);
        out.number(self.repeats.into());
        out.number(self.packs.len());
        for pack in &self.packs {
            out.number(pack.samples);
            chunks.write(pack.chunk, out);
        }
    }

    fn read_packs(&mut self, reader: &mut Reader, chunks: &mut Links) -> Result<()> {
        let mut end = 0;
        (self.stored, self.repeats) = (read_differences(reader)?, reader.flag()?);
        self.packs = reader.list(|reader| {
            let samples = reader.count("samples in a chunk", limits::PACK_SAMPLES)?;
            end += samples;
            Ok(Pack { first: end - samples, samples, chunk: chunks.read(reader)? })
        })?;
        let fits = self.stored.len() == self.frames.len() && self.stored.last().is_none_or(|&last| last < end);
        ensure!(fits && self.stored.is_sorted(), Corrupt, "the chunks do not cover the samples in order");
        Ok(())
    }

    fn write_segments(&self, chunks: &mut Links, out: &mut Vec<u8>) {
        out.number(self.is_sampled.into());
        out.number(self.copies.len());
        self.copies.iter().flat_map(|run| [run.first, run.samples, run.original]).for_each(|n| out.number(n));
        out.number(self.segments.len());
        self.segments.iter().for_each(|segment| segment.write(chunks, out));
        out.number(self.seams.len());
        for &(other, chunk) in &self.seams {
            out.number(other);
            chunks.write(chunk, out);
        }
        out.extend(self.range.iter().flat_map(|(low, high)| [low, high]).flat_map(|end| end.to_le_bytes()));
    }

    fn read_segments(
        &mut self,
        reader: &mut Reader,
        property: &Property,
        chunks: &mut Links,
        version: u32,
    ) -> Result<()> {
        self.is_sampled = version != v1::VERSION && reader.flag()?;
        let count = self.frames.len();
        self.copies = reader.list(|reader| {
            let first = reader.below("the first of some copies", count)?;
            Ok(Copies { first, samples: reader.below("the number of copies", count + 1)?, original: reader.number()? })
        })?;
        let (mut runs, mut end) = (self.copies.iter().peekable(), 0);
        let mut past_copies = |mut sample: usize| {
            while let Some(run) = runs.next_if(|run| run.first == sample) {
                sample = run.end();
            }
            sample
        };
        self.segments = reader.list(|reader| {
            ensure!(end < count, Corrupt, "a segment has no sample of its own");
            let entry = SegmentEntry::read(reader, past_copies(end), chunks, version)?;
            end = entry.end();
            Ok(entry)
        })?;
        let covered = past_copies(end) == count && runs.next().is_none();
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
