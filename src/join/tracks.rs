//! Putting one part's samples of a property after those of the parts before it.

use crate::format::track::{Copies, Pack, SegmentEntry, Track};

/// The part has `frames` frames, from the index `start`. `added` gathers the samples that are no keys of the source.
pub fn append(whole: &mut Track, added: &mut Vec<usize>, mut part: Track, start: usize, frames: usize) {
    let ends = [0, frames - 1].into_iter().zip(part.added).filter(|end| end.1);
    let ends = Vec::from_iter(ends.filter_map(|(frame, _)| part.frames.binary_search(&frame).ok()));
    part.segments.iter_mut().for_each(|entry| disown_margins(entry, &ends));

    let (samples, stored) = (whole.frames.len(), whole.packs.last().map_or(0, Pack::end));
    // A value that stays across the joint keeps its number, so that a player sees no change.
    let is_of_a_key =
        |last: &usize| (whole.stored.partition_point(|it| it < last)..samples).any(|it| !added.contains(&it));
    let repeated = whole.stored.last().copied().filter(|last| part.repeats && is_of_a_key(last));
    whole.stored.extend(part.stored.iter().map(|&own| repeated.filter(|_| own == 0).unwrap_or(stored + own)));
    whole.packs.extend(part.packs.iter().map(|&pack| Pack { first: stored + pack.first, ..pack }));
    whole.repeats |= start == 0 && part.repeats;

    // A track without segments has a range of zeros, which says nothing.
    if whole.segments.is_empty() {
        whole.range = part.range;
    } else if !part.segments.is_empty() {
        let ranges = whole.range.iter_mut().zip(part.range);
        ranges.for_each(|(ends, (low, high))| *ends = (ends.0.min(low), ends.1.max(high)));
    }
    whole.copies.extend(part.copies.iter().map(|&run| Copies { first: samples + run.first, ..run }));
    whole.segments.extend(part.segments.iter().map(|&entry| SegmentEntry { first: samples + entry.first, ..entry }));
    whole.frames.extend(part.frames.iter().map(|frame| start + frame));
    whole.worst_error = whole.worst_error.max(part.worst_error);
    added.extend(ends.into_iter().map(|sample| samples + sample));
}

/// The margins at a joint are keys of the source, so a cut beside any other sample cannot be cross-faded.
fn disown_margins(entry: &mut SegmentEntry, added: &[usize]) {
    let cuts = [entry.first, entry.end()].map(|cut| added.iter().any(|&sample| cut == sample || cut == sample + 1));
    for ((margin, unused), is_beside) in
        [&mut entry.cuts.before, &mut entry.cuts.after].into_iter().zip(&mut entry.unused).zip(cuts)
    {
        *unused += usize::from(is_beside && std::mem::take(margin));
    }
}

/// Drops the packs that no sample names.
pub fn drop_spare_packs(track: &mut Track) {
    let (mut stored, mut end) = (track.stored.iter_mut().peekable(), 0);
    track.packs.retain_mut(|pack| {
        let own = std::iter::from_fn(|| stored.next_if(|it| **it < pack.end()));
        let is_named = own.map(|it| *it -= pack.first - end).count() > 0;
        pack.first = end;
        end += if is_named { pack.samples } else { 0 };
        is_named
    });
}
