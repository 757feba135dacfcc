//! The entropy code of a segment's symbols: rANS with one state per lane, so that a *column* of them takes one step.
//!
//! A state has 32 bits and refills by 16. That leaves room for a token and 4 raw bits between two refills. The few
//! symbols with more take further steps.

#![expect(
    clippy::needless_range_loop,
    reason = "a loop of a fixed count is unrolled, and its vectors stay in registers"
)]

use fearless_simd::prelude::*;
use fearless_simd::u16x16;

use super::contexts::IDLE;
use super::finder::{Finder, Found};
use super::tables::{PRECISION, TOKENS, Table};
use crate::error::{Result, ensure};
use crate::math::intrinsics::look_up;
use crate::math::lanes;
use crate::math::lanes::{Floats, Ints, LANES, Lanes, Words, log2, width_of};
use crate::math::packing::{compress_backwards, expand};

/// States stay in `FLOOR..FLOOR << 16`, and start and end at `FLOOR`.
pub const FLOOR: u32 = 1 << 16;
pub const SLOTS: usize = 1 << PRECISION;
/// The raw bits that go with a token, the sign first.
pub const NEAR_BITS: u32 = 4;
/// Tokens from this one have more.
pub const LONG: u16 = 10;
/// The bins of one token: the contexts, rounded up to a power of two.
pub const BINS: usize = 32;

/// A symbol as the encoder keeps it: its token, its context and its first raw bits, from high to low.
pub type Entry = u16;

/// A token times [`BINS`], plus its context.
#[inline(always)]
pub fn bin(entry: Entry) -> usize {
    usize::from(entry >> NEAR_BITS) % (TOKENS * BINS)
}

#[inline(always)]
pub fn token_of(entry: Entry) -> u16 {
    (entry >> NEAR_BITS) / BINS as u16
}

/// Each token's raw bits, with its sign's.
#[inline(always)]
fn raw_bits<S: Simd>(tokens: Words<S>) -> Words<S> {
    (tokens >> 1).max(tokens.min(1))
}

/// The lowest so many bits of each value.
#[inline(always)]
fn low_bits<S: Simd>(values: Words<S>, bits: Words<S>) -> Words<S> {
    values & !(Words::splat(bits.token(), u32::MAX) << bits)
}

/// Each symbol's token, and its raw bits with the sign lowest.
#[inline(always)]
fn split<S: Simd>(symbols: Ints<S>) -> (Words<S>, Words<S>) {
    let magnitudes = symbols.unsigned_abs();
    let bits: Words<S> = log2::<S, Floats<S>, Ints<S>>((magnitudes >> 1 | 1).bitcast()).bitcast();
    (bits + bits + (magnitudes >> bits), low_bits(magnitudes, bits) << 1 | symbols.bitcast::<Words<S>>() >> 31)
}

#[inline(always)]
pub fn entries<S: Simd>(symbols: Ints<S>, contexts: Words<S>) -> Lanes<Entry> {
    let (tokens, raw) = split(symbols);
    let (low, high) = ((tokens << BINS.ilog2() | contexts) << NEAR_BITS | raw & ((1 << NEAR_BITS) - 1)).split();
    *low.relaxed_narrow(high)
}

#[inline(always)]
pub fn widen<S: Simd>(values: u16x16<S>) -> Words<S> {
    let (low, high) = values.widen();
    low.combine(high)
}

/// The two further steps of a column, as the place of their raw bits and how many each takes at most.
const FURTHER: [(u32, u32); 2] = [(NEAR_BITS, 16), (NEAR_BITS + 16, 16)];

/// Where a [`Codebook`]'s range has its token.
pub const TOKEN_SHIFT: u32 = 26;

/// The tokens whose ranges are found in registers.
const COMPARED: usize = 5;

/// A group's tables for an encoder, one for each context.
pub struct Codebook {
    /// By [`bin`]: the first slot, the number of slots above 12 bits, and the token above 26.
    ranges: Box<[u32; TOKENS * BINS]>,
}

impl Codebook {
    pub fn new(tables: &[Table]) -> Self {
        let mut ranges = Box::new([0; TOKENS * BINS]);
        for (context, table) in tables.iter().enumerate() {
            for (token, start, slots) in table.used() {
                ranges[token * BINS + context] = start | slots << PRECISION | (token as u32) << TOKEN_SHIFT;
            }
        }
        ranges[IDLE as usize] = (SLOTS as u32) << PRECISION;
        Self { ranges }
    }

    pub fn ranges(&self) -> &[u32; TOKENS * BINS] {
        &self.ranges
    }

    #[inline(always)]
    fn ranges_of<S: Simd>(&self, simd: S, entries: &Lanes<Entry>) -> Words<S> {
        let bins = widen::<S>((*entries).simd_into(simd)) >> NEAR_BITS;
        if width_of(simd) < LANES || bins.simd_ge((COMPARED * BINS) as u32).any_true() {
            return lanes(|lane| self.ranges[bin(entries[lane])]).simd_into(simd);
        }
        // Small tokens are the usual ones, and theirs are found without leaving the registers.
        let rows = self.ranges.as_chunks::<BINS>().0;
        let mut found = look_up(&rows[0], bins);
        for token in 1..COMPARED {
            found = bins.simd_ge((token * BINS) as u32).select(look_up(&rows[token], bins), found);
        }
        found
    }
}

/// The first slots, the numbers of slots and the tokens of some of a [`Codebook`]'s ranges.
#[inline(always)]
fn unpack<S: Simd>(ranges: Words<S>) -> [Words<S>; 3] {
    [ranges & (SLOTS as u32 - 1), (ranges & ((1 << TOKEN_SHIFT) - 1)) >> PRECISION, ranges >> TOKEN_SHIFT]
}

/// Takes columns from the last to the first.
pub struct Encoder<S: Simd> {
    states: Words<S>,
    /// From the last to the first.
    words: Vec<u16>,
    used: usize,
}

impl<S: Simd> Encoder<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { states: FLOOR.simd_into(simd), words: Vec::new(), used: 0 }
    }

    /// Moves a word out of each state that has no room for `bits` more, once it is divided by its `slots`.
    #[inline(always)]
    fn make_room(&mut self, bits: Words<S>, slots: Words<S>) {
        let is_full = (self.states >> 1 >> (bits ^ 31)).simd_ge(slots);
        if self.words.len() < self.used + LANES {
            self.words.resize(2 * self.used + 1024, 0);
        }
        self.used += compress_backwards(self.states, is_full, &mut self.words[self.used..].as_chunks_mut().0[0]);
        self.states = is_full.select(self.states >> 16, self.states);
    }

    /// `symbols` is asked only if one of them is [`LONG`].
    #[inline(always)]
    pub fn write(&mut self, codebook: &Codebook, entries: &Lanes<Entry>, symbols: impl FnOnce() -> Lanes) {
        let simd = self.states.token();
        let [starts, slots, tokens] = unpack(codebook.ranges_of(simd, entries));
        let bits = raw_bits(tokens);
        if tokens.simd_ge(u32::from(LONG)).any_true() {
            let raw = split(symbols().simd_into(simd)).1;
            for (place, most) in FURTHER.into_iter().rev() {
                let bits = (bits.max(place) - place).min(most);
                self.make_room(bits, 1.simd_into(simd));
                self.states = self.states << bits | low_bits(raw >> place, bits);
            }
        }
        self.make_room(bits.min(NEAR_BITS) + PRECISION, slots);
        let states = self.states << bits.min(NEAR_BITS) | widen((*entries).simd_into(simd)) & ((1 << NEAR_BITS) - 1);
        // SIMD divides only floats. The quotient is below 2^20, so this gives it or 1 more.
        let halves: Floats<S> = (states >> 1).bitcast::<Ints<S>>().to_float();
        let ratio = (halves + 0.5) * (Floats::splat(simd, 2.0) / slots.bitcast::<Ints<S>>().to_float::<Floats<S>>());
        let near: Words<S> = (ratio + 0.5).to_int::<Ints<S>>().bitcast();
        let quotient = near - ((states - near * slots) >> 31);
        self.states = states + (quotient << PRECISION) - quotient * slots + starts;
    }

    pub fn finish(self) -> Vec<u8> {
        let words = self.words[..self.used].iter().rev().map(|word| word.to_le_bytes());
        [self.states.map(u32::to_le_bytes).as_flattened(), words.collect::<Vec<_>>().as_flattened()].concat()
    }
}

/// Gives columns back in order. A damaged code gives arbitrary ones until [`finish`](Self::finish) reports it.
pub struct Decoder<S: Simd> {
    states: Words<S>,
    /// With zeros after them, so that a column's worth can always be read.
    words: Vec<u16>,
    used: usize,
}

impl<S: Simd> Decoder<S> {
    #[inline(always)]
    pub fn new(simd: S, code: &[u8]) -> Result<Self> {
        ensure!(code.len() >= 4 * LANES && code.len().is_multiple_of(2), Corrupt, "an entropy code is cut short");
        let (states, words) = code.split_at(4 * LANES);
        let words = words.as_chunks().0.iter().map(|&bytes| u16::from_le_bytes(bytes)).chain([0; LANES]).collect();
        Ok(Self { states: Words::from_fn(simd, |lane| u32::from_le_bytes(states.as_chunks().0[lane])), words, used: 0 })
    }

    /// Takes raw bits from each of these states, and refills them.
    #[inline(always)]
    fn raw(&mut self, states: Words<S>, bits: Words<S>) -> Words<S> {
        let words: &Lanes<u16> = self.words.get(self.used..).and_then(<[u16]>::first_chunk).unwrap_or(&[0; LANES]);
        let left = states >> bits;
        let is_low = (left >> 16).simd_eq(0);
        let (next, count) = expand(words, is_low);
        self.states = is_low.select(left << 16, left) | next;
        self.used += count;
        low_bits(states, bits)
    }

    #[inline(always)]
    pub fn read(&mut self, finder: &Finder, contexts: Words<S>) -> Ints<S> {
        let Found { tokens, slots, offsets } = finder.find(contexts, self.states & (SLOTS as u32 - 1));
        let bits = raw_bits(tokens);
        let mut raw = self.raw(slots * (self.states >> PRECISION) + offsets, bits.min(NEAR_BITS));
        if tokens.simd_ge(u32::from(LONG)).any_true() {
            for (place, most) in FURTHER {
                raw |= self.raw(self.states, (bits.max(place) - place).min(most)) << place;
            }
        }
        let bits = bits.max(1) - 1;
        let (magnitudes, signs) = ((tokens - bits - bits) << bits | raw >> 1, (raw << 31).bitcast::<Ints<S>>() >> 31);
        (magnitudes.bitcast::<Ints<S>>() ^ signs) - signs
    }

    /// Checks that the code ends where the columns do.
    #[inline(always)]
    pub fn finish(self) -> Result<()> {
        let is_clean = *self.states == [FLOOR; LANES] && self.used + LANES == self.words.len();
        ensure!(is_clean, Corrupt, "an entropy code does not end cleanly");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coding::contexts::CONTEXTS;
    use crate::coding::tables::token;
    use crate::math::lanes::baseline;
    use crate::math::random::Random;

    /// The bytes of columns that have come back. Each lane has its own context, and the last is idle.
    fn size(columns: &[Lanes]) -> usize {
        let simd = baseline();
        let contexts = Words::from_fn(simd, |lane| if lane + 1 < LANES { lane as u32 } else { IDLE });
        let mut counts = [[0; TOKENS]; CONTEXTS];
        for (lane, symbol) in columns.iter().flat_map(|column| column.iter().enumerate()) {
            counts[lane][token(symbol.unsigned_abs())] += 1;
        }
        let tables = counts.each_ref().map(Table::fit);
        let codebook = Codebook::new(&tables);
        let mut encoder = Encoder::new(simd);
        columns
            .iter()
            .rev()
            .for_each(|column| encoder.write(&codebook, &entries((*column).simd_into(simd), contexts), || *column));
        let code = encoder.finish();
        for finder in [Finder::keys(&tables), Finder::ends(&tables)] {
            for count in [columns.len(), columns.len() / 2] {
                let mut decoder = Decoder::new(simd, &code).unwrap();
                columns[..count].iter().for_each(|column| assert_eq!(*decoder.read(&finder, contexts), *column));
                assert_eq!(decoder.finish().is_ok(), count == columns.len());
            }
        }
        code.len()
    }

    fn columns(count: usize, mut symbol: impl FnMut(usize) -> i32) -> Vec<Lanes> {
        (0..count).map(|_| std::array::from_fn(|lane| if lane + 1 < LANES { symbol(lane) } else { 0 })).collect()
    }

    #[test]
    fn symbols_of_every_width_and_every_rarity_come_back() {
        let mut random = Random(4);
        size(&columns(20_000, |_| random.bits() as i32 >> random.below(32)));
        size(&columns(200, |_| [i32::MIN, i32::MAX, -1, (1 << 30) - 1, 3 << 29][random.below(5)]));
        size(&columns(100_000, |lane| i32::from(random.below(1 << lane) == 0) * (random.below(61) as i32 - 30)));
    }

    #[test]
    fn a_sparse_source_costs_its_entropy() {
        let mut random = Random(5);
        let bytes = size(&columns(20_000, |_| i32::from(random.below(20) == 0)));
        // H(0.05) and a sign bit for one value in twenty.
        assert!((bytes as f64) < 1.02 * 300_000.0 * (0.2864 + 0.05) / 8.0, "{bytes} bytes");
    }
}
