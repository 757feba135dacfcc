//! Checking a file: every checksum, a full decode and, given the source, the bound.

use std::path::Path;

use serde::Serialize;

use super::compress::ErrorReport;
use super::{Progress, open_decoder};
use crate::error::{Context, Result, bail, ensure};
use crate::io::{self, ReadOptions};
use crate::metrics::Deviation;
use crate::scene::{Frame, Kind, Scene, Source, Value};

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
            compare(&scene, &frame, &mut **original, &mut deviations).at(place)?;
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
        let (tolerance, Deviation { worst, vertex, time, .. }) = (decoder.tolerance(property), deviation);
        if let Some(bound) = tolerance.filter(|bound| worst > bound) {
            bail!(
                Corrupt,
                "{}: vertex {vertex} of frame {time} is {worst} from the source, beyond the tolerance of {bound}",
                input.display()
            );
        }
        report.errors.push(ErrorReport::new(&scene, property, tolerance, deviation));
    }
    report.notes = original.notes();
    if original.times().len() > frames {
        report.notes.push(format!("the file holds only {frames} of the source's {} frames", original.times().len()));
    }
    Ok(report)
}

/// Adds one frame's error to `deviations`. Faces and exact properties must be equal wherever the source has them.
fn compare(scene: &Scene, decoded: &Frame, source: &mut dyn Source, deviations: &mut [Deviation]) -> Result<()> {
    let index = source.times().partition_point(|&time| time < decoded.time - io::FRAME_SLACK);
    let near = source.times()[index..].iter().take_while(|&&time| time <= decoded.time + io::FRAME_SLACK);
    let Some(offset) = crate::math::cheapest(near.map(|time| (time - decoded.time).abs())) else {
        bail!(BadArgument, "the source has no such frame");
    };
    let original = source.frame(index + offset)?;
    for ((property, value), deviation) in scene.properties.iter().zip(&decoded.values).zip(deviations) {
        let wanted =
            source.scene().find(property.object, &property.name).and_then(|index| original.values[index].as_ref());
        match (value, wanted) {
            (Some(Value::Vertices(found)), Some(Value::Vertices(wanted))) => {
                let counts = [found, wanted].map(|sample| sample.topology.vertices());
                ensure!(
                    found.values.len() == wanted.values.len(),
                    Corrupt,
                    "it has {} vertices, and the source {}",
                    counts[0],
                    counts[1]
                );
                ensure!(
                    wanted.topology.sizes().is_empty() || found.topology == wanted.topology,
                    Corrupt,
                    "the faces are not the source's"
                );
                *deviation =
                    deviation.merge(Deviation::of(&wanted.values, &found.values, property.channels, decoded.time));
            }
            (Some(Value::Vertices(_)), _) => bail!(BadArgument, "the source has no {}", property.name),
            (Some(found), Some(wanted)) => {
                ensure!(found.bytes() == wanted.bytes(), Corrupt, "the {} are not the source's", property.name)
            }
            _ => {}
        }
    }
    Ok(())
}
