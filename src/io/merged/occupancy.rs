//! Which places may have vertices in a frame.

use std::collections::{BTreeMap, BTreeSet};

use crate::scene::Breakpoints;

/// A place that is found empty is passed over until its next breakpoint.
pub struct Occupancy {
    index: usize,
    occupied: BTreeSet<usize>,
    /// The others, by the frame from which they must be looked at again.
    empty: BTreeMap<usize, Vec<usize>>,
}

impl Occupancy {
    /// At first, any of these places may.
    pub fn new(places: impl Iterator<Item = usize>) -> Self {
        Self { index: 0, occupied: places.collect(), empty: BTreeMap::new() }
    }

    /// Gives those of the frame at an index, ascending.
    pub fn move_to(&mut self, index: usize) -> Vec<usize> {
        // Nothing is known of earlier frames.
        let still_empty = if index < self.index { BTreeMap::new() } else { self.empty.split_off(&(index + 1)) };
        self.occupied.extend(std::mem::replace(&mut self.empty, still_empty).into_values().flatten());
        self.index = index;
        self.occupied.iter().copied().collect()
    }

    /// Notes that a place, whose positions have these breakpoints, has no vertices now.
    pub fn vacate(&mut self, place: usize, breakpoints: &Breakpoints) {
        let Some(frames) = breakpoints.frames() else { return };
        let next = frames.get(frames.partition_point(|&frame| frame <= self.index));
        self.occupied.remove(&place);
        self.empty.entry(next.copied().unwrap_or(usize::MAX)).or_default().push(place);
    }
}
