//! What OBJ and PLY share: one file per frame.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Input, Staging, Target, numbered};
use crate::error::{Context, Result, bail, ensure};
use crate::scene::{Frame, Scene, Sink, Source, Topology, Value};

/// A note names this many files at most.
const LISTED: usize = 8;

/// What one file holds.
#[derive(Default)]
pub struct Contents {
    /// One per property of the scene.
    pub values: Vec<Option<Value>>,
    /// The farthest that rounding to `f32` moved a vertex.
    pub rounding: f64,
    /// The files that it needs, and that are not kept.
    pub external: Vec<String>,
}

struct Sequence<F> {
    scene: Scene,
    times: Vec<f64>,
    files: Vec<PathBuf>,
    read: F,
    /// The latest frame's, so that frames share it while it lasts.
    topology: Arc<Topology>,
    rounding: f64,
    external: BTreeSet<String>,
}

/// Opens numbered files as one animation.
pub fn open(
    frames: Vec<(i32, PathBuf)>,
    scene: Scene,
    read: impl Fn(&Path) -> Result<Contents> + Send + 'static,
) -> Input {
    let (times, files): (Vec<f64>, Vec<PathBuf>) =
        frames.into_iter().map(|(number, path)| (f64::from(number), path)).unzip();
    let (topology, external) = (Arc::new(Topology::points(0)), BTreeSet::new());
    let sequence = Sequence { scene, times, files: files.clone(), read, topology, rounding: 0.0, external };
    Input { source: Box::new(sequence), files }
}

/// The first, the middle and the last file. What is the same in those is kept exactly, and costs little if it is still.
pub fn few(frames: &[(i32, PathBuf)]) -> impl Iterator<Item = &Path> {
    BTreeSet::from([0, frames.len() / 2, frames.len() - 1]).into_iter().map(|index| frames[index].1.as_path())
}

/// A note on files that the clip needs and does not hold.
pub fn external_note(names: &BTreeSet<String>) -> Option<String> {
    let more = if names.len() > LISTED { format!(" and {} more", names.len() - LISTED) } else { String::new() };
    let listed = Vec::from_iter(names.iter().take(LISTED));
    (!names.is_empty()).then(|| format!("these files are referred to, but not stored: {listed:?}{more}"))
}

impl<F: Fn(&Path) -> Result<Contents>> Source for Sequence<F> {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        ensure!(index < self.files.len(), BadArgument, "there is no frame at index {index}");
        let Contents { mut values, rounding, external } = (self.read)(&self.files[index])?;
        for value in &mut values {
            match value {
                Some(Value::Vertices(it)) if it.topology == self.topology => it.topology = Arc::clone(&self.topology),
                Some(Value::Vertices(it)) => self.topology = Arc::clone(&it.topology),
                _ => {}
            }
        }
        self.rounding = self.rounding.max(rounding);
        self.external.extend(external);
        Ok(Frame { time: self.times[index], values })
    }

    fn rounding(&self) -> f64 {
        self.rounding
    }

    fn notes(&self) -> Vec<String> {
        let gap = self.times.windows(2).find(|pair| pair[1] - pair[0] > 1.0);
        let gap = gap.map(|pair| format!("the numbers skip from {} to {}; each frame keeps its own", pair[0], pair[1]));
        gap.into_iter().chain(external_note(&self.external)).collect()
    }
}

/// Writes one frame to a file.
pub trait Encoding {
    /// Adds the files that the frame needs, and that are not written, to `external`.
    fn write(
        &mut self,
        frame: &Frame,
        path: &Path,
        staging: &mut Staging,
        external: &mut BTreeSet<String>,
    ) -> Result<()>;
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
        let files = numbered::name_files(target, extension, &mut notes)?;
        files.iter().try_for_each(|path| staging.check(path))?;
        super::sweep(files.iter().map(PathBuf::as_path));
        Ok(Self { encoding, files: files.into_iter(), staging, notes, external: BTreeSet::new() })
    }
}

impl<E: Encoding> Sink for Writer<'_, E> {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        let Some(path) = self.files.next() else { bail!(BadArgument, "frame {} was not announced", frame.time) };
        self.encoding.write(frame, &path, self.staging, &mut self.external).at(format_args!("frame {}", frame.time))
    }
}

impl<E: Encoding> super::Writer for Writer<'_, E> {
    fn keeps(&self, property: usize) -> bool {
        self.encoding.keeps(property)
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>> {
        Ok(self.notes.into_iter().chain(external_note(&self.external)).collect())
    }
}
