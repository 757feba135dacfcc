//! Trajectories, gathered out of frames.

use fearless_simd::f32x4;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::Frames;
use crate::math::lanes::{LANES, Lanes, scatter_rows};
use crate::math::{lanes, simd};
use crate::scene::by_channels;

/// Vertices that one task takes.
const TASK: usize = 8 * LANES;

simd! {
    /// The trajectories of some vertices, one to a lane, less the mean and scaled.
    pub fn gather(simd, frames: Frames, scale: f32, vertices: &Lanes<u32>, mean: &[f32], out: &mut [Lanes<f32>]) {
        by_channels!(frames.shape.channels, C => {
            let starts: Lanes<usize> = lanes(|lane| vertices[lane] as usize * C);
            // Four values are read from each sample on, which would run past the last of a frame.
            let end = starts.iter().fold(0, |end, start| end.max(start + 4));
            for ((frame, mean), out) in frames.values.iter().zip(mean.as_chunks::<C>().0).zip(out.as_chunks_mut::<C>().0) {
                let Some(frame) = frame.get(..end) else {
                    *out = lanes(|c| lanes(|lane| frame[starts[lane] + c] * scale - mean[c] * scale));
                    continue;
                };
                for (quarter, starts) in starts.as_chunks::<4>().0.iter().enumerate() {
                    let [a, b, c, d] = lanes(|i| f32x4::from_slice(simd, &frame[starts[i]..starts[i] + 4]));
                    let (early, late) = (a.interleave(c), b.interleave(d));
                    let ((x, y), (z, w)) = (early.0.interleave(late.0), early.1.interleave(late.1));
                    for ((out, values), mean) in out.iter_mut().zip([x, y, z, w]).zip(mean) {
                        out.as_chunks_mut().0[quarter] = *(values * scale - mean * scale);
                    }
                }
            }
        });
    }
}

/// Fills a row of `out` for each vertex. `columns` makes their values from what [`gather`] gives, and may use its
/// second argument as it likes.
pub fn rows(
    frames: Frames,
    scale: f32,
    (vertices, mean): (&[u32], &[f32]),
    out: &mut [f32],
    columns: impl Fn(&[Lanes<f32>], &mut Vec<Lanes<f32>>, &mut [Lanes<f32>]) + Sync,
) {
    let Some(stride) = out.len().checked_div(vertices.len()) else { return };
    // In the order of the vertices, each line of a frame is fetched once. A layout's levels are sorted already.
    let mut rows: Vec<(u32, &mut [f32])> = vertices.iter().copied().zip(out.chunks_mut(stride)).collect();
    rows.par_sort_by_key(|row| row.0);
    let zeros = |count: usize| vec![[0.0; LANES]; count];
    let buffers = || (zeros(frames.shape.dimensions()), Vec::new(), zeros(stride));
    rows.par_chunks_mut(TASK).for_each_init(buffers, |(trajectories, spare, made), rows| {
        for rows in rows.chunks_mut(LANES) {
            gather(frames, scale, &lanes(|lane| rows[lane.min(rows.len() - 1)].0), mean, trajectories);
            columns(trajectories, spare, made);
            let mut places: Lanes<&mut [i32]> = Default::default();
            let count = rows.len();
            places.iter_mut().zip(rows).for_each(|(place, (_, row))| *place = bytemuck::cast_slice_mut(row));
            scatter_rows(bytemuck::cast_slice(made), &mut places[..count]);
        }
    });
}
