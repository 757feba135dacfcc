//! What to tell someone whose folder is not one sequence.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::label::regex;
use super::pattern::{Pattern, digit_runs};
use super::reading::{Notation, Reading};
use super::{entries, frames_in, is_frame};
use crate::io::Format;

/// A message lists this many choices at most.
const LISTED: usize = 8;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| regex(r"-?\d+([.,p]\d+)?([eE][-+]\d+)?"));

/// The patterns that a folder's names may follow.
pub fn patterns(names: &[&str]) -> String {
    let mut families = BTreeMap::<String, Vec<&str>>::new();
    for name in names {
        families.entry(NUMBER.replace_all(name, "#").to_ascii_lowercase()).or_default().push(name);
    }
    some_of(families.values().flat_map(|family| patterns_of_family(family)).collect())
}

/// The same for names that differ only in their numbers.
fn patterns_of_family(names: &[&str]) -> Vec<String> {
    if let Some(reading) = Reading::of_all(names) {
        return vec![reading.pattern.to_string()];
    }
    // The frame number is the one that takes the most values, and the others tell the sequences apart.
    let around = |name: &str, run: usize| Some(Pattern::around(name, digit_runs(name).get(run)?.clone()));
    let sequences = |run: usize| BTreeSet::from_iter(names.iter().filter_map(|name| around(name, run)));
    let splits = (0..digit_runs(names[0]).len()).rev().map(sequences);
    let fewest = splits.min_by_key(|split| (split.iter().any(Pattern::names_version), split.len()));
    let Some(fewest) = fewest else { return vec![names[0].into()] };
    let whole = Reading::find(Notation::Decimal, names).filter(|reading| !reading.pattern.names_version());
    let whole = whole.into_iter().chain(Reading::with_counter(names)).map(|reading| reading.pattern);
    whole.chain(fewest).map(|pattern| pattern.to_string()).collect()
}

/// Why a folder has no frames, from what it has instead.
pub fn why_no_frames(folder: &Path) -> String {
    let all = entries(folder).unwrap_or_default();
    let (hidden, shown): (Vec<_>, Vec<_>) = all.iter().partition(|(name, _)| name.starts_with('.'));
    let has_frames = |path: &Path| frames_in(path).is_ok_and(|frames| !frames.is_empty());
    let below = Vec::from_iter(shown.iter().filter(|(_, path)| has_frames(path)).map(|(name, _)| format!("{name}/")));
    let is_clip = |path: &Path| path.is_file() && Format::of(path).is_ok();
    let clips = Vec::from_iter(shown.iter().filter(|(_, path)| is_clip(path)).map(|(name, _)| name.clone()));
    if !below.is_empty() {
        format!("the folder has no OBJ or PLY files of its own; name a folder in it: {}", some_of(below))
    } else if !clips.is_empty() {
        format!("a folder is read as OBJ or PLY frames, and this has none; name the clips in it: {}", some_of(clips))
    } else if hidden.iter().any(|(name, _)| is_frame(name) && !name.starts_with("._")) {
        "the folder's OBJ or PLY files are all hidden; take the dot from the start of their names".into()
    } else if hidden.iter().any(|(name, _)| is_frame(name)) {
        "the folder has no OBJ or PLY files, only the ._ files in which macOS keeps their attributes".into()
    } else if shown.is_empty() {
        "the folder has no OBJ or PLY files: it is empty".into()
    } else {
        let names = shown.iter().map(|(name, _)| name.clone()).collect();
        format!("the folder has no OBJ or PLY files, only: {}", some_of(names))
    }
}

fn some_of(mut names: Vec<String>) -> String {
    let more = names.len().saturating_sub(LISTED);
    names.truncate(LISTED);
    names.extend((more > 0).then(|| format!("and {more} more")));
    names.join(", ").replace(char::is_control, "?")
}
