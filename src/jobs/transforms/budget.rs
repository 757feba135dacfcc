//! Shares a carrier's slack among its numbers, by choosing the lattice of each.

use crate::encode::rounding::{Rounding, power_below};
use crate::math::cheapest;

/// The share of the slack that is kept for samples that differ a little from their form.
const RESERVE: f64 = 0.03;
/// A number that hardly changes costs nothing however fine its lattice, so it takes only this share.
const STEADY: f64 = 1.0 / 256.0;

/// One property's rounding, with the coarsest steps that it may have and how much each number changes.
pub struct Draft {
    pub rounding: Rounding,
    pub changes: Vec<f64>,
}

impl Draft {
    /// The farthest that its rounding can move a vertex.
    fn worst(&self) -> f64 {
        let Rounding { steps, terms, .. } = &self.rounding;
        terms.iter().map(|term| term.reach(|number| steps[number] / 2.0, steps)).sum()
    }

    /// Makes each step so fine that it would keep the slack alone.
    fn start(&mut self, slack: f64) {
        let Rounding { steps, terms, .. } = &mut self.rounding;
        for (number, step) in steps.iter_mut().enumerate().filter(|(_, step)| **step > 0.0) {
            let lever: f64 = terms.iter().filter(|term| term.numbers.contains(&number)).map(|term| term.lever).sum();
            let share = if lever * self.changes[number] < STEADY * slack { STEADY } else { 1.0 };
            *step = power_below(step.min(2.0 * share * slack / lever));
        }
    }

    /// What halving a step takes off the worst.
    fn gain(&mut self, number: usize) -> f64 {
        let before = self.worst();
        self.rounding.steps[number] /= 2.0;
        let after = self.worst();
        self.rounding.steps[number] *= 2.0;
        before - after
    }
}

/// Refines the steps until the slack holds even if every number rounds the worst way, and gives each draft its room.
///
/// Returns whether it could, which needs finite levers.
pub fn share(drafts: &mut [Draft], slack: f64) -> bool {
    drafts.iter_mut().for_each(|draft| draft.start(slack));
    let numbers = drafts.iter().enumerate().flat_map(|(at, it)| (0..it.changes.len()).map(move |number| (at, number)));
    let numbers = Vec::from_iter(numbers);
    loop {
        let worst: f64 = drafts.iter().map(Draft::worst).sum();
        if worst <= (1.0 - RESERVE) * slack {
            // A little stays unused, for the rounding of these sums.
            let spare = (0.999 * slack - worst) / drafts.len() as f64;
            drafts.iter_mut().for_each(|draft| draft.rounding.room = draft.worst() + spare);
            return true;
        }
        // Every halving costs one bit a sample.
        let gains = Vec::from_iter(numbers.iter().map(|&(at, number)| drafts[at].gain(number)));
        let Some(best) = cheapest(gains.iter().map(|gain| -gain)).filter(|&best| gains[best] > 0.0) else {
            return false;
        };
        let (at, number) = numbers[best];
        drafts[at].rounding.steps[number] /= 2.0;
    }
}
