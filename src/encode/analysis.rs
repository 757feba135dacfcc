//! The choices of a segment: its form, its regions, and each block's PCA form and knobs.

use std::sync::Arc;

use rayon::prelude::*;

use super::engine::{Stage, Timings};
use super::knobs::{KEEPS, Knob, Knobs};
use super::pca::{self, Moments};
use super::probe::Probe;
use super::reference::Partition;
use super::reuse::Heading;
use super::scope::Scope;
use super::segment::Job;
use super::trial::{Fit, Trial};
use super::{cloth, quantise, region};
use crate::backend::Window;
use crate::coding::regions::Regions;
use crate::error::Result;

/// A lesson slows the decoder, so it must save this share of a block's bytes.
const LESSON_PRICE: f64 = 0.008;

pub enum Choice {
    Pca(Vec<Fit>),
    Cloth(Knobs),
}

/// A partition, with what its blocks are tried on.
struct Candidate {
    partition: Arc<Partition>,
    blocks: Vec<(Probe, Moments)>,
}

pub fn analyse(job: &Job, window: &mut dyn Window, timings: &mut Timings) -> Result<(Arc<Partition>, Choice)> {
    let (scope, base) = (job.scope, &job.planned.cast.partition);
    let Some(block) = base.layout.blocks.first() else { return Ok((Arc::clone(base), Choice::Pca(Vec::new()))) };
    let probe = job.planned.cloth.then(|| Probe::new(&base.layout, block, &scope.reference.sample));
    let cloth = probe.map(|probe| cloth::tune(scope, &probe, scope.settings.sweeps));
    timings.lap(Stage::Choose);
    let pca = job.planned.pca.then(|| search(job, window, timings)).transpose()?;
    Ok(match (pca, cloth) {
        (Some((partition, fits, bits)), cloth) if cloth.is_none_or(|cloth| bits <= cloth.1) => {
            (partition, Choice::Pca(fits))
        }
        (_, cloth) => (Arc::clone(base), Choice::Cloth(cloth.map_or(Knobs::CLOTH, |cloth| cloth.0))),
    })
}

/// The best partition for PCA, its blocks' fits, and their bits.
fn search(job: &Job, window: &mut dyn Window, timings: &mut Timings) -> Result<(Arc<Partition>, Vec<Fit>, f64)> {
    let (scope, reference, settled) = (job.scope, job.scope.reference, settled_partition(job));
    let nested: Vec<Regions> = match &settled {
        Some(partition) => vec![partition.regions.clone()],
        None => region::find(scope, window, &job.planned.cast.partition.regions)?,
    };
    timings.lap(Stage::Region);

    // Each partition merges regions of the last, so its moments follow from the last one's.
    let members_of = |regions: &Regions| {
        let mut members = regions.members(&regions.guests(&reference.graph), reference.order.iter().copied());
        members.truncate(regions.count);
        members
    };
    let finest = &nested[nested.len() - 1];
    let moments = pca::moments(window, scope, members_of(finest))?;
    timings.lap(Stage::Covariance);

    let candidate = |regions: &Regions| {
        let known = settled.iter().chain([&job.planned.cast.partition]).find(|known| known.regions == *regions);
        let partition = known.cloned().unwrap_or_else(|| reference.partition(regions.clone()));
        let mut homes = vec![0; finest.count];
        let pairs = finest.labels.iter().zip(&regions.labels).filter(|(part, _)| (**part as usize) < finest.count);
        pairs.for_each(|(&part, &home)| homes[part as usize] = home as usize);
        let blocks = partition.layout.blocks.par_iter().enumerate().map(|(region, block)| {
            let parts = moments.iter().zip(&homes).filter(|(_, home)| **home == region).map(|(part, _)| part);
            let pooled = Moments::pool(&parts.collect::<Vec<_>>()).scaled_to(block.rows.len());
            (Probe::new(&partition.layout, block, &reference.sample), pooled)
        });
        Candidate { blocks: blocks.collect(), partition }
    };
    let slots: Vec<_> = nested.iter().map(|regions| std::cell::LazyCell::new(|| candidate(regions))).collect();
    let mut best: Option<(&Candidate, Vec<Trial>, f64)> = None;
    for candidate in slots.iter().map(|slot| &**slot) {
        let forms = candidate.blocks.par_iter().map(|(probe, moments)| best_form(scope, probe, moments));
        let (trials, bits): (Vec<Trial>, Vec<f64>) = forms.unzip();
        let bits = bits.iter().sum::<f64>() + 8.0 * candidate.partition.unwritten_bytes() as f64;
        log::debug!("{} regions: about {:.0} bytes", trials.len(), bits / 8.0);
        match &best {
            Some(best) if bits > best.2 * scope.settings.patience => break,
            Some(best) if bits > best.2 => {}
            _ => best = Some((candidate, trials, bits)),
        }
    }
    let (Candidate { partition, blocks }, trials, _) = best.expect("there is at least one partition");
    let tuned = (trials, blocks, &partition.layout.blocks).into_par_iter().map(|(trial, (probe, _), block)| {
        let sweeps = if probe.is_telling(block) { scope.settings.sweeps } else { 0 };
        let (knobs, bits) = Knobs::PCA.descend(scope.settings.top, sweeps, |knobs| {
            trial.bits(knobs) * (1.0 + LESSON_PRICE * knobs.lessons() as f64)
        });
        let fit = trial.fit(knobs);
        let form = if fit.basis.rotation.is_empty() { "joint" } else { "per-axis" };
        log::debug!(
            "block: {form} PCA, {} components, {knobs:?}, about {:.0} bytes",
            fit.predictor.components,
            bits / 8.0
        );
        (fit, bits)
    });
    let (fits, bits): (Vec<Fit>, Vec<f64>) = tuned.unzip();
    timings.lap(Stage::Choose);
    Ok((Arc::clone(partition), fits, bits.iter().sum()))
}

/// The partition to use without a search, if there is one.
fn settled_partition(job: &Job) -> Option<Arc<Partition>> {
    let (Scope { frames, reference, settings, .. }, base) = (job.scope, &job.planned.cast.partition);
    let same_bodies =
        |other: &Regions| (0..frames.shape.vertices as u32).all(|v| other.body(v) == base.regions.body(v));
    let continues = |heading| Heading::at_start(frames, &reference.order).continues(heading);
    let reused =
        job.previous.filter(|(old, heading)| settings.reuse && continues(heading) && same_bodies(&old.regions));
    // The paper leaves a window with no change of motion in one piece.
    let stays_whole = settings.regions == [1] || !(settings.is_bounded() || job.planned.changed);
    reused.map(|(partition, _)| partition).or(stays_whole.then_some(base)).cloned()
}

/// The PCA form that is smaller with the usual knobs, and its bits.
fn best_form<'a>(scope: Scope<'a>, probe: &'a Probe, moments: &'a Moments) -> (Trial<'a>, f64) {
    let (settings, usual) = (scope.settings, Knobs::PCA.capped(scope.settings.top));
    // A search may want more components than the usual knobs keep.
    let (finest, keep) =
        if settings.sweeps > 0 { (usual.with(Knob::Step, 2), KEEPS[0]) } else { (usual, usual.keep()) };
    let floor = quantise::floor(moments, scope.precision.step(finest), keep);
    let per_axis = settings.per_axis.then(|| moments.per_axis(scope.frames.shape.channels, floor));
    // Joint PCA has longer vectors, so it is not tried unless it has fewer.
    let most = per_axis.as_ref().map_or(usize::MAX, |found| found.pairs.len());
    let forms = per_axis.into_iter().chain(moments.joint(floor, most)).map(|mut components| {
        settings.variance.into_iter().for_each(|share| components.keep_share(share, moments));
        let trial = Trial::new(scope, probe, moments, components);
        let bits = trial.bits(usual);
        (trial, bits)
    });
    forms.min_by(|a, b| a.1.total_cmp(&b.1)).expect("joint PCA has no limit where per-axis PCA is off")
}
