//! Taking out the samples that parts were given at their ends, so that the whole has the source's own keys.

use crate::format::container::Tag;
use crate::format::index::Index;
use crate::format::track::{Copies, SegmentEntry, Track};

/// A property, and the number of one of its samples.
type Sample = (usize, usize);

/// `added` has each property's samples that are no keys, and `seams` each follower with a leader.
///
/// One stays if it is at an open end of the whole, or if a sample that stays is decoded from it.
pub fn restore(whole: &mut Index, added: &[Vec<usize>], seams: &[[usize; 2]]) {
    let ends = [0, whole.times.len() - 1];
    let mut stays = Vec::from_iter(whole.tracks.iter().map(|track| vec![true; track.frames.len()]));
    for ((track, stays), added) in whole.tracks.iter_mut().zip(&mut stays).zip(added) {
        let is_at = |end: usize, sample: usize| whole.beside[end].is_some() && track.frames[sample] == ends[end];
        added.iter().for_each(|&sample| stays[sample] = is_at(0, sample) || is_at(1, sample));
        track.added = [0, 1].map(|end| added.iter().any(|&sample| is_at(end, sample)));
    }
    let mut supports = supports(whole, &stays, seams);
    loop {
        supports.retain(|(_, other)| !stays[other.0][other.1]);
        let needed = Vec::from_iter(supports.iter().filter(|(own, _)| stays[own.0][own.1]).map(|&(_, other)| other));
        if needed.is_empty() {
            break;
        }
        needed.into_iter().for_each(|(property, sample)| stays[property][sample] = true);
    }

    // A frame goes with its last sample.
    let mut has_sample = vec![None; whole.times.len()];
    for (&frame, &stays) in whole.tracks.iter().zip(&stays).flat_map(|(track, stays)| track.frames.iter().zip(stays)) {
        has_sample[frame] = has_sample[frame].max(Some(stays));
    }
    let remains = Vec::from_iter((0..).zip(has_sample).map(|(frame, has)| has != Some(false) || ends.contains(&frame)));
    let numbers = numbers(&remains);
    keep(&mut whole.times, &remains);
    for (track, stays) in whole.tracks.iter_mut().zip(&stays) {
        keep_samples(track, stays);
        track.frames.iter_mut().for_each(|frame| *frame = numbers[*frame]);
    }
}

/// Each sample with each other that it may be decoded from.
fn supports(whole: &Index, stays: &[Vec<bool>], seams: &[[usize; 2]]) -> Vec<(Sample, Sample)> {
    let (Index { scene, tracks, .. }, positions, mut all) = (whole, whole.scene.positions(), Vec::new());
    // A property holds after its last key. Unless that is a copy, it serves as well as what was added after it.
    let last = |(track, stays): (&Track, &Vec<bool>)| {
        stays.iter().rposition(|&stays| stays).filter(|&it| track.original_of(it).is_none()).unwrap_or(usize::MAX)
    };
    let lasts = Vec::from_iter(tracks.iter().zip(stays).map(last));
    for (property, (track, declared)) in tracks.iter().zip(&scene.properties).enumerate() {
        let leaders = Vec::from_iter(seams.iter().filter(|seam| seam[0] == property).map(|seam| seam[1]));
        for (sample, &frame) in track.frames.iter().enumerate() {
            let latest = |it: usize| Some((it, tracks[it].frames.partition_point(|&at| at <= frame).checked_sub(1)?));
            let followed = leaders.iter().copied().chain(track.original_of(sample)).filter_map(latest);
            let mut others = Vec::from_iter(followed.filter(|&(it, number)| number <= lasts[it]));
            if track.tag(declared.kind) == Tag::Normals {
                others.push((property, track.stored.partition_point(|&it| it < track.stored[sample])));
                others.extend([positions[declared.object], declared.indices].into_iter().flatten().filter_map(latest));
            }
            all.extend(others.into_iter().map(|other| ((property, sample), other)));
        }
    }
    all
}

/// For each place and the one after the last, how many before it stay.
fn numbers(stays: &[bool]) -> Vec<usize> {
    let counts = stays.iter().scan(0, |count, &stays| {
        *count += usize::from(stays);
        Some(*count)
    });
    [0].into_iter().chain(counts).collect()
}

fn keep<T>(items: &mut Vec<T>, stays: &[bool]) {
    let mut stays = stays.iter();
    items.retain(|_| stays.next() == Some(&true));
}

/// Only a segment's first or last sample can go, since it was at the end of a part.
fn keep_samples(track: &mut Track, stays: &[bool]) {
    let numbers = numbers(stays);
    keep(&mut track.frames, stays);
    keep(&mut track.stored, stays);
    track.copies.retain_mut(|run| {
        *run = Copies { first: numbers[run.first], samples: numbers[run.end()] - numbers[run.first], ..*run };
        run.samples > 0
    });
    track.segments.retain_mut(|entry| {
        let (first, end) = (entry.first, entry.end());
        let unused = [entry.unused[0] + usize::from(!stays[first]), entry.unused[1] + usize::from(!stays[end - 1])];
        *entry = SegmentEntry { first: numbers[first], unused, ..*entry };
        numbers[end] > numbers[first]
    });
}
