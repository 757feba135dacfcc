//! `.usdz`: a zip archive whose first file is the root layer.

use std::io::{Cursor, Read, Seek, Write};
use std::sync::Arc;

use openusd::usdz::ArchiveWriter;
use zip::ZipArchive;

use super::guard::guarded;
use crate::error::{ErrorKind, Result, ensure};
use crate::format::limits;

pub const MAGIC: &[u8] = b"PK\x03\x04";

/// A file of a package: its name and its bytes.
pub type File = (String, Arc<[u8]>);

pub fn is_layer(name: &str) -> bool {
    [".usd", ".usda", ".usdc", ".usdz"].iter().any(|end| name.to_ascii_lowercase().ends_with(end))
}

/// The root layer, and the other files in their order.
pub fn read(bytes: &[u8]) -> Result<(File, Vec<File>)> {
    let damaged =
        |error: &dyn std::fmt::Display| ErrorKind::Corrupt.because(format!("the package is damaged: {error}"));
    // A zip archive's list of files comes last.
    let cut = |_| ErrorKind::Truncated.because("the package is cut short or damaged at its end; copy it again");
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(cut)?;
    // USD asks for no compression. A package that has some may inflate this far.
    let (mut files, mut room) = (Vec::<File>::new(), bytes.len().max(limits::BYTES));
    for index in 0..archive.len() {
        let (file, mut content) = (archive.by_index(index).map_err(|error| damaged(&error))?, Vec::new());
        // USD takes a name's bytes as UTF-8, whatever the archive's flags say.
        let name = String::from_utf8(file.name_raw().into()).map_err(|error| damaged(&error))?;
        file.take(room as u64 + 1).read_to_end(&mut content).map_err(|error| damaged(&error))?;
        room -= limits::check("inflated bytes", content.len(), room)?;
        let is_plain = |part: &str| !["", ".", ".."].contains(&part) && !part.contains(['\\', '\0']);
        if !name.ends_with('/') {
            ensure!(name.split('/').all(is_plain), Unsupported, "the package has a file named {name:?}; rename it");
            files.push((name, content.into()));
        }
    }
    let has_root = files.first().is_some_and(|file| is_layer(&file.0));
    ensure!(has_root, Corrupt, "the package's first file is no layer; pack it again with usdzip");
    Ok((files.remove(0), files))
}

pub fn write(root: (&str, &[u8]), others: &[File], out: impl Write + Seek) -> Result<()> {
    guarded(ErrorKind::Io, || {
        let mut archive = ArchiveWriter::new(out);
        archive.add_layer(root.0, root.1)?;
        others.iter().try_for_each(|(name, bytes)| archive.add_layer(name, bytes))?;
        archive.finish().map(drop)
    })
}
