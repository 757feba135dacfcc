//! One run of frames, coded level by level. Each row is predicted from what a decoder has of its neighbours.

#![expect(
    clippy::needless_range_loop,
    reason = "a loop of a fixed count is unrolled, and its vectors stay in registers"
)]

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::fit::ARMS;
use super::folded::{Folded, Series};
use super::geometry::{Vector, axes, directions};
use super::stencil::{Gradients, HARMLESS_SHIFT, Stencil};
use super::{Cloth, Strip, row_step};
use crate::coding::layout::{Layout, Row, WEIGHT_BITS};
use crate::math::intrinsics::prefetch;
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::{Floats, Ints, LANES, Lanes};
use crate::math::{Point, lanes, simd};

const ROWS_PER_TASK: usize = 256;
/// A row is one long chain of operations. So each step goes through this many rows, whose chains then overlap.
const BATCH: usize = 4;

/// What the runs of a segment share.
pub struct ClosedLoop<'a> {
    layout: &'a Layout,
    stencils: Arc<Vec<Stencil>>,
    full_step: i32,
    boost: i32,
}

impl<'a> ClosedLoop<'a> {
    /// The layout has one block, and `points` are those of its pose.
    pub fn new(cloth: &Cloth, layout: &'a Layout, points: &[Point]) -> Self {
        Self { layout, stencils: cloth.stencils(layout, points), full_step: cloth.whole_step(), boost: cloth.boost }
    }

    /// Fills the paths of the first so many rows, in a run of so many frames. Their symbols start `stride` apart.
    pub fn restore(&self, frames: usize, symbols: &[i32], stride: usize, paths: &mut [Strip]) {
        self.code(frames, 0, Symbols::Given(symbols), stride, paths);
    }

    /// The reverse, from the `first` row on: replaces the source's paths by those that a decoder will get.
    ///
    /// `rounding` is the eighths of a step that are added to an amplitude before it is cut towards zero.
    pub fn quantise(
        &self,
        frames: usize,
        first: usize,
        rounding: i32,
        symbols: &mut [i32],
        stride: usize,
        paths: &mut [Strip],
    ) {
        let symbols = Symbols::Wanted { out: symbols, rounding: rounding as f32 / 8.0 };
        self.code(frames, first, symbols, stride, paths);
    }

    fn code(&self, frames: usize, first: usize, mut symbols: Symbols, stride: usize, paths: &mut [Strip]) {
        let strips = Strip::count(frames);
        let zeros = [Strip::zeroed(); 2];
        symbols.split_off(first * stride);
        for level in &self.layout.blocks[0].levels {
            let rows = level.start.max(first)..level.end.min(paths.len() / strips);
            if rows.is_empty() {
                continue;
            }
            let (earlier, own) = paths[..rows.end * strips].split_at_mut(rows.start * strips);
            // The first level has no neighbours, and reads zeros in their place.
            let earlier = if level.start == 0 { &zeros } else { &*earlier };
            let level = Level { shared: self, frames, cosines: Folded::of(frames), stride, earlier };
            let mut tasks = Vec::new();
            for (start, paths) in rows.step_by(ROWS_PER_TASK).zip(own.chunks_mut(ROWS_PER_TASK * strips)) {
                let count = paths.len() / strips;
                tasks.push((start..start + count, symbols.split_off(count * stride), paths));
            }
            tasks.into_par_iter().for_each(|(rows, symbols, paths)| code_rows(&level, rows, symbols, paths));
        }
    }
}

/// A decoder's symbols, or room for an encoder's.
enum Symbols<'a> {
    Given(&'a [i32]),
    Wanted { out: &'a mut [i32], rounding: f32 },
}

impl Symbols<'_> {
    #[inline(always)]
    fn left(&self) -> &[i32] {
        match self {
            Self::Given(all) => all,
            Self::Wanted { out, .. } => out,
        }
    }

    /// Takes the next so many, or all that are left.
    #[inline(always)]
    fn split_off(&mut self, count: usize) -> Self {
        match self {
            Self::Given(all) => {
                // Reading on into the rows that follow is harmless, and spares a copy.
                let own = *all;
                *all = all.get(count..).unwrap_or_default();
                Self::Given(own)
            }
            Self::Wanted { out, rounding } => {
                let count = count.min(out.len());
                Self::Wanted { out: out.split_off_mut(..count).unwrap_or_default(), rounding: *rounding }
            }
        }
    }
}

struct Level<'a> {
    shared: &'a ClosedLoop<'a>,
    frames: usize,
    cosines: &'a Folded,
    stride: usize,
    earlier: &'a [Strip],
}

simd! {
    fn code_rows(simd, level: &Level, rows: Range<usize>, symbols: Symbols, paths: &mut [Strip]) {
        match Strip::count(level.frames) {
            1 => level.code_rows::<_, 1>(simd, rows, symbols, paths.as_chunks_mut().0),
            _ => level.code_rows::<_, 2>(simd, rows, symbols, paths.as_chunks_mut().0),
        }
    }
}

impl Level<'_> {
    #[inline(always)]
    fn code_rows<S: Simd, const STRIPS: usize>(
        &self,
        simd: S,
        rows: Range<usize>,
        mut symbols: Symbols,
        paths: &mut [[Strip; STRIPS]],
    ) {
        let earlier = self.earlier.as_chunks::<STRIPS>().0;
        let stencils = &self.shared.stencils[rows.clone()];
        let rows = &self.shared.layout.rows[rows];
        let mut batch = [Work::new(simd); BATCH];
        for first in (0..rows.len()).step_by(BATCH) {
            let batch = &mut batch[..BATCH.min(rows.len() - first)];
            let mut around = [Neighbours::new(earlier, &rows[first], &stencils[first]); BATCH];
            for place in 1..batch.len() {
                around[place] = Neighbours::new(earlier, &rows[first + place], &stencils[first + place]);
            }

            for (place, work) in batch.iter_mut().enumerate() {
                // A row's neighbours lie all over the earlier levels, so the processor cannot foresee where they start.
                if let Some(ahead) = rows.get(first + place + BATCH) {
                    for other in ahead.neighbours {
                        prefetch(&earlier[other as usize][0].0[0]);
                    }
                    prefetch(&paths[first + place + BATCH]);
                    prefetch(&symbols.left()[(place + BATCH) * self.stride..][..3 * self.frames]);
                }
                work.step = row_step(self.shared.full_step, self.shared.boost, &rows[first + place]);
                work.gradients = stencils[first + place].weights();
            }
            for (place, work) in batch.iter_mut().enumerate() {
                around[place].predict(simd, work);
            }
            for work in batch.iter_mut() {
                for strip in 0..STRIPS {
                    work.tangents[strip] = directions(work.tangents[strip]);
                }
            }
            for work in batch.iter_mut() {
                for strip in 0..STRIPS {
                    work.axes[strip] = axes(work.tangents[strip]);
                }
            }

            let mut symbols = symbols.split_off(batch.len() * self.stride);
            let paths = &mut paths[first..][..batch.len()];
            self.code_axis(0, batch, &mut symbols, paths);
            // The slack follows from the position after the move along the normal, and has no part along that.
            for (place, work) in batch.iter_mut().enumerate() {
                around[place].find_slack(simd, work);
            }
            self.code_axis(1, batch, &mut symbols, paths);
            self.code_axis(2, batch, &mut symbols, paths);

            for (path, work) in paths.iter_mut().zip(batch) {
                for strip in 0..STRIPS {
                    let [x, y, z] = work.positions[strip].0;
                    path[strip] = Strip([*x, *y, *z]);
                }
            }
        }
    }

    /// Moves the rows of a batch along one of their axes. An encoder's `paths` are the source's.
    #[inline(always)]
    fn code_axis<S: Simd, const STRIPS: usize>(
        &self,
        axis: usize,
        batch: &mut [Work<S, STRIPS>],
        symbols: &mut Symbols,
        paths: &[[Strip; STRIPS]],
    ) {
        let simd = batch[0].positions[0].0[0].token();
        let start = |place: usize| place * self.stride + axis * self.frames;
        match symbols {
            Symbols::Given(given) => {
                for (place, work) in batch.iter_mut().enumerate() {
                    match given[start(place)..].as_chunks().0.first_chunk() {
                        Some::<&[Lanes; STRIPS]>(whole) => work.symbols[..STRIPS].copy_from_slice(whole),
                        None => work.symbols = padded(&given[start(place)..]),
                    }
                }
            }
            Symbols::Wanted { out, rounding } => {
                let mut wanted = [[[0.0; LANES]; 2]; BATCH];
                for (place, work) in batch.iter().enumerate() {
                    for strip in 0..STRIPS {
                        let miss = load(simd, &paths[place][strip]) - work.positions[strip];
                        let slack: Floats<S> = work.slacks[strip][axis].to_float();
                        wanted[place][strip] = *(work.axes[strip][axis].amount_of(miss) - slack);
                    }
                }
                for (place, work) in batch.iter_mut().enumerate() {
                    work.symbols = self.cosines.quantise::<S, STRIPS>(simd, &wanted[place], work.step, *rounding);
                    store_first::<S, STRIPS>(simd, &work.symbols, self.frames, &mut out[start(place)..]);
                }
            }
        }
        for work in batch.iter_mut() {
            self.cosines.synthesise::<S, STRIPS>(simd, &work.symbols, work.step, &mut work.amounts);
        }
        for work in batch {
            for strip in 0..STRIPS {
                let amount = work.slacks[strip][axis] + Ints::simd_from(simd, work.amounts[strip]);
                work.positions[strip] = work.positions[strip] + work.axes[strip][axis].times(amount);
            }
        }
    }
}

/// What the steps of one row hand on to each other, strip by strip.
#[derive(Clone, Copy)]
struct Work<S: Simd, const STRIPS: usize> {
    step: i32,
    gradients: Gradients,
    positions: [Vector<S>; STRIPS],
    /// Two tangents, and then their [`directions`].
    tangents: [[Vector<S>; 2]; STRIPS],
    axes: [[Vector<S>; 3]; STRIPS],
    /// The move along each axis that takes no symbols.
    slacks: [[Ints<S>; 3]; STRIPS],
    /// Those of the latest axis, and the move that they stand for.
    symbols: Series,
    amounts: Series,
}

impl<S: Simd, const STRIPS: usize> Work<S, STRIPS> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let zero = Vector::splat(simd, [0; 3]);
        Self {
            step: 0,
            gradients: [[0; 2]; ARMS],
            positions: [zero; STRIPS],
            tangents: [[zero; 2]; STRIPS],
            axes: [[zero; 3]; STRIPS],
            slacks: [zero.0; STRIPS],
            symbols: Series::default(),
            amounts: Series::default(),
        }
    }
}

/// Copies so many symbols. A copy of varying length would be a call, so whole registers go wherever they fit.
#[inline(always)]
fn store_first<S: Simd, const STRIPS: usize>(simd: S, symbols: &Series, count: usize, out: &mut [i32]) {
    let Some(whole) = out.as_chunks_mut::<LANES>().0.first_chunk_mut::<STRIPS>() else {
        return out[..count].copy_from_slice(&symbols.as_flattened()[..count]);
    };
    for strip in 0..STRIPS {
        let is_own = Ints::from_fn(simd, |lane| (strip * LANES + lane) as i32).simd_lt(count as i32);
        whole[strip] = *is_own.select(Ints::simd_from(simd, symbols[strip]), Ints::simd_from(simd, whole[strip]));
    }
}

/// The last symbols of all, which are too few for whole registers, followed by zeros.
#[cold]
fn padded(symbols: &[i32]) -> Series {
    let mut whole = Series::default();
    whole.as_flattened_mut()[..symbols.len()].copy_from_slice(symbols);
    whole
}

#[inline(always)]
fn load<S: Simd>(simd: S, Strip([x, y, z]): &Strip) -> Vector<S> {
    Vector([(*x).simd_into(simd), (*y).simd_into(simd), (*z).simd_into(simd)])
}

/// What places one row.
#[derive(Clone, Copy)]
struct Neighbours<'a, const STRIPS: usize> {
    paths: [&'a [Strip; STRIPS]; NEIGHBOURS],
    row: &'a Row,
    stencil: &'a Stencil,
}

impl<'a, const STRIPS: usize> Neighbours<'a, STRIPS> {
    #[inline(always)]
    fn new(earlier: &'a [[Strip; STRIPS]], row: &'a Row, stencil: &'a Stencil) -> Self {
        Self { paths: lanes(|neighbour| &earlier[row.neighbours[neighbour] as usize]), row, stencil }
    }

    /// Predicts the position, and two tangents of any length.
    ///
    /// Each set of weights here sums to 0. So the sums are those of offsets from the nearest neighbour, and fit 32
    /// bits even though their terms wrap.
    #[inline(always)]
    fn predict<S: Simd>(&self, simd: S, work: &mut Work<S, STRIPS>) {
        // Only the coarsest rows lose bits, so the others get code without the shifts.
        match self.stencil.position_shift {
            0 => self.predict_with(simd, work, 0),
            shift => self.predict_with(simd, work, shift.into()),
        }
    }

    #[inline(always)]
    fn predict_with<S: Simd>(&self, simd: S, work: &mut Work<S, STRIPS>, shift: u32) {
        // One channel's sums at a time are all that the registers hold.
        for line in 0..3 * STRIPS {
            let (strip, channel) = (line / 3, line % 3);
            let position = |neighbour: usize| Ints::simd_from(simd, self.paths[neighbour][strip].0[channel]);
            let mut sum = Ints::splat(simd, 1 << WEIGHT_BITS >> 1 >> shift);
            let mut tangents = [Ints::splat(simd, 0); 2];
            for i in 0..ARMS {
                let position = position(i) >> shift;
                sum += position * self.row.weights[i].wrapping_sub(i32::from(i == 0) << WEIGHT_BITS);
                tangents[0] += position * work.gradients[i][0];
                tangents[1] += position * work.gradients[i][1];
            }
            for i in ARMS..NEIGHBOURS {
                sum += (position(i) >> shift) * self.row.weights[i];
            }
            work.positions[strip].0[channel] = position(0) + (sum >> (WEIGHT_BITS - shift));
            work.tangents[strip][0].0[channel] = tangents[0];
            work.tangents[strip][1].0[channel] = tangents[1];
        }
    }

    /// Finds the move along the two tangents that brings the distances to the neighbours most of the way back to rest.
    #[inline(always)]
    fn find_slack<S: Simd>(&self, simd: S, work: &mut Work<S, STRIPS>) {
        match u32::from(self.stencil.arm_shift) {
            ..=HARMLESS_SHIFT => self.find_slack_with::<S, false>(simd, work),
            _ => self.find_slack_with::<S, true>(simd, work),
        }
    }

    /// Where the bits that an arm loses matter, their first-order term is `PUT_BACK` into its square.
    #[inline(always)]
    fn find_slack_with<S: Simd, const PUT_BACK: bool>(&self, simd: S, work: &mut Work<S, STRIPS>) {
        let Stencil { biases, arm_shift, square_shift, slack_shift, .. } = *self.stencil;
        let [arm_shift, square_shift, slack_shift] = [arm_shift, square_shift, slack_shift].map(u32::from);
        for strip in 0..STRIPS {
            let position = work.positions[strip];
            let mut sums = [-Ints::splat(simd, biases[0]), -Ints::splat(simd, biases[1])];
            for i in 0..ARMS {
                let arm = load(simd, &self.paths[i][strip]) - position;
                let high = arm >> arm_shift;
                let mut square = high.dot(high);
                if PUT_BACK {
                    square += high.dot(arm & ((1 << arm_shift) - 1)) >> (arm_shift - 1);
                }
                sums[0] += (square >> square_shift) * work.gradients[i][0];
                sums[1] += (square >> square_shift) * work.gradients[i][1];
            }
            work.slacks[strip][1] = sums[0] >> slack_shift;
            work.slacks[strip][2] = sums[1] >> slack_shift;
        }
    }
}
