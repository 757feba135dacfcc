//! A file as a run of checksummed chunks: written front to back, read in any order.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Seek, SeekFrom, Write};

use super::bytes::{Put, Reader};
use super::limits;
use crate::error::{Context, Result, bail, ensure};

const MAGIC: [u8; 8] = *b"\x89I3D\r\n\x1a\n";
/// Any change to what a file means needs a new one, and a reader for each earlier one.
const VERSION: u32 = 2;
const END: [u8; 4] = *b"I3D.";
const HEADER_BYTES: u64 = 12;
const TRAILER_BYTES: u64 = 12;
/// A tag and a length before the payload, a checksum after it.
const FRAMING_BYTES: u64 = 12;

/// What a chunk holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    Faces,
    Submeshes,
    Pose,
    Regions,
    Segment,
    Data,
    Normals,
    Seam,
    Lives,
    Paths,
    Differences,
    Index,
}

impl Tag {
    pub const ALL: [Self; 12] = [
        Self::Faces,
        Self::Submeshes,
        Self::Pose,
        Self::Regions,
        Self::Segment,
        Self::Data,
        Self::Normals,
        Self::Seam,
        Self::Lives,
        Self::Paths,
        Self::Differences,
        Self::Index,
    ];

    fn code(self) -> &'static str {
        match self {
            Self::Faces => "FACE",
            Self::Submeshes => "SUBM",
            Self::Pose => "POSE",
            Self::Regions => "REGN",
            Self::Segment => "SEGM",
            Self::Data => "DATA",
            Self::Normals => "NORM",
            Self::Seam => "SEAM",
            Self::Lives => "LIFE",
            Self::Paths => "PATH",
            Self::Differences => "DIFF",
            Self::Index => "INDX",
        }
    }
}

/// A chunk's place in the file's order.
pub type ChunkId = usize;

/// Writes a file without seeking, and each distinct chunk once.
pub struct ChunkWriter<W> {
    output: W,
    lengths: Vec<usize>,
    written: u64,
    /// The chunks so far, by 128 bits of hash under secret keys.
    known: HashMap<[u64; 2], ChunkId>,
    keys: [RandomState; 2],
}

impl<W: Write> ChunkWriter<W> {
    pub fn new(mut output: W) -> Result<Self> {
        output.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { output, lengths: Vec::new(), written: HEADER_BYTES, known: HashMap::new(), keys: Default::default() })
    }

    pub fn output(&mut self) -> &mut W {
        &mut self.output
    }

    pub fn write(&mut self, tag: Tag, payload: &[u8]) -> Result<ChunkId> {
        let length = limits::check("bytes in a chunk", payload.len(), limits::BYTES)?;
        let hash = self.keys.each_ref().map(|key| key.hash_one((tag.code(), payload)));
        let id = *self.known.entry(hash).or_insert(self.lengths.len());
        if id < self.lengths.len() {
            return Ok(id);
        }
        let head = [tag.code().as_bytes(), &(length as u32).to_le_bytes()].concat();
        let mut checksum = crc32fast::Hasher::new();
        for part in [&head, payload] {
            checksum.update(part);
            self.output.write_all(part)?;
        }
        self.output.write_all(&checksum.finalize().to_le_bytes())?;
        self.written += length as u64 + FRAMING_BYTES;
        self.lengths.push(length);
        Ok(id)
    }

    /// Ends the file with its chunk table and the index. Returns the output and the file's length.
    pub fn finish(mut self, index: &[u8]) -> Result<(W, u64)> {
        let (mut table, mut payload, offset) = (Vec::new(), Vec::new(), self.written);
        table.number(self.lengths.len());
        self.lengths.iter().for_each(|&length| table.number(length));
        table.extend(index);
        payload.packed(&table);
        self.write(Tag::Index, &payload)?;
        self.output.write_all(&[&offset.to_le_bytes()[..], &END].concat())?;
        self.output.flush()?;
        Ok((self.output, self.written + TRAILER_BYTES))
    }
}

/// Fetches single chunks of a file.
pub struct ChunkReader<R> {
    input: R,
    version: u32,
    /// Where each chunk starts, then where the trailer does.
    offsets: Vec<u64>,
}

impl<R: Read + Seek> ChunkReader<R> {
    /// Checks both ends of the file, and returns the index's bytes too, of which there may be so many.
    pub fn open(mut input: R, most: usize) -> Result<(Self, Vec<u8>)> {
        let version = read_version(&mut input)?;
        let (index_start, index_end) = find_index(&mut input)?;
        let table = Reader(&read_chunk(&mut input, Tag::Index, index_start, index_end)?).packed_bytes(most)?;
        let mut reader = Reader(&table);
        let mut offsets = vec![HEADER_BYTES];
        for length in reader.list(|reader| reader.count("bytes in a chunk", limits::BYTES))? {
            offsets.push(offsets[offsets.len() - 1] + length as u64 + FRAMING_BYTES);
        }
        ensure!(offsets.last() == Some(&index_start), Corrupt, "the chunk table does not match the file");
        offsets.push(index_end);
        Ok((Self { input, version, offsets }, reader.0.to_vec()))
    }

    /// A chunk's payload, once its checksum holds.
    pub fn read(&mut self, tag: Tag, id: ChunkId) -> Result<Vec<u8>> {
        let Some(&[start, end, ..]) = self.offsets.get(id..) else {
            bail!(Corrupt, "the index names chunk {id}, which does not exist");
        };
        read_chunk(&mut self.input, tag, start, end)
    }

    /// The format version in the file's header.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The offset of the index's chunk, which is the last.
    pub fn index_start(&self) -> u64 {
        self.offsets[self.offsets.len() - 2]
    }

    /// The file's length.
    pub fn bytes(&self) -> u64 {
        self.offsets[self.offsets.len() - 1] + TRAILER_BYTES
    }
}

fn read_version(input: &mut (impl Read + Seek)) -> Result<u32> {
    let length = input.seek(SeekFrom::End(0))?;
    input.rewind()?;
    let mut header = Vec::new();
    input.by_ref().take(HEADER_BYTES).read_to_end(&mut header)?;
    ensure!(header.iter().zip(MAGIC).all(|(&a, b)| a == b), Unsupported, "not an .i3d file");
    ensure!(length >= HEADER_BYTES + TRAILER_BYTES, Truncated, "the file is cut short at {length} bytes");
    let version = u32::from_le_bytes(bytemuck::pod_read_unaligned(&header[MAGIC.len()..]));
    ensure!(version <= VERSION, Unsupported, "format version {version} is newer than {VERSION}; update i3d-gpu");
    ensure!(version > 0, Unsupported, "format version 0 was never released; compress the source again");
    Ok(version)
}

fn find_index(input: &mut (impl Read + Seek)) -> Result<(u64, u64)> {
    let length = input.seek(SeekFrom::End(0))?;
    let end = input.seek(SeekFrom::Start(length.saturating_sub(TRAILER_BYTES)))?;
    let mut trailer = [0; TRAILER_BYTES as usize];
    input.read_exact(&mut trailer)?;
    ensure!(trailer.ends_with(&END), Truncated, "the file has no end mark: it is cut short, or has bytes appended");
    Ok((u64::from_le_bytes(bytemuck::pod_read_unaligned(&trailer[..8])), end))
}

fn read_chunk(input: &mut (impl Read + Seek), tag: Tag, start: u64, end: u64) -> Result<Vec<u8>> {
    let place = format!("the {} chunk at byte {start}", tag.code());
    let length = end.checked_sub(start).and_then(|span| span.checked_sub(FRAMING_BYTES));
    let Some(length) = length.filter(|&length| length <= limits::BYTES as u64) else {
        bail!(Corrupt, "{place} lies outside the file");
    };
    let mut chunk = vec![0; (length + FRAMING_BYTES) as usize];
    input.seek(SeekFrom::Start(start)).and_then(|_| input.read_exact(&mut chunk)).at(&place)?;
    let checksum = chunk.split_off(chunk.len() - 4);
    ensure!(checksum == crc32fast::hash(&chunk).to_le_bytes(), Corrupt, "{place} fails its checksum");
    let head = [tag.code().as_bytes(), &(length as u32).to_le_bytes()].concat();
    ensure!(chunk.drain(..head.len()).eq(head), Corrupt, "{place} is not what the index says");
    Ok(chunk)
}
