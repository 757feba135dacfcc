//! The triangles of a pose, and the order in which it visits its vertices.

use std::collections::{HashMap, VecDeque};

/// Outer, inner and behind.
pub type Gate = [usize; 3];

pub enum Visit {
    Loose { vertex: usize, place: usize },
    Other { vertex: usize, gates: [Gate; 2], turned: usize },
}

/// A side has the number of the corner opposite it.
pub struct Triangles {
    corners: Vec<usize>,
    paired: Vec<Option<usize>>,
    pub valences: Vec<usize>,
}

fn after(corner: usize, steps: usize) -> usize {
    corner / 3 * 3 + (corner + steps) % 3
}

impl Triangles {
    pub fn new(welded_faces: &[Vec<usize>], vertices: usize) -> Self {
        let triangles = welded_faces.iter().flat_map(|face| (2..face.len()).map(|i| [face[0], face[i - 1], face[i]]));
        let corners: Vec<usize> = triangles.filter(|[a, b, c]| a != b && b != c && c != a).flatten().collect();
        let ends = |side: usize| {
            let (a, b) = (corners[after(side, 1)], corners[after(side, 2)]);
            (a.min(b), a.max(b))
        };
        let (mut paired, mut valences) = (vec![None; corners.len()], vec![0; vertices]);
        let mut unpaired: HashMap<usize, Vec<usize>> = HashMap::new();
        for side in 0..corners.len() {
            valences[corners[side]] += 1;
            let (u, v) = ends(side);
            let sides = unpaired.entry(u + 3 * v).or_default();
            match (0..sides.len()).rev().take(32).find(|&i| ends(sides[i]) == (u, v)) {
                Some(i) => {
                    let other = sides.remove(i);
                    (paired[side], paired[other]) = (Some(other), Some(side));
                }
                None => sides.push(side),
            }
        }
        Triangles { corners, paired, valences }
    }

    /// Gives the visits of each piece, and last those of place 3.
    pub fn walk(&self, welds: &[usize]) -> Vec<Vec<Visit>> {
        let (mut visited, mut reached) = (vec![false; welds.len()], vec![false; self.corners.len() / 3]);
        let mut pieces = Vec::new();
        for start in 0..reached.len() {
            if reached[start] {
                continue;
            }
            reached[start] = true;
            let mut visits: Vec<_> =
                (0..3).filter_map(|place| loose(self.corners[3 * start + place], place, &mut visited)).collect();
            let mut queue = VecDeque::from([3 * start]);
            while let Some(corner) = queue.pop_front() {
                let vertex = self.corners[corner];
                if !visited[vertex] {
                    visits.push(self.other(corner, &visited));
                    visited[vertex] = true;
                }
                for opposite in (0..3).filter_map(|steps| self.paired[after(corner, steps)]) {
                    if !reached[opposite / 3] {
                        reached[opposite / 3] = true;
                        queue.push_back(opposite);
                    }
                }
            }
            pieces.push(visits);
        }
        pieces.push(welds.iter().filter_map(|&weld| loose(weld, 3, &mut visited)).collect());
        pieces
    }

    fn other(&self, corner: usize, visited: &[bool]) -> Visit {
        let (vertex, across) = (self.corners[corner], self.corners[self.paired[corner].unwrap()]);
        let mut turned = 0;
        let gates = [(1, 2), (2, 1)].map(|(to_p, to_q)| {
            let (p, q) = (self.corners[after(corner, to_p)], self.corners[after(corner, to_q)]);
            match self.turn(vertex, after(corner, to_q)) {
                Some((n, m)) if visited[n] && visited[m] => {
                    turned += 1;
                    [n, p, m]
                }
                _ => [p, q, across],
            }
        });
        Visit::Other { vertex, gates, turned }
    }

    fn turn(&self, v: usize, side_vp: usize) -> Option<(usize, usize)> {
        let n = self.paired[side_vp]?;
        let side_pn = [after(n, 1), after(n, 2)].into_iter().find(|&corner| self.corners[corner] == v).unwrap();
        Some((self.corners[n], self.corners[self.paired[side_pn]?]))
    }
}

fn loose(vertex: usize, place: usize, visited: &mut [bool]) -> Option<Visit> {
    (!std::mem::replace(&mut visited[vertex], true)).then_some(Visit::Loose { vertex, place })
}
