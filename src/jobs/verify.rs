//! Checking a file: every checksum, a full decode and, given the source, the bound.

use std::path::Path;

use serde::Serialize;

use super::compress::ErrorReport;
use super::{Progress, open_decoder};
use crate::error::{Context, Result, bail, ensure};
use crate::io::{self, ReadOptions};
use crate::metrics::Deviation;
use crate::scene::{Frame, Kind, POSITIONS, Property, Scene, Source, Value, Vertices, find_frame};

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

/// Verifies the file at `input`. `mesh` is the base mesh of a `source` that is a cache.
pub fn run(input: &Path, source: Option<&Path>, mesh: Option<&Path>, progress: &dyn Progress) -> Result<Report> {
    let mut decoder = open_decoder(input)?;
    let (scene, frames) = (decoder.scene().clone(), decoder.times().len());
    let options = ReadOptions { mesh: mesh.map(Into::into), fps: scene.fps };
    let mut original = source.map(|path| io::open(path, &options)).transpose()?.map(|opened| opened.source);
    let mut deviations = vec![Deviation::default(); scene.properties.len()];
    for index in 0..frames {
        let frame = decoder.frame(index).at(input.display())?;
        if let Some(original) = &mut original {
            let place = format!("{}: frame {}", input.display(), frame.time);
            compare(&scene, &frame, index == 0, &mut **original, &mut deviations).at(place)?;
        }
        progress.advance(index + 1, frames);
    }

    let [input_name, source] = [Some(input), source].map(|path| path.map(|path| path.display().to_string()));
    let mut report =
        Report { input: input_name.unwrap_or_default(), source, frames, errors: Vec::new(), notes: Vec::new() };
    let Some(original) = original else { return Ok(report) };
    for (property, deviation) in
        deviations.iter().enumerate().filter(|(index, _)| scene.properties[*index].kind == Kind::Vertex)
    {
        let error = ErrorReport::new(&scene, property, decoder.tolerance(property), deviation);
        if let Some(breach) = error.breach() {
            bail!(Corrupt, "{}: {breach}", input.display());
        }
        report.errors.push(error);
    }
    report.notes = original.notes();
    if original.times().len() > frames {
        report.notes.push(format!("the file holds only {frames} of the source's {} frames", original.times().len()));
    }
    Ok(report)
}

/// Adds one frame's error to `deviations`. All else that the source has must be in the file, and equal.
fn compare(
    scene: &Scene,
    decoded: &Frame,
    is_first: bool,
    source: &mut dyn Source,
    deviations: &mut [Deviation],
) -> Result<()> {
    let Some(index) = find_frame(source.times(), decoded.time) else {
        bail!(BadArgument, "the source has no such frame")
    };
    let original = source.frame(index)?;
    let samples = source.scene().properties.iter().zip(&original.values);
    for (Property { object, name, channels, .. }, wanted) in
        samples.filter_map(|(property, value)| Some((property, value.as_ref()?)))
    {
        let sampled =
            |name: &str| scene.find(*object, name).and_then(|index| Some((index, decoded.values[index].as_ref()?)));
        let mut measure = |index: usize, wanted: &[f32], found: &Vertices| {
            let counts = [found.topology.vertices(), wanted.len() / channels];
            ensure!(
                found.values.len() == wanted.len(),
                Corrupt,
                "it has {} vertices, and the source {}",
                counts[0],
                counts[1]
            );
            deviations[index] = deviations[index].merge(Deviation::of(wanted, &found.values, *channels, decoded.time));
            Ok(())
        };
        match (wanted, sampled(name), sampled(POSITIONS)) {
            (Value::Vertices(wanted), Some((index, Value::Vertices(found))), _) => {
                measure(index, &wanted.values, found)?;
                // A cache without its mesh says nothing about faces.
                let same = wanted.topology.sizes().is_empty() || found.topology == wanted.topology;
                ensure!(same, Corrupt, "the faces are not the source's");
            }
            (_, Some((_, found)), _) => ensure!(
                found.kind() == wanted.kind() && found.bytes() == wanted.bytes(),
                Corrupt,
                "the {name} are not the source's"
            ),
            (Value::Floats(rest), None, Some((index, Value::Vertices(first)))) if name == io::REST_POSITIONS => {
                // The first frame stands for them. If they are the source's frame too, it has been measured.
                if is_first && original.vertices(0).is_none_or(|frame| frame.values != *rest) {
                    measure(index, rest, first)?;
                }
            }
            (_, None, _) => bail!(Corrupt, "the file lacks the source's {name}"),
        }
    }
    Ok(())
}
