//! Makes a layer of a scene. Its numbers go to a file as the frames come, and the rest is written at the end.

mod build;
mod curves;
mod extents;
mod geometry;
mod live;
mod members;
mod names;
mod part;
mod primvars;
mod reassemble;
mod recorder;
mod restore;
mod spool;
mod timeline;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

pub use self::live::LiveLayer;
use self::members::Numbers;
use self::restore::Restorer;
use self::spool::Spool;
use self::timeline::{Animation, Timeline};
use super::binary::Heap;
use super::layer::Layer;
use super::specs::{self, Specs};
use super::{ORIGIN, binary, externals, package, some_of, text};
use crate::error::{Context, ErrorKind, Result, ensure};
use crate::io::{self, Staging, Target};
use crate::scene::{Frame, Scene, Sink, Source, Value};

/// A layer, and what goes with it.
#[derive(Default)]
struct Output {
    layer: Layer,
    /// The package's other files.
    files: Vec<package::File>,
    notes: Vec<String>,
}

/// What takes the frames.
enum Maker {
    /// For a scene from USD.
    Restorer(Restorer),
    /// For any other, with the properties that have a place in the layer.
    Builder { spool: Spool, kept: Vec<bool> },
}

struct Writer {
    path: PathBuf,
    scene: Scene,
    times: Vec<f64>,
    maker: Maker,
    /// It lies in the layer's own file if that is binary, and else in a scratch file.
    heap: Heap,
    /// The layer's file, if it is text.
    text: Option<File>,
    /// The package, if there is one, and the layer's name in it. The layer then lies in a scratch file.
    package: Option<(File, String)>,
}

pub fn create(target: &Target, staging: &mut Staging) -> Result<Box<dyn io::Writer>> {
    let &Target { path, scene, .. } = target;
    let shown = path.display();
    scene.validate().at(&shown)?;
    let output = staging.create(path)?;
    let scratch = || staging.scratch(path).at(&shown);
    let maker = if scene.origin == ORIGIN {
        Maker::Restorer(Restorer::new(scene, target.times).at(&shown)?)
    } else {
        Maker::Builder { kept: build::kept(scene).at(&shown)?, spool: Spool::new(scene, scratch()?) }
    };
    let (layer, package) = if has_extension(path, "usdz") {
        let name = match &maker {
            Maker::Restorer(restorer) if !restorer.packaged().is_empty() => restorer.packaged().into(),
            _ => format!("{}.usdc", names::identifier(&io::clip_name(path))),
        };
        (scratch()?, Some((output, name)))
    } else {
        (output, None)
    };
    // As in USD's own tools, a `.usd` is binary.
    let is_text = has_extension(package.as_ref().map_or(path, |(_, name)| name.as_ref()), "usda");
    let (heap, text) = if is_text { (Heap::scratch(scratch()?), Some(layer)) } else { (Heap::new(layer), None) };
    Ok(Box::new(Writer { path: path.into(), scene: scene.clone(), times: Vec::new(), maker, heap, text, package }))
}

impl Sink for Writer {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        self.push_sampled(frame, &Vec::from_iter(0..frame.values.len()))
    }

    fn push_sampled(&mut self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        self.check(frame, sampled)?;
        self.times.push(frame.time);
        let pushed = match &mut self.maker {
            Maker::Restorer(restorer) => {
                restorer.push(&self.scene, self.times.len() - 1, frame, sampled, &mut self.heap)
            }
            Maker::Builder { spool, .. } => spool.push(frame, sampled),
        };
        pushed.at(self.path.display())
    }
}

impl io::Writer for Writer {
    fn foresee(&mut self, source: &dyn Source) {
        // The layer then has the same samples as a `LiveLayer`, which must choose them without reading any.
        if let Maker::Builder { spool, .. } = &mut self.maker {
            spool.repeats = Some(Timeline::repeats_of(source));
        }
    }

    fn keeps(&self, property: usize) -> bool {
        match &self.maker {
            Maker::Restorer(_) => true,
            Maker::Builder { kept, .. } => kept[property],
        }
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>> {
        let path = self.path.clone();
        self.complete().at(path.display())
    }
}

impl Writer {
    fn check(&self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        let time = frame.time;
        let properties = &self.scene.properties;
        let is_next = time.is_finite() && self.times.last().is_none_or(|&last| last < time);
        ensure!(is_next && frame.values.len() == properties.len(), BadArgument, "frame {time} does not fit the scene");
        for &index in sampled {
            let property = &properties[index];
            let fits = |value: &Value| match value {
                Value::Vertices(it) if it.values.len() != it.topology.vertices() * property.channels => false,
                _ => property.kind.takes(value),
            };
            ensure!(
                frame.values[index].as_ref().is_none_or(fits),
                BadArgument,
                "frame {time}: {} has the wrong type or length",
                self.scene.describe(index)
            );
        }
        Ok(())
    }

    fn complete(self) -> Result<Vec<String>> {
        let Self { scene, times, maker, mut heap, text, package, .. } = self;
        ensure!(!times.is_empty(), BadArgument, "there are no frames to write");
        let Output { layer, files, mut notes } = match maker {
            Maker::Restorer(restorer) => restorer.finish(scene, times, &mut heap)?,
            Maker::Builder { spool, .. } => {
                let (timeline, mut replay) = spool.replay()?;
                build::run(&scene, Animation { timeline: &timeline, reader: &mut replay }, Numbers::Now(&mut heap))?
            }
        };
        let names = Vec::from_iter(files.iter().map(|(name, _)| name.as_str()));
        notes.extend(externals::notes(&layer, &names));
        let layer = write_layer(&specs::scatter(layer)?, heap, text)?;
        match package {
            Some((package, name)) => package::write(&name, layer, &files, package)?,
            None if files.is_empty() => {}
            None => notes
                .push(format!("the package's other files are left out, and a .usdz keeps them: {}", some_of(names))),
        }
        Ok(notes)
    }
}

/// Returns the layer's file.
fn write_layer(specs: &Specs, mut heap: Heap, text: Option<File>) -> Result<File> {
    let Some(file) = text else { return binary::write(specs, heap) };
    let mut out = BufWriter::with_capacity(1 << 16, &file);
    text::write(specs, &heap.store()?, &mut out)?;
    out.flush()?;
    drop(out);
    Ok(file)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// The first and the last of some frame numbers.
fn range(times: &[f64]) -> Option<[f64; 2]> {
    Some([*times.first()?, *times.last()?])
}

/// A sample that a source's keys promise.
fn sample_of(source: &mut dyn Source, property: usize, frame: usize) -> Result<Value> {
    let found = source.samples(frame, &[property])?.pop().flatten();
    found
        .ok_or_else(|| ErrorKind::Corrupt.because(format_args!("{} lacks a sample", source.scene().describe(property))))
}
