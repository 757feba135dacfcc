//! Where an index of version 1 differs: a segment is one submesh, and the encoder checked every sample.

use super::bytes::Reader;
use super::container::ChunkId;
use super::scene::Links;
use super::track::SubmeshEntry;
use crate::error::Result;

pub const VERSION: u32 = 1;

/// The chunk of a segment's faces, and its others.
pub fn read_segment_chunks(reader: &mut Reader, chunks: &mut Links) -> Result<(ChunkId, SubmeshEntry)> {
    let has_layout = reader.flag()?;
    let faces = chunks.read(reader)?;
    Ok((faces, SubmeshEntry::read(reader, has_layout, chunks)?))
}
