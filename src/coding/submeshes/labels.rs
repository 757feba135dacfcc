//! Each vertex's submesh, predicted along the faces.
//!
//! A vertex nearly always lies in the submesh of its face's other corners, so only the borders cost bytes, however
//! the vertices are numbered.

use crate::coding::adaptive::{Coder, Numbers, Odds};
use crate::scene::Topology;

/// The symbols: the latest label, the one before it, or one that is spelt out.
const LATEST: usize = 0;
const EARLIER: usize = 1;
const SPELT: usize = 2;

/// What a face's corners that have a label say about its others.
#[derive(Clone, Copy)]
enum Evidence {
    /// No corner has a label.
    None,
    /// All have the same.
    Interior,
    Border,
}

#[derive(Default)]
struct Model {
    /// The last two different labels that were met, latest first.
    recent: [u32; 2],
    /// By the evidence, and by whether the last symbol with that evidence was not [`LATEST`].
    odds: [[Odds; 2]; 3],
    has_missed: [bool; 3],
    spelt: Numbers,
}

impl Model {
    fn meet(&mut self, label: u32) {
        if label != self.recent[LATEST] {
            self.recent = [label, self.recent[LATEST]];
        }
    }

    /// Meets the labels that a face has, and says how they agree.
    fn survey(&mut self, labels: impl Iterator<Item = u32>) -> Evidence {
        let mut evidence = Evidence::None;
        for label in labels {
            evidence = match evidence {
                Evidence::None => Evidence::Interior,
                Evidence::Interior if label == self.recent[LATEST] => Evidence::Interior,
                _ => Evidence::Border,
            };
            self.meet(label);
        }
        evidence
    }

    fn code(&mut self, coder: &mut impl Coder, evidence: Evidence, label: u32) -> u32 {
        let has_missed = &mut self.has_missed[evidence as usize];
        let odds = &mut self.odds[evidence as usize][usize::from(*has_missed)];
        let symbol = coder.symbol(odds, self.recent.iter().position(|&recent| recent == label).unwrap_or(SPELT));
        *has_missed = symbol != LATEST;
        match symbol {
            LATEST | EARLIER => self.recent[symbol],
            _ => coder.unsigned(&mut self.spelt, label),
        }
    }
}

/// Writes the labels, or reads them into their place.
pub fn code(coder: &mut impl Coder, topology: &Topology, labels: &mut [u32]) {
    let mut model = Model::default();
    let mut is_known = vec![false; labels.len()];
    for face in topology.faces() {
        let corners = || face.iter().map(|&vertex| vertex as usize);
        if corners().all(|vertex| is_known[vertex]) {
            continue;
        }
        let mut evidence = model.survey(corners().filter(|&vertex| is_known[vertex]).map(|vertex| labels[vertex]));
        for vertex in corners() {
            if !std::mem::replace(&mut is_known[vertex], true) {
                labels[vertex] = model.code(coder, evidence, labels[vertex]);
            }
            model.meet(labels[vertex]);
            if matches!(evidence, Evidence::None) {
                evidence = Evidence::Interior;
            }
        }
    }
    // Vertices that no face uses follow one another.
    for (label, _) in labels.iter_mut().zip(is_known).filter(|(_, is_known)| !is_known) {
        *label = model.code(coder, Evidence::None, *label);
        model.meet(*label);
    }
}
