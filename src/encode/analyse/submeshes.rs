//! Cutting a large mesh in space into submeshes, by a k-d tree of median splits.
//!
//! What must stay together moves through the tree as one weighted point: a connected piece that fits a submesh, or
//! vertices that coincide, since a weld cannot cross a border.

use std::sync::Arc;

use super::welds;
use crate::backend::cpu::Frames;
use crate::coding::samples::Shape;
use crate::coding::submeshes::Submeshes;
use crate::math::{cheapest, lanes, scattered};
use crate::scene::Topology;

/// The points that are looked at to choose a frame, or the axis of a split.
const SAMPLED_POINTS: usize = 256;
/// The extent of some points leaves out this fraction of them at each end, so that outliers do not choose the axis.
const OUTLIERS: usize = 16;
/// With more border faces than this fraction of the vertices, the labels take about a bit for each vertex.
const RAGGED: usize = 8;
/// Vertices that coincide in a few frames are compared in all, if they would fill this fraction of a submesh.
const CROWDED: usize = 16;

/// Vertices that go into one submesh.
#[derive(Clone, Copy)]
struct Unit {
    point: [f32; 3],
    /// The lowest of them.
    first: u32,
    vertices: u32,
}

/// Submeshes of about even size, with at most `most_vertices` each. They are the fewest, unless whole pieces of the
/// mesh pack badly.
pub fn cut(frames: &[Arc<[f32]>], channels: usize, topology: &Topology, most_vertices: usize) -> Submeshes {
    let vertices = topology.vertices();
    if vertices <= most_vertices {
        return Submeshes::whole(vertices);
    }
    let frames = Frames::new(frames, Shape { vertices, frames: frames.len(), channels });
    let frame = most_distinct_frame(frames);
    let (welds, pieces) = rayon::join(|| coincident(frames, frame, most_vertices), || Pieces::of_faces(topology));
    let firsts = pieces.units(&welds, most_vertices);

    let in_space = partition(&firsts, most_vertices, |vertex| {
        let sample = frames.get(vertex, frame);
        lanes(|axis| sample.get(axis).copied().unwrap_or(0.0))
    });
    // A cloud has no border. In random order its labels take a few bits a point, but the pose wins most of those back,
    // and each frame is predicted from far nearer neighbours than in a range of its vertices.
    let border = border_length(&in_space, topology);
    if border <= vertices / RAGGED {
        return in_space;
    }
    // The values do not follow the mesh, as those of a noisy attribute. The order of the faces may do better.
    let ranks = ranks_along_faces(topology);
    let in_order = partition(&firsts, most_vertices, |vertex| [ranks[vertex as usize] as f32, 0.0, 0.0]);
    if border_length(&in_order, topology) < border / 2 { in_order } else { in_space }
}

/// Whether so few of a frame's vertices coincide that later frames would tell [`cut`] nothing more.
pub fn is_unfolded(frame: &Arc<[f32]>, channels: usize) -> bool {
    let vertices = frame.len() / channels;
    let firsts = welds::find(Frames::new(std::slice::from_ref(frame), Shape { vertices, frames: 1, channels }));
    (0..).zip(firsts).filter(|&(vertex, first)| vertex != first).count() <= vertices / CROWDED
}

/// Up to [`SAMPLED_POINTS`] indices below `count`.
fn sampled(count: usize) -> impl Iterator<Item = usize> {
    (0..SAMPLED_POINTS.min(count)).map(move |number| scattered(number, count))
}

/// The first frame with the most different points. In another, the mesh may be scaled to nothing or not yet emitted.
fn most_distinct_frame(frames: Frames) -> usize {
    let repeats = |frame: usize| {
        let mut points = Vec::from_iter(sampled(frames.shape.vertices).map(|vertex| frames.get(vertex as u32, frame)));
        points.sort_unstable_by_key(|point| -> [u32; 3] { lanes(|axis| point[axis % point.len()].to_bits()) });
        points.windows(2).filter(|pair| pair[0] == pair[1]).count() as f64
    };
    cheapest((0..frames.shape.frames).map(repeats)).unwrap_or(0)
}

/// For each vertex, the first that it must not be parted from. It may also join a few that only meet for a while.
fn coincident(frames: Frames, distinct_frame: usize, most_vertices: usize) -> Vec<u32> {
    let few = [0, distinct_frame, frames.shape.frames - 1].map(|frame| Arc::clone(&frames.values[frame]));
    let mut firsts = welds::find(Frames::new(&few, Shape { frames: few.len(), ..frames.shape }));
    let mut sizes = count_members(&firsts);
    if sizes.iter().any(|&size| size as usize > most_vertices / CROWDED) {
        firsts = welds::find(frames);
        sizes = count_members(&firsts);
    }
    for (vertex, first) in (0..).zip(&mut firsts) {
        if sizes[*first as usize] as usize > most_vertices {
            *first = vertex;
        }
    }
    firsts
}

/// For each vertex, the number of those whose first it is.
fn count_members(firsts: &[u32]) -> Vec<u32> {
    let mut sizes = vec![0; firsts.len()];
    firsts.iter().for_each(|&first| sizes[first as usize] += 1);
    sizes
}

/// Connected pieces, as a union-find forest in which no vertex has a higher parent.
struct Pieces {
    parents: Vec<u32>,
}

impl Pieces {
    fn of_faces(topology: &Topology) -> Self {
        let mut pieces = Self { parents: (0..topology.vertices() as u32).collect() };
        for face in topology.faces() {
            face.windows(2).for_each(|side| pieces.join(side[0], side[1]));
        }
        pieces
    }

    fn root(&mut self, mut vertex: u32) -> u32 {
        while self.parents[vertex as usize] != vertex {
            let grandparent = self.parents[self.parents[vertex as usize] as usize];
            self.parents[vertex as usize] = grandparent;
            vertex = grandparent;
        }
        vertex
    }

    fn join(&mut self, a: u32, b: u32) {
        if self.parents[a as usize] != self.parents[b as usize] {
            let [a, b] = [a, b].map(|vertex| self.root(vertex));
            self.parents[a.max(b) as usize] = a.min(b);
        }
    }

    /// For each vertex, the first of its [`Unit`]: of its piece if that fits, and else of those that it coincides with.
    fn units(mut self, welds: &[u32], most_vertices: usize) -> Vec<u32> {
        (0..).zip(welds).for_each(|(vertex, &weld)| self.join(vertex, weld));
        let roots = Vec::from_iter((0..welds.len() as u32).map(|vertex| self.root(vertex)));
        let sizes = count_members(&roots);
        let fits = |root: u32| sizes[root as usize] as usize <= most_vertices;
        roots.iter().zip(welds).map(|(&root, &weld)| if fits(root) { root } else { weld }).collect()
    }
}

/// The leaves of a k-d tree over the units, each of which lies at the `point` of its first vertex.
fn partition(firsts: &[u32], most_vertices: usize, point: impl Fn(u32) -> [f32; 3]) -> Submeshes {
    let sizes = (0..).zip(count_members(firsts)).filter(|&(_, vertices)| vertices > 0);
    let mut units = Vec::with_capacity(firsts.len());
    units.extend(sizes.map(|(first, vertices)| Unit { point: point(first), first, vertices }));
    let leaves = leaves(&mut units, firsts.len(), most_vertices);

    let mut labels = vec![0; firsts.len()];
    for (label, leaf) in (0..).zip(&leaves) {
        leaf.iter().for_each(|unit| labels[unit.first as usize] = label);
    }
    for (vertex, &first) in firsts.iter().enumerate() {
        labels[vertex] = labels[first as usize];
    }
    Submeshes::from_labels(labels, leaves.len())
}

/// Splits units that have so many `vertices` in all, until each part fits.
fn leaves(units: &mut [Unit], vertices: usize, most_vertices: usize) -> Vec<&[Unit]> {
    let count = vertices.div_ceil(most_vertices);
    if count <= 1 {
        return vec![units];
    }
    // The sides get whole numbers of even shares, so that the count need not be a power of two.
    let wanted = (vertices as u64 * (count / 2) as u64 / count as u64) as usize;
    let middle = select(units, widest_axis(units), vertices, wanted).clamp(1, units.len() - 1);
    let (low, high) = units.split_at_mut(middle);
    let low_vertices = weight(low);
    let (mut all, high) = rayon::join(
        || leaves(low, low_vertices, most_vertices),
        || leaves(high, vertices - low_vertices, most_vertices),
    );
    all.extend(high);
    all
}

fn weight(units: &[Unit]) -> usize {
    units.iter().map(|unit| unit.vertices as usize).sum()
}

fn widest_axis(units: &[Unit]) -> usize {
    let extent = |axis: usize| {
        let mut values = Vec::from_iter(sampled(units.len()).map(|index| f64::from(units[index].point[axis])));
        values.sort_unstable_by(f64::total_cmp);
        let outliers = values.len() / OUTLIERS;
        values[values.len() - 1 - outliers] - values[outliers]
    };
    cheapest((0..3).map(|axis| -extent(axis))).unwrap_or(0)
}

/// Moves to the front the units that are lowest along an axis, and gives the number of them whose vertices come
/// nearest to `wanted`.
fn select(units: &mut [Unit], axis: usize, mut vertices: usize, mut wanted: usize) -> usize {
    let order = |a: &Unit, b: &Unit| a.point[axis].total_cmp(&b.point[axis]).then(a.first.cmp(&b.first));
    // The answer lies in this range, to which `vertices` and `wanted` refer.
    let mut open = 0..units.len();
    while open.len() > 1 && wanted > 0 {
        // The guess is exact for units of one size. Its bounds make the range shrink however the sizes vary.
        let margin = open.len().div_ceil(8);
        let guess = (open.len() as u64 * wanted as u64 / vertices as u64) as usize;
        let guess = guess.clamp(margin, open.len() - margin);
        let low = weight(units[open.clone()].select_nth_unstable_by(guess, order).0);
        if low <= wanted {
            open.start += guess;
            vertices -= low;
            wanted -= low;
        } else {
            open.end = open.start + guess;
            vertices = low;
        }
    }
    open.start + usize::from(2 * wanted > vertices)
}

/// The faces that lie in several submeshes.
fn border_length(submeshes: &Submeshes, topology: &Topology) -> usize {
    let labels = submeshes.labels();
    let is_cut = |face: &&[u32]| face.iter().any(|&vertex| labels[vertex as usize] != labels[face[0] as usize]);
    topology.faces().filter(is_cut).count()
}

/// For each vertex, its first corner. Those that no face uses come last, in their own order.
fn ranks_along_faces(topology: &Topology) -> Vec<usize> {
    let corners = topology.corners();
    let mut ranks = Vec::from_iter(corners.len()..corners.len() + topology.vertices());
    for (corner, &vertex) in corners.iter().enumerate().rev() {
        ranks[vertex as usize] = corner;
    }
    ranks
}
