//! Puts the numbers of a transform, or of another float property, on lattices, and bounds how far that moves anything.
//!
//! A sample rounds alike whatever came before. So what is still stays still, a loop closes, and parts agree.

use std::array::from_fn;
use std::ops::Range;

use crate::coding::data::{Form, MATRIX, MOTION, QUATERNION, SCALE, TRANSLATION, compose};
use crate::math::affine::Affine;
use crate::math::{cheapest, cross, dot, power_of_two, rotation, unit};
use crate::metrics::Deviation;
use crate::scene::Value;

/// A quaternion of halves may be this far from unit length, as a share of its square.
const NEARLY_UNIT: f64 = 0.01;

/// How one property is rounded.
#[derive(Clone, Debug)]
pub struct Rounding {
    pub form: Form,
    /// For each stored number of an element, a power of two; 0 keeps it as it is.
    pub steps: Vec<f64>,
    pub terms: Vec<Term>,
    /// How far anything moves for each unit by which a sample differs from its form.
    pub misfit_lever: f64,
    /// How far an element may move anything. A sample with one that moves it farther stays exact.
    pub room: f64,
    /// The bound that the file states for it, unless that is its object's slack.
    pub tolerance: Option<f64>,
}

/// Some numbers of an element, and how far they move anything for each unit that they change.
#[derive(Clone, Debug)]
pub struct Term {
    pub numbers: Range<usize>,
    pub norm: Norm,
    pub lever: f64,
}

/// How the changes of a term's numbers add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// As the sides of a box.
    Euclid,
    /// Three angles. The axis of the one at this place in the term lies across both others, which may line up.
    Euler { middle: usize },
    /// A quaternion of halves, which cannot be brought to unit length.
    Halves,
}

impl Term {
    /// The farthest that anything moves, given the `change` of each number, and the `steps` of them all.
    pub fn reach(&self, change: impl Fn(usize) -> f64, steps: &[f64]) -> f64 {
        let squares = || self.numbers.clone().map(|number| change(number).powi(2)).sum::<f64>();
        self.lever
            * match self.norm {
                Norm::Euclid => squares().sqrt(),
                Norm::Euler { middle } => {
                    let [across, a, b] = [0, 1, 2].map(|at| change(self.numbers.start + (middle + at) % 3).abs());
                    across.hypot(a + b)
                }
                Norm::Halves => {
                    // A change of length counts double. Only parts under 1024 steps change, so it is mostly small.
                    let coarsest = steps[self.numbers.clone()].iter().copied().fold(0.0, f64::max);
                    squares().sqrt() * (1.0 + 2.0 * (2048.0 * coarsest).min(1.0))
                }
            }
    }
}

/// The largest power of two that is no more than a positive number.
pub fn power_below(number: f64) -> f64 {
    power_of_two(number.log2().floor().clamp(-1000.0, 100.0) as i32)
}

impl Rounding {
    /// Keeps each element of so many channels within a distance of its source.
    pub fn within(tolerance: f64, channels: usize) -> Self {
        let step = power_below(2.0 * tolerance / (channels as f64).sqrt());
        Self {
            form: Form::Plain,
            steps: vec![if tolerance > 0.0 { step } else { 0.0 }; channels],
            terms: vec![Term { numbers: 0..channels, norm: Norm::Euclid, lever: 1.0 }],
            misfit_lever: 0.0,
            room: tolerance,
            tolerance: Some(tolerance),
        }
    }

    /// What is stored for a sample, and how far that moves anything. `None` if it has to stay exact.
    ///
    /// `before` is what was stored for the sample before.
    pub fn apply(&self, sample: &Value, before: Option<&Value>, time: f64) -> Option<(Value, Deviation)> {
        let mut numbers: Vec<f64> = match sample {
            Value::Doubles(numbers) => numbers.to_vec(),
            Value::Floats(numbers) => numbers.iter().map(|&number| number.into()).collect(),
            _ => return None,
        };
        let mut misfit = 0.0;
        if let Form::Matrix { pivot } = self.form {
            let matrix = <[f64; MATRIX]>::try_from(numbers).ok().filter(|_| matches!(sample, Value::Doubles(_)))?;
            let (motion, residual) = decompose(matrix, pivot, before)?;
            numbers = motion.into();
            misfit = residual;
        }
        if !numbers.len().is_multiple_of(self.steps.len()) {
            return None;
        }

        let mut deviation = Deviation::default();
        let mut source = vec![0.0; self.steps.len()];
        for (number, element) in numbers.chunks_mut(self.steps.len()).enumerate() {
            source.copy_from_slice(element);
            for (value, &step) in element.iter_mut().zip(&self.steps).filter(|(_, step)| **step > 0.0) {
                *value = (*value / step).round() * step + 0.0;
            }
            let reaches = self.terms.iter().map(|term| term.reach(|at| element[at] - source[at], &self.steps));
            let reach = reaches.sum::<f64>() + self.misfit_lever * (misfit + self.off_unit(&source));
            // NaN fails this too.
            (reach <= self.room).then_some(())?;
            deviation = deviation.worse(reach, time, number);
        }
        let stored = match sample {
            // A float that goes to a power of two's multiple stays a float, unless it overflows.
            Value::Floats(_) => {
                let narrow = |&number: &f64| Some(number as f32).filter(|&it| f64::from(it) == number);
                Value::Floats(numbers.iter().map(narrow).collect::<Option<_>>()?)
            }
            _ => Value::Doubles(numbers.into()),
        };
        Some((stored, deviation))
    }

    /// How far an element is from the unit quaternion that it should be, if it should.
    fn off_unit(&self, element: &[f64]) -> f64 {
        let miss = || (element.iter().map(|part| part * part).sum::<f64>() - 1.0).abs();
        match self.form {
            // The decoder's `f32` are of unit length only to their own precision.
            Form::UnitQuaternions => miss() + 2.0 * f64::from(f32::EPSILON),
            _ if self.terms.iter().any(|term| term.norm == Norm::Halves) && miss() > NEARLY_UNIT => f64::INFINITY,
            _ => 0.0,
        }
    }
}

/// A matrix as a motion about a pivot, and the Frobenius norm of what that misses. `None` if it is not affine.
fn decompose(matrix: [f64; MATRIX], pivot: [f64; 3], before: Option<&Value>) -> Option<([f64; MOTION], f64)> {
    let map = Affine::from_matrix(matrix);
    (map.matrix() == matrix).then_some(())?;
    let mut scale: [f64; 3] = from_fn(|axis| dot(map.0[axis], map.0[axis]).sqrt());
    if map.determinant() < 0.0 {
        scale[0] = -scale[0];
    }
    let known: [Option<[f64; 3]>; 3] = from_fn(|axis| unit(map.0[axis].map(|part| part * scale[axis].signum())));
    // An axis that is scaled to nothing lies across the other two.
    let axis = |axis: usize| known[axis].or_else(|| Some(cross(known[(axis + 1) % 3]?, known[(axis + 2) % 3]?)));
    let mut turn = match [0, 1, 2].map(axis) {
        [Some(x), Some(y), Some(z)] => quaternion_of([x, y, z]),
        _ => rotation::IDENTITY,
    };
    // Both signs give the same matrix, and the nearer one is easier to predict.
    let earlier = |part: usize| before.and_then(|before| before.number(QUATERNION.start + part)).unwrap_or(0.0);
    if dot(turn, from_fn(earlier)) < 0.0 {
        turn = turn.map(|part| -part);
    }

    let mut motion = [0.0; MOTION];
    motion[TRANSLATION].copy_from_slice(&map.point(pivot));
    motion[QUATERNION].copy_from_slice(&turn);
    motion[SCALE].copy_from_slice(&scale);
    let fitted = compose(&motion, pivot);
    let misses = (0..3).flat_map(|row| (0..3).map(move |axis| (fitted.0[row][axis] - map.0[row][axis]).powi(2)));
    Some((motion, misses.sum::<f64>().sqrt()))
}

/// The rotation that takes the three axes to these, by Shepperd's method.
fn quaternion_of([x, y, z]: [[f64; 3]; 3]) -> rotation::Quaternion {
    // Each row is the quaternion times one of its own parts. That of the largest part is the most precise.
    let rows = [
        [1.0 + x[0] + y[1] + z[2], y[2] - z[1], z[0] - x[2], x[1] - y[0]],
        [y[2] - z[1], 1.0 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2]],
        [z[0] - x[2], x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1]],
        [x[1] - y[0], z[0] + x[2], y[2] + z[1], 1.0 - x[0] - y[1] + z[2]],
    ];
    rotation::normalise(rows[cheapest((0..4).map(|part| -rows[part][part])).unwrap_or(0)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn any_rotation_with_any_scale_is_met_and_a_shear_is_not() {
        let mut random = Random(8);
        let mut number = || random.below(2001) as f64 / 1000.0 - 1.0;
        for round in 0..300 {
            let degrees = if round % 3 == 0 { 180.0 } else { 400.0 * number() };
            let mut map = Affine::from_axis([number(), number(), 1.5], degrees);
            let scale = [2.0 * number() + 0.001, if round % 5 == 0 { 0.0 } else { 2.0 + number() }, 3.0];
            map.0 = from_fn(|row| if row < 3 { map.0[row].map(|part| part * scale[row]) } else { [7.0, 8.0, 9.0] });
            let (motion, misfit) = decompose(map.matrix(), [1.0, -2.0, 0.5], None).unwrap();
            let back = compose(&motion, [1.0, -2.0, 0.5]).matrix();
            assert!(misfit < 1e-12 && back.iter().zip(map.matrix()).all(|(a, b)| (a - b).abs() < 1e-12), "{map:?}");
        }
        let shear = Affine([[1.0, 0.2, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0; 3]]);
        assert!(decompose(shear.matrix(), [0.0; 3], None).unwrap().1 > 0.1);
    }
}
