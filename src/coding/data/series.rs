//! Floats that change smoothly from sample to sample, as a transform's or a camera's do.
//!
//! Each number is predicted in the way that has lately missed least, and the miss is a count of steps between floats.

use std::hint::select_unpredictable as select;

use super::rigid::{MATRIX, Rigid};
use crate::coding::adaptive::{Coder, Decoder, Encoder, Numbers, Odds, SYMBOLS};
use crate::error::{Result, ensure};
use crate::math::power_of_two;
use crate::scene::Kind;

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
    /// The power of two, and its reciprocal.
    spacing: f64,
    density: f64,
    mantissa: u32,
}

impl Lattice {
    fn new(exponent: i32, mantissa: u32) -> Self {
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
        Place { lattice: Lattice::new(exponent, mantissa), is_fixed: is_fixed != 0, misses: [0.0; 3] }
    };
    (0..places).map(place).collect()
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

/// Returns whether every value is finite and, when writing, lies on its lattice.
fn code<C: Coder>(coder: &mut C, values: &mut [f64], count: usize, kind: Kind) -> bool {
    let mut places = code_places(coder, values, count, if kind == Kind::Float { 23 } else { MANTISSA });
    let moves = Vec::from_iter(places.iter().map(|place| !place.is_fixed));
    let mut odds = [Odds::default(); 4];
    let mut turn_misses = [0.0; MATRIX];
    for (value, place) in values.iter_mut().zip(&places) {
        if !code_value(coder, &mut odds, place.lattice, 0.0, 0.0, value) {
            return false;
        }
    }
    for start in (count..values.len()).step_by(count) {
        let (past, now) = values.split_at_mut(start);
        let now = &mut now[..count];
        let [a, b, c] = [1, 2, 3].map(|samples| &past[start - (samples * count).min(start)..][..count]);
        let mut code_place = |number: usize, turn: Option<(f64, &mut f64)>, now: &mut [f64]| {
            let history = [a[number], b[number], c[number]];
            places[number].code(coder, &mut odds, history, turn, &mut now[number])
        };
        // This fills the fixed places. No guess reads a place before its step.
        if !C::WRITES {
            now.copy_from_slice(a);
        }
        let is_sound = if count == MATRIX {
            let mut rigid = Rigid::new(a);
            rigid.order.into_iter().enumerate().filter(|&(_, number)| moves[number]).all(|(step, number)| {
                code_place(number, rigid.predict(step, now).map(|guess| (guess, &mut turn_misses[step])), now)
            })
        } else {
            (0..count).filter(|&number| moves[number]).all(|number| code_place(number, None, now))
        };
        if !is_sound {
            return false;
        }
    }
    true
}

impl Place {
    /// Codes its value after these three, the latest first. `turn` is one more guess, with how far it has lately missed.
    #[inline(always)]
    fn code(
        &mut self,
        coder: &mut impl Coder,
        odds: &mut [Odds; 4],
        [a, b, c]: [f64; 3],
        turn: Option<(f64, &mut f64)>,
        value: &mut f64,
    ) -> bool {
        let turn = turn.filter(|(guess, _)| guess.is_finite());
        let guesses = [a, 2.0 * a - b, 3.0 * (a - b) + c];
        // Of equals the first counts, and the turn is the first. Holding is always finite.
        let mut best = (a, self.misses[0]);
        for (guess, miss) in guesses.into_iter().zip(self.misses).skip(1) {
            best = select(guess.is_finite() & (miss < best.1), (guess, miss), best);
        }
        if let Some((guess, miss)) = &turn {
            best = select(**miss <= best.1, (*guess, **miss), best);
        }
        let is_sound = code_value(coder, odds, self.lattice, best.0, best.1, value);

        let learn = |miss: &mut f64, guess: f64| {
            if guess.is_finite() {
                *miss = 0.625 * *miss + 0.375 * (*value - guess).abs();
            }
        };
        self.misses.iter_mut().zip(guesses).for_each(|(miss, guess)| learn(miss, guess));
        turn.into_iter().for_each(|(guess, miss)| learn(miss, guess));
        is_sound
    }
}

/// Codes a value as its miss from a guess, which is `likely` to be off by so much.
#[inline(always)]
fn code_value<C: Coder>(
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

fn suits(kind: Kind, lengths: &[usize]) -> bool {
    let is_even = lengths.len() > 1 && lengths.iter().all(|&length| length == lengths[0]);
    matches!(kind, Kind::Float | Kind::Double) && is_even && (1..=PLACES).contains(&lengths[0])
}

/// `None` unless the samples are several, of one length, and finite floats of moderate range.
pub fn write(bytes: &[u8], kind: Kind, lengths: &[usize]) -> Option<Vec<u8>> {
    let mut values: Vec<f64> = match kind {
        _ if !suits(kind, lengths) => return None,
        Kind::Float => bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
        _ => bytemuck::pod_collect_to_vec(bytes),
    };
    let mut encoder = Encoder::default();
    let mut out = Vec::new();
    code(&mut encoder, &mut values, lengths[0], kind).then(|| encoder.finish(&mut out))?;
    Some(out)
}

/// The samples' bytes.
pub fn read(bytes: &[u8], kind: Kind, lengths: &[usize]) -> Result<Vec<u8>> {
    ensure!(suits(kind, lengths), Corrupt, "these samples cannot be a series");
    let (mut decoder, mut values) = (Decoder::new(bytes), vec![0.0; lengths.len() * lengths[0]]);
    ensure!(code(&mut decoder, &mut values, lengths[0], kind), Corrupt, "a value of a series is not finite");
    decoder.finish()?;
    Ok(match kind {
        Kind::Float => Vec::from_iter(values.iter().map(|&value| (value as f32).to_le_bytes())).into_flattened(),
        _ => bytemuck::cast_slice(&values).into(),
    })
}
