//! Reading the next segments of one property side by side, as the one-frame spans of a fluid need.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::SharedChunks;
use crate::decode::loader::Loader;
use crate::decode::resident::Resident;
use crate::error::Result;
use crate::format::track::{SegmentEntry, Track};

/// Segments differ in size, so the threads end together only if each has a few.
const SEGMENTS_PER_THREAD: usize = 4;
/// Once its span is known, a segment keeps a thread busy for each so many bytes that it takes.
const BYTES_PER_THREAD: u64 = 16 << 20;

pub struct SegmentsAhead {
    chunks: SharedChunks,
    /// The segments that will be asked for and have not been.
    upcoming: Range<usize>,
    /// The most that are read at once, and the most of those in a span that is known.
    at_once: usize,
    known_at_once: usize,
    /// The first of those, each with the loader that knows its span.
    loaded: VecDeque<(Arc<Loader>, Result<Resident>)>,
}

impl SegmentsAhead {
    /// `None` unless several of the segments in these `frames` fit the `memory`, at so many bytes `each`.
    pub fn new(chunks: &SharedChunks, track: &Track, frames: Range<usize>, each: u64, memory: u64) -> Option<Self> {
        let [first, end] = [frames.start, frames.end]
            .map(|frame| track.echoes.takes_before(track.frames.partition_point(|&it| it < frame)));
        let upcoming =
            track.segments.partition_point(|it| it.end() <= first)..track.segments.partition_point(|it| it.first < end);
        let threads = rayon::current_num_threads();
        let at_once = (memory / each).min((SEGMENTS_PER_THREAD * threads) as u64) as usize;
        let known_at_once = (BYTES_PER_THREAD * threads as u64).div_ceil(each) as usize;
        let pays = at_once.min(upcoming.len()) > 1;
        pays.then(|| Self { chunks: Arc::clone(chunks), upcoming, at_once, known_at_once, loaded: VecDeque::new() })
    }

    /// A segment whose turn it is, unless reading it has failed. `loader` becomes the one that has read it.
    pub fn take(&mut self, loader: &mut Arc<Loader>, segments: &[SegmentEntry], number: usize) -> Option<Resident> {
        if !self.upcoming.contains(&number) {
            return None;
        }
        // Segments that nobody asks for are passed over, but a jump starts no reading.
        let passed = number - self.upcoming.start;
        self.loaded.drain(..passed.min(self.loaded.len()));
        self.upcoming.start = number + 1;
        if self.loaded.is_empty() && passed == 0 {
            self.load(loader, &segments[number..self.upcoming.end.min(number + self.at_once)]);
        }
        let (own, resident) = self.loaded.pop_front()?;
        *loader = own;
        resident.ok()
    }

    /// Reads the first of some segments, and as many more as need not wait for what another's span has in common.
    fn load(&mut self, loader: &Arc<Loader>, segments: &[SegmentEntry]) {
        let mut loaders = Vec::new();
        for (place, entry) in segments.iter().enumerate() {
            if loader.knows_span(entry) {
                if place >= self.known_at_once {
                    break;
                }
                loaders.push(Arc::clone(loader));
            } else if segments[..place].last().is_some_and(|before| before.faces == entry.faces) {
                break;
            } else {
                loaders.push(Arc::new(Loader::new(loader.channels, loader.lean)));
            }
        }
        let load = |(loader, entry): (Arc<Loader>, &SegmentEntry)| {
            let resident = loader.load(&*self.chunks, entry);
            (loader, resident)
        };
        let loaded: Vec<_> = loaders.into_par_iter().zip(segments).with_max_len(1).map(load).collect();
        self.loaded = loaded.into();
    }
}
