//! An object in one place: its size in world space, and how fine its detail is.

use std::sync::Arc;

use rayon::prelude::*;

use super::ordinary::{self, Cube};
use super::range::{BLOWN_UP, ordinary_limit};
use crate::math::kd_tree::KdTree;
use crate::math::spread;
use crate::metrics::{Bounds, distance};
use crate::scene::{Affine, Topology, Vertices};

/// The first frame gives the size unless it is smaller than this share of the largest.
const COLLAPSED: f64 = 0.1;
/// The points whose nearest neighbour is looked for.
const RANKED: usize = 1024;
/// All instances of an object together get this many vertices. Fewer can only make a size smaller, which is safe.
const INSTANCED_VERTICES: usize = 1 << 22;
/// The edges that are worth a task.
const IN_A_TASK: usize = 1 << 13;
/// Once a sight has so many glimpses, further ones without a size add nothing.
const GLIMPSES: usize = 256;

/// An object in one place.
#[derive(Clone, Default)]
pub struct Sight {
    pub place: Option<usize>,
    /// In world space.
    pub size: f64,
    /// Its bounds in world space, in the ordinary ones among the surveyed frames.
    pub travel: Option<Bounds>,
    /// Its size over the one in its own space, if it has any.
    scale: Option<f64>,
    glimpses: Vec<Glimpse>,
    /// Only an object's first sight has one.
    pub(super) pose: Option<Pose>,
}

/// The ordinary vertices of one frame, in world space.
#[derive(Clone, Copy)]
struct Glimpse {
    frame: usize,
    size: f64,
    bounds: [(f32, f32); 3],
}

/// The frame that gives the size.
#[derive(Clone)]
pub(super) struct Pose {
    pub vertices: Vertices,
    pub cube: Option<Cube>,
    pub map: Affine,
}

/// What the frames of a sight come to.
#[derive(Default)]
pub(super) struct Settled {
    /// The one that gives the size.
    pub frame: Option<usize>,
    /// Those that are blown up, ascending.
    pub outliers: Vec<usize>,
}

/// Without the translation, a far place rounds nothing away.
fn turn_of(map: Affine) -> Affine {
    Affine([map.0[0], map.0[1], map.0[2], [0.0; 3]])
}

/// Gives each sight of an object the ordinary vertices of a frame.
pub(super) fn look(sights: &mut [Sight], frame: usize, values: &Arc<[f32]>, maps: &[Affine]) {
    let values = match sights.len() {
        1 => Arc::clone(values),
        count => spread(values.as_chunks::<3>().0, (INSTANCED_VERTICES / count).max(64)).as_flattened().into(),
    };
    for sight in sights {
        let map = sight.map(maps);
        let turned = Bounds::of(&turn_of(map).points(&values), 3);
        let size = turned.size();
        let moved = |axis: usize| (turned.0[axis].0 + map.0[3][axis] as f32, turned.0[axis].1 + map.0[3][axis] as f32);
        let bounds = [0, 1, 2].map(moved);
        let is_finite = bounds.iter().all(|(low, high)| low.is_finite() && high.is_finite());
        if is_finite && (size > 0.0 || sight.glimpses.len() < GLIMPSES) {
            sight.glimpses.push(Glimpse { frame, size, bounds });
        }
    }
}

impl Sight {
    pub(super) fn new(place: Option<usize>) -> Self {
        Self { place, ..Self::default() }
    }

    pub(super) fn map(&self, maps: &[Affine]) -> Affine {
        self.place.map_or(Affine::IDENTITY, |place| maps[place])
    }

    pub(super) fn has_size(&self) -> bool {
        self.glimpses.iter().any(|glimpse| glimpse.size > 0.0)
    }

    /// Finds the size and the travel. `own_size` is that in the object's own space, for a frame in which it is sound.
    pub(super) fn settle(&mut self, own_size: impl Fn(usize) -> Option<f64>) -> Settled {
        let is_sound = |frame: usize| own_size(frame).is_some();
        let glimpses = std::mem::take(&mut self.glimpses);
        let limit = ordinary_limit(glimpses.iter().filter(|it| is_sound(it.frame)).map(|it| it.size));
        let (ordinary, outliers): (Vec<_>, Vec<_>) =
            glimpses.into_iter().partition(|it| it.size == 0.0 || (is_sound(it.frame) && it.size <= limit));

        // Among equals, the earliest.
        let largest = ordinary.iter().rev().max_by(|a, b| a.size.total_cmp(&b.size));
        let is_whole =
            |first: &&Glimpse| first.frame == 0 && largest.is_some_and(|it| first.size >= COLLAPSED * it.size);
        let chosen = ordinary.first().filter(is_whole).or(largest).filter(|chosen| chosen.size > 0.0);
        self.size = chosen.map_or(0.0, |chosen| chosen.size);
        self.scale = chosen.and_then(|chosen| Some(chosen.size / own_size(chosen.frame)?));
        self.travel = ordinary::around(&Vec::from_iter(ordinary.iter().map(|it| Bounds(it.bounds.into()))));

        let mut outliers: Vec<usize> = outliers.iter().map(|glimpse| glimpse.frame).collect();
        outliers.sort_unstable();
        Settled { frame: chosen.map(|chosen| chosen.frame), outliers }
    }

    /// The stretch of its transform, unless that is of a frame in which the transform has blown up.
    pub fn ordinary_stretch(&self, stretch: f64) -> f64 {
        self.scale.map_or(stretch, |scale| stretch.min(BLOWN_UP * scale))
    }

    /// The median length of the edges that have any, as a share of the size. Points have one to their nearest.
    pub fn median_edge(&self) -> Option<f64> {
        let Pose { vertices: Vertices { topology, values }, cube, map } = self.pose.as_ref()?;
        let (points, links) = if topology.corners().is_empty() {
            let points = turn_of(*map).points(&cube.as_ref().map_or_else(|| Arc::clone(values), |it| it.keep(values)));
            let pairs = nearest_pairs(&points);
            (points, pairs)
        } else {
            let mut edges = edges(topology);
            if let Some(cube) = cube {
                edges.retain(|edge| edge.iter().all(|&vertex| cube.holds(point(values, vertex))));
            }
            (turn_of(*map).points(values), edges)
        };

        let lengths =
            links.into_par_iter().with_min_len(IN_A_TASK).map(|[a, b]| distance(point(&points, a), point(&points, b)));
        let mut lengths: Vec<f64> = lengths.filter(|&length| length > 0.0).collect();
        let middle = lengths.len().checked_sub(1)? / 2;
        Some(*lengths.select_nth_unstable_by(middle, f64::total_cmp).1 / self.size)
    }
}

/// Each edge once.
fn edges(topology: &Topology) -> Vec<[u32; 2]> {
    let mut edges = Vec::with_capacity(topology.corners().len());
    topology.sides().for_each(|[a, b]| edges.push([a.min(b), a.max(b)]));
    edges.par_sort_unstable_by_key(|&[low, high]| u64::from(low) << u32::BITS | u64::from(high));
    edges.dedup();
    edges
}

fn point(values: &[f32], vertex: u32) -> &[f32] {
    &values[3 * vertex as usize..][..3]
}

/// Some of the points, each with the nearest that is not in its place.
fn nearest_pairs(values: &[f32]) -> Vec<[u32; 2]> {
    let points = Bounds::of(values, 3).lattice(values, 1 << 29, 0.0);
    let mut distinct = Vec::from_iter(0..points.len() as u32);
    distinct.sort_unstable_by_key(|&vertex| (points[vertex as usize], vertex));
    distinct.dedup_by_key(|vertex| points[*vertex as usize]);
    let asked = spread(&distinct, RANKED);
    let tree = KdTree::new(&points, distinct.into_iter());
    asked.into_iter().filter_map(|vertex| Some([vertex, tree.nearest(points[vertex as usize], 2).nth(1)?])).collect()
}
