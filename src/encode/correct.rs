//! Stage 7: the search for samples beyond the bound. It runs on what the segment's bytes decode to.

use fearless_simd::prelude::*;

use super::precision::Bound;
use crate::backend::cpu::Frames;
use crate::coding::corrections::{self, Correction, Offset};
use crate::coding::holds::Hold;
use crate::coding::layout::Layout;
use crate::coding::reconstruct::Motion;
use crate::coding::samples::{PART, Plane, Samples};
use crate::format::cuts::Cuts;
use crate::math::lanes::{Floats, Ints, LANES, Lanes, round};
use crate::math::{lanes, simd};
use crate::scene::{MAX_CHANNELS, by_channels};

/// Errors are clamped to this before they are squared. It exceeds every [`Bound::radius`].
const ERROR_LIMIT: i32 = 1 << 12;

/// The samples that later sections will overwrite.
pub struct Overwritten<'a> {
    pub welds: &'a [u32],
    pub holds: &'a [Hold],
    pub cuts: Cuts,
}

/// The corrected samples, and their corrections. Without a bound there are none.
pub fn correct(
    frames: Frames,
    motion: &Motion,
    layout: &Layout,
    bound: Option<Bound>,
    overwritten: &Overwritten,
) -> (Samples, Vec<Correction>) {
    let (samples, found) = motion.samples(layout, 0..frames.shape.frames, |first, decoded| {
        let mut found = bound.map_or(Vec::new(), |bound| by_vertex(&search(frames, first, decoded, bound)));
        overwritten.remove(&mut found, frames.shape.frames);
        corrections::apply(&found, 0, frames.shape.channels, motion.grid.quantum, decoded);
        found
    });
    (samples, found.concat())
}

simd! {
    /// The corrections of one part, frame by frame.
    fn search(simd, frames: Frames, first: usize, decoded: &[Plane], bound: Bound) -> Vec<Correction> {
        let (scale, count, mut found) = (bound.grid.scale(), PART.min(frames.shape.vertices - first), Vec::new());
        by_channels!(frames.shape.channels, C => {
            let (mut wanted, mut errors) = ([[0.0; PART]; C], [[0; PART]; C]);
            for ((frame, source), decoded) in (0..).zip(frames.values).zip(decoded.as_chunks::<C>().0) {
                for (place, sample) in (0..PART).zip(&source.as_chunks::<C>().0[first..]) {
                    (0..C).for_each(|c| wanted[c][place] = sample[c] * scale);
                }
                let mut beyond = 0u128;
                for group in 0..PART / LANES {
                    let mut square = Ints::splat(simd, 0);
                    for c in 0..C {
                        let (wanted, decoded): (Lanes<f32>, Lanes) = (wanted[c].as_chunks().0[group], decoded[c].as_chunks().0[group]);
                        let error = round::<_, _, Ints<_>>(Floats::simd_from(simd, wanted)) - Ints::simd_from(simd, decoded);
                        let clamped = error.max(-ERROR_LIMIT).min(ERROR_LIMIT);
                        (errors[c].as_chunks_mut().0[group], square) = (*error, square + clamped * clamped);
                    }
                    beyond |= u128::from(square.simd_gt(bound.radius.pow(2)).to_bitmask()) << (group * LANES);
                }
                beyond &= u128::MAX >> (u128::BITS as usize - count);
                while beyond != 0 {
                    let place = beyond.trailing_zeros() as usize % PART;
                    let offset = offset::<C>(lanes(|c| errors[c][place]), bound);
                    found.push(Correction { vertex: (first + place) as u32, frame, offset });
                    beyond &= beyond - 1;
                }
            }
        });
        found
    }
}

#[inline(always)]
fn is_beyond<const C: usize>(error: &[i32; C], bound: Bound) -> bool {
    (0..C).fold(0, |sum, c| sum + error[c].clamp(-ERROR_LIMIT, ERROR_LIMIT).pow(2)) > bound.radius.pow(2)
}

/// Moves along as few axes as will do, the worst first.
#[inline(always)]
fn offset<const C: usize>(mut error: [i32; C], bound: Bound) -> Offset {
    let (mut offset, quantum) = ([0; MAX_CHANNELS], bound.grid.quantum as u32);
    for _ in 0..C {
        let size = |c: usize| u64::from(error[c].unsigned_abs()) << 2 | c as u64;
        let worst = (0..C).fold(0, |worst, c| worst.max(size(c)));
        let quanta = (((worst >> 2) as u32 + quantum / 2) / quantum) as i32;
        let moves: [i32; C] = lanes(|c| i32::from(size(c) == worst) * quanta * (error[c] >> 31 | 1));
        error = lanes(|c| error[c].wrapping_sub(moves[c].wrapping_mul(bound.grid.quantum)));
        (0..C).for_each(|c| offset[c] += moves[c]);
        if !is_beyond(&error, bound) {
            break;
        }
    }
    offset
}

/// Sorts one part's corrections by counting, which keeps each vertex's frames in order.
fn by_vertex(found: &[Correction]) -> Vec<Correction> {
    let (mut places, mut sorted) = ([0; PART + 1], found.to_vec());
    found.iter().for_each(|correction| places[correction.vertex as usize % PART + 1] += 1);
    (0..PART).for_each(|vertex| places[vertex + 1] += places[vertex]);
    for correction in found {
        let place = &mut places[correction.vertex as usize % PART];
        (sorted[*place], *place) = (*correction, *place + 1);
    }
    sorted
}

impl Overwritten<'_> {
    fn remove(&self, corrections: &mut Vec<Correction>, frames: usize) {
        let Some(first) = corrections.first() else { return };
        let mut holds = self.holds[self.holds.partition_point(|hold| hold.vertex < first.vertex)..].iter().peekable();
        corrections.retain(|&Correction { vertex, frame, .. }| {
            while holds.next_if(|hold| (hold.vertex, hold.last.into()) < (vertex, frame)).is_some() {}
            let hold = holds.peek().filter(|hold| hold.vertex == vertex && u32::from(hold.first) <= frame);
            let is_held = hold.is_some_and(|hold| u32::from(hold.first) < frame || hold.is_anchored(self.cuts, frames));
            self.welds[vertex as usize] == vertex && !is_held
        });
    }
}
