//! A hidden folder beside a job's outputs, for the files that cannot stay open and for the old ones that they replace.

use std::fs::{self, File};
use std::io::{Result, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempDir};

use super::temporary::{SUFFIX, hidden_for, is_unlocked, prefix};

const LOCK: &str = "lock";
/// The subfolder with the old files under their own names. It exists only while they are being replaced.
const OLD: &str = "old";

/// Dropping it removes the folder with all in it.
pub struct Workroom {
    /// First, since some systems remove no open file.
    _lock: File,
    folder: TempDir,
}

impl Workroom {
    /// A room in `folder`, named after one of its outputs.
    pub fn new(folder: &Path, output: &Path) -> Result<Self> {
        let folder = Builder::new().prefix(&prefix(output)).suffix(SUFFIX).tempdir_in(folder)?;
        let mut lock = File::create_new(folder.path().join(LOCK))?;
        _ = lock.try_lock();
        // Only now may another process take a free lock to mean that this one has died.
        writeln!(lock, "{}", std::process::id())?;
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Where the old file of a path waits until all new files are in place.
    pub fn place_for_old(&self, path: &Path) -> Result<PathBuf> {
        let old = self.path().join(OLD);
        fs::create_dir_all(&old)?;
        Ok(old.join(path.file_name().unwrap_or_default()))
    }

    /// Marks the end of the replacing in one step. Removing the old files takes longer.
    pub fn finish(&self) {
        _ = fs::rename(self.path().join(OLD), self.path().join("done"));
    }

    /// Leaves the folder on the disk.
    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }
}

/// Whether a path is the workroom of a process that has died.
pub fn is_abandoned(room: &Path) -> bool {
    let lock = room.join(LOCK);
    lock.metadata().is_ok_and(|lock| lock.len() > 0) && is_unlocked(&lock)
}

pub fn was_replacing(room: &Path) -> bool {
    room.join(OLD).exists()
}

/// The workrooms of jobs that began to replace these files, and have not ended.
pub fn unfinished(files: &[PathBuf]) -> Vec<PathBuf> {
    let mut rooms = hidden_for(files.iter().map(PathBuf::as_path));
    rooms.retain(|room| was_replacing(room));
    rooms
}
