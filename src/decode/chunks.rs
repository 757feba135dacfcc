//! A file's chunks, for any thread.

use std::io::{Read, Seek};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::Result;
use crate::format::container::{ChunkId, ChunkReader, Tag};

/// Hides the reader's type, which only a decoder with a worker needs to be `Send`.
pub trait Chunks {
    fn read(&self, tag: Tag, id: ChunkId) -> Result<Vec<u8>>;
}

impl<R: Read + Seek> Chunks for Mutex<ChunkReader<R>> {
    fn read(&self, tag: Tag, id: ChunkId) -> Result<Vec<u8>> {
        lock(self).read(tag, id)
    }
}

/// Readers and caches stay sound through a panic: every read seeks, and a cache only loses an entry.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
