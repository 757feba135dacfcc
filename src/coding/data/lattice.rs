//! Codes a float exactly, as the number of floats between it and a guess.

use crate::coding::adaptive::{Coder, Odds, SYMBOLS};
use crate::math::power_of_two;

/// The bits after the point of an `f64`.
pub const MANTISSA: u32 = 52;
/// No lattice is finer or coarser than 2 to this power.
pub const EXPONENTS: i32 = 500;
/// The symbol of a miss that has as many bits as expected.
const EXPECTED: u32 = 7;

/// The floats of one width that are multiples of a power of two, counted outwards from 0.
#[derive(Clone, Copy)]
pub struct Lattice {
    /// The power of two, and its reciprocal.
    spacing: f64,
    density: f64,
    mantissa: u32,
}

impl Lattice {
    pub fn new(exponent: i32, mantissa: u32) -> Self {
        Self { spacing: power_of_two(exponent), density: power_of_two(-exponent), mantissa }
    }

    /// The count of the first float whose neighbours are no nearer than the multiples, and what its bits exceed that by.
    fn knee(self) -> (u64, u64) {
        (1 << self.mantissa, u64::from(1022 + self.mantissa) << self.mantissa)
    }

    /// The count of the nearest. Those below 0 count from -1, so that both zeros have one.
    #[inline(always)]
    fn rank(self, value: f64) -> i64 {
        let scaled = value.abs() * self.density;
        let (knee, excess) = self.knee();
        let shift = MANTISSA - self.mantissa;
        let count = if scaled < knee as i64 as f64 {
            // As `round`, which would be a call on the oldest x86-64.
            let whole = scaled as i64;
            whole + i64::from(scaled - whole as f64 >= 0.5)
        } else {
            (((scaled.to_bits() + (1 << shift >> 1)) >> shift) - excess) as i64
        };
        count ^ (value.to_bits() as i64 >> 63)
    }

    #[inline(always)]
    fn value(self, rank: i64) -> f64 {
        let count = rank ^ (rank >> 63);
        let (knee, excess) = self.knee();
        let scaled = if (count as u64) < knee {
            count as f64
        } else {
            f64::from_bits((count as u64).wrapping_add(excess) << (MANTISSA - self.mantissa))
        };
        (scaled * self.spacing).copysign(f64::from_bits(rank as u64))
    }
}

/// The power of two in a float's lowest set bit.
pub fn lowest_bit(value: f64) -> i32 {
    let bits = value.to_bits();
    if value == 0.0 {
        i32::MAX
    } else {
        (bits >> MANTISSA & 0x7ff) as i32 - 1075 + (bits | 1 << MANTISSA).trailing_zeros() as i32
    }
}

fn length(magnitude: u64) -> u32 {
    u64::BITS - magnitude.leading_zeros()
}

/// A miss: its length against the one expected, then its other bits and its sign.
#[inline(always)]
fn code_miss(coder: &mut impl Coder, odds: &mut Odds, expected: u32, miss: i64) -> i64 {
    let (magnitude, escape) = (miss.unsigned_abs(), SYMBOLS as u32 - 1);
    let symbol = (length(magnitude) + EXPECTED).wrapping_sub(expected).min(escape);
    let bits = match coder.symbol(odds, symbol as usize) as u32 {
        symbol if symbol == escape => coder.raw(7, length(magnitude)),
        symbol => (symbol + expected).saturating_sub(EXPECTED),
    };
    let Some(mut left) = bits.min(u64::BITS).checked_sub(1) else { return 0 };
    let mut found = 1u64;
    while left > 0 {
        let count = left.min(31);
        left -= count;
        found = found << count | u64::from(coder.raw(count, (magnitude >> left) as u32 & ((1 << count) - 1)));
    }
    if coder.raw(1, (miss < 0).into()) == 1 { (found as i64).wrapping_neg() } else { found as i64 }
}

/// Codes a value as its miss from a guess, which is `likely` to be off by so much.
#[inline(always)]
pub fn code_value<C: Coder>(
    coder: &mut C,
    odds: &mut [Odds; 4],
    lattice: Lattice,
    guess: f64,
    likely: f64,
    value: &mut f64,
) -> bool {
    let rank = lattice.rank(guess);
    let expected = length(lattice.rank(guess.abs() + likely).abs_diff(rank ^ (rank >> 63)));
    let miss = if C::WRITES { lattice.rank(*value).wrapping_sub(rank) } else { 0 };
    let miss = code_miss(coder, &mut odds[expected.min(3) as usize], expected, miss);
    let coded = lattice.value(rank.wrapping_add(miss));
    if !C::WRITES {
        *value = coded;
    }
    coded.is_finite() && coded.to_bits() == value.to_bits()
}
