//! Naming the files of a sequence that is written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::pattern::Pattern;
use super::reading::Reading;
use super::{frames_in, kept_names};
use crate::error::{Result, bail, ensure};
use crate::io::{Staging, Target, is_folder};
use crate::scene::FRAME_SLACK;

/// A file for each frame, at a folder, a pattern or, for one frame, a plain name.
///
/// The `staging` learns of them, and of the frames that an earlier sequence leaves over.
pub fn name_files(
    target: &Target,
    extension: &str,
    staging: &mut Staging,
    notes: &mut Vec<String>,
) -> Result<Vec<PathBuf>> {
    let &Target { path, name, times, .. } = target;
    ensure!(!times.is_empty(), BadArgument, "there are no frames to write");
    let (folder, names) = match Pattern::of(path) {
        Some(pattern) => (path.parent().unwrap_or(path), Names::numbered(pattern, times, notes)),
        None if is_folder(path) => {
            let pattern = Pattern::new(&format!("{name}_"), &format!(".{extension}"));
            (path, Names::kept(target, extension).unwrap_or_else(|| Names::numbered(pattern, times, notes)))
        }
        None if times.len() == 1 => return staging.check(path).map(|()| vec![path.into()]),
        None => bail!(
            BadArgument,
            "{} can hold one frame, not {}; write {}_####.{extension} or a folder/",
            path.display(),
            times.len(),
            path.with_extension("").display()
        ),
    };
    let files = Vec::from_iter(names.files.iter().map(|name| folder.join(name)));
    files.iter().try_for_each(|path| staging.check(path))?;
    names.clear_others(folder, staging, notes)?;
    Ok(files)
}

struct Names {
    files: Vec<String>,
    /// `None` if they show none by themselves.
    pattern: Option<Pattern>,
    /// Whether they are the source's own, and not the pattern's with numbers of ours.
    are_kept: bool,
}

impl Names {
    fn numbered(pattern: Pattern, times: &[f64], notes: &mut Vec<String>) -> Self {
        let mut numbers: Vec<i64> = times.iter().map(|time| time.round() as i64).collect();
        if !numbers.is_sorted_by(|a, b| a < b) || times.iter().any(|time| (time - time.round()).abs() > FRAME_SLACK) {
            let first = numbers[0];
            numbers = (first..).take(times.len()).collect();
            notes.push(format!("file names cannot hold sub-frames, so the samples are numbered in turn from {first}"));
        }
        let files: Vec<String> = numbers.iter().map(|&number| pattern.file_name(number)).collect();
        let as_folder = Pattern::shared_by(&Vec::from_iter(files.iter().map(String::as_str)));
        if numbers[0] < 0 && as_folder.and_then(|read| read.number(&files[0])) == numbers[0].checked_neg() {
            let advice = format!("read these files as {pattern}, not as a folder");
            notes.push(format!("the minus signs look like separators, so {advice}"));
        }
        Self { files, pattern: Some(pattern), are_kept: false }
    }

    fn kept(target: &Target, extension: &str) -> Option<Self> {
        let stems = kept_names(target.scene, target.times)?;
        // They come from a file, which may be a stranger's.
        let is_unsafe = |c: char| c.is_control() || std::path::is_separator(c) || (cfg!(windows) && c == ':');
        if stems.iter().any(|stem| stem.contains(is_unsafe) || stem.starts_with('.')) {
            return None;
        }
        let files = Vec::from_iter(stems.iter().map(|stem| format!("{stem}.{extension}")));
        let pattern = Pattern::shared_by(&Vec::from_iter(files.iter().map(String::as_str)));
        Some(Self { files, pattern, are_kept: true })
    }

    /// Deals with the folder's other files that would read as frames of this sequence.
    fn clear_others(&self, folder: &Path, staging: &mut Staging, notes: &mut Vec<String>) -> Result<()> {
        let Self { files, pattern: Some(pattern), are_kept } = self else { return Ok(()) };
        let written = BTreeSet::from_iter(files.iter().map(String::as_str));
        let present = frames_in(folder).unwrap_or_default();
        let present = Vec::from_iter(present.iter().map(|(name, _)| name.as_str()));
        let reading = Reading::of_pattern(pattern.clone(), &present);
        let (replaced, others): (Vec<&str>, Vec<&str>) =
            present.iter().filter(|name| reading.value(name).is_some()).partition(|name| written.contains(*name));

        // Only a sequence that is being replaced loses frames, and only such as this pattern would have named.
        let may_remove = staging.replaces_sequences() && !replaced.is_empty();
        let is_ours = |name: &str| *are_kept || pattern.number(name).is_some_and(|it| pattern.file_name(it) == name);
        let (removed, left): (Vec<&str>, Vec<&str>) = others.iter().partition(|name| may_remove && is_ours(name));
        for name in &removed {
            staging.remove(&folder.join(name))?;
        }
        if !removed.is_empty() {
            notes.push(format!("removed {} frames of the earlier {pattern} that this clip lacks", removed.len()));
        }
        if !left.is_empty() {
            let count = left.len();
            notes.push(format!("{count} other files there match {pattern}, and will read as part of this sequence"));
        }
        Ok(())
    }
}
