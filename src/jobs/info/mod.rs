//! Describing a file without decoding its frames.

mod shares;

use std::fs::File;
use std::path::Path;

use serde::Serialize;
pub use shares::Share;

use super::{errors, omission, precision, transforms};
use crate::Decoder;
use crate::error::{Context, Result};
use crate::io::External;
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
    pub up_axis: Option<char>,
    pub source_format: Option<String>,
    pub source_digest: Option<String>,
    pub options: Option<String>,
    pub objects: Vec<Object>,
    pub shares: Vec<Share>,
    pub parts: Vec<Part>,
    pub missing_layers: Vec<String>,
    pub missing_assets: Vec<String>,
    pub notes: Vec<String>,
}

/// One object, with the properties that have samples.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Object {
    pub name: String,
    pub path: String,
    pub shape: String,
    pub instance_of: Option<String>,
    pub bytes: u64,
    pub transform_tolerance: f64,
    pub compressed: Vec<Compressed>,
    pub exact: Vec<String>,
}

/// One lossy property. [`PropertySummary`](crate::PropertySummary) describes the fields.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Compressed {
    pub name: String,
    pub bytes: u64,
    pub is_angle: bool,
    pub samples: usize,
    pub copy_of: Option<String>,
    /// Whether they are velocities that follow from the positions.
    pub is_derived: bool,
    pub vertices: usize,
    pub spans: usize,
    pub cuts: Vec<f64>,
    pub submeshes: Vec<usize>,
    pub forms: Vec<&'static str>,
    pub regions: Vec<usize>,
    pub bodies: Vec<usize>,
    pub tolerance: Option<f64>,
    pub worst_error: f64,
    pub is_sampled: bool,
}

/// The bytes of one kind of content.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Part {
    pub name: &'static str,
    pub bytes: u64,
}

/// Describes the file at `input`.
pub fn run(input: &Path) -> Result<Report> {
    let file = File::open(input).at(input.display())?;
    // No segment is decoded, so a clip too large for this machine can still be described.
    let mut decoder = Decoder::new(file).at(input.display()).map_err(|error| crate::io::explain(input, error))?;
    let summary = decoder.summary().at(input.display())?;
    let external = External::of(&mut decoder).at(input.display())?;
    let (scene, times) = (decoder.scene(), decoder.times());
    let named = |(index, object): (usize, &crate::scene::Object)| Object {
        name: object.name.clone(),
        path: scene.path(index),
        shape: format!("{:?}", object.shape).to_lowercase(),
        instance_of: object.instance_of.map(|other| scene.path(other)),
        bytes: 0,
        transform_tolerance: object.slack,
        compressed: Vec::new(),
        exact: Vec::new(),
    };
    let mut objects: Vec<Object> = scene.objects.iter().enumerate().map(named).collect();
    let stated = errors::Stated::new(scene);
    let shares = shares::of(scene, &summary);
    let rounded = transforms::rounded(scene);
    for (index, found) in summary.properties.into_iter().enumerate().filter(|(_, found)| found.samples > 0) {
        let property = &scene.properties[index];
        let (object, name) = (&mut objects[property.object], property.name.clone());
        object.bytes += found.bytes;
        if !property.kind.is_lossy() && found.tolerance.is_none() {
            object.exact.extend((!rounded[index] && !precision::is_added(property)).then_some(name));
            continue;
        }
        let crate::PropertySummary { samples, vertices, spans, cuts, submeshes, forms, regions, bodies, .. } = found;
        object.compressed.push(Compressed {
            bytes: found.bytes,
            is_angle: property.kind == Kind::Normal,
            copy_of: found.copy_of.map(|other| match &scene.properties[other] {
                original if original.object == property.object => original.name.clone(),
                _ => scene.describe(other),
            }),
            tolerance: found.tolerance.map(|tolerance| stated.tolerance(index, tolerance)),
            worst_error: stated.error(index, found.worst_error),
            is_derived: found.is_derived,
            is_sampled: found.is_sampled,
            name,
            samples,
            vertices,
            spans,
            cuts,
            submeshes,
            forms,
            regions,
            bodies,
        });
    }
    let omitted = decoder.recipe().into_iter().flat_map(|recipe| omission::notes(&recipe.objects, &recipe.dropped));
    Ok(Report {
        input: input.display().to_string(),
        bytes: summary.bytes,
        frames: times.len(),
        first_frame: times.first().copied(),
        last_frame: times.last().copied(),
        fps: scene.fps,
        metres_per_unit: scene.metres_per_unit,
        up_axis: scene.up_axis.map(|axis| char::from(b'x' + axis)),
        source_format: Some(scene.origin.clone()).filter(|origin| !origin.is_empty()),
        source_digest: decoder.recipe().map(|recipe| format!("{:016x}", recipe.source)),
        options: decoder.recipe().map(|recipe| recipe.options.clone()),
        objects,
        shares,
        parts: summary.parts.into_iter().map(|(name, bytes)| Part { name, bytes }).collect(),
        notes: omitted.chain(external.notes()).collect(),
        missing_layers: external.layers.into_iter().collect(),
        missing_assets: external.assets.into_iter().collect(),
    })
}
