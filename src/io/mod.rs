//! Outside formats, chosen by extension. docs/formats.md says what each keeps.

mod ahead;
mod alembic;
pub mod arrays;
mod cache;
pub mod chart;
mod exchange;
mod external;
pub mod generated;
mod identify;
mod materials;
mod mdd;
mod merged;
mod npy;
mod numbered;
mod numbers;
mod obj;
mod optional;
mod paged;
mod pc2;
mod ply;
mod precision;
mod printing;
mod sequence;
mod staging;
mod swap;
mod temporary;
mod up;
mod usd;
mod workroom;

use std::path::{Path, PathBuf};

pub use alembic::ARCHIVE;
pub use external::External;
pub(crate) use identify::{explain, refuse_compressed};
pub use materials::{Materials, Slots};
pub use merged::{Merged, is_single_mesh};
pub use numbered::{Pattern, kept_names};
pub use obj::{
    REST_POSITIONS, STATEMENTS as OBJ_STATEMENTS, base_mesh_keeps, statement_contents as obj_statement_contents,
    write_base_mesh, write_base_mesh_with,
};
pub use optional::{forget_attributes, optional_attributes};
pub use precision::{Precision, Unrounded};
pub use staging::Staging;
pub(crate) use staging::resolve;
pub use temporary::sweep;
pub use up::{quarter_turn, up_axis};
pub use usd::{LiveLayer, is_same_layer, is_same_prim};

use crate::error::{Context, ErrorKind, Result, bail, ensure};
use crate::scene::{Frame, Scene, Sink, Source, Vertices};

/// The rates to recognise in a source's times. The first is the default.
const FRAME_RATES: [f64; 11] =
    [24.0, 25.0, 30.0, 48.0, 50.0, 60.0, 100.0, 120.0, 24000.0 / 1001.0, 30000.0 / 1001.0, 60000.0 / 1001.0];

/// A format that is read and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Point Cache 2: positions only.
    Pc2,
    /// LightWave's motion data: positions only.
    Mdd,
    /// A NumPy array: positions only.
    Npy,
    /// Wavefront OBJ: one file per frame.
    Obj,
    /// The Polygon File Format: one file per frame.
    Ply,
    /// Alembic in its Ogawa container: whole scenes.
    Alembic,
    /// One layer of Universal Scene Description, or a package: whole scenes.
    Usd,
}

impl Format {
    /// The format that a path's extension names. A folder counts as OBJ.
    pub fn of(path: &Path) -> Result<Self> {
        refuse_stream(path)?;
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            _ if is_folder(path) => Ok(Self::Obj),
            Some("pc2") => Ok(Self::Pc2),
            Some("mdd") => Ok(Self::Mdd),
            Some("npy") => Ok(Self::Npy),
            Some("obj") => Ok(Self::Obj),
            Some("ply") => Ok(Self::Ply),
            Some("abc") => Ok(Self::Alembic),
            Some("usd" | "usda" | "usdc" | "usdz") => Ok(Self::Usd),
            _ => bail!(
                Unsupported,
                "{}: unknown format; use .abc, .usd, .pc2, .mdd, .npy, name_####.obj, name_####.ply or a folder/",
                path.display()
            ),
        }
    }

    /// The same, but a folder gets PLY files if the scene came from those.
    pub fn for_output(path: &Path, scene: &Scene) -> Result<Self> {
        if is_folder(path) && scene.origin == ply::ORIGIN { Ok(Self::Ply) } else { Self::of(path) }
    }

    /// The [`Scene::origin`] that its reader gives.
    pub fn origin(self) -> &'static str {
        match self {
            Self::Alembic => alembic::ORIGIN,
            Self::Usd => usd::ORIGIN,
            Self::Ply => ply::ORIGIN,
            Self::Npy => npy::ORIGIN,
            Self::Pc2 | Self::Mdd | Self::Obj => "",
        }
    }

    /// Whether it holds positions only, and needs a base mesh for the rest.
    pub fn is_cache(self) -> bool {
        matches!(self, Self::Pc2 | Self::Mdd | Self::Npy)
    }

    /// Whether opening a file of it reads all through it, and may take much memory before any is planned.
    pub fn is_read_whole(self) -> bool {
        self == Self::Usd
    }

    /// Whether it holds a tree of objects. The others take a [`Merged`] scene.
    pub fn holds_scenes(self) -> bool {
        matches!(self, Self::Alembic | Self::Usd)
    }
}

/// Whether a path is a folder, or ends with a separator as one to be made does.
pub fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

/// Whether an input is a folder or a pattern.
pub fn is_sequence(path: &Path) -> bool {
    is_folder(path) || Pattern::of(path).is_some()
}

/// How many frames a sequence has now.
pub fn count_frames(path: &Path) -> Result<usize> {
    Ok(numbered::list(path)?.files.len())
}

/// Other commands take `-` for standard input or output, so a file of that name is never what was meant.
fn refuse_stream(path: &Path) -> Result<()> {
    let advice = "name a file, or write ./- for one of that name";
    ensure!(!path.starts_with("-"), BadArgument, "- is no file, and standard input and output are not used; {advice}");
    Ok(())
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
    /// The base mesh of a cache. The default is the OBJ of the same name beside it.
    pub mesh: Option<PathBuf>,
    /// The frame rate, which turns the seconds of MDD and Alembic into frame numbers.
    pub fps: Option<f64>,
}

/// An open animation.
pub struct Input {
    /// Its frames.
    pub source: Box<dyn Source + Send>,
    /// Every file that it reads.
    pub files: Vec<PathBuf>,
}

/// Opens a file, a `####` pattern or a folder.
pub fn open(path: &Path, options: &ReadOptions) -> Result<Input> {
    refuse_stream(path)?;
    refuse_compressed(path)?;
    if Pattern::of(path).is_none() {
        identify::check_present(path).at(path.display())?;
    }
    open_by_extension(path, options).map_err(|error| explain(path, error))
}

fn open_by_extension(path: &Path, options: &ReadOptions) -> Result<Input> {
    let (format, name, mesh) = (Format::of(path)?, clip_name(path), options.mesh.as_deref());
    ensure!(
        format.is_cache() || mesh.is_none(),
        BadArgument,
        "{} has faces of its own; leave out --mesh",
        path.display()
    );
    match format {
        Format::Pc2 => cache::open(path, &name, mesh, pc2::read_header),
        Format::Mdd => cache::open(path, &name, mesh, |file| mdd::read_header(file, options.fps)),
        Format::Npy => cache::open(path, &name, mesh, npy::read_header),
        Format::Alembic => alembic::open(path, options),
        Format::Usd => usd::open(path, options),
        Format::Obj | Format::Ply => {
            let frames = numbered::list(path).at(path.display())?;
            if let Some(room) = workroom::unfinished(&frames.files).first() {
                bail!(
                    Corrupt,
                    "{}: a decompress has not finished replacing these files, so some are old and some new; \
                     if it was killed, run it again, or take the old ones from {} and delete that",
                    path.display(),
                    room.display()
                );
            }
            Ok(if Format::of(&frames.files[0])? == Format::Ply {
                ply::open(frames, &name)
            } else {
                obj::open(frames, &name)
            })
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
    ///
    /// An object then gets samples only in the frames that [list](Sink::push_sampled) its properties. Such a list has
    /// all or none of those that change, with those of its operations and face sets, and only they need be up to date.
    pub scene: &'a Scene,
    /// The numbers of the frames that will be pushed. They may be only some of the source's.
    pub times: &'a [f64],
}

/// A file, or a sequence of them, that is being written.
pub trait Writer: Sink {
    /// Says which source the frames will come from, before the first.
    fn foresee(&mut self, _source: &dyn Source) {}
    /// Takes the next frame with the numbers that it was rounded from, and writes those as nearly as the format can.
    /// Returns the farthest that the format's own types move a vertex from them.
    fn push_unrounded(&mut self, frame: &Frame, _unrounded: &Unrounded) -> Result<f64> {
        self.push(frame).map(|()| 0.0)
    }
    /// Whether a property of the latest frame reached the output in some form.
    fn keeps(&self, property: usize) -> bool;
    /// Completes the output. Returns what a user should know besides the properties that were left out.
    fn finish(self: Box<Self>) -> Result<Vec<String>>;
}

/// Starts writing in the format that the path names, as exactly as `f32` is.
pub fn create<'a>(target: &Target, staging: &'a mut Staging) -> Result<Box<dyn Writer + 'a>> {
    create_with(target, &Precision::default(), staging)
}

/// As [`create`], with a precision.
pub fn create_with<'a>(
    target: &Target,
    precision: &Precision,
    staging: &'a mut Staging,
) -> Result<Box<dyn Writer + 'a>> {
    let scene = target.scene;
    let array_header = |target: &Target, notes: &mut Vec<String>| npy::header(target, precision.is_wide, notes);
    Ok(match Format::for_output(target.path, scene)? {
        Format::Pc2 => Box::new(cache::Writer::new(target, pc2::header, staging)?),
        Format::Mdd => Box::new(cache::Writer::new(target, mdd::header, staging)?),
        Format::Npy => Box::new(cache::Writer::new(target, array_header, staging)?),
        Format::Obj => Box::new(sequence::Writer::new(target, "obj", obj::Obj::new(scene, precision)?, staging)?),
        Format::Ply => Box::new(sequence::Writer::new(target, "ply", ply::Ply::new(scene, precision)?, staging)?),
        Format::Alembic => alembic::create(target, staging)?,
        Format::Usd => usd::create(target, staging)?,
    })
}

/// The positions of a scene's only mesh.
fn positions_of(scene: &Scene) -> Result<usize> {
    match scene.positions().into_iter().flatten().collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        ref all => bail!(Unsupported, "the scene has {} meshes, and this format holds one", all.len()),
    }
}

fn required(frame: &Frame, positions: usize) -> Result<&Vertices> {
    frame
        .vertices(positions)
        .ok_or_else(|| ErrorKind::Unsupported.because(format_args!("frame {} has no positions", frame.time)))
}
