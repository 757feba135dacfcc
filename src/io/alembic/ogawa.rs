//! The Ogawa container: groups of links, and runs of bytes. Each starts with its length in 64 bits.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};

use crate::error::{Result, bail, ensure};
use crate::format::limits;
use crate::io::paged::Paged;

const MAGIC: &[u8] = b"Ogawa";
const HDF5_MAGIC: &[u8] = b"\x89HDF";
/// Marks a file whose writer finished.
const FROZEN: u8 = 0xff;
const VERSION: [u8; 2] = [0, 1];
const HEADER_BYTES: u64 = 16;
const DATA_BIT: u64 = 1 << 63;

/// Where a group or a run of bytes lies. Offset 0 stands for an empty one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link(u64);

impl Link {
    pub const NO_DATA: Self = Self(DATA_BIT);

    pub fn is_data(self) -> bool {
        self.0 & DATA_BIT != 0
    }

    fn offset(self) -> u64 {
        self.0 & !DATA_BIT
    }
}

/// A file that is open for reading. No read is longer than the file.
pub struct Container {
    file: Paged,
    pub length: u64,
    pub root: Link,
}

impl Container {
    pub fn open(file: File) -> Result<Self> {
        let file = Paged::new(file)?;
        let length = file.length();
        let mut header = Vec::new();
        file.stream().take(HEADER_BYTES).read_to_end(&mut header)?;
        ensure!(
            !header.starts_with(HDF5_MAGIC),
            Unsupported,
            "this is an HDF5 Alembic; convert it with `abcconvert -toOgawa IN.abc OUT.abc`, or export it as Ogawa"
        );
        ensure!(header.iter().zip(MAGIC).all(|(a, b)| a == b), Corrupt, "this is not an Alembic file");
        let &[[.., frozen, major, minor], root] = header.as_chunks::<8>().0 else {
            bail!(Truncated, "cut short within the header; copy or export it again");
        };
        ensure!(frozen == FROZEN, Truncated, "its export did not finish; wait for it, or export it again");
        ensure!([major, minor] == VERSION, Unsupported, "Ogawa version {major}.{minor} is not known; 0.1 is");
        Ok(Self { file, length, root: Link(u64::from_le_bytes(root)) })
    }

    pub fn group(&self, link: Link) -> Result<Vec<Link>> {
        ensure!(!link.is_data(), Corrupt, "byte {} starts data where a group belongs", link.offset());
        let links = self.contents(link, self.extent(link, 8)?)?;
        Ok(links.as_chunks().0.iter().map(|&link| Link(u64::from_le_bytes(link))).collect())
    }

    /// The length of a run of bytes.
    pub fn size(&self, link: Link) -> Result<usize> {
        ensure!(link.is_data(), Corrupt, "byte {} starts a group where data belongs", link.offset());
        self.extent(link, 1)
    }

    pub fn data(&self, link: Link) -> Result<Vec<u8>> {
        self.start_of(link, usize::MAX)
    }

    /// At most `length` bytes from the start of a run.
    pub fn start_of(&self, link: Link, length: usize) -> Result<Vec<u8>> {
        self.contents(link, self.size(link)?.min(length))
    }

    /// The bytes that follow a link's count of items, which are `width` bytes each.
    fn extent(&self, link: Link, width: u64) -> Result<usize> {
        let offset = link.offset();
        if offset == 0 {
            return Ok(0);
        }
        let mut count = [0; 8];
        self.reaches(offset + 8)?;
        self.file.read(offset, &mut count)?;
        let bytes = u64::from_le_bytes(count).saturating_mul(width);
        self.reaches(bytes.saturating_add(offset + 8))?;
        limits::check("bytes in one sample", bytes.try_into().unwrap_or(usize::MAX), limits::BYTES)
    }

    fn reaches(&self, end: u64) -> Result<()> {
        let length = self.length;
        ensure!(end <= length, Truncated, "cut short or damaged: it needs {end} bytes and has {length}; copy it again");
        Ok(())
    }

    fn contents(&self, link: Link, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.fill(link, 0, &mut bytes)?;
        Ok(bytes)
    }

    /// Reads a run from some bytes after its start. Its [size](Self::size) says how many there are.
    pub fn fill(&self, link: Link, skipped: usize, bytes: &mut [u8]) -> Result<()> {
        if !bytes.is_empty() {
            self.file.read(link.offset() + 8 + skipped as u64, bytes)?;
        }
        Ok(())
    }
}

/// A file that is being written, children before the groups that link to them.
pub struct Stream {
    file: BufWriter<File>,
    length: u64,
}

impl Stream {
    pub fn new(file: File) -> Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 18, file);
        file.write_all(&header(0, Link(0)))?;
        Ok(Self { file, length: HEADER_BYTES })
    }

    /// Writes the parts as one run of bytes.
    pub fn data(&mut self, parts: &[&[u8]]) -> Result<Link> {
        Ok(Link(self.append(parts.iter().map(|part| part.len()).sum(), parts)? | DATA_BIT))
    }

    pub fn group(&mut self, links: &[Link]) -> Result<Link> {
        let bytes: Vec<u8> = links.iter().flat_map(|link| link.0.to_le_bytes()).collect();
        self.append(links.len(), &[&bytes]).map(Link)
    }

    pub fn freeze(mut self, root: Link) -> Result<()> {
        self.file.rewind()?;
        self.file.write_all(&header(FROZEN, root))?;
        Ok(self.file.flush()?)
    }

    fn append(&mut self, count: usize, parts: &[&[u8]]) -> Result<u64> {
        if count == 0 {
            return Ok(0);
        }
        let offset = self.length;
        for part in [&(count as u64).to_le_bytes()[..]].iter().chain(parts) {
            self.file.write_all(part)?;
            self.length += part.len() as u64;
        }
        Ok(offset)
    }
}

fn header(frozen: u8, root: Link) -> Vec<u8> {
    [MAGIC, &[frozen], &VERSION, &root.0.to_le_bytes()].concat()
}
