//! Putting one part's samples of a property after those of the parts before it.

use crate::format::track::{Copies, Pack, SegmentEntry, Track};

/// Takes from a part the stored samples that repeat the last of the whole, and the packs that then serve nothing.
///
/// A value that stays across a joint so keeps its number, and a player sees no change.
pub fn drop_repeats(whole: &Track, part: &mut Track) {
    // An echo shows another stored sample than the last.
    let is_last_stored = whole.frames.len().checked_sub(1).is_some_and(|last| whole.echoes.source(last) == last);
    let first = part.stored.first().copied().filter(|_| part.repeats && has_a_key(whole) && is_last_stored);
    part.stored.retain(|&stored| Some(stored) != first);
    let (old, packs) = (std::mem::take(&mut part.stored), std::mem::take(&mut part.packs));
    for pack in packs {
        let own = &old[old.partition_point(|&it| it < pack.first)..old.partition_point(|&it| it < pack.end())];
        let first = part.packs.last().map_or(0, Pack::end);
        part.stored.extend(own.iter().map(|stored| stored - pack.first + first));
        part.packs.extend((!own.is_empty()).then_some(Pack { first, ..pack }));
    }
}

fn has_a_key(track: &Track) -> bool {
    track.frames.len() > usize::from(track.added[0])
}

fn has_values(track: &Track) -> bool {
    !track.segments.is_empty() || track.copies.iter().any(|run| run.derivation.is_some())
}

/// The part's timeline starts at the index `start`.
pub fn append(whole: &mut Track, part: Track, start: usize) {
    let (samples, stored) = (whole.frames.len(), whole.packs.last().map_or(0, Pack::end));
    let takes = whole.takes();
    let part_has_values = has_values(&part);
    part.echoes.pairs().for_each(|(echo, source)| whole.echoes.push(samples + echo, samples + source));
    if let Some(&last) = whole.stored.last() {
        whole.stored.extend(std::iter::repeat_n(last, part.frames.len() - part.stored.len()));
    }
    whole.stored.extend(part.stored.iter().map(|own| stored + own));
    whole.packs.extend(part.packs.iter().map(|&pack| Pack { first: stored + pack.first, ..pack }));
    whole.repeats |= part.repeats && !has_a_key(whole);

    // A track without values of its own has a range of zeros, which says nothing.
    if !has_values(whole) {
        whole.range = part.range;
    } else if part_has_values {
        let ranges = whole.range.iter_mut().zip(part.range);
        ranges.for_each(|(ends, (low, high))| *ends = (ends.0.min(low), ends.1.max(high)));
    }
    whole.copies.extend(part.copies.iter().map(|&run| Copies { first: takes + run.first, ..run }));
    whole.segments.extend(part.segments.into_iter().map(|entry| SegmentEntry { first: takes + entry.first, ..entry }));
    whole.frames.extend(part.frames.iter().map(|frame| start + frame));
    whole.added = [whole.added[0] || part.added[0], part.added[1]];
    whole.worst_error = whole.worst_error.max(part.worst_error);
    whole.is_sampled |= part.is_sampled;
}
