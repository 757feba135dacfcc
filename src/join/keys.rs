//! Taking out the samples that a part was given at its ends, so that the whole has the source's own keys.

use crate::error::{Result, ensure};
use crate::format::index::Index;
use crate::format::track::{SegmentEntry, Track};

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    First,
    Last,
}

/// Takes out a part's added samples, and a frame that had no others. An end that `stays` open keeps its own.
///
/// Returns the property and the frame number of each.
pub fn strip(part: &mut Index, stays: [bool; 2]) -> Result<Vec<(usize, f64)>> {
    let (is_one_frame, mut dropped) = (part.times.len() == 1, Vec::new());
    let ends = [(End::Last, part.times.len() - 1), (End::First, 0)];
    for (end, frame) in ends.into_iter().filter(|&(end, _)| !stays[end as usize]) {
        let before = dropped.len();
        for (property, track) in part.tracks.iter_mut().enumerate() {
            let was_added = std::mem::take(&mut track.added[end as usize]);
            let Some(sample) = track.frames.binary_search(&frame).ok().filter(|_| was_added) else { continue };
            let is_echoed = track.echoes.pairs().any(|(echo, source)| [echo, source].contains(&sample));
            ensure!(!is_echoed, Corrupt, "a sample that a part was given at its end is an echo, or has one");
            if is_one_frame && stays.contains(&true) {
                // The other end needs it, but it is not the key that the next part has for a margin.
                track.segments.iter_mut().for_each(|entry| give_up_margin(entry, end));
            } else {
                remove_sample(track, sample, end);
                dropped.push((property, part.times[frame]));
            }
        }
        // The source's first and last frames are its own, whatever they hold.
        let is_own = part.beside[end as usize].is_none() || (is_one_frame && part.beside.contains(&None));
        let is_empty = part.tracks.iter().all(|track| track.frames.binary_search(&frame).is_err());
        if dropped.len() > before && is_empty && !is_own {
            part.times.remove(frame);
            let later = part.tracks.iter_mut().flat_map(|track| &mut track.frames).filter(|other| **other > frame);
            later.for_each(|other| *other -= 1);
        }
    }
    Ok(dropped)
}

fn remove_sample(track: &mut Track, sample: usize, end: End) {
    track.frames.remove(sample);
    if !track.stored.is_empty() {
        track.stored.remove(sample);
    }
    let take = track.echoes.take(sample);
    let shift = |other: usize| other - usize::from(other > sample);
    for (echo, source) in std::mem::take(&mut track.echoes).pairs() {
        track.echoes.push(shift(echo), shift(source));
    }
    remove_take(track, take, end);
}

fn remove_take(track: &mut Track, take: usize, end: End) {
    for run in &mut track.copies {
        run.samples -= usize::from((run.first..run.end()).contains(&take));
        run.first -= usize::from(run.first > take);
    }
    track.copies.retain(|run| run.samples > 0);
    for entry in &mut track.segments {
        let is_own = (entry.first..entry.end()).contains(&take);
        let is_next_to_it = if end == End::First { entry.first == take + 1 } else { entry.end() == take };
        // Such a margin would meet the next part's segment, whose sample it is not.
        if is_own || is_next_to_it {
            give_up_margin(entry, end);
        }
        entry.unused[end as usize] += usize::from(is_own);
        entry.first -= usize::from(entry.first > take);
    }
    track.segments.retain(|entry| entry.end() > entry.first);
}

fn give_up_margin(entry: &mut SegmentEntry, end: End) {
    let has_margin = if end == End::First { &mut entry.cuts.before } else { &mut entry.cuts.after };
    entry.unused[end as usize] += usize::from(*has_margin);
    *has_margin = false;
}
