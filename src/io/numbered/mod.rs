//! Numbered files: finding a sequence's frames, and naming new ones.
//!
//! A `pattern` finds a `label` in each name. A `reading` is a pattern with the way that its labels are written, which
//! `hints` and `fractions` help to choose. The `timeline` turns the labels into frame numbers.

mod choices;
mod fractions;
mod hints;
mod kept;
mod label;
mod output;
mod pattern;
mod reading;
mod timeline;

use std::path::{Path, PathBuf};

pub use kept::kept_names;
pub use output::name_files;
pub use pattern::Pattern;
use reading::{Notation, Reading};
use timeline::Timeline;

use super::is_folder;
use crate::error::{Result, bail, ensure};

/// The frames of a sequence, in order.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    pub times: Vec<f64>,
    /// The rate, if the names are times.
    pub fps: Option<f64>,
    /// The scene's `native` bytes, which [`kept_names`] reads.
    pub native: Vec<u8>,
    pub notes: Vec<String>,
}

pub fn is_frame(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|it| it.eq_ignore_ascii_case("obj") || it.eq_ignore_ascii_case("ply"))
}

/// Each name in a folder with its path, sorted. Only the path is exact if the name is not UTF-8.
fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(Path::new(".").join(folder))? {
        let name = entry?.file_name();
        found.push((name.to_string_lossy().into_owned(), folder.join(name)));
    }
    found.sort_unstable();
    Ok(found)
}

/// Those of the OBJ and PLY files, less hidden ones such as macOS's `._` companions.
fn frames_in(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut found = entries(folder)?;
    found.retain(|(name, path)| is_frame(name) && !name.starts_with('.') && !path.is_dir());
    Ok(found)
}

/// The frames at a folder, a pattern or a single file.
pub fn list(path: &Path) -> Result<Listing> {
    let given = Pattern::of(path);
    if given.is_none() && !is_folder(path) {
        return Ok(lone(path));
    }
    let folder = path.parent().filter(|_| given.is_some()).unwrap_or(path);
    let found = frames_in(folder)?;
    ensure!(!found.is_empty(), BadArgument, "{}", choices::why_no_frames(folder));
    let names = Vec::from_iter(found.iter().map(|(name, _)| name.as_str()));
    let reading = match given {
        Some(pattern) => Reading::of_pattern(pattern, &names),
        None => match Reading::of_all(&names) {
            Some(reading) => reading,
            None => bail!(
                BadArgument,
                "the folder's names are not those of one numbered sequence; name one of: {}",
                choices::patterns(&names)
            ),
        },
    };
    let mut frames = Vec::from_iter(found.iter().filter_map(|file| Some((reading.value(&file.0)?, file))));
    ensure!(!frames.is_empty(), BadArgument, "no file matches; the folder has: {}", choices::patterns(&names));
    frames.sort_unstable();
    let values = Vec::from_iter(frames.iter().map(|frame| frame.0));
    let (names, files): (Vec<&str>, Vec<PathBuf>) =
        frames.into_iter().map(|(_, (name, path))| (name.as_str(), path.clone())).unzip();
    if let Some(at) = values.windows(2).position(|pair| pair[0] == pair[1]) {
        let [one, other] = [at, at + 1].map(|index| files[index].display());
        bail!(BadArgument, "{one} and {other} are both frame {}; remove one", label::to_float(values[at]));
    }

    let Timeline { times, fps, note } = Timeline::new(&reading, &values);
    let is_plain = |(name, &time): (&&str, &f64)| reading.pattern.number(name).is_some_and(|it| it as f64 == time);
    let are_plain = names.iter().zip(&times).all(is_plain);
    let native = if are_plain { Vec::new() } else { kept::write(times.iter().copied().zip(names)) };
    let notes = note.into_iter().chain(gap_note(&times)).collect();
    Ok(Listing { files, times, fps, native, notes })
}

/// One file has no others to show what its digits mean, so the last are its number.
fn lone(path: &Path) -> Listing {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let number = Reading::find(Notation::Whole, &[&name]).and_then(|reading| reading.pattern.number(&name));
    let number = number.and_then(|number| i32::try_from(number).ok()).unwrap_or(0);
    Listing { files: vec![path.into()], times: vec![number.into()], ..Listing::default() }
}

fn gap_note(times: &[f64]) -> Option<String> {
    // Time stamps waver, so a step must be well over a frame to have skipped one.
    let gap = times.windows(2).find(|pair| pair[1] - pair[0] > 1.5)?;
    let [from, to] = [gap[0], gap[1]].map(|time| (time * 1000.0).round() / 1000.0);
    Some(format!("the numbers skip from {from} to {to}; each frame keeps its own"))
}
