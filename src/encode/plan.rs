//! The plan for a window: which vertices are rigid bodies, where its segments end, and which forms each should try.
//!
//! A run of frames is split, at its middle or where MMD proposes, for as long as the halves are estimated smaller.
//! One covariance serves all the candidates, since a shorter run's is a square of it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::cut::Scores;
use super::engine::{Stage, Timings};
use super::knobs::Knobs;
use super::options::Cutting;
use super::pca::{self, Moments};
use super::probe::Probe;
use super::reference::Partition;
use super::rigid::{self, Body};
use super::sample::Sample;
use super::scope::Scope;
use super::trial::Trial;
use super::{cloth, quantise};
use crate::backend::Window;
use crate::error::Result;
use crate::format::index::OVERLAP;

/// No segment is split into a shorter one than this.
const SHORTEST: usize = 12;
/// A segment's framing and tables, and a body's first and last frame.
const SEGMENT_BITS: f64 = 4000.0;
const BODY_BITS: f64 = 80.0;
/// Below this many bits per sample the surface is too smooth for the cloth form to win.
const WRINKLED: f64 = 0.7;

/// What the segments of a window share: the bodies, their partition with one region for the rest, and a sample of that.
pub struct Cast {
    pub bodies: Vec<Body>,
    pub partition: Arc<Partition>,
    pub sample: Sample,
}

impl Cast {
    fn new(scope: Scope, bodies: Vec<Body>, partition: Arc<Partition>) -> Self {
        Self { sample: Sample::new(scope, &partition.layout), bodies, partition }
    }
}

/// One segment to come.
#[derive(Clone)]
pub struct Planned {
    pub frames: usize,
    /// Whether it ends at a change of motion.
    pub changed: bool,
    /// Whether each form is worth a search.
    pub pca: bool,
    pub cloth: bool,
    pub cast: Arc<Cast>,
}

/// The estimated bits of a run of frames in each form.
#[derive(Clone)]
struct Estimate {
    frames: Range<usize>,
    pca: f64,
    cloth: f64,
}

impl Estimate {
    fn bits(&self) -> f64 {
        self.pca.min(self.cloth)
    }
}

/// The segments at the front of a window. The last one is left out unless it is the only one, since it may grow.
pub fn plan(scope: Scope, window: &mut dyn Window, timings: &mut Timings) -> Result<VecDeque<Planned>> {
    let (settings, frames) = (scope.settings, scope.frames.shape.frames);
    let scores = Scores::new(scope, window)?;
    timings.lap(Stage::Cut);

    let whole = Cast::new(scope, Vec::new(), Arc::clone(&scope.reference.whole));
    let mut planner = Planner::new(scope, whole, window)?;
    if let Some(rival) = with_bodies(scope) {
        planner = std::cmp::min_by(planner, Planner::new(scope, rival, window)?, |a, b| a.bits.total_cmp(&b.bits));
    }
    let change = scores.change().filter(|_| settings.cutting == Cutting::AtChanges);
    let runs = match (&planner.whole, change) {
        (Some(whole), _) if settings.cutting == Cutting::ByBytes => planner.split(whole.clone(), &scores).1,
        // The frame of the change is the later of the two that both segments hold.
        (whole, change) => {
            let (pca, cloth) = whole.as_ref().map_or((0.0, f64::INFINITY), |whole| (whole.pca, whole.cloth));
            vec![Estimate { frames: 0..change.map_or(frames, |frame| frame + 1), pca, cloth }]
        }
    };
    timings.lap(Stage::Plan);
    let planned = |run: &Estimate| Planned {
        // Without an overlap, the segment before has taken the shared frames.
        frames: run.frames.len() - if settings.overlaps || run.frames.start == 0 { 0 } else { OVERLAP },
        changed: change.is_some(),
        pca: run.pca <= run.cloth * settings.doubt,
        cloth: run.cloth < run.pca * settings.doubt,
        cast: Arc::clone(&planner.cast),
    };
    Ok(runs[..(runs.len() - 1).max(1)].iter().map(planned).collect())
}

fn with_bodies(scope: Scope) -> Option<Cast> {
    let (reference, tolerance) = (scope.reference, scope.precision.tolerance);
    let find = || rigid::find(scope.frames, &reference.frame, &reference.graph, &reference.pose.welds, tolerance);
    let bodies = scope.settings.bodies.then(find).filter(|bodies| rigid::have_room(scope, bodies))?;
    let partition = reference.partition(rigid::regions(&bodies, scope.frames.shape.vertices));
    Some(Cast::new(scope, bodies, partition))
}

struct Planner<'a> {
    scope: Scope<'a>,
    cast: Arc<Cast>,
    /// Those of the one region, if there is one and anything to choose for it.
    region: Option<(Arc<Probe>, Moments)>,
    whole: Option<Estimate>,
    /// The whole window as one segment, bodies included.
    bits: f64,
}

impl<'a> Planner<'a> {
    fn new(scope: Scope<'a>, cast: Cast, window: &mut dyn Window) -> Result<Self> {
        let partition = Arc::clone(&cast.partition);
        let mut motion = Vec::new();
        rigid::write(scope, &cast.bodies, &partition.layout, &mut motion);
        let bits = 8.0 * (motion.len() + partition.unwritten_bytes()) as f64;
        let mut planner = Self { scope, cast: Arc::new(cast), region: None, whole: None, bits };
        if let Some(block) = partition.layout.blocks.first().filter(|_| scope.settings.is_bounded()) {
            let probe = Probe::new(&partition.layout, block, &planner.cast.sample);
            // The real basis will fit the probe's vertices, so this one must too; others would add little.
            let moments = pca::moments(window, scope, vec![probe.layout.vertices.clone()])?;
            planner.region = Some((Arc::new(probe), moments[0].scaled_to(block.rows.len())));
            planner.whole = planner.estimate(0..scope.frames.shape.frames, true);
            planner.bits += planner.whole.as_ref().map_or(0.0, Estimate::bits);
        }
        Ok(planner)
    }

    fn estimate(&self, frames: Range<usize>, try_cloth: bool) -> Option<Estimate> {
        let ((probe, moments), scope) = (self.region.as_ref()?, self.scope.part(frames.clone()));
        let (channels, knobs) = (scope.frames.shape.channels, Knobs::PCA.capped(scope.settings.top));
        let moments = Arc::new(moments.part(channels * frames.start..channels * frames.end));
        let floor = quantise::floor(&moments, scope.precision.step(knobs), knobs.keep());
        let components = match scope.settings.per_axis {
            true => moments.per_axis(channels, floor),
            false => moments.joint(floor, usize::MAX)?,
        };
        let pca = Trial::new(scope, Arc::clone(probe), Arc::clone(&moments), components).bits(knobs);
        let try_cloth = try_cloth && pca > WRINKLED * (moments.rows * frames.len()) as f64 && cloth::is_possible(scope);
        Some(Estimate { frames, pca, cloth: if try_cloth { cloth::tune(scope, probe, 0).1 } else { f64::INFINITY } })
    }

    /// The best runs that splitting finds, and their bits.
    fn split(&self, run: Estimate, scores: &Scores) -> (f64, Vec<Estimate>) {
        let (Range { start, end }, settings) = (run.frames.clone(), self.scope.settings);
        let overhead = SEGMENT_BITS + BODY_BITS * self.cast.bodies.len() as f64;
        let allowed = start + SHORTEST..end.saturating_sub(SHORTEST);
        let middle = Some(start.midpoint(end)).filter(|middle| allowed.contains(middle));
        // A run that is mostly smooth may still have a wrinkled half.
        let try_cloth = run.cloth < 1.5 * run.pca || run.cloth.is_infinite() && start == 0;
        let halves = |cut: usize| {
            let halves = rayon::join(
                || self.estimate(start..cut + 1, try_cloth),
                || self.estimate(cut + 1 - OVERLAP..end, try_cloth),
            );
            let (first, second) = halves.0.zip(halves.1)?;
            Some((first.bits() + second.bits() + overhead, first, second))
        };
        let candidates = scores.proposal(allowed).into_iter().chain(middle).filter_map(halves);
        let best = candidates.min_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((_, first, second)) = best.filter(|best| best.0 < run.bits() * settings.patience) {
            let (first, second) = rayon::join(|| self.split(first, scores), || self.split(second, scores));
            if first.0 + second.0 + overhead < run.bits() {
                return (first.0 + second.0 + overhead, [first.1, second.1].concat());
            }
        }
        (run.bits(), vec![run])
    }
}
