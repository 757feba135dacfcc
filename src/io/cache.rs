//! What PC2, MDD and NumPy arrays share: a header, then frames of bare positions, with the faces in an OBJ of their own.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ahead::ReadAhead;
use super::obj::Mesh;
use super::paged::read_at;
use super::sequence::Contents;
use super::{Input, Staging, Target, Unrounded, explain, positions_of, required, sequence};
use crate::error::{Context, Result, bail, ensure};
use crate::format::limits;
use crate::math::rounding::{narrow_all, narrowing_error, widen_all};
use crate::scene::{Frame, Scene, Sink, Source, Topology, Value};

/// A frame's values, and the numbers of 64 bits that they are rounded from.
type Positions = (Arc<[f32]>, Option<Arc<[f64]>>);

/// How a coordinate is stored.
#[derive(Clone, Copy)]
pub struct Float {
    pub is_double: bool,
    pub is_big_endian: bool,
}

impl Float {
    pub const LITTLE: Self = Self { is_double: false, is_big_endian: false };
    pub const BIG: Self = Self { is_double: false, is_big_endian: true };

    fn bytes(self) -> usize {
        if self.is_double { 8 } else { 4 }
    }

    /// Turns little-endian numbers into the stored order, or back.
    fn swap(self, bytes: &mut [u8]) {
        if self.is_big_endian {
            bytes.chunks_exact_mut(self.bytes()).for_each(<[u8]>::reverse);
        }
    }

    /// So many numbers, whose bytes `fill` gives.
    fn read(self, count: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Positions> {
        if !self.is_double {
            // The bytes go straight to where they will stay.
            let mut values: Arc<[f32]> = std::iter::repeat_n(0.0, count).collect();
            let words: &mut [u32] = bytemuck::cast_slice_mut(Arc::make_mut(&mut values));
            fill(bytemuck::cast_slice_mut(words))?;
            if self.is_big_endian != cfg!(target_endian = "big") {
                words.iter_mut().for_each(|word| *word = word.swap_bytes());
            }
            return Ok((values, None));
        }
        let mut bytes = vec![0; count * self.bytes()];
        fill(&mut bytes)?;
        self.swap(&mut bytes);
        let doubles: Arc<[f64]> = bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
        Ok((narrow_all(&doubles), Some(doubles)))
    }

    fn write(self, values: &[f32], unrounded: Option<&Arc<[f64]>>) -> Vec<u8> {
        let mut bytes = if self.is_double {
            let numbers = unrounded.cloned().unwrap_or_else(|| widen_all(values));
            numbers.iter().map(|number| number.to_le_bytes()).collect::<Vec<_>>().into_flattened()
        } else {
            values.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().into_flattened()
        };
        self.swap(&mut bytes);
        bytes
    }
}

/// What a cache's header says.
pub struct Header {
    pub vertices: usize,
    pub times: Vec<f64>,
    pub fps: Option<f64>,
    pub float: Float,
    /// Whether the frame varies fastest and the axis slowest, as in a transposed array.
    pub is_transposed: bool,
    /// The scene's origin, and what that format's writer needs to know.
    pub native: Option<(&'static str, Vec<u8>)>,
    pub notes: Vec<String>,
}

/// Checks a header's counts against the file's length, before anything of that size is allocated.
/// `overhead` gives the bytes that come before the positions. Returns the counts, with a note on any surplus.
pub fn check_counts(
    file: &File,
    vertices: i32,
    frames: i32,
    float: Float,
    overhead: impl Fn(u64) -> u64,
) -> Result<(usize, usize, Vec<String>)> {
    ensure!(vertices >= 0 && frames >= 0, Corrupt, "the header claims {vertices} vertices and {frames} frames");
    let has_data = file.metadata()?.len() > overhead(frames as u64);
    let is_empty = frames == 0 || vertices == 0;
    ensure!(!is_empty || has_data, BadArgument, "the cache is empty: {vertices} vertices, {frames} frames");
    ensure!(
        !is_empty,
        Corrupt,
        "the header declares {vertices} vertices and {frames} frames, but data follows it; its export did not finish"
    );
    let vertices = limits::check("vertices", vertices as usize, limits::VERTICES)?;
    let frames = limits::check("frames", frames as usize, limits::FRAMES)?;
    let frame_bytes = 3 * float.bytes() as u64 * vertices as u64;
    let expected = overhead(frames as u64) + frame_bytes * frames as u64;
    let found = file.metadata()?.len();
    let Some(surplus) = found.checked_sub(expected) else {
        bail!(
            Truncated,
            "cut short: {frames} frames of {vertices} vertices need {expected} bytes, but the file has {found}"
        );
    };
    // Blender writes one frame more than it declares. Any more are an animation that would be lost.
    ensure!(
        surplus <= frame_bytes,
        Corrupt,
        "the header declares {frames} frames of {vertices} vertices, but {surplus} more bytes follow them, which is \
         room for {} more; correct the header, or export again",
        surplus / frame_bytes
    );
    let note = format!("left out {surplus} bytes after the {frames} frames that the header declares");
    let notes = Vec::from_iter((surplus > 0).then_some(note));
    Ok((vertices, frames, notes))
}

struct Cache {
    positions: ReadAhead<Result<Positions>>,
    header: Header,
    scene: Scene,
    topology: Arc<Topology>,
    /// The base mesh's properties, which every frame repeats.
    constants: Vec<Option<Value>>,
    /// For each property, in the frame read last.
    unrounded: Vec<Option<Arc<[f64]>>>,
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

    let (origin, native) = header.native.take().unwrap_or_default();
    let mut scene = Scene { fps: header.fps, origin: origin.into(), native, ..Scene::single_mesh(name) };
    let mut files = Vec::from_iter(std::iter::once(path.into()).chain(mesh_path.clone()));
    let (topology, base) = match &mesh_path {
        Some(mesh_path) => {
            let mesh = Mesh::read_on_all_threads(mesh_path).map_err(|error| explain(mesh_path, error))?;
            let (cached, found) = (header.vertices, mesh.topology.vertices());
            ensure!(
                cached == found,
                BadArgument,
                "{} has {cached} vertices, but its mesh {} has {found}; name the right one with --mesh",
                path.display(),
                mesh_path.display()
            );
            files.extend(mesh.libraries(mesh_path));
            header.notes.extend(sequence::external_note(&mesh.external().into_iter().collect()));
            (Arc::clone(&mesh.topology), mesh.into_base(&mut scene))
        }
        None => {
            header.notes.push("no base mesh was found, so these are points without faces; name one with --mesh".into());
            (Arc::new(Topology::points(header.vertices)), Contents::default())
        }
    };
    let positions = read_positions(file, path, &header).at(path.display())?;
    let constants = base.values;
    let unrounded = std::iter::once(None).chain(base.unrounded).collect();
    let cache = Cache { positions, header, scene, topology, constants, unrounded };
    Ok(Input { source: Box::new(cache), files })
}

/// Each frame's positions, from where the file stands.
fn read_positions(mut file: File, path: &Path, header: &Header) -> Result<ReadAhead<Result<Positions>>> {
    let Header { vertices, float, .. } = *header;
    let frames = header.times.len();
    let frame_bytes = 3 * vertices as u64 * float.bytes() as u64;
    // Doubles are in memory as bytes and as numbers, and then rounded.
    let held_bytes = if float.is_double { 5 * frame_bytes / 2 } else { frame_bytes };
    if !header.is_transposed {
        let start = file.stream_position()?;
        let path = path.to_owned();
        return Ok(ReadAhead::new(frames, held_bytes, move |index| {
            let place = start + index as u64 * frame_bytes;
            float.read(3 * vertices, |bytes| read_at(&file, place, bytes).at(path.display()))
        }));
    }

    // Each frame of a transposed array is spread over the whole file.
    let mut whole = Vec::new();
    file.read_to_end(&mut whole)?;
    Ok(ReadAhead::new(frames, held_bytes, move |index| {
        float.read(3 * vertices, |bytes| {
            for (at, number) in bytes.chunks_exact_mut(float.bytes()).enumerate() {
                let place = (at % 3 * vertices + at / 3) * frames + index;
                number.copy_from_slice(&whole[place * float.bytes()..][..float.bytes()]);
            }
            Ok(())
        })
    }))
}

impl Source for Cache {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.header.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        let times = &self.header.times;
        ensure!(index < times.len(), BadArgument, "there is no frame at index {index}");
        let (positions, unrounded) = self.positions.get(index)?;
        self.unrounded[0] = unrounded;
        let mut frame = Frame::single_mesh(times[index], &self.topology, positions);
        frame.values.extend_from_slice(&self.constants);
        Ok(frame)
    }

    fn foresee(&mut self, indices: &[usize], memory: u64) {
        self.positions.foresee(indices, memory);
    }

    fn rounds(&self, property: usize) -> bool {
        if property == 0 { self.header.float.is_double } else { self.unrounded[property].is_some() }
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        self.unrounded[property].clone()
    }

    fn notes(&self) -> Vec<String> {
        self.header.notes.clone()
    }
}

/// Writes a cache. Its header waits for the first frame, which gives the vertex count.
pub struct Writer<H> {
    path: PathBuf,
    file: File,
    positions: usize,
    header: H,
    float: Float,
    topology: Option<Arc<Topology>>,
    notes: Vec<String>,
}

impl<H> Writer<H> {
    /// `start` gives the format's numbers and its header, and notes what that loses of the timeline.
    pub fn new(
        target: &Target,
        start: impl FnOnce(&Target, &mut Vec<String>) -> (Float, H),
        staging: &mut Staging,
    ) -> Result<Self> {
        let (positions, mut notes) = (positions_of(target.scene)?, Vec::new());
        let ((float, header), file) = (start(target, &mut notes), staging.create(target.path)?);
        Ok(Self { path: target.path.into(), file, positions, header, float, topology: None, notes })
    }
}

impl<H: Fn(i32) -> Vec<u8>> Sink for Writer<H> {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        super::Writer::push_unrounded(self, frame, &[]).map(drop)
    }
}

impl<H: Fn(i32) -> Vec<u8>> super::Writer for Writer<H> {
    fn push_unrounded(&mut self, frame: &Frame, unrounded: &Unrounded) -> Result<f64> {
        let vertices = required(frame, self.positions)?;
        if self.topology.is_none() {
            self.file.write_all(&(self.header)(vertices.topology.vertices() as i32)).at(self.path.display())?;
        }
        let same = *self.topology.get_or_insert_with(|| Arc::clone(&vertices.topology)) == vertices.topology;
        ensure!(
            same,
            Unsupported,
            "the topology changes at frame {}, which {} cannot hold; write Alembic, USD or a sequence, or choose --frames",
            frame.time,
            self.path.display()
        );
        let unrounded = unrounded.get(self.positions).and_then(Option::as_ref);
        self.file.write_all(&self.float.write(&vertices.values, unrounded)).at(self.path.display())?;
        Ok(unrounded.filter(|_| !self.float.is_double).map_or(0.0, |numbers| narrowing_error(numbers)))
    }

    fn keeps(&self, property: usize) -> bool {
        property == self.positions
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>> {
        Ok(self.notes)
    }
}
