//! Opening a file and decoding any frame of it.

mod latest;
mod summary;
mod track;
mod values;

use std::collections::hash_map::{Entry, HashMap};
use std::io::{Read, Seek};

pub use summary::{PropertySummary, Summary};
use values::Values;

use crate::coding::faces;
use crate::coding::samples::Shape;
use crate::error::{Context, Result, ensure};
use crate::format::bytes::Reader;
use crate::format::container::{ChunkReader, Tag};
use crate::format::index::Index;
use crate::scene::{Frame, Scene, Source};

/// Decodes an `.i3d` file, as a [`Source`].
///
/// A frame costs one segment, or two beside a cut, wherever it lies in the file. The latest segment stays decoded, so
/// reading in order decodes each once. Every chunk is checked against its checksum before it is used.
pub struct Decoder<R> {
    index: Index,
    values: Values<R>,
}

impl<R: Read + Seek> Decoder<R> {
    /// Reads the file's index, and nothing else.
    pub fn new(input: R) -> Result<Self> {
        let (chunks, index) = ChunkReader::open(input)?;
        let index = Index::read(&index).at("the index")?;
        Ok(Self { values: Values::new(chunks, &index), index })
    }

    /// The bound on a lossy property, as the encoder took it; `None` if it has none.
    pub fn tolerance(&self, property: usize) -> Option<f64> {
        self.index.tracks.get(property)?.tolerance
    }

    /// The most bytes of memory that decoding the vertex properties takes, however long the clip is.
    pub fn memory(&mut self) -> Result<u64> {
        let (mut total, mut counts) = (0, HashMap::new());
        for (track, property) in self.index.tracks.iter().zip(&self.index.scene.properties) {
            let mut most = 0;
            for segment in &track.segments {
                let vertices = match counts.entry(segment.faces) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => *new.insert(faces::read_vertices(&mut Reader(
                        &self.values.chunks.read(Tag::Faces, segment.faces)?,
                    ))?),
                };
                most = most.max(track::memory(Shape { vertices, frames: segment.frames, channels: property.channels }));
            }
            total += most;
        }
        Ok(total)
    }

    /// What the file holds and where its bytes went. Reads every chunk, but decodes no segment.
    pub fn summary(&mut self) -> Result<Summary> {
        Summary::new(&mut self.values.chunks, &self.index)
    }
}

impl<R: Read + Seek> Source for Decoder<R> {
    fn scene(&self) -> &Scene {
        &self.index.scene
    }

    fn times(&self) -> &[f64] {
        &self.index.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.index.tracks.len()])
    }

    fn part(&mut self, index: usize, wanted: &[bool]) -> Result<Frame> {
        let times = &self.index.times;
        ensure!(index < times.len(), BadArgument, "there is no frame at index {index} of {}", times.len());
        let mut values = vec![None; self.index.tracks.len()];
        for (property, value) in values.iter_mut().enumerate().filter(|&(property, _)| wanted[property]) {
            *value = self.values.get(&self.index, property, index).at(format_args!("frame {}", times[index]))?;
        }
        Ok(Frame { time: times[index], values })
    }

    fn keys(&self, property: usize) -> &[usize] {
        &self.index.tracks[property].frames
    }
}
