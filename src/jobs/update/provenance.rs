//! Which folder an output's source lay in. Nothing else tells `shot1/cloth.abc` from `shot2/cloth.abc`.
//!
//! It is kept in an extended attribute, since a file's bytes must not depend on folders. Where a file system or a copy
//! drops that, an update goes by the file's contents alone.

use std::fs::File;
use std::path::{Component, Path, PathBuf};

use crate::error::{Result, bail};
use crate::io::resolve;

#[cfg(unix)]
const ATTRIBUTE: &str = "user.i3d.source";

pub struct Provenance {
    /// From the root, which holds when the output is moved.
    absolute: String,
    /// From the output's folder, which holds when a whole project is moved.
    relative: String,
}

impl Provenance {
    /// Of a source's `file`.
    pub fn new(file: &Path, output: &Path) -> Self {
        // A link to the latest version is one source, wherever it leads today, so only the output's links are followed.
        Self::of_folder(&lexical(&file.with_file_name("")), output)
    }

    /// Of the source that a part was made from, if the part is marked.
    pub fn of_part(part: &Path, output: &Path) -> Option<Self> {
        Some(Self::of_folder(read_mark(part)?.split_once('\0')?.0.as_ref(), output))
    }

    fn of_folder(source: &Path, output: &Path) -> Self {
        let home = resolve(output).unwrap_or_default().with_file_name("");
        let shared = source.components().zip(home.components()).take_while(|(a, b)| a == b).count();
        let up = home.components().skip(shared).map(|_| Component::ParentDir);
        let relative = PathBuf::from_iter(up.chain(source.components().skip(shared)));
        Self { absolute: source.display().to_string(), relative: relative.display().to_string() }
    }

    pub fn mark(&self, #[cfg_attr(not(unix), allow(unused_variables))] file: &File) {
        #[cfg(unix)]
        {
            use xattr::FileExt;
            _ = file.set_xattr(ATTRIBUTE, format!("{}\0{}", self.absolute, self.relative).as_bytes());
        }
    }

    /// Fails if the file at `output` is marked as made from another folder.
    pub fn check(&self, output: &Path) -> Result<()> {
        let mark = read_mark(output).unwrap_or_default();
        let Some((absolute, relative)) = mark.split_once('\0') else { return Ok(()) };
        let is_same_folder = resolve(absolute.as_ref()).ok() == resolve(self.absolute.as_ref()).ok();
        if !is_same_folder && relative != self.relative {
            bail!(BadArgument, "it was made from a clip in {absolute:?}, and this one is in {:?}", self.absolute);
        }
        Ok(())
    }
}

/// An absolute path without `..`, and with its links as they are.
fn lexical(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_default().components() {
        if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain
}

#[cfg(unix)]
fn read_mark(output: &Path) -> Option<String> {
    String::from_utf8(xattr::get_deref(output, ATTRIBUTE).ok()??).ok()
}

#[cfg(not(unix))]
fn read_mark(_: &Path) -> Option<String> {
    None
}
