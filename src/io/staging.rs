//! Output that appears whole or not at all.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Error, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Context, Result, ensure};

const SUFFIX: &str = ".part";

/// How the temporary names of an output start. A checksum stands for its name, which may leave no room.
fn prefix(output: &Path) -> String {
    format!(".i3d-{:08x}-", crc32fast::hash(output.file_name().unwrap_or_default().as_encoded_bytes()))
}

/// Files written under temporary names. [`commit`](Self::commit) gives them their own; dropping removes them.
pub struct Staging {
    force: bool,
    inputs: HashSet<PathBuf>,
    claimed: HashSet<PathBuf>,
    staged: Vec<(TempPath, PathBuf)>,
}

impl Staging {
    /// With `force` an existing file may be replaced, but never one of the `inputs`.
    pub fn new(force: bool, inputs: &[PathBuf]) -> Self {
        let inputs = inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { force, inputs, claimed: HashSet::new(), staged: Vec::new() }
    }

    /// Checks that a file may be written here, so that a job can refuse before it works.
    pub fn check(&self, path: &Path) -> Result<()> {
        let shown = path.display();
        let is_input = path.canonicalize().is_ok_and(|real| self.inputs.contains(&real));
        ensure!(!is_input, BadArgument, "{shown} is an input; choose another output");
        ensure!(!path.is_dir(), BadArgument, "{shown} is a folder; choose another output");
        // Renaming over a device or a pipe would replace it, not write to it.
        ensure!(path.is_file() || !path.exists(), BadArgument, "{shown} is not a regular file; choose another output");
        if !self.force && path.exists() {
            return Err(
                Error::new(ErrorKind::AlreadyExists, format!("{shown} exists; pass --force to replace it")).into()
            );
        }
        Ok(())
    }

    /// Removes the temporary files that killed processes have left beside these outputs, and no others.
    pub fn sweep<'a>(outputs: impl Iterator<Item = &'a Path>) {
        let mut folders = HashMap::<PathBuf, HashSet<String>>::new();
        for output in outputs.filter_map(|output| std::path::absolute(output).ok()) {
            folders.entry(output.with_file_name("")).or_default().insert(prefix(&output));
        }
        for (folder, prefixes) in folders {
            for file in folder.read_dir().into_iter().flatten().flatten() {
                let name = file.file_name().to_string_lossy().into_owned();
                if name
                    .strip_suffix(SUFFIX)
                    .and_then(|it| it.rfind('-'))
                    .is_some_and(|at| prefixes.contains(&name[..=at]))
                {
                    _ = std::fs::remove_file(file.path());
                }
            }
        }
    }

    /// Whether a file has been started for this path.
    pub fn has(&self, path: &Path) -> bool {
        std::path::absolute(path).is_ok_and(|target| self.claimed.contains(&target))
    }

    /// Starts the file that will have this path.
    pub fn create(&mut self, path: &Path) -> Result<File> {
        self.check(path)?;
        let target = std::path::absolute(path).at(path.display())?;
        ensure!(self.claimed.insert(target.clone()), BadArgument, "two outputs are both {}", path.display());
        // Missing folders are made only at the commit, so that a failure leaves none.
        let folder = target.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&target);
        let temporary = tempfile::Builder::new()
            .prefix(&prefix(&target))
            .suffix(SUFFIX)
            .make_in(folder, |path| File::create_new(path));
        let (file, temporary) = temporary.at(path.display())?.into_parts();
        self.staged.push((temporary, target));
        Ok(file)
    }

    /// Puts every file on disk, then in its place. Returns their total length.
    pub fn commit(self) -> Result<u64> {
        let mut bytes = 0;
        for (temporary, target) in &self.staged {
            // People delete the source next, so the data must not rest in a cache.
            let file = File::options().write(true).open(temporary).at(target.display())?;
            bytes += file.sync_all().and_then(|()| file.metadata()).at(target.display())?.len();
        }
        for (temporary, target) in self.staged {
            target.parent().map_or(Ok(()), std::fs::create_dir_all).at(target.display())?;
            let moved = if self.force { temporary.persist(&target) } else { temporary.persist_noclobber(&target) };
            moved.map_err(|failure| failure.error).at(target.display())?;
        }
        Ok(bytes)
    }
}
