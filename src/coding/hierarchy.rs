//! The coarse-to-fine order of prediction.
//!
//! Each round peels an independent set of vertices and collapses them into the rest. Read backwards, the rounds
//! are *levels*: a vertex's neighbours all lie in earlier levels, so a level can be coded in parallel.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, i64x8};
use rayon::prelude::*;

use super::layout::{Row, WEIGHT_BITS};
use crate::math::graph::{Builder, Graph};
use crate::math::kd_tree::link_nearest;
use crate::math::kriging::{self, NEIGHBOURS, POINTS};
use crate::math::lanes::{HALF, LANES};
use crate::math::{Point, lanes, simd};

/// Only this many of a vertex's edges count, the shortest, so that a hub cannot make the work quadratic.
const DEGREE: usize = 16;
/// The most vertices within two rings, rounded up.
const WITHIN: usize = 512;
/// Links per vertex once no edge is left: between pieces, or in a point cloud.
const LINKS: usize = 6;
/// The most tasks in a round. Each copies a flag per vertex.
const TASKS: usize = 32;

/// Fills in a row for each point, coarsest first, but for its influence. Gives each row's point, and the levels.
///
/// The first level holds one point, which has no neighbours.
pub fn derive(points: Vec<Point>, graph: Graph, rows: &mut [Row]) -> (Vec<u32>, Vec<Range<usize>>) {
    let (mut order, mut levels) = (vec![0; points.len()], Vec::new());
    let mut round = Round::new((0..points.len() as u32).collect(), points, graph);
    while round.names.len() > 1 {
        let peeled: Vec<u32> = (0..round.names.len() as u32).filter(|&index| round.peeled[index as usize]).collect();
        let level = round.names.len() - peeled.len()..round.names.len();
        order[level.clone()].iter_mut().zip(&peeled).for_each(|(name, &index)| *name = round.names[index as usize]);
        let task = peeled.len().div_ceil(TASKS).max(128).next_multiple_of(POINTS);
        let tasks = peeled.par_chunks(task).zip(rows[level.clone()].par_chunks_mut(task));
        round = rayon::join(|| round.next(), || tasks.for_each(|(peeled, rows)| fill_rows(&round, peeled, rows))).0;
        levels.push(level);
    }
    if let [last] = round.names[..] {
        (order[0], rows[0]) = (last, Row::following(last));
        levels.push(0..1);
    }
    levels.reverse();
    let mut row_of = vec![0; order.len()];
    (0..).zip(&order).for_each(|(row, &point)| row_of[point as usize] = row);
    rows.par_iter_mut()
        .with_min_len(4096)
        .for_each(|row| row.neighbours = row.neighbours.map(|it| row_of[it as usize]));
    (order, levels)
}

struct Round {
    /// Each vertex's number in the first round.
    names: Vec<u32>,
    points: Vec<Point>,
    /// A hub's list is sorted nearest first.
    graph: Graph,
    peeled: Vec<bool>,
}

impl Round {
    fn new(names: Vec<u32>, points: Vec<Point>, mut graph: Graph) -> Self {
        if graph.items() == 0 {
            graph = Graph::undirected(points.len(), &link_nearest(&points, LINKS));
        }
        let (mut peeled, mut needed, mut hubs) = (vec![false; points.len()], vec![false; points.len()], Vec::new());
        for index in 0..points.len() {
            let near = graph.of(index);
            if near.len() > DEGREE {
                hubs.push(index);
            } else if !needed[index] && !near.is_empty() {
                peeled[index] = true;
                near.iter().for_each(|&other| needed[other as usize] = true);
            }
        }
        // Hubs go last: peeling one first would keep all of its neighbours, round after round.
        for index in hubs {
            graph.of_mut(index).sort_unstable_by_key(|&other| nearness(&points, index, other));
            let near = &graph.of(index)[..DEGREE];
            if !needed[index] && near.iter().any(|&other| !peeled[other as usize]) {
                peeled[index] = true;
                near.iter().for_each(|&other| needed[other as usize] = true);
            }
        }
        Self { names, points, graph, peeled }
    }

    #[inline(always)]
    fn near(&self, index: u32) -> &[u32] {
        let all = self.graph.of(index as usize);
        &all[..all.len().min(DEGREE)]
    }

    /// The round among the survivors, once each peeled vertex has joined the nearest of them.
    fn next(&self) -> Self {
        let (mut homes, mut survivors, mut count) = (vec![0; self.names.len()], vec![0; self.names.len() + 1], 0);
        for ((index, home), &peeled) in (0..).zip(&mut homes).zip(&self.peeled) {
            (*home, survivors[count]) = (count as u32, index);
            count += usize::from(!peeled);
        }
        survivors.truncate(count);
        for index in (0..homes.len()).filter(|&index| self.peeled[index]) {
            let key = |&other: &u32| match self.peeled[other as usize] {
                true => i64::MAX,
                false => nearness(&self.points, index, other),
            };
            let nearest = self.near(index as u32).iter().map(key).fold(i64::MAX, i64::min);
            homes[index] = homes[nearest as u32 as usize];
        }
        let members = Graph::directed(count, (0..).zip(&homes).map(|(index, &home)| [home, index]));
        let mut builder = Builder::new(count, self.graph.items());
        for home in 0..count {
            for &member in members.of(home) {
                builder.offer(self.graph.of(member as usize).iter().map(|&other| homes[other as usize]));
            }
            builder.end_list();
        }
        let names = survivors.iter().map(|&index| self.names[index as usize]).collect();
        Self::new(names, survivors.iter().map(|&index| self.points[index as usize]).collect(), builder.finish())
    }
}

/// Orders the vertices by their squared distance from one, in `f32`, and then by the number in its low half.
#[inline(always)]
fn nearness(points: &[Point], from: usize, to: u32) -> i64 {
    let [x, y, z] = lanes(|axis| (points[to as usize][axis] - points[from][axis]) as f32);
    i64::from((x * x + y * y + z * z).to_bits()) << 32 | i64::from(to)
}

/// Finds the survivors within two rings of a vertex.
struct Search<'a> {
    round: &'a Round,
    /// Between searches, the same as `round.peeled`.
    taken: Vec<bool>,
    keys: [i64; WITHIN],
}

impl Search<'_> {
    /// The nearest first, and how many there are. Spare places repeat the nearest.
    #[inline(always)]
    fn nearest<S: Simd>(&mut self, simd: S, index: u32) -> ([u32; NEIGHBOURS], usize) {
        let (round, taken, mut count) = (self.round, &mut self.taken[..], 0);
        for &first in round.near(index) {
            let mut offer = |other: u32| {
                self.keys[count % WITHIN] = other.into();
                count += usize::from(!std::mem::replace(&mut taken[other as usize], true));
            };
            offer(first);
            round.near(first).iter().for_each(|&other| offer(other));
        }
        for key in &mut self.keys[..count] {
            taken[*key as usize] = false;
            *key = nearness(&round.points, index as usize, *key as u32);
        }
        self.keys[count..][..LANES].fill(i64::MAX);
        // Counting the smaller keys sorts them without a branch.
        let mut nearest = [0; NEIGHBOURS + 1];
        for keys in &self.keys.as_chunks::<LANES>().0[..count.div_ceil(LANES)] {
            let (low, high) = (i64x8::from_slice(simd, &keys[..HALF]), i64x8::from_slice(simd, &keys[HALF..]));
            let mut ranks = [i64x8::splat(simd, 0); 2];
            for &other in &self.keys[..count] {
                ranks = [ranks[0] - low.simd_gt(other).to_vector(), ranks[1] - high.simd_gt(other).to_vector()];
            }
            for (&rank, &key) in [*ranks[0], *ranks[1]].as_flattened().iter().zip(keys) {
                nearest[(rank as usize).min(NEIGHBOURS)] = key as u32;
            }
        }
        (lanes(|i| if i < count { nearest[i] } else { nearest[0] }), count.min(NEIGHBOURS))
    }
}

simd! {
    /// The neighbours come out as names, since their rows are not known yet.
    fn fill_rows(simd, round: &Round, peeled: &[u32], rows: &mut [Row]) {
        const ONE: i32 = 1 << WEIGHT_BITS;
        let mut search = Search { round, taken: round.peeled.clone(), keys: [0; WITHIN] };
        let (mut offsets, mut counts) = ([[[0.0; POINTS]; 3]; NEIGHBOURS], [0; POINTS]);
        for (peeled, rows) in peeled.chunks(POINTS).zip(rows.chunks_mut(POINTS)) {
            for ((lane, &index), row) in (0..POINTS).zip(peeled).zip(&mut *rows) {
                let (own, neighbours);
                (own, (neighbours, counts[lane])) = (round.points[index as usize], search.nearest(simd, index));
                for ((offset, name), other) in offsets.iter_mut().zip(&mut row.neighbours).zip(neighbours) {
                    (0..3).for_each(|axis| offset[axis][lane] = (round.points[other as usize][axis] - own[axis]) as f32);
                    *name = round.names[other as usize];
                }
            }
            let mut weights = [[0; POINTS]; NEIGHBOURS];
            for (out, solved) in weights.iter_mut().zip(kriging::weights(&offsets, f32x8::from_fn(simd, |l| counts[l] as f32))) {
                // NaN becomes 0, which leaves the nearest neighbour with all the weight.
                let solved = solved.is_nan().select(f32x8::splat(simd, 0.0), solved);
                *out = *(solved.max(-4.0).min(4.0) * ONE as f32).round_ties_even().to_int::<i32x8<_>>();
            }
            for (lane, row) in (0..POINTS).zip(rows) {
                row.weights = lanes(|i| weights[i][lane]);
                row.weights[0] = ONE - row.weights[1..].iter().sum::<i32>();
            }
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
        let tangle = (0..60_000).map(|_| [0; 2].map(|_| random.below(5000) as u32)).collect();
        let one_place = vec![[3; 3]; 5000];
        for (points, edges) in
            [(&cloud, vec![]), (&cloud, star), (&cloud, chain), (&cloud, tangle), (&one_place, vec![])]
        {
            let mut rows = vec![Row::following(0); 5000];
            let (mut order, levels) = derive(points.clone(), Graph::undirected(5000, &edges), &mut rows);
            assert!(levels.len() < 100, "{} levels", levels.len());
            assert!(levels.iter().cloned().flatten().eq(0..5000));
            for level in &levels[1..] {
                assert!(
                    rows[level.clone()].iter().flat_map(|row| row.neighbours).all(|it| (it as usize) < level.start)
                );
            }
            order.sort_unstable();
            assert!(order.into_iter().eq(0..5000));
        }
    }
}
