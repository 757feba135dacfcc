use std::array::from_fn;

use super::arithmetic::length;
use super::fields::Fields;

pub fn token(magnitude: u64) -> usize {
    let b = (length(magnitude) - 2).max(0) as usize;
    2 * b + (magnitude >> b) as usize
}

fn raw_bits(token: usize) -> usize {
    (token / 2).saturating_sub(1)
}

fn signed_raw_bits(token: usize) -> usize {
    raw_bits(token) + usize::from(token != 0)
}

fn first_magnitude(token: usize) -> u64 {
    ((token - 2 * raw_bits(token)) as u64) << raw_bits(token)
}

fn signed_value(token: usize, raw: u64) -> i32 {
    let magnitude = (first_magnitude(token) + (raw >> 1)) as i32;
    if raw & 1 == 1 { magnitude.wrapping_neg() } else { magnitude }
}

pub fn q(level: usize) -> u64 {
    (4 + level as u64 % 4) << (level / 4)
}

fn take_raw(x: &mut u64, n: usize) -> u64 {
    let raw = *x % (1 << n);
    *x >>= n;
    raw
}

pub struct Table {
    frequencies: Vec<u64>,
}

impl Table {
    pub fn read(fields: &mut Fields) -> Self {
        let weights = fields.list(|fields| usize::from(fields.u8()).checked_sub(1).map_or(0, q));
        let (used, total) = (weights.iter().filter(|&&weight| weight > 0).count() as u64, weights.iter().sum::<u64>());
        if used == 0 {
            return Table { frequencies: vec![4096] };
        }
        let frequency = |&weight: &u64| if weight > 0 { 1 + weight * (4096 - used) / total } else { 0 };
        let mut frequencies: Vec<u64> = weights.iter().map(frequency).collect();
        let most = frequencies.iter().max().unwrap();
        let first = frequencies.iter().position(|frequency| frequency == most).unwrap();
        frequencies[first] += 4096 - frequencies.iter().sum::<u64>();
        Table { frequencies }
    }

    fn take_token(&self, x: &mut u64) -> usize {
        let (slot, mut token, mut first_slot) = (*x % 4096, 0, 0);
        while slot >= first_slot + self.frequencies[token] {
            first_slot += self.frequencies[token];
            token += 1;
        }
        *x = self.frequencies[token] * (*x >> 12) + slot - first_slot;
        token
    }
}

pub struct Code<'a> {
    pub x: u64,
    words: &'a [u8],
}

impl<'a> Code<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let (state, words) = bytes.split_first_chunk().unwrap();
        Code { x: u64::from_le_bytes(*state), words }
    }

    pub fn refill(&mut self) {
        if self.x < 1 << 31 {
            let (word, rest) = self.words.split_first_chunk().expect("a code is cut short");
            self.x = (self.x << 32) + u64::from(u32::from_le_bytes(*word));
            self.words = rest;
        }
    }

    pub fn raw(&mut self, n: usize) -> u64 {
        let raw = take_raw(&mut self.x, n);
        self.refill();
        raw
    }

    pub fn unsigned(&mut self, token: usize) -> usize {
        (first_magnitude(token) + self.raw(raw_bits(token))) as usize
    }

    pub fn signed(&mut self, token: usize) -> i32 {
        signed_value(token, self.raw(signed_raw_bits(token)))
    }

    pub fn end(self) {
        assert!(self.x == 1 << 31 && self.words.is_empty(), "a code ends wrongly");
    }
}

pub struct ColumnCode<'a> {
    states: [u64; 16],
    words: &'a [u8],
}

impl<'a> ColumnCode<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let (states, words) = bytes.split_at(64);
        ColumnCode { states: from_fn(|lane| u64::from(u32::from_le_bytes(states.as_chunks().0[lane]))), words }
    }

    /// Takes a table for each lane that has a value.
    pub fn column(&mut self, tables: &[&Table]) -> Vec<i32> {
        let tokens: Vec<usize> = tables.iter().zip(&mut self.states).map(|(table, x)| table.take_token(x)).collect();
        let mut raws = vec![0; tokens.len()];
        for (done, most) in [(0, 4), (4, 16), (20, 11)] {
            for (lane, &token) in tokens.iter().enumerate() {
                let n = signed_raw_bits(token).saturating_sub(done).min(most);
                raws[lane] |= take_raw(&mut self.states[lane], n) << done;
            }
            for x in self.states.iter_mut().filter(|x| **x < 1 << 16) {
                let (word, rest) = self.words.split_first_chunk().expect("a column code is cut short");
                *x = (*x << 16) + u64::from(u16::from_le_bytes(*word));
                self.words = rest;
            }
        }
        tokens.into_iter().zip(raws).map(|(token, raw)| signed_value(token, raw)).collect()
    }

    pub fn end(self) {
        assert!(self.states == [1 << 16; 16] && self.words.is_empty(), "a column code ends wrongly");
    }
}

pub struct Stream<'a> {
    tables: Vec<Table>,
    code: Code<'a>,
}

impl<'a> Stream<'a> {
    pub fn read<T>(fields: &mut Fields<'a>, contexts: usize, read: impl FnOnce(&mut Self) -> T) -> T {
        let tables = fields.packed(|fields| fields.items(contexts, Table::read));
        let mut stream = Stream { tables, code: Code::new(fields.blob()) };
        let values = read(&mut stream);
        stream.code.end();
        values
    }

    pub fn token(&mut self, context: usize) -> usize {
        let token = self.tables[context].take_token(&mut self.code.x);
        self.code.refill();
        token
    }

    pub fn unsigned(&mut self, context: usize) -> usize {
        let token = self.token(context);
        self.code.unsigned(token)
    }

    pub fn signed(&mut self, context: usize) -> i32 {
        let token = self.token(context);
        self.code.signed(token)
    }

    pub fn recent(&mut self, r: &mut usize) -> i32 {
        let value = self.signed(if *r < 24 { *r / 8 } else { (3 + (*r - 24) / 28).min(13) });
        *r = (3 * *r + 16 * token(value.unsigned_abs().into())) / 4;
        value
    }
}

pub fn series(fields: &mut Fields, count: usize) -> Vec<i32> {
    if count == 0 {
        return Vec::new();
    }
    let mut level = 0;
    Stream::read(fields, 14, |stream| (0..count).map(|_| stream.recent(&mut level)).collect())
}
