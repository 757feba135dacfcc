//! Prediction of each row's coefficients from rows of earlier levels, in a closed loop.
//!
//! A *symbol* is what prediction leaves, in whole steps. `shaders/predict.wgsl` must give the same bits.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::layout::{Layout, Row, WEIGHT_BITS};
use super::learn::{Input, Learner, ROWS};
use super::samples::{LANES, stride};
use crate::math::kriging::NEIGHBOURS;
use crate::math::{lanes, simd};

/// The full step, in coefficient units.
pub const STEP: i32 = 8;
/// The finest step that a boost can give.
pub const FINEST_STEP: i32 = 2;

/// A boost is below this.
pub const BOOSTS: usize = 16;

const ROWS_PER_TASK: usize = 256;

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

    #[inline(always)]
    fn step(self, influence: i32) -> i32 {
        step(influence, self.0 >> 1)
    }

    /// What a symbol counts from.
    #[inline(always)]
    fn base(self, prediction: i32) -> i32 {
        prediction & -(self.0 & 1)
    }
}

/// A row's step. It is finer where many rows inherit the error, by as much as the component's boost says.
#[inline(always)]
pub fn step(influence: i32, boost: i32) -> i32 {
    (STEP - ((influence * boost + 8) >> 4)).max(FINEST_STEP)
}

/// Replaces target coefficients by their symbols, and returns the coefficients that a decoder will get.
pub fn quantise(layout: &Layout, predictors: &[Predictor], targets: &mut [i32]) -> Vec<i32> {
    run(layout, predictors, targets, true)
}

/// The coefficients that symbols stand for.
pub fn restore(layout: &Layout, predictors: &[Predictor], mut symbols: Vec<i32>) -> Vec<i32> {
    run(layout, predictors, &mut symbols, false)
}

fn run(layout: &Layout, predictors: &[Predictor], symbols: &mut [i32], quantising: bool) -> Vec<i32> {
    let stride = stride(predictors.iter().map(|predictor| predictor.components));
    let mut coefficients = vec![0; symbols.len()];
    let blocks = (&layout.blocks, predictors, layout.split(symbols, stride), layout.split(&mut coefficients, stride));
    blocks.into_par_iter().for_each(|(block, predictor, symbols, coefficients)| {
        for level in &block.levels {
            let (earlier, later) = coefficients.split_at_mut(level.start * stride);
            let tasks = (
                layout.rows[block.rows.clone()][level.clone()].par_chunks(ROWS_PER_TASK),
                symbols[level.start * stride..].par_chunks_mut(ROWS_PER_TASK * stride),
                later.par_chunks_mut(ROWS_PER_TASK * stride),
            );
            // The first level has no neighbours, and reads zeros in their place.
            let zeros = vec![0; stride];
            let level =
                Level { predictor, earlier: if level.start == 0 { &zeros } else { earlier }, stride, quantising };
            tasks.into_par_iter().for_each(|(rows, symbols, out)| code_rows(&level, rows, symbols, out));
        }
    });
    coefficients
}

struct Level<'a> {
    predictor: &'a Predictor,
    earlier: &'a [i32],
    stride: usize,
    quantising: bool,
}

simd! {
    fn code_rows(level: &Level, rows: &[Row], symbols: &mut [i32], coefficients: &mut [i32]) {
        let (stride, mut neighbours) = (level.stride, vec![[[0; ROWS]; NEIGHBOURS]; level.predictor.learned]);
        let gangs = symbols.chunks_mut(ROWS * stride).zip(coefficients.chunks_mut(ROWS * stride));
        for (rows, (symbols, coefficients)) in rows.chunks(ROWS).zip(gangs) {
            let learner = match neighbours.is_empty() {
                true => None,
                false => Some(level.learn(rows, &mut neighbours, symbols, coefficients)),
            };
            let lines = symbols.chunks_mut(stride).zip(coefficients.chunks_mut(stride));
            for (lane, (row, (symbols, line))) in rows.iter().zip(lines).enumerate() {
                let weights = learner.as_ref().map_or(row.weights, |learner| learner.weights(lane));
                level.finish(&Row { weights, ..*row }, symbols, line);
            }
        }
    }
}

impl Level<'_> {
    /// Codes the learned components of some rows, side by side.
    #[inline(always)]
    fn learn(
        &self,
        rows: &[Row],
        neighbours: &mut [[[i32; ROWS]; NEIGHBOURS]],
        symbols: &mut [i32],
        coefficients: &mut [i32],
    ) -> Learner {
        for (lane, row) in rows.iter().enumerate() {
            for (i, &neighbour) in row.neighbours.iter().enumerate() {
                let line = &self.earlier[neighbour as usize * self.stride..];
                neighbours.iter_mut().zip(line).for_each(|(all, &value)| all[i][lane % ROWS] = value);
            }
        }
        let mut learner = Learner::new(rows);
        for (component, neighbours) in neighbours.iter().enumerate() {
            let (input, mut miss) = (Input::new(neighbours), [0; ROWS]);
            for (lane, (row, predicted)) in rows.iter().zip(learner.predict(&input)).enumerate() {
                let (at, rule) = (lane * self.stride + component, self.predictor.rules[component]);
                let (base, step) = (rule.base(predicted), rule.step(row.influence));
                if self.quantising {
                    symbols[at] = self.symbol(symbols[at].wrapping_sub(base), step);
                }
                coefficients[at] = self.limit(component, base.wrapping_add(symbols[at].wrapping_mul(step)));
                miss[lane] = coefficients[at].wrapping_sub(predicted);
            }
            learner.update(&input, miss);
        }
        learner
    }

    /// Codes a row's other components, with fixed weights.
    #[inline(always)]
    fn finish(&self, row: &Row, symbols: &mut [i32], coefficients: &mut [i32]) {
        let Predictor { learned, components, rules, .. } = self.predictor;
        let lines = lanes(|i| &self.earlier[row.neighbours[i] as usize * self.stride..][..self.stride]);
        for start in (learned.next_multiple_of(LANES)..*components).step_by(LANES) {
            let predicted = predict(&lines, &row.weights, start);
            let (symbols, rules) = (&mut symbols[start..][..LANES], &rules[start..][..LANES]);
            let bases: [i32; LANES] = lanes(|lane| rules[lane].base(predicted[lane]));
            let steps: [i32; LANES] = lanes(|lane| rules[lane].step(row.influence));
            if self.quantising {
                for lane in 0..LANES {
                    symbols[lane] = self.symbol(symbols[lane].wrapping_sub(bases[lane]), steps[lane]);
                }
            }
            for (lane, coefficient) in coefficients[start..][..LANES].iter_mut().enumerate() {
                let value = bases[lane].wrapping_add(symbols[lane].wrapping_mul(steps[lane]));
                *coefficient = self.limit(start + lane, value);
            }
        }
    }

    /// Errors round up from past the middle, since a zero is far cheaper than a one.
    #[inline(always)]
    fn symbol(&self, error: i32, step: i32) -> i32 {
        let size = (error.unsigned_abs() + ((self.predictor.rounding * step) >> 3) as u32) / step as u32;
        (size as i32).wrapping_mul(error.signum())
    }

    #[inline(always)]
    fn limit(&self, component: usize, value: i32) -> i32 {
        if (component as i32) < self.predictor.wide as i32 {
            value
        } else {
            value.clamp(i16::MIN.into(), i16::MAX.into())
        }
    }
}

/// The weighted sum of the neighbours, rounded. It is taken about the nearest, so that it stays within 32 bits.
#[inline(always)]
fn predict(lines: &[&[i32]; NEIGHBOURS], weights: &[i32; NEIGHBOURS], start: usize) -> [i32; LANES] {
    let origin = &lines[0][start..][..LANES];
    let mut sum = [1i32 << WEIGHT_BITS >> 1; LANES];
    for (line, &weight) in lines.iter().zip(weights).skip(1) {
        let values = &line[start..][..LANES];
        sum = lanes(|lane| sum[lane].wrapping_add(weight.wrapping_mul(values[lane].wrapping_sub(origin[lane]))));
    }
    lanes(|lane| origin[lane].wrapping_add(sum[lane] >> WEIGHT_BITS))
}
