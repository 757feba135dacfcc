//! A range of frame numbers.

use std::ops::Range;
use std::str::FromStr;

use crate::error::{Error, Result, bail, ensure};
use crate::io::FRAME_SLACK;

/// Frames `first` to `last` in the source's own numbers, inclusive, with the sub-frames between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameRange {
    /// The lowest number.
    pub first: f64,
    /// The highest number.
    pub last: f64,
}

impl FromStr for FrameRange {
    type Err = Error;

    /// Reads `A-B` or `A`. Either number may be negative.
    fn from_str(text: &str) -> Result<Self> {
        let dash = text.char_indices().skip(1).find(|&(_, c)| c == '-');
        let (first, last) = dash.map_or((text, text), |(at, _)| (&text[..at], &text[at + 1..]));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => bail!(BadArgument, "write the first and the last frame, as in 1001-1100 or -10--1"),
        }
    }
}

/// The indices of the times in a range, or of all.
pub fn select(times: &[f64], range: Option<FrameRange>) -> Result<Range<usize>> {
    let (Some(start), Some(end)) = (times.first(), times.last()) else { bail!(BadArgument, "the clip has no frames") };
    let Some(FrameRange { first, last }) = range else { return Ok(0..times.len()) };
    let chosen = times.partition_point(|&time| time < first - FRAME_SLACK)
        ..times.partition_point(|&time| time <= last + FRAME_SLACK);
    ensure!(!chosen.is_empty(), BadArgument, "no frame lies in {first}-{last}; the clip has {start}-{end}");
    Ok(chosen)
}
