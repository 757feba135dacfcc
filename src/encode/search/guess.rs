//! The choices of `--effort fast`, made by rules in place of estimates.

use std::sync::Arc;

use super::choice::{Choice, Mode, Searcher};
use super::params::Params;
use super::trials::{self, Decomposed, Trials};
use crate::backend::probe::Probe;
use crate::encode::analyse::{basis, pca};
use crate::encode::clock::{Clock, Stage};
use crate::error::Result;

/// The cloth mode is tried once PCA needs this share of all possible components.
const HIGH_RANK: f64 = 0.2;
/// Once either mode is this many times larger than the other, it is not tried for so many segments.
const HOPELESS: f64 = 1.1;
const PAUSE: usize = 3;

/// What earlier segments say about the mode of the next.
#[derive(Clone, Copy, Default)]
pub struct Habit {
    is_cloth: bool,
    /// How many more segments take that mode untried.
    segments: usize,
}

impl Habit {
    fn allows_cloth(self) -> bool {
        self.is_cloth || self.segments == 0
    }

    fn allows_pca(self) -> bool {
        !self.is_cloth || self.segments == 0
    }

    /// The habit after a segment, with the ratio of its estimates if both modes were tried.
    fn next(self, cloth_over_pca: Option<f64>) -> Self {
        match cloth_over_pca {
            Some(ratio) if ratio.max(ratio.recip()) > HOPELESS => Self { is_cloth: ratio < 1.0, segments: PAUSE },
            _ => Self { segments: self.segments.saturating_sub(1), ..self },
        }
    }
}

impl Searcher<'_> {
    /// The mode of the one region with the usual parameters, and the habit for the next segment.
    pub fn guess(self, tries_cloth: bool, habit: Habit, clock: &mut Clock) -> Result<(Choice, Habit)> {
        let Self { scope, loaded, rigid, .. } = self;
        let partition = &rigid.partition;
        let choice = |mode| Choice { rigid: Arc::clone(rigid), partition: Arc::clone(partition), mode };
        let Some(block) = partition.layout.blocks.first() else {
            return Ok((choice(Mode::Pca(Vec::new())), habit.next(None)));
        };
        let shape = scope.frames.shape;
        let params = Params::PCA.capped(scope.settings.highest);
        let cloth_params = Params::CLOTH.capped(scope.settings.highest);
        let tries_cloth = tries_cloth && habit.allows_cloth() && trials::may_be_cloth(scope);
        if tries_cloth && !habit.allows_pca() {
            return Ok((choice(Mode::Cloth(cloth_params)), habit.next(None)));
        }

        let members = scope.reference.order.iter().copied().filter(|&vertex| partition.regions.body(vertex).is_none());
        let moments = pca::moments(loaded, scope, &[members.collect()], scope.settings.sampled_every)?.remove(0);
        clock.lap(Stage::Covariance);

        let floor = basis::floor(&moments, scope.precision.step(params), params.threshold());
        let components = moments.likelier(shape.channels, floor);
        let is_high_rank = components.pairs.len() as f64 > HIGH_RANK * shape.dimensions() as f64;
        let probe = Arc::new(Probe::new(&partition.layout, block, &rigid.sample));
        let decomposed = Decomposed { scope, probe: Arc::clone(&probe), moments: Arc::new(moments), components };
        let trials = Trials::new(loaded, vec![decomposed])?;

        let mut cloth_over_pca = None;
        if tries_cloth && is_high_rank {
            let cloth_bits = trials::cloth_bits(loaded, &probe, &[(scope, cloth_params)])?[0];
            cloth_over_pca = Some(cloth_bits / trials.bits(&[(0, params)])?[0]);
        }
        let mode = match cloth_over_pca {
            Some(ratio) if ratio < 1.0 => Mode::Cloth(cloth_params),
            _ => Mode::Pca(vec![trials.fit(0, params)]),
        };
        clock.lap(Stage::Choose);
        Ok((choice(mode), habit.next(cloth_over_pca)))
    }
}
