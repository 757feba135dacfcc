//! The order in which a pose's points are coded, and the earlier points beside each.

use std::hint::select_unpredictable as select;
use std::mem::replace;
use std::ops::Range;

use super::triangles::{Triangles, others};
use crate::scene::Topology;

const UNVISITED: u32 = u32::MAX;

/// Three earlier vertices whose parallelogram `outer + inner - behind` lies near the next one.
#[derive(Clone, Copy)]
pub struct Gate {
    pub outer: u32,
    pub inner: u32,
    pub behind: u32,
}

/// A vertex that the walk meets by crossing a side.
pub struct Step {
    pub vertex: u32,
    /// One for each end of that side.
    pub gates: [Gate; 2],
    /// How many of them belong to a triangle beside the one that the walk entered.
    pub turns: u8,
    /// The triangles at the vertex, and at the first gate's inner one.
    pub valences: [u8; 2],
}

/// A connected part of the mesh, as its parts of the walk's lists.
pub struct Piece {
    pub loose: Range<usize>,
    pub entries: Range<usize>,
}

/// Every unwelded vertex once: breadth first across the triangles, then those that none uses.
pub struct Walk {
    triangles: Triangles,
    valences: Vec<u8>,
    /// Each vertex's place in the order.
    ranks: Vec<u32>,
    /// Vertices without a gate, each with its place in a piece's first triangle, or 3 if it is in none.
    pub loose: Vec<(u32, u8)>,
    /// The corners at which the other vertices are met.
    pub entries: Vec<u32>,
    pub pieces: Vec<Piece>,
}

impl Walk {
    pub fn new(topology: &Topology, welds: &[u32]) -> Self {
        let triangles = Triangles::new(topology, welds);
        let mut valences = vec![0u8; welds.len()];
        for triangle in 1..triangles.count() {
            for vertex in triangles.vertices(triangle) {
                valences[vertex as usize] = valences[vertex as usize].saturating_add(1);
            }
        }
        let (ranks, entries) = (vec![UNVISITED; welds.len() + 1], vec![0; welds.len()]);
        let mut walk = Self { triangles, valences, ranks, loose: Vec::new(), entries, pieces: Vec::new() };
        walk.order(welds);
        walk
    }

    fn order(&mut self, welds: &[u32]) {
        // Writing first and counting afterwards avoids branches that no processor could predict.
        let count = self.triangles.count();
        let (mut queue, mut reached, mut entered) = (vec![0; count], vec![false; count], 0);
        reached[0] = true;
        for seed in 1..count {
            if replace(&mut reached[seed], true) {
                continue;
            }
            let loose = self.add_loose(self.triangles.vertices(seed).into_iter().zip(0..), entered);
            let (first, mut next, mut length) = (entered, 0, 1);
            queue[0] = 4 * seed as u32;
            while next < length {
                let (corner, [second, third]) = (queue[next], others(queue[next]));
                let rank = &mut self.ranks[self.triangles.vertex(corner) as usize];
                self.entries[entered] = corner;
                entered += usize::from(replace(rank, (*rank).min((loose.end + entered) as u32)) == UNVISITED);
                for side in [corner, second, third] {
                    let across = self.triangles.across(side);
                    queue[length] = across;
                    length += usize::from(!replace(&mut reached[across as usize / 4], true));
                }
                next += 1;
            }
            self.pieces.push(Piece { loose, entries: first..entered });
        }
        let loose = self.add_loose(welds.iter().map(|&weld| (weld, 3)), entered);
        self.pieces.push(Piece { loose, entries: entered..entered });
        self.entries.truncate(entered);
    }

    fn add_loose(&mut self, vertices: impl Iterator<Item = (u32, u8)>, entered: usize) -> Range<usize> {
        let first = self.loose.len();
        for (vertex, place) in vertices {
            if self.ranks[vertex as usize] == UNVISITED {
                self.ranks[vertex as usize] = (self.loose.len() + entered) as u32;
                self.loose.push((vertex, place));
            }
        }
        first..self.loose.len()
    }

    #[inline(always)]
    pub fn step(&self, entry: u32) -> Step {
        let (vertex, [a, b]) = (self.triangles.vertex(entry), others(entry));
        let (first, second) = (self.gate(entry, a, b), self.gate(entry, b, a));
        let valences = [self.valences[vertex as usize], self.valences[first.0.inner as usize]];
        Step { vertex, gates: [first.0, second.0], turns: u8::from(first.1) + u8::from(second.1), valences }
    }

    /// The gate of the next triangle round the new vertex, past `end`, and true; if it is unknown, the entry's own.
    #[inline(always)]
    fn gate(&self, entry: u32, end: u32, opposite: u32) -> (Gate, bool) {
        let (vertex, across) = (|corner| self.triangles.vertex(corner), |corner| self.triangles.across(corner));
        let is_known = |other: u32| self.ranks[other as usize] < self.ranks[vertex(entry) as usize];
        let (beside, [one, two]) = (across(opposite), others(across(opposite)));
        let behind = vertex(across(select(vertex(one) == vertex(entry), one, two)));
        let turned = is_known(vertex(beside)) & is_known(behind);
        let gate = Gate {
            outer: vertex(select(turned, beside, end)),
            inner: vertex(select(turned, end, opposite)),
            behind: select(turned, behind, vertex(across(entry))),
        };
        (gate, turned)
    }
}
