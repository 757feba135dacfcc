//! A file in the making, which is no output until it is given an output's name.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Result;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

const SUFFIX: &str = ".part";

/// Dropping it removes the file.
pub enum Temporary {
    /// It lies in this folder without a name, so not even a kill leaves anything behind.
    #[cfg(target_os = "linux")]
    Nameless(File, PathBuf),
    /// While it is open here it is locked, which tells it from one that a killed process left.
    Hidden(TempPath, Option<File>),
}

/// How the hidden names of an output start. A checksum stands for its own name, which may leave no room.
fn prefix(output: &Path) -> String {
    format!(".i3d-{:08x}-", crc32fast::hash(output.file_name().unwrap_or_default().as_encoded_bytes()))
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
    /// The caller says whether there is room for one more file that stays open until the end.
    pub fn create(folder: &Path, output: &Path, may_stay_open: bool) -> Result<(File, Self)> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Mode, OFlags, open};
            // Network file systems have no such files.
            let nameless = || open(folder, OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::from(0o666)).ok();
            if let Some(file) = may_stay_open.then(nameless).flatten().map(File::from).filter(|it| handle(it).exists())
            {
                return Ok((file.try_clone()?, Self::Nameless(file, folder.into())));
            }
        }
        let (file, path) = hide(folder, output, |path| File::create_new(path))?;
        // Some file systems have no locks. Then nothing is swept either.
        _ = file.try_lock();
        let kept = may_stay_open.then(|| file.try_clone()).transpose()?;
        Ok((file, Self::Hidden(path, kept)))
    }

    /// Waits until its bytes are on the disk, and gives their number.
    pub fn sync(&self) -> Result<u64> {
        let file = match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file, _) => file.try_clone()?,
            Self::Hidden(_, Some(file)) => file.try_clone()?,
            Self::Hidden(path, None) => File::options().write(true).open(path)?,
        };
        file.sync_all().and_then(|()| Ok(file.metadata()?.len()))
    }

    /// Gives it a hidden name, from which a rename cannot fail for lack of room.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables, reason = "it has such a name already"))]
    pub fn into_hidden(self, output: &Path) -> Result<TempPath> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file, folder) => {
                use rustix::fs::{AtFlags, CWD, linkat};
                let link = |path: &Path| Ok(linkat(CWD, handle(&file), CWD, path, AtFlags::SYMLINK_FOLLOW)?);
                Ok(hide(&folder, output, link)?.1)
            }
            Self::Hidden(path, _) => Ok(path),
        }
    }
}

/// Removes the hidden files that killed processes have left beside these outputs, and no others.
pub fn sweep<'a>(outputs: impl Iterator<Item = &'a Path>) {
    let mut folders = HashMap::<PathBuf, HashSet<String>>::new();
    for output in outputs.filter_map(|output| std::path::absolute(output).ok()) {
        folders.entry(output.with_file_name("")).or_default().insert(prefix(&output));
    }
    for (folder, prefixes) in folders {
        for file in folder.read_dir().into_iter().flatten().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            let end = name.strip_suffix(SUFFIX).and_then(|name| name.rfind('-'));
            let is_left = || File::options().write(true).open(file.path()).is_ok_and(|file| file.try_lock().is_ok());
            if end.is_some_and(|end| prefixes.contains(&name[..=end])) && is_left() {
                _ = std::fs::remove_file(file.path());
            }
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
        let [in_work, left, others] =
            [&ours, &ours, &other].map(|it| Temporary::create(folder.path(), it, false).unwrap());
        let [left, others] = [left, others].map(|(_, file)| file.into_hidden(&ours).unwrap());
        sweep([&*ours].into_iter());
        assert!(in_work.1.into_hidden(&ours).unwrap().exists() && !left.exists() && others.exists());
    }
}
