//! Every measure at once.

use rayon::prelude::*;

use super::pairing::{Pairing, Samples};
use super::series::{Recorder, Series};
use crate::encode::cluster;
use crate::error::{Context, Result, ensure};
use crate::math::diameter::diameter;
use crate::metrics::{Bounds, Histogram, Ssim, Sted, StedParts};
use crate::scene::{POSITIONS, Scene, Source};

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
    // The wrong file should be refused before a pass over the whole source.
    pairing.read(pairing.frames[0], source, copy)?;

    let extents = extents(source, &pairing, |done| advance(done, 2 * frames))?;
    let meter = |(pair, extent): (&[usize; 2], Option<Extent>)| Some(Meter::new(&scene, pair[0], &extent?));
    let mut meters: Vec<Option<Meter>> = pairing.properties.iter().zip(extents).map(meter).collect();
    for (done, &pair) in (frames + 1..).zip(&pairing.frames) {
        let samples = pairing.read(pair, source, copy)?;
        let work = meters.par_iter_mut().zip(samples).filter_map(|(meter, samples)| meter.as_mut().zip(samples));
        work.try_for_each(|(meter, samples)| meter.push(&samples))?;
        advance(done, 2 * frames)?;
    }
    let properties: Vec<Measures> = meters.into_iter().flatten().map(Meter::finish).collect();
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
    advance: impl Fn(usize) -> Result<()>,
) -> Result<Vec<Option<Extent>>> {
    let mut extents = vec![None::<Extent>; pairing.properties.len()];
    for (done, &[index, _]) in (1..).zip(&pairing.frames) {
        let frame = source.frame(index).at("the source")?;
        for (extent, &[index, _]) in extents.iter_mut().zip(&pairing.properties) {
            let Some(sample) = frame.vertices(index).filter(|sample| !sample.values.is_empty()) else { continue };
            let (scene, property) = (source.scene(), &source.scene().properties[index]);
            sample.validate(property.channels).at("the source").at(format_args!(
                "frame {}, {}",
                frame.time,
                scene.describe(index)
            ))?;
            let range = Bounds::of(&sample.values, property.channels);
            let is_positions = property.name == POSITIONS && property.channels == 3;
            *extent = Some(match extent.take() {
                Some(known) => Extent { range: known.range.union(range), ..known },
                None => Extent { range, diameter: is_positions.then(|| diameter(sample.values.as_chunks().0)) },
            });
        }
        advance(done)?;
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
        rayon::scope(|scope| {
            scope.spawn(|_| distances.for_each(|distance| self.distances.add(distance)));
            scope.spawn(|_| self.ssim.push(source, copy));
            self.sted.iter_mut().for_each(|sted| sted.push(before.as_ref().map(Samples::values), now.values()));
        });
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
