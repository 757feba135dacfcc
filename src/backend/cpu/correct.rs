//! Stage 7: the search for samples beyond the bound, in exact integers.

use fearless_simd::prelude::*;

use super::Frames;
use crate::backend::{Bound, Corrected};
use crate::coding::corrections::{Correction, Offset};
use crate::coding::layout::Layout;
use crate::coding::reconstruct::Motion;
use crate::coding::samples::{PART, Plane};
use crate::math::intrinsics::prefetch;
use crate::math::lanes::{Floats, Ints, LANES, round};
use crate::math::{lanes, simd};
use crate::scene::{MAX_CHANNELS, by_channels};

/// Errors are clamped to this before they are squared. It exceeds every [`Bound::radius`].
pub const ERROR_LIMIT: i32 = 1 << 12;
/// The source is fetched this many frames ahead.
const AHEAD: usize = 2;

/// See [`Quantised::correct`](crate::backend::Quantised::correct).
pub fn correct(frames: Frames, motion: &Motion, layout: &Layout, bound: Bound, taps: &[[u32; 2]]) -> Corrected {
    let channels = frames.shape.channels;
    let (_, parts) = motion.scan(layout, &[], |first, planes| {
        let place = |vertex: usize| taps.partition_point(|tap| (tap[0] as usize) < vertex);
        let tap = |&[vertex, frame]: &[u32; 2]| {
            let own = &planes[frame as usize * channels..][..channels];
            lanes(|channel| own.get(channel).map_or(0, |plane| plane[vertex as usize - first]))
        };
        let tapped: Vec<_> = taps[place(first)..place(first + PART)].iter().map(tap).collect();
        (by_vertex(&correct_part(frames, first, planes, bound)), tapped)
    });
    let (corrections, taps): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    Corrected { corrections: corrections.concat(), taps: taps.concat() }
}

simd! {
    /// The corrections of one part, frame by frame.
    fn correct_part(simd, frames: Frames, first: usize, planes: &mut [Plane], bound: Bound) -> Vec<Correction> {
        let present = u128::MAX >> (PART - PART.min(frames.shape.vertices - first));
        let mut found = Vec::new();
        by_channels!(frames.shape.channels, C => {
            let mut wanted = [[0.0; PART]; C];
            for (frame, decoded) in planes.as_chunks_mut::<C>().0.iter_mut().enumerate() {
                planar(frames, first, frame, bound.grid.scale(), &mut wanted);
                correct_frame(simd, &wanted, decoded, bound, present, [first, frame], &mut found);
            }
        });
        found
    }
}

/// Copies one frame of the part that starts at a vertex, scaled and channel by channel.
#[inline(always)]
pub fn planar<const C: usize>(frames: Frames, first: usize, frame: usize, scale: f32, out: &mut [[f32; PART]; C]) {
    // Each frame lies elsewhere, so the processor cannot foresee the next.
    if let Some(later) = frames.values.get(frame + AHEAD) {
        prefetch(&later[first * C..later.len().min((first + PART) * C)]);
    }
    for (place, sample) in (0..PART).zip(&frames.values[frame].as_chunks::<C>().0[first..]) {
        (0..C).for_each(|channel| out[channel][place] = sample[channel] * scale);
    }
}

/// Corrects one frame of a part where `open` has a vertex's bit, and appends those corrections.
#[inline(always)]
pub fn correct_frame<S: Simd, const C: usize>(
    simd: S,
    wanted: &[[f32; PART]; C],
    decoded: &mut [Plane; C],
    bound: Bound,
    open: u128,
    [first, frame]: [usize; 2],
    found: &mut Vec<Correction>,
) {
    let mut errors = [[0; PART]; C];
    let mut beyond = 0u128;
    for group in 0..PART / LANES {
        let mut square = Ints::splat(simd, 0);
        for channel in 0..C {
            let wanted = round::<_, _, Ints<_>>(Floats::simd_from(simd, wanted[channel].as_chunks::<LANES>().0[group]));
            let error = wanted - Ints::simd_from(simd, decoded[channel].as_chunks::<LANES>().0[group]);
            let clamped = error.max(-ERROR_LIMIT).min(ERROR_LIMIT);
            errors[channel].as_chunks_mut().0[group] = *error;
            square += clamped * clamped;
        }
        beyond |= u128::from(square.simd_gt(bound.radius.pow(2)).to_bitmask()) << (group * LANES);
    }

    beyond &= open;
    while beyond != 0 {
        let place = beyond.trailing_zeros() as usize % PART;
        let offset = offset::<C>(lanes(|channel| errors[channel][place]), bound);
        for (plane, quanta) in decoded.iter_mut().zip(offset) {
            plane[place] = plane[place].wrapping_add(quanta.wrapping_mul(bound.grid.quantum));
        }
        found.push(Correction { vertex: (first + place) as u32, frame: frame as u32, offset });
        beyond &= beyond - 1;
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
pub fn by_vertex(found: &[Correction]) -> Vec<Correction> {
    let (mut places, mut sorted) = ([0; PART + 1], found.to_vec());
    found.iter().for_each(|correction| places[correction.vertex as usize % PART + 1] += 1);
    (0..PART).for_each(|vertex| places[vertex + 1] += places[vertex]);
    for correction in found {
        let place = &mut places[correction.vertex as usize % PART];
        (sorted[*place], *place) = (*correction, *place + 1);
    }
    sorted
}
