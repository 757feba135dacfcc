//! The choices of a segment: its mode, its regions, and each block's form of PCA and parameters.
//!
//! Of a mesh that is cut in space, only the *lead* submesh searches widely. The others start from what it found.

use std::sync::Arc;

use rayon::prelude::*;

use super::params::{Descent, Params, descend};
use super::rigid::Rigid;
use super::training::SeparateTraining;
use super::trials::{self, Decomposed, Fit, Trials};
use crate::backend::probe::Probe;
use crate::backend::{Loaded, Moments};
use crate::coding::regions::Regions;
use crate::encode::analyse::pca::{self, Components};
use crate::encode::analyse::reference::Partition;
use crate::encode::analyse::reuse::Heading;
use crate::encode::analyse::scope::Scope;
use crate::encode::analyse::{basis, regions};
use crate::encode::clock::{Clock, Stage};
use crate::encode::options::Settings;
use crate::error::Result;

/// RLS slows the decoder, so each sixteen components of training must save this share of a block's bytes.
const TRAINING_PRICE: f64 = 0.008;
/// A sample's estimate is a few percent off, so regions must win by as much.
const REGION_MARGIN: f64 = 1.04;
/// A follower's covariance sums one in this many of its rows.
const FOLLOWER_SAMPLING: usize = 4;
/// A follower of a lead in the cloth mode is cloth too if a row of it takes this share of the lead's bits.
const ALIKE: f64 = 0.5;

/// How a segment's regions are modelled.
pub enum Mode {
    /// One for each block.
    Pca(Vec<Fit>),
    Cloth(Params),
}

/// All that a search decides for a segment.
pub struct Choice {
    pub rigid: Arc<Rigid>,
    pub partition: Arc<Partition>,
    pub mode: Mode,
}

/// What a search is to try.
#[derive(Clone)]
pub struct Brief {
    /// Where the parameters of each mode start, if it is tried.
    pca: Option<Params>,
    cloth: Option<Params>,
    /// PCA is left out once the cloth mode takes this many bits for a row.
    wrinkled: f64,
    /// The numbers of regions, ascending.
    regions: Vec<usize>,
    sweeps: usize,
    sampled_every: usize,
}

/// A search and all that it needs.
#[derive(Clone, Copy)]
pub struct Searcher<'a> {
    pub scope: Scope<'a>,
    pub loaded: &'a dyn Loaded,
    pub rigid: &'a Arc<Rigid>,
    /// The regions of the segment before, and where its vertices were going at its end.
    pub previous: Option<&'a (Arc<Partition>, Heading)>,
}

/// A partition, with each of its blocks in the better form of PCA.
struct Candidate<'a> {
    partition: Arc<Partition>,
    trials: Arc<Trials<'a>>,
    /// For each block, its number among the trials' and its bits with the starting parameters.
    blocks: Vec<(usize, f64)>,
    bits: f64,
}

/// A way to code the segment.
struct Offer {
    partition: Arc<Partition>,
    mode: Mode,
    /// Those for followers: of the block with the most bits, but with the finest step of any.
    params: Params,
    bits: f64,
}

impl Brief {
    /// The whole search, in the modes that are worth one. `changed` says that the motion changes at the segment's end.
    pub fn lead(settings: &Settings, pca: bool, cloth: bool, changed: bool) -> Self {
        // The paper leaves a window with no change of motion in one piece.
        let may_divide = settings.is_bounded() || changed;
        Self {
            pca: pca.then_some(Params::PCA.capped(settings.highest)),
            cloth: cloth.then_some(Params::CLOTH.capped(settings.highest)),
            wrinkled: f64::INFINITY,
            regions: if may_divide { settings.regions.into() } else { vec![1] },
            sweeps: settings.sweeps,
            sampled_every: settings.sampled_every,
        }
    }

    /// Whether the cloth mode is to be tried.
    pub fn tries_cloth(&self) -> bool {
        self.cloth.is_some()
    }

    /// The same without the cloth mode.
    pub fn without_cloth(self) -> Self {
        Self { cloth: None, ..self }
    }
}

impl<'a> Searcher<'a> {
    /// The best choice within a brief, and the brief for the submeshes that follow this one.
    pub fn choose(self, brief: &Brief, clock: &mut Clock) -> Result<(Choice, Brief)> {
        let base = &self.rigid.partition;
        let rigid = Arc::clone(self.rigid);
        let usual = Params::PCA.capped(self.scope.settings.highest);
        let Some(block) = base.layout.blocks.first() else {
            // With only bodies there is nothing to choose, and nothing to pass on.
            let choice = Choice { rigid, partition: Arc::clone(base), mode: Mode::Pca(Vec::new()) };
            return Ok((choice, Brief { pca: Some(usual), ..brief.clone() }));
        };
        let rows = block.rows.len() as f64;

        let cloth_start = brief.cloth.filter(|_| trials::may_be_cloth(self.scope));
        let cloth = cloth_start.map(|start| self.tune_cloth(start, brief.sweeps)).transpose()?;
        clock.lap(Stage::Choose);
        let is_wrinkled =
            cloth.as_ref().is_some_and(|cloth| brief.pca.is_none() || cloth.bits >= brief.wrinkled * rows);
        let mut pca = None;
        if !is_wrinkled {
            let start = brief.pca.unwrap_or(usual);
            let finalists = self.finalists(brief, start, clock)?;
            let tuned = finalists.into_par_iter().map(|candidate| candidate.tune(self.scope, start, brief.sweeps));
            pca = tuned.collect::<Result<Vec<_>>>()?.into_iter().min_by(|a, b| a.bits.total_cmp(&b.bits));
            clock.lap(Stage::Choose);
        }

        let mut followers = Brief {
            pca: Some(pca.as_ref().map_or(usual, |offer| offer.params)),
            cloth: cloth.as_ref().map(|offer| offer.params),
            wrinkled: f64::INFINITY,
            regions: vec![pca.as_ref().map_or(1, |offer| offer.partition.regions.count)],
            sweeps: 0,
            sampled_every: brief.sampled_every.max(FOLLOWER_SAMPLING),
        };
        let best = pca.into_iter().chain(cloth).min_by(|a, b| a.bits.total_cmp(&b.bits));
        let Offer { partition, mode, bits, .. } = best.expect("PCA is tried unless the cloth mode is");
        if matches!(mode, Mode::Cloth(_)) {
            followers.wrinkled = ALIKE * bits / rows;
        }
        Ok((Choice { rigid, partition, mode }, followers))
    }

    fn tune_cloth(self, start: Params, sweeps: usize) -> Result<Offer> {
        let partition = Arc::clone(&self.rigid.partition);
        let probe = Arc::new(Probe::new(&partition.layout, &partition.layout.blocks[0], &self.rigid.sample));
        let highest = Params { training: 0, threshold: 0, ..self.scope.settings.highest };
        let estimate = |wanted: &[(usize, Params)]| {
            let wanted: Vec<_> = wanted.iter().map(|&(_, params)| (self.scope, params)).collect();
            trials::cloth_bits(self.loaded, &probe, &wanted)
        };
        let (params, bits) = descend(vec![Descent::new(start, None, sweeps)], highest, estimate)?[0];
        log::debug!("block: cloth, {params}: about {:.0} bytes", bits / 8.0);
        Ok(Offer { partition, mode: Mode::Cloth(params), params, bits })
    }

    /// The best partition for PCA, and the coarsest if it is close: a large block gains more from its parameters.
    fn finalists(self, brief: &Brief, start: Params, clock: &mut Clock) -> Result<Vec<Candidate<'a>>> {
        let Scope { reference, settings, .. } = self.scope;
        let base = &self.rigid.partition;
        let settled = self.reused_partition().or((brief.regions == [1]).then_some(base));
        let nested = match settled {
            Some(partition) => vec![partition.regions.clone()],
            None => regions::find(self.scope, self.loaded, &base.regions, &brief.regions)?,
        };
        clock.lap(Stage::Region);

        let finest = &nested[nested.len() - 1];
        let members = finest.members(&finest.guests(&reference.graph), reference.order.iter().copied());
        let moments = pca::moments(self.loaded, self.scope, &members[..finest.count], brief.sampled_every)?;
        clock.lap(Stage::Covariance);

        let partition = |regions: &Regions| {
            let known = settled.into_iter().chain([base]).find(|known| known.regions == *regions);
            known.cloned().unwrap_or_else(|| reference.partition(regions.clone()))
        };
        // The first two are needed whatever they cost, so they share a batch.
        let (sure, rest) = nested.split_at(nested.len().min(2));
        let mut kept: Vec<Candidate> = Vec::new();
        'search: for batch in [sure].into_iter().chain(rest.chunks(1)) {
            let mut partitions: Vec<_> = batch.par_iter().map(partition).collect();
            // Overlaps add rows, for which a large job may have no room.
            partitions.retain(|partition| self.scope.has_room_for(partition.layout.rows.len()));
            if partitions.is_empty() && kept.is_empty() {
                partitions.push(Arc::clone(base));
            }
            for candidate in self.candidates(partitions, finest, &moments, start, brief.sweeps)? {
                log::debug!("{} regions: about {:.0} bytes", candidate.partition.regions.count, candidate.bits / 8.0);
                let best = kept.last().map_or(f64::INFINITY, |best| best.bits);
                if candidate.bits > best * settings.patience {
                    break 'search;
                }
                if kept.is_empty() || candidate.bits < best {
                    kept.truncate(1);
                    kept.retain(|it| it.partition.regions.count == 1 && it.bits < candidate.bits * settings.margin);
                    kept.push(candidate);
                }
            }
        }
        Ok(kept)
    }

    /// That of the segment before, if the motion goes on alike and the bodies are the same.
    fn reused_partition(self) -> Option<&'a Arc<Partition>> {
        let Scope { frames, reference, settings, .. } = self.scope;
        let (partition, heading) = self.previous.filter(|_| settings.reuse)?;
        let base = &self.rigid.partition.regions;
        let is_reused = Heading::at_start(frames, &reference.order).continues(heading)
            && (0..frames.shape.vertices as u32).all(|vertex| partition.regions.body(vertex) == base.body(vertex))
            && self.scope.has_room_for(partition.layout.rows.len());
        is_reused.then_some(partition)
    }

    /// Tries each block of each partition in both forms. They merge regions of the `finest`, whose moments these are.
    fn candidates(
        self,
        partitions: Vec<Arc<Partition>>,
        finest: &Regions,
        moments: &[Moments],
        start: Params,
        sweeps: usize,
    ) -> Result<Vec<Candidate<'a>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let decompose = |(owner, partition): (usize, &Arc<Partition>)| {
            let mut merged_into = vec![0; finest.count + finest.bodies];
            for (&fine, &coarse) in finest.labels.iter().zip(&partition.regions.labels) {
                merged_into[fine as usize] = coarse as usize;
            }
            let blocks = partition.layout.blocks.par_iter().enumerate().flat_map_iter(|(region, block)| {
                let parts = moments.iter().zip(&merged_into).filter(|(_, into)| **into == region).map(|(part, _)| part);
                let pooled = Moments::pool(&parts.collect::<Vec<_>>()).scaled_to(block.rows.len());
                let probe = Probe::new(&partition.layout, block, &self.rigid.sample);
                forms(self.scope, probe, pooled, start, sweeps).into_iter().map(move |form| ((owner, region), form))
            });
            blocks.collect::<Vec<_>>()
        };
        let (owners, forms): (Vec<_>, Vec<_>) = partitions.par_iter().enumerate().flat_map_iter(decompose).unzip();
        let trials = Arc::new(Trials::new(self.loaded, forms)?);
        let bits = trials.bits(&Vec::from_iter((0..owners.len()).map(|form| (form, start))))?;

        let candidate = |(owner, partition): (usize, Arc<Partition>)| {
            let better_form = |region: usize| {
                let forms = (0..owners.len()).filter(|&form| owners[form] == (owner, region));
                let best = forms.map(|form| (form, bits[form])).min_by(|a, b| a.1.total_cmp(&b.1));
                best.expect("joint PCA has no limit where per-axis PCA is off")
            };
            let blocks: Vec<_> = (0..partition.layout.blocks.len()).map(better_form).collect();
            let bits = blocks.iter().map(|block| block.1).sum::<f64>() + partition.unwritten_bits();
            Candidate { partition, trials: Arc::clone(&trials), blocks, bits }
        };
        Ok(partitions.into_iter().enumerate().map(candidate).collect())
    }
}

/// A block in each form of PCA that is worth a trial.
fn forms(scope: Scope<'_>, probe: Probe, moments: Moments, start: Params, sweeps: usize) -> Vec<Decomposed<'_>> {
    let settings = scope.settings;
    // A search may want more components than it starts with.
    let finest = if sweeps > 0 { Params { step: 2, threshold: 0, ..start } } else { start };
    let floor = basis::floor(&moments, scope.precision.step(finest), finest.threshold());
    let per_axis = settings.per_axis.then(|| moments.per_axis(scope.frames.shape.channels, floor));
    // Joint PCA has longer vectors, so it is not tried unless it has fewer.
    let joint = moments.joint(floor, per_axis.as_ref().map_or(usize::MAX, |found| found.pairs.len()));

    let probe = Arc::new(probe);
    let moments = Arc::new(moments);
    let form = |mut components: Components| {
        if let Some(share) = settings.variance {
            components.keep_share(share, &moments);
        }
        Decomposed { scope, probe: Arc::clone(&probe), moments: Arc::clone(&moments), components }
    };
    per_axis.into_iter().chain(joint).map(form).collect()
}

impl Candidate<'_> {
    /// Gives each block its own parameters.
    fn tune(self, scope: Scope, start: Params, sweeps: usize) -> Result<Offer> {
        let priced = |bits: f64, params: Params| bits * (1.0 + TRAINING_PRICE * params.training() as f64);
        let probe = |form: usize| &self.trials.blocks[form].probe;
        let search = |&(form, bits): &(usize, f64)| {
            Descent::new(start, Some(priced(bits, start)), if probe(form).is_telling { sweeps } else { 0 })
        };
        let exact = |wanted: &[(usize, Params)]| {
            self.trials.bits(&Vec::from_iter(wanted.iter().map(|&(block, params)| (self.blocks[block].0, params))))
        };
        let separate = SeparateTraining::new(start, self.blocks.iter().map(|&(_, bits)| bits));
        let estimate = |wanted: &[(usize, Params)]| {
            let bits = if sweeps > 1 { exact(wanted)? } else { separate.bits(wanted, exact)? };
            Ok(bits.into_iter().zip(wanted).map(|(bits, trial)| priced(bits, trial.1)).collect())
        };
        let tuned = descend(self.blocks.iter().map(search).collect(), scope.settings.highest, estimate)?;

        let fit = |(&(form, _), &(params, bits)): (&(usize, f64), &(Params, f64))| {
            let fit = self.trials.fit(form, params);
            let name = if fit.basis.rotation.is_empty() { "joint" } else { "per-axis" };
            let count = fit.predictor.components;
            log::debug!("block: {name} PCA, {count} components, {params}: about {:.0} bytes", bits / 8.0);
            fit
        };
        let fits = self.blocks.iter().zip(&tuned).map(fit).collect();
        let is_sampled = self.blocks.iter().flat_map(|&(form, _)| &probe(form).weights).any(|&weight| weight > 1.0);
        let margin = if is_sampled && self.blocks.len() > 1 { REGION_MARGIN } else { 1.0 };
        // A step that is too coarse for a follower costs far more than one that is too fine.
        let dearest = tuned.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(start, |dearest| dearest.0);
        let step = tuned.iter().map(|(params, _)| params.step).fold(dearest.step, usize::min);
        Ok(Offer {
            mode: Mode::Pca(fits),
            params: Params { step, ..dearest },
            bits: (tuned.iter().map(|block| block.1).sum::<f64>() + self.partition.unwritten_bits()) * margin,
            partition: self.partition,
        })
    }
}
