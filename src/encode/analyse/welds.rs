//! Stage 1: welds, found by comparing the source's bits.

use std::sync::Arc;

use rayon::prelude::*;

use crate::backend::cpu::Frames;
use crate::math::spread;
use crate::scene::by_channels;

/// Vertices scanned together, frame after frame.
const BATCH: usize = 1024;
/// Frames that are hashed to find candidates for welds.
const GLANCES: usize = 3;

/// For each vertex, the first one with the same trajectory. Zeros of either sign count as equal.
pub fn find(frames: Frames) -> Vec<u32> {
    let mut welds: Vec<u32> = (0..frames.shape.vertices as u32).collect();
    let (all, mut left) = (Vec::from_iter(frames.values), welds.clone());
    // A few frames tell nearly all vertices apart. Those that they do not are hashed in full, as often as it takes.
    for round in 0.. {
        let pairs =
            alike(&if round == 0 { spread(&all, GLANCES) } else { all.clone() }, frames.shape.channels, &left, round);
        let are_same = pairs.par_chunks(BATCH).flat_map_iter(|pairs| compare(frames, pairs)).collect::<Vec<_>>();
        left.clear();
        for ([vertex, first], is_same) in pairs.into_iter().zip(are_same) {
            if is_same { welds[vertex as usize] = first } else { left.push(vertex) }
        }
        if left.is_empty() {
            break;
        }
    }
    welds
}

/// Each of some vertices, given ascending, that has the hash of an earlier one, with the first such.
fn alike(frames: &[&Arc<[f32]>], channels: usize, vertices: &[u32], seed: u64) -> Vec<[u32; 2]> {
    let mut hashes = vec![seed; vertices.len()];
    hashes.par_chunks_mut(BATCH).zip(vertices.par_chunks(BATCH)).for_each(|(hashes, vertices)| {
        let stir = |hash: u64, value: &f32| {
            (hash.rotate_left(29) ^ u64::from((value + 0.0).to_bits())).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        by_channels!(channels, C => {
            for frame in frames.iter().map(|frame| frame.as_chunks::<C>().0) {
                for (hash, &vertex) in hashes.iter_mut().zip(vertices) {
                    *hash = frame[vertex as usize].iter().fold(*hash, stir);
                }
            }
        });
    });
    let bits = (4 * vertices.len()).next_power_of_two().ilog2().max(1);
    let (mut firsts, mut pairs) = (vec![u32::MAX; 1 << bits], Vec::new());
    for (index, &hash) in hashes.iter().enumerate() {
        let mut slot = (hash >> (64 - bits)) as usize;
        while hashes.get(firsts[slot] as usize).is_some_and(|&other| other != hash) {
            slot = (slot + 1) % (1 << bits);
        }
        match vertices.get(firsts[slot] as usize) {
            Some(&first) => pairs.push([vertices[index], first]),
            None => firsts[slot] = index as u32,
        }
    }
    pairs
}

/// Whether each pair has one trajectory.
fn compare(frames: Frames, pairs: &[[u32; 2]]) -> Vec<bool> {
    let mut are_same = vec![true; pairs.len()];
    by_channels!(frames.shape.channels, C => {
        for frame in frames.values.iter().map(|frame| frame.as_chunks::<C>().0) {
            for (is_same, &[a, b]) in are_same.iter_mut().zip(pairs) {
                *is_same &= frame[a as usize] == frame[b as usize];
            }
        }
    });
    are_same
}
