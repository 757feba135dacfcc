//! Measuring one animation against another, each in any format that can be read.

mod plot;
mod side;
mod turned;

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use side::Side;

use super::errors::Stated;
use super::precision::Shifted;
use super::{ErrorReport, Progress, Tolerance, Unit, survey, tolerance};
use crate::compare::{self, Comparison, Measures, Pairing};
use crate::error::{Context, Result, ensure};
use crate::io::{ReadOptions, Staging};
use crate::math::cheapest;
use crate::scene::{POSITIONS, Source};

/// How to compare.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The base mesh of each input that is a cache, and the frame rate.
    pub read: ReadOptions,
    /// The bounds to check. A property that none applies to is only measured.
    pub tolerances: Vec<Tolerance>,
    /// The unit of the coordinates.
    pub unit: Option<Unit>,
    /// Where to draw the error of each frame, as SVG.
    pub plot: Option<PathBuf>,
    /// Whether an existing plot may be replaced.
    pub force: bool,
}

/// How far the copy lies from the source. Passing a bound is no error, but a `breach`.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub source: String,
    pub copy: String,
    pub frames: usize,
    pub errors: Vec<PropertyReport>,
    pub worst: usize,
    pub breach: Option<String>,
    pub plot: Option<String>,
    pub notes: Vec<String>,
}

/// Every measure of one vertex property.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct PropertyReport {
    #[serde(flatten)]
    pub error: ErrorReport,
    pub p99_error: f64,
    pub rms_error: f64,
    pub size: f64,
    pub psnr_db: f64,
    pub ssim: f64,
    pub sted: Option<f64>,
    pub sted_spatial: Option<f64>,
    pub sted_temporal: Option<f64>,
    pub jitter: Option<f64>,
}

impl PropertyReport {
    fn new(stated: &Stated, measures: &Measures, tolerance: Option<f64>, size: f64) -> Self {
        let Measures { series, sted, .. } = measures;
        Self {
            error: ErrorReport::new(stated, series.property, tolerance, &series.deviation),
            p99_error: measures.p99,
            rms_error: series.deviation.rms(),
            size,
            psnr_db: series.deviation.psnr(size, stated.scene.properties[series.property].channels),
            ssim: measures.ssim,
            sted: sted.total(),
            sted_spatial: sted.spatial,
            sted_temporal: sted.temporal,
            jitter: series.jitter,
        }
    }
}

/// Measures the animation at `copy` against the one at `source`.
pub fn run(source: &Path, copy: &Path, request: &Request, progress: &dyn Progress) -> Result<Report> {
    let mut sides = Side::open_both([source, copy], &request.read)?;
    let mut staging = Staging::new(request.force, &sides.each_ref().map(|side| &side.input.files[..]).concat());
    let plot =
        request.plot.as_deref().map(|path| plot::create(path, &mut staging).map(|file| (path, file))).transpose()?;

    let place = format!("{} against {}", copy.display(), source.display());
    let [ours, theirs] = sides.each_mut().map(|side| &mut *side.input.source);
    let [ours, theirs] = &mut shifted(ours, theirs).at(&place)?;
    let (bounds, scene) = (bounds(ours, theirs, request).at(&place)?, ours.scene().clone());
    let Comparison { pairing, properties } =
        compare::measure(ours, theirs, |done, total| progress.advance(done, total)).at(&place)?;
    let sizes = survey::sizes(ours)?;

    let stated = Stated::new(&scene);
    let (mut errors, mut breaches) = (Vec::new(), Vec::new());
    for measures in &properties {
        let property = measures.series.property;
        let stored = side::stored_tolerance(&sides, &pairing, property);
        let found = PropertyReport::new(&stated, measures, bounds[property].or(stored), sizes[property]);
        breaches.push(bounds[property].and_then(|_| found.error.breach()));
        errors.push(found);
    }
    let worst = worst_of(&errors, &breaches);

    if let Some((path, mut file)) = plot {
        let series = &properties[worst].series;
        let cuts = side::cuts(&sides, &pairing, series.property);
        let chart = plot::chart(&place, &errors[worst].error, &series.frames, cuts);
        file.write_all(chart.to_string().as_bytes()).at(path.display())?;
        drop(file);
        staging.commit()?;
    }
    let mut notes: Vec<String> = sides.iter().flat_map(Side::notes).chain(pairing.notes).collect();
    notes.extend(properties.iter().filter_map(|measures| {
        let (name, time) = (scene.describe(measures.series.property), measures.faces_differ?);
        Some(format!("{name}: the faces differ, first at frame {time}; the source's are used"))
    }));
    let [source, copy] = sides.map(|side| side.name);
    let (breach, plot) = (breaches.swap_remove(worst), request.plot.as_ref().map(|path| path.display().to_string()));
    Ok(Report { source, copy, frames: pairing.frames.len(), errors, worst, breach, plot, notes })
}

/// Both sides from the source's origins, so that sizes and shapes are not lost in `f32` far from 0.
fn shifted<'a>(source: &'a mut (dyn Source + Send), copy: &'a mut (dyn Source + Send)) -> Result<[Shifted<'a>; 2]> {
    let pairs = Pairing::new(source, copy)?.properties;
    let source = Shifted::to_centres(source);
    let mut origins = vec![None; copy.scene().properties.len()];
    pairs.into_iter().for_each(|[ours, theirs]| origins[theirs] = source.origins[ours]);
    Ok([source, Shifted::by(copy, origins)])
}

/// The bound that was asked for on each property of the source.
fn bounds(source: &mut dyn Source, copy: &dyn Source, request: &Request) -> Result<Vec<Option<f64>>> {
    let (mut scene, asked) = (source.scene().clone(), &request.tolerances);
    let mut bounds = vec![None; scene.properties.len()];
    if asked.is_empty() {
        return Ok(bounds);
    }
    let stated = scene.metres_per_unit.or(copy.scene().metres_per_unit);
    scene.metres_per_unit = request.unit.map(|unit| unit.0).or(stated);
    let pairs = Pairing::new(source, copy)?.properties;
    ensure!(!asked.iter().any(Tolerance::is_angle), BadArgument, "normals are not compared; `verify` checks them");
    let distances = tolerance::from_survey(&survey::Survey::new(source)?, &mut scene, asked)?;
    for (index, distance) in distances {
        if asked.iter().any(|tolerance| tolerance.applies(&scene, &scene.properties[index])) {
            // What is missing cannot be within a bound.
            let is_paired = pairs.binary_search_by_key(&index, |pair| pair[0]).is_ok();
            ensure!(is_paired, BadArgument, "the copy lacks the {}", scene.describe(index));
            bounds[index] = Some(distance);
        }
    }
    Ok(bounds)
}

/// The property that matters most: one that is beyond its bound, or else positions, and of those the farthest off.
fn worst_of(errors: &[PropertyReport], breaches: &[Option<String>]) -> usize {
    let rank = |index: usize| (breaches[index].is_some(), errors[index].error.property == POSITIONS);
    let highest = (0..errors.len()).map(rank).max();
    let cost = |index: usize| if Some(rank(index)) == highest { -errors[index].error.worst_error } else { 1.0 };
    cheapest((0..errors.len()).map(cost)).unwrap_or(0)
}
