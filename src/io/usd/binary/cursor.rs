//! A place in a binary file, from which nothing is taken that the file does not have.

use super::{Rep, integers};
use crate::error::{Result, ensure};
use crate::io::paged::Paged;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub file: &'a Paged,
    pub at: usize,
}

impl Cursor<'_> {
    /// Passes over `count` items, and returns where they start.
    pub fn skip(&mut self, count: usize, width: usize) -> Result<u64> {
        let start = self.at;
        let end = count.saturating_mul(width).saturating_add(start);
        ensure!(
            end as u64 <= self.file.length(),
            Truncated,
            "the data at byte {start} runs past the end of the file, which is cut short or damaged"
        );
        self.at = end;
        Ok(start as u64)
    }

    pub fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        Ok(self.file.read(self.skip(bytes.len(), 1)?, bytes)?)
    }

    /// The bytes of `count` items.
    pub fn take(&mut self, count: usize, width: usize) -> Result<Vec<u8>> {
        let start = self.skip(count, width)?;
        let mut bytes = vec![0; count * width];
        self.file.read(start, &mut bytes)?;
        Ok(bytes)
    }

    /// An unsigned number of up to 8 bytes.
    pub fn number(&mut self, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..width])?;
        Ok(u64::from_le_bytes(bytes))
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

    /// Passes over an LZ4 block that is large enough to inflate to `least` bytes, and returns its length.
    pub fn skip_block(&mut self, least: usize) -> Result<usize> {
        let length = self.count()?;
        let mut inside = *self;
        self.skip(length, 1)?;
        // The first byte counts the chunks of a block that LZ4 cannot take whole.
        ensure!(length > 0 && inside.number(1)? == 0, Corrupt, "a block is damaged, or larger than 2 GiB");
        ensure!(least / integers::INFLATION <= length, Corrupt, "a block of {length} bytes claims to hold {least}");
        Ok(length - 1)
    }

    /// Compressed integers of 4 or 8 bytes.
    pub fn integers(&mut self, count: usize, width: usize) -> Result<Vec<i64>> {
        let length = self.skip_block(count / 4)?;
        self.at -= length;
        integers::expand(&self.take(length, 1)?, count, width)
    }
}
