//! Describing a file without decoding its frames.

use std::path::Path;

use serde::Serialize;

use super::open_decoder;
use crate::error::{Context, Result};
use crate::scene::{Kind, Source};

/// What a file holds.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub input: String,
    pub bytes: u64,
    pub frames: usize,
    pub first_frame: Option<f64>,
    pub last_frame: Option<f64>,
    pub fps: Option<f64>,
    pub metres_per_unit: Option<f64>,
    pub objects: Vec<Object>,
    pub parts: Vec<Part>,
}

/// One object, with the properties that have samples.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Object {
    pub name: String,
    pub compressed: Vec<Compressed>,
    pub exact: Vec<String>,
}

/// One vertex property. [`PropertySummary`](crate::PropertySummary) describes the fields.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Compressed {
    pub name: String,
    pub vertices: usize,
    pub spans: usize,
    pub cuts: Vec<f64>,
    pub forms: Vec<&'static str>,
    pub regions: Vec<usize>,
    pub bodies: Vec<usize>,
    pub tolerance: Option<f64>,
    pub worst_error: f64,
}

/// The bytes of one kind of content.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Part {
    pub name: &'static str,
    pub bytes: u64,
}

/// Describes the file at `input`.
pub fn run(input: &Path) -> Result<Report> {
    let mut decoder = open_decoder(input)?;
    let summary = decoder.summary().at(input.display())?;
    let (scene, times) = (decoder.scene(), decoder.times());
    let named =
        |object: &crate::scene::Object| Object { name: object.name.clone(), compressed: Vec::new(), exact: Vec::new() };
    let mut objects: Vec<Object> = scene.objects.iter().map(named).collect();
    for (property, found) in scene.properties.iter().zip(summary.properties).filter(|(_, found)| found.samples > 0) {
        let (object, name) = (&mut objects[property.object], property.name.clone());
        let crate::PropertySummary { vertices, spans, cuts, forms, regions, bodies, tolerance, worst_error, .. } =
            found;
        match property.kind {
            Kind::Vertex => object.compressed.push(Compressed {
                name,
                vertices,
                spans,
                cuts,
                forms,
                regions,
                bodies,
                tolerance,
                worst_error,
            }),
            _ => object.exact.push(name),
        }
    }
    Ok(Report {
        input: input.display().to_string(),
        bytes: summary.bytes,
        frames: times.len(),
        first_frame: times.first().copied(),
        last_frame: times.last().copied(),
        fps: scene.fps,
        metres_per_unit: scene.metres_per_unit,
        objects,
        parts: summary.parts.into_iter().map(|(name, bytes)| Part { name, bytes }).collect(),
    })
}
