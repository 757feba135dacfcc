//! A place in a binary file, from which nothing is taken that the file does not have.

use super::Rep;
use crate::error::{ErrorKind, Result, bail, ensure};

/// The most bytes that LZ4 makes of one.
const INFLATION: usize = 255;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub file: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// The bytes of `count` items.
    pub fn take(&mut self, count: usize, width: usize) -> Result<&'a [u8]> {
        let Some(bytes) = count.checked_mul(width).and_then(|length| self.file.get(self.at..)?.get(..length)) else {
            bail!(
                Truncated,
                "the data at byte {} runs past the end of the file, which is cut short or damaged",
                self.at
            )
        };
        self.at += bytes.len();
        Ok(bytes)
    }

    /// An unsigned number of up to 8 bytes.
    pub fn number(&mut self, width: usize) -> Result<u64> {
        Ok(self.take(1, width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub fn count(&mut self) -> Result<usize> {
        self.number(8).map(|count| count.try_into().unwrap_or(usize::MAX))
    }

    pub fn index(&mut self) -> Result<usize> {
        self.number(4).map(|index| index as usize)
    }

    pub fn rep(&mut self) -> Result<Rep> {
        self.number(8).map(Rep)
    }

    /// Follows an offset that counts from its own first byte.
    pub fn jump(&mut self) -> Result<&mut Self> {
        self.at = self.at.wrapping_add(self.count()?);
        Ok(self)
    }

    /// An LZ4 block that is large enough to inflate to `least` bytes.
    pub fn block(&mut self, least: usize) -> Result<&'a [u8]> {
        let length = self.count()?;
        let [0, block @ ..] = self.take(length, 1)? else { bail!(Corrupt, "a block is damaged, or larger than 2 GiB") };
        ensure!(least / INFLATION <= length, Corrupt, "a block of {length} bytes claims to hold {least}");
        Ok(block)
    }

    /// Compressed integers of 4 or 8 bytes: the commonest step, two bits for the size of each, then the other steps.
    pub fn integers(&mut self, count: usize, width: usize) -> Result<Vec<i64>> {
        let (block, head) = (self.block(count / 4)?, width + count.div_ceil(4));
        let room = (head + count * width).min((block.len() + 1) * INFLATION);
        let damaged = |_| ErrorKind::Corrupt.because("a block of integers is damaged");
        let bytes = lz4_flex::decompress(block, room).map_err(damaged)?;
        ensure!(count == 0 || bytes.len() >= head, Corrupt, "a block has fewer than its {count} integers");
        let (mut steps, mut last) = (Cursor { file: &bytes, at: head }, 0i64);
        let mut next = |at: usize| {
            let (cursor, width) = match bytes[width + at / 4] >> (at % 4 * 2) & 3 {
                0 => (&mut Cursor { file: &bytes, at: 0 }, width),
                size => (&mut steps, width >> (3 - size)),
            };
            last = last.wrapping_add((cursor.number(width)? << (64 - 8 * width)) as i64 >> (64 - 8 * width));
            Ok(last)
        };
        (0..count).map(&mut next).collect()
    }
}
