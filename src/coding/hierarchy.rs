//! The coarse-to-fine order of prediction.
//!
//! Each round peels an independent set of vertices and collapses them into the rest. Read backwards, the rounds
//! are *levels*: a vertex's neighbours all lie in earlier levels, so a level can be coded in parallel.

use rayon::prelude::*;

use crate::math::graph::Graph;
use crate::math::kd_tree::link_nearest;
use crate::math::kriging::NEIGHBOURS;
use crate::math::{Point, lanes, simd};

/// A vertex keeps only this many edges, the shortest, so that a hub cannot make the work quadratic.
const DEGREE: usize = 16;
/// Links per vertex once no edge is left: between pieces, or in a point cloud.
const LINKS: usize = 6;
/// The most tasks in a round. Each copies a flag per vertex.
const TASKS: usize = 32;

/// A vertex with the neighbours that predict it.
#[derive(Clone, Copy)]
pub struct Node {
    pub vertex: u32,
    /// Nearest first. Spare places repeat the nearest, or the vertex if it has none.
    pub neighbours: [u32; NEIGHBOURS],
    pub count: usize,
}

impl Node {
    pub fn new(vertex: u32, neighbours: &[u32]) -> Self {
        let spare = neighbours.first().copied().unwrap_or(vertex);
        Self { vertex, neighbours: lanes(|i| neighbours.get(i).copied().unwrap_or(spare)), count: neighbours.len() }
    }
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
        let peeled: Vec<usize> = (0..alive.len()).filter(|&index| round.peeled[index]).collect();
        let task = peeled.len().div_ceil(TASKS).max(256);
        let mut level = vec![Node::new(0, &[]); peeled.len()];
        level
            .par_chunks_mut(task)
            .zip(peeled.par_chunks(task))
            .for_each(|(out, peeled)| nodes(&round, peeled, &alive, &mut round.peeled.clone(), out));
        levels.push(level);
        edges = round.collapse();
        alive = alive.iter().zip(&round.peeled).filter(|(_, peeled)| !**peeled).map(|(&vertex, _)| vertex).collect();
    }
    levels.push(alive.into_iter().map(|vertex| Node::new(vertex, &[])).collect());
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
        let graph = Graph::undirected_by(points.len(), edges, |from, to| nearness(points, from, to));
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

    /// The edges among the survivors, renumbered, once each peeled vertex has joined its parent.
    fn collapse(&self) -> Vec<[u32; 2]> {
        let ranks =
            self.peeled.iter().scan(0, |next, &peeled| Some(std::mem::replace(next, *next + u32::from(!peeled))));
        let ranks: Vec<u32> = ranks.collect();
        let home = |index| ranks[if self.peeled[index] { self.parent(index).unwrap_or(index) } else { index }];
        let homes: Vec<u32> = (0..ranks.len()).map(home).collect();
        let mut edges = Vec::new();
        for (index, &from) in homes.iter().enumerate() {
            // An edge that both ends keep is listed by the lower.
            let is_listed = |&&other: &&u32| index < other as usize || self.graph.of(other as usize).len() > DEGREE;
            let targets = self.near(index).iter().filter(is_listed).map(|&other| homes[other as usize]);
            edges.extend(targets.filter(|&to| to != from).map(|to| [from, to]));
        }
        edges
    }
}

/// Orders the vertices by their squared distance from one, in `f32`, and then by the number in its low half.
#[inline(always)]
fn nearness(points: &[Point], from: usize, to: u32) -> u64 {
    let [x, y, z] = lanes(|axis| (points[to as usize][axis] - points[from][axis]) as f32);
    u64::from((x * x + y * y + z * z).to_bits()) << 32 | u64::from(to)
}

simd! {
    /// Gives each peeled vertex the nearest survivors within two rings. `taken` starts and ends as `round.peeled`.
    fn nodes(round: &Round, peeled: &[usize], names: &[u32], taken: &mut [bool], out: &mut [Node]) {
        let (mut found, mut keys) = ([0; DEGREE * (DEGREE + 1)], Vec::new());
        for (node, &index) in out.iter_mut().zip(peeled) {
            let mut count = 0;
            for &first in round.near(index) {
                for &other in std::iter::once(&first).chain(round.near(first as usize)) {
                    found[count % found.len()] = other;
                    let is_new = !std::mem::replace(&mut taken[other as usize], true);
                    count += usize::from(is_new);
                }
            }
            keys.clear();
            for &other in &found[..count] {
                taken[other as usize] = false;
                keys.push(nearness(round.points, index, other) as i64);
            }
            // Counting the smaller keys sorts them without a branch.
            let mut nearest = [0; NEIGHBOURS + 1];
            for &key in &keys {
                let rank: usize = keys.iter().map(|&other| usize::from(other < key)).sum();
                nearest[rank.min(NEIGHBOURS)] = names[key as u32 as usize];
            }
            *node = Node::new(names[index], &nearest[..count.min(NEIGHBOURS)]);
        }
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
                assert!(level.iter().all(|node| (node.count == 0) == (depth == 0)));
                assert!(
                    level.iter().flat_map(|node| &node.neighbours[..node.count]).all(|&other| known[other as usize])
                );
                level.iter().for_each(|node| assert!(!std::mem::replace(&mut known[node.vertex as usize], true)));
            }
            assert!(known.iter().all(|&known| known));
        }
    }
}
