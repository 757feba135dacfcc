//! How much each edge changes in length.

use rayon::prelude::*;

use super::Frames;
use crate::backend::Stretches;
use crate::scene::by_channels;

const BATCH: usize = 1024;

/// See [`Loaded::stretch`](crate::backend::Loaded::stretch).
pub fn stretch(frames: Frames, scale: f32, edges: &[[u32; 2]]) -> Stretches {
    let of_batch = |edges: &[[u32; 2]]| {
        let mut ranges = vec![(f32::MAX, 0.0f32); edges.len()];
        by_channels!(frames.shape.channels, C => {
            for frame in frames.values.iter().map(|frame| frame.as_chunks::<C>().0) {
                for ((shortest, longest), edge) in ranges.iter_mut().zip(edges) {
                    let a = frame[edge[0] as usize];
                    let b = frame[edge[1] as usize];
                    let squared: f32 = (0..C).map(|c| (a[c] * scale - b[c] * scale).powi(2)).sum();
                    // `min` and `max` would also look for NaN.
                    *shortest = if squared < *shortest { squared } else { *shortest };
                    *longest = if squared > *longest { squared } else { *longest };
                }
            }
        });
        ranges.into_iter().map(|(shortest, longest)| longest.sqrt() - shortest.sqrt())
    };
    let stretches: Vec<f32> = edges.par_chunks(BATCH).flat_map_iter(of_batch).collect();

    let mut greatest = vec![0.0f32; frames.shape.vertices];
    for (edge, &stretch) in edges.iter().zip(&stretches) {
        edge.iter().for_each(|&vertex| greatest[vertex as usize] = greatest[vertex as usize].max(stretch));
    }
    let total: f64 = stretches.into_iter().map(f64::from).sum();
    Stretches { greatest, mean: total / edges.len().max(1) as f64 }
}
