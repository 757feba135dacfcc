use std::array::from_fn;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::arithmetic::{bits, dot, minus, square, sum, times};
use super::pose::{Point, Pose, add_edge};
use super::regn::Regions;

pub struct Block {
    pub rows: Vec<Row>,
    pub levels: Vec<Range<usize>>,
}

pub struct Row {
    pub vertex: usize,
    /// Rows of the same block.
    pub neighbours: [usize; 12],
    pub weights: [i32; 12],
    influence: i32,
}

/// Each vertex with its neighbours.
type Level = BTreeMap<usize, Vec<usize>>;
type Graph = Vec<BTreeSet<usize>>;

impl Row {
    pub fn step(&self, boost: i32) -> i32 {
        (8 - ((self.influence * boost + 8) >> 4)).max(2)
    }
}

pub fn block(pose: &Pose, regions: &Regions, region: usize) -> Block {
    let has_row =
        |&v: &usize| regions.labels[v] == region || regions.guests[v].is_some_and(|guest| guest.region == region);
    let (remaining, twins): (Vec<_>, Vec<_>) = (0..pose.welds.len()).filter(has_row).partition(|&v| pose.welds[v] == v);
    let no_twins = remaining.len();
    let mut levels = rounds(pose, remaining);
    if !twins.is_empty() {
        levels.push(twins.into_iter().map(|twin| (twin, vec![pose.welds[twin]])).collect());
    }

    let mut block = Block { rows: Vec::new(), levels: Vec::new() };
    let mut row_of = vec![0; pose.welds.len()];
    for level in levels {
        block.levels.push(block.rows.len()..block.rows.len() + level.len());
        for (vertex, neighbours) in level {
            row_of[vertex] = block.rows.len();
            let places: [usize; 12] = from_fn(|i| *neighbours.get(i).or(neighbours.first()).unwrap_or(&vertex));
            let weights = weights(places.map(|v| difference(pose.points[v], pose.points[vertex])), neighbours.len());
            block.rows.push(Row { vertex, neighbours: places.map(|v| row_of[v]), weights, influence: 0 });
        }
    }
    set_influence(&mut block.rows[..no_twins]);
    block
}

fn difference(a: Point, b: Point) -> [f32; 3] {
    minus(a, b).map(|x| x as f32)
}

fn rounds(pose: &Pose, mut remaining: Vec<usize>) -> Vec<Level> {
    let mut graph = vec![BTreeSet::new(); pose.points.len()];
    for &vertex in &remaining {
        graph[vertex] = pose.graph[vertex].iter().copied().filter(|v| remaining.binary_search(v).is_ok()).collect();
    }
    let mut levels = Vec::new();
    while remaining.len() > 1 {
        if graph.iter().all(BTreeSet::is_empty) {
            link_nearest(&pose.points, &remaining, &mut graph);
        }
        let level;
        (level, graph) = round(&pose.points, &remaining, &graph);
        remaining.retain(|vertex| !level.contains_key(vertex));
        levels.push(level);
    }
    levels.push(Level::from([(remaining[0], Vec::new())]));
    levels.reverse();
    levels
}

fn link_nearest(points: &[Point], vertices: &[usize], graph: &mut Graph) {
    let mut at_point: BTreeMap<Point, Vec<usize>> = BTreeMap::new();
    for &vertex in vertices {
        at_point.entry(points[vertex]).or_default().push(vertex);
    }
    let firsts: Vec<usize> = at_point.values().map(|chain| chain[0]).collect();
    for chain in at_point.values() {
        for pair in chain.windows(2) {
            add_edge(graph, pair[0], pair[1]);
        }
        let mut nearest: Vec<(i64, usize)> = Vec::new();
        for &other in firsts.iter().filter(|&&other| other != chain[0]) {
            let entry = (square(minus(points[other], points[chain[0]])), other);
            nearest.insert(nearest.partition_point(|&nearer| nearer < entry), entry);
            nearest.truncate(6);
        }
        for (_, other) in nearest {
            add_edge(graph, chain[0], other);
        }
    }
}

/// Gives the round's level and the next round's edges.
fn round(points: &[Point], vertices: &[usize], graph: &Graph) -> (Level, Graph) {
    let nearest = |vertex: usize, among: &BTreeSet<usize>, count: usize| {
        let mut sorted = Vec::from_iter(among.iter().copied());
        sorted.sort_by_cached_key(|&other| (bits(square(difference(points[other], points[vertex]))), other));
        sorted.truncate(count);
        sorted
    };
    let near: Vec<Vec<usize>> = graph.iter().enumerate().map(|(vertex, edges)| nearest(vertex, edges, 16)).collect();
    let (hubs, others): (Vec<usize>, Vec<usize>) = vertices.iter().partition(|&&vertex| graph[vertex].len() > 16);
    let (mut peeled, mut near_peeled) = (vec![false; points.len()], vec![false; points.len()]);
    for vertex in others.into_iter().chain(hubs) {
        if !near_peeled[vertex] && near[vertex].iter().any(|&other| !peeled[other]) {
            peeled[vertex] = true;
            for &other in &near[vertex] {
                near_peeled[other] = true;
            }
        }
    }
    let neighbours = |vertex: usize| {
        let around = near[vertex].iter().flat_map(|other| near[*other].iter().chain([other]));
        nearest(vertex, &around.copied().filter(|&other| !peeled[other]).collect(), 12)
    };
    let home =
        |vertex: usize| if peeled[vertex] { *near[vertex].iter().find(|&&v| !peeled[v]).unwrap() } else { vertex };
    let mut next = vec![BTreeSet::new(); points.len()];
    for &vertex in vertices {
        for &other in &graph[vertex] {
            add_edge(&mut next, home(vertex), home(other));
        }
    }
    (vertices.iter().filter(|&&vertex| peeled[vertex]).map(|&vertex| (vertex, neighbours(vertex))).collect(), next)
}

fn weights(d: [[f32; 3]; 12], n: usize) -> [i32; 12] {
    let c = |a: [f32; 3]| square(a) * square(a).sqrt();
    let s = sum(d[..n].iter().map(|&d| square(d).sqrt()));
    let o = d.map(|d| times(d, n as f32 / s.max(1.0)));
    let a = o.map(|o_i| minus(o_i, o[0]));
    let p: [f32; 12] = from_fn(|i| f32::from(i < n));
    let entry = |i: usize, j: usize| {
        (c(minus(o[i], o[j])) - c(a[i]) - c(a[j]) + 300.0 * dot(a[i], a[j]) + 0.02) * p[i]
            + if i == j { 0.02 } else { 0.0 }
    };
    let mut matrix: [[f32; 12]; 12] = from_fn(|i| from_fn(|j| entry(i, j)));
    let mut w: [f32; 12] = from_fn(|i| (c(o[i]) - c(o[0]) - c(a[i]) - 300.0 * dot(a[i], o[0]) + 0.02) * p[i]);
    for k in 1..12 {
        let column = matrix.map(|row| row[k]);
        for i in k + 1..12 {
            let f = column[i] / column[k];
            w[i] -= f * w[k];
            for j in k + 1..=i {
                matrix[i][j] -= f * column[j];
            }
        }
    }
    for k in (1..12).rev() {
        for i in k + 1..12 {
            w[k] -= matrix[i][k] * w[i];
        }
        w[k] /= matrix[k][k];
    }
    let mut weights = w.map(|w| (w.clamp(-4.0, 4.0) * 4096.0).round_ties_even() as i32);
    weights[0] = 4096 - weights[1..].iter().sum::<i32>();
    weights
}

fn set_influence(rows: &mut [Row]) {
    let mut h = vec![1.0f32; rows.len()];
    for (number, row) in rows.iter_mut().enumerate().rev() {
        row.influence = (bits(h[number]) - bits(1.0)) >> 22;
        let s = row.weights.map(|weight| weight.max(0) as f32);
        let part = h[number] / sum(s.into_iter());
        for (neighbour, s) in row.neighbours.into_iter().zip(s) {
            h[neighbour] += part * s;
        }
    }
}
