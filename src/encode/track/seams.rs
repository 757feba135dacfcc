//! Finds the vertices of different objects that have one trajectory.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::coding::seams::Member;
use crate::scene::{Frame, Scene, Timing, Vertices};

/// Groups of vertices that have been together so far. Between its samples, a vertex counts as staying where it was.
pub struct Seams {
    /// The properties that hold positions and have had no sample yet.
    awaited: HashSet<usize>,
    /// For each property, its latest sample, for as long as it keeps its first topology.
    latest: Vec<Option<Vertices>>,
    groups: Vec<Vec<Member>>,
    /// Groups that no frame can part.
    settled: Vec<Vec<Member>>,
}

/// Zeros of either sign are one place.
fn place(latest: &[Option<Vertices>], (property, vertex): Member) -> Option<[u32; 3]> {
    Some(latest[property as usize].as_ref()?.values.as_chunks::<3>().0[vertex as usize].map(|x| (x + 0.0).to_bits()))
}

/// The members that share a place with one of another property.
fn split(latest: &[Option<Vertices>], mut members: Vec<Member>) -> Vec<Vec<Member>> {
    members.retain(|member| latest[member.0 as usize].is_some());
    members.par_sort_by_cached_key(|&member| place(latest, member));
    let groups = members.chunk_by(|&a, &b| place(latest, a) == place(latest, b));
    groups.filter(|group| group.iter().any(|member| member.0 != group[0].0)).map(Vec::from).collect()
}

impl Seams {
    pub fn new(scene: &Scene) -> Self {
        let (awaited, latest) = (scene.positions().into_iter().flatten().collect(), vec![None; scene.properties.len()]);
        Self { awaited, latest, groups: Vec::new(), settled: Vec::new() }
    }

    pub fn push(&mut self, scene: &Scene, frame: &Frame, sampled: &[usize]) {
        let mut has_moved = false;
        for &property in sampled {
            let latest = &mut self.latest[property];
            if let Some((before, now)) = latest.as_ref().zip(frame.vertices(property)) {
                *latest = (before.topology == now.topology).then(|| now.clone());
                has_moved = true;
            }
        }
        let is_parted = |group: &mut Vec<Member>| {
            let first = place(&self.latest, group[0]);
            first.is_none() || group.iter().any(|&member| place(&self.latest, member) != first)
        };
        if has_moved {
            let parted: Vec<_> = self.groups.extract_if(.., is_parted).collect();
            self.groups.extend(parted.into_iter().flat_map(|group| split(&self.latest, group)));
        }

        // Objects that start together are the only ones that can be together throughout.
        let is_new = |property: &usize| frame.vertices(*property).is_some() && self.awaited.remove(property);
        let new = Vec::from_iter(sampled.iter().copied().filter(is_new));
        if new.len() > 1 {
            let mut members = Vec::new();
            for (property, sample) in new.into_iter().filter_map(|it| Some((it, frame.vertices(it)?))) {
                members.extend((0..sample.topology.vertices() as u32).map(|vertex| (property as u32, vertex)));
                self.latest[property] = Some(sample.clone());
            }
            for group in split(&self.latest, members) {
                let is_constant = |member: &Member| scene.properties[member.0 as usize].timing == Timing::Constant;
                if group.iter().all(is_constant) { &mut self.settled } else { &mut self.groups }.push(group);
            }
        }
    }

    /// The vertices that have stayed together.
    pub fn finish(self) -> Vec<Vec<Member>> {
        [self.groups, self.settled].concat()
    }
}
