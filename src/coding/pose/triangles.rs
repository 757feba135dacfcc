//! The fan triangles of a welded mesh, and which lies across each side.
//!
//! A corner is 4 times its triangle plus its place, and also names the side opposite it. Triangle 0 lies beyond
//! every border, and its vertex is one past the last.

use std::hint::select_unpredictable as select;

use crate::scene::Topology;

/// Unpaired sides searched for a partner, which keeps the pairing linear.
const SEARCHED: usize = 32;

struct Triangle {
    vertices: [u32; 4],
    across: [u32; 4],
}

pub struct Triangles(Vec<Triangle>);

/// The other two corners of a corner's triangle, in winding order.
#[inline(always)]
pub fn others(corner: u32) -> [u32; 2] {
    let place = corner as usize % 4;
    [corner ^ [1, 3, 2, 0][place], corner ^ [2, 1, 3, 0][place]]
}

impl Triangles {
    pub fn new(topology: &Topology, welds: &[u32]) -> Self {
        let mut list = Vec::with_capacity(topology.corners().len() / 2 + 1);
        list.push(Triangle { vertices: [welds.len() as u32; 4], across: [0; 4] });
        for face in topology.faces() {
            for i in 2..face.len() {
                let (a, b, c) = (welds[face[0] as usize], welds[face[i - 1] as usize], welds[face[i] as usize]);
                if a != b && b != c && c != a {
                    list.push(Triangle { vertices: [a, b, c, 0], across: [0; 4] });
                }
            }
        }
        let mut triangles = Self(list);
        triangles.pair(welds.len());
        triangles
    }

    /// The number of triangles, with triangle 0.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn vertices(&self, triangle: usize) -> [u32; 3] {
        let [a, b, c, _] = self.0[triangle].vertices;
        [a, b, c]
    }

    #[inline(always)]
    pub fn vertex(&self, corner: u32) -> u32 {
        self.0[corner as usize / 4].vertices[corner as usize % 4]
    }

    /// The corner that faces this one across its side.
    #[inline(always)]
    pub fn across(&self, corner: u32) -> u32 {
        self.0[corner as usize / 4].across[corner as usize % 4]
    }

    #[inline(always)]
    fn link(&mut self, corner: u32, across: u32) -> u32 {
        std::mem::replace(&mut self.0[corner as usize / 4].across[corner as usize % 4], across)
    }

    /// Pairs sides with the same ends. Until a side is paired, `across` chains it to the older ones in its list.
    fn pair(&mut self, vertices: usize) {
        let mut lists = vec![0u32; 4 * vertices];
        for triangle in 1..self.count() {
            let [a, b, c] = self.vertices(triangle);
            for (side, (from, to)) in (4 * triangle as u32..).zip([(b, c), (c, a), (a, b)]) {
                let list = &mut lists[(from.min(to) + 3 * from.max(to)) as usize];
                // Within a list, the sum of a side's ends tells it from the others.
                let matches = |this: &Self, other: u32| {
                    let [a, b, c] = this.vertices(other as usize / 4);
                    a + b + c - this.vertex(other) == from + to
                };
                // Most lists hold the partner or nothing, and telling which must not take a branch.
                let (newest, older, found) = (*list, self.across(*list), matches(self, *list));
                *list = select(found, older, side);
                self.link(side, newest);
                self.link(newest, select(found, side, older));
                if select(found, 0, older) != 0 {
                    let (mut before, mut other, mut searched) = (newest, older, 1);
                    while other != 0 && searched < SEARCHED {
                        if matches(self, other) {
                            let after = self.link(other, side);
                            self.link(before, after);
                            *list = self.link(side, other);
                            break;
                        }
                        (before, other, searched) = (other, self.across(other), searched + 1);
                    }
                }
            }
        }
        for mut unpaired in lists {
            while unpaired != 0 {
                unpaired = self.link(unpaired, 0);
            }
        }
    }
}
