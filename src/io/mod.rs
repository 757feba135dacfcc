//! Outside formats, chosen by extension: PC2, MDD and OBJ sequences. docs/formats.md says what each keeps.

mod alembic;
mod cache;
pub mod chart;
pub mod generated;
mod mdd;
mod obj;
mod pc2;
mod sequence;
mod staging;
mod usd;

use std::path::{Path, PathBuf};

pub use obj::{REST_POSITIONS, write_base_mesh};
pub use sequence::Pattern;
pub use staging::Staging;

use crate::error::{Context, ErrorKind, Result, bail, ensure};
pub use crate::scene::FRAME_SLACK;
use crate::scene::{Frame, Kind, POSITIONS, Scene, Sink, Source, Vertices};

/// A format that holds one animated mesh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Point Cache 2: positions only.
    Pc2,
    /// LightWave's motion data: positions only.
    Mdd,
    /// Wavefront OBJ: one file per frame.
    Obj,
    /// Alembic in its Ogawa container: whole scenes.
    Alembic,
    /// One layer of Universal Scene Description, or a package: whole scenes.
    Usd,
}

impl Format {
    /// The format that a path's extension names. A folder is an OBJ sequence.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            _ if is_folder(path) => Ok(Self::Obj),
            Some("pc2") => Ok(Self::Pc2),
            Some("mdd") => Ok(Self::Mdd),
            Some("obj") => Ok(Self::Obj),
            Some("abc") => Ok(Self::Alembic),
            Some("usd" | "usda" | "usdc" | "usdz") => Ok(Self::Usd),
            _ => bail!(
                Unsupported,
                "{}: unknown format; use .pc2, .mdd, .obj, name_####.obj or a folder/",
                path.display()
            ),
        }
    }

    /// The [`Scene::origin`] that its reader gives.
    pub fn origin(self) -> &'static str {
        match self {
            Self::Alembic => alembic::ORIGIN,
            Self::Usd => usd::ORIGIN,
            _ => "",
        }
    }
}

/// Whether a path is a folder, or ends with a separator as one to be made does.
pub fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

/// What a clip at this path is called: its file's or folder's name, without extension or frame number.
pub fn clip_name(path: &Path) -> String {
    let whole = path.canonicalize().ok().filter(|_| path.file_name().is_none()).unwrap_or_else(|| path.into());
    let name =
        if is_folder(path) { whole.file_name() } else { whole.file_stem() }.unwrap_or_default().to_string_lossy();
    let name = Pattern::of(path).map_or(name.into(), |pattern| pattern.name());
    if name.is_empty() { "clip".into() } else { name }
}

/// What a reader cannot learn from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The base mesh of a PC2 or MDD. The default is the OBJ of the same name beside it.
    pub mesh: Option<PathBuf>,
    /// The frame rate, which turns MDD's seconds into frame numbers.
    pub fps: Option<f64>,
}

/// An open animation.
pub struct Input {
    /// Its frames.
    pub source: Box<dyn Source + Send>,
    /// Every file that it reads.
    pub files: Vec<PathBuf>,
}

/// Opens a cache, an OBJ, a `####` pattern or a folder.
pub fn open(path: &Path, options: &ReadOptions) -> Result<Input> {
    if !path.exists() && Pattern::of(path).is_none() {
        bail!(Io, "{}: no such file or folder", path.display());
    }
    let (name, mesh) = (clip_name(path), options.mesh.as_deref());
    match Format::of(path)? {
        Format::Pc2 => cache::open(path, &name, mesh, pc2::read_header),
        Format::Mdd => cache::open(path, &name, mesh, |file| mdd::read_header(file, options.fps)),
        Format::Alembic => alembic::open(path, options),
        Format::Usd => usd::open(path, options),
        Format::Obj => {
            ensure!(mesh.is_none(), BadArgument, "{}: an OBJ has faces of its own; leave out --mesh", path.display());
            obj::open(sequence::list(path).at(path.display())?, &name)
        }
    }
}

/// What is to be written.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// A file, a `####` pattern or a folder.
    pub path: &'a Path,
    /// What the files in a folder are named after.
    pub name: &'a str,
    /// The scene. If another format is its origin, the frames are [filled](crate::scene::filled).
    pub scene: &'a Scene,
    /// The numbers of the frames that will be pushed. They may be only some of the source's.
    pub times: &'a [f64],
}

/// A file, or a sequence of them, that is being written.
pub trait Writer: Sink {
    /// Whether a property of the scene reaches the output in some form.
    fn keeps(&self, property: usize) -> bool;
    /// Completes the output. Returns what a user should know besides the properties that were left out.
    fn finish(self: Box<Self>) -> Result<Vec<String>>;
}

struct Plain<'a>(Box<dyn Sink + 'a>, Vec<String>);

impl Sink for Plain<'_> {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        self.0.push(frame)
    }
}

impl Writer for Plain<'_> {
    fn keeps(&self, _: usize) -> bool {
        true
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>> {
        Ok(self.1)
    }
}

/// Starts writing in the format that the path names.
pub fn create<'a>(target: &Target, staging: &'a mut Staging) -> Result<Box<dyn Writer + 'a>> {
    let (&Target { path, name, scene, times }, mut notes) = (target, Vec::new());
    let sink: Box<dyn Sink> = match Format::of(path)? {
        Format::Alembic => return alembic::create(target, staging),
        Format::Usd => return usd::create(target, staging),
        Format::Pc2 => {
            let header = pc2::header(times, &mut notes);
            Box::new(cache::Writer::new(path, staging.create(path)?, positions_of(scene)?, header, f32::to_le_bytes))
        }
        Format::Mdd => {
            let header = mdd::header(times, scene.fps, &mut notes);
            Box::new(cache::Writer::new(path, staging.create(path)?, positions_of(scene)?, header, f32::to_be_bytes))
        }
        Format::Obj => {
            Box::new(obj::Writer::new(scene, sequence::name_files(path, name, times, &mut notes)?, staging)?)
        }
    };
    Ok(Box::new(Plain(sink, notes)))
}

/// Whether a format, with or without a base mesh beside it, keeps the property of this name.
pub fn keeps(format: Format, base_mesh: bool, property: &str) -> bool {
    property == POSITIONS
        || (format == Format::Obj && obj::keeps(property))
        || (base_mesh && obj::base_mesh_keeps(property))
}

/// The positions of a scene's only mesh.
fn positions_of(scene: &Scene) -> Result<usize> {
    let is_positions = |&index: &usize| {
        let property = &scene.properties[index];
        (property.name.as_str(), property.kind, property.channels) == (POSITIONS, Kind::Vertex, 3)
    };
    match (0..scene.properties.len()).filter(is_positions).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        ref all => bail!(Unsupported, "the scene has {} meshes, and this format holds one", all.len()),
    }
}

fn required(frame: &Frame, positions: usize) -> Result<&Vertices> {
    frame
        .vertices(positions)
        .ok_or_else(|| ErrorKind::Unsupported.because(format_args!("frame {} has no positions", frame.time)))
}
