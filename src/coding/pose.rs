//! The reference pose of a span: the shape from which the order and the weights of prediction are derived.

use std::collections::VecDeque;

use super::entropy::{read_series, write_series};
use super::welds;
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::Point;
use crate::math::graph::Graph;
use crate::scene::Topology;

/// Coordinates lie in `0..=EXTENT`. Only ratios of distances matter, so the pose has no unit.
pub const EXTENT: i32 = 1 << 24;
/// Triangles searched per side, which keeps the walk linear where thousands meet at one edge.
const SEARCHED: usize = 32;

/// One frame's shape on a lattice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pose {
    pub points: Vec<Point>,
    /// The welds of the span's first frames. A vertex welded here is a *twin*, and has its weld's point.
    pub welds: Vec<u32>,
    /// Each vertex's cluster, for pulls; empty where the file has a bound.
    pub clusters: Vec<u32>,
}

/// A vertex, and the three known ones whose parallelogram `a + b - c` predicts it.
type Step = (u32, [u32; 3]);

impl Pose {
    /// The mesh's edges between welded vertices, so that a seam does not split a surface.
    pub fn graph(&self, topology: &Topology) -> Graph {
        let edges: Vec<_> = topology.sides().map(|side| side.map(|vertex| self.welds[vertex as usize])).collect();
        Graph::undirected(self.welds.len(), &edges)
    }

    pub fn write(&self, topology: &Topology) -> Vec<u8> {
        let (mut out, mut clusters) = (Vec::new(), Vec::new());
        welds::write(&self.welds, |vertex| vertex as u32, &mut out);
        self.clusters.iter().for_each(|&cluster| clusters.number(cluster as usize));
        out.packed(&clusters);
        let error = |(vertex, from): Step| {
            let predicted = parallelogram(&self.points, from);
            [0, 1, 2].map(|axis| self.points[vertex as usize][axis] - predicted[axis])
        };
        let errors: Vec<Point> = walk(topology, &self.welds).into_iter().map(error).collect();
        write_series(errors.as_flattened(), &mut out);
        out
    }

    pub fn read(bytes: &[u8], topology: &Topology) -> Result<Self> {
        let (mut reader, vertices) = (Reader(bytes), topology.vertices());
        let welds = welds::read(&mut reader, (0..vertices as u32).collect())?;
        let labels = reader.packed()?;
        let (mut labels, count) = (Reader(&labels), if labels.is_empty() { 0 } else { vertices });
        let clusters = (0..count).map(|_| Ok(labels.below("a cluster", vertices)? as u32)).collect::<Result<_>>()?;

        let steps = walk(topology, &welds);
        let errors = read_series(&mut reader, 3 * steps.len())?;
        let mut points = vec![[0; 3]; vertices];
        for ((vertex, from), error) in steps.into_iter().zip(errors.as_chunks::<3>().0) {
            let predicted = parallelogram(&points, from);
            let point = [0, 1, 2].map(|axis| predicted[axis].wrapping_add(error[axis]));
            ensure!(point.iter().all(|x| (0..=EXTENT).contains(x)), Corrupt, "the pose leaves its lattice");
            points[vertex as usize] = point;
        }
        labels.end()?;
        reader.end()?;
        Ok(Self { points: welds.iter().map(|&weld| points[weld as usize]).collect(), welds, clusters })
    }
}

/// The prediction from three known vertices; the origin for the walk's first, which has none.
fn parallelogram(points: &[Point], from: [u32; 3]) -> Point {
    let [a, b, c] = from.map(|vertex| points.get(vertex as usize).copied().unwrap_or_default());
    [0, 1, 2].map(|axis| a[axis] + b[axis] - c[axis])
}

/// Every unwelded vertex once: breadth first across the faces' fan triangles, then those that no face uses.
fn walk(topology: &Topology, welds: &[u32]) -> Vec<Step> {
    let fans = topology.faces().flat_map(|face| (2..face.len()).map(|i| [face[0], face[i - 1], face[i]]));
    let triangles: Vec<[u32; 3]> = fans.map(|corners| corners.map(|vertex| welds[vertex as usize])).collect();
    let around = triangles.iter().zip(0..).flat_map(|(corners, index)| corners.map(|vertex| [vertex, index]));
    let around = Graph::directed(welds.len(), around);

    let mut walk = Walk { steps: Vec::new(), known: vec![false; welds.len()] };
    let (mut reached, mut queue) = (vec![false; triangles.len()], VecDeque::new());
    for seed in 0..triangles.len() {
        if !std::mem::replace(&mut reached[seed], true) {
            triangles[seed].into_iter().for_each(|vertex| walk.follow(vertex));
            queue.push_back(triangles[seed]);
        }
        while let Some([a, b, c]) = queue.pop_front() {
            for from in [[a, b, c], [b, c, a], [c, a, b]] {
                let (at_a, at_b) = (around.of(from[0] as usize), around.of(from[1] as usize));
                for &next in if at_b.len() < at_a.len() { at_b } else { at_a }.iter().take(SEARCHED) {
                    let corners = triangles[next as usize];
                    if !reached[next as usize] && corners.contains(&from[0]) && corners.contains(&from[1]) {
                        reached[next as usize] = true;
                        corners.into_iter().for_each(|vertex| walk.add(vertex, from));
                        queue.push_back(corners);
                    }
                }
            }
        }
    }
    welds.iter().for_each(|&vertex| walk.follow(vertex));
    walk.steps
}

struct Walk {
    steps: Vec<Step>,
    known: Vec<bool>,
}

impl Walk {
    fn add(&mut self, vertex: u32, from: [u32; 3]) {
        if !std::mem::replace(&mut self.known[vertex as usize], true) {
            self.steps.push((vertex, from));
        }
    }

    /// Adds a vertex that is predicted by the one before it.
    fn follow(&mut self, vertex: u32) {
        self.add(vertex, [self.steps.last().map_or(u32::MAX, |step| step.0); 3]);
    }
}
