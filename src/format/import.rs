//! Copying chunks from one file into another, without decoding them.

use std::collections::HashMap;
use std::io::{Read, Seek, Write};

use super::container::{ChunkId, ChunkReader, ChunkWriter, Tag};
use super::index::{Index, Room};
use crate::error::{Context, Result};

/// A file to copy from. Every chunk is checked against its checksum on the way.
pub struct Import<R> {
    /// What messages call it.
    pub name: String,
    chunks: ChunkReader<R>,
    /// The number in the other file of each chunk that has been copied.
    copied: HashMap<ChunkId, ChunkId>,
}

impl<R: Read + Seek> Import<R> {
    pub fn open(name: String, input: R) -> Result<(Self, Index)> {
        let (chunks, index) = ChunkReader::open(input, Room::MOST.bytes).at(&name)?;
        let index = Index::read(&index, chunks.version(), Room::MOST).at("the index").at(&name)?;
        Ok((Self { name, chunks, copied: HashMap::new() }, index))
    }

    /// Where the chunks end, and the index starts.
    pub fn index_start(&self) -> u64 {
        self.chunks.index_start()
    }

    pub fn read(&mut self, tag: Tag, id: ChunkId) -> Result<Vec<u8>> {
        self.chunks.read(tag, id).at(&self.name)
    }

    /// Gives the chunk's number in the other file.
    pub fn copy(&mut self, tag: Tag, id: ChunkId, to: &mut ChunkWriter<impl Write>) -> Result<ChunkId> {
        if !self.copied.contains_key(&id) {
            let payload = self.read(tag, id)?;
            self.copied.insert(id, to.write(tag, &payload)?);
        }
        Ok(self.copied[&id])
    }
}
