//! One run of frames, coded level by level. Each row is predicted from what a decoder has of its neighbours.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::cosines::Cosines;
use super::fit::ARMS;
use super::geometry::{Vector, axes};
use super::stencil::{HARMLESS_SHIFT, Stencil};
use super::{Cloth, Strip, row_step};
use crate::coding::layout::{Layout, Row, WEIGHT_BITS};
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::{Floats, Ints, LANES, Lanes, prefetch};
use crate::math::{Point, lanes, simd};

const ROWS_PER_TASK: usize = 256;
/// A row's neighbours lie all over the earlier levels. They are fetched so many rows ahead, and its own memory too.
const ROWS_AHEAD: usize = 3;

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
            let level = Level { shared: self, frames, cosines: Cosines::of(frames), stride, earlier };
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
    cosines: &'a Cosines,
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
        for (index, (row, stencil)) in rows.iter().zip(stencils).enumerate() {
            if let Some(ahead) = rows.get(index + ROWS_AHEAD) {
                for other in ahead.neighbours {
                    prefetch(&earlier[other as usize]);
                }
                prefetch(&paths[index + ROWS_AHEAD]);
                prefetch(&symbols.left()[ROWS_AHEAD * self.stride..][..3 * self.frames]);
            }
            let others = lanes(|i| &earlier[row.neighbours[i] as usize]);
            let around = Neighbours { paths: others, gradients: stencil.weights(), row, stencil };
            self.code_row(simd, &around, symbols.split_off(self.stride), &mut paths[index]);
        }
    }

    /// Each step goes through all strips before the next does, so that their long chains of operations overlap.
    #[inline(always)]
    fn code_row<S: Simd, const STRIPS: usize>(
        &self,
        simd: S,
        around: &Neighbours<STRIPS>,
        mut symbols: Symbols,
        path: &mut [Strip; STRIPS],
    ) {
        let zero = Vector::splat(simd, [0; 3]);
        let mut positions = [zero; STRIPS];
        let mut tangents = [[zero; 2]; STRIPS];
        for strip in 0..STRIPS {
            (positions[strip], tangents[strip]) = around.predict(simd, strip);
        }
        let mut all_axes = [[zero; 3]; STRIPS];
        for strip in 0..STRIPS {
            all_axes[strip] = axes(tangents[strip]);
        }

        let step = row_step(self.shared.full_step, self.shared.boost, around.row);
        let mut slacks = [zero.0; STRIPS];
        let mut room = [[0; LANES]; STRIPS];
        for axis in 0..3 {
            // The slack follows from the position after the move along the normal, and has no part along that.
            if axis == 1 {
                for strip in 0..STRIPS {
                    [slacks[strip][1], slacks[strip][2]] = around.slack(simd, strip, positions[strip]);
                }
            }
            let own = axis * self.frames..(axis + 1) * self.frames;
            let line = match &mut symbols {
                Symbols::Given(given) => match given[own.start..].as_chunks().0.first_chunk() {
                    Some(whole) => whole,
                    None => pad(&given[own.start..], &mut room),
                },
                Symbols::Wanted { out, rounding } => {
                    let mut wanted = [[0.0; LANES]; STRIPS];
                    for strip in 0..STRIPS {
                        let amount = all_axes[strip][axis].amount_of(load(simd, &path[strip]) - positions[strip]);
                        wanted[strip] = *(amount - slacks[strip][axis].to_float::<Floats<S>>());
                    }
                    room = self.cosines.quantise(simd, &wanted.as_flattened()[..self.frames], step, *rounding);
                    out[own].copy_from_slice(&room.as_flattened()[..self.frames]);
                    &room
                }
            };
            let amounts = self.cosines.synthesise(simd, line, step);
            for strip in 0..STRIPS {
                positions[strip] = positions[strip] + all_axes[strip][axis].times(slacks[strip][axis] + amounts[strip]);
            }
        }
        for strip in 0..STRIPS {
            let [x, y, z] = positions[strip].0;
            path[strip] = Strip([*x, *y, *z]);
        }
    }
}

/// The last symbols of all, which are too few for whole registers, followed by zeros.
#[cold]
fn pad<'a, const STRIPS: usize>(symbols: &[i32], room: &'a mut [Lanes; STRIPS]) -> &'a [Lanes; STRIPS] {
    *room = [[0; LANES]; STRIPS];
    room.as_flattened_mut()[..symbols.len()].copy_from_slice(symbols);
    room
}

#[inline(always)]
fn load<S: Simd>(simd: S, Strip([x, y, z]): &Strip) -> Vector<S> {
    Vector([(*x).simd_into(simd), (*y).simd_into(simd), (*z).simd_into(simd)])
}

/// The squared length of an arm that has lost so many bits. Where they matter, their first-order term is put back.
#[inline(always)]
fn square<S: Simd>(arm: Vector<S>, shift: u32) -> Ints<S> {
    let high = arm >> shift;
    if shift <= HARMLESS_SHIFT {
        return high.dot(high);
    }
    high.dot(high) + (high.dot(arm & ((1 << shift) - 1)) >> (shift - 1))
}

/// What places one row.
struct Neighbours<'a, const STRIPS: usize> {
    paths: [&'a [Strip; STRIPS]; NEIGHBOURS],
    gradients: [[i32; 2]; ARMS],
    row: &'a Row,
    stencil: &'a Stencil,
}

impl<const STRIPS: usize> Neighbours<'_, STRIPS> {
    /// The predicted position, and two tangents of any length.
    ///
    /// Each set of weights here sums to 0. So the sums are those of offsets from the nearest neighbour, and fit 32
    /// bits even though their terms wrap.
    #[inline(always)]
    fn predict<S: Simd>(&self, simd: S, strip: usize) -> (Vector<S>, [Vector<S>; 2]) {
        let shift = u32::from(self.stencil.position_shift);
        let mut sum = Vector::splat(simd, [1 << WEIGHT_BITS >> 1 >> shift; 3]);
        let mut tangents = [Vector::splat(simd, [0; 3]); 2];
        for i in 0..ARMS {
            let position = load(simd, &self.paths[i][strip]) >> shift;
            sum = sum + position * self.row.weights[i].wrapping_sub(i32::from(i == 0) << WEIGHT_BITS);
            tangents = [tangents[0] + position * self.gradients[i][0], tangents[1] + position * self.gradients[i][1]];
        }
        for i in ARMS..NEIGHBOURS {
            sum = sum + (load(simd, &self.paths[i][strip]) >> shift) * self.row.weights[i];
        }
        (load(simd, &self.paths[0][strip]) + (sum >> (WEIGHT_BITS - shift)), tangents)
    }

    /// The move along the two tangents that brings the distances to the neighbours most of the way back to rest.
    #[inline(always)]
    fn slack<S: Simd>(&self, simd: S, strip: usize, position: Vector<S>) -> [Ints<S>; 2] {
        let Stencil { biases, arm_shift, square_shift, slack_shift, .. } = *self.stencil;
        let mut sums = [-Ints::splat(simd, biases[0]), -Ints::splat(simd, biases[1])];
        for (path, [first, second]) in self.paths.iter().zip(self.gradients) {
            let square = square(load(simd, &path[strip]) - position, arm_shift.into()) >> u32::from(square_shift);
            sums = [sums[0] + square * first, sums[1] + square * second];
        }
        [sums[0] >> u32::from(slack_shift), sums[1] >> u32::from(slack_shift)]
    }
}
