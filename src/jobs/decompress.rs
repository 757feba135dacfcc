//! Writing a file's frames to an outside format.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::losses::Losses;
use super::{FrameRange, Progress, frames, objects, open_decoder};
use crate::error::{Context, ErrorKind, Result, ensure};
use crate::io::{self, External, Format, Merged, Staging, Target};
use crate::scene::view::{Excerpt, Retimed};
use crate::scene::{Source, filled};

/// How to decompress.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Where to write the base mesh, as an OBJ.
    pub mesh: Option<PathBuf>,
    /// The frames to write; none gives all.
    pub frames: Option<FrameRange>,
    /// Patterns of the objects to write; none gives all.
    pub objects: Vec<String>,
    /// The bytes of memory that decoding may take; none sets no limit.
    pub memory: Option<u64>,
    /// Whether existing outputs may be replaced.
    pub force: bool,
}

/// What was written.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub input: String,
    pub output: String,
    pub frames: usize,
    pub bytes: u64,
    pub seconds: f64,
    pub notes: Vec<String>,
}

/// Writes the frames of `input` in the format that `output` names. All outputs appear together or not at all.
pub fn run(input: &Path, output: &Path, request: &Request, progress: &dyn Progress) -> Result<Report> {
    let (start, mut notes) = (Instant::now(), Vec::new());
    let decoder = open_decoder(input, request.memory).map_err(|error| match error.kind() {
        ErrorKind::OverLimit => error.kind().because(format_args!("{error}; if the file is sound, raise --memory")),
        _ => error,
    })?;
    let is_whole = request.frames.is_none() && !decoder.is_part();
    let mut source = objects::select(Box::new(decoder), &request.objects).at(input.display())?;
    let (format, mut staging) =
        (Format::for_output(output, source.scene())?, Staging::new(request.force, &[input.into()]));
    staging.set_whole(is_whole);
    let (scene, mut losses) = (source.scene().clone(), Losses::new(format, request.mesh.is_some()));
    notes.extend(External::notes_for(&mut *source, format).at(input.display())?);
    let is_own = format.holds_scenes() && scene.origin == format.origin();
    if !is_own {
        let (keys, missing) =
            (source.times().len(), frames::missing(&scene, source.times(), format).at(input.display())?);
        source = Box::new(Retimed::new(source, missing));
        notes.extend((source.times().len() > keys).then(|| "the frames between the keys are interpolated".into()));
    }
    if format.holds_scenes() {
        ensure!(
            request.mesh.is_none(),
            BadArgument,
            "{} has faces of its own; leave out --write-mesh",
            output.display()
        );
    } else if !io::is_single_mesh(&scene) {
        let merged = merge(source).at(input.display())?;
        merged.left_out().for_each(|property| losses.add_property(&scene, property));
        notes.push("the objects and their transforms are merged into one mesh, in world space".into());
        source = Box::new(merged);
    }
    let (written, all) = (source.scene().clone(), vec![true; source.scene().properties.len()]);
    // A cache's base mesh belongs to the whole clip, and may be its first frame. A sequence has no such thing.
    let has_rest = request.mesh.is_some() && written.find(0, io::REST_POSITIONS).is_some();
    let rest = has_rest.then(|| source.frame(0)).transpose().at(input.display())?;
    // Where an end falls between keys, it becomes a frame.
    let mut source = Retimed::new(source, request.frames.into_iter().flat_map(|range| [range.first, range.last]));
    let chosen = frames::select(source.times(), request.frames).at(input.display())?;
    let mut source = Excerpt::new(&mut source, chosen);
    if let Some(path) = &request.mesh {
        let frame = rest.map_or_else(|| filled(&mut source, 0, &all), Ok).at(input.display())?;
        io::write_base_mesh(path, &written, &frame, &mut staging)?;
    }

    let count = source.times().len();
    let target = Target { path: output, name: &io::clip_name(input), scene: &written, times: source.times() };
    let mut writer = io::create(&target, &mut staging)?;
    for index in 0..count {
        let frame = if is_own { source.frame(index) } else { filled(&mut source, index, &all) }.at(input.display())?;
        writer.push(&frame)?;
        losses.add_frame(&written, &frame, |property| writer.keeps(property));
        progress.advance(index + 1, count)?;
    }
    losses.add_scene(&scene);
    notes.extend(writer.finish()?.into_iter().chain(losses.note()));
    let bytes = staging.commit()?;
    let [input, output] = [input, output].map(|path| path.display().to_string());
    Ok(Report { input, output, frames: count, bytes, seconds: start.elapsed().as_secs_f64(), notes })
}

/// A source as an array holds it: one mesh in world space, whose positions are property 0.
///
/// It has the objects that match any pattern, or all if there is none.
pub fn single_mesh(source: Box<dyn Source + Send>, patterns: &[String]) -> Result<Box<dyn Source + Send>> {
    let source = objects::select(source, patterns)?;
    let is_ready = io::is_single_mesh(source.scene()) && source.scene().positions() == [Some(0)];
    Ok(if is_ready { source } else { Box::new(merge(source)?) })
}

fn merge(source: Box<dyn Source + Send>) -> Result<Merged> {
    let merged = Merged::new(source)?;
    ensure!(!merged.is_empty(), BadArgument, "there is no geometry to write");
    Ok(merged)
}
