//! The choices of a segment: which regions it has, and which PCA form each of them takes.

use std::sync::Arc;

use rayon::prelude::*;

use super::engine::{Engine, Stage};
use super::estimate::{self, Residuals};
use super::options::Settings;
use super::pca::{self, Components, Moments};
use super::reference::{Partition, Reference};
use super::reuse::Heading;
use super::segment::Job;
use super::{quantise, region};
use crate::backend::Window;
use crate::coding::basis::Basis;
use crate::coding::regions::Regions;
use crate::error::Result;

/// Regions must be estimated this much smaller, since the estimate misses the poorer prediction along their borders.
const REGION_MARGIN: f64 = 1.05;

/// A basis for each region, and the estimated bits of them all with their symbols.
struct Candidate {
    bases: Vec<Basis>,
    bits: f64,
}

/// Settles the regions, and a basis for each.
pub fn analyse(job: &Job, window: &mut dyn Window, engine: &mut Engine) -> Result<(Arc<Partition>, Vec<Basis>)> {
    let (settings, Reference { pose, graph, order, whole, .. }) = (engine.settings, job.reference);
    let settled = settled_partition(job, &settings);
    let regions = match &settled {
        Some(partition) => partition.regions.clone(),
        None => region::find(window, job.frames, job.reference, [job.size, job.precision.tolerance], &settings)?,
    };
    engine.timings.lap(Stage::Region);

    let members = regions.members(&regions.guests(graph), order.iter().copied());
    let moments = pca::moments(window, job.frames, job.precision.scale(), members)?;
    engine.timings.lap(Stage::Covariance);

    // New regions must beat the whole mesh, whose moments follow from theirs.
    let residuals = Residuals::sample(job.frames, job.precision.scale(), &whole.layout, order);
    let fit = |moments: &[Moments], regions| fit(job, moments, regions, &residuals, &settings);
    let contested = settled.is_none() && settings.is_bounded() && moments.len() > 1;
    let pooled = || fit(&[Moments { rows: order.len(), ..Moments::pool(&moments) }], &whole.regions);
    let (own, rival) = rayon::join(|| fit(&moments, &regions), || contested.then(pooled));
    let rival = rival.filter(|rival| rival.bits <= own.bits * REGION_MARGIN + 8.0 * regions.write().len() as f64);
    engine.timings.lap(Stage::Eigen);

    let bases = rival.unwrap_or(own).bases;
    for basis in &bases {
        let form = if basis.rotation.is_empty() { "joint" } else { "per-axis" };
        log::debug!("block: {form} PCA, {} components, {} of them wide", basis.components.len(), basis.wide);
    }
    let fresh = || if bases.len() == 1 { Arc::clone(whole) } else { Partition::new(pose, graph, regions) };
    let partition = settled.unwrap_or_else(fresh);
    engine.timings.lap(Stage::Region);
    Ok((partition, bases))
}

/// The partition to use without a search, if there is one.
fn settled_partition(job: &Job, settings: &Settings) -> Option<Arc<Partition>> {
    let reused =
        job.previous.filter(|(_, heading)| Heading::at_start(job.frames, &job.reference.order).continues(heading));
    // The paper leaves a window with no change of motion in one piece.
    let stays_whole = settings.regions == 1 || !(settings.is_bounded() || job.changed);
    reused.map(|(partition, _)| partition).or(stays_whole.then_some(&job.reference.whole)).cloned()
}

/// Gives each block the PCA form that is estimated to be smaller.
fn fit(job: &Job, moments: &[Moments], regions: &Regions, residuals: &Residuals, settings: &Settings) -> Candidate {
    let (shape, step) = (job.frames.shape, job.precision.step);
    let of_block = |(region, moments): (usize, &Moments)| {
        let sample =
            residuals.select(shape.dimensions(), |vertex| usize::from(regions.labels[vertex as usize]) == region);
        let rate = |mut components: Components| {
            if let Some(share) = settings.variance {
                components.keep_share(share, moments);
            }
            let basis = quantise::basis(moments, &components, step);
            let bits = estimate::bits(&basis, shape, moments.rows, &sample);
            (basis, bits)
        };
        let floor = quantise::floor(moments, step);
        let (joint, per_axis) =
            rayon::join(|| rate(moments.joint(floor)), || rate(moments.per_axis(shape.channels, floor)));
        std::cmp::min_by(joint, per_axis, |a, b| a.1.total_cmp(&b.1))
    };
    let (bases, bits): (Vec<Basis>, Vec<f64>) = moments.par_iter().enumerate().map(of_block).unzip();
    Candidate { bases, bits: bits.iter().sum() }
}
