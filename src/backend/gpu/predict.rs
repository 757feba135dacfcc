//! Runs `learn.wgsl` and `predict.wgsl` once for each level, over all blocks at once.

use bytemuck::{Pod, Zeroable};

use super::levels::Levels;
use super::project::Place;
use crate::coding::layout::{self, WEIGHT_BITS};
use crate::coding::learn::{FRACTION_BITS, FREE, INPUT_BITS, NOISE, QUIET_BITS};
use crate::coding::predict::{FINEST_STEP, Predictor, STEP};
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Constant, Groups, Kernel, constants, params, shaders};
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::ROUND_LIMIT;

params! {
    struct Params {
        depth: u32,
        blocks: u32,
        /// The rows of all blocks at this depth.
        count: u32,
        /// Whether `learn` has run on them.
        has_learnt: u32,
    }
}

const CONSTANTS: &[Constant] = constants![
    NEIGHBOURS: u32, WEIGHT_BITS: u32, STEP: i32, FINEST_STEP: i32, ROUND_LIMIT: f32,
    FRACTION_BITS: i32, INPUT_BITS: i32, QUIET_BITS: i32, NOISE: i32,
];

pub static LEARN: Kernel = Kernel {
    name: "learn",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["search", "levels", "rows", "quantise", "learn"],
};

pub static PREDICT: Kernel = Kernel {
    name: "predict",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["search", "levels", "rows", "quantise", "predict"],
};

/// The operations that quantise one coefficient, and those that each kernel takes for one in all.
const QUANTISE_OPERATIONS: usize = 24;
const PREDICT_OPERATIONS: usize = 3 * FREE + QUANTISE_OPERATIONS;
const LEARN_OPERATIONS: usize = 6 * FREE * FREE + 24 * FREE + QUANTISE_OPERATIONS;
/// A target is read, and a symbol and a coefficient are written.
const COEFFICIENT_BYTES: usize = 12;

/// One block to quantise. Trials list the same rows and targets many times.
pub struct Predicting<'a> {
    pub block: &'a layout::Block,
    /// Where its packed rows start.
    pub first_row: usize,
    pub predictor: &'a Predictor,
    /// Where its targets are, and what takes them to coefficient units.
    pub targets: &'a Place,
    pub target_scale: f32,
    /// The length of its rows of symbols and of coefficients.
    pub stride: usize,
}

/// The rows of some blocks, one block after the other. Their padding is 0.
pub struct Predicted {
    pub symbols: Buffer,
    pub coefficients: Buffer,
    /// Where each block starts in both.
    pub firsts: Vec<usize>,
}

/// A [`Predicting`] and its [`Predictor`], as the shaders read them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Block {
    first_row: u32,
    first_value: u32,
    stride: u32,
    first_target: u32,
    target_stride: u32,
    target_scale: f32,
    first_rule: u32,
    components: u32,
    wide: u32,
    learned: u32,
    rounding: u32,
}

pub fn predict(batch: &mut Batch, rows: &Buffer, targets: &Buffer, blocks: &[Predicting]) -> Result<Predicted> {
    let device = batch.device;
    let mut table = Vec::with_capacity(blocks.len());
    let mut rules: Vec<u8> = Vec::new();
    let mut values = 0;
    for own @ Predicting { predictor, .. } in blocks {
        table.push(Block {
            first_row: own.first_row as u32,
            first_value: values as u32,
            stride: own.stride as u32,
            first_target: own.targets.first_target as u32,
            target_stride: own.targets.stride as u32,
            target_scale: own.target_scale,
            first_rule: rules.len() as u32,
            components: predictor.components as u32,
            wide: predictor.wide as u32,
            learned: predictor.learned as u32,
            rounding: predictor.rounding as u32,
        });
        rules.extend(predictor.rules[..predictor.components].iter().map(|rule| rule.0 as u8));
        values += own.block.rows.len() * own.stride;
    }
    let firsts = table.iter().map(|block| block.first_value as usize).collect();
    let predicted =
        Predicted { symbols: device.buffer::<i32>(values)?, coefficients: device.buffer::<i32>(values)?, firsts };

    let levels = Levels::new(batch, &Vec::from_iter(blocks.iter().map(|own| own.block)))?;
    let learned = blocks.iter().map(|own| own.predictor.learned).max().unwrap_or(0);
    let stride = blocks.iter().map(|own| own.stride).max().unwrap_or(0);
    let widest = if learned > 0 { levels.counts.iter().copied().max().unwrap_or(0) } else { 0 };
    let learnt = device.buffer::<[i32; NEIGHBOURS]>(widest)?;
    let table = batch.table(&table)?;
    let rules = batch.table(&rules)?;
    let buffers = [&levels.table, rows, &table, &rules, targets, &predicted.coefficients, &predicted.symbols, &learnt];

    let tuning = device.tuning;
    for (depth, &count) in (0..).zip(&levels.counts) {
        // The first level has no neighbours to learn from.
        let learns = learned > 0 && depth > 0;
        let params = Params { depth, blocks: blocks.len() as u32, count: count as u32, has_learnt: learns.into() };
        if learns {
            let work = tuning.tile() * learned * LEARN_OPERATIONS;
            batch.dispatch(&LEARN, params, &buffers, Groups { count: count.div_ceil(tuning.tile()), work })?;
        }
        let work = tuning.side * stride * 4 * PREDICT_OPERATIONS;
        batch.dispatch(&PREDICT, params, &buffers, Groups { count: count.div_ceil(tuning.side), work })?;
    }
    count(batch, blocks);
    Ok(predicted)
}

fn count(batch: &mut Batch, blocks: &[Predicting]) {
    let all: usize = blocks.iter().map(|own| own.block.rows.len() * own.predictor.components).sum();
    let learned: usize = blocks.iter().map(|own| own.block.rows.len() * own.predictor.learned).sum();
    if learned > 0 {
        batch.count(&LEARN, (learned * LEARN_OPERATIONS) as f64, (learned * COEFFICIENT_BYTES) as f64);
    }
    let fixed = all - learned;
    batch.count(&PREDICT, (fixed * PREDICT_OPERATIONS) as f64, (fixed * COEFFICIENT_BYTES) as f64);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(PREDICT, Block: first_row first_value stride first_target target_stride target_scale
            first_rule components wide learned rounding);
    }
}
