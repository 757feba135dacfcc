//! Reading a file at any place and from any thread, with a small cache for short reads.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

/// Pages are small and many, since one frame may need a few bytes from each of thousands of places.
const PAGE: usize = 1024;
/// The cache has 2 to this power of pages.
const SLOT_BITS: u32 = 13;
/// From this length on, a read of its own costs less than going through pages.
const DIRECT: usize = PAGE;

/// A range of a file's bytes. Offsets count from its start.
pub struct Paged {
    file: File,
    start: u64,
    length: u64,
    /// Each page has one slot that it may be in.
    slots: Mutex<Vec<Page>>,
}

#[derive(Clone, Default)]
struct Page {
    number: Option<u64>,
    bytes: Vec<u8>,
}

impl Paged {
    /// All that the file holds now.
    pub fn new(file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self::range(file, 0, length))
    }

    pub fn range(file: File, start: u64, length: u64) -> Self {
        Self { file, start, length, slots: Mutex::new(vec![Page::default(); 1 << SLOT_BITS]) }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Whether its first bytes are these.
    pub fn starts_with(&self, bytes: &[u8]) -> io::Result<bool> {
        let mut found = Vec::new();
        self.stream().take(bytes.len() as u64).read_to_end(&mut found)?;
        Ok(found == bytes)
    }

    /// Fills `out` with the bytes from an offset on.
    pub fn read(&self, mut offset: u64, mut out: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(out.len() as u64) > self.length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if out.len() >= DIRECT {
            return read_at(&self.file, self.start + offset, out);
        }
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        while !out.is_empty() {
            let page = self.page(offset / PAGE as u64, &mut slots)?;
            let rest = &page[(offset % PAGE as u64) as usize..];
            let (now, later) = out.split_at_mut(out.len().min(rest.len()));
            now.copy_from_slice(&rest[..now.len()]);
            offset += now.len() as u64;
            out = later;
        }
        Ok(())
    }

    fn page<'a>(&self, number: u64, slots: &'a mut [Page]) -> io::Result<&'a [u8]> {
        // Fibonacci hashing spreads pages that lie a fixed stride apart, as one attribute's samples do.
        let page = &mut slots[(number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS)) as usize];
        if page.number != Some(number) {
            let offset = number * PAGE as u64;
            page.number = None;
            page.bytes.resize((self.length - offset).min(PAGE as u64) as usize, 0);
            read_at(&self.file, self.start + offset, &mut page.bytes)?;
            page.number = Some(number);
        }
        Ok(&page.bytes)
    }

    /// The bytes in order, for code that takes a reader.
    pub fn stream(&self) -> Stream<'_> {
        Stream { paged: self, offset: 0 }
    }
}

#[cfg(unix)]
pub fn read_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, offset)
}

#[cfg(windows)]
pub fn read_at(file: &File, mut offset: u64, mut out: &mut [u8]) -> io::Result<()> {
    while !out.is_empty() {
        let count = std::os::windows::fs::FileExt::seek_read(file, out, offset)?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        offset += count as u64;
        out = &mut out[count..];
    }
    Ok(())
}

pub struct Stream<'a> {
    paged: &'a Paged,
    offset: u64,
}

impl Read for Stream<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.paged.length.saturating_sub(self.offset).min(out.len() as u64) as usize;
        if count > 0 {
            self.paged.read(self.offset, &mut out[..count])?;
        }
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for Stream<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.paged.length.checked_add_signed(step),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
