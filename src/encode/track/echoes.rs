//! Finds the samples of a property that equal an earlier one, and decides which of those become echoes.
//!
//! An echo decodes as its source does. A vertex that is still where a run of echoes starts or ends must not move
//! there, so such a run needs a *clean* step at both ends: one in which all vertices move that ever have.

use std::collections::HashMap;
use std::sync::Arc;

use twox_hash::XxHash3_128;

use crate::format::echoes::Echoes;
use crate::scene::{Topology, Vertices, by_channels};

/// 128 bits of hash of a sample's numbers. No sample is kept to compare with.
pub fn digest(bytes: &[u8]) -> u128 {
    XxHash3_128::oneshot(bytes)
}

/// A sample of a vertex property.
pub struct Sample {
    pub number: usize,
    pub time: f64,
    pub vertices: Vertices,
}

/// A sample that has been seen before.
struct Repeat {
    sample: Sample,
    digest: u128,
    source: usize,
}

/// Sorts one vertex property's samples into echoes and takes.
#[derive(Default)]
pub struct EchoFinder {
    /// By digest, the latest take that may have echoes.
    takes: HashMap<u128, usize>,
    /// The latest sample, with its digest and that of its faces.
    latest: Option<(Vertices, u128, u128)>,
    /// The vertices that have never moved, ascending; `None` until any has.
    unmoved: Option<Vec<u32>>,
    /// The repeats since the last clean step. They become takes unless another such step ends them.
    pending: Vec<Repeat>,
    /// For a loop, the digest of the sample that comes before its last, which its span starts with as a margin.
    wrap: Option<u128>,
    /// That of the track's first sample.
    first: Option<u128>,
    /// Whether the pending one closes that loop. It needs no clean step, but nothing may follow it.
    is_closing: bool,
}

fn faces_digest(topology: &Topology) -> u128 {
    let hash = |list: &[u32], seed: u64| XxHash3_128::oneshot_with_seed(seed, bytemuck::cast_slice(list));
    hash(topology.sizes(), 1) ^ hash(topology.corners(), 2)
}

impl EchoFinder {
    /// One for a loop whose last step starts at this sample.
    pub fn for_loop(wrap: &Vertices) -> Self {
        let digest = digest(bytemuck::cast_slice(&wrap.values)) ^ faces_digest(&wrap.topology);
        Self { wrap: Some(digest), ..Self::default() }
    }

    /// Notes the echoes that a sample settles, and gives the takes. At most so many samples wait to be settled.
    ///
    /// One that `is_take` is never an echo. One that `is_added` has none either, since a join may drop it.
    pub fn push(
        &mut self,
        sample: Sample,
        [is_take, is_added]: [bool; 2],
        most: usize,
        echoes: &mut Echoes,
    ) -> Vec<Sample> {
        let now = &sample.vertices;
        let latest = self.latest.take();
        let alike = latest.as_ref().filter(|(before, ..)| before.topology == now.topology);
        let faces = alike.map_or_else(|| faces_digest(&now.topology), |&(.., faces)| faces);
        let digest = digest(bytemuck::cast_slice(&now.values)) ^ faces;
        let digest_before = latest.as_ref().map(|&(_, digest, _)| digest);
        if sample.number == 0 {
            self.first = Some(digest);
        }
        let before = alike.map(|(before, ..)| &before.values);
        self.latest = Some((now.clone(), digest, faces));
        if digest_before.is_some_and(|before| before != digest) {
            self.note_moves(before, now);
        }

        let source = self.takes.get(&digest).copied().filter(|_| !is_take && !is_added);
        let is_held = digest_before == Some(digest);
        let is_settled = source.is_none() && self.pending.is_empty();
        let is_clean = !is_settled && !is_held && before.is_none_or(|before| self.is_clean(before, now));
        // Takes that follow each other keep a still vertex still, so echoes of such do too.
        let goes_on = |source: usize| {
            let is_next = |last: &Repeat| echoes.take(last.source).abs_diff(echoes.take(source)) <= 1;
            self.pending.last().is_some_and(is_next) && self.pending.len() < most && !self.is_closing
        };
        let mut takes = Vec::new();
        match source {
            Some(source) if is_held && self.pending.is_empty() => echoes.push(sample.number, source),
            Some(source) if !is_clean && goes_on(source) => self.pending.push(Repeat { sample, digest, source }),
            _ => {
                takes = self.settle(is_clean && !self.is_closing, echoes);
                // Settling may have made a later sample the take with this digest.
                let source = source.and(self.takes.get(&digest).copied());
                let closes = self.first == Some(digest) && digest_before == self.wrap;
                self.is_closing = source.is_some() && !is_clean && closes;
                if let Some(source) = if self.is_closing { Some(0) } else { source.filter(|_| is_clean) } {
                    self.pending.push(Repeat { sample, digest, source });
                } else {
                    if is_added {
                        self.takes.remove(&digest)
                    } else {
                        self.takes.insert(digest, sample.number)
                    };
                    takes.push(sample);
                }
            }
        }
        takes
    }

    /// Makes the samples that wait echoes, or else gives them as takes.
    pub fn settle(&mut self, are_echoes: bool, echoes: &mut Echoes) -> Vec<Sample> {
        self.is_closing = false;
        let mut takes = Vec::new();
        for Repeat { sample, digest, source } in self.pending.drain(..) {
            if are_echoes {
                echoes.push(sample.number, source);
            } else {
                self.takes.insert(digest, sample.number);
                takes.push(sample);
            }
        }
        takes
    }

    /// The sample that closes a loop, if that is the one that waits. Its span must end with it as a margin.
    pub fn closing(&self) -> Option<&Sample> {
        self.pending.last().filter(|_| self.is_closing).map(|repeat| &repeat.sample)
    }

    /// `before` is `None` if the faces have changed.
    fn note_moves(&mut self, before: Option<&Arc<[f32]>>, now: &Vertices) {
        let Some(before) = before else {
            self.unmoved = Some(Vec::new());
            return;
        };
        by_channels!(channels(now), C => {
            let (before, now) = (before.as_chunks::<C>().0, now.values.as_chunks::<C>().0);
            let stays = |&vertex: &u32| before[vertex as usize] == now[vertex as usize];
            match &mut self.unmoved {
                Some(unmoved) => unmoved.retain(stays),
                None => self.unmoved = Some((0..now.len() as u32).filter(stays).collect()),
            }
        });
    }

    fn is_clean(&self, before: &[f32], now: &Vertices) -> bool {
        let still = before.chunks(channels(now)).zip(now.values.chunks(channels(now))).filter(|(a, b)| a == b).count();
        still == self.unmoved.as_ref().map_or(0, Vec::len)
    }
}

fn channels(sample: &Vertices) -> usize {
    sample.values.len().checked_div(sample.topology.vertices()).unwrap_or(1)
}
