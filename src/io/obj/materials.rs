//! The material libraries beside an OBJ, which are kept byte for byte and written beside its copy.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::io::Staging;

/// A name that cannot lead out of its folder, or to any other kind of file.
fn is_plain(name: &str) -> bool {
    let is_safe = |c: char| !c.is_control() && !"/\\:".contains(c);
    name.chars().all(is_safe) && name.to_ascii_lowercase().ends_with(".mtl")
}

/// The names after `mtllib`. Blender writes one name with spaces in it, where the format has a list.
fn names(list: &str) -> Vec<&str> {
    let words: Vec<&str> = list.split_whitespace().collect();
    if words.iter().all(|word| word.contains('.')) { words } else { vec![list] }
}

/// Each library that the statements name and the folder has, as its name and its bytes.
pub fn gather<'a>(lists: impl Iterator<Item = &'a str>, folder: &Path) -> Result<Vec<u8>> {
    let mut libraries = Vec::new();
    for name in lists.flat_map(names).map(|name| name.trim_start_matches("./")) {
        let path = folder.join(name);
        if is_plain(name) && path.is_file() {
            libraries.blob(name.as_bytes());
            libraries.blob(&std::fs::read(&path).at(path.display())?);
        }
    }
    Ok(libraries)
}

fn each(libraries: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    let mut reader = Reader(libraries);
    std::iter::from_fn(move || Some((str::from_utf8(reader.blob().ok()?).ok()?, reader.blob().ok()?)))
}

/// The files in a folder that these libraries came from.
pub fn paths(libraries: &[u8], folder: &Path) -> Vec<PathBuf> {
    each(libraries).map(|(name, _)| folder.join(name)).collect()
}

/// The libraries beside some frames that they name, and that are not `known` yet.
///
/// It reads the frames only if the folder has a library that is no other OBJ's own.
pub fn find_more(frames: &[PathBuf], known: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let folder = frames[0].with_file_name("");
    let entries = Path::new(".").join(&folder).read_dir().into_iter().flatten().flatten();
    let is_stray = |name: &str| {
        let path = folder.join(name);
        is_plain(name) && !name.starts_with('.') && !known.contains(&path) && !path.with_extension("obj").exists()
    };
    let mut strays = BTreeSet::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    strays.retain(|name| is_stray(name));
    let mut found = BTreeSet::new();
    for frame in frames {
        if strays.is_empty() {
            break;
        }
        let bytes = std::fs::read(frame).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lists = text.split("mtllib").skip(1).filter_map(|rest| rest.split(['\n', '\r']).next());
        let named = lists.flat_map(|list| names(list.trim())).map(|name| name.trim_start_matches("./"));
        found.extend(named.filter(|name| strays.remove(*name)).map(|name| folder.join(name)));
    }
    found
}

/// The libraries that are named and not kept, and the textures of those that are.
pub fn external<'a>(lists: impl Iterator<Item = &'a str>, libraries: &[u8]) -> Vec<String> {
    let is_kept = |name: &str| each(libraries).any(|library| library.0 == name.trim_start_matches("./"));
    let mut found: Vec<String> = lists.flat_map(names).filter(|name| !is_kept(name)).map(Into::into).collect();
    for (_, text) in each(libraries) {
        for (keyword, rest) in String::from_utf8_lossy(text).lines().filter_map(|it| it.trim().split_once([' ', '\t']))
        {
            if keyword.starts_with("map_") || ["bump", "disp", "decal", "refl", "norm"].contains(&keyword) {
                // Options come first, and start with a hyphen.
                found.extend(
                    if rest.starts_with('-') { rest.rsplit(' ').next() } else { Some(rest.trim()) }.map(Into::into),
                );
            }
        }
    }
    found
}

/// Writes the libraries that are neither staged nor in the folder already.
pub fn write(libraries: &[u8], folder: &Path, staging: &mut Staging) -> Result<()> {
    for (name, bytes) in each(libraries) {
        ensure!(is_plain(name), Corrupt, "{name:?} is not the name of a material library");
        let path = folder.join(name);
        let is_there = staging.has(&path) || (path.is_file() && std::fs::read(&path).is_ok_and(|old| old == bytes));
        if !is_there {
            staging.create(&path)?.write_all(bytes).at(path.display())?;
        }
    }
    Ok(())
}
