//! Six of a matrix's nine linear entries follow from the other three, if it only turns from one sample to the next.

use crate::math::affine::Affine;
use crate::math::{cheapest, cross, dot, unit};

/// The numbers in a matrix.
pub const MATRIX: usize = 16;

/// A matrix's rows in the sample before.
pub struct Rigid {
    before: Affine,
    lengths: [f64; 3],
    /// The places in the order of coding. Steps 0, 1 and 3 are those that say most about the turn.
    pub order: [usize; MATRIX],
    /// The guesses for the second row and for the third, once a step has needed them.
    rows: [Option<Option<[f64; 3]>>; 2],
}

fn rows(sample: &[f64]) -> Affine {
    Affine::from_matrix(std::array::from_fn(|at| sample[at]))
}

impl Rigid {
    pub fn new(before: &[f64]) -> Self {
        let before = rows(before);
        let [a, b] = [0, 2].map(|row| cheapest(before.0[row].map(|entry| -entry.abs())).unwrap_or(0));
        let order = [(a + 1) % 3, (a + 2) % 3, a, 4 + b, 4 + (b + 1) % 3, 4 + (b + 2) % 3, 8, 9, 10];
        Self {
            lengths: [0, 1, 2].map(|row| dot(before.0[row], before.0[row]).sqrt()),
            order: std::array::from_fn(|step| *order.iter().chain(&[3, 7, 11, 12, 13, 14, 15]).nth(step).unwrap_or(&0)),
            before,
            rows: [None; 2],
        }
    }

    /// The entry of a step, from those of the steps before it in `now`.
    pub fn predict(&mut self, step: usize, now: &[f64]) -> Option<f64> {
        let axis = self.order[step] % 4;
        match step {
            2 => {
                let known = [now[self.order[0]], now[self.order[1]]];
                Some(signed(rest(self.lengths[0], dot(known, known))?, self.before.0[0][axis]))
            }
            4..=8 => {
                let row = usize::from(step > 5);
                if self.rows[row].is_none() {
                    self.rows[row] = Some(if row == 0 { self.second_row(now) } else { self.third_row(now) });
                }
                Some(self.rows[row]??[axis])
            }
            _ => None,
        }
    }

    fn second_row(&self, now: &[f64]) -> Option<[f64; 3]> {
        let rows = rows(now).0;
        let known = self.order[3] % 4;
        // It lies across the first row: `across` is 0 in the known entry, and `along` is not.
        let first = unit(rows[0])?;
        let across = unit(cross(first, Affine::IDENTITY.0[known]))?;
        let along = cross(across, first);
        let share = rows[1][known] / along[known];
        let other = signed(rest(self.lengths[1], share * share)?, dot(across, self.before.0[1]));
        Some(std::array::from_fn(|axis| share * along[axis] + other * across[axis]))
    }

    fn third_row(&self, now: &[f64]) -> Option<[f64; 3]> {
        let rows = rows(now).0;
        let length = signed(self.lengths[2], self.before.determinant());
        Some(unit(cross(rows[0], rows[1]))?.map(|part| length * part))
    }
}

/// What is left of a length, across a part whose square is `used`.
fn rest(length: f64, used: f64) -> Option<f64> {
    Some(length * length - used).filter(|&rest| rest >= 0.0).map(f64::sqrt)
}

fn signed(value: f64, like: f64) -> f64 {
    if like < 0.0 { -value } else { value }
}
