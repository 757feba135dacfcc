//! One segment's entry in the index: where it lies in time, and which chunks hold it.

use super::bytes::{Put, Reader};
use super::container::{ChunkId, Tag};
use super::cuts::Cuts;
use super::scene::Links;
use super::{limits, v1};
use crate::error::{Result, ensure};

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
    /// A cloud has no faces, and this is the chunk of its lives.
    pub faces: ChunkId,
    /// The chunk that says which vertices form each submesh, if there are several.
    pub submeshes: Option<ChunkId>,
    /// One for each submesh. A cloud has none.
    pub coded: Vec<SubmeshEntry>,
    pub cloud: Option<Box<Cloud>>,
}

/// What a segment of particles has in the place of submeshes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cloud {
    /// The particles in each frame.
    pub counts: Vec<usize>,
    /// The chunk of each group of lives, and the positions' for the same if they guide it.
    pub paths: Vec<ChunkId>,
    pub guides: Vec<ChunkId>,
}

/// What gives a sample its vertices and faces. Equal ones give the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Faces {
    Chunk(ChunkId),
    /// So many vertices, and no faces.
    Points(usize),
}

impl Cloud {
    fn write(&self, chunks: &mut Links, out: &mut Vec<u8>) {
        self.counts.iter().for_each(|&count| out.number(count));
        out.number(self.paths.len());
        out.number((!self.guides.is_empty()).into());
        self.paths.iter().chain(&self.guides).for_each(|&chunk| chunks.write(chunk, out));
    }

    fn read(reader: &mut Reader, frames: usize, chunks: &mut Links) -> Result<Self> {
        let counts: Vec<usize> =
            (0..frames).map(|_| reader.count("vertices", limits::VERTICES)).collect::<Result<_>>()?;
        let samples = counts.iter().copied().fold(0, usize::saturating_add);
        limits::check("particles in the frames of a segment", samples, limits::CLOUD_SAMPLES)?;
        let groups = reader.count("groups of lives", limits::SUBMESHES)?;
        ensure!(groups > 0, Corrupt, "a cloud has no group of lives");
        let guided = if reader.flag()? { groups } else { 0 };
        let [paths, guides] =
            [groups, guided].map(|count| (0..count).map(|_| chunks.read(reader)).collect::<Result<_>>());
        Ok(Self { counts, paths: paths?, guides: guides? })
    }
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
    /// A cloud's, whose samples start at `first`.
    #[cfg(feature = "encode")]
    pub fn of_cloud(first: usize, lives: ChunkId, cloud: Cloud) -> Self {
        Self {
            first,
            frames: cloud.counts.len(),
            cuts: Cuts::default(),
            unused: [0; 2],
            faces: lives,
            submeshes: None,
            coded: Vec::new(),
            cloud: Some(Box::new(cloud)),
        }
    }

    /// Those of one of its frames.
    pub fn faces_in(&self, frame: usize) -> Faces {
        self.cloud.as_ref().map_or(Faces::Chunk(self.faces), |cloud| Faces::Points(cloud.counts[frame]))
    }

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

    pub(super) fn chunks_mut(&mut self) -> impl Iterator<Item = (Tag, &mut ChunkId)> {
        let tag = if self.cloud.is_some() { Tag::Lives } else { Tag::Faces };
        let paths = self.cloud.iter_mut().flat_map(|cloud| cloud.paths.iter_mut().chain(&mut cloud.guides));
        let submeshes = self.submeshes.iter_mut().map(|id| (Tag::Submeshes, id));
        let coded = self.coded.iter_mut().flat_map(SubmeshEntry::chunks_mut);
        [(tag, &mut self.faces)].into_iter().chain(submeshes).chain(coded).chain(paths.map(|id| (Tag::Paths, id)))
    }

    pub(super) fn write(&self, chunks: &mut Links, out: &mut Vec<u8>) {
        debug_assert_eq!(self.submeshes.is_some(), self.coded.len() > 1);
        self.cuts.write(out);
        self.unused.into_iter().for_each(|frames| out.number(frames));
        out.number(self.frames);
        chunks.write(self.faces, out);
        out.number(self.coded.len());
        self.submeshes.into_iter().for_each(|chunk| chunks.write(chunk, out));
        self.coded.iter().for_each(|submesh| submesh.write(chunks, out));
        self.cloud.iter().for_each(|cloud| cloud.write(chunks, out));
    }

    pub(super) fn read(reader: &mut Reader, first: usize, chunks: &mut Links, version: u32) -> Result<Self> {
        let cuts = Cuts::read(reader)?;
        let mut unused = |has_margin| reader.below("a segment's unused frames", if has_margin { 1 } else { 3 });
        let unused = [unused(cuts.before)?, unused(cuts.after)?];
        let frames = reader.count("frames in a segment", limits::SEGMENT_FRAMES)?;
        ensure!(frames > cuts.margins() + unused[0] + unused[1], Corrupt, "a segment has no sample of its own");
        if version == v1::VERSION {
            let (faces, whole) = v1::read_segment_chunks(reader, chunks)?;
            return Ok(Self { first, frames, cuts, unused, faces, submeshes: None, coded: vec![whole], cloud: None });
        }
        let faces = chunks.read(reader)?;
        let count = reader.count("submeshes", limits::SUBMESHES)?;
        ensure!(count > 0 || cuts.margins() == 0, Corrupt, "a cloud has a margin");
        let submeshes = if count > 1 { Some(chunks.read(reader)?) } else { None };
        let mut coded = Vec::new();
        for _ in 0..count {
            let has_layout = reader.flag()?;
            coded.push(SubmeshEntry::read(reader, has_layout, chunks)?);
        }
        coded.shrink_to_fit();
        let cloud = (count == 0).then(|| Cloud::read(reader, frames, chunks).map(Box::new)).transpose()?;
        Ok(Self { first, frames, cuts, unused, faces, submeshes, coded, cloud })
    }
}
