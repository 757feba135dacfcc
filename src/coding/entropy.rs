//! Integers coded with rANS (Duda, 2013): a token by its context's table, then raw bits.

use std::hint::select_unpredictable as select;

use super::tables::{Histogram, PRECISION, TOKENS, Table, token, token_range};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};

/// The state stays in `FLOOR..FLOOR << 32`, and starts and ends at `FLOOR`.
const FLOOR: u64 = 1 << 31;

struct Item {
    context: u16,
    token: u8,
    raw_bits: u8,
    raw: u32,
}

/// Collects values, since rANS codes them last to first.
#[derive(Default)]
pub struct Encoder(Vec<Item>);

impl Encoder {
    pub fn with_capacity(values: usize) -> Self {
        Self(Vec::with_capacity(values))
    }

    /// A token that stands for itself, with no raw bits.
    #[inline]
    pub fn token(&mut self, context: usize, token: usize) {
        self.0.push(Item { context: context as u16, token: token as u8, raw_bits: 0, raw: 0 });
    }

    #[inline]
    pub fn unsigned(&mut self, context: usize, value: u32) {
        let token = token(value);
        let (first, raw_bits) = token_range(token);
        self.0.push(Item { context: context as u16, token: token as u8, raw_bits: raw_bits as u8, raw: value - first });
    }

    #[inline]
    pub fn signed(&mut self, context: usize, value: i32) {
        self.unsigned(context, value.unsigned_abs());
        if let Some(item) = self.0.last_mut() {
            item.raw = item.raw << 1 | u32::from(value < 0);
            item.raw_bits += u8::from(value != 0);
        }
    }

    /// The code of all values, with one table per context.
    fn finish(&self, tables: &[Table]) -> Vec<u8> {
        let mut state = FLOOR;
        let mut words = vec![0; 2 * self.0.len() + 1];
        let mut used = 0;
        // Has no branch, since none could be predicted.
        let mut make_room = |state: &mut u64, limit: u64| {
            words[used] = *state as u32;
            used += usize::from(*state >= limit);
            *state = select(*state >= limit, *state >> 32, *state);
        };
        for item in self.0.iter().rev() {
            make_room(&mut state, FLOOR << 32 >> item.raw_bits);
            state = state << item.raw_bits | u64::from(item.raw);
            let (start, slots) = tables[usize::from(item.context)].slots(item.token.into());
            let slots = u64::from(slots);
            make_room(&mut state, (FLOOR << 32 >> PRECISION) * slots);
            state = ((state / slots) << PRECISION) + state % slots + u64::from(start);
        }
        words.truncate(used);
        words.extend([(state >> 32) as u32, state as u32]);
        words.iter().rev().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// Writes a [`Stream`]: tables fitted to the values, then their code.
    pub fn write(&self, contexts: usize, out: &mut Vec<u8>) {
        let mut counts: Vec<Histogram> = vec![[0; TOKENS]; contexts];
        self.0.iter().for_each(|item| counts[usize::from(item.context)][usize::from(item.token)] += 1);
        let tables: Vec<Table> = counts.iter().map(Table::fit).collect();
        let mut levels = Vec::new();
        tables.iter().for_each(|table| table.write(&mut levels));
        out.packed(&levels);
        out.blob(&self.finish(&tables));
    }
}

/// A code that carries its own tables.
pub struct Stream<'a> {
    tables: Vec<Table>,
    code: &'a [u8],
}

impl<'a> Stream<'a> {
    pub fn read(reader: &mut Reader<'a>, contexts: usize) -> Result<Self> {
        let levels = reader.packed(contexts * (1 + TOKENS))?;
        let levels = &mut Reader(&levels);
        let tables = (0..contexts).map(|_| Table::read(levels)).collect::<Result<_>>()?;
        levels.end()?;
        Ok(Self { tables, code: reader.blob()? })
    }

    pub fn decoder(&self) -> Decoder<'_> {
        Decoder::new(&self.tables, self.code)
    }
}

/// Gives values back in order. A damaged code gives arbitrary ones until [`finish`](Self::finish) reports it.
pub struct Decoder<'a> {
    tables: &'a [Table],
    code: &'a [u8],
    used: usize,
    state: u64,
}

impl<'a> Decoder<'a> {
    fn new(tables: &'a [Table], code: &'a [u8]) -> Self {
        let state = code.first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes));
        Self { tables, code, used: 8, state: state & (u64::MAX >> 1) }
    }

    /// Has no branch, since none could be predicted.
    #[inline(always)]
    fn refilled(&mut self, state: u64) -> u64 {
        let word =
            self.code.get(self.used..).and_then(<[u8]>::first_chunk).map_or(0, |&bytes| u32::from_le_bytes(bytes));
        self.used += 4 * usize::from(state < FLOOR);
        select(state < FLOOR, state << 32 | u64::from(word), state)
    }

    #[inline(always)]
    pub fn token(&mut self, context: usize) -> usize {
        let (table, slot) = (&self.tables[context], self.state as u32 % (1 << PRECISION));
        let token = table.owner(slot);
        let (start, slots) = table.slots(token);
        self.state = self.refilled(u64::from(slots) * (self.state >> PRECISION) + u64::from(slot - start));
        token
    }

    /// A token's smallest magnitude and its raw bits, with one more for a sign if it needs one.
    #[inline(always)]
    fn rest_of(&mut self, token: usize, signed: bool) -> (u32, u32) {
        let ((first, raw_bits), state) = (token_range(token), self.state);
        let raw_bits = raw_bits + u32::from(signed && token != 0);
        self.state = self.refilled(state >> raw_bits);
        (first, (state & ((1 << raw_bits) - 1)) as u32)
    }

    #[inline(always)]
    pub fn unsigned(&mut self, context: usize) -> u32 {
        let token = self.token(context);
        let (first, raw) = self.rest_of(token, false);
        first + raw
    }

    #[inline(always)]
    pub fn signed(&mut self, context: usize) -> i32 {
        let token = self.token(context);
        self.signed_of(token)
    }

    #[inline(always)]
    fn signed_of(&mut self, token: usize) -> i32 {
        let (first, raw) = self.rest_of(token, true);
        let magnitude = (first + (raw >> 1)) as i32;
        select(raw & 1 == 1, magnitude.wrapping_neg(), magnitude)
    }

    /// Checks that the code ends where the values do.
    pub fn finish(self) -> Result<()> {
        let clean = self.state == FLOOR && self.used == self.code.len();
        ensure!(clean, Corrupt, "an entropy code does not end cleanly");
        Ok(())
    }
}

/// Codes a series, with the size of its recent values as the context.
#[derive(Default)]
pub struct Recent {
    /// A running mean of tokens, in sixteenths.
    level: usize,
}

impl Recent {
    /// The contexts that a series uses, from 0.
    pub const CONTEXTS: usize = 14;

    #[inline]
    fn context(&self) -> usize {
        select(self.level < 24, self.level / 8, ((self.level + 60) / 28).min(Self::CONTEXTS - 1))
    }

    #[inline]
    fn update(&mut self, token: usize) {
        self.level = (3 * self.level + 16 * token) / 4;
    }

    pub fn write(&mut self, encoder: &mut Encoder, value: i32) {
        encoder.signed(self.context(), value);
        self.update(token(value.unsigned_abs()));
    }

    #[inline(always)]
    pub fn read(&mut self, decoder: &mut Decoder) -> i32 {
        let token = decoder.token(self.context());
        self.update(token);
        decoder.signed_of(token)
    }
}

/// Writes values as one [`Recent`] series.
pub fn write_series(values: &[i32], out: &mut Vec<u8>) {
    if !values.is_empty() {
        let (mut encoder, mut recent) = (Encoder::default(), Recent::default());
        values.iter().for_each(|&value| recent.write(&mut encoder, value));
        encoder.write(Recent::CONTEXTS, out);
    }
}

/// Reads what [`write_series`] wrote.
pub fn read_series(reader: &mut Reader, count: usize) -> Result<Vec<i32>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let stream = Stream::read(reader, Recent::CONTEXTS)?;
    let (mut decoder, mut recent) = (stream.decoder(), Recent::default());
    let values = (0..count).map(|_| recent.read(&mut decoder)).collect();
    decoder.finish().map(|()| values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn values_of_every_width_come_back() {
        let mut random = Random(4);
        let mut values = vec![0, i32::MIN, i32::MAX, -1];
        values.extend((0..20_000).map(|_| random.bits() as i32 >> random.below(32)));
        let mut bytes = Vec::new();
        write_series(&values, &mut bytes);
        assert_eq!(read_series(&mut Reader(&bytes), values.len()).unwrap(), values);
        assert!(read_series(&mut Reader(&bytes), values.len() - 1).is_err());
    }

    #[test]
    fn a_sparse_source_costs_its_entropy() {
        let mut random = Random(5);
        let values: Vec<i32> = (0..200_000).map(|_| i32::from(random.below(20) == 0)).collect();
        let mut bytes = Vec::new();
        write_series(&values, &mut bytes);
        // H(0.05) and a sign bit for one value in twenty.
        let entropy = 200_000.0 * (0.2864 + 0.05) / 8.0;
        assert!((bytes.len() as f64) < 1.03 * entropy, "{} bytes", bytes.len());
    }
}
