//! Compressing one clip into one file.

use std::collections::BTreeMap;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::rigid::Rounder;
use super::survey::Survey;
use super::tally::{Tally, vertex_count};
use super::{Accelerator, ErrorReport, FrameRange, Progress, Tolerance, Unit, frames, tolerance};
use crate::encode::{Encoder, Options, Preset};
use crate::error::{Context, Result, ensure};
use crate::io::{self, Format, Input, REST_POSITIONS, ReadOptions, Staging};
use crate::scene::{Frame, Kind, POSITIONS, Scene, Sink, Source, Value};

/// How to compress.
#[derive(Clone, Default)]
pub struct Request {
    /// The base mesh and the frame rate.
    pub read: ReadOptions,
    /// The unit of the source's coordinates.
    pub unit: Option<Unit>,
    /// The bounds; none gives the default.
    pub tolerances: Vec<Tolerance>,
    /// The frames to keep; none gives all.
    pub frames: Option<FrameRange>,
    /// The encoder's options. The job sets the back end and the fallback itself.
    pub options: Options,
    /// Whether an existing output may be replaced.
    pub force: bool,
}

/// What was compressed, and how well.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub input: String,
    pub output: String,
    pub frames: usize,
    pub vertices: u64,
    pub source_bytes: u64,
    pub raw_bytes: u64,
    pub bytes: u64,
    pub ratio: f64,
    pub bpvf: f64,
    pub errors: Vec<ErrorReport>,
    pub seconds: f64,
    pub adapter: String,
    pub notes: Vec<String>,
}

/// Where a clip goes by default: in `folder`, or beside its input, under the clip's name.
pub fn default_output(input: &Path, folder: Option<&Path>) -> PathBuf {
    let beside = if input.file_name().is_some() { input.with_file_name("") } else { input.join("..") };
    folder.unwrap_or(&beside).join(format!("{}.i3d", io::clip_name(input)))
}

/// Compresses the clip at `input`. The output appears whole or not at all.
pub fn run(
    input: &Path,
    output: &Path,
    request: &Request,
    accelerator: &Accelerator,
    progress: &dyn Progress,
) -> Result<Report> {
    let start = Instant::now();
    let Input { mut source, files } = io::open(input, &request.read)?;
    let mut staging = Staging::new(request.force, &files);
    let file = BufWriter::new(staging.create(output)?);
    let mut scene = source.scene().clone();
    scene.fps = request.read.fps.or(scene.fps);
    scene.metres_per_unit = request.unit.map(|unit| unit.0).or(scene.metres_per_unit);

    // The device starts while the source is surveyed.
    let work = estimate_work(&mut *source, request.frames)?;
    let (backend, survey) = rayon::join(|| accelerator.backend(work), || Survey::new(&mut *source));
    let survey = survey.at(input.display())?;
    let tolerances = tolerance::from_survey(&survey, &mut scene, &request.tolerances).at(input.display())?;
    let mut bounds: BTreeMap<usize, f64> = scene.lossy().zip(tolerances).collect();
    let exact = make_exact(&mut scene, &mut bounds);
    let tolerances: Vec<f64> = bounds.values().copied().collect();
    let mut rounder = Rounder::new(&mut *source, &scene, &survey.stretches, |positions| bounds[&positions])?;
    let (backend, refusal) = backend?;
    let warn =
        |reason: Option<String>| reason.iter().for_each(|reason| progress.warn(&format!("{reason}; using the CPU")));
    warn(refusal);

    let options = Options { backend, fallback: accelerator.may_fall_back(), ..request.options.clone() };
    let place = format!("{} to {}", input.display(), output.display());
    let mut encoder = Encoder::new(file, &scene, &tolerances, options).at(&place)?;
    let bounded = request.options.preset != Some(Preset::Paper);
    let mut source = frames::excerpt(source, request.frames).at(input.display())?;
    let (count, first) = (source.times().len(), source.frame(0)?);
    let (implied, mut tally) = (implied_rest(&scene, &first).filter(|_| bounded), Tally::default());
    for frame in std::iter::once(Ok(first)).chain((1..count).map(|index| source.frame(index))) {
        let mut frame = frame?;
        if let Some(rest) = implied {
            frame.values[rest] = None;
        }
        for &property in &exact {
            frame.values[property] = frame.floats(property).cloned().map(Value::Floats);
        }
        rounder.round(&scene, &mut frame);
        encoder.push(&frame).at(&place)?;
        tally.add(frame, &scene);
        progress.advance(tally.frames, count);
    }
    // A scene of cameras or transforms is sound, but an empty mesh is a failed export.
    ensure!(
        tally.vertices > 0 || Format::of(input)?.holds_scenes(),
        BadArgument,
        "{}: no frame has any vertices",
        input.display()
    );
    let (_, outcome) = encoder.finish().at(&place)?;
    warn(outcome.fallback);
    // The tolerances left room for twice the rounding that the survey saw.
    let (rounded, mut positions) = (source.rounding(), scene.positions().into_iter().flatten());
    let holds = |it: usize| outcome.deviations[it].worst + rounded <= bounds[&it] + 2.0 * survey.rounding;
    ensure!(
        rounded == 0.0 || !bounded || positions.all(holds),
        BadArgument,
        "{place}: 32-bit coordinates miss some of the source's by {rounded:.1e}, which breaks the bound; allow more"
    );
    let bytes = staging.commit()?;

    let error = |(property, tolerance): (usize, f64)| {
        let bound = (bounded || scene.properties[property].kind == Kind::Normal).then_some(tolerance);
        ErrorReport::new(&scene, property, bound, &outcome.deviations[property])
    };
    let sampled = scene.lossy().zip(tolerances).filter(|&(property, _)| tally.sampled[property]);
    Ok(Report {
        input: input.display().to_string(),
        output: output.display().to_string(),
        frames: count,
        vertices: tally.vertices,
        source_bytes: files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum(),
        raw_bytes: outcome.raw_bytes,
        bytes,
        ratio: outcome.raw_bytes as f64 / bytes as f64,
        bpvf: 8.0 * bytes as f64 / tally.samples as f64,
        errors: sampled.map(error).chain(ErrorReport::of_transforms(&scene, &rounder.deviations(&scene))).collect(),
        seconds: start.elapsed().as_secs_f64(),
        adapter: outcome.adapters.join(", then "),
        notes: source.notes().into_iter().chain(tally.notes()).collect(),
    })
}

/// About how many vertex-frames there are to compress.
fn estimate_work(source: &mut dyn Source, range: Option<FrameRange>) -> Result<u64> {
    let times = source.times();
    let is_chosen = |&index: &usize| range.is_none_or(|range| (range.first..=range.last).contains(&times[index]));
    let chosen: Vec<usize> = (0..times.len()).filter(is_chosen).collect();
    let Some(&first) = chosen.first() else { return Ok(0) };
    Ok(vertex_count(&source.frame(first)?, source.scene()) as u64 * chosen.len() as u64)
}

/// Turns the attributes that have no tolerance into exact properties, which can hold NaN too. Returns them.
fn make_exact(scene: &mut Scene, tolerances: &mut BTreeMap<usize, f64>) -> Vec<usize> {
    let is_attribute = |it: &usize| scene.properties[*it].kind == Kind::Vertex && !scene.properties[*it].is_positions();
    let exact: Vec<usize> = tolerances.keys().copied().filter(|it| is_attribute(it) && tolerances[it] == 0.0).collect();
    for property in &exact {
        scene.properties[*property].kind = Kind::Float;
        tolerances.remove(property);
    }
    exact
}

/// The base mesh's positions, if they are the first frame's. That frame then stands for them, within the bound.
fn implied_rest(scene: &Scene, first: &Frame) -> Option<usize> {
    let (rest, positions) = (scene.find(0, REST_POSITIONS)?, first.vertices(scene.find(0, POSITIONS)?)?);
    matches!(&first.values[rest], Some(Value::Floats(values)) if *values == positions.values).then_some(rest)
}
