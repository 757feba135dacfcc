//! The pass over a segment's decoded samples: each part is corrected and measured while it is in the cache.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::overwritten::Overwritten;
use crate::backend::Bound;
use crate::backend::cpu::Frames;
use crate::backend::cpu::correct::{by_vertex, correct_frame, planar};
use crate::coding::corrections::Correction;
use crate::coding::holds::Hold;
use crate::coding::layout::Layout;
use crate::coding::patches::Sample;
use crate::coding::reconstruct::Motion;
use crate::coding::samples::{PART, Plane, Samples};
use crate::math::lanes::{Floats, Ints, LANES};
use crate::math::{lanes, simd};
use crate::metrics::{Deviation, distance};
use crate::scene::by_channels;

/// A squared error in `f32` is well within this share of the true one, so none below it can be the worst.
const NEAR_WORST: f32 = 1.0 - 1e-5;

/// A bit for each vertex of a part.
type Mask = u128;
const _: () = assert!(Mask::BITS as usize == PART);

pub struct Scan<'a> {
    pub source: Frames<'a>,
    pub times: &'a [f64],
    pub bound: Bound,
    /// Whether samples beyond the bound are corrected.
    pub corrects: bool,
    pub overwritten: &'a Overwritten,
    /// For each vertex, how many have its samples: 0 for a duplicate, whose error is that of its weld.
    pub copies: &'a [f32],
    /// The frames to measure. Their held samples are left out, since those have no value yet.
    pub measured: Range<usize>,
}

#[derive(Default)]
pub struct Found {
    /// By vertex, then by frame.
    pub corrections: Vec<Correction>,
    /// The first sample of each hold.
    pub firsts: Vec<Sample>,
    pub deviation: Deviation,
}

/// See [`Scan::copies`]. It is padded to whole parts.
pub fn copies(welds: &[u32]) -> Vec<f32> {
    let mut copies = vec![0.0; welds.len().next_multiple_of(PART)];
    welds.iter().for_each(|&weld| copies[weld as usize] += 1.0);
    copies
}

impl Scan<'_> {
    /// Also gives the corrected samples of some runs of frames.
    pub fn run(&self, motion: &Motion, layout: &Layout, kept: &[Range<usize>]) -> (Found, Vec<Samples>) {
        let (samples, parts) = motion.scan(layout, kept, |first, planes| scan_part(self, first, planes));
        let mut all = Found::default();
        all.corrections.reserve_exact(parts.iter().map(|part| part.corrections.len()).sum());
        for part in parts {
            all.corrections.extend(part.corrections);
            all.firsts.extend(part.firsts);
            all.deviation = all.deviation.merge(part.deviation);
        }
        (all, samples)
    }

    /// For each frame, the vertices from the `first` on that are in a hold, counted from its frame `start`.
    fn held(&self, first: usize, holds: &[Hold], start: impl Fn(&Hold) -> usize) -> Vec<Mask> {
        let mut masks = vec![0; self.source.shape.frames + 1];
        for hold in holds {
            let bit: Mask = 1 << (hold.vertex as usize - first);
            masks[start(hold)] ^= bit;
            masks[usize::from(hold.last) + 1] ^= bit;
        }
        (1..masks.len()).for_each(|frame| masks[frame] ^= masks[frame - 1]);
        masks
    }

    /// The worst of some of a part's vertices in one frame, measured as a user would.
    fn exact_worst(&self, first: usize, frame: usize, decoded: &[Plane], candidates: Mask) -> Deviation {
        let mut worst = Deviation::default();
        for place in (0..PART).filter(|place| candidates >> place & 1 == 1) {
            let found = sample(decoded, place, self.bound.grid.unit());
            let error = distance(self.source.get((first + place) as u32, frame), &found[..decoded.len()]);
            worst = worst.worse(error, self.times[frame], first + place);
        }
        worst
    }
}

/// One vertex of one frame's planes, as a decoder gives it.
fn sample(planes: &[Plane], place: usize, unit: f32) -> Sample {
    lanes(|channel| planes.get(channel).map_or(0.0, |plane| plane[place] as f32 * unit))
}

simd! {
    fn scan_part(simd, scan: &Scan, first: usize, planes: &mut [Plane]) -> Found {
        let Scan { source, bound, overwritten, .. } = *scan;
        let copies = &scan.copies[first..first + PART];
        let present = (0..PART).fold(0, |mask, place| mask | Mask::from(copies[place] > 0.0) << place);
        let holds = overwritten.holds_of(first, first + PART);
        let held = scan.held(first, holds, |hold| hold.first.into());
        let uncorrected = scan.held(first, holds, |hold| overwritten.first_overwritten(hold));

        let mut corrections = Vec::new();
        let mut worst = Deviation::default();
        let mut near_worst = 0.0;
        let mut squared_error = 0.0;
        let mut samples = 0;
        // What each vertex counts for. That changes only where a hold starts or ends.
        let mut counted: Mask = 0;
        let mut weights = [0.0; PART];
        let mut total_weight = 0;
        by_channels!(source.shape.channels, C => {
            let mut wanted = [[0.0; PART]; C];
            for (frame, decoded) in planes.as_chunks_mut::<C>().0.iter_mut().enumerate() {
                planar(source, first, frame, bound.grid.scale(), &mut wanted);
                if scan.corrects {
                    let open = present & !uncorrected[frame];
                    correct_frame(simd, &wanted, decoded, bound, open, [first, frame], &mut corrections);
                }
                if !scan.measured.contains(&frame) {
                    continue;
                }
                if counted != present & !held[frame] {
                    counted = present & !held[frame];
                    weights = lanes(|place| if counted >> place & 1 == 1 { copies[place] } else { 0.0 });
                    total_weight = weights.iter().sum::<f32>() as u64;
                }

                let mut squares = [0.0; PART];
                let (sum, highest) = squared_errors(simd, &wanted, decoded, &weights, &mut squares);
                squared_error += f64::from(sum);
                samples += total_weight;
                if highest >= near_worst && counted != 0 {
                    near_worst = f32::max(near_worst, NEAR_WORST * highest);
                    let mut candidates = 0;
                    for (group, squares) in squares.as_chunks::<LANES>().0.iter().enumerate() {
                        let near = Floats::simd_from(simd, *squares).simd_ge(near_worst);
                        candidates |= Mask::from(near.to_bitmask()) << (group * LANES);
                    }
                    worst = worst.merge(scan.exact_worst(first, frame, decoded, candidates & counted));
                }
            }
        });

        let channels = source.shape.channels;
        let unit = bound.grid.unit();
        let first_sample = |hold: &Hold| {
            sample(&planes[usize::from(hold.first) * channels..][..channels], hold.vertex as usize - first, unit)
        };
        Found {
            corrections: by_vertex(&corrections),
            firsts: holds.iter().map(first_sample).collect(),
            deviation: worst.with_total(samples, squared_error * f64::from(unit).powi(2)),
        }
    }
}

/// Fills in a part's squared errors in one frame, on the grid. Gives their weighted sum, and the highest with a weight.
#[inline(always)]
fn squared_errors<S: Simd, const C: usize>(
    simd: S,
    wanted: &[[f32; PART]; C],
    decoded: &[Plane; C],
    weights: &[f32; PART],
    squares: &mut [f32; PART],
) -> (f32, f32) {
    let zero = Floats::splat(simd, 0.0);
    let mut sum = zero;
    let mut highest = zero;
    for group in 0..PART / LANES {
        let mut square = zero;
        for channel in 0..C {
            let found: Floats<S> = Ints::simd_from(simd, decoded[channel].as_chunks::<LANES>().0[group]).to_float();
            let error = Floats::simd_from(simd, wanted[channel].as_chunks::<LANES>().0[group]) - found;
            square += error * error;
        }
        let weight = Floats::simd_from(simd, weights.as_chunks::<LANES>().0[group]);
        squares.as_chunks_mut().0[group] = *square;
        sum += square * weight;
        highest = highest.max(square * weight.min(1.0));
    }
    (sum.iter().sum(), highest.reduce_max())
}
