//! The search for samples beyond the bound.

use rayon::prelude::*;

use super::Frames;
use crate::backend::{Bound, ERROR_LIMIT};
use crate::coding::basis::Model;
use crate::coding::corrections::Correction;
use crate::coding::layout::{Layout, Mix};
use crate::coding::reconstruct::{mix, trajectories};
use crate::coding::samples::TILE;
use crate::math::simd;
use crate::scene::{MAX_CHANNELS, by_channels};

pub fn correct(
    frames: Frames,
    layout: &Layout,
    models: &[Model],
    coefficients: &[i32],
    bound: Bound,
) -> Vec<Correction> {
    search(frames, layout, &trajectories(layout, models, coefficients, frames.shape.pitch()), bound)
}

/// The corrections that the trajectories of the blocks' rows need. Bodies need none.
pub fn search(frames: Frames, layout: &Layout, trajectories: &[i32], bound: Bound) -> Vec<Correction> {
    let tiles = layout.mixes.par_chunks(TILE).enumerate();
    tiles.flat_map_iter(|(index, mixes)| search_tile(frames, index * TILE, mixes, trajectories, bound)).collect()
}

simd! {
    fn search_tile(frames: Frames, first: usize, mixes: &[Mix], trajectories: &[i32], bound: Bound) -> Vec<Correction> {
        let (pitch, scale, mut found) = (frames.shape.pitch(), bound.grid.scale(), Vec::new());
        let mut lines = vec![0; mixes.len() * pitch];
        let in_block = |rows: &Mix| (rows.own as usize) < trajectories.len() / pitch;
        let searched: Vec<bool> = mixes.iter().map(in_block).collect();
        for (&rows, line) in mixes.iter().zip(lines.chunks_mut(pitch)).filter(|(rows, _)| in_block(rows)) {
            mix(rows, trajectories, line);
        }
        by_channels!(frames.shape.channels, C => {
            for (frame, source) in frames.values.iter().enumerate() {
                for (place, source) in source.as_chunks::<C>().0[first..][..mixes.len()].iter().enumerate() {
                    let (decoded, mut error) = (&lines[place * pitch + frame * C..][..C], [0; MAX_CHANNELS]);
                    for c in 0..C {
                        error[c] = ((source[c] * scale).round_ties_even() as i32).wrapping_sub(decoded[c]);
                    }
                    if is_beyond(error, bound) && searched[place] {
                        let offset = offset(error, bound);
                        found.push(Correction { vertex: (first + place) as u32, frame: frame as u32, offset });
                    }
                }
            }
        });
        found.sort_unstable_by_key(|correction| (correction.vertex, correction.frame));
        found
    }
}

#[inline(always)]
fn is_beyond(error: [i32; MAX_CHANNELS], bound: Bound) -> bool {
    error.iter().map(|e| (*e).clamp(-ERROR_LIMIT, ERROR_LIMIT).pow(2)).sum::<i32>() > bound.radius.pow(2)
}

/// Moves along as few axes as will do, the worst first.
fn offset(mut error: [i32; MAX_CHANNELS], bound: Bound) -> [i32; MAX_CHANNELS] {
    let (mut offset, quantum) = ([0; MAX_CHANNELS], bound.grid.quantum as u32);
    for _ in 0..MAX_CHANNELS {
        if is_beyond(error, bound) {
            let worst = (0..MAX_CHANNELS).rev().max_by_key(|&c| error[c].unsigned_abs()).unwrap_or(0);
            let quanta = ((error[worst].unsigned_abs() + quantum / 2) / quantum) as i32 * error[worst].signum();
            offset[worst] += quanta;
            error[worst] = error[worst].wrapping_sub(quanta.wrapping_mul(bound.grid.quantum));
        }
    }
    offset
}
