//! The operations that make up an object's transform.

use std::array::from_fn;

use super::{Frame, Object};
use crate::math::affine::Affine;

/// One step of an object's transform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    /// What its numbers mean.
    pub action: Action,
    /// The property that holds them.
    pub property: usize,
    /// Where they start in a sample.
    pub first: usize,
    /// Whether the step is undone, as after a pivot.
    pub inverse: bool,
}

/// What an operation does. Axes count from 0 for x, and angles are in degrees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// One number, along an axis.
    Translate(u8),
    /// One number, along an axis.
    Scale(u8),
    /// One angle, about an axis.
    Rotate(u8),
    /// An axis of three numbers, then an angle.
    AxisAngle,
    /// Four numbers, the real part first.
    Quaternion,
    /// Sixteen numbers, row by row, with the translation in the last row.
    Matrix,
}

impl Action {
    /// All, in the order of their numbers in a file.
    pub const ALL: [Self; 12] = {
        use Action::*;
        let [x, y, z] = [0, 1, 2];
        [
            Translate(x),
            Translate(y),
            Translate(z),
            Scale(x),
            Scale(y),
            Scale(z),
            Rotate(x),
            Rotate(y),
            Rotate(z),
            AxisAngle,
            Quaternion,
            Matrix,
        ]
    };
}

impl Operation {
    /// The step in a frame, if that has its numbers.
    fn at(&self, frame: &Frame) -> Option<Affine> {
        let value = frame.values[self.property].as_ref()?;
        self.map(|at| value.number(at))
    }

    /// The step, given the numbers of its property.
    pub(crate) fn map(&self, number: impl Fn(usize) -> Option<f64>) -> Option<Affine> {
        let number = |offset: usize| number(self.first + offset);
        let (first, mut map) = (number(0)?, Affine::IDENTITY);
        let numbers: [f64; 16] = from_fn(|offset| number(offset).unwrap_or_default());
        match self.action {
            Action::Translate(axis) => map.0[3][usize::from(axis)] = first,
            Action::Scale(axis) => map.0[usize::from(axis)][usize::from(axis)] = first,
            Action::Rotate(axis) => map = Affine::from_axis(map.0[usize::from(axis)], first),
            Action::AxisAngle => map = Affine::from_axis(from_fn(|i| numbers[i]), numbers[3]),
            Action::Quaternion => map = Affine::from_quaternion(from_fn(|i| numbers[i])),
            Action::Matrix => map = Affine::from_matrix(numbers),
        }
        if self.inverse { map.inverse() } else { Some(map) }
    }
}

impl Object {
    /// Whether it has a transform, or gives its instances one.
    pub fn moves(&self) -> bool {
        !self.operations.is_empty() || self.instancer.is_some()
    }

    /// The map into its parent's space, in a [filled](super::filled) frame.
    pub fn transform(&self, frame: &Frame) -> Affine {
        let steps = self.operations.iter().filter_map(|operation| operation.at(frame));
        steps.reduce(|outer, step| step.then(&outer)).unwrap_or(Affine::IDENTITY)
    }
}
