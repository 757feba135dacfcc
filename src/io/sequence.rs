//! What OBJ and PLY share: one file per frame.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::ahead::ReadAhead;
use super::numbered::{self, Listing};
use super::{Input, Staging, Target, Unrounded, explain};
use crate::error::{Context, Result, bail, ensure};
use crate::scene::{Frame, Scene, Sink, Source, Topology, Value};

/// A note names this many files at most.
const LISTED: usize = 8;
/// The memory that parsing takes for each byte of a file, about.
const PARSING_BYTES: u64 = 4;
/// The most bytes for parsing several files at once before a caller has named its memory.
const OPENING_MEMORY: u64 = 128 << 20;

/// What one file holds.
#[derive(Clone, Default)]
pub struct Contents {
    /// One per property of the scene.
    pub values: Vec<Option<Value>>,
    /// For each, the file's numbers, if it is rounded from them.
    pub unrounded: Vec<Option<Arc<[f64]>>>,
    /// The files that it needs, and that are not kept.
    pub external: Vec<String>,
}

struct Sequence {
    scene: Scene,
    times: Vec<f64>,
    notes: Vec<String>,
    files: ReadAhead<Result<Contents>>,
    /// The latest frame's, so that frames share it while it lasts.
    topology: Arc<Topology>,
    /// For each property, whether any file's numbers are rounded.
    rounds: Vec<bool>,
    /// The index of the frame read last, and what its file holds.
    latest: Option<(usize, Contents)>,
    external: BTreeSet<String>,
}

/// Opens numbered files as one animation. `rounds` is what [`Source::rounds`] says of each property.
pub fn open(
    frames: Listing,
    scene: Scene,
    rounds: Vec<bool>,
    read: impl Fn(&Path) -> Result<Contents> + Send + Sync + 'static,
) -> Input {
    let frame_bytes = parsing_bytes(&frames);
    let Listing { files, times, fps, native, notes } = frames;
    let scene = Scene { fps, native, ..scene };
    let paths = files.clone();
    let read = move |index: usize| read(&paths[index]).map_err(|error| explain(&paths[index], error));
    let sequence = Sequence {
        scene,
        times,
        notes,
        files: ReadAhead::new(files.len(), frame_bytes, read),
        topology: Arc::new(Topology::points(0)),
        rounds,
        latest: None,
        external: BTreeSet::new(),
    };
    Input { source: Box::new(sequence), files }
}

/// The first, the middle and the last file.
fn few(Listing { files, .. }: &Listing) -> Vec<&Path> {
    BTreeSet::from([0, files.len() / 2, files.len() - 1]).into_iter().map(|index| files[index].as_path()).collect()
}

/// About the most memory that parsing one of the files takes.
fn parsing_bytes(frames: &Listing) -> u64 {
    let lengths = few(frames).into_iter().filter_map(|path| Some(path.metadata().ok()?.len()));
    PARSING_BYTES * lengths.max().unwrap_or(0)
}

/// What `read` finds in a few files. What is the same in those is kept exactly, and costs little if it is still.
pub fn read_few<T: Send>(frames: &Listing, read: impl Fn(&Path) -> Option<T> + Send + Sync) -> Vec<T> {
    let paths = few(frames);
    if paths.len() as u64 * parsing_bytes(frames) > OPENING_MEMORY {
        return paths.into_iter().filter_map(read).collect();
    }
    paths.into_par_iter().filter_map(read).collect()
}

/// A note on files that the clip needs and does not hold.
pub fn external_note(names: &BTreeSet<String>) -> Option<String> {
    let more = if names.len() > LISTED { format!(" and {} more", names.len() - LISTED) } else { String::new() };
    let listed = Vec::from_iter(names.iter().take(LISTED));
    (!names.is_empty()).then(|| format!("these files are referred to, but not stored: {listed:?}{more}"))
}

impl Source for Sequence {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        ensure!(index < self.times.len(), BadArgument, "there is no frame at index {index}");
        let mut contents = match self.latest.take() {
            Some((latest, contents)) if latest == index => contents,
            _ => self.files.get(index)?,
        };
        for value in &mut contents.values {
            match value {
                Some(Value::Vertices(it)) if it.topology == self.topology => it.topology = Arc::clone(&self.topology),
                Some(Value::Vertices(it)) => self.topology = Arc::clone(&it.topology),
                _ => {}
            }
        }
        self.external.extend(contents.external.drain(..));
        let values = contents.values.clone();
        self.latest = Some((index, contents));
        Ok(Frame { time: self.times[index], values })
    }

    fn foresee(&mut self, indices: &[usize], memory: u64) {
        self.files.foresee(indices, memory);
    }

    fn rounds(&self, property: usize) -> bool {
        self.rounds[property]
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        self.latest.as_ref()?.1.unrounded[property].clone()
    }

    fn notes(&self) -> Vec<String> {
        self.notes.iter().cloned().chain(external_note(&self.external)).collect()
    }
}

/// Writes one frame to a file.
pub trait Encoding {
    /// Adds the files that the frame needs, and that are not written, to `external`.
    /// Returns the farthest that the format's types move a vertex.
    fn write(
        &mut self,
        frame: &Frame,
        unrounded: &Unrounded,
        path: &Path,
        staging: &mut Staging,
        external: &mut BTreeSet<String>,
    ) -> Result<f64>;
    fn keeps(&self, property: usize) -> bool;
}

/// Writes one file per frame.
pub struct Writer<'a, E> {
    encoding: E,
    files: std::vec::IntoIter<PathBuf>,
    staging: &'a mut Staging,
    notes: Vec<String>,
    external: BTreeSet<String>,
}

impl<'a, E> Writer<'a, E> {
    pub fn new(target: &Target, extension: &str, encoding: E, staging: &'a mut Staging) -> Result<Self> {
        let mut notes = Vec::new();
        let files = numbered::name_files(target, extension, staging, &mut notes)?;
        super::sweep(files.iter().map(PathBuf::as_path));
        Ok(Self { encoding, files: files.into_iter(), staging, notes, external: BTreeSet::new() })
    }
}

impl<E: Encoding> Sink for Writer<'_, E> {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        super::Writer::push_unrounded(self, frame, &[]).map(drop)
    }
}

impl<E: Encoding> super::Writer for Writer<'_, E> {
    fn push_unrounded(&mut self, frame: &Frame, unrounded: &Unrounded) -> Result<f64> {
        let Some(path) = self.files.next() else { bail!(BadArgument, "frame {} was not announced", frame.time) };
        let written = self.encoding.write(frame, unrounded, &path, self.staging, &mut self.external);
        written.at(format_args!("frame {}", frame.time))
    }

    fn keeps(&self, property: usize) -> bool {
        self.encoding.keeps(property)
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>> {
        Ok(self.notes.into_iter().chain(external_note(&self.external)).collect())
    }
}
