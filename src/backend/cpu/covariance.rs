//! Sums of outer products of trajectories. They are taken in `f64`, which holds every eigenvalue that matters.

use nalgebra::DVector;
use rayon::prelude::*;

use super::Frames;
use crate::backend::Moments;
use crate::math::product::{Panel, Scatter, WIDTH};
use crate::math::{lanes, simd, spread};
use crate::scene::by_channels;

/// The most partial sums per block, and the fewest vertices that are worth one.
const PARTS: usize = 16;
const PART: usize = 2 * BATCH;
/// Vertices that are added at a time, so that a panel stays in the fastest cache.
const BATCH: usize = 96;
/// The vertices whose mean the products are taken about.
const CENTRE_VERTICES: usize = 8;

/// See [`Loaded::moments`](crate::backend::Loaded::moments).
pub fn moments(frames: Frames, scale: f32, clouds: &[Vec<u32>]) -> Vec<Moments> {
    let of_cloud = |vertices: &Vec<u32>| {
        // Any centre near the mean keeps the sums small. Their own total then says how far off it was.
        let centre = mean(frames, &spread(vertices, CENTRE_VERTICES));
        // A long trajectory makes a partial sum as dear as many vertices.
        let part = vertices.len().div_ceil(PARTS).max(PART).max(frames.shape.dimensions());
        let (offset, scatter) = sum(frames, scale, vertices, &centre, part).about_mean();
        let centre = DVector::from_iterator(centre.len(), centre.iter().map(|&value| f64::from(value * scale)));
        Moments { rows: vertices.len(), scatter, mean: centre + offset }
    };
    clouds.par_iter().map(of_cloud).collect()
}

/// The mean trajectory, in the source's units.
fn mean(frames: Frames, vertices: &[u32]) -> Vec<f32> {
    by_channels!(frames.shape.channels, C => {
        let of_frame = |frame: &[[f32; C]]| {
            let add = |sum: [f64; C], &vertex: &u32| lanes(|c| sum[c] + f64::from(frame[vertex as usize][c]));
            vertices.iter().fold([0.0; C], add).map(|sum| (sum / vertices.len() as f64) as f32)
        };
        frames.values.iter().flat_map(|frame| of_frame(frame.as_chunks().0)).collect()
    })
}

/// Halves the vertices down to a `part`, whatever the number of threads.
fn sum(frames: Frames, scale: f32, vertices: &[u32], mean: &[f32], part: usize) -> Scatter {
    if vertices.len() >= 2 * part {
        let (low, high) = vertices.split_at(vertices.len() / 2);
        let (low, high) = rayon::join(|| sum(frames, scale, low, mean, part), || sum(frames, scale, high, mean, part));
        return low.merge(high);
    }
    let (size, mut panels) = (frames.shape.dimensions(), Vec::new());
    let mut scatter = Scatter::new(size);
    for batch in vertices.chunks(BATCH) {
        panels.resize(size.div_ceil(WIDTH) * batch.len(), [0.0; WIDTH]);
        gather(frames, scale, batch, mean, &mut panels);
        scatter.add(&panels);
    }
    scatter
}

simd! {
    /// Places past the last frame repeat it, and are never read.
    fn gather(frames: Frames, scale: f32, vertices: &[u32], mean: &[f32], panels: &mut Panel) {
        by_channels!(frames.shape.channels, C => {
            for (index, panel) in panels.chunks_mut(vertices.len()).enumerate() {
                let frame = |place: usize| (index * WIDTH / C + place).min(frames.shape.frames - 1);
                let own: [&[[f32; C]]; WIDTH / C] = lanes(|place| frames.values[frame(place)].as_chunks().0);
                let mean: [f64; WIDTH] = lanes(|i| mean[frame(i / C) * C + i % C].into());
                for (row, &vertex) in panel.iter_mut().zip(vertices) {
                    let values: [[f32; C]; WIDTH / C] = lanes(|place| own[place][vertex as usize]);
                    *row = lanes(|i| (f64::from(values[i / C][i % C]) - mean[i]) * f64::from(scale));
                }
            }
        });
    }
}
