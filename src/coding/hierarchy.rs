//! The coarse-to-fine order of prediction.
//!
//! Each round peels an independent set of vertices and collapses them into the rest. Read backwards, the rounds
//! are *levels*: a vertex's neighbours all lie in earlier levels, so a level can be coded in parallel.

use rayon::prelude::*;

use crate::math::graph::Graph;
use crate::math::kd_tree::link_nearest;
use crate::math::kriging::NEIGHBOURS;
use crate::math::{Point, distance_squared};

/// A vertex keeps only this many edges, the shortest, so that a hub cannot make the work quadratic.
const DEGREE: usize = 16;
/// Links per vertex once no edge is left: between pieces, or in a point cloud.
const LINKS: usize = 6;

/// A vertex with the neighbours that predict it, nearest first.
pub struct Node {
    pub vertex: u32,
    pub neighbours: Vec<u32>,
}

/// The levels of a mesh, coarsest first. The first holds one vertex, which has no neighbours.
pub fn levels(points: &[Point], mut edges: Vec<[u32; 2]>) -> Vec<Vec<Node>> {
    let mut alive: Vec<u32> = (0..points.len() as u32).collect();
    let mut levels = Vec::new();
    while alive.len() > 1 {
        let points: Vec<Point> = alive.iter().map(|&vertex| points[vertex as usize]).collect();
        if edges.is_empty() {
            edges = link_nearest(&points, LINKS);
        }
        let round = Round::new(&points, &edges);
        let node = |index: usize| Node {
            vertex: alive[index],
            neighbours: round.neighbours(index).into_iter().map(|other| alive[other as usize]).collect(),
        };
        levels.push((0..alive.len()).into_par_iter().filter(|&index| round.peeled[index]).map(node).collect());
        edges = round.collapse();
        alive = alive.iter().zip(&round.peeled).filter(|(_, peeled)| !**peeled).map(|(&vertex, _)| vertex).collect();
    }
    levels.push(alive.into_iter().map(|vertex| Node { vertex, neighbours: Vec::new() }).collect());
    levels.reverse();
    levels
}

struct Round<'a> {
    points: &'a [Point],
    /// Each list is sorted nearest first.
    graph: Graph,
    peeled: Vec<bool>,
}

impl<'a> Round<'a> {
    fn new(points: &'a [Point], edges: &[[u32; 2]]) -> Self {
        let mut graph = Graph::undirected(points.len(), edges);
        for (index, &point) in points.iter().enumerate() {
            graph.of_mut(index).sort_unstable_by_key(|&other| (distance_squared(point, points[other as usize]), other));
        }
        let mut round = Self { points, graph, peeled: vec![false; points.len()] };
        let mut needed = vec![false; points.len()];
        // Hubs go last: peeling one first would keep all of its neighbours, round after round.
        for hubs in [false, true] {
            for index in 0..points.len() {
                let is_hub = round.graph.of(index).len() > DEGREE;
                if is_hub == hubs && !needed[index] && round.parent(index).is_some() {
                    round.peeled[index] = true;
                    round.near(index).iter().for_each(|&other| needed[other as usize] = true);
                }
            }
        }
        round
    }

    fn near(&self, index: usize) -> &[u32] {
        let all = self.graph.of(index);
        &all[..all.len().min(DEGREE)]
    }

    /// The nearest neighbour that stays.
    fn parent(&self, index: usize) -> Option<usize> {
        self.near(index).iter().map(|&other| other as usize).find(|&other| !self.peeled[other])
    }

    /// The nearest survivors within two rings.
    fn neighbours(&self, index: usize) -> Vec<u32> {
        let mut found: Vec<(i64, u32)> = Vec::with_capacity(NEIGHBOURS + 1);
        let ring = self.near(index);
        for &other in ring.iter().chain(ring.iter().flat_map(|&other| self.near(other as usize))) {
            if self.peeled[other as usize] {
                continue;
            }
            let entry = (distance_squared(self.points[index], self.points[other as usize]), other);
            let place = found.iter().filter(|&&nearer| nearer < entry).count();
            if place < NEIGHBOURS && found.get(place) != Some(&entry) {
                found.insert(place, entry);
                found.truncate(NEIGHBOURS);
            }
        }
        found.into_iter().map(|(_, other)| other).collect()
    }

    /// The edges among the survivors, renumbered, once each peeled vertex has joined its parent.
    fn collapse(&self) -> Vec<[u32; 2]> {
        let ranks =
            self.peeled.iter().scan(0, |next, &peeled| Some(std::mem::replace(next, *next + u32::from(!peeled))));
        let ranks: Vec<u32> = ranks.collect();
        let home = |index| ranks[if self.peeled[index] { self.parent(index).unwrap_or(index) } else { index }];
        let homes: Vec<u32> = (0..ranks.len()).map(home).collect();
        let mut edges = Vec::new();
        for (index, &from) in homes.iter().enumerate() {
            let targets = self.near(index).iter().map(|&other| homes[other as usize]);
            edges.extend(targets.filter(|&to| to != from).map(|to| [from, to]));
        }
        edges
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn awkward_graphs_have_few_levels_that_look_only_backwards() {
        let mut random = Random(7);
        let cloud: Vec<Point> = (0..5000).map(|_| [0; 3].map(|_| random.below(1000) as i32)).collect();
        let star = (1..5000).map(|leaf| [0, leaf]).collect();
        let chain = (1..5000).map(|next| [next - 1, next]).collect();
        for (points, edges) in [(&cloud, vec![]), (&cloud, star), (&cloud, chain), (&vec![[3; 3]; 5000], vec![])] {
            let levels = levels(points, edges);
            assert!(levels.len() < 100, "{} levels", levels.len());
            let mut known = vec![false; 5000];
            for (depth, level) in levels.iter().enumerate() {
                assert!(level.iter().all(|node| node.neighbours.is_empty() == (depth == 0)));
                assert!(level.iter().flat_map(|node| &node.neighbours).all(|&other| known[other as usize]));
                level.iter().for_each(|node| assert!(!std::mem::replace(&mut known[node.vertex as usize], true)));
            }
            assert!(known.iter().all(|&known| known));
        }
    }
}
