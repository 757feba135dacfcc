//! Checking a file: every checksum, a full decode and, given the source, the bound.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::precision::{self, Origins, Restorer, Sample};
use super::transforms::{self, Meter};
use super::{ErrorReport, Progress, damage, open_decoder};
use crate::error::{Context, Result, bail, ensure};
use crate::io::{self, ReadOptions};
use crate::metrics::Deviation;
use crate::scene::view::Retimed;
use crate::scene::{Frame, Kind, Object, Property, Scene, Source, Value, filled, find_frame};

/// What was checked. A fault is an error, not a report.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub input: String,
    pub source: Option<String>,
    pub frames: usize,
    pub errors: Vec<ErrorReport>,
    pub notes: Vec<String>,
}

/// Verifies the file at `input`. The `source` is read at the file's frame rate.
pub fn run(input: &Path, source: Option<&Path>, read: &ReadOptions, progress: &dyn Progress) -> Result<Report> {
    let mut decoder = open_decoder(input, None)?;
    let (scene, frames) = (decoder.scene().clone(), decoder.times().len());
    let options = ReadOptions { fps: scene.fps, ..read.clone() };
    let original = source.map(|path| io::open(path, &options)).transpose()?.map(|opened| opened.source);
    let all_frames = original.as_ref().map_or(0, |original| original.times().len());
    // The ends of a part may lie between the source's keys.
    let mut original = original.map(|original| Retimed::new(original, decoder.times().iter().copied()));
    let mut deviations = vec![Deviation::default(); scene.properties.len()];
    let restorer = Restorer::new(&scene, Origins::Added);
    let pairs = original.as_ref().map(|it| pair(it.scene(), &restorer.scene)).transpose().at(input.display())?;
    let (mut meter, rounded) = (Meter::new(&scene).at(input.display())?, transforms::rounded(&scene));
    for index in 0..frames {
        let frame = decoder.frame(index).or_else(|error| Err(damage::assess(&mut decoder, index, error, progress)?));
        let mut frame = frame.at(input.display())?;
        let unrounded = restorer.restore(&mut frame).at(input.display())?;
        if let Some((original, pairs)) = original.as_mut().zip(pairs.as_ref()) {
            let place = format!("{}: frame {}", input.display(), frame.time);
            let found = find_frame(original.times(), frame.time);
            let Some(own) = found else { bail!(BadArgument, "{place}: the source has no such frame") };
            let mut wanted = with_keys_of(&frame, pairs, original, own)?;
            if !meter.is_idle() {
                let all = vec![true; rounded.len()];
                ensure!(wanted.values.len() == all.len(), Corrupt, "{place}: the properties are not the source's");
                meter.add(&scene, &filled(original, own, &all)?, &filled(&mut decoder, index, &all)?);
                wanted.values.iter_mut().zip(&rounded).for_each(|(value, &rounded)| _ = value.take_if(|_| rounded));
            }
            let decoded = Decoded { restorer: &restorer, frame: &frame, unrounded: &unrounded };
            compare(original, &wanted, pairs, decoded, index == 0, &mut deviations).at(place)?;
        }
        progress.advance(index + 1, frames)?;
    }
    // It reads the chunks that no frame needs, too.
    decoder.summary().at(input.display())?;

    let [input_name, source] = [Some(input), source].map(|path| path.map(|path| path.display().to_string()));
    let mut report =
        Report { input: input_name.unwrap_or_default(), source, frames, errors: Vec::new(), notes: Vec::new() };
    let Some(original) = original else {
        report.notes = io::External::of(&mut decoder).at(input.display())?.notes();
        return Ok(report);
    };
    let sampled = scene.lossy().filter(|&property| !decoder.keys(property).is_empty());
    let errors = sampled.map(|it| ErrorReport::new(&scene, it, decoder.tolerance(it), &deviations[it]));
    for error in errors.chain(ErrorReport::of_transforms(&scene, &meter.deviations)) {
        if let Some(breach) = error.breach() {
            bail!(Corrupt, "{}: {breach}", input.display());
        }
        report.errors.push(error);
    }
    report.notes = original.notes();
    if all_frames > frames {
        report.notes.push(format!("the file holds only {frames} of the source's {all_frames} frames"));
    }
    Ok(report)
}

/// A frame of the source, filled in wherever the file's frame has a key that it lacks.
fn with_keys_of(ours: &Frame, pairs: &[Option<(usize, Kind)>], source: &mut dyn Source, index: usize) -> Result<Frame> {
    let mut frame = source.frame(index)?;
    let is_added = |(value, pair): (&Option<Value>, &Option<(usize, Kind)>)| {
        value.is_none() && pair.is_some_and(|(property, _)| ours.values[property].is_some())
    };
    let added = Vec::from_iter(frame.values.iter().zip(pairs).map(is_added));
    if added.contains(&true) {
        let others = filled(source, index, &added)?.values;
        frame.values.iter_mut().zip(others).for_each(|(value, other)| *value = value.take().or(other));
    }
    Ok(frame)
}

/// For each property of the source, the file's of that name and its kind. The scenes must be alike.
fn pair(source: &Scene, file: &Scene) -> Result<Vec<Option<(usize, Kind)>>> {
    // A lone object is named after its file.
    let is_alike = |(a, b): (&Object, &Object)| *a == Object { stretch: a.stretch, slack: a.slack, ..b.clone() };
    let objects = source.objects.len() == file.objects.len()
        && (file.objects.len() == 1 || source.objects.iter().zip(&file.objects).all(is_alike));
    ensure!(objects, Corrupt, "the objects are not the source's; `compare` measures one scene against another");
    ensure!(source.origin != file.origin || source.native == file.native, Corrupt, "the metadata is not the source's");
    let mut found = HashMap::<_, VecDeque<_>>::new();
    for (index, Property { object, name, kind, .. }) in file.properties.iter().enumerate() {
        found.entry((object, name)).or_default().push_back((index, *kind));
    }
    Ok(source.properties.iter().map(|it| found.get_mut(&(&it.object, &it.name))?.pop_front()).collect())
}

/// A frame of the file, as its source had it.
struct Decoded<'a> {
    restorer: &'a Restorer,
    frame: &'a Frame,
    unrounded: &'a [Option<Arc<[f64]>>],
}

/// Adds the error in the source's latest frame to `deviations`. All else that it has must be in the file, and equal.
fn compare(
    source: &dyn Source,
    original: &Frame,
    pairs: &[Option<(usize, Kind)>],
    Decoded { restorer, frame: decoded, unrounded }: Decoded,
    is_first: bool,
    deviations: &mut [Deviation],
) -> Result<()> {
    let scene = source.scene();
    for (number, (property, wanted)) in scene.properties.iter().zip(&original.values).enumerate() {
        let Some(wanted) = wanted else { continue };
        let mut pair = pairs[number];
        if property.name == io::REST_POSITIONS && pair.is_some_and(|(index, _)| decoded.values[index].is_none()) {
            // The first frame stands for them. If they are the source's frame too, it has been measured.
            if !is_first || original.floats(0) == wanted.floats() {
                continue;
            }
            pair = pairs[0];
        }
        let Some(((index, kind), found)) = pair.and_then(|pair| Some((pair, decoded.values[pair.0].as_ref()?))) else {
            bail!(Corrupt, "the file lacks the source's {}", scene.describe(number))
        };
        let against_digits = |of_values: Option<Deviation>| {
            let Some((ours, theirs)) = wanted.floats().zip(found.floats()) else { return Ok(of_values) };
            let ours = Sample { values: ours, unrounded: source.unrounded(number) };
            let theirs = Sample { values: theirs, unrounded: unrounded[index].clone() };
            let declared = &restorer.scene.properties[index];
            Ok(precision::check(declared, restorer.rounds(index), ours, theirs, decoded.time)?.or(of_values))
        };
        match measure(wanted, found, kind, property.channels, decoded.time).and_then(against_digits) {
            Ok(deviation) => deviations[index] = deviation.into_iter().fold(deviations[index], Deviation::merge),
            error => return error.map(drop).at(scene.describe(number)),
        }
    }
    Ok(())
}

/// The error of a lossy sample. Any other must be equal.
fn measure(wanted: &Value, found: &Value, kind: Kind, channels: usize, time: f64) -> Result<Option<Deviation>> {
    let Some((source, decoded)) = wanted.floats().zip(found.floats()).filter(|_| kind.is_lossy()) else {
        let is_equal = wanted.bytes() == found.bytes() && (wanted.kind() == found.kind() || found.floats().is_some());
        ensure!(is_equal, Corrupt, "the values are not the source's");
        return Ok(None);
    };
    let [ours, theirs] = [decoded, source].map(|values| values.len() / channels);
    ensure!(decoded.len() == source.len(), Corrupt, "it has {ours} vertices, and the source {theirs}");
    if let (Value::Vertices(wanted), Value::Vertices(found)) = (wanted, found) {
        // A cache without its mesh says nothing about faces.
        let same = wanted.topology.sizes().is_empty() || found.topology == wanted.topology;
        ensure!(same, Corrupt, "the faces are not the source's");
    }
    Ok(Some(match kind {
        Kind::Normal => Deviation::of_normals(source, decoded, time),
        _ => Deviation::of(source, decoded, channels, time),
    }))
}
