//! What PC2 and MDD share: a header, then frames of bare positions, with the faces in an OBJ of their own.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::obj::Mesh;
use super::{Input, required};
use crate::error::{Context, Result, bail, ensure};
use crate::format::limits;
use crate::scene::{Frame, Scene, Sink, Source, Topology, Value};

/// The bytes of one position.
const POSITION: u64 = 12;

/// What a cache's header says.
pub struct Header {
    pub vertices: usize,
    pub times: Vec<f64>,
    pub fps: Option<f64>,
    pub float: fn([u8; 4]) -> f32,
    pub notes: Vec<String>,
}

/// Checks a header's counts against the file's length, before anything of that size is allocated.
/// `overhead` gives the bytes that come before the positions. Returns the counts, with a note on any surplus.
pub fn check_counts(
    file: &File,
    vertices: i32,
    frames: i32,
    overhead: impl Fn(u64) -> u64,
) -> Result<(usize, usize, Vec<String>)> {
    ensure!(vertices >= 0 && frames >= 0, Corrupt, "the header claims {vertices} vertices and {frames} frames");
    ensure!(frames > 0 && vertices > 0, BadArgument, "the cache is empty: {vertices} vertices, {frames} frames");
    let vertices = limits::check("vertices", vertices as usize, limits::VERTICES)?;
    let frames = limits::check("frames", frames as usize, limits::FRAMES)?;
    let (expected, found) =
        (overhead(frames as u64) + POSITION * vertices as u64 * frames as u64, file.metadata()?.len());
    let notes = match found.cmp(&expected) {
        Ordering::Less => bail!(
            Truncated,
            "cut short: {frames} frames of {vertices} vertices need {expected} bytes, but the file has {found}"
        ),
        Ordering::Equal => Vec::new(),
        Ordering::Greater => {
            vec![format!("left out {} bytes after the {frames} frames that the header declares", found - expected)]
        }
    };
    Ok((vertices, frames, notes))
}

struct Cache {
    path: PathBuf,
    file: File,
    start: u64,
    header: Header,
    scene: Scene,
    topology: Arc<Topology>,
    /// The base mesh's properties, which every frame repeats.
    constants: Vec<Option<Value>>,
}

/// Opens a cache. `read_header` leaves the file at the first position.
pub fn open(
    path: &Path,
    name: &str,
    mesh: Option<&Path>,
    read_header: impl FnOnce(&mut File) -> Result<Header>,
) -> Result<Input> {
    let mut file = File::open(path).at(path.display())?;
    let mut header = read_header(&mut file).at(path.display())?;
    let beside = ["obj", "OBJ"].into_iter().map(|extension| path.with_extension(extension)).find(|path| path.is_file());
    let mesh_path = mesh.map(PathBuf::from).or(beside);

    let mut scene = Scene { fps: header.fps, ..Scene::single_mesh(name) };
    let (topology, constants) = match &mesh_path {
        Some(mesh_path) => {
            let mesh = Mesh::read(mesh_path)?;
            let (cached, found) = (header.vertices, mesh.topology.vertices());
            ensure!(
                cached == found,
                BadArgument,
                "{} has {cached} vertices, but its mesh {} has {found}; name the right one with --mesh",
                path.display(),
                mesh_path.display()
            );
            (Arc::clone(&mesh.topology), mesh.into_base(&mut scene))
        }
        None => {
            header.notes.push("no base mesh was found, so these are points without faces; name one with --mesh".into());
            (Arc::new(Topology::points(header.vertices)), Vec::new())
        }
    };
    let cache = Cache { path: path.into(), start: file.stream_position()?, file, header, scene, topology, constants };
    Ok(Input { source: Box::new(cache), files: std::iter::once(path.into()).chain(mesh_path).collect() })
}

impl Source for Cache {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.header.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        let Header { vertices, ref times, float, .. } = self.header;
        ensure!(index < times.len(), BadArgument, "there is no frame at index {index}");
        let mut bytes = vec![0; POSITION as usize * vertices];
        let place = SeekFrom::Start(self.start + index as u64 * bytes.len() as u64);
        self.file.seek(place).and_then(|_| self.file.read_exact(&mut bytes)).at(self.path.display())?;
        let positions: Arc<[f32]> = bytes.as_chunks().0.iter().map(|&bytes| float(bytes)).collect();
        let mut frame = Frame::single_mesh(times[index], &self.topology, positions);
        frame.values.extend_from_slice(&self.constants);
        Ok(frame)
    }

    fn notes(&self) -> Vec<String> {
        self.header.notes.clone()
    }
}

/// Writes a cache. Its header waits for the first frame, which gives the vertex count.
pub struct Writer<H, F> {
    path: PathBuf,
    file: File,
    positions: usize,
    header: H,
    float: F,
    topology: Option<Arc<Topology>>,
}

impl<H, F> Writer<H, F> {
    pub fn new(path: &Path, file: File, positions: usize, header: H, float: F) -> Self {
        Self { path: path.into(), file, positions, header, float, topology: None }
    }
}

impl<H: Fn(i32) -> Vec<u8>, F: Fn(f32) -> [u8; 4]> Sink for Writer<H, F> {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        let vertices = required(frame, self.positions)?;
        if self.topology.is_none() {
            self.file.write_all(&(self.header)(vertices.topology.vertices() as i32)).at(self.path.display())?;
        }
        let same = *self.topology.get_or_insert_with(|| Arc::clone(&vertices.topology)) == vertices.topology;
        ensure!(
            same,
            Unsupported,
            "the topology changes at frame {}, which {} cannot hold; write an OBJ sequence, or choose --frames",
            frame.time,
            self.path.display()
        );
        let bytes: Vec<[u8; 4]> = vertices.values.iter().map(|&value| (self.float)(value)).collect();
        self.file.write_all(bytes.as_flattened()).at(self.path.display())
    }
}
