//! The forms in which rounded transforms are stored. However their numbers are rounded, a rotation comes back.

use std::array::from_fn;
use std::ops::Range;

use super::MATRIX;
use crate::error::{Result, bail, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::affine::Affine;
use crate::math::{rotation, unit};
use crate::scene::Value;

/// The numbers that stand for a matrix, and what they are.
pub const MOTION: usize = 10;
pub const TRANSLATION: Range<usize> = 0..3;
pub const QUATERNION: Range<usize> = 3..7;
pub const SCALE: Range<usize> = 7..10;

/// The first bytes of the chunks that have a form. That of any other is a flag.
const UNIT_QUATERNIONS: u8 = 2;
const MATRICES: u8 = 3;

/// What a chunk's numbers stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// Themselves.
    Plain,
    /// Quaternions, which are brought to unit length.
    UnitQuaternions,
    /// A matrix: where it takes the `pivot`, and its rotation and scale about that.
    Matrix { pivot: [f64; 3] },
}

/// The matrix that some numbers stand for.
pub fn compose(motion: &[f64], pivot: [f64; 3]) -> Affine {
    let axes = Affine::from_quaternion(from_fn(|part| motion[QUATERNION.start + part])).0;
    let [x, y, z] = from_fn(|axis| axes[axis].map(|part| part * motion[SCALE.start + axis] + 0.0));
    let turned_pivot = Affine([x, y, z, [0.0; 3]]).vector(pivot);
    Affine([x, y, z, from_fn(|axis| motion[TRANSLATION.start + axis] - turned_pivot[axis])])
}

impl Form {
    pub(super) fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Plain => {}
            Self::UnitQuaternions => out.push(UNIT_QUATERNIONS),
            Self::Matrix { pivot } => {
                out.push(MATRICES);
                let has_pivot = pivot != [0.0; 3];
                out.number(has_pivot.into());
                pivot.into_iter().filter(|_| has_pivot).for_each(|part| out.float(part));
            }
        }
    }

    pub(super) fn read(reader: &mut Reader) -> Result<Self> {
        match reader.0.first() {
            Some(&UNIT_QUATERNIONS) => reader.byte().map(|_| Self::UnitQuaternions),
            Some(&MATRICES) => {
                reader.byte()?;
                let pivot = reader.maybe(|reader| Ok([reader.float()?, reader.float()?, reader.float()?]))?;
                Ok(Self::Matrix { pivot: pivot.unwrap_or_default() })
            }
            _ => Ok(Self::Plain),
        }
    }

    /// The numbers in a stored element, for a property of so many `channels`.
    pub(super) fn channels(self, channels: usize) -> usize {
        if matches!(self, Self::Matrix { .. }) { MOTION } else { channels }
    }

    /// The numbers in a sample that is stored as so many.
    pub(super) fn restored_length(self, stored: usize) -> usize {
        if matches!(self, Self::Matrix { .. }) { stored.max(MATRIX) } else { stored }
    }

    /// The sample that a stored one stands for.
    pub fn restore(self, stored: Value) -> Result<Value> {
        let normalised = |parts: [f64; 4]| unit(parts).unwrap_or(rotation::IDENTITY);
        if self == Self::UnitQuaternions {
            let numbers = stored.bytes().len() / stored.kind().width();
            ensure!(numbers.is_multiple_of(4), Corrupt, "a sample is not whole quaternions");
        }
        Ok(match (self, stored) {
            (Self::Plain, stored) => stored,
            (Self::UnitQuaternions, Value::Doubles(all)) => {
                Value::Doubles(all.as_chunks().0.iter().flat_map(|&parts| normalised(parts)).collect())
            }
            (Self::UnitQuaternions, Value::Floats(all)) => {
                let parts = all.as_chunks().0.iter().flat_map(|parts| normalised(parts.map(f64::from)));
                Value::Floats(parts.map(|part| part as f32).collect())
            }
            (Self::Matrix { pivot }, Value::Doubles(motion)) if motion.len() == MOTION => {
                Value::Doubles(compose(&motion, pivot).matrix().into())
            }
            _ => bail!(Corrupt, "a sample does not have the numbers of its form"),
        })
    }
}
