//! Trajectories, gathered out of frames.

use fearless_simd::f32x4;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::Frames;
use crate::math::intrinsics::prefetch;
use crate::math::lanes::{Floats, LANES, Lanes, scatter_rows};
use crate::math::{lanes, simd};
use crate::scene::by_channels;

/// Vertices that one task takes.
const TASK: usize = 16 * LANES;
/// Rows for fewer than one vertex in so many are sorted, and more are put in their places.
const SPARSE: usize = 8;

simd! {
    /// The trajectories of some vertices, one to a lane, less the mean and scaled.
    ///
    /// Each frame lies elsewhere, so the processor cannot foresee the reads. Those of the `next` vertices start meanwhile.
    pub fn gather(
        simd, frames: Frames, scale: f32, vertices: &Lanes<u32>, next: &[u32], mean: &[f32], out: &mut [Lanes<f32>],
    ) {
        by_channels!(frames.shape.channels, C => {
            let starts: Lanes<usize> = lanes(|lane| vertices[lane] as usize * C);
            let are_consecutive = (1..LANES).all(|lane| starts[lane] == starts[0] + lane * C);
            // Four values are read from each sample on, which would run past the last of a frame.
            let end = starts.iter().fold(0, |end, start| end.max(start + 4));
            let (ahead, count) = one_to_a_line(next, C);
            let means = mean.as_chunks::<C>().0;
            for ((frame, mean), out) in frames.values.iter().zip(means).zip(out.as_chunks_mut::<C>().0) {
                for &place in &ahead[..count] {
                    prefetch(&frame[place]);
                }
                if are_consecutive {
                    let samples = &frame[starts[0]..][..LANES * C];
                    for channel in 0..C {
                        let values = Floats::simd_from(simd, lanes(|lane| samples[lane * C + channel]));
                        out[channel] = *(values * scale - mean[channel] * scale);
                    }
                    continue;
                }
                let Some(frame) = frame.get(..end) else {
                    *out = lanes(|c| lanes(|lane| frame[starts[lane] + c] * scale - mean[c] * scale));
                    continue;
                };
                for (quarter, starts) in starts.as_chunks::<4>().0.iter().enumerate() {
                    let [a, b, c, d] = lanes(|i| f32x4::from_slice(simd, &frame[starts[i]..starts[i] + 4]));
                    let (early, late) = (a.interleave(c), b.interleave(d));
                    let ((x, y), (z, w)) = (early.0.interleave(late.0), early.1.interleave(late.1));
                    for channel in 0..C {
                        out[channel].as_chunks_mut().0[quarter] = *([x, y, z, w][channel] * scale - mean[channel] * scale);
                    }
                }
            }
        });
    }
}

/// Where up to [`LANES`] vertices lie in a frame, as about one place for each line of the cache, and how many those are.
fn one_to_a_line(vertices: &[u32], channels: usize) -> (Lanes<usize>, usize) {
    const LINE: usize = 64 / size_of::<f32>();
    if let [first, .., last] = *vertices
        && last.wrapping_sub(first) as usize == LANES - 1
    {
        return (
            lanes(|line| (first as usize * channels + line * LINE + LINE - 1).min(last as usize * channels)),
            channels,
        );
    }
    let mut places = [0; LANES];
    let mut count = 0;
    for (index, &vertex) in vertices.iter().enumerate() {
        let place = vertex as usize * channels + channels - 1;
        let is_last = index + 1 == vertices.len();
        // A place is left out while the one after it still lies within a line of the last that was taken.
        let following = if is_last { usize::MAX } else { vertices[index + 1] as usize * channels + channels - 1 };
        if count == 0 || following.abs_diff(places[count - 1]) > LINE {
            places[count] = place;
            count += 1;
        }
    }
    (places, count)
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
    let mut rows = by_vertex(vertices.iter().copied().zip(out.chunks_mut(stride)), frames.shape.vertices);
    let zeros = |count: usize| vec![[0.0; LANES]; count];
    let buffers = || (zeros(frames.shape.dimensions()), Vec::new(), zeros(stride));
    rows.par_chunks_mut(TASK).for_each_init(buffers, |(trajectories, spare, made), rows| {
        let vertices: [u32; TASK] = lanes(|place| rows[place.min(rows.len() - 1)].0);
        let groups = &vertices.as_chunks::<LANES>().0[..rows.len().div_ceil(LANES)];
        for (group, rows) in rows.chunks_mut(LANES).enumerate() {
            let next = groups.get(group + 1).map_or(&[][..], |next| next);
            gather(frames, scale, &groups[group], next, mean, trajectories);
            columns(trajectories, spare, made);
            let mut places: Lanes<&mut [i32]> = Default::default();
            let count = rows.len();
            places.iter_mut().zip(rows).for_each(|(place, (_, row))| *place = bytemuck::cast_slice_mut(row));
            scatter_rows(bytemuck::cast_slice(made), &mut places[..count]);
        }
    });
}

/// Rows in the order of their vertices, in which each line of a frame is fetched once.
fn by_vertex<'a>(
    rows: impl ExactSizeIterator<Item = (u32, &'a mut [f32])>,
    vertices: usize,
) -> Vec<(u32, &'a mut [f32])> {
    if SPARSE * rows.len() < vertices {
        let mut rows = Vec::from_iter(rows);
        rows.sort_unstable_by_key(|row| row.0);
        return rows;
    }
    let mut places: Vec<(u32, &mut [f32])> = std::iter::repeat_with(Default::default).take(vertices).collect();
    for row in rows {
        match &mut places[row.0 as usize] {
            place @ (_, []) => *place = row,
            _ => places.push(row),
        }
    }
    places.retain(|(_, row)| !row.is_empty());
    places
}
