//! Trajectories, gathered out of frames.

use nalgebra::DMatrix;

use super::Frames;
use crate::scene::by_channels;

/// Vertices per gather, so that their trajectories stay in cache.
pub const BATCH: usize = 256;

/// The trajectories of some vertices, less the mean and scaled, one to a column below `margin` rows of zeros.
pub fn gather(frames: Frames, scale: f32, vertices: &[u32], mean: &[f32], margin: usize) -> DMatrix<f32> {
    let height = margin + frames.shape.dimensions();
    let mut out = vec![0.0; height * vertices.len()];
    by_channels!(frames.shape.channels, C => {
        for (index, (frame, mean)) in frames.values.iter().zip(mean.as_chunks::<C>().0).enumerate() {
            let frame = frame.as_chunks::<C>().0;
            for (column, &vertex) in out.chunks_exact_mut(height).zip(vertices) {
                let centred: [f32; C] = std::array::from_fn(|c| frame[vertex as usize][c] * scale - mean[c] * scale);
                column[margin + index * C..][..C].copy_from_slice(&centred);
            }
        }
    });
    DMatrix::from_vec(height, vertices.len(), out)
}
