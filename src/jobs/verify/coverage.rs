//! Whether a file covers its source: a bound on every value, every frame, and every file of a folder.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::Decoder;
use crate::error::{Result, bail, ensure};
use crate::io::External;
use crate::jobs::frames::{describe, select};
use crate::jobs::{FrameRange, damage};
use crate::scene::{FRAME_SLACK, Source, Timing, find_frame};

pub fn check_bounds(file: &Decoder<File>) -> Result<()> {
    let is_unbounded = |&property: &usize| file.tolerance(property).is_none() && !file.keys(property).is_empty();
    let Some(property) = file.scene().lossy().find(is_unbounded) else { return Ok(()) };
    bail!(
        Corrupt,
        "the {} have no bound, so the file cannot stand in for its source; compress without --preset paper, or \
         measure the error with `compare`",
        file.scene().describe(property)
    )
}

/// The file, which has these `times`, must have each frame of the source in the range.
pub fn check_frames(source: &dyn Source, times: &[f64], range: Option<FrameRange>) -> Result<()> {
    let all = source.times();
    let has_keys = source.scene().properties.iter().any(|property| property.timing == Timing::Keys);
    // A range may lie wholly between two keys.
    let wanted = select(all, range).or_else(|error| if has_keys { Ok(0..0) } else { Err(error) })?;
    // Both ways round, so that one frame of the file does not pass for two close ones.
    let is_held = |index: usize| find_frame(times, all[index]).and_then(|it| find_frame(all, times[it])) == Some(index);
    let missing = Vec::from_iter(wanted.clone().filter(|&index| !is_held(index)));
    ensure!(
        missing.is_empty(),
        Corrupt,
        "the file holds only {} of the source's {} frames, and lacks {}; to check a part, give --frames",
        wanted.len() - missing.len(),
        wanted.len(),
        describe(all, &missing)
    );

    // Between its keys a source still moves, so the file must reach both ends of the range.
    if let Some(FrameRange { first, last }) = range.filter(|_| has_keys) {
        let first = first.max(all[0]);
        let last = last.min(all[all.len() - 1]);
        let starts = times.first().is_some_and(|&time| time <= first + FRAME_SLACK);
        let ends = times.last().is_some_and(|&time| time >= last - FRAME_SLACK);
        ensure!(starts && ends, Corrupt, "the file does not reach from frame {first} to {last}");
    }
    Ok(())
}

/// Whoever deletes a source that is a folder deletes all in it. Gives a note on what is there and no part of the clip.
pub fn check_folder(folder: &Path, stored: &[PathBuf], file: &Path, external: &External) -> Result<Option<String>> {
    let root = folder.canonicalize()?;
    let is_inside = |name: &&String| {
        let path = folder.join(name.replace('\\', "/"));
        path.canonicalize().is_ok_and(|path| path.is_file() && path.starts_with(&root))
    };
    let needed = Vec::from_iter(external.assets.iter().filter(is_inside).map(|name| format!("{name:?}")));
    ensure!(
        needed.is_empty(),
        Corrupt,
        "the clip needs files of {} that are not stored: {}; to check the frames alone, name them by a pattern",
        folder.display(),
        damage::list(&needed, ", ")
    );

    let stored = HashSet::<_>::from_iter(stored.iter().filter_map(|path| path.file_name()));
    let mut others = Vec::new();
    for entry in folder.read_dir()? {
        let name = entry?.file_name();
        if !stored.contains(&*name) && !name.as_encoded_bytes().starts_with(b".") {
            others.push(format!("{name:?}"));
        }
    }
    others.sort_unstable();
    let holds_file = file.canonicalize()?.starts_with(&root);
    let what = if holds_file { "this file itself, and all of" } else { "what is not stored" };
    Ok((!others.is_empty()).then(|| format!("the folder also holds {what}: {}", damage::list(&others, ", "))))
}
