//! Why a path could not be read: what is really there, by its first bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Format;
use crate::error::{Error, ErrorKind, Result, ensure};

/// Enough for every signature, and for a run of zeros to be no accident.
const SEEN: u64 = 512;
const COMPRESSED: &str = "this is an .i3d file, not a source; `decompress` reads it";

/// The signatures of our own formats, each with its name and the extensions that may have it.
const READABLE: [(&[u8], &str, &[&str]); 8] = [
    (b"POINTCACHE2", "a PC2 cache", &["pc2"]),
    (b"\x93NUMPY", "a NumPy array", &["npy"]),
    (b"Ogawa", "an Alembic file", &["abc"]),
    (b"PXR-USDC", "a USD layer", &["usd", "usda", "usdc", "usdz"]),
    (b"#usda", "a USD layer", &["usd", "usda", "usdc", "usdz"]),
    (b"ply\n", "a PLY file", &["ply"]),
    (b"ply\r", "a PLY file", &["ply"]),
    (b"\x89I3D", "an .i3d file", &["i3d"]),
];

/// What is left where a file did not arrive.
const STAND_INS: [(&[u8], &str); 6] = [
    (b"version https://git-lfs", "this is a Git LFS pointer, not the file; fetch that with `git lfs pull`"),
    (b"/annex/objects/", "this is a git-annex pointer, not the file; fetch that with `git annex get`"),
    (b"DUMMIFILE", "this is what a failed Blender export leaves behind; export again"),
    (b"\0\x05\x16\x07", "this is where macOS keeps another file's attributes; use the file without ._ in its name"),
    (b"<!doctype html", "this is a web page, so a download went wrong; fetch the file again"),
    (b"<html", "this is a web page, so a download went wrong; fetch the file again"),
];

const PACKED: [(&[u8], &str); 6] = [
    (b"\x1f\x8b\x08", "gzip"),
    (b"\x28\xb5\x2f\xfd", "Zstandard"),
    (b"\xfd7zXZ", "xz"),
    (b"7z\xbc\xaf", "7-Zip"),
    (b"Rar!", "RAR"),
    (b"PK\x03\x04", "zip"),
];

const FOREIGN: [(&[u8], &str); 7] = [
    (b"Kaydara FBX", "an FBX file"),
    (b"; FBX", "an FBX file"),
    (b"glTF", "a glTF file"),
    (b"BLENDER", "a Blender scene"),
    (b"BPHYSICS", "one of Blender's own caches"),
    (b"FOR4", "a Maya scene or cache"),
    (b"FOR8", "a Maya scene or cache"),
];

/// Fails unless a path leads to a file or a folder, with the likeliest reason.
pub fn check_present(path: &Path) -> std::io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let cause = match path.metadata() {
        Ok(found) if found.is_file() || found.is_dir() => return Ok(()),
        Ok(_) => return Err(std::io::Error::other("this is a pipe or a device; save its data to a file first")),
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error),
        Err(_) if path.is_symlink() => "no such file or folder at the end of this link",
        Err(_) if name.contains('#') => "no such file or folder; only OBJ and PLY files form a sequence",
        Err(_) if ["%0", "%d", "$F", "@", "{"].iter().any(|mark| name.contains(mark)) => {
            "no such file or folder; a pattern has #### for the frame number"
        }
        Err(_) => "no such file or folder",
    };
    Err(std::io::Error::new(std::io::ErrorKind::NotFound, cause))
}

/// Fails for a source that is one of our own files, as when a pattern such as `*` takes in an earlier run's outputs.
pub fn refuse_compressed(path: &Path) -> Result<()> {
    let is_ours = path.is_file() && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("i3d"));
    ensure!(!is_ours, Unsupported, "{}: {COMPRESSED}", path.display());
    Ok(())
}

/// The error to give for a file whose reader failed with `error`: that one, unless the file is not what its name says.
pub fn explain(path: &Path, error: Error) -> Error {
    let mut start = Vec::new();
    // Opening a pipe would wait for a writer.
    if !path.is_file() || File::open(path).and_then(|file| file.take(SEEN).read_to_end(&mut start)).is_err() {
        return error;
    }
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_known = extension == "i3d" || Format::of(path).is_ok();
    let opening = if is_known { "" } else { "unknown format: " };
    match identify(&start, &extension) {
        Some((kind, cause)) => kind.because(format_args!("{}: {opening}{cause}", path.display())),
        None => error,
    }
}

fn identify(start: &[u8], extension: &str) -> Option<(ErrorKind, String)> {
    let has = |signature: &[u8]| start.get(..signature.len()).is_some_and(|it| it.eq_ignore_ascii_case(signature));
    if start.is_empty() {
        return Some((ErrorKind::Truncated, "the file is empty, so its export or copy was cut short".into()));
    }
    if start.len() as u64 == SEEN && start.iter().all(|&byte| byte == 0) {
        return Some((
            ErrorKind::Corrupt,
            "the file starts with only zeros, so its export or copy did not finish".into(),
        ));
    }
    if let Some(&(_, cause)) = STAND_INS.iter().find(|known| has(known.0)) {
        return Some((ErrorKind::Corrupt, cause.into()));
    }
    if let Some(&(signature, name, extensions)) = READABLE.iter().find(|known| has(known.0)) {
        let cause = match (signature, extension) {
            _ if extensions.contains(&extension) => return None,
            (b"\x89I3D", _) => COMPRESSED.into(),
            (_, "i3d") => format!("not an .i3d file, but {name}"),
            _ => format!("this is {name}; give it the extension .{}", extensions[0]),
        };
        return Some((ErrorKind::Unsupported, cause));
    }
    // A package of USD is a zip archive.
    let is_package = start.starts_with(b"PK") && extension.starts_with("usd");
    if let Some((_, name)) = PACKED.iter().find(|known| has(known.0) && !is_package) {
        let advice = if extension == "npz" { "write the array with numpy.save" } else { "unpack it first" };
        return Some((ErrorKind::Unsupported, format!("this is a {name} archive; {advice}")));
    }
    let (_, name) = FOREIGN.iter().find(|known| has(known.0))?;
    Some((ErrorKind::Unsupported, format!("this is {name}, which is not read; export the animation as Alembic or USD")))
}
