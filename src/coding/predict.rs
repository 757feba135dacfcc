//! Prediction of each row's coefficients from rows of earlier levels, in a closed loop.
//!
//! A *symbol* is what prediction leaves, in whole steps. `shaders/predict.wgsl` must give the same bits.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::layout::{Layout, Row, WEIGHT_BITS};
use super::learn::{FREE, Input, Learner, Rows};
use super::samples::stride;
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::{Ints, LANES, Lanes, load_register, store_register, to_columns, to_rows, width};
use crate::math::{lanes, simd};

/// The full step, in coefficient units.
pub const STEP: i32 = 8;
/// The finest step that a boost can give.
pub const FINEST_STEP: i32 = 2;

/// A boost is below this.
pub const BOOSTS: usize = 16;

/// Coefficients that one task codes, roughly.
const TASK: usize = 1 << 13;

/// How one block's coefficients are predicted and quantised.
#[derive(Clone, Debug)]
pub struct Predictor {
    pub components: usize,
    /// How many of the first components may pass an `i16`.
    pub wide: usize,
    /// How many of the first the weights learn from: a multiple of [`LANES`], or all.
    pub learned: usize,
    /// One per component, padded to [`LANES`].
    pub rules: Vec<Rule>,
    /// Eighths of a step that the encoder adds to an error before it rounds towards zero.
    pub rounding: i32,
}

/// A component's boost, and whether it is predicted at all: noise is smaller without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Rule(pub i32);

impl Rule {
    pub fn new(boost: i32, predicted: bool) -> Self {
        Self(2 * boost + i32::from(predicted))
    }
}

/// A row's step. It is finer where many rows inherit the error, by as much as the component's boost says.
#[inline(always)]
pub fn step(influence: i32, boost: i32) -> i32 {
    (STEP - ((influence * boost + 8) >> 4)).max(FINEST_STEP)
}

/// Replaces target coefficients by those that a decoder will get, and returns their symbols.
pub fn quantise(layout: &Layout, predictors: &[Predictor], targets: &mut [i32]) -> Vec<i32> {
    let mut symbols = vec![0; targets.len()];
    run(layout, predictors, targets, &mut symbols);
    symbols
}

/// Replaces symbols by the coefficients that they stand for.
pub fn restore(layout: &Layout, predictors: &[Predictor], symbols: &mut [i32]) {
    run(layout, predictors, symbols, &mut []);
}

/// Splits off the next so many symbols. A decoder has none.
fn next<'a>(symbols: &mut &'a mut [i32], count: usize) -> &'a mut [i32] {
    symbols.split_off_mut(..count).unwrap_or_default()
}

fn run(layout: &Layout, predictors: &[Predictor], values: &mut [i32], mut symbols: &mut [i32]) {
    let stride = stride(predictors.iter().map(|predictor| predictor.components));
    let (zeros, task) = (vec![0; stride], (TASK / stride).next_multiple_of(LANES));
    let symbols: Vec<_> = layout.blocks.iter().map(|block| next(&mut symbols, block.rows.len() * stride)).collect();
    let blocks = (&layout.blocks, predictors, layout.split(values, stride), symbols);
    blocks.into_par_iter().for_each(|(block, predictor, values, mut symbols)| {
        for range in &block.levels {
            let (earlier, later) = values.split_at_mut(range.start * stride);
            // The first level has no neighbours, and reads zeros in their place.
            let level = Level { predictor, earlier: if range.start == 0 { &zeros } else { earlier }, stride };
            let tasks =
                layout.rows[block.rows.clone()][range.clone()].chunks(task).zip(later.chunks_mut(task * stride));
            let tasks: Vec<_> =
                tasks.map(|(rows, values)| (rows, values, next(&mut symbols, rows.len() * stride))).collect();
            tasks.into_par_iter().for_each(|(rows, values, symbols)| code_rows(&level, rows, values, symbols));
        }
    });
}

struct Level<'a> {
    predictor: &'a Predictor,
    earlier: &'a [i32],
    stride: usize,
}

simd! {
    fn code_rows(simd, level: &Level, rows: &[Row], values: &mut [i32], symbols: &mut [i32]) {
        if symbols.is_empty() { level.code::<_, false>(simd, rows, values, symbols) } else { level.code::<_, true>(simd, rows, values, symbols) }
    }
}

impl Level<'_> {
    #[inline(always)]
    fn code<S: Simd, const QUANTISES: bool>(&self, simd: S, rows: &[Row], values: &mut [i32], mut symbols: &mut [i32]) {
        let (stride, learned) = (self.stride, self.predictor.learned.next_multiple_of(LANES));
        let mut columns = vec![[0; LANES]; (NEIGHBOURS + 2) * learned];
        for (rows, values) in rows.chunks(LANES).zip(values.chunks_mut(LANES * stride)) {
            let (values, mut symbols) = (&mut values[..rows.len() * stride], next(&mut symbols, rows.len() * stride));
            let learnt = if learned > 0 {
                Some(self.learn::<S, QUANTISES>(simd, rows, &mut columns, values, symbols))
            } else {
                None
            };
            for (lane, (row, values)) in rows.iter().zip(values.chunks_mut(stride)).enumerate() {
                let weights = learnt.as_ref().map_or(row.weights, |learnt| lanes(|i| learnt[i][lane % LANES]));
                self.finish::<S, QUANTISES>(simd, row, weights, values, next(&mut symbols, stride));
            }
        }
    }

    /// Codes the learned components of some rows, side by side, and gives their weights.
    #[inline(always)]
    fn learn<S: Simd, const QUANTISES: bool>(
        &self,
        simd: S,
        rows: &[Row],
        columns: &mut [Lanes],
        values: &mut [i32],
        symbols: &mut [i32],
    ) -> [Lanes; NEIGHBOURS] {
        let length = columns.len() / (NEIGHBOURS + 2);
        let (neighbours, rest) = columns.split_at_mut(NEIGHBOURS * length);
        let (own, found) = rest.split_at_mut(length);
        let (others, mut weights, influences) = side_by_side(rows);
        for (others, columns) in others.iter().zip(neighbours.chunks_mut(length)) {
            to_columns(&lanes(|lane| &self.earlier[others[lane] as u32 as usize * self.stride..]), columns);
        }
        to_columns(&lanes(|lane| &values[lane.min(rows.len() - 1) * self.stride..]), own);
        // Coarse levels have too few rows for more than one register.
        for register in 0..rows.len().div_ceil(width::<S>()) {
            let part = |all: &Lanes| load_register(simd, all, register % (LANES / width::<S>()));
            let mut learner = Learner::<S>::new(&lanes(|i| part(&weights[i])));
            for (component, &Rule(rule)) in self.predictor.rules[..self.predictor.learned].iter().enumerate() {
                let input = Input::new(&lanes(|i| part(&neighbours[i * length + component])));
                let predicted = learner.predict(&input);
                let about = [Rows::<S>::splat(simd, rule), Rows::<S>::splat(simd, component as i32)];
                let (symbols, coefficients) =
                    self.settle::<S, QUANTISES>(part(&own[component]), predicted, part(&influences), about);
                store_register::<S>(symbols, &mut found[component], register);
                store_register::<S>(coefficients, &mut own[component], register);
                learner.update(&input, coefficients - predicted);
            }
            for free in 0..FREE {
                store_register::<S>(learner.weight(free), &mut weights[free + 1], register);
            }
        }
        to_rows(own, values, self.stride);
        to_rows(found, symbols, self.stride);
        weights
    }

    /// Codes a row's other components, with fixed weights.
    #[inline(always)]
    fn finish<S: Simd, const QUANTISES: bool>(
        &self,
        simd: S,
        row: &Row,
        mut weights: [i32; NEIGHBOURS],
        values: &mut [i32],
        symbols: &mut [i32],
    ) {
        let Predictor { learned, components, rules, .. } = self.predictor;
        // The sum is taken about the nearest neighbour, so that it stays within 32 bits.
        weights[0] = weights[1..].iter().fold(0i32, |sum, &weight| sum.wrapping_sub(weight));
        let strips = components.div_ceil(LANES);
        let earlier = self.earlier.as_chunks::<LANES>().0;
        let starts: [usize; NEIGHBOURS] = lanes(|i| row.neighbours[i] as usize * (self.stride / LANES));
        let values = &mut values.as_chunks_mut::<LANES>().0[..strips];
        let rules = &bytemuck::cast_slice::<_, Lanes>(rules)[..strips];
        let influence = Rows::<S>::splat(simd, row.influence);
        for strip in learned.div_ceil(LANES)..strips {
            let mut sum = Ints::splat(simd, 1 << WEIGHT_BITS >> 1);
            for i in 0..NEIGHBOURS {
                sum += Ints::simd_from(simd, earlier[starts[i] + strip]) * weights[i];
            }
            let predicted = *(Ints::simd_from(simd, earlier[starts[0] + strip]) + (sum >> WEIGHT_BITS));
            let numbers = *(Ints::from_fn(simd, |lane| lane as i32) + (strip * LANES) as i32);
            for register in 0..LANES / width::<S>() {
                let part = |all: &Lanes| load_register(simd, all, register);
                let about = [part(&rules[strip]), part(&numbers)];
                let (found, coefficients) =
                    self.settle::<S, QUANTISES>(part(&values[strip]), part(&predicted), influence, about);
                store_register::<S>(coefficients, &mut values[strip], register);
                if QUANTISES {
                    store_register::<S>(found, &mut symbols.as_chunks_mut::<LANES>().0[strip], register);
                }
            }
        }
    }

    /// Symbols and coefficients, from targets or from symbols.
    #[inline(always)]
    fn settle<S: Simd, const QUANTISES: bool>(
        &self,
        given: Rows<S>,
        predicted: Rows<S>,
        influences: Rows<S>,
        [rules, components]: [Rows<S>; 2],
    ) -> (Rows<S>, Rows<S>) {
        let steps = (-((influences * (rules >> 1) + 8) >> 4) + STEP).max(FINEST_STEP);
        let bases = predicted & -(rules & 1);
        let symbols = if QUANTISES { self.symbols::<S>(given - bases, steps) } else { given };
        let values = bases + symbols * steps;
        let weak = values.max(i32::from(i16::MIN)).min(i32::from(i16::MAX));
        (symbols, components.simd_lt(self.predictor.wide as i32).select(values, weak))
    }

    /// Errors round up from past the middle, since a zero is far cheaper than a one.
    #[inline(always)]
    fn symbols<S: Simd>(&self, errors: Rows<S>, steps: Rows<S>) -> Rows<S> {
        let (sizes, signs) = (errors.abs() + ((steps * self.predictor.rounding) >> 3), errors >> 31);
        let sizes: Rows<S> = match (sizes >> 20).simd_eq(0).all_true() {
            // SIMD divides only floats, which is exact for these.
            true => (sizes.to_float::<S::f32s>() / steps.to_float::<S::f32s>()).to_int(),
            false => divide::<S>(sizes, steps),
        };
        (sizes ^ signs) - signs
    }
}

/// The neighbours, the weights and the influences of up to [`LANES`] rows, one to a lane. Spare lanes repeat the last.
#[inline(always)]
fn side_by_side(rows: &[Row]) -> ([Lanes; NEIGHBOURS], [Lanes; NEIGHBOURS], Lanes) {
    const WORDS: usize = size_of::<Row>() / size_of::<i32>();
    let words: &[[i32; WORDS]] = bytemuck::cast_slice(rows);
    let mut columns = [[0; LANES]; WORDS];
    // The two squares overlap, since a row has fewer words than both.
    for first in [0, WORDS - LANES] {
        to_columns(&lanes(|lane| &words[lane.min(rows.len() - 1)][first..]), &mut columns[first..first + LANES]);
    }
    (lanes(|i| columns[i]), lanes(|i| columns[NEIGHBOURS + i]), columns[2 * NEIGHBOURS])
}

#[cold]
fn divide<S: Simd>(sizes: Rows<S>, steps: Rows<S>) -> Rows<S> {
    Rows::<S>::from_fn(sizes.token(), |lane| (sizes[lane] as u32 / steps[lane] as u32) as i32)
}
