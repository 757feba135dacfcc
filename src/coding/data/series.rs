//! Floats that change smoothly from sample to sample, as a transform's or a camera's do.
//!
//! Each number is predicted in the way that has lately missed least, and the miss is a count of steps between floats.

use std::hint::select_unpredictable as select;
use std::ops::Range;

use super::lattice::{EXPONENTS, Lattice, MANTISSA, code_value, lowest_bit};
use super::rigid::{MATRIX, Rigid};
use crate::coding::adaptive::{Coder, Decoder, Encoder, Numbers, Odds};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::{cheapest, dot};
use crate::scene::Kind;

/// The most numbers in a sample.
const PLACES: usize = 1 << 20;
/// The bits after the point of an `f32`, and of a float of 16 bits.
const FLOAT_MANTISSA: u32 = 23;
const HALF_MANTISSA: u32 = 10;

/// What is known of the samples beyond their type.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Traits {
    /// Whether all values have the mantissa of a float of 16 bits.
    pub are_halves: bool,
    /// So many quaternions of about unit length follow each other from the place `first_quaternion`.
    pub quaternions: usize,
    pub first_quaternion: usize,
}

impl Traits {
    pub fn write(self, out: &mut Vec<u8>) {
        out.number(self.are_halves.into());
        out.number(self.quaternions);
        out.number(self.first_quaternion);
    }

    pub fn read(reader: &mut Reader) -> Result<Self> {
        let are_halves = reader.flag()?;
        let quaternions = reader.count("quaternions in a sample", PLACES)?;
        Ok(Self { are_halves, quaternions, first_quaternion: reader.count("numbers in a sample", PLACES)? })
    }

    fn quaternion_places(self) -> Range<usize> {
        self.first_quaternion..self.first_quaternion + 4 * self.quaternions
    }
}

/// Whether a float's mantissa is that of one of 16 bits.
pub fn is_half(value: f64) -> bool {
    value.to_bits().trailing_zeros() >= MANTISSA - HALF_MANTISSA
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

/// Returns whether every value is finite and, when writing, lies on its lattice.
fn code<C: Coder>(coder: &mut C, values: &mut [f64], count: usize, kind: Kind, traits: Traits) -> bool {
    let mantissa = match kind {
        _ if traits.are_halves => HALF_MANTISSA,
        Kind::Float => FLOAT_MANTISSA,
        _ => MANTISSA,
    };
    let mut places = code_places(coder, values, count, mantissa);
    let moves = Vec::from_iter(places.iter().map(|place| !place.is_fixed));
    let mut odds = [Odds::default(); 4];
    let mut turn_misses = vec![0.0; MATRIX.max(traits.quaternions)];
    let quaternions = traits.quaternion_places();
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
        let is_sound = if count == MATRIX && quaternions.is_empty() {
            let mut rigid = Rigid::new(a);
            rigid.order.into_iter().enumerate().filter(|&(_, number)| moves[number]).all(|(step, number)| {
                code_place(number, rigid.predict(step, now).map(|guess| (guess, &mut turn_misses[step])), now)
            })
        } else {
            let mut others = (0..quaternions.start).chain(quaternions.end..count).filter(|&number| moves[number]);
            others.all(|number| code_place(number, None, now))
                && quaternions.clone().step_by(4).zip(&mut turn_misses).all(|(first, miss)| {
                    // The largest part comes last, since the unit length says most about it.
                    let largest = cheapest(a[first..first + 4].iter().map(|part| -part.abs())).unwrap_or(0);
                    let [x, y, z, last] = [1, 2, 3, 0].map(|step| first + (largest + step) % 4);
                    let is_sound = [x, y, z].into_iter().all(|number| !moves[number] || code_place(number, None, now));
                    let known = [now[x], now[y], now[z]];
                    let guess = (1.0 - dot(known, known)).max(0.0).sqrt().copysign(a[last]);
                    is_sound && (!moves[last] || code_place(last, Some((guess, miss)), now))
                })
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

fn suits(kind: Kind, lengths: &[usize]) -> bool {
    let is_even = lengths.len() > 1 && lengths.iter().all(|&length| length == lengths[0]);
    matches!(kind, Kind::Float | Kind::Double) && is_even && (1..=PLACES).contains(&lengths[0])
}

/// `None` unless the samples are several, of one length, and finite floats of moderate range.
///
/// `quaternions` are the places that may hold some. It gives the traits that the code needs.
pub fn write(bytes: &[u8], kind: Kind, lengths: &[usize], quaternions: Range<usize>) -> Option<(Traits, Vec<u8>)> {
    let mut values: Vec<f64> = match kind {
        _ if !suits(kind, lengths) => return None,
        Kind::Float => bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
        _ => bytemuck::pod_collect_to_vec(bytes),
    };
    let candidates = values[quaternions.clone()].as_chunks::<4>().0;
    let units = candidates.iter().filter(|&&parts| (dot(parts, parts) - 1.0).abs() < 0.02).count();
    let mut traits = Traits { are_halves: values.iter().all(|&value| is_half(value)), ..Traits::default() };
    if 2 * units > candidates.len() {
        traits.quaternions = candidates.len();
        traits.first_quaternion = quaternions.start;
    }
    let mut encoder = Encoder::default();
    let mut out = Vec::new();
    code(&mut encoder, &mut values, lengths[0], kind, traits).then(|| encoder.finish(&mut out))?;
    Some((traits, out))
}

/// The samples' bytes.
pub fn read(bytes: &[u8], kind: Kind, lengths: &[usize], traits: Traits) -> Result<Vec<u8>> {
    let fits = suits(kind, lengths) && traits.quaternion_places().end <= lengths[0];
    ensure!(fits, Corrupt, "these samples cannot be a series");
    let (mut decoder, mut values) = (Decoder::new(bytes), vec![0.0; lengths.len() * lengths[0]]);
    ensure!(code(&mut decoder, &mut values, lengths[0], kind, traits), Corrupt, "a value of a series is not finite");
    decoder.finish()?;
    Ok(match kind {
        Kind::Float => Vec::from_iter(values.iter().map(|&value| (value as f32).to_le_bytes())).into_flattened(),
        _ => bytemuck::cast_slice(&values).into(),
    })
}
