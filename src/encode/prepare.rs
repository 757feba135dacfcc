//! Stage 1: welds and holds, found by comparing the source's bits; and what a lossless segment needs of them.

use std::sync::Arc;

use rayon::prelude::*;

use super::outliers::is_far;
use crate::backend::cpu::Frames;
use crate::coding::blend::Cuts;
use crate::coding::holds::{Hold, anchor};
use crate::coding::lossless;
use crate::coding::samples::Shape;
use crate::math::spread;
use crate::scene::by_channels;

/// Vertices scanned together, frame after frame.
const BATCH: usize = 1024;

/// For each vertex, the first one with the same trajectory. Zeros of either sign count as equal.
pub fn welds(frames: Frames) -> Vec<u32> {
    let vertices = frames.shape.vertices;
    let mut keys: Vec<(u64, u32)> = (0..vertices as u32).map(|vertex| (0, vertex)).collect();
    keys.par_chunks_mut(BATCH).enumerate().for_each(|(batch, keys)| {
        by_channels!(frames.shape.channels, C => {
            for frame in frames.values {
                for ((hash, _), values) in keys.iter_mut().zip(&frame.as_chunks::<C>().0[batch * BATCH..]) {
                    let stir = |hash: u64, value: &f32| {
                        (hash.rotate_left(29) ^ u64::from((value + 0.0).to_bits())).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    };
                    *hash = values.iter().fold(*hash, stir);
                }
            }
        });
    });
    keys.par_sort_unstable();
    let same = |a: u32, b: u32| (0..frames.shape.frames).all(|frame| frames.get(a, frame) == frames.get(b, frame));
    let (mut welds, mut distinct) = (vec![0; vertices], Vec::new());
    for run in keys.chunk_by(|a, b| a.0 == b.0) {
        distinct.clear();
        for &(_, vertex) in run {
            let weld = distinct.iter().copied().find(|&earlier| same(earlier, vertex));
            distinct.extend(weld.is_none().then_some(vertex));
            welds[vertex as usize] = weld.unwrap_or(vertex);
        }
    }
    welds
}

/// Every run of equal frames, by vertex and then by frame.
pub fn holds(frames: Frames) -> Vec<Hold> {
    let of_batch = |start: usize| {
        let mut found: Vec<Vec<Hold>> = vec![Vec::new(); BATCH.min(frames.shape.vertices - start)];
        by_channels!(frames.shape.channels, C => {
            for (first, pair) in frames.values.windows(2).enumerate() {
                let [before, after] = [0, 1].map(|side| &pair[side].as_chunks::<C>().0[start..]);
                for (place, ((holds, before), after)) in found.iter_mut().zip(before).zip(after).enumerate() {
                    if before == after {
                        match holds.last_mut().filter(|hold| hold.last == first) {
                            Some(hold) => hold.last += 1,
                            None => holds.push(Hold { vertex: start + place, first, last: first + 1 }),
                        }
                    }
                }
            }
        });
        found.into_iter().flatten()
    };
    (0..frames.shape.vertices).into_par_iter().step_by(BATCH).flat_map_iter(of_batch).collect()
}

/// The frames with each hold across a cut moved to its anchor, where a lossy neighbour will have it.
/// One that is far out stays, since such a neighbour has it as an escape.
pub fn anchored(frames: Frames, cuts: Cuts, tolerance: f64) -> Vec<Arc<[f32]>> {
    let (mut values, channels) = (frames.values.to_vec(), frames.shape.channels);
    if cuts != Cuts::default() {
        for hold in holds(frames).iter().filter(|hold| hold.is_anchored(cuts, frames.shape.frames)) {
            let source = frames.get(hold.vertex as u32, hold.first);
            let value = if is_far(source, tolerance) { source.to_vec() } else { anchor(source, tolerance).0 };
            for frame in &mut values[hold.first..=hold.last] {
                Arc::make_mut(frame)[hold.vertex * channels..][..channels].copy_from_slice(&value);
            }
        }
    }
    values
}

/// About what these frames would take without loss, from a few runs of their vertices.
pub fn lossless_bytes(frames: Frames) -> f64 {
    const RUNS: usize = 8;
    const RUN: usize = 8;
    let Frames { values, shape } = frames;
    let sample = |frame: &Arc<[f32]>| spread(&Vec::from_iter(frame.chunks(RUN * shape.channels)), RUNS).concat().into();
    let sample: Vec<Arc<[f32]>> = values.iter().map(sample).collect();
    let vertices = sample[0].len() / shape.channels;
    lossless::write(&sample, Shape { vertices, ..shape }).len() as f64 * shape.vertices as f64 / vertices as f64
}
