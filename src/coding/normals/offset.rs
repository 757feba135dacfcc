//! A normal against its fan's bearing: a point of a lattice in the stereographic projection, and a length.
//!
//! That projection turns a distance into an angle of at most twice as many radians, and needs no trigonometry.

use std::array::from_fn;

use super::Bearing;
use crate::coding::adaptive::{Coder, Numbers, Odds};
use crate::math::{dot, nearest};

/// A length keeps the upper half of its `f32`: within 0.4%, with 0 and 1 exact.
const UNIT: u16 = 0x3f80;
/// Symbols below this are a step of -1, 0 or 1 on each axis.
const FAR: usize = 9;
const FLIPPED: usize = 10;
const RESIZED: usize = 11;
const EXACT: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offset {
    Lattice(Aim),
    /// The bits of a normal that is not finite, or of extreme length.
    Exact([u32; 3]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aim {
    pub point: [i32; 2],
    /// Whether it points into the half of space behind the bearing.
    pub is_flipped: bool,
    pub length: u16,
}

/// The spacing whose nearest point is within an angle, in radians. It is an `f32`, as a chunk stores it.
pub fn lattice_step(angle: f64) -> f64 {
    f64::from((0.99 * angle / std::f64::consts::SQRT_2) as f32)
}

impl Aim {
    pub const STRAIGHT: Self = Self { point: [0; 2], is_flipped: false, length: UNIT };

    /// The nearest to a normal of moderate length.
    pub fn nearest(normal: [f64; 3], bearing: &Bearing, step: f64) -> Self {
        let (length, [x, y, z]) = (dot(normal, normal).sqrt(), bearing.map(|axis| dot(axis, normal)));
        Self {
            point: [x, y].map(|part| nearest(part / (length + z.abs()) / step)),
            is_flipped: z < 0.0,
            length: (((length as f32).to_bits() + (1 << 15)) >> 16) as u16,
        }
    }

    #[inline(always)]
    pub fn length(&self) -> f64 {
        f32::from_bits(u32::from(self.length) << 16).into()
    }

    /// Of length 1.
    pub fn direction(&self, bearing: &Bearing, step: f64) -> [f64; 3] {
        let [x, y] = self.point.map(|part| f64::from(part) * step);
        let squared = x * x + y * y;
        let local = [2.0 * x, 2.0 * y, if self.is_flipped { squared - 1.0 } else { 1.0 - squared }];
        from_fn(|axis| dot(local, bearing.map(|row| row[axis])) / (1.0 + squared))
    }
}

/// The odds of offsets, by how surprising the same fan was in the sample before, and the fan before in this one.
pub(super) struct Model {
    symbols: [[Odds; 3]; 3],
    steps: [Numbers; 3],
    lengths: Numbers,
    surprises: Vec<u8>,
}

impl Model {
    pub fn new(fans: usize) -> Self {
        let (symbols, steps, lengths) = Default::default();
        Self { symbols, steps, lengths, surprises: vec![0; fans] }
    }

    #[inline(always)]
    pub fn code(&mut self, coder: &mut impl Coder, fan: usize, expected: Aim, offset: Offset) -> Offset {
        let (aim, bits) = match offset {
            Offset::Lattice(aim) => (aim, None),
            Offset::Exact(bits) => (expected, Some(bits)),
        };
        let change = [0, 1].map(|axis| aim.point[axis].wrapping_sub(expected.point[axis]));
        let wanted = match change {
            _ if bits.is_some() => EXACT,
            _ if aim.is_flipped != expected.is_flipped => FLIPPED,
            [x @ -1..=1, y @ -1..=1] => (3 * x.rem_euclid(3) + y.rem_euclid(3)) as usize,
            _ => FAR,
        };
        let [earlier, beside] = [fan, fan.saturating_sub(1)].map(|fan| usize::from(self.surprises[fan]));
        let (odds, mut found) = (&mut self.symbols[earlier][beside], expected);
        let mut symbol = coder.symbol(odds, if aim.length == expected.length { wanted } else { RESIZED });
        if symbol == RESIZED {
            let change = coder.signed(&mut self.lengths, 0, i32::from(aim.length) - i32::from(expected.length));
            (found.length, symbol) = (expected.length.wrapping_add(change as u16), coder.symbol(odds, wanted));
        }
        self.surprises[fan] = u8::from(symbol > 0) + u8::from(symbol >= FAR);
        let change = match symbol {
            ..FAR => [symbol / 3, symbol % 3].map(|digit| [0, 1, -1][digit]),
            FAR | FLIPPED => change.map(|part| coder.signed(&mut self.steps[earlier], 0, part)),
            _ => {
                let mut word = |word: u32| coder.raw(16, word >> 16) << 16 | coder.raw(16, word & 0xffff);
                return Offset::Exact(bits.unwrap_or_default().map(&mut word));
            }
        };
        found.is_flipped ^= symbol == FLIPPED;
        found.point = [0, 1].map(|axis| expected.point[axis].wrapping_add(change[axis]));
        Offset::Lattice(found)
    }
}
