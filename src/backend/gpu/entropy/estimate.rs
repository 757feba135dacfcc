//! Runs `pool.wgsl` and `bits.wgsl`: the twin of [`Probe::symbol_bits`], for many candidates at once.

use std::sync::Arc;

use super::contexts::{Entries, Placement};
use super::counts::COUNT_OPERATIONS;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::probes::Probes;
use crate::backend::probe::{GROUPS, Probe};
use crate::coding::column::{BINS, NEAR_BITS};
use crate::coding::contexts::CONTEXTS;
use crate::coding::samples::stride;
use crate::coding::tables::TOKENS;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Constant, Groups, Kernel, constants, params, shaders};
use crate::math::power_of_two;

/// The bins of one candidate.
const POOLED: usize = GROUPS * TOKENS * CONTEXTS;
/// Operations to weigh one symbol and add up its size, and to turn one bin into bits.
const POOL_OPERATIONS: usize = COUNT_OPERATIONS + 12;
const BIN_OPERATIONS: usize = 10;

params! {
    struct Params {
        /// The workgroups of each candidate.
        block_pairs: u32,
    }
}

const CONSTANTS: &[Constant] = constants![BINS: u32, NEAR_BITS: u32, TOKENS: u32, CONTEXTS: u32, GROUPS: u32];

pub static POOL: Kernel = Kernel {
    name: "pool counts",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["magnitude", "entropy/entries", "entropy/histogram", "entropy/pool"],
};

pub static BITS: Kernel = Kernel {
    name: "symbol bits",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["magnitude", "reduce", "entropy/entries", "entropy/bits"],
};

/// A candidate: one symbol block of a probe's rows.
#[derive(Clone, Copy, Debug)]
pub struct Estimated {
    /// The probe's number among the [`Probes`].
    pub probe: usize,
    /// The place of its first symbol. Like the stride, it is a multiple of 16.
    pub first: usize,
    pub stride: usize,
    pub components: usize,
}

/// Records the estimates: an `f32` of bits for each candidate. The symbols of a rim do not count.
pub fn symbol_bits(batch: &mut Batch, probes: &Probes, symbols: &Buffer, candidates: &[Estimated]) -> Result<Buffer> {
    let placements = candidates.iter().map(|&Estimated { probe, first, stride, components }| {
        let place = &probes.places[probe];
        Placement { offset: first, stride, components, rows: place.first..place.first + place.rows, rim: place.rim }
    });
    let entries = Entries::new(batch, symbols, &probes.informed, placements)?;

    // Atomics add only integers, so weights are scaled as far as a candidate's total allows.
    let scale = |candidate: &Estimated| {
        let total = probes.places[candidate.probe].total_weight * candidate.components as f64;
        power_of_two(31 - total.max(1.0).log2().ceil() as i32) as f32
    };
    let scales = batch.table(&Vec::from_iter(candidates.iter().map(scale)))?;
    let bins = candidates.len() * POOLED;
    let pooled = batch.zeroed::<u32>(bins)?;
    let params = Params { block_pairs: entries.most_pairs as u32 };
    let work = 2 * POOL_OPERATIONS * (entries.most_rows + TOKENS * CONTEXTS);
    let groups = Groups { count: candidates.len() * entries.most_pairs, work };
    batch.dispatch(&POOL, params, &[&entries.blocks, &entries.words, &probes.weights, &scales, &pooled], groups)?;
    batch.count(&POOL, (POOL_OPERATIONS * entries.count) as f64, (2 * entries.count + 4 * bins) as f64);

    let estimates = batch.device.buffer::<f32>(candidates.len())?;
    let groups = Groups { count: candidates.len(), work: BIN_OPERATIONS * POOLED };
    batch.dispatch(&BITS, params, &[&entries.blocks, &scales, &pooled, &estimates], groups)?;
    batch.count(&BITS, (BIN_OPERATIONS * bins) as f64, (4 * bins) as f64);
    Ok(estimates)
}

impl Gpu {
    /// Estimates the bits of any symbols, so that the kernels can be tested alone. Each trial has a probe, its symbols
    /// and their number of components.
    #[doc(hidden)]
    pub fn symbol_bits(&self, trials: &[(&Arc<Probe>, &[i32], usize)]) -> Result<Vec<f32>> {
        let mut all = Vec::new();
        let mut candidates = Vec::new();
        for (probe, &(_, symbols, components)) in trials.iter().enumerate() {
            candidates.push(Estimated { probe, first: all.len(), stride: stride([components]), components });
            all.extend_from_slice(symbols);
        }
        let probes = Probes::new(&self.device, &Vec::from_iter(trials.iter().map(|trial| trial.0)))?;
        let mut batch = self.device.batch();
        let estimates = symbol_bits(&mut batch, &probes, &self.device.upload(&all)?, &candidates)?;
        batch.read(&estimates, trials.len())
    }
}
