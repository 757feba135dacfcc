//! Alembic's plain old data types, and their samples as the scene's values.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::{Result, bail};
use crate::scene::{Kind, Value};

/// The type of one number. Each string ends with a zero, and wide ones have 32 bits a character.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pod {
    #[default]
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
    Text,
    WideText,
}

use Pod::*;

impl Pod {
    /// All, in the order of their numbers in a file.
    pub const ALL: [Self; 14] = [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64, Text, WideText];

    /// The bytes of one number or character.
    pub fn width(self) -> usize {
        match self {
            Bool | U8 | I8 | Text => 1,
            U16 | I16 | F16 => 2,
            U32 | I32 | F32 | WideText => 4,
            U64 | I64 | F64 => 8,
        }
    }

    /// The kind of property that holds it exactly.
    pub fn kind(self) -> Kind {
        match self {
            Bool | U8 | I8 | U16 | I16 | U32 | I32 => Kind::Integer,
            U64 | I64 => Kind::Long,
            F16 | F32 => Kind::Float,
            F64 => Kind::Double,
            Text | WideText => Kind::Text,
        }
    }

    /// How many numbers or strings a sample holds, unless it ends within one.
    pub fn count(self, bytes: &[u8]) -> Option<usize> {
        let (units, is_end) = (bytes.chunks(self.width()), |unit: &[u8]| unit.iter().all(|&byte| byte == 0));
        match self {
            _ if !bytes.len().is_multiple_of(self.width()) => None,
            Text | WideText => {
                units.clone().next_back().is_none_or(is_end).then(|| units.filter(|u| is_end(u)).count())
            }
            _ => Some(units.len()),
        }
    }

    /// Unsigned numbers of 32 and 64 bits keep their bits, and strings their zeros.
    pub fn decode(self, bytes: &[u8]) -> Value {
        match self {
            Bool | U8 => Value::Integers(unpack(bytes, |[byte]| byte.into())),
            I8 => Value::Integers(unpack(bytes, |byte| i8::from_le_bytes(byte).into())),
            U16 => Value::Integers(unpack(bytes, |pair| u16::from_le_bytes(pair).into())),
            I16 => Value::Integers(unpack(bytes, |pair| i16::from_le_bytes(pair).into())),
            U32 | I32 => Value::Integers(unpack(bytes, i32::from_le_bytes)),
            U64 | I64 => Value::Longs(unpack(bytes, i64::from_le_bytes)),
            F16 => Value::Floats(unpack(bytes, |pair| widen(u16::from_le_bytes(pair)))),
            F32 => Value::Floats(unpack(bytes, f32::from_le_bytes)),
            F64 => Value::Doubles(unpack(bytes, f64::from_le_bytes)),
            Text | WideText => Value::Text(bytes.into()),
        }
    }

    pub fn encode(self, value: &Value) -> Result<Cow<'_, [u8]>> {
        Ok(match (self, value) {
            (Bool | U8 | I8, Value::Integers(numbers)) => pack(numbers, |number| [number as u8]).into(),
            (U16 | I16, Value::Integers(numbers)) => pack(numbers, |number| (number as u16).to_le_bytes()).into(),
            (F16, Value::Floats(numbers)) => pack(numbers, |number| narrow(number).to_le_bytes()).into(),
            (U32 | I32, Value::Integers(_))
            | (U64 | I64, Value::Longs(_))
            | (F32, Value::Floats(_) | Value::Vertices(_))
            | (F64, Value::Doubles(_))
            | (Text | WideText, Value::Text(_)) => value.bytes().into(),
            _ => bail!(Corrupt, "a sample of kind {:?} cannot be written as {self:?}", value.kind()),
        })
    }
}

pub fn unpack<T, const N: usize>(bytes: &[u8], number: impl Fn([u8; N]) -> T) -> Arc<[T]> {
    bytes.as_chunks().0.iter().map(|&chunk| number(chunk)).collect()
}

pub fn pack<T: Copy, const N: usize>(numbers: &[T], bytes: impl Fn(T) -> [u8; N]) -> Vec<u8> {
    numbers.iter().map(|&number| bytes(number)).collect::<Vec<_>>().into_flattened()
}

pub fn words(numbers: &[u32]) -> Vec<u8> {
    pack(numbers, u32::to_le_bytes)
}

/// 2^112, the ratio of an `f32` to the half with the same exponent and mantissa.
const HALF_BIAS: f32 = f32::from_bits((127 + 112) << 23);
const HALF_INFINITY: u16 = 0x7c00;

fn widen(half: u16) -> f32 {
    let (sign, bits) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff) << 13);
    let is_finite = half & HALF_INFINITY != HALF_INFINITY;
    let size = if is_finite { (f32::from_bits(bits) * HALF_BIAS).to_bits() } else { bits | f32::INFINITY.to_bits() };
    f32::from_bits(sign | size)
}

fn narrow(number: f32) -> u16 {
    let (sign, bits) = ((number.to_bits() >> 16) as u16 & 0x8000, number.abs().to_bits());
    if number.is_finite() {
        let rounded = ((number.abs() / HALF_BIAS).to_bits() + 0x1000) >> 13;
        sign | rounded.min(HALF_INFINITY.into()) as u16
    } else {
        sign | (bits >> 13) as u16 & 0x7fff
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_comes_back() {
        assert!((0..=u16::MAX).all(|half| narrow(widen(half)) == half));
        assert_eq!([0x3c00, 0xc100, 0x7bff, 0x0001].map(widen), [1.0, -2.5, 65504.0, 0.5f32.powi(24)]);
        assert_eq!([1.0007, 1e6].map(narrow), [0x3c01, HALF_INFINITY]);
    }
}
