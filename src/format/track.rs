//! One property's part of the index: which chunks hold each of its samples.

use super::bytes::{Put, Reader};
use super::container::{ChunkId, Tag};
use super::echoes::Echoes;
use super::scene::Links;
pub use super::segment::{Cloud, Faces, SegmentEntry, SubmeshEntry};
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
    /// For a lossy property or rounded floats, the bound; `None` if it was compressed without one.
    pub tolerance: Option<f64>,
    /// For a lossy property, the worst error that the encoder measured.
    pub worst_error: f64,
    /// For a vertex property, whether the encoder checked only some of its samples on the CPU.
    pub is_sampled: bool,
    /// For a lossy property, the samples that repeat an earlier one.
    pub echoes: Echoes,
    /// For normals and exact properties, the stored sample that each sample is. A repeat is stored once.
    pub stored: Vec<usize>,
    pub packs: Vec<Pack>,
    /// Whether the first that is not added repeats the source's last before this file.
    pub repeats: bool,
    /// For a vertex property, the takes that are another's, in order.
    pub copies: Vec<Copies>,
    /// For a vertex property, the segments of its other takes, in order.
    pub segments: Vec<SegmentEntry>,
    /// For positions, each property that some vertices follow, which may be their own, with the chunk that pairs them.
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

/// Consecutive takes that are those of another property in the same frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copies {
    pub first: usize,
    pub samples: usize,
    /// A property, or beyond those a pool.
    pub original: usize,
    /// Without one, they have all its vertices and its faces.
    pub slice: Option<Slice>,
    /// With this chunk they have only its faces, and their values follow from its takes around theirs.
    pub derivation: Option<ChunkId>,
}

/// The vertices of a pool that are one member's: as many as its own faces have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub first_vertex: usize,
    pub faces: ChunkId,
}

impl Copies {
    pub fn end(&self) -> usize {
        self.first + self.samples
    }

    fn chunks_mut(&mut self) -> impl Iterator<Item = (Tag, &mut ChunkId)> {
        let faces = self.slice.iter_mut().map(|slice| (Tag::Faces, &mut slice.faces));
        faces.chain(self.derivation.iter_mut().map(|chunk| (Tag::Differences, chunk)))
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

    /// The stored sample that a sample shows; `None` for a vertex property.
    pub fn stored_of(&self, sample: usize) -> Option<usize> {
        self.stored.get(self.echoes.source(sample)).copied()
    }

    /// The samples that are no echoes.
    pub fn takes(&self) -> usize {
        self.frames.len() - self.echoes.count()
    }

    /// The index of the frame in which a take first shows.
    pub fn frame_of_take(&self, take: usize) -> usize {
        self.frames[self.echoes.sample_of(take)]
    }

    /// The run that has a take, if that is a copy.
    pub fn copies_at(&self, take: usize) -> Option<&Copies> {
        self.copies.get(self.copies.partition_point(|run| run.end() <= take)).filter(|run| run.first <= take)
    }

    /// The chunk from which a sample's values are derived, if they are.
    pub fn derivation(&self, sample: usize) -> Option<ChunkId> {
        self.copies_at(self.echoes.take(sample))?.derivation
    }

    /// The runs whose values are their original's.
    pub fn plain_copies(&self) -> impl Iterator<Item = &Copies> {
        self.copies.iter().filter(|run| run.derivation.is_none())
    }

    /// The original and the slice of its samples, if all are copies of the same.
    #[cfg(feature = "encode")]
    pub fn sole_source(&self) -> Option<(usize, Option<Slice>)> {
        let [run] = self.copies[..] else { return None };
        (run.samples == self.frames.len()).then_some((run.original, run.slice))
    }

    pub(super) fn chunks_mut(&mut self, kind: Kind) -> impl Iterator<Item = (Tag, &mut ChunkId)> {
        let tag = self.tag(kind);
        let segments = self.segments.iter_mut().flat_map(SegmentEntry::chunks_mut);
        let packs = self.packs.iter_mut().map(move |pack| (tag, &mut pack.chunk));
        let runs = self.copies.iter_mut().flat_map(Copies::chunks_mut);
        packs.chain(segments).chain(runs).chain(self.seams.iter_mut().map(|(_, chunk)| (Tag::Seam, chunk)))
    }

    pub(super) fn write(&self, kind: Kind, chunks: &mut Links, out: &mut Vec<u8>) {
        write_differences(&self.frames, out);
        self.added.iter().for_each(|&added| out.number(added.into()));
        if kind == Kind::Float {
            out.number(self.tolerance.is_some().into());
        }
        if kind.is_lossy() || self.tolerance.is_some() {
            out.float(self.tolerance.unwrap_or(f64::INFINITY));
            out.float(self.worst_error);
        }
        if kind.is_lossy() {
            self.echoes.write(out);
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
        let is_rounded = property.kind == Kind::Float && version != v1::VERSION && reader.flag()?;
        if property.kind.is_lossy() || is_rounded {
            track.tolerance = Some(reader.float()?).filter(|bound| bound.is_finite());
            track.worst_error = reader.float()?;
        }
        if property.kind.is_lossy() && version != v1::VERSION {
            track.echoes = Echoes::read(reader, track.frames.len())?;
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
        for run in &self.copies {
            [run.first, run.samples, run.original].into_iter().for_each(|number| out.number(number));
            out.optional(run.slice.map(|slice| slice.first_vertex));
            run.slice.into_iter().for_each(|slice| chunks.write(slice.faces, out));
            out.number(run.derivation.is_some().into());
            run.derivation.into_iter().for_each(|chunk| chunks.write(chunk, out));
        }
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
        let count = self.takes();
        self.copies = reader.list(|reader| {
            let first = reader.below("the first of some copies", count)?;
            let samples = reader.below("the number of copies", count + 1)?;
            let original = reader.number()?;
            let first_vertex = if version == v1::VERSION { None } else { reader.optional()? };
            let slice = first_vertex.map(|first_vertex| chunks.read(reader).map(|faces| Slice { first_vertex, faces }));
            let slice = slice.transpose()?;
            let derivation = if version == v1::VERSION { None } else { reader.maybe(|reader| chunks.read(reader))? };
            let may_derive = slice.is_none() && property.channels == 3 && !property.is_positions();
            ensure!(derivation.is_none() || may_derive, Corrupt, "these samples cannot be derived");
            Ok(Copies { first, samples, original, slice, derivation })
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
