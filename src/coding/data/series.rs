//! Floats that change smoothly from sample to sample, as a transform's or a camera's do.
//!
//! Each number is predicted in the way that has lately missed least, and the miss is a count of steps between floats.

use super::rigid::{MATRIX, Rigid};
use crate::coding::adaptive::{Coder, Decoder, Encoder, Numbers, Odds, SYMBOLS};
use crate::error::{Result, ensure};
use crate::math::{cheapest, power_of_two};
use crate::scene::{Kind, Value};

/// The bits after the point of an `f64`.
const MANTISSA: u32 = 52;
/// No lattice is finer or coarser than 2 to this power.
const EXPONENTS: i32 = 500;
/// The most numbers in a sample.
const PLACES: usize = 1 << 20;
/// The symbol of a miss that has as many bits as expected.
const EXPECTED: u32 = 7;

/// The floats of one width that are multiples of a power of two, counted outwards from 0.
#[derive(Clone, Copy)]
struct Lattice {
    exponent: i32,
    mantissa: u32,
}

impl Lattice {
    /// The count of the first float whose neighbours are no nearer than the multiples, and what its bits exceed that by.
    fn knee(self) -> (u64, u64) {
        (1 << self.mantissa, u64::from(1022 + self.mantissa) << self.mantissa)
    }

    /// The count of the nearest. Those below 0 count from -1, so that both zeros have one.
    fn rank(self, value: f64) -> i64 {
        let (scaled, (knee, excess)) = (value.abs() * power_of_two(-self.exponent), self.knee());
        let shift = MANTISSA - self.mantissa;
        let count = match scaled < knee as f64 {
            true => scaled.round() as u64,
            false => ((scaled.to_bits() + (1 << shift >> 1)) >> shift) - excess,
        };
        if value.is_sign_negative() { !(count as i64) } else { count as i64 }
    }

    fn value(self, rank: i64) -> f64 {
        let (count, (knee, excess)) = (if rank < 0 { !rank } else { rank } as u64, self.knee());
        let scaled = match count < knee {
            true => count as f64,
            false => f64::from_bits(count.wrapping_add(excess) << (MANTISSA - self.mantissa)),
        };
        (scaled * power_of_two(self.exponent)).copysign(if rank < 0 { -1.0 } else { 1.0 })
    }
}

/// The power of two in a float's lowest set bit.
fn lowest_bit(value: f64) -> i32 {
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

/// One number of every sample.
struct Place {
    lattice: Lattice,
    is_fixed: bool,
    /// How far holding, a line and a parabola have lately missed.
    misses: [f64; 3],
}

fn code_places(coder: &mut impl Coder, values: &[f64], places: usize, mantissa: u32) -> Vec<Place> {
    let (mut exponents, mut flags, mut exponent) = (Numbers::default(), Odds::default(), 0i32);
    let place = |place: usize| {
        let own = || values[place..].iter().step_by(places).copied();
        let lowest = own().map(lowest_bit).min().filter(|&lowest| lowest < i32::MAX).unwrap_or(exponent);
        let change = coder.signed(&mut exponents, 0, lowest.clamp(-EXPONENTS, EXPONENTS) - exponent);
        exponent = exponent.saturating_add(change).clamp(-EXPONENTS, EXPONENTS);
        let is_fixed = coder.symbol(&mut flags, own().all(|value| value.to_bits() == values[place].to_bits()).into());
        Place { lattice: Lattice { exponent, mantissa }, is_fixed: is_fixed != 0, misses: [0.0; 3] }
    };
    (0..places).map(place).collect()
}

/// A miss: its length against the one expected, then its other bits and its sign.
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

/// Returns whether every value is finite and, when writing, lies on its lattice.
fn code<C: Coder>(coder: &mut C, values: &mut [f64], count: usize, kind: Kind) -> bool {
    let mut places = code_places(coder, values, count, if kind == Kind::Float { 23 } else { MANTISSA });
    let (mut odds, mut rigid_misses) = ([Odds::default(); 4], [0.0; MATRIX]);
    for start in (0..values.len()).step_by(count) {
        let rigid = (count == MATRIX && start > 0).then(|| Rigid::new(&values[start - count..]));
        let order = (0..count).map(|step| rigid.as_ref().map_or(step, |rigid| rigid.order[step]));
        for (step, number) in order.enumerate() {
            let (place, at) = (&mut places[number], start + number);
            let back = |samples: usize| if start == 0 { 0.0 } else { values[at - (samples * count).min(start)] };
            if place.is_fixed && start > 0 {
                values[at] = back(1);
                continue;
            }
            let timed = [back(1), 2.0 * back(1) - back(2), 3.0 * (back(1) - back(2)) + back(3)];
            let turned = rigid.as_ref().and_then(|rigid| rigid.predict(step, &values[start..]));
            let turned = turned.map(|guess| (guess, &mut rigid_misses[step]));
            let ways = turned.into_iter().chain(timed.into_iter().zip(&mut place.misses));
            let mut ways: Vec<(f64, &mut f64)> = ways.filter(|(guess, _)| guess.is_finite()).collect();
            let (guess, &mut likely) = ways[cheapest(ways.iter().map(|(_, miss)| **miss)).unwrap_or(0)];

            let (lattice, wanted) = (place.lattice, values[at]);
            let expected = length(lattice.rank(guess.abs() + likely).abs_diff(lattice.rank(guess.abs())));
            let miss = lattice.rank(wanted).wrapping_sub(lattice.rank(guess));
            let miss = code_miss(coder, &mut odds[expected.min(3) as usize], expected, miss);
            values[at] = lattice.value(lattice.rank(guess).wrapping_add(miss));
            if !values[at].is_finite() || (C::WRITES && values[at].to_bits() != wanted.to_bits()) {
                return false;
            }
            for (guess, miss) in ways.iter_mut().filter(|_| start > 0) {
                **miss = 0.625 * **miss + 0.375 * (values[at] - *guess).abs();
            }
        }
    }
    true
}

fn suits(kind: Kind, lengths: &[usize]) -> bool {
    let is_even = lengths.len() > 1 && lengths.iter().all(|&length| length == lengths[0]);
    matches!(kind, Kind::Float | Kind::Double) && is_even && (1..=PLACES).contains(&lengths[0])
}

/// `None` unless the samples are several, of one length, and finite floats of moderate range.
pub fn write(samples: &[Value]) -> Option<Vec<u8>> {
    let kind = samples[0].kind();
    let lengths: Vec<usize> = samples.iter().map(|sample| sample.bytes().len() / kind.width()).collect();
    suits(kind, &lengths).then_some(())?;
    let numbers = samples.iter().flat_map(|sample| (0..).map_while(|at| sample.number(at)));
    let (mut encoder, mut out) = (Encoder::default(), Vec::new());
    code(&mut encoder, &mut numbers.collect::<Vec<_>>(), lengths[0], kind).then(|| encoder.finish(&mut out))?;
    Some(out)
}

/// The samples' bytes.
pub fn read(bytes: &[u8], kind: Kind, lengths: &[usize]) -> Result<Vec<u8>> {
    ensure!(suits(kind, lengths), Corrupt, "these samples cannot be a series");
    let (mut decoder, mut values) = (Decoder::new(bytes), vec![0.0; lengths.len() * lengths[0]]);
    ensure!(code(&mut decoder, &mut values, lengths[0], kind), Corrupt, "a value of a series is not finite");
    decoder.finish()?;
    Ok(match kind {
        Kind::Float => values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect(),
        _ => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
    })
}
