//! Where playback stands in each property, and what the worker should read next.

use super::moment::{Between, Heading};
use super::values::Values;
use super::worker::Worker;
use crate::error::Result;
use crate::format::address::{Address, latest_sample, seam_samples};
use crate::format::container::Tag;
use crate::format::index::Index;
use crate::math::mix::mix_all;

/// A step back of up to this many frames is no turn: motion blur and velocities look back in every frame.
const GLANCE: usize = 2;
/// A segment keeps the one before it for a glance only if it is this many times as long.
const GLANCES_IN_A_SEGMENT: usize = 8;

/// One sample, in memory that the next one reuses.
#[derive(Default)]
struct Kept {
    sample: Option<usize>,
    values: Vec<f32>,
}

#[derive(Default)]
pub struct Playhead {
    /// The farthest time along the heading.
    farthest: Option<f64>,
    heading: Heading,
    /// The samples before and after the latest time.
    pair: [Kept; 2],
    /// A sample before its seams, for the properties that follow this one.
    unsewn: Kept,
}

impl Playhead {
    /// Moves to a time, in a clip whose frames lie `step` apart.
    pub fn head_for(&mut self, time: f64, step: f64, is_looping: bool) -> Heading {
        let farthest = self.farthest.unwrap_or(time);
        let retreat = if self.heading.is_backwards { time - farthest } else { farthest - time } / step;
        let turns = retreat > GLANCE as f64;
        self.farthest = Some(if turns || retreat <= 0.0 { time } else { farthest });
        let glance = if turns { 0 } else { self.heading.glance.max(retreat.ceil() as usize) };
        self.heading = Heading { is_backwards: self.heading.is_backwards ^ turns, is_looping, glance };
        self.heading
    }
}

/// Fills as much of `out` as a vertex property has, and gives that length. If `out` is shorter, it stays as it was.
pub fn fill(
    values: &mut Values,
    heads: &mut [Playhead],
    property: usize,
    at: Between,
    out: &mut [f32],
) -> Result<usize> {
    let mut pair = std::mem::take(&mut heads[property].pair);
    if pair[1].sample == Some(at.from) || (pair[0].sample == Some(at.to) && at.to != at.from) {
        pair.swap(0, 1);
    }
    let wanted = if at.parts() == 0 { &[at.from][..] } else { &[at.from, at.to] };
    for (kept, &sample) in pair.iter_mut().zip(wanted).filter(|(kept, sample)| kept.sample != Some(**sample)) {
        sew(values, heads, property, sample, kept)?;
    }
    let [from, to] = &mut pair;
    let length = from.values.len();
    // Now, so that the first time between two frames allocates nothing.
    to.values.reserve(length.saturating_sub(to.values.len()));
    match (out.get_mut(..length), at.parts()) {
        (None, _) => {}
        (Some(out), 0) => out.copy_from_slice(&from.values),
        (Some(out), parts) => mix_all(&from.values, &to.values, parts, out),
    }
    heads[property].pair = pair;
    Ok(length)
}

fn write(values: &mut Values, property: usize, sample: usize, kept: &mut Kept) -> Result<()> {
    let address = Address::of(values.index, property, sample)?;
    kept.sample = None;
    match values.derived(property, sample)? {
        Some(derived) => derived.values[..].clone_into(&mut kept.values),
        None => values.write(property, address, &mut kept.values)?,
    }
    kept.sample = Some(sample);
    Ok(())
}

fn sew(values: &mut Values, heads: &mut [Playhead], property: usize, sample: usize, kept: &mut Kept) -> Result<()> {
    write(values, property, sample, kept)?;
    let (track, seams) = (&values.index.tracks[property], values.seams(property)?);
    // That spares a mesh which follows itself a second decode.
    if track.seams.iter().any(|&(leader, _)| leader == property) {
        heads[property].unsewn.values.clone_from(&kept.values);
        heads[property].unsewn.sample = Some(sample);
    }
    for (&(leader, _), seam) in track.seams.iter().zip(seams.iter()) {
        let [theirs, paired] = seam_samples(values.index, property, leader, sample)?;
        if seam.samples.contains(&paired) {
            let other = &mut heads[leader].unsewn;
            if other.sample != Some(theirs) {
                write(values, leader, theirs, other)?;
            }
            seam.apply(paired, &mut kept.values, &other.values)?;
        }
    }
    Ok(())
}

/// Calls `prepare` for a vertex property and each that it follows, with the segment in use and the one after it.
pub fn look_ahead(
    index: &Index,
    property: usize,
    at: Between,
    heading: Heading,
    mut prepare: impl FnMut(Address, [usize; 2]),
) -> Result<()> {
    let track = &index.tracks[property];
    let [trailing, leading] = [[at.from, at.to], [at.to, at.from]].map(|pair| heading.trailing(pair));
    let own = Address::of(index, property, trailing)?;
    let glance = heading.glance.min(own.segments[own.near.segment].frames / GLANCES_IN_A_SEGMENT);
    let trailing = heading.behind(trailing, glance, track.frames.len());
    for property in track.seams.iter().map(|seam| seam.0).filter(|&leader| leader != property).chain([property]) {
        let address =
            |sample: usize| Address::of(index, property, latest_sample(index, property, track.frames[sample])?);
        let (behind, ahead) = (address(trailing)?, address(leading)?);
        let current = heading.trailing(behind.ends());
        let Some(next) = heading.next(current, behind.segments.len()) else { continue };
        // Between very short segments three are in use, and none can make room.
        if behind.property == ahead.property && ahead.ends().iter().all(|end| [current, next].contains(end)) {
            prepare(behind, [current, next]);
        }
    }
    Ok(())
}

/// Has the worker read the segments or the pack that a property needs next.
pub fn prepare(values: &mut Values, worker: &Worker, property: usize, at: Between, heading: Heading) -> Result<()> {
    let (index, track) = (values.index, &values.index.tracks[property]);
    let Some(stored) = track.stored_of(heading.trailing([at.from, at.to])) else {
        return look_ahead(index, property, at, heading, |address, numbers| {
            values.caches[address.property].segments.prepare(worker, address.segments, numbers);
        });
    };
    let (current, is_exact) = (track.pack_of(stored), track.tag(index.scene.properties[property].kind) == Tag::Data);
    if let Some(next) = heading.next(current, track.packs.len()).filter(|_| is_exact) {
        values.prepare_pack(worker, property, [current, next]);
    }
    Ok(())
}
