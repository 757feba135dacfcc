//! Putting several files in place as one step, which is undone if any part of it fails.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::workroom::Workroom;
use crate::error::{Context, Error, Result};

/// What one path is to hold: a new file, or none.
pub struct Change {
    pub target: PathBuf,
    pub new: Option<TempPath>,
}

/// Makes all the changes or none. Without `force` no target may exist. `rooms` has those that exist, by folder.
pub fn swap(changes: Vec<Change>, force: bool, rooms: &mut BTreeMap<PathBuf, Workroom>) -> Result<()> {
    let mut folders = Vec::from_iter(changes.iter().filter_map(|change| change.target.parent()).map(PathBuf::from));
    // In one order, so that two jobs never wait for each other.
    folders.sort_unstable();
    folders.dedup();
    let mut held = Vec::new();
    for folder in folders {
        fs::create_dir_all(&folder).at(folder.display())?;
        held.extend(File::open(folder));
    }
    // One rename is a single step already.
    let is_alone = changes.len() == 1;
    held.iter().filter(|_| !is_alone).for_each(wait_for_lock);

    let mut done = Vec::new();
    for Change { target, new } in changes {
        let result = if force && !is_alone && target.symlink_metadata().is_ok() {
            set_aside(&target, rooms).and_then(|old| {
                // It may have left its place, so it is put back even if the new file does not arrive.
                done.push((target.clone(), Some(old)));
                place(new, &target, force)
            })
        } else {
            place(new, &target, force).map(|()| done.push((target.clone(), None)))
        };
        if let Err(error) = result.at(target.display()) {
            return Err(undo(done, error, rooms));
        }
    }
    rooms.values().for_each(Workroom::finish);
    // The new names must reach the disk too. Not every system can say when they have.
    held.iter().for_each(|folder| _ = folder.sync_all());
    Ok(())
}

/// Waits until no other job is renaming files in a folder, where the system has such locks.
///
/// A script may hold this very lock while it runs us, so the wait has an end.
fn wait_for_lock(folder: &File) {
    const TRIES: usize = 1000;
    const PAUSE: std::time::Duration = std::time::Duration::from_millis(10);
    for _ in 0..TRIES {
        if !matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return;
        }
        std::thread::sleep(PAUSE);
    }
}

/// Gives an old file a second name in its folder's workroom, and returns that.
fn set_aside(target: &Path, rooms: &mut BTreeMap<PathBuf, Workroom>) -> std::io::Result<PathBuf> {
    let folder = target.parent().unwrap_or(target);
    if !rooms.contains_key(folder) {
        rooms.insert(folder.into(), Workroom::new(folder, target)?);
    }
    let aside = rooms[folder].place_for_old(target)?;
    // With a link, a reader never finds the name missing. Not every file system has links.
    if fs::hard_link(target, &aside).is_err() {
        if target.is_dir() {
            return Err(std::io::ErrorKind::IsADirectory.into());
        }
        fs::rename(target, &aside)?;
    }
    Ok(aside)
}

fn place(new: Option<TempPath>, target: &Path, force: bool) -> std::io::Result<()> {
    match new {
        Some(new) if force => Ok(new.persist(target)?),
        Some(new) => Ok(new.persist_noclobber(target)?),
        None if target.symlink_metadata().is_ok() => fs::remove_file(target),
        None => Ok(()),
    }
}

/// Gives each path its old file again, or none if it had none. Returns the error to report.
fn undo(done: Vec<(PathBuf, Option<PathBuf>)>, error: Error, rooms: &mut BTreeMap<PathBuf, Workroom>) -> Error {
    let mut is_whole = true;
    for (target, old) in done.into_iter().rev() {
        match old {
            Some(old) => is_whole &= fs::rename(old, target).is_ok(),
            None => _ = fs::remove_file(target),
        }
    }
    if is_whole {
        return error;
    }
    let kept = Vec::from_iter(std::mem::take(rooms).into_values().map(|room| room.keep().display().to_string()));
    error.kind().because(format_args!("{error}; the old files that could not be put back are in {}", kept.join(", ")))
}
