//! Estimates that spare most trials their RLS, which is the larger part of a trial's time.
//!
//! Training saves about the same share of a block's bits whatever the other parameters are. So that share is measured
//! once for each length of training, and all other trials run without.

use std::cell::RefCell;
use std::collections::HashMap;

use super::params::Params;
use crate::error::Result;

/// A block's number, and its parameters.
type Trial = (usize, Params);

pub struct SeparateTraining {
    /// The parameters at which training is measured.
    start: Params,
    known: RefCell<HashMap<Trial, f64>>,
}

impl SeparateTraining {
    /// `bits` are those of each block at the start.
    pub fn new(start: Params, bits: impl Iterator<Item = f64>) -> Self {
        Self { start, known: RefCell::new(bits.enumerate().map(|(block, bits)| ((block, start), bits)).collect()) }
    }

    /// The bits of some trials, from at most one batch of `exact` ones.
    pub fn bits(&self, wanted: &[Trial], exact: impl Fn(&[Trial]) -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        let known = &mut *self.known.borrow_mut();
        let mut missing = Vec::new();
        for trial in wanted.iter().flat_map(|&trial| self.parts(trial)) {
            if !known.contains_key(&trial) && !missing.contains(&trial) {
                missing.push(trial);
            }
        }
        if !missing.is_empty() {
            let bits = exact(&missing)?;
            known.extend(missing.into_iter().zip(bits));
        }

        let estimate = |&trial: &Trial| {
            let [untrained, start_trained, start_untrained] = self.parts(trial).map(|part| known[&part]);
            untrained * (start_trained + 1.0) / (start_untrained + 1.0)
        };
        Ok(wanted.iter().map(estimate).collect())
    }

    /// A trial without its training, the start with that training, and the start without.
    fn parts(&self, (block, params): Trial) -> [Trial; 3] {
        let trained = Params { training: params.training, ..self.start };
        [Params { training: 0, ..params }, trained, Params { training: 0, ..self.start }].map(|params| (block, params))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_share_that_training_saves_is_measured_once() {
        let bits = |params: Params| 1e9 * (9 - params.step) as f64 / (4 + params.training) as f64;
        let trained = Cell::new(0);
        let exact = |trials: &[Trial]| {
            trained.set(trained.get() + trials.iter().filter(|trial| trial.1.training > 0).count());
            Ok(trials.iter().map(|trial| bits(trial.1)).collect())
        };
        let separate = SeparateTraining::new(Params::PCA, [bits(Params::PCA)].into_iter());
        for step in 0..8 {
            let wanted = [2, 3].map(|training| (0, Params { step, training, ..Params::PCA }));
            for (found, (_, params)) in separate.bits(&wanted, exact).unwrap().into_iter().zip(wanted) {
                assert!((found / bits(params) - 1.0).abs() < 1e-6);
            }
        }
        assert_eq!(trained.get(), 1);
    }
}
