//! Tokens, and the static frequency tables that code them.

use crate::error::{Result, ensure};
use crate::format::bytes::Reader;
use crate::math::lanes;

/// Magnitudes up to 3 are their own token; each octave above has two.
pub const TOKENS: usize = 64;
/// Frequencies sum to 2 to this power.
pub const PRECISION: u32 = 12;
const TOTAL: u32 = 1 << PRECISION;
const HINTED: u32 = 16;
/// The stored level of the most frequent token. Levels are quarter octaves.
const TOP_LEVEL: u8 = 49;

/// How often each token occurs in one context.
pub type Histogram = [u32; TOKENS];

/// The token of a magnitude.
#[inline]
pub fn token(magnitude: u32) -> usize {
    let raw_bits = 30 - (magnitude | 2).leading_zeros();
    (2 * raw_bits + (magnitude >> raw_bits)) as usize
}

/// A token's smallest magnitude, and how many raw bits give the rest.
#[inline]
pub fn token_range(token: usize) -> (u32, u32) {
    let raw_bits = (token as u32 / 2).saturating_sub(1);
    ((token as u32 - 2 * raw_bits) << raw_bits, raw_bits)
}

/// Four steps to the octave: 4, 5, 6, 7, 8, 10, 12 and so on.
pub fn quarter_octaves(level: u8) -> u64 {
    (4 + u64::from(level % 4)) << (level / 4)
}

/// The frequencies of one context's tokens.
pub struct Table {
    levels: Vec<u8>,
    /// Each token's first slot, and then the total.
    starts: [u16; TOKENS + 1],
    /// The owner of one slot in every few. Those of all slots would not stay in cache.
    hints: [u8; (TOTAL / HINTED) as usize],
}

impl Table {
    /// A table in which every counted token can be coded.
    pub fn fit(counts: &Histogram) -> Self {
        let most = counts.iter().copied().max().unwrap_or(0);
        let level = |&count: &u32| match count {
            0 => 0,
            _ => (f64::from(TOP_LEVEL) + 4.0 * (f64::from(count) / f64::from(most)).log2()).round().max(1.0) as u8,
        };
        let used = counts.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
        Self::from_levels(counts[..used].iter().map(level).collect())
    }

    /// About how many bits these counts take, the table included.
    pub fn estimate_bits(counts: &Histogram) -> f64 {
        let total: f64 = counts.iter().map(|&count| f64::from(count)).sum();
        let used = counts.iter().filter(|&&count| count > 0).map(|&count| f64::from(count));
        used.map(|count| 6.0 + count * (total / count).log2()).sum()
    }

    fn from_levels(levels: Vec<u8>) -> Self {
        if levels.is_empty() {
            // Most contexts are unused, and this is what the rest would come to.
            let starts = lanes(|token| if token == 0 { 0 } else { TOTAL as u16 });
            return Self { levels, starts, hints: [0; (TOTAL / HINTED) as usize] };
        }
        let weight = |&level: &u8| level.checked_sub(1).map_or(0, quarter_octaves);
        let sum: u64 = levels.iter().map(weight).sum();
        let spare = u64::from(TOTAL) - levels.iter().filter(|&&level| level > 0).count() as u64;
        let mut frequencies = [0; TOKENS];
        for (frequency, level) in frequencies.iter_mut().zip(&levels).filter(|(_, level)| **level > 0) {
            *frequency = 1 + (weight(level) * spare / sum) as u16;
        }
        let likeliest = (0..TOKENS).rev().max_by_key(|&token| frequencies[token]).unwrap_or(0);
        frequencies[likeliest] += TOTAL as u16 - frequencies.iter().sum::<u16>();

        let mut starts = [0; TOKENS + 1];
        (0..TOKENS).for_each(|token| starts[token + 1] = starts[token] + frequencies[token]);
        let mut hints = [0; (TOTAL / HINTED) as usize];
        for token in 0..TOKENS {
            let [first, end] = [token, token + 1].map(|token| usize::from(starts[token]).div_ceil(HINTED as usize));
            hints[first..end].fill(token as u8);
        }
        Self { levels, starts, hints }
    }

    /// A token's first slot and its number of slots.
    #[inline]
    pub fn slots(&self, token: usize) -> (u32, u32) {
        let (start, end) = (self.starts[token % TOKENS], self.starts[token % TOKENS + 1]);
        (start.into(), (end - start).into())
    }

    /// Each token that has slots, with the first of them and their number.
    pub fn used(&self) -> impl Iterator<Item = (usize, u32, u32)> {
        let all = (0..self.levels.len().max(1)).map(|token| (token, self.slots(token)));
        all.filter(|(_, (_, slots))| *slots > 0).map(|(token, (start, slots))| (token, start, slots))
    }

    /// The token that owns a slot.
    #[inline(always)]
    pub fn owner(&self, slot: u32) -> usize {
        let mut token = usize::from(self.hints[(slot % TOTAL / HINTED) as usize]);
        while self.starts[token % TOKENS + 1] <= slot as u16 {
            token += 1;
        }
        token
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(self.levels.len() as u8);
        out.extend(&self.levels);
    }

    pub fn read(reader: &mut Reader) -> Result<Self> {
        let length = reader.below("a table's length", TOKENS + 1)?;
        let levels = reader.take(length)?;
        ensure!(levels.iter().all(|&level| level <= TOP_LEVEL), Corrupt, "a table has a level above {TOP_LEVEL}");
        Ok(Self::from_levels(levels.to_vec()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_tile_all_magnitudes() {
        let mut next = 0u64;
        for index in 0..TOKENS {
            let (first, raw_bits) = token_range(index);
            assert_eq!(u64::from(first), next);
            next += 1 << raw_bits;
            assert_eq!((token(first), token((next - 1) as u32)), (index, index));
        }
        assert_eq!(next, 1 << 32);
    }
}
