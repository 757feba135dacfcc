//! `.usdz`: a zip archive whose first file is the root layer.

use std::fs;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::sync::Arc;

use zip::read::ZipFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::error::{Error, ErrorKind, Result, ensure};
use crate::format::limits;
use crate::io::paged::Paged;

pub const MAGIC: &[u8] = b"PK\x03\x04";
/// USD asks that each file's bytes start at a multiple of this.
const ALIGNMENT: u16 = 64;
/// The bytes of the root layer that are checked or copied at a time.
const BUFFER: usize = 1 << 18;

/// A file of a package: its name and its bytes.
pub type File = (String, Arc<[u8]>);

pub struct Package {
    /// The root layer, which is not read yet, and its name.
    pub root: Paged,
    pub name: String,
    /// The other files, in their order.
    pub files: Vec<File>,
}

pub fn is_layer(name: &str) -> bool {
    [".usd", ".usda", ".usdc", ".usdz"].iter().any(|end| name.to_ascii_lowercase().ends_with(end))
}

fn damaged(error: impl std::fmt::Display) -> Error {
    ErrorKind::Corrupt.because(format!("the package is damaged: {error}"))
}

/// Refuses a name that would lead out of the folder that the package is unpacked in.
fn check_name(name: &str) -> Result<()> {
    let is_plain = |part: &str| !["", ".", ".."].contains(&part) && !part.contains(['\\', '\0']);
    ensure!(name.split('/').all(is_plain), Unsupported, "the package has a file named {name:?}; rename it");
    Ok(())
}

pub fn read(file: &fs::File) -> Result<Package> {
    // A zip archive's list of files comes last.
    let cut = |_| ErrorKind::Truncated.because("the package is cut short or damaged at its end; copy it again");
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(cut)?;
    // USD asks for no compression. A package that has some may inflate this far.
    let mut room = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX - 1).max(limits::BYTES);
    let mut root = None;
    let mut files = Vec::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        // USD takes a name's bytes as UTF-8, whatever the archive's flags say.
        let name = String::from_utf8(entry.name_raw().into()).map_err(damaged)?;
        if name.ends_with('/') {
            continue;
        }
        check_name(&name)?;
        if root.is_none() {
            root = Some((root_layer(file, &mut entry, &mut room)?, name));
        } else {
            let mut content = Vec::new();
            copy(&mut entry, &mut content, &mut room)?;
            files.push((name, content.into()));
        }
    }
    let no_layer = || ErrorKind::Corrupt.because("the package's first file is no layer; pack it again with usdzip");
    let (root, name) = root.filter(|(_, name)| is_layer(name)).ok_or_else(no_layer)?;
    Ok(Package { root, name, files })
}

/// The layer where it lies in the package, or else inflated into a scratch file.
fn root_layer(package: &fs::File, entry: &mut ZipFile<impl Read>, room: &mut usize) -> Result<Paged> {
    if let (CompressionMethod::Stored, Some(start)) = (entry.compression(), entry.data_start()) {
        // Reading it through tests its checksum.
        let length = copy(entry, &mut io::sink(), room)?;
        return Ok(Paged::range(package.try_clone()?, start, length));
    }
    let mut scratch = tempfile::tempfile()?;
    copy(entry, &mut scratch, room)?;
    Ok(Paged::new(scratch)?)
}

/// Returns the entry's length, which it takes off the `room`.
fn copy(entry: &mut impl Read, out: &mut impl Write, room: &mut usize) -> Result<u64> {
    let length = io::copy(&mut BufReader::with_capacity(BUFFER, entry.take(*room as u64 + 1)), out).map_err(damaged)?;
    *room -= limits::check("inflated bytes", length as usize, *room)?;
    Ok(length)
}

/// `root` holds the root layer, whose name in the package is `name`.
pub fn write(name: &str, mut root: fs::File, others: &[File], out: fs::File) -> Result<()> {
    let advice = "a package holds at most 4 GiB; write a .usdc, or a part with --frames";
    ensure!(root.metadata()?.len() < u32::MAX.into(), OverLimit, "{advice}");
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).with_alignment(ALIGNMENT);
    let mut archive = ZipWriter::new(BufWriter::new(out));
    let mut add = |name: &str, content: &mut dyn Read| -> Result<u64> {
        check_name(name)?;
        archive.start_file(name, options).map_err(io::Error::from)?;
        Ok(io::copy(&mut BufReader::with_capacity(BUFFER, content), &mut archive)?)
    };
    root.rewind()?;
    add(name, &mut root)?;
    for (name, bytes) in others {
        add(name, &mut &bytes[..])?;
    }
    Ok(archive.finish().map_err(io::Error::from)?.flush()?)
}
