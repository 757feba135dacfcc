//! The part of a binary file that holds the values. Each is written as it comes, and equal arrays only once.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use twox_hash::XxHash3_64;

use super::store::{LEAST_COMPRESSED, Store, Stored};
use super::{HEADER, OLDEST_WRITTEN, Rep, integers};
use crate::error::{ErrorKind, Result};
use crate::io::paged::Paged;
use crate::io::usd::types::{Scalar, Type, Typed};

/// Small values gather until they have this many bytes.
const BUFFER: usize = 1 << 16;
/// Remembering a shorter run of bytes would cost more memory than it can save of the file.
const LEAST_SHARED: usize = 64;
/// USD maps an array of this many bytes instead of copying it, if it is aligned.
const LEAST_MAPPED: usize = 2048;

/// What tells runs of bytes apart: their length, and 128 bits of hash.
type Digest = [u64; 3];

pub struct Heap {
    /// Without one, all bytes stay pending.
    file: Option<File>,
    /// The bytes in the file, and those that follow them.
    written: usize,
    pending: Vec<u8>,
    /// Whether integers are compressed, which a scratch file does not repay.
    compresses: bool,
    /// Where each array lies, by its length in elements and its bytes.
    arrays: HashMap<(u64, bool, Digest), usize>,
}

impl Heap {
    /// The start of a layer, with room for its header.
    pub fn new(file: File) -> Self {
        Self { file: Some(file), ..Self::in_memory() }
    }

    pub(super) fn in_memory() -> Self {
        Self { file: None, written: 0, pending: vec![0; HEADER], compresses: true, arrays: HashMap::new() }
    }

    /// One that is only read back.
    pub fn scratch(file: File) -> Self {
        Self { compresses: false, ..Self::new(file) }
    }

    /// Where the next bytes will lie.
    pub(super) fn end(&self) -> usize {
        self.written + self.pending.len()
    }

    /// Returns where the bytes lie.
    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<usize> {
        let start = self.end();
        if self.pending.len() + bytes.len() > BUFFER {
            self.flush()?;
        }
        match &mut self.file {
            Some(file) if bytes.len() > BUFFER => {
                file.write_all(bytes)?;
                self.written += bytes.len();
            }
            _ => self.pending.extend_from_slice(bytes),
        }
        Ok(start)
    }

    fn flush(&mut self) -> Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        // On Windows, reading back moves the file's position.
        file.seek(SeekFrom::Start(self.written as u64))?;
        file.write_all(&self.pending)?;
        self.written += self.pending.len();
        self.pending.clear();
        Ok(())
    }

    /// Writes numbers. Text needs the file's tables.
    pub fn put(&mut self, typed: &Typed) -> Result<Stored> {
        self.put_bytes(typed.ty, &on_disk(typed))
    }

    /// Writes a list of faces' sizes or corners.
    pub fn put_indices(&mut self, indices: &[u32]) -> Result<Stored> {
        self.put_bytes(Type::of("int[]"), bytemuck::cast_slice(indices))
    }

    fn put_bytes(&mut self, ty: Type, bytes: &[u8]) -> Result<Stored> {
        let len = bytes.len() / ty.width();
        let is_integer = matches!(ty.scalar(), Scalar::Int | Scalar::Uint | Scalar::Long | Scalar::Ulong);
        let rep = if let Some(rep) = inlined(ty, bytes) {
            rep
        } else if !ty.array {
            Rep::new(ty.code(), 0, self.append(bytes)?)
        } else if len == 0 {
            Rep::new(ty.code(), Rep::ARRAY, 0)
        } else if self.compresses && is_integer && ty.channels() == 1 && len >= LEAST_COMPRESSED {
            Rep::new(ty.code(), Rep::ARRAY | Rep::COMPRESSED, self.array(len, bytes, true)?)
        } else {
            Rep::new(ty.code(), Rep::ARRAY, self.array(len, bytes, false)?)
        };
        Ok(Stored { ty, len, rep })
    }

    /// Writes a count and then the elements, unless the file has them already. Returns where they lie.
    pub(super) fn array(&mut self, len: usize, bytes: &[u8], is_compressed: bool) -> Result<usize> {
        let key = (bytes.len() >= LEAST_SHARED).then(|| (len as u64, is_compressed, digest(bytes)));
        if let Some(&start) = key.and_then(|key| self.arrays.get(&key)) {
            return Ok(start);
        }
        if bytes.len() >= LEAST_MAPPED && !is_compressed {
            self.append(&[0; 8][..self.end().next_multiple_of(8) - self.end()])?;
        }
        let start = self.append(&(len as u64).to_le_bytes())?;
        if is_compressed {
            self.append(&compressed(bytes, bytes.len() / len))?;
        } else {
            self.append(bytes)?;
        }
        self.arrays.extend(key.map(|key| (key, start)));
        Ok(start)
    }

    /// What has been put so far, to read it back.
    pub fn store(&mut self) -> Result<Store> {
        Ok(Store { file: Paged::range(self.file()?, 0, self.written as u64), minor: OLDEST_WRITTEN })
    }

    /// Its file, with all that has been put so far.
    pub(super) fn file(&mut self) -> Result<File> {
        self.flush()?;
        Ok(self.file.as_ref().ok_or_else(|| ErrorKind::Io.because("the layer has no file"))?.try_clone()?)
    }

    /// Writes the header, which completes the layer.
    pub(super) fn finish(&mut self, header: &[u8]) -> Result<()> {
        self.flush()?;
        match &mut self.file {
            Some(file) => file.rewind().and_then(|()| file.write_all(header))?,
            None => self.pending[..header.len()].copy_from_slice(header),
        }
        Ok(())
    }

    /// Those of a heap in memory.
    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.pending
    }
}

/// A value's numbers as the file has them.
pub(super) fn on_disk(typed: &Typed) -> Cow<'_, [u8]> {
    let ty = typed.ty;
    let mut bytes = typed.pack();
    if ty.is_quaternion() {
        // The file has the real part last.
        bytes.to_mut().chunks_exact_mut(ty.width()).for_each(|element| element.rotate_left(ty.width() / 4));
    }
    bytes
}

/// The rep of a value that is small enough to lie in it.
pub(super) fn inlined(ty: Type, bytes: &[u8]) -> Option<Rep> {
    let payload = || bytes.iter().rfold(0, |payload, &byte| payload << 8 | usize::from(byte));
    (!ty.array && bytes.len() <= 4).then(|| Rep::new(ty.code(), Rep::INLINED, payload()))
}

fn digest(bytes: &[u8]) -> Digest {
    [bytes.len() as u64, XxHash3_64::oneshot(bytes), XxHash3_64::oneshot_with_seed(1, bytes)]
}

fn compressed(bytes: &[u8], width: usize) -> Vec<u8> {
    let mut out = Vec::new();
    if width == 4 {
        integers::compress(bytes.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it).into()), width, &mut out);
    } else {
        integers::compress(bytes.as_chunks().0.iter().map(|&it| i64::from_le_bytes(it)), width, &mut out);
    }
    out
}
