//! Opening a file and decoding any frame of it.

mod summary;
mod track;

use std::io::{Read, Seek};

pub use summary::{PropertySummary, Summary};
use track::TrackDecoder;

use crate::error::{Context, Result, ensure};
use crate::format::container::ChunkReader;
use crate::format::index::Index;
use crate::scene::{Frame, Scene, Source};

/// Decodes an `.i3d` file, as a [`Source`].
///
/// A frame costs one segment, or two beside a cut, wherever it lies in the file. The latest segments stay decoded, so
/// reading in order decodes each once. Every chunk is checked against its checksum before it is used.
pub struct Decoder<R> {
    chunks: ChunkReader<R>,
    index: Index,
    tracks: Vec<TrackDecoder>,
}

impl<R: Read + Seek> Decoder<R> {
    /// Reads the file's index, and nothing else.
    pub fn new(input: R) -> Result<Self> {
        let (chunks, index) = ChunkReader::open(input)?;
        let index = Index::read(&index).at("the index")?;
        Ok(Self { chunks, tracks: index.tracks.iter().map(|_| TrackDecoder::default()).collect(), index })
    }

    /// The bound on a vertex property; `None` for other properties, and if the file has no bound.
    pub fn tolerance(&self, property: usize) -> Option<f64> {
        self.index.tracks.get(property)?.tolerance
    }

    /// What the file holds and where its bytes went. Reads every chunk, but decodes no segment.
    pub fn summary(&mut self) -> Result<Summary> {
        Summary::new(&mut self.chunks, &self.index)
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
        let Index { scene, times, tracks } = &self.index;
        ensure!(index < times.len(), BadArgument, "there is no frame at index {index} of {}", times.len());
        let values = self.tracks.iter_mut().zip(tracks).zip(&scene.properties).map(|((decoder, track), property)| {
            let sample = track.frames.binary_search(&index).ok();
            sample.map(|sample| decoder.sample(&mut self.chunks, track, property, sample)).transpose()
        });
        Ok(Frame {
            time: times[index],
            values: values.collect::<Result<_>>().at(format_args!("frame {}", times[index]))?,
        })
    }
}
