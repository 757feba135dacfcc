//! How the corners of a mesh, the elements of a sample and the fans of a chunk belong together.

use std::sync::Arc;

use super::Fans;
use crate::error::{Result, ensure};
use crate::scene::{Scope, Topology};

/// All that decides a sample's slots.
#[derive(Clone, PartialEq)]
pub struct Arrangement {
    pub topology: Option<Arc<Topology>>,
    pub scope: Scope,
    pub indices: Option<Arc<[i32]>>,
    pub elements: usize,
}

/// The element of each corner, then the elements that no corner uses.
pub struct Slots<'a> {
    /// `None` unless every corner has an element.
    pub topology: Option<&'a Topology>,
    elements: Vec<u32>,
}

/// What the samples of one arrangement share.
pub struct Wiring {
    pub arrangement: Arrangement,
    /// Whether every corner has an element.
    pub fits: bool,
    /// For each element, the fan of its first slot.
    pub fans: Vec<u32>,
    /// For each fan that has a corner, the ends of the side that leaves its first.
    pub sides: Vec<[u32; 2]>,
}

impl Arrangement {
    pub fn slots(&self) -> Slots<'_> {
        Slots::new(self.topology.as_deref(), self.scope, self.indices.as_deref(), self.elements)
    }
}

impl<'a> Slots<'a> {
    pub fn new(topology: Option<&'a Topology>, scope: Scope, indices: Option<&[i32]>, elements: usize) -> Self {
        let of_corners = topology.and_then(|topology| topology.elements_of_corners(scope, indices, elements));
        let topology = topology.filter(|_| of_corners.is_some());
        let mut slots = of_corners.unwrap_or_default();
        let mut is_loose = vec![true; elements];
        slots.iter().for_each(|&element| is_loose[element as usize] = false);
        slots.extend((0..elements as u32).filter(|&element| is_loose[element as usize]));
        Self { topology, elements: slots }
    }

    pub fn count(&self) -> usize {
        self.elements.len()
    }

    pub fn elements(&self) -> &[u32] {
        &self.elements
    }

    /// The vertex of each slot that is a corner.
    pub fn corners(&self) -> &'a [u32] {
        self.topology.map_or(&[], Topology::corners)
    }
}

impl Wiring {
    /// `slots` are those of the arrangement.
    pub fn new(arrangement: &Arrangement, slots: &Slots, fans: &Fans) -> Result<Self> {
        ensure!(slots.count() == fans.of_slots().len(), Corrupt, "the normals do not fit their mesh");
        let mut of_elements = vec![0; arrangement.elements];
        // Backwards, so that an element takes its first slot's.
        for (&element, &fan) in slots.elements().iter().zip(fans.of_slots()).rev() {
            of_elements[element as usize] = fan;
        }

        // Fans are numbered in the order of their first slots.
        let mut sides = Vec::new();
        let mut of_corners = fans.of_slots().iter();
        for face in slots.topology.into_iter().flat_map(Topology::faces) {
            for (corner, (&vertex, &fan)) in face.iter().zip(&mut of_corners).enumerate() {
                if fan as usize == sides.len() {
                    sides.push([vertex, *face.get(corner + 1).unwrap_or(&face[0])]);
                }
            }
        }
        Ok(Self { arrangement: arrangement.clone(), fits: slots.topology.is_some(), fans: of_elements, sides })
    }
}
