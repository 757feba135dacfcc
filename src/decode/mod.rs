//! Opening a file and decoding any frame of it.

mod latest;
mod summary;
mod track;
mod values;

use std::io::{Read, Seek};

pub use summary::{PropertySummary, Summary};
use values::Values;

use crate::error::{Context, Result, ensure};
use crate::format::container::ChunkReader;
use crate::format::index::Index;
use crate::scene::{Frame, Scene, Source};

/// Decodes an `.i3d` file, as a [`Source`].
///
/// A frame costs one segment, or two beside a cut, wherever it lies in the file. The latest segments stay decoded, so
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
