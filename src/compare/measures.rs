//! Every measure at once.

use rayon::prelude::*;

use super::pairing::{Pairing, Samples};
use super::series::{Recorder, Series};
use crate::encode::cluster;
use crate::error::{Context, Result, ensure};
use crate::math::diameter::diameter;
use crate::metrics::{Bounds, Histogram, Ssim, Sted, StedParts};
use crate::scene::{POSITIONS, Scene, Schedule, Source};

/// Fewer values than this are measured sooner than they are handed to other threads.
const PARALLEL_VALUES: usize = 1024;

/// What [`measure`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// What was compared with what.
    pub pairing: Pairing,
    /// One for each pair of properties that has any vertices; never empty.
    pub properties: Vec<Measures>,
}

/// The measures of one vertex property.
#[derive(Clone, Debug, PartialEq)]
pub struct Measures {
    /// The error of each frame, with the worst, RMS, KG, PSNR and jitter of all.
    pub series: Series,
    /// The 99th percentile of the distance from the source, at most 0.1% too high.
    pub p99: f64,
    /// The structural similarity of each channel's image of frames by vertices, in cluster order.
    pub ssim: f64,
    /// Undefined except for positions.
    pub sted: StedParts,
    /// The first frame in which both have faces, and not the same. STED uses the source's.
    pub faces_differ: Option<f64>,
}

/// Measures each vertex property that the two share. `advance` hears the steps done and the steps in all.
///
/// The source is read twice, since SSIM needs its range first. Fails if a frame's vertex counts differ or a value is
/// not finite.
pub fn measure(
    source: &mut dyn Source,
    copy: &mut dyn Source,
    advance: impl Fn(usize, usize) -> Result<()>,
) -> Result<Comparison> {
    let (pairing, scene) = (Pairing::new(source, copy)?, source.scene().clone());
    let frames = pairing.frames.len();
    let schedule = pairing.schedule(source, copy);
    // The wrong file should be refused before a pass over the whole source.
    pairing.read(pairing.frames[0], &schedule.due(0), source, copy)?;

    let extents = extents(source, &pairing, &schedule, |done| advance(done, 2 * frames))?;
    let meter = |(pair, extent): (&[usize; 2], Option<Extent>)| Some(Box::new(Meter::new(&scene, pair[0], &extent?)));
    let mut meters: Vec<Option<Box<Meter>>> = pairing.properties.iter().zip(extents).map(meter).collect();
    for (step, &pair) in pairing.frames.iter().enumerate() {
        let due = schedule.due(step);
        let samples = due.iter().zip(pairing.read(pair, &due, source, copy)?);
        // The meters at work leave their list, so that threads can share them.
        let with_meter = |(&pair, samples): (&usize, Option<Samples>)| Some((pair, samples?, meters[pair].take()?));
        let mut work = Vec::from_iter(samples.filter_map(with_meter));
        let values: usize = work.iter().map(|(_, samples, _)| samples.values()[0].len()).sum();
        if values < PARALLEL_VALUES {
            work.iter_mut().try_for_each(|(_, samples, meter)| meter.push(samples))?;
        } else {
            work.par_iter_mut().try_for_each(|(_, samples, meter)| meter.push(samples))?;
        }
        work.into_iter().for_each(|(pair, _, meter)| meters[pair] = Some(meter));
        advance(frames + step + 1, 2 * frames)?;
    }
    let properties: Vec<Measures> = meters.into_iter().flatten().map(|meter| meter.finish()).collect();
    ensure!(!properties.is_empty(), BadArgument, "no frame has any vertices");
    Ok(Comparison { pairing, properties })
}

/// The scale of one property of the source.
#[derive(Clone)]
struct Extent {
    /// The bounds over all frames that are compared.
    range: Bounds,
    /// The diameter in the first of them that has vertices, if the property is positions.
    diameter: Option<f64>,
}

fn extents(
    source: &mut dyn Source,
    pairing: &Pairing,
    schedule: &Schedule,
    advance: impl Fn(usize) -> Result<()>,
) -> Result<Vec<Option<Extent>>> {
    let mut extents = vec![None::<Extent>; pairing.properties.len()];
    for (step, &[frame, _]) in pairing.frames.iter().enumerate() {
        let due = schedule.due(step);
        for (&pair, sample) in due.iter().zip(pairing.read_side(0, frame, &due, source).at("the source")?) {
            let Some(sample) = sample.filter(|sample| !sample.values.is_empty()) else { continue };
            let [index, _] = pairing.properties[pair];
            let property = &source.scene().properties[index];
            if let Err(error) = sample.validate(property.channels).at("the source") {
                return Err(error).at(format_args!(
                    "frame {}, {}",
                    source.times()[frame],
                    source.scene().describe(index)
                ));
            }
            let extent = &mut extents[pair];
            let range = Bounds::of(&sample.values, property.channels);
            let is_positions = property.name == POSITIONS && property.channels == 3;
            *extent = Some(match extent.take() {
                Some(known) => Extent { range: known.range.union(range), ..known },
                None => Extent { range, diameter: is_positions.then(|| diameter(sample.values.as_chunks().0)) },
            });
        }
        advance(step + 1)?;
    }
    Ok(extents)
}

/// [`Measures`] in the making.
struct Meter {
    channels: usize,
    recorder: Recorder,
    distances: Histogram,
    ssim: Ssim,
    sted: Option<Sted>,
    faces_differ: Option<f64>,
}

impl Meter {
    fn new(scene: &Scene, property: usize, Extent { range, diameter }: &Extent) -> Self {
        // A mesh that starts as one point has no diameter, but its path has.
        let scale = |diameter: f64| [diameter, range.size()].into_iter().find(|&length| length > 0.0).unwrap_or(1.0);
        Self {
            channels: scene.properties[property].channels,
            recorder: Recorder::new(scene, property),
            distances: Histogram::default(),
            ssim: Ssim::new(range),
            sted: diameter.map(scale).map(Sted::new),
            faces_differ: None,
        }
    }

    fn push(&mut self, now: &Samples) -> Result<()> {
        let (before, [source, copy]) = (self.recorder.push(now), now.values());
        if before.is_none() {
            self.ssim.start(cluster_order(source, self.channels)?);
            self.sted.iter_mut().for_each(|sted| sted.start(now.topology()));
        }
        self.faces_differ = self.faces_differ.or_else(|| now.faces_differ().then_some(now.time));
        let distances = (0..source.len() / self.channels).map(|vertex| now.distance(vertex, self.channels));
        let count = || distances.for_each(|distance| self.distances.add(distance));
        let mut ssim = || self.ssim.push(source, copy);
        let mut sted =
            || self.sted.iter_mut().for_each(|it| it.push(before.as_ref().map(Samples::values), now.values()));
        if source.len() < PARALLEL_VALUES {
            count();
            ssim();
            sted();
        } else {
            rayon::join(sted, || rayon::join(count, ssim));
        }
        Ok(())
    }

    fn finish(self) -> Measures {
        Measures {
            series: self.recorder.finish(),
            p99: self.distances.percentile(99),
            ssim: self.ssim.finish(),
            sted: self.sted.map(Sted::finish).unwrap_or_default(),
            faces_differ: self.faces_differ,
        }
    }
}

/// The vertices of a frame, cluster by cluster.
fn cluster_order(values: &[f32], channels: usize) -> Result<Vec<u32>> {
    if values.is_empty() {
        return Ok(Vec::new());
    }
    Ok(cluster::of_frame(values, channels)?.concat())
}
