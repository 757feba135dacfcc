//! A file name with a place for the frame's label: its number, its time or its time stamp.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use wildmatch::WildMatch;

use super::is_frame;
use super::reading::Reading;

pub const SEPARATORS: [char; 5] = ['_', '.', '-', ' ', '='];
/// Digits in a name that we choose.
const WIDTH: usize = 4;

/// A file name with a place for the frame number, as in `cloth_####.obj`. In an input, `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub(super) before: String,
    width: usize,
    pub(super) after: String,
    has_wildcard: bool,
}

impl Pattern {
    /// The pattern in a frame's path's last run of `#`, unless a file has that very name.
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str().filter(|name| is_frame(name) && !path.exists())?;
        let (start, after) = name.rsplit_once('#')?;
        let before = start.trim_end_matches('#');
        Some(Self { width: start.len() - before.len() + 1, ..Self::new(before, after) })
    }

    /// The pattern that all these names follow, if they are numbered files of one sequence.
    pub fn shared_by(names: &[&str]) -> Option<Self> {
        if !names.iter().all(|name| is_frame(name)) {
            return None;
        }
        Reading::of_all(names).map(|reading| reading.pattern)
    }

    pub(super) fn new(before: &str, after: &str) -> Self {
        let has_wildcard = before.contains('*') || after.contains('*');
        Self { before: before.into(), width: WIDTH, after: after.into(), has_wildcard }
    }

    /// The pattern that has its label in this span of a name.
    pub(super) fn around(name: &str, span: Range<usize>) -> Self {
        Self::new(&name[..span.start], &name[span.end..])
    }

    /// The clip's name.
    pub(crate) fn name(&self) -> String {
        let after = self.after.rsplit_once('.').map_or("", |(stem, _)| stem);
        let name = format!("{}{after}", self.before.trim_end_matches(SEPARATORS));
        name.replace('*', "").trim_matches(SEPARATORS).into()
    }

    /// What may stand for the `#` in a name. Only a wildcard leaves more than one choice.
    pub(super) fn labels<'a>(&self, name: &'a str) -> Vec<&'a str> {
        if !self.has_wildcard {
            return Vec::from_iter(self.between_ends(name));
        }
        let before = WildMatch::new(&self.before);
        let after = WildMatch::new_case_insensitive(&self.after);
        let fits = |span: &Range<usize>| before.matches(&name[..span.start]) && after.matches(&name[span.end..]);
        spans(name).into_iter().filter(fits).map(|span| &name[span]).collect()
    }

    fn between_ends<'a>(&self, name: &'a str) -> Option<&'a str> {
        let rest = name.strip_prefix(&self.before)?;
        let (label, after) = rest.split_at_checked(rest.len().checked_sub(self.after.len())?)?;
        after.eq_ignore_ascii_case(&self.after).then_some(label)
    }

    /// The whole number in a name.
    pub(super) fn number(&self, name: &str) -> Option<i64> {
        self.between_ends(name)?.parse().ok()
    }

    pub(super) fn file_name(&self, number: i64) -> String {
        format!("{}{number:0width$}{}", self.before, self.after, width = self.width)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}{}", self.before, "#".repeat(self.width), self.after)
    }
}

/// Where a name's runs of digits lie, in order.
pub fn digit_runs(name: &str) -> Vec<Range<usize>> {
    let mut runs = Vec::<Range<usize>>::new();
    for (at, _) in name.match_indices(|c: char| c.is_ascii_digit()) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}

/// Each span of a name that could be a label, likeliest first: later before earlier, then wider before narrower.
pub fn spans(name: &str) -> Vec<Range<usize>> {
    let runs = digit_runs(name);
    let mut spans = Vec::new();
    for (count, last) in runs.iter().enumerate().rev() {
        for first in &runs[..=count] {
            let unsigned = first.start..last.end;
            // In `a_-1` the hyphen is a sign. In `a-1` it is one only if other names lack it.
            match name[..first.start].strip_suffix('-') {
                Some(stem) if stem.is_empty() || stem.ends_with(SEPARATORS) => spans.push(stem.len()..last.end),
                Some(stem) => spans.extend([unsigned, stem.len()..last.end]),
                None => spans.push(unsigned),
            }
        }
    }
    spans
}
