//! Opening a file and decoding any frame of it.

mod ahead;
mod chunks;
#[cfg(feature = "gpu")]
pub mod gpu;
mod groups;
mod latest;
mod loader;
pub(crate) mod memory;
mod meshes;
mod moment;
mod normals;
mod placement;
mod play;
mod playhead;
mod repeats;
mod resident;
#[cfg(all(feature = "encode", feature = "gpu", feature = "io"))]
pub(crate) mod shared;
mod shelf;
mod summary;
mod track;
mod values;
mod worker;

use std::io::{Read, Seek};
use std::sync::{Arc, Mutex};

use ahead::Ahead;
use chunks::lock;
use memory::Budget;
use play::Playback;
pub use summary::{PropertySummary, Summary};
use values::Cache;
use worker::Worker;

use crate::error::{Context, Result, ensure};
use crate::format::container::ChunkReader;
use crate::format::index::{Index, Recipe, Room};
use crate::scene::{Frame, Repeats, Scene, Source, Value};

/// Decodes an `.i3d` file: any time of it into the caller's buffers, or whole frames as a [`Source`].
///
/// A frame costs one segment, or two beside a cut, wherever it lies in the file. The latest two stay in memory, so
/// playing in either direction reads each once. Every chunk is checked against its checksum before it is used.
///
/// ```no_run
/// # fn draw(_: &[u32], _: &[f32], _: &[f32]) {}
/// let mut decoder = i3d_gpu::Decoder::new(std::fs::File::open("cloth.i3d")?)?;
/// decoder.set_looping(true);
/// decoder.prepare_ahead()?;
///
/// let mesh = decoder.mesh(0, 0.0)?.expect("object 0 has vertices");
/// let (mut positions, mut normals) = (vec![0.0; 3 * mesh.vertices()], vec![0.0; 3 * mesh.vertices()]);
/// for tick in 0..600 {
///     let time = f64::from(tick) / 60.0 * 24.0;
///     decoder.fill_mesh(0, time, &mut positions, Some(&mut normals))?;
///     draw(mesh.indices(), &positions, &normals);
/// }
/// # Ok::<(), i3d_gpu::Error>(())
/// ```
pub struct Decoder<R> {
    index: Index,
    chunks: Arc<Mutex<ChunkReader<R>>>,
    /// For each property.
    caches: Vec<Cache>,
    /// For each object.
    positions: Vec<Option<usize>>,
    playback: Playback,
    budget: Budget,
    ahead: Option<Box<Ahead>>,
    /// After the caches, so that a drop cancels the jobs that have not begun.
    worker: Option<Worker>,
}

/// A decoder's [`Values`](values::Values). A method would borrow its other fields too.
macro_rules! lend {
    ($decoder:expr) => {
        $crate::decode::values::Values {
            index: &$decoder.index,
            chunks: &*$decoder.chunks,
            caches: &mut $decoder.caches,
            positions: &$decoder.positions,
        }
    };
}
use lend;

impl<R: Read + Seek> Decoder<R> {
    /// Reads the file's index, and nothing else.
    ///
    /// A small file may describe a mesh of gigabytes, so open those of strangers [`within`](Self::within) a limit.
    pub fn new(input: R) -> Result<Self> {
        Self::open(input, Room::MOST)
    }

    /// The same, but refuses a file if decoding all of it may need more than so many bytes of memory.
    ///
    /// For their counts it also reads the chunks of faces, submeshes, normals and exact properties. It decodes none.
    ///
    /// Where two segments of each property would not fit, it keeps one. The frames are the same, but none is
    /// [prepared ahead](Self::prepare_ahead).
    pub fn within(input: R, memory: u64) -> Result<Self> {
        let mut decoder = Self::open(input, memory::room(memory))?;
        if let Some(lean) = decoder.set_limit(memory)? {
            decoder.caches = Cache::all(&decoder.index, Some(lean));
        }
        Ok(decoder)
    }

    fn open(input: R, room: Room) -> Result<Self> {
        let (chunks, bytes) = ChunkReader::open(input, room.bytes)?;
        let index = Index::read(&bytes, chunks.version(), room).at("the index")?;
        Ok(Self {
            chunks: Arc::new(Mutex::new(chunks)),
            caches: Cache::all(&index, None),
            positions: index.scene.positions(),
            playback: Playback::new(&index.scene),
            worker: None,
            budget: Budget::Uncounted { index_bytes: bytes.len() },
            ahead: None,
            index,
        })
    }

    /// The bound on a lossy property, as the encoder took it; `None` if it has none.
    pub fn tolerance(&self, property: usize) -> Option<f64> {
        self.index.tracks.get(property)?.tolerance
    }

    /// The worst error of a lossy property, if the encoder measured all of its samples.
    pub fn worst_error(&self, property: usize) -> Option<f64> {
        self.index.tracks.get(property).filter(|track| !track.is_sampled).map(|track| track.worst_error)
    }

    /// The version of the file's format.
    pub fn version(&self) -> u32 {
        lock(&self.chunks).version()
    }

    /// What the file was made from, if its encoder was told.
    pub fn recipe(&self) -> Option<&Recipe> {
        self.index.recipe.as_ref()
    }

    /// Whether its source has frames before or after the file's.
    pub fn is_part(&self) -> bool {
        self.index.beside != [None; 2]
    }

    /// What the file holds and where its bytes went. Reads every chunk, but decodes no segment.
    pub fn summary(&mut self) -> Result<Summary> {
        Summary::new(&mut lock(&self.chunks), &self.index)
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
        self.part(index, &vec![true; self.index.scene.properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let times = &self.index.times;
        ensure!(index < times.len(), BadArgument, "there is no frame at index {index} of {}", times.len());
        if let Some(ahead) = &mut self.ahead {
            ahead.prepare(&self.index, &self.positions, &mut self.caches, index, properties);
        }
        let sample = |&property: &usize| {
            if let Some(value) = self.ahead.as_ref().and_then(|ahead| ahead.get(property, index)) {
                return Ok(Some(value.clone()));
            }
            match lend!(self).in_frame(property, index) {
                Ok(found) => Ok(found),
                error => error.at(self.index.scene.describe(property)).at(format_args!("frame {}", times[index])),
            }
        };
        properties.iter().map(sample).collect()
    }

    fn keys(&self, property: usize) -> &[usize] {
        &self.index.tracks[property].frames
    }

    fn repeats(&self, property: usize) -> Repeats {
        repeats::of(&self.index, property)
    }
}
