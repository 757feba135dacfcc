//! The coding parameters that a block may choose for itself, and the search among them.

use std::fmt;

use crate::error::Result;
use crate::math::cheapest;

/// The full step, in tolerances.
const STEPS: [f64; 9] = [1.0, 1.2, 1.4, 1.65, 1.95, 2.3, 2.7, 3.2, 3.8];
/// Eighths of a step added to a residual before it is rounded towards zero.
const ROUNDINGS: [i32; 4] = [1, 2, 3, 4];
/// The step offset of a component that prediction leaves nothing of.
const STEP_OFFSETS: [f64; 5] = [0.0, 3.0, 6.0, 10.0, 15.0];
/// The RLS training length, in sixteens of components.
const TRAININGS: [usize; 5] = [0, 1, 2, 4, 8];
/// A component is kept if its coefficients deviate by this many steps.
const THRESHOLDS: [f64; 4] = [0.1, 0.15, 0.22, 0.3];
/// Batches of trials in one sweep. Each can take every parameter one index further.
const ROUNDS: usize = 4;

/// An index into each parameter's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Params {
    pub step: usize,
    pub rounding: usize,
    pub step_offset: usize,
    pub training: usize,
    pub threshold: usize,
}

impl Params {
    /// Where searches start, and the highest that they may go.
    pub const PCA: Self = Self { step: 4, rounding: 2, step_offset: 3, training: 2, threshold: 1 };
    pub const CLOTH: Self = Self { step: 2, rounding: 2, step_offset: 1, training: 0, threshold: 0 };
    pub const HIGHEST: Self = Self {
        step: STEPS.len() - 1,
        rounding: ROUNDINGS.len() - 1,
        step_offset: STEP_OFFSETS.len() - 1,
        training: TRAININGS.len() - 1,
        threshold: THRESHOLDS.len() - 1,
    };
    const COUNT: usize = 5;

    fn indices(self) -> [usize; Self::COUNT] {
        [self.step, self.rounding, self.step_offset, self.training, self.threshold]
    }

    fn from_indices([step, rounding, step_offset, training, threshold]: [usize; Self::COUNT]) -> Self {
        Self { step, rounding, step_offset, training, threshold }
    }

    /// These, but none above its `highest`.
    pub fn capped(self, highest: Self) -> Self {
        Self::from_indices(std::array::from_fn(|param| self.indices()[param].min(highest.indices()[param])))
    }

    fn moved(self, Move { param, direction }: Move, highest: Self) -> Option<Self> {
        let mut indices = self.indices();
        indices[param] = indices[param].checked_add_signed(direction)?;
        (indices[param] <= highest.indices()[param]).then(|| Self::from_indices(indices))
    }

    pub fn step(self) -> f64 {
        STEPS[self.step]
    }

    pub fn rounding(self) -> i32 {
        ROUNDINGS[self.rounding]
    }

    pub fn step_offset(self) -> f64 {
        STEP_OFFSETS[self.step_offset]
    }

    pub fn training(self) -> usize {
        TRAININGS[self.training]
    }

    pub fn threshold(self) -> f64 {
        THRESHOLDS[self.threshold]
    }
}

impl fmt::Display for Params {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "step {}, rounding {}/8, step offset {}, ", self.step(), self.rounding(), self.step_offset())?;
        write!(out, "training {}, threshold {}", self.training(), self.threshold())
    }
}

/// One index up or down in one parameter.
#[derive(Clone, Copy)]
struct Move {
    param: usize,
    direction: isize,
}

/// The search of one block.
pub struct Descent {
    sweeps: usize,
    tried: Vec<(Params, f64)>,
    centre: Params,
    /// Those from the centre that are worth a trial.
    moves: Vec<Move>,
}

impl Descent {
    /// `bits` are those of the start, if it has been tried.
    pub fn new(start: Params, bits: Option<f64>, sweeps: usize) -> Self {
        Self { sweeps, tried: Vec::from_iter(bits.map(|bits| (start, bits))), centre: start, moves: Vec::new() }
    }

    fn bits(&self, params: Params) -> Option<f64> {
        self.tried.iter().find(|(tried, _)| *tried == params).map(|&(_, bits)| bits)
    }

    fn best(&self) -> Option<(Params, f64)> {
        Some(self.tried[cheapest(self.tried.iter().map(|&(_, bits)| bits))?])
    }

    fn begin_sweep(&mut self, sweep: usize) {
        self.centre = self.best().map_or(self.centre, |(params, _)| params);
        self.moves.clear();
        if sweep < self.sweeps {
            self.moves.extend((0..Params::COUNT).flat_map(|param| [-1, 1].map(|direction| Move { param, direction })));
        }
    }

    fn untried(&self, highest: Params) -> Vec<Params> {
        let neighbours = self.moves.iter().filter_map(|&step| self.centre.moved(step, highest));
        [self.centre].into_iter().chain(neighbours).filter(|&params| self.bits(params).is_none()).collect()
    }

    /// Makes all moves that gain at once, since the parameters hardly interact, and keeps those for the next round.
    fn advance(&mut self, highest: Params) {
        let gain = |&step: &Move| {
            let gain = self.bits(self.centre)? - self.bits(self.centre.moved(step, highest)?)?;
            (gain > 0.0).then_some((step, gain))
        };
        let mut gains: Vec<_> = self.moves.iter().filter_map(gain).collect();
        gains.sort_by(|a, b| a.0.param.cmp(&b.0.param).then(b.1.total_cmp(&a.1)));
        gains.dedup_by_key(|(step, _)| step.param);
        self.moves = gains.into_iter().map(|(step, _)| step).collect();
        self.centre =
            self.moves.iter().fold(self.centre, |centre, &step| centre.moved(step, highest).unwrap_or(centre));
    }
}

/// Runs the searches side by side, so that a round is one call of `bits` whatever their number.
///
/// `bits` gets each trial with the number of its search. Gives each search's best parameters, and their bits.
pub fn descend(
    mut searches: Vec<Descent>,
    highest: Params,
    bits: impl Fn(&[(usize, Params)]) -> Result<Vec<f64>>,
) -> Result<Vec<(Params, f64)>> {
    let sweeps = searches.iter().map(|search| search.sweeps).fold(1, usize::max);
    for sweep in 0..sweeps {
        searches.iter_mut().for_each(|search| search.begin_sweep(sweep));
        for _ in 0..ROUNDS {
            let mut trials = Vec::new();
            for (number, search) in searches.iter().enumerate() {
                trials.extend(search.untried(highest).into_iter().map(|params| (number, params)));
            }
            if !trials.is_empty() {
                for (&(number, params), bits) in trials.iter().zip(bits(&trials)?) {
                    searches[number].tried.push((params, bits));
                }
            }
            searches.iter_mut().for_each(|search| search.advance(highest));
        }
    }
    Ok(searches.iter().map(|search| search.best().expect("the first round tries each start")).collect())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn searches_find_the_bottoms_of_their_bowls_in_a_few_batches() {
        let bottoms = [[7, 0, 3, 4, 2], [2, 3, 0, 1, 0]];
        let batches = Cell::new(0);
        let search = |highest, sweeps| {
            let bowl = |&(number, params): &(usize, Params)| {
                params.indices().iter().zip(bottoms[number]).map(|(&at, low)| at.abs_diff(low).pow(2) as f64).sum()
            };
            let searches = bottoms.iter().map(|_| Descent::new(Params::PCA, None, sweeps)).collect();
            descend(searches, highest, |trials| {
                batches.set(batches.get() + 1);
                Ok(trials.iter().map(bowl).collect())
            })
            .unwrap()
        };
        assert_eq!(search(Params::HIGHEST, 1), bottoms.map(|bottom| (Params::from_indices(bottom), 0.0)));
        assert_eq!(batches.get(), ROUNDS);
        assert_eq!(
            search(Params { training: 2, ..Params::HIGHEST }, 1)[0],
            (Params::from_indices([7, 0, 3, 2, 2]), 4.0)
        );
        assert_eq!(search(Params::HIGHEST, 0)[1].0, Params::PCA);
    }
}
