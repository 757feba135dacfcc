//! Output that appears whole or not at all.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Error, ErrorKind};
use std::path::{Component, Path, PathBuf};

use super::temporary::Temporary;
use crate::error::{Context, Result, ensure};

/// The files of a long sequence cannot all stay open.
const OPEN_FILES: usize = 100;

/// An absolute path without links or `..`, although its last folders may not exist yet.
fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == Component::ParentDir {
            _ = real.pop()
        } else {
            real.push(part)
        }
        real = real.canonicalize().unwrap_or(real);
    }
    Ok(real)
}

/// Files in the making. [`commit`](Self::commit) gives them their names; dropping removes them.
pub struct Staging {
    force: bool,
    inputs: HashSet<PathBuf>,
    claimed: HashSet<PathBuf>,
    staged: Vec<(Temporary, PathBuf)>,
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
        ensure!(!super::is_folder(path), BadArgument, "{shown} is a folder; choose another output");
        let path = &resolve(path).at(&shown)?;
        ensure!(!self.inputs.contains(path), BadArgument, "{shown} is an input; choose another output");
        // Renaming over a device or a pipe would replace it, not write to it.
        ensure!(path.is_file() || !path.exists(), BadArgument, "{shown} is not a regular file; choose another output");
        if !self.force && path.exists() {
            return Err(
                Error::new(ErrorKind::AlreadyExists, format!("{shown} exists; pass --force to replace it")).into()
            );
        }
        Ok(())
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
        let (file, temporary) = Temporary::create(folder, &target, self.staged.len() < OPEN_FILES).at(path.display())?;
        self.staged.push((temporary, target));
        Ok(file)
    }

    /// Puts every file on disk, then in its place. Returns their total length.
    pub fn commit(self) -> Result<u64> {
        // People delete the source next, so the data must not rest in a cache.
        let bytes = self.staged.iter().map(|(file, target)| file.sync().at(target.display())).sum::<Result<u64>>()?;
        let hide = |(file, target): (Temporary, PathBuf)| Ok((file.into_hidden(&target).at(target.display())?, target));
        for (temporary, target) in self.staged.into_iter().map(hide).collect::<Result<Vec<_>>>()? {
            target.parent().map_or(Ok(()), std::fs::create_dir_all).at(target.display())?;
            let moved = if self.force { temporary.persist(&target) } else { temporary.persist_noclobber(&target) };
            moved.map_err(|failure| failure.error).at(target.display())?;
        }
        Ok(bytes)
    }
}
