//! The integer grid on which a segment is reconstructed.

use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::power_of_two;

/// Within this, a grid unit, its inverse and every multiple in an `i32` are normal `f32` values.
pub const EXPONENT_LIMIT: i32 = 90;

/// Values are multiples of 2 to the power `exponent`; corrections are multiples of `quantum` of those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub exponent: i32,
    pub quantum: i32,
}

impl Grid {
    pub fn unit(&self) -> f32 {
        power_of_two(self.exponent) as f32
    }

    /// Grid units per unit of the source.
    pub fn scale(&self) -> f32 {
        power_of_two(-self.exponent) as f32
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.signed(self.exponent);
        out.signed(self.quantum);
    }

    pub fn read(reader: &mut Reader) -> Result<Self> {
        let (exponent, quantum) = (reader.signed()?, reader.signed()?);
        ensure!((-EXPONENT_LIMIT..=EXPONENT_LIMIT).contains(&exponent), Corrupt, "the grid's exponent is {exponent}");
        Ok(Self { exponent, quantum })
    }
}
