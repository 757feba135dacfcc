//! Which frames a job takes.

use std::ops::Range;
use std::str::FromStr;

use crate::error::{Error, Result, bail, ensure};
use crate::format::limits;
use crate::io::Format;
use crate::scene::{Action, FASTEST_FPS, FRAME_SLACK, Instancer, Scene, Timing};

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

/// The frames between a scene's keys that another format needs, to play as the scene does.
///
/// Matrices do not interpolate as angles do, and a format without times of its own knows no gaps.
pub fn missing(scene: &Scene, times: &[f64], format: Format) -> Result<Vec<f64>> {
    let is_keyed = |property: usize| scene.properties[property].timing == Timing::Keys;
    let mut steps = scene.objects.iter().flat_map(|object| &object.operations).filter(|step| is_keyed(step.property));
    let turns = steps.any(|step| matches!(step.action, Action::Rotate(_) | Action::AxisAngle | Action::Quaternion));
    let gaps = || times.windows(2).map(|pair| pair[1] - pair[0]);
    let shortest = gaps().fold(f64::INFINITY, f64::min);
    let has_gaps = !format.holds_scenes() && format != Format::Mdd && gaps().any(|gap| gap > shortest + FRAME_SLACK);
    // Instances turn too, and jump where their number changes. So does whatever has a gap.
    let scatters =
        scene.objects.iter().flat_map(|object| &object.instancer).flat_map(Instancer::properties).any(is_keyed);
    let jumps = scatters || scene.properties.iter().any(|property| !property.gaps.is_empty());
    let needs_more = turns || jumps || (has_gaps && (0..scene.properties.len()).any(is_keyed));
    let Some((first, last)) = times.first().zip(times.last()).filter(|_| needs_more) else { return Ok(Vec::new()) };
    let (start, step) = scene
        .fps
        .filter(|&fps| fps > FASTEST_FPS)
        .map_or((first.ceil(), 1.0), |fps| (*first, shortest.min(fps / 24.0)));
    let count = limits::check("frames between the keys", ((last - start) / step) as usize, limits::FRAMES)?;
    Ok((0..=count).map(|index| start + index as f64 * step).collect())
}

/// The frames at some increasing indices into `times`, for a message: `3, 7-19`.
pub fn describe(times: &[f64], indices: &[usize]) -> String {
    let range = |run: &[usize]| match *run {
        [first, .., last] => format!("{}-{}", times[first], times[last]),
        _ => times[run[0]].to_string(),
    };
    super::damage::list(&Vec::from_iter(indices.chunk_by(|a, b| a + 1 == *b).map(range)), ", ")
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
