//! Writing a file's frames to an outside format.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::conversion::{self, OwnKeys};
use super::losses::Losses;
use super::precision::{self, Origins, Restored};
use super::{FrameRange, Progress, frames, memory_beside, objects, open_decoder};
use crate::Decoder;
use crate::error::{Context, ErrorKind, Result, ensure};
use crate::io::{self, External, Format, Merged, Staging, Target};
use crate::math::rounding::narrowing_error;
use crate::scene::view::{Excerpt, Retimed};
use crate::scene::{Alias, Filler, Frame, Property, Source, Sweep, Timing, filled};

/// A note names the error that a format adds, from this share of the tolerance on.
const NOTED: f64 = 0.01;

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
    pub added_error: f64,
    pub seconds: f64,
    pub notes: Vec<String>,
}

/// Writes the frames of `input` in the format that `output` names. All outputs appear together or not at all.
pub fn run(input: &Path, output: &Path, request: &Request, progress: &dyn Progress) -> Result<Report> {
    let (start, mut notes) = (Instant::now(), Vec::new());
    let mut decoder = open_decoder(input, request.memory).map_err(|error| match error.kind() {
        ErrorKind::OverLimit => error.kind().because(format_args!("{error}; if the file is sound, raise --memory")),
        _ => error,
    })?;
    let format = Format::for_output(output, decoder.scene())?;
    if let Some(memory) = request.memory {
        let left = memory_beside(index_bytes(format, &decoder), memory);
        // A file decodes within the memory that made it, even where that leaves the writer no room.
        if left < memory
            && let Ok(leaner) = open_decoder(input, Some(left))
        {
            decoder = leaner;
        }
    }
    let mut staging = Staging::new(request.force, &[input.into()]);
    staging.set_whole(request.frames.is_none() && !decoder.is_part());
    let shifts_time = decoder.scene().properties.iter().flat_map(|it| &it.alias).any(Alias::shifts_time);
    if shifts_time && decoder.is_part() {
        notes.push("references with a time offset need frames that this part lacks; join it, or widen --frames".into());
    }
    // A range between two keys has no frames of the file.
    decoder.read_ahead(frames::select(decoder.times(), request.frames).unwrap_or_default()).at(input.display())?;
    let mut precision = precision::of_file(&decoder);
    let origins = if format.holds_scenes() { Origins::Kept } else { Origins::Added };
    let mut restored = Restored::new(Box::new(decoder), origins);
    let may_be_wide = matches!(format, Format::Npy | Format::Ply);
    precision.is_wide = may_be_wide && restored.is_wide();
    if format.holds_scenes() {
        let rounded = restored.wide_attributes();
        notes.extend((!rounded.is_empty()).then(|| format!("the output rounds these to 32 bits: {rounded:?}")));
    }
    let mut source = objects::select(Box::new(restored), &request.objects).at(input.display())?;
    let (scene, mut losses) = (source.scene().clone(), Losses::new(format, request.mesh.is_some()));
    notes.extend(External::notes_for(&mut *source, format).at(input.display())?);
    let is_own = format.holds_scenes() && scene.origin == format.origin();
    if !is_own {
        let keys = source.times().len();
        source = conversion::for_format(source, format).at(input.display())?;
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
    let written = source.scene().clone();
    // A cache's base mesh belongs to the whole clip, and may be its first frame. A sequence has no such thing.
    let has_rest = request.mesh.is_some() && written.find(0, io::REST_POSITIONS).is_some();
    let rest = has_rest.then(|| read(&mut *source, 0, false)).transpose().at(input.display())?;
    let own_keys = (format.holds_scenes() && !is_own).then(|| OwnKeys::new(&*source));
    // Where an end falls between keys, it becomes a frame.
    let mut source = Retimed::new(source, request.frames.into_iter().flat_map(|range| [range.first, range.last]));
    let chosen = frames::select(source.times(), request.frames).at(input.display())?;
    let mut source = Excerpt::new(&mut source, chosen);
    if let Some(path) = &request.mesh {
        let (frame, unrounded) = rest.map_or_else(|| read(&mut source, 0, true), Ok).at(input.display())?;
        io::write_base_mesh_with(path, &written, &frame, &unrounded, &precision, &mut staging)?;
    }
    if may_be_wide && !io::is_single_mesh(&scene) && source.rounds(0) {
        precision.is_wide = precision.is_wide || precision::needs_64_bits(&mut source, precision.tolerance);
    }

    let count = source.times().len();
    let target = Target { path: output, name: &io::clip_name(input), scene: &written, times: source.times() };
    let mut writer = io::create_with(&target, &precision, &mut staging)?;
    writer.foresee(&source);
    let due = own_keys.map(|keys| keys.among(source.times()));
    let mut sweep = Sweep::new(&source);
    let mut filler = Filler::new(&written);
    let mut wanted = Vec::from_iter(0..written.properties.len());
    let mut added_error = 0.0f64;
    for index in 0..count {
        let due = due.as_ref().map(|due| due.properties(index));
        let (frame, sampled) = if is_own {
            sweep.read(&mut source, index).at(input.display())?;
            (&sweep.frame, &sweep.sampled)
        } else {
            let properties = due.as_ref().unwrap_or(&wanted);
            filler.fill(&mut source, index, properties).at(input.display())?;
            (&filler.frame, properties)
        };
        if format.holds_scenes() {
            writer.push_sampled(frame, sampled)?;
            let positions = sampled.iter().filter(|&&property| written.properties[property].is_positions());
            let points = positions.filter_map(|&property| source.unrounded(property));
            added_error = points.map(|points| narrowing_error(&points)).fold(added_error, f64::max);
        } else {
            let unrounded = Vec::from_iter((0..frame.values.len()).map(|property| source.unrounded(property)));
            added_error = added_error.max(writer.push_unrounded(frame, &unrounded)?);
        }
        losses.add_frame(&written, frame, sampled, |property| writer.keeps(property));
        if format.is_cache() {
            // What a cache leaves out is decoded only until the report names it.
            wanted.retain(|&property| !losses.is_settled(&written, property));
        }
        progress.advance(index + 1, count)?;
    }
    losses.add_scene(&scene);
    notes.extend(writer.finish()?.into_iter().chain(losses.note()));
    if added_error > NOTED * precision.tolerance {
        let tolerance = precision.tolerance;
        notes.push(format!(
            "the output's type adds up to {added_error:.1e} to the error; the tolerance is {tolerance:.1e}"
        ));
    }
    let bytes = staging.commit()?;
    let [input, output] = [input, output].map(|path| path.display().to_string());
    Ok(Report { input, output, frames: count, bytes, added_error, seconds: start.elapsed().as_secs_f64(), notes })
}

/// A frame, and what each property's values are rounded from.
type Sample = (Frame, Vec<Option<Arc<[f64]>>>);

fn read(source: &mut dyn Source, index: usize, fills: bool) -> Result<Sample> {
    let all = vec![true; source.scene().properties.len()];
    let frame = if fills { filled(source, index, &all) } else { source.frame(index) }?;
    Ok((frame, (0..all.len()).map(|property| source.unrounded(property)).collect()))
}

/// A file as [`single_mesh`] gives it, and whether its positions need 64 bits to stay within the bound.
///
/// If they do, take them from [`Source::unrounded`] wherever that has any.
pub fn array<R>(mut decoder: Decoder<R>, patterns: &[String]) -> Result<(Box<dyn Source + Send>, bool)>
where
    R: Read + Seek + Send + 'static,
{
    decoder.read_ahead(0..decoder.times().len())?;
    let tolerance = precision::of_file(&decoder).tolerance;
    let mut restored = Restored::new(Box::new(decoder), Origins::Added);
    let is_wide = restored.is_wide();
    let is_merged = !io::is_single_mesh(restored.scene());
    let mut source = flatten(restored, patterns)?;
    let is_wide = is_wide || (is_merged && source.rounds(0) && precision::needs_64_bits(&mut *source, tolerance));
    Ok((source, is_wide))
}

/// A source as an array holds it: one mesh in world space, whose positions are property 0.
///
/// It has the objects that match any pattern, or all if there is none.
pub fn single_mesh(source: Box<dyn Source + Send>, patterns: &[String]) -> Result<Box<dyn Source + Send>> {
    flatten(Restored::new(source, Origins::Added), patterns)
}

fn flatten(source: Restored, patterns: &[String]) -> Result<Box<dyn Source + Send>> {
    let source = objects::select(Box::new(source), patterns)?;
    let is_ready = io::is_single_mesh(source.scene()) && source.scene().positions() == [Some(0)];
    Ok(if is_ready { source } else { Box::new(merge(source)?) })
}

fn merge(source: Box<dyn Source + Send>) -> Result<Merged> {
    let merged = Merged::new(source)?;
    ensure!(!merged.is_empty(), BadArgument, "there is no geometry to write");
    Ok(merged)
}

/// About the memory that a format's writer keeps until the end, to list where each of a source's samples lies.
fn index_bytes(format: Format, source: &dyn Source) -> u64 {
    let scene = source.scene();
    let moves = scene.movers();
    let bytes = |(index, property): (usize, &Property)| {
        let samples = match property.timing {
            Timing::Constant => 1,
            Timing::Frames => source.times().len(),
            Timing::Keys => source.keys(index).len(),
        };
        // USD lists a transform's samples as tightly as Alembic lists any.
        let each = if format == Format::Usd && !moves[index] { 200 } else { 32 };
        samples as u64 * each
    };
    if format.holds_scenes() { scene.properties.iter().enumerate().map(bytes).sum() } else { 0 }
}
