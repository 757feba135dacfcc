//! The primitive fields of the format, each beside its inverse.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use super::limits;
use crate::error::{ErrorKind, Result, bail, ensure};

const LONGEST_NUMBER: usize = 5;

thread_local! {
    /// A new one for each of many small streams splinters the heap, by 300 kB each time.
    static ZLIB: RefCell<ZlibEncoder<Vec<u8>>> = RefCell::new(ZlibEncoder::new(Vec::new(), Compression::new(7)));
    /// Likewise, by 50 kB.
    static INFLATER: RefCell<Decompress> = RefCell::new(Decompress::new(true));
}

/// Appends fields to a byte vector.
pub trait Put {
    /// An unsigned LEB128 number.
    fn number(&mut self, value: usize);
    /// A number whose lowest bit is its sign.
    fn signed(&mut self, value: i32);
    /// 0 for none, else the value plus 1.
    fn optional(&mut self, value: Option<usize>);
    /// Eight bytes, little-endian.
    fn float(&mut self, value: f64);
    /// A length, then the bytes.
    fn blob(&mut self, bytes: &[u8]);
    /// The bytes as a zlib stream in a blob; an empty blob if there are none.
    fn packed(&mut self, bytes: &[u8]);
}

impl Put for Vec<u8> {
    fn number(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn signed(&mut self, value: i32) {
        self.number(((value << 1) ^ (value >> 31)) as u32 as usize);
    }

    fn optional(&mut self, value: Option<usize>) {
        self.number(value.map_or(0, |value| value + 1));
    }

    fn float(&mut self, value: f64) {
        self.extend(value.to_le_bytes());
    }

    fn blob(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        self.extend(bytes);
    }

    fn packed(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return self.blob(bytes);
        }
        ZLIB.with_borrow_mut(|zlib| {
            let stream = zlib.write_all(bytes).and_then(|()| zlib.reset(Vec::new()));
            self.blob(&stream.expect("writing to memory cannot fail"));
        });
    }
}

/// Takes the fields of [`Put`] from the front of a slice.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| ErrorKind::Corrupt.because("a field runs past the end of its chunk"))
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn number(&mut self) -> Result<usize> {
        let mut value = 0;
        for shift in (0..7 * LONGEST_NUMBER).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 && value <= u32::MAX.into() {
                return Ok(value as usize);
            }
        }
        bail!(Corrupt, "a number has more than 32 bits")
    }

    /// A number that must be below `end`.
    pub fn below(&mut self, what: &str, end: usize) -> Result<usize> {
        let value = self.number()?;
        ensure!(value < end, Corrupt, "{what} is {value}, but must be below {end}");
        Ok(value)
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.below("a flag", 2)? == 1)
    }

    /// A flag, then an item if it is set.
    pub fn maybe<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.flag()?.then(|| item(self)).transpose()
    }

    /// The item of a table that a number picks.
    pub fn one_of<T: Copy>(&mut self, what: &str, all: &[T]) -> Result<T> {
        Ok(all[self.below(what, all.len())?])
    }

    /// A count that must be within one of the [`limits`].
    pub fn count(&mut self, what: &str, limit: usize) -> Result<usize> {
        limits::check(what, self.number()?, limit)
    }

    pub fn signed(&mut self) -> Result<i32> {
        let value = self.number()? as u32;
        Ok((value >> 1) as i32 ^ -((value & 1) as i32))
    }

    pub fn optional(&mut self) -> Result<Option<usize>> {
        Ok(self.number()?.checked_sub(1))
    }

    pub fn float(&mut self) -> Result<f64> {
        Ok(f64::from_le_bytes(bytemuck::pod_read_unaligned(self.take(8)?)))
    }

    pub fn blob(&mut self) -> Result<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.blob()?).into())
    }

    /// A stream of at most so many fields. One that is longer is never inflated whole.
    pub fn packed(&mut self, fields: usize) -> Result<Vec<u8>> {
        self.packed_bytes(fields.saturating_mul(LONGEST_NUMBER))
    }

    pub fn packed_bytes(&mut self, most: usize) -> Result<Vec<u8>> {
        let stream = self.blob()?;
        if stream.is_empty() {
            return Ok(Vec::new());
        }
        INFLATER.with_borrow_mut(|inflater| inflate(inflater, stream, most.min(limits::BYTES)))
    }

    /// A count, then that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    /// Checks that nothing is left.
    pub fn end(&self) -> Result<()> {
        ensure!(self.0.is_empty(), Corrupt, "{} bytes follow the last field", self.0.len());
        Ok(())
    }
}

fn inflate(inflater: &mut Decompress, stream: &[u8], most: usize) -> Result<Vec<u8>> {
    let damaged = |cause: &dyn Display| ErrorKind::Corrupt.because(format_args!("a zlib stream is damaged: {cause}"));
    inflater.reset(true);
    let mut bytes = Vec::new();
    loop {
        // The room doubles, up to one byte more than is allowed.
        let room = bytes.len().max(2 * stream.len()).min(most + 1 - bytes.len());
        bytes.try_reserve_exact(room).map_err(|error| ErrorKind::OverLimit.because(error))?;
        let rest = &stream[inflater.total_in() as usize..];
        let status = inflater.decompress_vec(rest, &mut bytes, FlushDecompress::None).map_err(|it| damaged(&it))?;
        ensure!(bytes.len() <= most, OverLimit, "a zlib stream inflates to more than the limit of {most} bytes");
        if status == Status::StreamEnd {
            return Ok(bytes);
        }
        if bytes.len() < bytes.capacity() {
            return Err(damaged(&"it ends early"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_inflates_up_to_its_limit_whatever_came_before() {
        let bytes = Vec::from_iter((0..100_000u32).map(|number| (number / 300) as u8));
        let mut whole = Vec::new();
        whole.packed(&bytes);
        let stream = Reader(&whole).blob().unwrap();
        for length in [1, stream.len() / 2, stream.len() - 1] {
            let mut cut = Vec::new();
            cut.blob(&stream[..length]);
            assert_eq!(Reader(&cut).packed_bytes(bytes.len()).unwrap_err().kind(), ErrorKind::Corrupt);
            assert_eq!(Reader(&whole).packed_bytes(bytes.len() - 1).unwrap_err().kind(), ErrorKind::OverLimit);
            assert_eq!(Reader(&whole).packed_bytes(bytes.len()).unwrap(), bytes);
        }
    }

    #[test]
    fn extreme_fields_come_back() {
        let mut bytes = Vec::new();
        bytes.number(u32::MAX as usize);
        bytes.signed(i32::MIN);
        bytes.packed(&[]);
        bytes.packed(&[7; 1000]);
        let mut reader = Reader(&bytes);
        assert_eq!(reader.number().unwrap(), u32::MAX as usize);
        assert_eq!(reader.signed().unwrap(), i32::MIN);
        assert!(reader.packed(0).unwrap().is_empty());
        assert_eq!(Reader(reader.0).packed_bytes(999).unwrap_err().kind(), ErrorKind::OverLimit);
        assert_eq!(reader.packed_bytes(1000).unwrap(), [7; 1000]);
        reader.end().unwrap();
        assert!(Reader(&[0xff; 6]).number().is_err());
    }
}
