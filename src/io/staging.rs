//! Output that appears whole or not at all.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{Error, ErrorKind};
use std::path::{Component, Path, PathBuf};

use super::swap::{Change, swap};
use super::temporary::Temporary;
use super::workroom::Workroom;
use crate::error::{Context, Result, ensure};

/// The files of a long sequence cannot all stay open.
const OPEN_FILES: usize = 100;
/// A longer chain of links is a loop.
const LINKS: usize = 40;

/// An absolute path without links or `..`, although its last parts may not exist yet.
pub fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    if let Ok(real) = path.canonicalize() {
        return Ok(real);
    }
    for _ in 0..LINKS {
        let mut real = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                _ = real.pop()
            } else {
                real.push(part)
            }
            real = real.canonicalize().unwrap_or(real);
        }
        // A link may lead to a file that is still to be made.
        match real.read_link() {
            Ok(next) => path = real.with_file_name("").join(next),
            Err(_) => return Ok(real),
        }
    }
    Err(Error::other("its links form a loop"))
}

/// Missing folders are made only at the commit, so that a failure leaves none.
fn nearest_folder(target: &Path) -> &Path {
    target.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(target)
}

/// Files in the making. [`commit`](Self::commit) gives them their names; dropping removes them.
pub struct Staging {
    force: bool,
    is_whole: bool,
    inputs: HashSet<PathBuf>,
    claimed: HashSet<PathBuf>,
    staged: Vec<(Temporary, PathBuf)>,
    removed: Vec<PathBuf>,
    /// By the folder that each lies in.
    rooms: BTreeMap<PathBuf, Workroom>,
}

impl Staging {
    /// With `force` an existing file may be replaced, but never one of the `inputs`.
    pub fn new(force: bool, inputs: &[PathBuf]) -> Self {
        Self {
            force,
            is_whole: false,
            inputs: inputs.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            claimed: HashSet::new(),
            staged: Vec::new(),
            removed: Vec::new(),
            rooms: BTreeMap::new(),
        }
    }

    /// Says whether all frames of a clip are written. A sequence that they replace then loses its other frames.
    pub fn set_whole(&mut self, is_whole: bool) {
        self.is_whole = is_whole;
    }

    pub(super) fn replaces_sequences(&self) -> bool {
        self.force && self.is_whole
    }

    /// Checks that a file may be written here, so that a job can refuse before it works.
    pub fn check(&self, path: &Path) -> Result<()> {
        self.target(path).map(drop)
    }

    /// The file that a path leads to, if that may be written.
    fn target(&self, path: &Path) -> Result<PathBuf> {
        super::refuse_stream(path)?;
        let shown = path.display();
        ensure!(!super::is_folder(path), BadArgument, "{shown} is a folder; choose another output");
        let target = resolve(path).at(&shown)?;
        ensure!(!self.inputs.contains(&target), BadArgument, "{shown} is an input; choose another output");
        // Renaming over a device or a pipe would replace it, not write to it.
        let is_regular = |path: &Path| path.is_file() || !path.exists();
        ensure!(
            is_regular(path) && is_regular(&target),
            BadArgument,
            "{shown} is not a regular file; choose another output"
        );
        if !self.force && (target.exists() || path.is_symlink()) {
            let message = format!("{shown} exists; pass --force to replace it");
            return Err(Error::new(ErrorKind::AlreadyExists, message).into());
        }
        Ok(target)
    }

    /// Whether a file has been started for this path.
    pub fn has(&self, path: &Path) -> bool {
        resolve(path).is_ok_and(|target| self.claimed.contains(&target))
    }

    /// Starts the file that will have this path, or the one that it links to. It is open for reading too.
    pub fn create(&mut self, path: &Path) -> Result<File> {
        let target = self.target(path)?;
        ensure!(self.claimed.insert(target.clone()), BadArgument, "two outputs are both {}", target.display());
        let (file, temporary) = self.start(&target).at(path.display())?;
        self.staged.push((temporary, target));
        Ok(file)
    }

    /// A file without a name beside an output, which goes when it is closed. The output's disk is the likeliest to
    /// have room, and the system's folder for such files may lie in memory.
    pub(super) fn scratch(&self, output: &Path) -> Result<File> {
        Ok(tempfile::tempfile_in(nearest_folder(&resolve(output)?))?)
    }

    fn start(&mut self, target: &Path) -> std::io::Result<(File, Temporary)> {
        let folder = nearest_folder(target);
        if self.staged.len() < OPEN_FILES {
            return Temporary::create(folder, target);
        }
        if !self.rooms.contains_key(folder) {
            // Named after the first output, which a shorter sequence is the likeliest to have too.
            self.rooms.insert(folder.into(), Workroom::new(folder, &self.staged[0].1)?);
        }
        Temporary::create_closed(self.rooms[folder].path(), target)
    }

    /// Has the commit remove a file. Of a link, only the link goes.
    pub(super) fn remove(&mut self, path: &Path) -> Result<()> {
        self.check(path)?;
        let folder = resolve(&Path::new(".").join(path.with_file_name(""))).at(path.display())?;
        self.removed.push(folder.join(path.file_name().unwrap_or_default()));
        Ok(())
    }

    /// Puts every file on disk, then all in their places. Returns their total length.
    pub fn commit(mut self) -> Result<u64> {
        // People delete the source next, so the data must not rest in a cache.
        let mut bytes = 0;
        for (file, target) in &self.staged {
            bytes += file.settle(target.metadata().ok()).at(target.display())?;
        }
        let mut changes = Vec::new();
        let mut locks = Vec::new();
        for (file, target) in self.staged {
            let (hidden, lock) = file.into_hidden(&target).at(target.display())?;
            changes.push(Change { target, new: Some(hidden) });
            locks.push(lock);
        }
        // A new frame may have been written through a link to one of these.
        self.removed.retain(|path| !self.claimed.contains(path));
        changes.extend(self.removed.into_iter().map(|target| Change { target, new: None }));
        swap(changes, self.force, &mut self.rooms)?;
        Ok(bytes)
    }
}
