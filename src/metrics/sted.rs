//! Spatio-temporal edge difference (Vasa and Skala, 2011): how unevenly edges stretch, and how speeds change.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::{BATCH, Mean, distance, distance_squared, sum_batches};
use crate::math::graph::Graph;
use crate::scene::Topology;

/// The paper's weight of the temporal part.
const TEMPORAL_WEIGHT: f64 = 9.144e-5;
/// The length of a step in time, in diameters. It keeps a still vertex from dividing by zero.
const TIME_STEP: f64 = 3e-4;
/// A step is judged against the mean of itself and this many before and after it.
const BEFORE: usize = 4;
const AFTER: usize = 5;

/// The two parts of STED.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StedParts {
    /// Undefined without edges.
    pub spatial: Option<f64>,
    /// Undefined without two frames of one topology in a row.
    pub temporal: Option<f64>,
}

impl StedParts {
    /// STED itself, if both parts are defined.
    pub fn total(&self) -> Option<f64> {
        Some(self.spatial?.hypot(TEMPORAL_WEIGHT * self.temporal?))
    }
}

/// STED from frames of positions given one at a time, each as the source and its copy.
pub struct Sted {
    diameter: f64,
    mesh: Option<Mesh>,
    /// The source's latest steps, vertex by vertex.
    steps: VecDeque<Vec<f64>>,
    /// How much the copy's steps differ, for those that still wait for the steps after them.
    waiting: VecDeque<Vec<f64>>,
    spatial: Mean,
    temporal: Mean,
}

impl Sted {
    /// Steps are measured in `diameter`s, which must be positive.
    pub fn new(diameter: f64) -> Self {
        let (steps, waiting) = Default::default();
        Self { diameter, mesh: None, steps, waiting, spatial: Mean::default(), temporal: Mean::default() }
    }

    /// Starts a run of frames with these faces.
    pub fn start(&mut self, topology: &Topology) {
        self.close();
        self.mesh = Some(Mesh::new(topology)).filter(|mesh| !mesh.edges.is_empty());
    }

    /// Adds a frame, with the one before it unless it starts a run.
    pub fn push(&mut self, before: Option<[&[f32]; 2]>, now: [&[f32]; 2]) {
        let now = now.map(|values| values.as_chunks::<3>().0);
        if let Some(mesh) = &self.mesh {
            self.spatial.add(mesh.unevenness(now), now[0].len());
        }
        let Some(before) = before.map(|frame| frame.map(|values| values.as_chunks::<3>().0)) else { return };
        let step = |side: usize, vertex: usize| {
            let squared = distance_squared(&before[side][vertex], &now[side][vertex]);
            (squared / self.diameter.powi(2) + TIME_STEP.powi(2)).sqrt()
        };
        let vertices = || (0..now[0].len()).into_par_iter().with_min_len(BATCH);
        let steps: Vec<f64> = vertices().map(|vertex| step(0, vertex)).collect();
        self.waiting.push_back(vertices().map(|vertex| (step(1, vertex) - steps[vertex]).abs()).collect());
        self.steps.push_back(steps);
        if self.waiting.len() > AFTER {
            self.judge_oldest();
        }
    }

    /// The result over all runs.
    pub fn finish(mut self) -> StedParts {
        self.close();
        StedParts { spatial: self.spatial.get(), temporal: self.temporal.get() }
    }

    fn close(&mut self) {
        while !self.waiting.is_empty() {
            self.judge_oldest();
        }
        self.steps.clear();
    }

    fn judge_oldest(&mut self) {
        self.steps.drain(..self.steps.len().saturating_sub(BEFORE + self.waiting.len()));
        let Some(differences) = self.waiting.pop_front() else { return };
        let usual = |vertex: usize| self.steps.iter().map(|steps| steps[vertex]).sum::<f64>() / self.steps.len() as f64;
        let sum = sum_batches(differences.len(), |batch| batch.map(|vertex| differences[vertex] / usual(vertex)).sum());
        self.temporal.add(sum, differences.len());
    }
}

/// The edges around each vertex: those that touch it or a neighbour.
///
/// A list for each vertex would be quadratic at the hub of a fan. But they are all the edges of its neighbours, with
/// those between two neighbours counted twice, and both of those lists are short in sum.
struct Mesh {
    edges: Vec<[u32; 2]>,
    neighbours: Graph,
    /// The edges that touch each vertex.
    spokes: Graph,
    /// The edges between two of each vertex's neighbours.
    rims: Graph,
}

/// The sums over some edges of `l`, `l r` and `l r^2`, where `l` is the length and `r` its relative change.
type Moments = [f64; 3];

impl Mesh {
    fn new(topology: &Topology) -> Self {
        let vertices = topology.vertices();
        let mut neighbours = Graph::undirected(vertices, &topology.sides().collect::<Vec<_>>());
        (0..vertices).for_each(|vertex| neighbours.of_mut(vertex).sort_unstable());
        let edges: Vec<[u32; 2]> = neighbours.edges().collect();
        let spokes = Graph::directed(vertices, edges.iter().zip(0..).flat_map(|(ends, id)| ends.map(|end| [end, id])));
        let mut rims = Vec::new();
        for (ends, id) in edges.iter().zip(0..) {
            let mut lists = ends.map(|end| neighbours.of(end as usize));
            lists.sort_by_key(|list| list.len());
            let shared = lists[0].iter().filter(|vertex| lists[1].binary_search(vertex).is_ok());
            rims.extend(shared.map(|&vertex| [vertex, id]));
        }
        Self { rims: Graph::directed(vertices, rims.iter().copied()), edges, neighbours, spokes }
    }

    /// The sum over the vertices of the weighted deviation of the changes in length around each.
    fn unevenness(&self, frame: [&[[f32; 3]]; 2]) -> f64 {
        let of_edge = |&[a, b]: &[u32; 2]| {
            let [length, other] = frame.map(|positions| distance(&positions[a as usize], &positions[b as usize]));
            let change = if length > 0.0 { (length - other) / length } else { 0.0 };
            [length, length * change, length * change * change]
        };
        let (edges, vertices) = (self.edges.par_iter().with_min_len(BATCH), self.neighbours.nodes());
        let edges: Vec<Moments> = edges.map(of_edge).collect();
        let stars = (0..vertices).into_par_iter().with_min_len(BATCH).map(|v| total(&edges, self.spokes.of(v)));
        let stars: Vec<Moments> = stars.collect();
        let deviation = |vertex: usize| {
            let (all, twice) = (total(&stars, self.neighbours.of(vertex)), total(&edges, self.rims.of(vertex)));
            let [weight, changes, squares] = [0, 1, 2].map(|i| all[i] - twice[i]);
            if weight > 0.0 { (squares / weight - (changes / weight).powi(2)).max(0.0).sqrt() } else { 0.0 }
        };
        sum_batches(vertices, |batch| batch.map(deviation).sum())
    }
}

fn total(moments: &[Moments], chosen: &[u32]) -> Moments {
    chosen.iter().fold([0.0; 3], |sum, &at| [0, 1, 2].map(|i| sum[i] + moments[at as usize][i]))
}
