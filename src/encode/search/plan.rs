//! The plan for a window: which vertices are rigid bodies, where its segments end, and which modes each should try.
//!
//! A run of frames is split, at its middle or where MMD proposes, for as long as the halves are estimated smaller.
//! One covariance serves all the candidates, since a shorter run's is a square of it.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::choice::Brief;
use super::params::Params;
use super::rigid::Rigid;
use super::trials::{self, Decomposed, Trials};
use crate::backend::probe::Probe;
use crate::backend::{Loaded, Moments};
use crate::encode::analyse::mmd::Scores;
use crate::encode::analyse::scope::Scope;
use crate::encode::analyse::{basis, bodies, pca};
use crate::encode::clock::{Clock, Stage};
use crate::encode::options::Cutting;
use crate::encode::segment::lossless;
use crate::error::Result;
use crate::format::cuts::OVERLAP;

/// No segment is split into a shorter one than this.
const SHORTEST: usize = 12;
/// What a cut costs besides: a segment's framing and tables, and the anchor of a body's vertex that is at rest.
const SEGMENT_BITS: f64 = 4000.0;
const ANCHOR_BITS: f64 = 2.0;
/// Below this many bits per sample the surface is too smooth for the cloth mode to win.
const WRINKLED: f64 = 0.7;
/// A run that is mostly smooth may still have a wrinkled half, unless cloth takes this many times the bits of PCA.
const SMOOTH: f64 = 1.5;
/// A plan does without RLS, which would take most of its time. That usually leaves this share of the bits.
const TRAINED_SHARE: f64 = 0.96;

/// One segment to come.
#[derive(Clone)]
pub struct Planned {
    pub frames: usize,
    pub brief: Brief,
    pub rigid: Arc<Rigid>,
}

/// The estimated bits of a run of frames: of its region in each mode, and of all else.
#[derive(Clone)]
struct Estimate {
    frames: Range<usize>,
    pca: f64,
    cloth: f64,
    rest: f64,
}

impl Estimate {
    fn bits(&self) -> f64 {
        self.pca.min(self.cloth) + self.rest
    }
}

fn total(runs: &[Estimate]) -> f64 {
    runs.iter().map(Estimate::bits).sum()
}

/// At least one segment from the front of a window. Frames after them need a plan of their own.
pub fn plan(scope: Scope, loaded: &dyn Loaded, clock: &mut Clock) -> Result<Vec<Planned>> {
    let settings = scope.settings;
    let scores = Scores::new(scope, loaded)?;
    clock.lap(Stage::Cut);

    let change = scores.change().filter(|_| settings.cutting == Cutting::AtChanges);
    // The frame of the change is the later of the two that both segments hold.
    let up_to_change = 0..change.map_or(scope.frames.shape.frames, |frame| frame + 1);
    if !settings.estimates {
        let brief = Brief::lead(settings, true, true, change.is_some());
        let rigid = Rigid::by_rule(scope.part(up_to_change.clone()), None);
        clock.lap(Stage::Plan);
        return Ok(vec![Planned { frames: up_to_change.end, brief, rigid }]);
    }

    let mut with_bodies = Rigid::with_bodies(scope);
    // The pose of a lone frame holds all of it already, so no region could take fewer bytes than its bodies.
    let is_lone = scope.frames.shape.frames == 1;
    if let Some(rigid) = with_bodies.take_if(|rigid| is_lone && rigid.partition.layout.blocks.is_empty()) {
        clock.lap(Stage::Plan);
        return Ok(vec![Planned {
            frames: 1,
            brief: Brief::lead(settings, true, false, false),
            rigid: Arc::new(rigid),
        }]);
    }

    let (planner, whole) = Planner::best(scope, loaded, with_bodies)?;
    let (rigid, runs) = match settings.cutting {
        Cutting::AtChanges => (planner.rigid, vec![Estimate { frames: up_to_change, ..whole }]),
        Cutting::ByBytes => planner.cut_by_bytes(whole, &scores)?,
    };
    clock.lap(Stage::Plan);

    let planned = |Estimate { frames, pca, cloth, .. }: Estimate| {
        log::debug!("frames {frames:?}: about {:.0} bytes as PCA, {:.0} as cloth", pca / 8.0, cloth / 8.0);
        let brief =
            Brief::lead(settings, pca <= cloth * settings.margin, cloth < pca * settings.margin, change.is_some());
        // Without an overlap, the segment before has taken the shared frames.
        let taken = if settings.overlaps || frames.start == 0 { 0 } else { OVERLAP };
        Planned { frames: frames.len() - taken, brief, rigid: Arc::clone(&rigid) }
    };
    Ok(runs.into_iter().map(planned).collect())
}

/// Estimates runs of a window's frames, for one rigid partition.
struct Planner<'a> {
    scope: Scope<'a>,
    loaded: &'a dyn Loaded,
    rigid: Arc<Rigid>,
    /// Those of the one region, if there is one and anything to choose for it.
    region: Option<(Arc<Probe>, Moments)>,
}

impl<'a> Planner<'a> {
    fn new(scope: Scope<'a>, loaded: &'a dyn Loaded, rigid: Rigid) -> Result<Self> {
        let layout = &rigid.partition.layout;
        let mut region = None;
        if let Some(block) = layout.blocks.first().filter(|_| scope.settings.is_bounded()) {
            let probe = Probe::new(layout, block, &rigid.sample);
            // The real basis will fit the probe's vertices, so this one must too; others would add little.
            let moments = pca::moments(loaded, scope, std::slice::from_ref(&probe.layout.vertices), 1)?.remove(0);
            region = Some((Arc::new(probe), moments.scaled_to(block.rows.len())));
        }
        Ok(Self { scope, loaded, rigid: Arc::new(rigid), region })
    }

    /// Without bodies or with those of a `rival`, whichever is smaller for the whole window, and that estimate.
    fn best(scope: Scope<'a>, loaded: &'a dyn Loaded, rival: Option<Rigid>) -> Result<(Self, Estimate)> {
        let try_with = |rigid: Rigid| -> Result<(Self, Estimate)> {
            let planner = Self::new(scope, loaded, rigid)?;
            let whole = planner.estimate(&[(0..scope.frames.shape.frames, true)])?.remove(0);
            log::debug!("{} bodies: about {:.0} bytes", planner.rigid.bodies.len(), whole.bits() / 8.0);
            Ok((planner, whole))
        };
        let plain = try_with(Rigid::without_bodies(scope))?;
        let rival = rival.map(try_with).transpose()?;
        Ok(rival.filter(|rival| rival.1.bits() < plain.1.bits()).unwrap_or(plain))
    }

    /// The runs that take the fewest bits, and their rigid partition.
    fn cut_by_bytes(self, whole: Estimate, scores: &Scores) -> Result<(Arc<Rigid>, Vec<Estimate>)> {
        let mut runs = self.split(vec![whole.clone()], scores)?.concat();
        // Frames that will be stored without loss gain nothing by a cut.
        if runs.len() > 1 && 8.0 * lossless::estimated_bytes(self.scope.frames) < total(&runs) {
            runs = vec![whole];
        }
        Ok(self.around_steady_run(total(&runs))?.unwrap_or((self.rigid, runs)))
    }

    /// Estimates runs of frames in one batch. Each comes with whether to try the cloth mode.
    fn estimate(&self, runs: &[(Range<usize>, bool)]) -> Result<Vec<Estimate>> {
        let without_region = |(frames, _): &(Range<usize>, bool)| Estimate {
            frames: frames.clone(),
            pca: 0.0,
            cloth: f64::INFINITY,
            rest: self.rest_bits(frames),
        };
        let mut estimates: Vec<_> = runs.par_iter().map(without_region).collect();
        let Some((probe, moments)) = self.region.as_ref().filter(|_| !runs.is_empty()) else { return Ok(estimates) };

        let Scope { settings, precision, .. } = self.scope;
        let channels = self.scope.frames.shape.channels;
        let params = Params { training: 0, ..Params::PCA }.capped(settings.highest);
        let decompose = |(frames, _): &(Range<usize>, bool)| {
            let moments = moments.part(channels * frames.start..channels * frames.end);
            let floor = basis::floor(&moments, precision.step(params), params.threshold());
            let joint = if settings.per_axis { None } else { moments.joint(floor, usize::MAX) };
            let components = joint.unwrap_or_else(|| moments.per_axis(channels, floor));
            let scope = self.scope.part(frames.clone());
            Decomposed { scope, probe: Arc::clone(probe), moments: Arc::new(moments), components }
        };
        let trained_share = if settings.highest.training > 0 { TRAINED_SHARE } else { 1.0 };
        let trials = Trials::new(self.loaded, runs.par_iter().map(decompose).collect())?;
        let bits = trials.bits(&Vec::from_iter((0..runs.len()).map(|run| (run, params))))?;
        estimates.iter_mut().zip(bits).for_each(|(estimate, bits)| estimate.pca = trained_share * bits);

        let is_wrinkled = |run: usize| estimates[run].pca > WRINKLED * (moments.rows * runs[run].0.len()) as f64;
        let tries_cloth = |&run: &usize| runs[run].1 && trials::may_be_cloth(self.scope) && is_wrinkled(run);
        let wrinkled: Vec<usize> = (0..runs.len()).filter(tries_cloth).collect();
        let as_cloth = |&run: &usize| (trials.blocks[run].scope, Params::CLOTH.capped(settings.highest));
        let bits = trials::cloth_bits(self.loaded, probe, &Vec::from_iter(wrinkled.iter().map(as_cloth)))?;
        wrinkled.into_iter().zip(bits).for_each(|(run, bits)| estimates[run].cloth = bits);
        Ok(estimates)
    }

    /// The bodies' motion, and what it takes to open a segment.
    fn rest_bits(&self, frames: &Range<usize>) -> f64 {
        let Rigid { bodies, partition, .. } = &*self.rigid;
        let mut motion = Vec::new();
        bodies::write(self.scope.part(frames.clone()), bodies, &partition.layout, &mut motion);
        let anchors = ANCHOR_BITS * bodies.iter().map(|body| body.vertices.len()).sum::<usize>() as f64;
        let opening = if frames.start == 0 { partition.unwritten_bits() } else { SEGMENT_BITS + anchors };
        8.0 * motion.len() as f64 + opening
    }

    /// For each run, the best runs that splitting it finds. All the halves at one depth are one batch.
    fn split(&self, runs: Vec<Estimate>, scores: &Scores) -> Result<Vec<Vec<Estimate>>> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let mut wanted = Vec::new();
        let mut owners = Vec::new();
        for (number, run) in runs.iter().enumerate() {
            let Range { start, end } = run.frames;
            let allowed = start + SHORTEST..end.saturating_sub(SHORTEST);
            let middle = Some(start.midpoint(end)).filter(|middle| allowed.contains(middle));
            let tries_cloth = run.cloth < SMOOTH * run.pca || run.cloth.is_infinite() && start == 0;
            for cut in scores.proposal(allowed).into_iter().chain(middle) {
                wanted.extend([(start..cut + 1, tries_cloth), (cut + 1 - OVERLAP..end, tries_cloth)]);
                owners.push(number);
            }
        }
        let halves = self.estimate(&wanted)?;

        let promising_halves = |(number, run): (usize, &Estimate)| {
            let own = halves.chunks(2).zip(&owners).filter(|(_, owner)| **owner == number).map(|(pair, _)| pair);
            let best = own.min_by(|a, b| total(a).total_cmp(&total(b)));
            best.filter(|best| total(best) < run.bits() * self.scope.settings.patience).unwrap_or_default()
        };
        let promising: Vec<&[Estimate]> = runs.iter().enumerate().map(promising_halves).collect();
        let mut deeper = self.split(promising.concat(), scores)?.into_iter();
        let settle = |(run, halves): (Estimate, &[Estimate])| {
            let parts: Vec<Estimate> = deeper.by_ref().take(halves.len()).flatten().collect();
            if !parts.is_empty() && total(&parts) < run.bits() { parts } else { vec![run] }
        };
        Ok(runs.into_iter().zip(promising).map(settle).collect())
    }

    /// Pieces may be rigid for only a part of the window. If cutting that out takes fewer `bits`, this gives the first
    /// run with its rigid partition.
    fn around_steady_run(&self, bits: f64) -> Result<Option<(Arc<Rigid>, Vec<Estimate>)>> {
        let frames = self.scope.frames.shape.frames;
        let steady = self.scope.reference.pieces.as_ref().and_then(|pieces| pieces.steadiest(self.scope.frames.values));
        let Some(steady) = steady.filter(|run| (SHORTEST..frames).contains(&run.len())) else { return Ok(None) };
        let Some(rigid) = Rigid::with_bodies(self.scope.part(steady.clone())) else { return Ok(None) };

        let rival = Planner::new(self.scope, self.loaded, rigid)?;
        let within = rival.estimate(&[(steady.clone(), true)])?;
        let before = (steady.start > 0).then(|| (0..steady.start + OVERLAP, true));
        let after = (steady.end < frames).then(|| (steady.end - OVERLAP..frames, true));
        let mut around = self.estimate(&Vec::from_iter(before.into_iter().chain(after)))?;
        if total(&within) + total(&around) >= bits {
            return Ok(None);
        }
        around.truncate(1);
        Ok(Some(if steady.start > 0 { (Arc::clone(&self.rigid), around) } else { (rival.rigid, within) }))
    }
}
