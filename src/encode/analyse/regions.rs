//! Stage 4: regions, each of which moves much as one piece and gets a basis of its own.
//!
//! Vertices whose edges are all rigid are flooded into pieces, the rest attach to the piece whose PCA fits them best,
//! and small pieces merge likewise. Fits use a *sketch* of each trajectory: a few evenly spaced frames.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::reference::Reference;
use super::scope::Scope;
use crate::backend::cpu::Frames;
use crate::backend::{Loaded, Stretches};
use crate::coding::regions::Regions;
use crate::error::{Result, ensure};
use crate::math::eigen::Subspace;
use crate::math::graph::Graph;
use crate::math::kd_tree::KdTree;
use crate::math::{Point, spread};

/// Frames in a sketch.
const SKETCH: usize = 8;
/// Vertices from which a piece's PCA is estimated, and vertices on which a fit is tried.
const FITTED: usize = 64;
const TRIED: usize = 12;
/// Components of a piece's PCA; a rigid body needs three.
const RANK: usize = 5;
/// Fewer vertices than this always move rigidly, so they show nothing.
const SMALLEST_SEED: usize = 4;
/// Pieces considered for one that touches none.
const NEARBY: usize = 4;
const UNLABELLED: u32 = u32::MAX;

fn sketch(frames: Frames, chosen: &[usize], vertex: u32) -> DVector<f64> {
    let mut values = Vec::with_capacity(chosen.len() * frames.shape.channels);
    chosen.iter().for_each(|&frame| values.extend(frames.get(vertex, frame).iter().map(|&x| f64::from(x))));
    DVector::from_vec(values)
}

/// A partition of the region of `base` for each of these counts, coarsest first. Each merges the next.
pub fn find(scope: Scope, loaded: &dyn Loaded, base: &Regions, counts: &[usize]) -> Result<Vec<Regions>> {
    let Scope { frames, reference, settings, size, precision, .. } = scope;
    let is_free = |vertex: u32| base.body(vertex).is_none();
    let edges: Vec<_> = reference.graph.edges().filter(|edge| is_free(edge[0])).collect();
    let Stretches { greatest, mean } = loaded.stretch(&scope.normalised_view(), &edges)?;
    ensure!(greatest.len() == frames.shape.vertices, Device, "a vertex has no stretch");

    // The median of the exponential distribution with this mean. No stretch within the tolerance counts.
    let threshold = (mean * std::f64::consts::LN_2).max(precision.tolerance / size).min(settings.rigid_stretch);
    let is_rigid = |(vertex, stretch): (u32, f32)| is_free(vertex) && f64::from(stretch) <= threshold;
    let rigid: Vec<bool> = (0..).zip(greatest).map(is_rigid).collect();

    let chosen = spread(&(0..frames.shape.frames).collect::<Vec<_>>(), SKETCH);
    let mut labelling =
        Labelling { frames, chosen, reference, base, edges, labels: vec![UNLABELLED; rigid.len()], count: 0 };
    let seeds = reference.graph.components(|vertex| rigid[vertex]);
    seeds.iter().filter(|seed| seed.len() >= SMALLEST_SEED).for_each(|seed| labelling.add_piece(seed));
    labelling.attach();
    labelling.seed_from_clusters();
    let mut nested = Vec::new();
    for &count in counts.iter().rev() {
        while labelling.count > count {
            labelling.merge((labelling.count * 2 / 3).max(count));
        }
        nested.insert(0, labelling.regions(settings.rings));
    }
    nested.dedup();
    Ok(nested)
}

/// A piece's PCA on sketches.
struct Fit {
    mean: DVector<f64>,
    components: Vec<DVector<f64>>,
}

impl Fit {
    /// The squared error that this PCA leaves.
    fn error(&self, sketch: &DVector<f64>) -> f64 {
        let centred = sketch - &self.mean;
        centred.norm_squared() - self.components.iter().map(|component| component.dot(&centred).powi(2)).sum::<f64>()
    }
}

/// The candidate that fits these sketches best.
fn best_fit(fits: &[Fit], candidates: impl Iterator<Item = u32>, sketches: &[DVector<f64>]) -> Option<u32> {
    let errors =
        candidates.map(|piece| (sketches.iter().map(|sketch| fits[piece as usize].error(sketch)).sum::<f64>(), piece));
    errors.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, piece)| piece)
}

/// The pieces as they grow. Bodies and twins stay out of them; a twin takes its weld's label at the end.
struct Labelling<'a> {
    frames: Frames<'a>,
    chosen: Vec<usize>,
    reference: &'a Reference,
    base: &'a Regions,
    edges: Vec<[u32; 2]>,
    labels: Vec<u32>,
    count: usize,
}

impl Labelling<'_> {
    fn sketches(&self, vertices: &[u32], most: usize) -> Vec<DVector<f64>> {
        spread(vertices, most).into_iter().map(|vertex| sketch(self.frames, &self.chosen, vertex)).collect()
    }

    fn fit(&self, vertices: &[u32]) -> Fit {
        let mut sample = DMatrix::from_columns(&self.sketches(vertices, FITTED));
        let mean = sample.column_mean();
        sample.column_iter_mut().for_each(|mut column| column -= &mean);
        let pairs =
            Subspace::new(&(&sample * sample.transpose()), sample.norm_squared() * 1e-6, usize::MAX).eigenpairs();
        Fit { mean, components: pairs.into_iter().take(RANK).map(|pair| pair.vector).collect() }
    }

    /// Each piece's vertices, in cluster order.
    fn members(&self) -> Graph {
        let pairs = self.reference.order.iter().map(|&vertex| [self.labels[vertex as usize], vertex]);
        Graph::directed(self.count, pairs.filter(|&[label, _]| label != UNLABELLED))
    }

    fn add_piece(&mut self, vertices: &[u32]) {
        vertices.iter().for_each(|&vertex| self.labels[vertex as usize] = self.count as u32);
        self.count += usize::from(!vertices.is_empty());
    }

    fn regions(&self, rings: usize) -> Regions {
        let label =
            |&weld: &u32| self.base.body(weld).map_or(self.labels[weld as usize], |body| (self.count + body) as u32);
        let (labels, rings) =
            (self.reference.pose.welds.iter().map(label).collect(), if self.count > 1 { rings } else { 0 });
        Regions { labels, count: self.count, bodies: self.base.bodies, rings }
    }

    /// Grows the pieces ring by ring. Each vertex joins the touching piece that fits it best.
    fn attach(&mut self) {
        let (graph, members) = (&self.reference.graph, self.members());
        let fits: Vec<Fit> = (0..self.count).into_par_iter().map(|piece| self.fit(members.of(piece))).collect();
        let mut ring: Vec<u32> = (0..self.count).flat_map(|piece| members.of(piece)).copied().collect();
        while !ring.is_empty() {
            ring = ring.iter().flat_map(|&vertex| graph.of(vertex as usize)).copied().collect();
            ring.retain(|&vertex| self.labels[vertex as usize] == UNLABELLED);
            ring.sort_unstable();
            ring.dedup();
            let choose = |&vertex: &u32| {
                let touching = graph.of(vertex as usize).iter().map(|&other| self.labels[other as usize]);
                let touching = touching.filter(|&label| label != UNLABELLED);
                // Within a piece there is nothing to choose.
                let only = touching.clone().min().filter(|&least| touching.clone().all(|label| label == least));
                only.or_else(|| best_fit(&fits, touching, &self.sketches(&[vertex], 1)))
            };
            let choices: Vec<_> = ring.par_iter().with_min_len(64).map(choose).collect();
            ring.iter().zip(choices).for_each(|(&vertex, label)| self.labels[vertex as usize] = label.unwrap_or(0));
        }
    }

    /// Makes a piece of what is left of each cluster: points without faces, and meshes with nothing rigid.
    fn seed_from_clusters(&mut self) {
        let Reference { clusters, pose, .. } = self.reference;
        for cluster in clusters {
            let is_left = |&vertex: &u32| {
                self.labels[vertex as usize] == UNLABELLED
                    && pose.welds[vertex as usize] == vertex
                    && self.base.body(vertex).is_none()
            };
            self.add_piece(&cluster.iter().copied().filter(is_left).collect::<Vec<_>>());
        }
    }

    /// Keeps the largest pieces. Each other one merges into the touching or nearby piece that fits it best.
    fn merge(&mut self, keep: usize) {
        // An edge within a piece stays within one.
        self.edges.retain(|&[a, b]| self.labels[a as usize] != self.labels[b as usize]);
        let members = self.members();
        let mut by_size: Vec<usize> = (0..self.count).collect();
        by_size.sort_by_key(|&piece| std::cmp::Reverse(members.of(piece).len()));
        let mut ranks = vec![0; self.count];
        (0..).zip(&by_size).for_each(|(rank, &piece)| ranks[piece] = rank);
        let rank_of = |vertex: u32| ranks[self.labels[vertex as usize] as usize];

        let borders: Vec<_> = self.edges.iter().map(|edge| edge.map(rank_of)).collect();
        let touching = Graph::undirected(self.count, &borders);
        let places: Vec<Point> =
            by_size.iter().map(|&piece| centroid(&self.reference.pose.points, members.of(piece))).collect();
        let kept = KdTree::new(&places, 0..keep as u32);
        let fits: Vec<Fit> = by_size[..keep].par_iter().map(|&piece| self.fit(members.of(piece))).collect();
        let home = |(rank, &piece): (usize, &usize)| {
            let mut candidates: Vec<u32> =
                touching.of(rank).iter().copied().filter(|&other| (other as usize) < keep).collect();
            if candidates.is_empty() {
                candidates = kept.nearest(places[rank], NEARBY).collect();
            }
            best_fit(&fits, candidates.into_iter(), &self.sketches(members.of(piece), TRIED)).unwrap_or(0)
        };
        let mut homes: Vec<u32> = (0..keep as u32).collect();
        homes.par_extend(by_size.par_iter().enumerate().skip(keep).map(home));
        for label in self.labels.iter_mut().filter(|label| **label != UNLABELLED) {
            *label = homes[ranks[*label as usize] as usize];
        }
        self.count = keep;
    }
}

fn centroid(points: &[Point], vertices: &[u32]) -> Point {
    let sum = |axis: usize| vertices.iter().map(|&vertex| i64::from(points[vertex as usize][axis])).sum::<i64>();
    [0, 1, 2].map(|axis| (sum(axis) / vertices.len() as i64) as i32)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::backend::Backend;
    use crate::backend::cpu::Cpu;
    use crate::coding::samples::Shape;
    use crate::encode::Options;
    use crate::encode::analyse::precision::Precision;
    use crate::encode::clock::Clock;
    use crate::encode::options::Settings;
    use crate::metrics::Bounds;
    use crate::scene::Topology;

    const SHAPE: Shape = Shape { vertices: 48, frames: 30, channels: 3 };

    /// A tube of twelve square rings. Its halves touch in the first frame, and then turn about different axes.
    fn two_bodies(joined: bool) -> (Topology, Vec<Arc<[f32]>>) {
        let quads = (0..44u32).filter(|v| joined || v / 4 != 5).map(|v| (v, v / 4 * 4 + (v + 1) % 4));
        let corners: Vec<u32> = quads.flat_map(|(a, b)| [a, b, b + 4, a + 4]).collect();
        let position = |vertex: usize, frame: usize| {
            let [y, z] = [[1.0, 1.0], [1.0, -1.0], [-1.0, -1.0], [-1.0, 1.0]][vertex % 4];
            let (x, (sin, cos)) = ((vertex / 4 - vertex / 24) as f32 - 5.0, (0.05 * frame as f32).sin_cos());
            if vertex < 24 {
                [x * cos - y * sin, x * sin + y * cos, z]
            } else {
                [x, y * cos - z * sin, y * sin + z * cos]
            }
        };
        let frames = (0..SHAPE.frames).map(|frame| (0..48).flat_map(|vertex| position(vertex, frame)).collect());
        (Topology::new(48, vec![4; corners.len() / 4], corners).unwrap(), frames.collect())
    }

    #[test]
    fn two_touching_rigid_bodies_get_two_regions() {
        for joined in [false, true] {
            let (topology, values) = two_bodies(joined);
            let frames = Frames::new(&values, SHAPE);
            let settings = &Settings::new(&Options::default()).unwrap();
            let bounds: Vec<_> = values.iter().map(|frame| Bounds::of(frame, 3)).collect();
            let topology = Arc::new(topology);
            let reference =
                &Reference::new(frames, &bounds, &topology, 0.001, settings, &Cpu, &mut Clock::start()).unwrap();
            let precision = Precision::new(0.001, &bounds[0], SHAPE).unwrap();
            let scope = Scope { frames, first: 0, precision, reference, settings, size: 12.0 };
            let nested = find(scope, &*Cpu.load(frames).unwrap(), &Regions::whole(48), settings.regions).unwrap();
            let labels: Vec<_> = nested.into_iter().map(|regions| regions.labels).collect();
            assert_eq!(labels, [vec![0; 48], [[0; 24], [1; 24]].concat()], "joined by faces: {joined}");
        }
    }
}
