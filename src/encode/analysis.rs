//! The choices of a segment: its form, its regions, and each block's PCA form and knobs.

use std::sync::Arc;

use rayon::prelude::*;

use super::cast::Cast;
use super::clock::{Clock, Stage};
use super::draft::Job;
use super::knobs::{KEEPS, Knob, Knobs};
use super::pca::{self, Components, Moments};
use super::probe::Probe;
use super::reference::Partition;
use super::reuse::Heading;
use super::scope::Scope;
use super::trial::{Fit, Trial};
use super::{cloth, quantise, region};
use crate::backend::Window;
use crate::coding::regions::Regions;
use crate::error::Result;

/// A lesson slows the decoder, so it must save this share of a block's bytes.
const LESSON_PRICE: f64 = 0.008;

/// A sample's estimate is a few percent off, so regions must win by as much.
const REGION_MARGIN: f64 = 1.04;

pub enum Choice {
    Pca(Vec<Fit>),
    Cloth(Knobs),
}

/// A partition, each of its blocks in the better PCA form, and their bits with the usual knobs.
struct Candidate<'a> {
    partition: Arc<Partition>,
    trials: Vec<Trial<'a>>,
    bits: f64,
}

/// A way to code the segment, and its bits.
struct Offer {
    partition: Arc<Partition>,
    choice: Choice,
    bits: f64,
}

pub fn analyse(job: &Job, window: &mut dyn Window, clock: &mut Clock) -> Result<(Arc<Partition>, Choice)> {
    let (scope, Cast { partition: base, sample, .. }) = (job.scope, &*job.planned.cast);
    let mut offers = Vec::new();
    if let Some(block) = base.layout.blocks.first() {
        if job.planned.pca {
            offers.par_extend(finalists(job, window, clock)?.into_par_iter().map(|candidate| candidate.tune(scope)));
        }
        if job.planned.cloth {
            let (knobs, bits) = cloth::tune(scope, &Probe::new(&base.layout, block, sample), scope.settings.sweeps);
            offers.push(Offer { partition: Arc::clone(base), choice: Choice::Cloth(knobs), bits });
        }
    }
    clock.lap(Stage::Choose);
    // Without a region there are only bodies, and nothing to choose.
    let best = offers.into_iter().min_by(|a, b| a.bits.total_cmp(&b.bits));
    Ok(best.map_or((Arc::clone(base), Choice::Pca(Vec::new())), |best| (best.partition, best.choice)))
}

/// The best partition for PCA, and the coarsest if it is close: a large block gains more from its knobs.
fn finalists<'a>(job: &Job<'a>, window: &mut dyn Window, clock: &mut Clock) -> Result<Vec<Candidate<'a>>> {
    let (Scope { reference, settings, .. }, base) = (job.scope, &job.planned.cast.partition);
    let settled = settled_partition(job);
    let nested: Vec<Regions> = match &settled {
        Some(partition) => vec![partition.regions.clone()],
        None => region::find(job.scope, window, &base.regions)?,
    };
    clock.lap(Stage::Region);

    let finest = &nested[nested.len() - 1];
    let members = finest.members(&finest.guests(&reference.graph), reference.order.iter().copied());
    let moments = pca::moments(window, job.scope, &members[..finest.count], settings.sampled_every)?;
    clock.lap(Stage::Covariance);

    let candidate = |regions: &Regions| {
        let known = settled.iter().chain([base]).find(|known| known.regions == *regions).cloned();
        Candidate::new(job, known.unwrap_or_else(|| reference.partition(regions.clone())), finest, &moments)
    };
    // The first two are needed whatever they cost.
    let (sure, rest) = nested.split_at(nested.len().min(2));
    let mut kept: Vec<Candidate> = Vec::new();
    for candidate in sure.par_iter().map(candidate).collect::<Vec<_>>().into_iter().chain(rest.iter().map(candidate)) {
        log::debug!("{} regions: about {:.0} bytes", candidate.partition.regions.count, candidate.bits / 8.0);
        let best = kept.last().map_or(f64::INFINITY, |best| best.bits);
        if candidate.bits > best * settings.patience {
            break;
        } else if kept.is_empty() || candidate.bits < best {
            kept.truncate(1);
            kept.retain(|coarsest| {
                coarsest.partition.regions.count == 1 && coarsest.bits < candidate.bits * settings.doubt
            });
            kept.push(candidate);
        }
    }
    Ok(kept)
}

impl<'a> Candidate<'a> {
    /// The partition merges regions of the `finest`, so its moments follow from theirs.
    fn new(job: &Job<'a>, partition: Arc<Partition>, finest: &Regions, moments: &[Moments]) -> Self {
        let mut homes = vec![0; finest.count + finest.bodies];
        finest
            .labels
            .iter()
            .zip(&partition.regions.labels)
            .for_each(|(&part, &home)| homes[part as usize] = home as usize);
        let blocks = partition.layout.blocks.par_iter().enumerate().map(|(region, block)| {
            let parts = moments.iter().zip(&homes).filter(|(_, home)| **home == region).map(|(part, _)| part);
            let pooled = Moments::pool(&parts.collect::<Vec<_>>()).scaled_to(block.rows.len());
            best_form(job.scope, &Probe::new(&partition.layout, block, &job.planned.cast.sample).into(), &pooled.into())
        });
        let (trials, bits): (_, Vec<f64>) = blocks.unzip();
        Self { bits: bits.iter().sum::<f64>() + 8.0 * partition.unwritten_bytes() as f64, partition, trials }
    }

    /// Gives each block its own knobs.
    fn tune(self, scope: Scope) -> Offer {
        let tuned = self.trials.par_iter().map(|trial| {
            let sweeps = if trial.probe.is_telling { scope.settings.sweeps } else { 0 };
            let priced = |knobs: Knobs| trial.bits(knobs) * (1.0 + LESSON_PRICE * knobs.lessons() as f64);
            let (knobs, bits) = Knobs::PCA.descend(scope.settings.top, sweeps, priced);
            let fit = trial.fit(knobs);
            let (form, count) =
                (if fit.basis.rotation.is_empty() { "joint" } else { "per-axis" }, fit.predictor.components);
            log::debug!("block: {form} PCA, {count} components, {knobs}: about {:.0} bytes", bits / 8.0);
            (fit, bits)
        });
        let (fits, bits): (_, Vec<f64>) = tuned.unzip();
        let bits = bits.iter().sum::<f64>() + 8.0 * self.partition.unwritten_bytes() as f64;
        let is_sampled = self.trials.iter().flat_map(|trial| &trial.probe.weights).any(|&weight| weight > 1.0);
        let margin = if is_sampled && self.trials.len() > 1 { REGION_MARGIN } else { 1.0 };
        Offer { partition: self.partition, choice: Choice::Pca(fits), bits: bits * margin }
    }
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
fn best_form<'a>(scope: Scope<'a>, probe: &Arc<Probe>, moments: &Arc<Moments>) -> (Trial<'a>, f64) {
    let (settings, usual) = (scope.settings, Knobs::PCA.capped(scope.settings.top));
    // A search may want more components than the usual knobs keep.
    let (finest, keep) =
        if settings.sweeps > 0 { (usual.with(Knob::Step, 2), KEEPS[0]) } else { (usual, usual.keep()) };
    let floor = quantise::floor(moments, scope.precision.step(finest), keep);
    let per_axis = settings.per_axis.then(|| moments.per_axis(scope.frames.shape.channels, floor));
    // Joint PCA has longer vectors, so it is not tried unless it has fewer.
    let most = per_axis.as_ref().map_or(usize::MAX, |found| found.pairs.len());
    let rate = |mut components: Components| {
        settings.variance.into_iter().for_each(|share| components.keep_share(share, moments));
        let trial = Trial::new(scope, Arc::clone(probe), Arc::clone(moments), components);
        let bits = trial.bits(usual);
        (trial, bits)
    };
    let (per_axis, joint) = rayon::join(|| per_axis.map(rate), || moments.joint(floor, most).map(rate));
    let best = per_axis.into_iter().chain(joint).min_by(|a, b| a.1.total_cmp(&b.1));
    best.expect("joint PCA has no limit where per-axis PCA is off")
}
