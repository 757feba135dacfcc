//! Putting several files in place as one step, which is undone if any part of it fails.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempPath;

use super::workroom::{self, Workroom};
use crate::error::{Context, Error, Result};

/// What one path is to hold: a new file, or none.
pub struct Change {
    pub target: PathBuf,
    pub new: Option<TempPath>,
}

/// Makes all the changes or none. Without `force` no target may exist. `rooms` has those that exist, by folder.
pub fn swap(changes: Vec<Change>, force: bool, rooms: &mut BTreeMap<PathBuf, Workroom>) -> Result<()> {
    let targets = Vec::from_iter(changes.iter().map(|change| change.target.clone()));
    let mut folders = Vec::from_iter(targets.iter().filter_map(|target| target.parent()));
    // In one order, so that two jobs never wait for each other.
    folders.sort_unstable();
    folders.dedup();
    let mut held = Vec::new();
    for folder in folders {
        fs::create_dir_all(folder).at(folder.display())?;
        held.extend(File::open(folder));
    }
    // One rename is a single step already.
    let is_alone = changes.len() == 1;
    if !is_alone {
        held.iter().for_each(|folder| wait_for_lock(folder, &targets));
    }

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
    // What a killed job half replaced is whole again.
    if !is_alone {
        let left = workroom::unfinished(&targets).into_iter().filter(|room| workroom::is_abandoned(room));
        left.for_each(|room| _ = fs::remove_dir_all(room));
    }
    Ok(())
}

/// Waits until no other job is renaming files in a folder, where the system has such locks.
///
/// A script may hold this very lock while it runs us. So a long wait goes on only for a job seen to be at the `targets`.
fn wait_for_lock(folder: &File, targets: &[PathBuf]) {
    const PATIENCE: Duration = Duration::from_secs(5);
    const PAUSE: Duration = Duration::from_millis(10);
    let start = Instant::now();
    let is_at_work = || workroom::unfinished(targets).iter().any(|room| !workroom::is_abandoned(room));
    while matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) && (start.elapsed() < PATIENCE || is_at_work()) {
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
