//! Gathers the samples of normals into chunks, as the decoded positions that they are coded against become known.

mod compact;
mod pack;

use std::collections::VecDeque;
use std::sync::Arc;

pub use compact::{Compact, Compactor};

use crate::coding::normals::Arrangement;
use crate::encode::pipeline::memory::{self, PackLimits};
use crate::encode::pipeline::packs::Order;
use crate::format::container::Tag;
use crate::scene::{Topology, Vertices};

/// Below this many degrees, normals are kept exactly.
pub const FINEST: f64 = 0.01;
/// A chunk takes no further sample once it has this many samples, or slots in them all.
pub const SAMPLES: usize = 128;
const SLOTS: usize = 1 << 23;

/// One sample, with what predicts it.
pub struct Sample {
    pub time: f64,
    pub normals: Compact,
    pub arrangement: Arrangement,
    /// The decoded positions.
    pub positions: Option<Vertices>,
    /// Until they are known, if the frame has any.
    pub waits_for: Option<Awaited>,
    pub limits: PackLimits,
}

/// Where some decoded positions will come from.
pub struct Awaited {
    pub track: usize,
    pub sample: usize,
    /// If that track is a pool: their first vertex in it, and their own faces.
    pub slice: Option<(usize, Arc<Topology>)>,
}

pub struct NormalTrack {
    degrees: f64,
    waiting: VecDeque<Sample>,
    ready: Vec<Sample>,
    /// The corners and the slots in each of the ready samples.
    counts: [usize; 2],
}

impl Sample {
    /// Takes its positions, if they are among a track's `decoded` samples, which follow each other.
    pub fn resolve(&mut self, track: usize, decoded: &[(usize, Vertices)]) {
        let Some(awaited) = self.waits_for.as_ref().filter(|awaited| awaited.track == track) else { return };
        let place = decoded.first().and_then(|&(first, _)| awaited.sample.checked_sub(first));
        let Some((_, whole)) = place.and_then(|place| decoded.get(place)) else { return };
        self.positions = Some(match self.waits_for.take().and_then(|awaited| awaited.slice) {
            Some((first, topology)) => {
                Vertices { values: whole.values[3 * first..][..3 * topology.vertices()].into(), topology }
            }
            None => whole.clone(),
        });
    }

    /// Its arrangement, if it had so many elements.
    fn arranged(&self, elements: usize) -> Arrangement {
        Arrangement { elements, ..self.arrangement.clone() }
    }

    fn bytes(&self) -> u64 {
        self.normals.bytes() + self.positions.as_ref().map_or(0, |it| size_of_val(&*it.values) as u64)
    }
}

impl NormalTrack {
    pub fn new(degrees: f64) -> Self {
        Self { degrees, waiting: VecDeque::new(), ready: Vec::new(), counts: [0; 2] }
    }

    pub fn push(&mut self, sample: Sample) {
        self.waiting.push_back(sample);
    }

    /// Gives the samples that wait for a track its `decoded` ones.
    pub fn resolve(&mut self, track: usize, decoded: &[(usize, Vertices)]) {
        self.waiting.iter_mut().for_each(|sample| sample.resolve(track, decoded));
    }

    /// Goes on as far as the positions are known, and gives the chunks that are full.
    pub fn advance(&mut self) -> Vec<Order> {
        let mut orders = Vec::new();
        while self.waiting.front().is_some_and(|sample| sample.waits_for.is_none())
            && let Some(mut sample) = self.waiting.pop_front()
        {
            // A span's own topology is equal to the frame's, and is found equal to itself at once.
            sample.arrangement.topology = sample.positions.as_ref().map(|positions| positions.topology.clone());
            let last = self.ready.last().map(|last| &last.arrangement);
            let counts = if last == Some(&sample.arrangement) {
                self.counts
            } else {
                let slots = sample.arrangement.slots();
                [slots.corners().len(), slots.count()]
            };
            let is_alike =
                last.is_some_and(|last| last.topology == sample.arrangement.topology) && counts == self.counts;
            let usual = (SLOTS / counts[1].max(1)).min(SAMPLES);
            let fitting = sample.limits.samples_of_normals(counts[1], sample.normals.values().len());
            if !is_alike || self.ready.len() >= usual.min(fitting) {
                orders.extend(self.close());
            }
            self.ready.push(sample);
            self.counts = counts;
        }
        orders
    }

    /// The chunk of the ready samples, if the memory has no room to keep them beside the next window.
    pub fn end_window(&mut self) -> Option<Order> {
        if self.ready.last()?.limits.is_tight { self.close() } else { None }
    }

    /// The chunk of the ready samples, if there are any.
    pub fn close(&mut self) -> Option<Order> {
        let samples = std::mem::take(&mut self.ready);
        let distinct = samples.last()?.normals.values().len();
        let degrees = self.degrees;
        Some(Order {
            tag: Tag::Normals,
            samples: samples.len(),
            held_bytes: samples.iter().map(Sample::bytes).sum(),
            workspace: memory::normals_workspace(self.counts[1], distinct, samples.len()),
            code: Box::new(move || pack::code(&samples, degrees)),
        })
    }
}
