//! The part of a binary file that holds the values. Each is written as it comes, and equal arrays only once.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use twox_hash::XxHash3_64;

use super::store::{LEAST_COMPRESSED, Store, Stored};
use super::{HEADER, OLDEST_WRITTEN, Rep, integers};
use crate::error::Result;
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
    file: File,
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
        Self { file, written: 0, pending: vec![0; HEADER], compresses: true, arrays: HashMap::new() }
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
        if bytes.len() > BUFFER {
            self.file.write_all(bytes)?;
            self.written += bytes.len();
        } else {
            self.pending.extend_from_slice(bytes);
        }
        Ok(start)
    }

    fn flush(&mut self) -> Result<()> {
        // On Windows, reading back moves the file's position.
        self.file.seek(SeekFrom::Start(self.written as u64))?;
        self.file.write_all(&self.pending)?;
        self.written += self.pending.len();
        self.pending.clear();
        Ok(())
    }

    /// Writes numbers. Text needs the file's tables.
    pub fn put(&mut self, typed: &Typed) -> Result<Stored> {
        let ty = typed.ty;
        let mut bytes = typed.pack();
        if ty.is_quaternion() {
            // The file has the real part last.
            bytes.to_mut().chunks_exact_mut(ty.width()).for_each(|element| element.rotate_left(ty.width() / 4));
        }
        self.put_bytes(ty, &bytes)
    }

    /// Writes a list of faces' sizes or corners.
    pub fn put_indices(&mut self, indices: &[u32]) -> Result<Stored> {
        self.put_bytes(Type::of("int[]"), bytemuck::cast_slice(indices))
    }

    fn put_bytes(&mut self, ty: Type, bytes: &[u8]) -> Result<Stored> {
        let len = bytes.len() / ty.width();
        let is_integer = matches!(ty.scalar(), Scalar::Int | Scalar::Uint | Scalar::Long | Scalar::Ulong);
        let rep = if !ty.array && bytes.len() <= 4 {
            let payload = bytes.iter().rfold(0, |payload, &byte| payload << 8 | usize::from(byte));
            Rep::new(ty.code(), Rep::INLINED, payload)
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
        self.flush()?;
        Ok(Store { file: Paged::range(self.file.try_clone()?, 0, self.written as u64), minor: OLDEST_WRITTEN })
    }

    /// Writes the header, which completes the file.
    pub(super) fn finish(mut self, header: &[u8]) -> Result<File> {
        self.flush()?;
        self.file.rewind()?;
        self.file.write_all(header)?;
        Ok(self.file)
    }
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
