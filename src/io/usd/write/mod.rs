//! Makes a layer of a scene, and writes it once all frames have come.

mod build;
mod curves;
mod extents;
mod geometry;
mod members;
mod names;
mod part;
mod primvars;
mod restore;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use super::layer::Layer;
use super::specs::{self, Specs};
use super::{ORIGIN, binary, externals, package, some_of, text};
use crate::error::{Context, Result, ensure};
use crate::io::{self, Staging, Target};
use crate::scene::{Clip, Frame, Scene, Sink, Source, Value};

/// A layer, and what goes with it.
#[derive(Default)]
struct Output {
    layer: Layer,
    /// The layer's name in a package, if the source gave it one, and the other files there.
    packaged: String,
    files: Vec<package::File>,
    notes: Vec<String>,
}

struct Writer {
    path: PathBuf,
    file: File,
    scene: Scene,
    frames: Vec<Frame>,
    /// For a scene from another format, the properties that have a place in the layer.
    kept: Option<Vec<bool>>,
}

pub fn create(&Target { path, scene, .. }: &Target, staging: &mut Staging) -> Result<Box<dyn io::Writer>> {
    scene.validate().at(path.display())?;
    let kept = (scene.origin != ORIGIN).then(|| build::kept(scene)).transpose().at(path.display())?;
    Ok(Box::new(Writer {
        path: path.into(),
        file: staging.create(path)?,
        scene: scene.clone(),
        frames: Vec::new(),
        kept,
    }))
}

impl Sink for Writer {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        let (time, properties) = (frame.time, &self.scene.properties);
        let is_next = time.is_finite() && self.frames.last().is_none_or(|last| last.time < time);
        ensure!(is_next && frame.values.len() == properties.len(), BadArgument, "frame {time} does not fit the scene");
        for (index, (property, value)) in properties.iter().zip(&frame.values).enumerate() {
            let fits = |value: &Value| match value {
                Value::Vertices(it) if it.values.len() != it.topology.vertices() * property.channels => false,
                _ => property.kind.takes(value),
            };
            let name = || self.scene.describe(index);
            ensure!(
                value.as_ref().is_none_or(fits),
                BadArgument,
                "frame {time}: {} has the wrong type or length",
                name()
            );
        }
        self.frames.push(frame.clone());
        Ok(())
    }
}

impl io::Writer for Writer {
    fn keeps(&self, property: usize) -> bool {
        self.kept.as_ref().is_none_or(|kept| kept[property])
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>> {
        let Self { path, file, scene, frames, .. } = *self;
        ensure!(!frames.is_empty(), BadArgument, "{}: there are no frames to write", path.display());
        let make = if scene.origin == ORIGIN { restore::run } else { build::run };
        make(Clip::new(scene, frames)).and_then(|output| save(output, &path, file)).at(path.display())
    }
}

fn save(Output { layer, packaged, files, mut notes }: Output, path: &Path, file: File) -> Result<Vec<String>> {
    let (is_package, mut out) = (has_extension(path, "usdz"), BufWriter::new(file));
    let names: Vec<&str> = files.iter().map(|file| file.0.as_str()).collect();
    notes.extend(externals::notes(&layer, &names));
    let specs = specs::scatter(layer)?;
    if is_package {
        let name =
            if packaged.is_empty() { format!("{}.usdc", names::identifier(&io::clip_name(path))) } else { packaged };
        let mut root = Vec::new();
        write_layer(&specs, name.as_ref(), &mut root)?;
        package::write((&name, &root), &files, &mut out)?;
    } else {
        let left_out = format!("the package's other files are left out, and a .usdz keeps them: {}", some_of(names));
        notes.extend((!files.is_empty()).then_some(left_out));
        write_layer(&specs, path, &mut out)?;
    }
    out.flush()?;
    Ok(notes)
}

/// As in USD's own tools, a `.usd` is binary.
fn write_layer(specs: &Specs, path: &Path, out: &mut impl Write) -> Result<()> {
    if has_extension(path, "usda") { text::write(specs, out) } else { Ok(out.write_all(&binary::write(specs)?)?) }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// The numbers of a clip's first and last frame.
fn range(clip: &Clip) -> [f64; 2] {
    [clip.times()[0], clip.times()[clip.times().len() - 1]]
}

/// Each face's size, or each corner's vertex, as USD has them.
fn integers(numbers: &[u32]) -> Value {
    Value::Integers(numbers.iter().map(|&number| number as i32).collect())
}
