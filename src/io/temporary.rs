//! A file in the making, which is no output until it is given an output's name.

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::io::Result;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use super::workroom;

pub const START: &str = ".i3d-";
pub const SUFFIX: &str = ".part";

/// Dropping it removes the file.
pub enum Temporary {
    /// It lies in this folder without a name, so not even a kill leaves anything behind.
    #[cfg(target_os = "linux")]
    Nameless(File, PathBuf),
    /// While it is open here it is locked, which tells it from one that a killed process left.
    Hidden(TempPath, File),
    /// It lies in a [workroom](super::workroom), whose lock stands for its own.
    Closed(TempPath),
}

/// How the hidden names of an output start. A checksum stands for its own name, which may leave no room.
pub fn prefix(output: &Path) -> String {
    format!("{START}{:08x}-", crc32fast::hash(output.file_name().unwrap_or_default().as_encoded_bytes()))
}

fn hide<T>(folder: &Path, output: &Path, make: impl FnMut(&Path) -> Result<T>) -> Result<(T, TempPath)> {
    Ok(Builder::new().prefix(&prefix(output)).suffix(SUFFIX).make_in(folder, make)?.into_parts())
}

/// A path to an open file.
#[cfg(target_os = "linux")]
fn handle(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
}

impl Temporary {
    /// A file that stays open until the end.
    pub fn create(folder: &Path, output: &Path) -> Result<(File, Self)> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Mode, OFlags, open};
            // Network file systems have no such files.
            let nameless = open(folder, OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::from(0o666));
            if let Some(file) = nameless.ok().map(File::from).filter(|file| handle(file).exists()) {
                _ = file.try_lock();
                return Ok((file.try_clone()?, Self::Nameless(file, folder.into())));
            }
        }
        let (file, path) = hide(folder, output, |path| File::create_new(path))?;
        // Some file systems have no locks. Then nothing is swept either.
        _ = file.try_lock();
        Ok((file.try_clone()?, Self::Hidden(path, file)))
    }

    /// A file that closes when the caller drops it.
    pub fn create_closed(workroom: &Path, output: &Path) -> Result<(File, Self)> {
        let (file, path) = hide(workroom, output, |path| File::create_new(path))?;
        Ok((file, Self::Closed(path)))
    }

    /// Takes the mode and the owner of the file that it `replaces`, and waits until its bytes are on the disk.
    /// Gives their number.
    pub fn settle(&self, replaces: Option<Metadata>) -> Result<u64> {
        let file = match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file, _) => file.try_clone()?,
            Self::Hidden(_, file) => file.try_clone()?,
            Self::Closed(path) => File::options().write(true).open(path)?,
        };
        if let Some(old) = replaces {
            // Only root may give a file away, and some file systems have neither owners nor modes.
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                _ = fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
            }
            _ = file.set_permissions(old.permissions());
        }
        file.sync_all()?;
        Ok(file.metadata()?.len())
    }

    /// Gives it a hidden name, from which a rename cannot fail for lack of room. The file, if any, holds its lock.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables, reason = "it has such a name already"))]
    pub fn into_hidden(self, output: &Path) -> Result<(TempPath, Option<File>)> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file, folder) => {
                use rustix::fs::{AtFlags, CWD, linkat};
                let link = |path: &Path| Ok(linkat(CWD, handle(&file), CWD, path, AtFlags::SYMLINK_FOLLOW)?);
                Ok((hide(&folder, output, link)?.1, Some(file)))
            }
            Self::Hidden(path, file) => Ok((path, Some(file))),
            Self::Closed(path) => Ok((path, None)),
        }
    }
}

/// Whether no running process holds the lock of a file.
pub fn is_unlocked(path: &Path) -> bool {
    File::options().write(true).open(path).is_ok_and(|file| file.try_lock().is_ok())
}

/// The hidden files and workrooms beside these outputs that were made for them.
pub fn hidden_for<'a>(outputs: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
    let mut folders = HashMap::<PathBuf, HashSet<String>>::new();
    let target = |output: &Path| if output.is_symlink() { super::resolve(output) } else { std::path::absolute(output) };
    for output in outputs.filter_map(|output| target(output).ok()) {
        folders.entry(output.with_file_name("")).or_default().insert(prefix(&output));
    }
    let mut found = Vec::new();
    for (folder, prefixes) in folders {
        for file in folder.read_dir().into_iter().flatten().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            let end = name.strip_suffix(SUFFIX).and_then(|name| name.rfind('-'));
            found.extend(end.is_some_and(|end| prefixes.contains(&name[..=end])).then(|| file.path()));
        }
    }
    found
}

/// Removes the hidden files that killed processes have left beside these outputs, and no others.
pub fn sweep<'a>(outputs: impl Iterator<Item = &'a Path>) {
    for path in hidden_for(outputs) {
        if is_unlocked(&path) {
            _ = std::fs::remove_file(&path);
        } else if workroom::is_abandoned(&path) && !workroom::was_replacing(&path) {
            _ = std::fs::remove_dir_all(&path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_only_what_was_left_for_its_own_output() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, other] = ["a.i3d", "b.i3d"].map(|name| folder.path().join(name));
        let hidden = |output: &Path| Temporary::create(folder.path(), output).unwrap().1.into_hidden(output).unwrap();
        let (in_work, _lock) = hidden(&ours);
        let left = hidden(&ours).0;
        let others = hidden(&other).0;
        sweep([&*ours].into_iter());
        assert!(in_work.exists() && !left.exists() && others.exists());
    }
}
