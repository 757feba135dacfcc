//! Prediction of each row's coefficients from rows of earlier levels, in a closed loop.
//!
//! A *symbol* is what prediction leaves, in whole steps. `shaders/predict.wgsl` must give the same bits.

use rayon::prelude::*;

use super::basis::{Model, stride};
use super::layout::{Layout, Row, WEIGHT_BITS};
use super::samples::LANES;
use crate::math::simd;

/// A step is 2 to this power of coefficient units.
pub const STEP_BITS: u32 = 3;
/// Added before dividing by the step: errors round up from 5/8, since a zero is far cheaper than a one.
pub const ROUNDING: u32 = 3;

const ROWS_PER_TASK: usize = 256;

/// Replaces target coefficients by their symbols, and returns the coefficients that a decoder will get.
pub fn quantise(layout: &Layout, models: &[Model], targets: &mut [i32]) -> Vec<i32> {
    run(layout, models, targets, true)
}

/// The coefficients that symbols stand for.
pub fn restore(layout: &Layout, models: &[Model], mut symbols: Vec<i32>) -> Vec<i32> {
    run(layout, models, &mut symbols, false)
}

fn run(layout: &Layout, models: &[Model], symbols: &mut [i32], quantising: bool) -> Vec<i32> {
    let stride = stride(models);
    let mut coefficients = vec![0; symbols.len()];
    let blocks = (&layout.blocks, models, layout.split(symbols, stride), layout.split(&mut coefficients, stride));
    blocks.into_par_iter().for_each(|(block, model, symbols, coefficients)| {
        for level in &block.levels {
            let (earlier, later) = coefficients.split_at_mut(level.start * stride);
            let tasks = (
                layout.rows[block.rows.clone()][level.clone()].par_chunks(ROWS_PER_TASK),
                symbols[level.start * stride..].par_chunks_mut(ROWS_PER_TASK * stride),
                later.par_chunks_mut(ROWS_PER_TASK * stride),
            );
            let level = Level { model, earlier, stride, quantising };
            tasks.into_par_iter().for_each(|(rows, symbols, out)| code_rows(&level, rows, symbols, out));
        }
    });
    coefficients
}

struct Level<'a> {
    model: &'a Model,
    earlier: &'a [i32],
    stride: usize,
    quantising: bool,
}

simd! {
    fn code_rows(level: &Level, rows: &[Row], symbols: &mut [i32], coefficients: &mut [i32]) {
        let (count, wide) = (level.model.components, level.model.wide);
        let lines = symbols.chunks_mut(level.stride).zip(coefficients.chunks_mut(level.stride));
        for (row, (symbols, line)) in rows.iter().zip(lines) {
            if !level.earlier.is_empty() {
                for (index, lanes) in line.as_chunks_mut::<LANES>().0[..count.div_ceil(LANES)].iter_mut().enumerate() {
                    *lanes = predict(row, &level.earlier[index * LANES..], level.stride);
                }
            }
            for (symbol, coefficient) in symbols[..count].iter_mut().zip(line.iter_mut()) {
                if level.quantising {
                    let error = symbol.wrapping_sub(*coefficient);
                    *symbol = ((error.unsigned_abs() + ROUNDING) >> STEP_BITS) as i32 * error.signum();
                }
                *coefficient = coefficient.wrapping_add(*symbol << STEP_BITS);
            }
            line[wide..count].iter_mut().for_each(|weak| *weak = (*weak).clamp(i16::MIN.into(), i16::MAX.into()));
        }
    }
}

/// The weighted sum of the neighbours, rounded. Their high and low bits are summed apart to stay within 32.
#[inline(always)]
fn predict(row: &Row, earlier: &[i32], stride: usize) -> [i32; LANES] {
    let (mut high, mut low) = ([0i32; LANES], [1i32 << WEIGHT_BITS >> 1; LANES]);
    for (&neighbour, &weight) in row.neighbours.iter().zip(&row.weights) {
        let values = &earlier[neighbour as usize * stride..][..LANES];
        for lane in 0..LANES {
            high[lane] = high[lane].wrapping_add(weight.wrapping_mul(values[lane] >> WEIGHT_BITS));
            low[lane] = low[lane].wrapping_add(weight.wrapping_mul(values[lane] & ((1 << WEIGHT_BITS) - 1)));
        }
    }
    std::array::from_fn(|lane| high[lane].wrapping_add(low[lane] >> WEIGHT_BITS))
}
