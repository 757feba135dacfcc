//! Symbols coded with rANS by odds that learn, for data with too many contexts to store a table for each.
//!
//! A model is written once, against [`Coder`]: each call takes the value to write and returns the value coded.

use std::hint::select_unpredictable as select;

use super::tables::{token, token_range};
use crate::error::{Result, ensure};

/// Few enough that finding a symbol and learning from it take a few instructions and no branch.
pub const SYMBOLS: usize = 16;
/// Frequencies sum to 2 to this power.
const PRECISION: u32 = 15;
/// The state stays in `FLOOR..FLOOR << 32`, and starts and ends at `FLOOR`.
const FLOOR: u64 = 1 << 31;

/// How far the odds move after each count of symbols, in 65536ths.
const RATES: [i16; 256] = {
    let (mut rates, mut seen) = ([0; 256], 0);
    while seen < 256 {
        rates[seen] = (65536 / (seen + 3)) as i16;
        seen += 1;
    }
    rates
};

/// For each symbol, the odds that give it every slot but one for each of the others.
const CERTAIN: [[i16; SYMBOLS]; SYMBOLS] = {
    let (mut starts, mut at) = ([[0; SYMBOLS]; SYMBOLS], 0);
    while at < SYMBOLS * SYMBOLS {
        let (certain, symbol) = (at / SYMBOLS, at % SYMBOLS);
        starts[certain][symbol] = if symbol < certain { i16::MAX - symbol as i16 } else { 15 - symbol as i16 };
        at += 1;
    }
    starts
};

/// The frequencies of one context's symbols.
#[derive(Clone, Copy)]
pub struct Odds {
    /// Each symbol's first slot. They descend, so that rounding down favours symbol 0 and long runs of it are free.
    starts: [i16; SYMBOLS],
    seen: u8,
}

impl Default for Odds {
    fn default() -> Self {
        Self { starts: std::array::from_fn(|symbol| 2048 * (15 - symbol as i16)), seen: 0 }
    }
}

impl Odds {
    /// A symbol's first slot and its number of slots.
    #[inline]
    fn slots(&self, symbol: usize) -> (u32, u32) {
        let (start, end) = (self.starts[symbol % SYMBOLS], self.starts[symbol.wrapping_sub(1) % SYMBOLS]);
        (start as u32, (end - start) as u32 % (1 << PRECISION))
    }

    #[inline]
    fn learn(&mut self, symbol: usize) {
        approach(&mut self.starts, &CERTAIN[symbol % SYMBOLS], RATES[usize::from(self.seen)]);
        self.seen = self.seen.saturating_add(1);
    }
}

/// Moves slots part of the way to a goal. The compiler vectorises this only where it stands alone.
#[inline(never)]
fn approach(starts: &mut [i16; SYMBOLS], goals: &[i16; SYMBOLS], rate: i16) {
    for (start, goal) in starts.iter_mut().zip(goals) {
        *start += ((i32::from(goal - *start) * i32::from(rate)) >> 16) as i16;
    }
}

/// The odds of one context's numbers: each takes 15 more tokens.
pub type Numbers = [Odds; 5];

/// Either direction of the code. A decoder ignores the values that it is given.
pub trait Coder {
    /// Whether the values given are the real ones.
    const WRITES: bool;

    /// A symbol, by odds that stay as they are.
    fn fixed(&mut self, odds: &Odds, symbol: usize) -> usize;

    /// A value of up to 31 bits, all equally likely.
    fn raw(&mut self, bits: u32, value: u32) -> u32;

    #[inline(always)]
    fn symbol(&mut self, odds: &mut Odds, symbol: usize) -> usize {
        let symbol = self.fixed(odds, symbol);
        odds.learn(symbol);
        symbol
    }

    /// A symbol in a context so narrow that it needs a broad one to start from and to lean on.
    #[inline(always)]
    fn refined(&mut self, broad: &mut Odds, narrow: &mut Odds, symbol: usize) -> usize {
        if narrow.seen == 0 {
            *narrow = Odds { seen: 1, ..*broad };
        }
        let mean = |symbol: usize| ((broad.starts[symbol] as u16 + narrow.starts[symbol] as u16 + 1) >> 1) as i16;
        let symbol = self.fixed(&Odds { starts: std::array::from_fn(mean), seen: 0 }, symbol);
        narrow.learn(symbol);
        broad.learn(symbol);
        symbol
    }

    /// A token, as symbols that add up to it.
    #[inline(always)]
    fn token(&mut self, odds: &mut Numbers, token: usize) -> usize {
        let mut sum = 0;
        for odds in odds {
            let symbol = self.symbol(odds, token.wrapping_sub(sum).min(SYMBOLS - 1));
            sum += symbol;
            if symbol < SYMBOLS - 1 {
                break;
            }
        }
        sum.min(63)
    }

    #[inline(always)]
    fn unsigned(&mut self, odds: &mut Numbers, value: u32) -> u32 {
        let (first, bits) = token_range(self.token(odds, token(value)));
        first + self.raw(bits, value.wrapping_sub(first))
    }

    /// The 15 tokens from `least`, at most 48, take one symbol. They swap places with those below.
    #[inline(always)]
    fn signed(&mut self, odds: &mut Numbers, least: usize, value: i32) -> i32 {
        let swap = |token: usize, split: usize, rest: usize| match token {
            _ if token < split => token + rest,
            _ if token < split + rest => token - split,
            _ => token,
        };
        let rank = self.token(odds, swap(token(value.unsigned_abs()), least, SYMBOLS - 1));
        let (first, bits) = token_range(swap(rank, SYMBOLS - 1, least));
        let raw = value.unsigned_abs().wrapping_sub(first) << 1 | u32::from(value < 0);
        let raw = self.raw(bits + u32::from(first != 0), raw);
        let magnitude = (first + (raw >> 1)) as i32;
        select(raw & 1 == 1, magnitude.wrapping_neg(), magnitude)
    }
}

/// A symbol's slots among `2^bits`.
struct Item {
    start: u32,
    slots: u16,
    bits: u8,
}

/// Collects symbols, since rANS codes them last to first.
#[derive(Default)]
pub struct Encoder(Vec<Item>);

impl Encoder {
    pub fn finish(self, out: &mut Vec<u8>) {
        let (mut state, mut words) = (FLOOR, Vec::new());
        for item in self.0.iter().rev() {
            let slots = u64::from(item.slots);
            if state >= (FLOOR << 32 >> item.bits) * slots {
                words.push(state as u32);
                state >>= 32;
            }
            state = ((state / slots) << item.bits) + state % slots + u64::from(item.start);
        }
        words.extend([(state >> 32) as u32, state as u32]);
        out.extend(words.iter().rev().flat_map(|word| word.to_le_bytes()));
    }
}

impl Coder for Encoder {
    const WRITES: bool = true;

    #[inline]
    fn fixed(&mut self, odds: &Odds, symbol: usize) -> usize {
        let (start, slots) = odds.slots(symbol);
        self.0.push(Item { start, slots: slots as u16, bits: PRECISION as u8 });
        symbol
    }

    #[inline]
    fn raw(&mut self, bits: u32, value: u32) -> u32 {
        if bits > 0 {
            self.0.push(Item { start: value, slots: 1, bits: bits as u8 });
        }
        value
    }
}

/// A damaged code gives arbitrary values until [`check`](Self::check) or [`finish`](Self::finish) reports it.
pub struct Decoder<'a> {
    code: &'a [u8],
    used: usize,
    state: u64,
}

/// A decoder's place in its code.
#[derive(Clone, Copy)]
pub struct Bookmark {
    used: usize,
    state: u64,
}

impl<'a> Decoder<'a> {
    /// One that goes on where another of the same code stood.
    pub fn at(code: &'a [u8], Bookmark { used, state }: Bookmark) -> Self {
        Self { code, used, state }
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark { used: self.used, state: self.state }
    }

    pub fn new(code: &'a [u8]) -> Self {
        let state = code.first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes));
        Self { code, used: 8, state }
    }

    /// Sets the state and refills it, without a branch that would often be mispredicted.
    #[inline(always)]
    fn advance(&mut self, state: u64) {
        let word = self.code.get(self.used..self.used + 4).and_then(<[u8]>::first_chunk);
        let word = word.map_or(0, |&bytes| u64::from(u32::from_le_bytes(bytes)));
        self.state = select(state < FLOOR, state << 32 | word, state);
        self.used += 4 * usize::from(state < FLOOR);
    }

    /// Checks that the code has not run out.
    pub fn check(&self) -> Result<()> {
        ensure!(self.used <= self.code.len(), Corrupt, "an entropy code ends early");
        Ok(())
    }

    /// Checks that the code ends where the values do.
    pub fn finish(self) -> Result<()> {
        ensure!(self.state == FLOOR && self.used == self.code.len(), Corrupt, "an entropy code does not end cleanly");
        Ok(())
    }
}

impl Coder for Decoder<'_> {
    const WRITES: bool = false;

    #[inline(always)]
    fn fixed(&mut self, odds: &Odds, _: usize) -> usize {
        let slot = self.state as u32 % (1 << PRECISION);
        let past = |symbol: usize| usize::from(odds.starts[symbol] > slot as i16);
        let quarter = 4 * (past(3) + past(7) + past(11));
        let symbol = quarter + past(quarter) + past(quarter + 1) + past(quarter + 2);
        let (start, slots) = odds.slots(symbol);
        self.advance(u64::from(slots) * (self.state >> PRECISION) + u64::from(slot - start));
        symbol
    }

    #[inline(always)]
    fn raw(&mut self, bits: u32, _: u32) -> u32 {
        let raw = self.state & ((1 << bits) - 1);
        self.advance(self.state >> bits);
        raw as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    fn code(coder: &mut impl Coder, values: &[i32]) -> Vec<i32> {
        let mut odds = Numbers::default();
        values.iter().enumerate().map(|(index, &value)| coder.signed(&mut odds, index % 49, value)).collect()
    }

    fn symbols(symbols: impl Iterator<Item = usize>) -> usize {
        let (mut encoder, mut odds, mut bytes) = (Encoder::default(), Odds::default(), Vec::new());
        symbols.for_each(|symbol| _ = encoder.symbol(&mut odds, symbol));
        encoder.finish(&mut bytes);
        bytes.len()
    }

    #[test]
    fn values_of_every_width_come_back() {
        let (mut random, mut values) = (Random(4), vec![0, i32::MIN, i32::MAX, -1]);
        values.extend((0..20_000).map(|_| random.bits() as i32 >> random.below(32)));
        let (mut encoder, mut bytes) = (Encoder::default(), Vec::new());
        code(&mut encoder, &values);
        encoder.finish(&mut bytes);
        let mut decoder = Decoder::new(&bytes);
        assert_eq!(code(&mut decoder, &vec![0; values.len()]), values);
        decoder.finish().unwrap();
        let mut decoder = Decoder::new(&bytes);
        code(&mut decoder, &values[1..]);
        assert!(decoder.finish().is_err());
    }

    #[test]
    fn symbols_cost_little_more_than_their_entropy() {
        let mut random = Random(5);
        let (varied, zeros) = (symbols((0..80_000).map(|_| 5 + random.below(4))), symbols((0..1_000_000).map(|_| 0)));
        assert!(varied < 20_400 && zeros < 120, "{varied} and {zeros} bytes");
    }
}
