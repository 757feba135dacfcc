//! The clusters that probes use. All candidates of a window share them, so that chance affects each alike.
//!
//! Most bytes can come from a small part of a mesh. So a cluster is drawn the more surely, the less its motion follows
//! from its neighbours', and counts for that much less.

use nalgebra::DVector;
use rayon::prelude::*;

use crate::backend::CLUSTER;
use crate::coding::layout::{Layout, WEIGHT_BITS};
use crate::encode::analyse::scope::Scope;
use crate::math::intrinsics::prefetch;
use crate::math::{lanes, spread};
use crate::scene::by_channels;

/// Frames on which a cluster's unrest is judged.
const FRAMES: usize = 6;
/// A cluster at rest is drawn as if it had this share of the mean unrest.
const AT_REST: f64 = 0.2;

/// For each vertex, how many it stands for; 0 if it is not drawn. `layout` has one block, or none.
pub fn draw(scope: Scope, layout: &Layout) -> Vec<f32> {
    let clusters = &scope.reference.clusters;
    let usual = scope.settings.probed_clusters;
    // With its rim, a probe of half the mesh is as large as the mesh.
    if clusters.len() <= 2 * usual {
        return vec![1.0; layout.mixes.len()];
    }

    let frames = spread(&Vec::from_iter(0..scope.frames.shape.frames), FRAMES);
    // As many vertices of each cluster are judged as there are clusters in a probe.
    let every = CLUSTER.div_ceil(usual);
    let of_cluster = |cluster: &Vec<u32>| {
        let judged = cluster.iter().step_by(every);
        by_channels!(scope.frames.shape.channels, C => { judged.map(|&it| unrest::<C>(scope, layout, &frames, it)).sum() })
    };
    let unrest = DVector::<f64>::from_vec(clusters.par_iter().with_min_len(16).map(of_cluster).collect());
    let chances = unrest.add_scalar(AT_REST * unrest.mean() + 1e-9);
    // A large mesh can afford a larger probe.
    let chances = &chances * ((clusters.len() / 12).clamp(usual, 4 * usual) as f64 / chances.sum());

    let mut weights = vec![0.0; layout.mixes.len()];
    let mut due = 0.5;
    for (cluster, chance) in clusters.iter().zip(chances.iter().map(|chance| chance.min(1.0))) {
        due += chance;
        if due >= 1.0 {
            due -= 1.0;
            cluster.iter().for_each(|&vertex| weights[vertex as usize] = 1.0 / chance as f32);
        }
    }
    weights
}

/// About the bits that it takes to say how a vertex's miss by prediction changes over these frames.
fn unrest<const C: usize>(scope: Scope, layout: &Layout, frames: &[usize], vertex: u32) -> f64 {
    let Some(row) = layout.rows.get(layout.mixes[vertex as usize].own as usize) else { return 0.0 };
    let neighbours = row.neighbours.map(|neighbour| layout.vertices[neighbour as usize] as usize);
    // The reads are scattered, so they all start before the first is needed.
    for &frame in frames {
        neighbours.iter().for_each(|&other| prefetch(&scope.frames.values[frame][other * C]));
    }
    let mut before = None;
    let mut change = 0.0;
    for &frame in frames {
        let samples = scope.frames.values[frame].as_chunks::<C>().0;
        let (own, mut miss) = (samples[vertex as usize], [0.0; C]);
        for (other, weight) in neighbours.into_iter().zip(row.weights) {
            miss = lanes(|c| miss[c] + f64::from(weight) * f64::from(samples[other][c] - own[c]));
        }
        change +=
            before.replace(miss).map_or(0.0, |before: [f64; C]| (0..C).map(|c| (miss[c] - before[c]).abs()).sum());
    }
    (1.0 + change / (frames.len() << WEIGHT_BITS) as f64 / scope.precision.tolerance).log2()
}
