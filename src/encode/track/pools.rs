//! Puts the positions of small objects end to end, so that they share a search, a basis, tables and chunks.

use std::sync::Arc;

use crate::error::Result;
use crate::scene::{Frame, Topology, Vertices};

/// The encoder treats it as one more property of positions.
pub struct Pool {
    pub members: Vec<usize>,
    /// The members of the latest sample, and the faces of them all.
    pub present: Vec<Member>,
    topology: Arc<Topology>,
}

pub struct Member {
    pub property: usize,
    pub first_vertex: usize,
    pub topology: Arc<Topology>,
}

impl Pool {
    pub fn new(members: Vec<usize>) -> Self {
        Self { members, present: Vec::new(), topology: Arc::new(Topology::points(0)) }
    }

    /// Its sample in a frame, if any member has one.
    pub fn gather(&mut self, frame: &Frame) -> Result<Option<Vertices>> {
        let samples = || self.members.iter().filter_map(|&property| Some((property, frame.vertices(property)?)));
        let known = self.present.iter().map(|member| (member.property, &member.topology));
        if samples().next().is_none() {
            return Ok(None);
        }
        if !samples().map(|(property, sample)| (property, &sample.topology)).eq(known) {
            let (mut vertices, mut sizes, mut corners) = (0, Vec::new(), Vec::new());
            self.present.clear();
            for (property, Vertices { topology, .. }) in samples() {
                self.present.push(Member { property, first_vertex: vertices, topology: Arc::clone(topology) });
                sizes.extend(topology.sizes());
                corners.extend(topology.corners().iter().map(|&vertex| vertex + vertices as u32));
                vertices += topology.vertices();
            }
            self.topology = Arc::new(Topology::new(vertices, sizes, corners)?);
        }
        let values = Vec::from_iter(samples().map(|(_, sample)| &sample.values[..])).concat();
        Ok(Some(Vertices { topology: Arc::clone(&self.topology), values: values.into() }))
    }
}
