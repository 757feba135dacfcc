//! Runs `cloth/quantise.wgsl` once for each level, over all runs of frames of all candidates at once.

use bytemuck::{Pod, Zeroable};

use crate::backend::gpu::frames::{Frames, with_frames};
use crate::backend::gpu::levels::Levels;
use crate::backend::probe::MEASURED;
use crate::coding::cloth::cosines::{COSINE_BITS, Cosines, SYMBOL_LIMIT};
use crate::coding::cloth::fit::ARMS;
use crate::coding::cloth::geometry::{AXIS_BITS, ROOT_SEED};
use crate::coding::cloth::stencil::{HARMLESS_SHIFT, Stencil};
use crate::coding::cloth::{Cloth, RUN_FRAMES};
use crate::coding::layout::{Block, WEIGHT_BITS};
use crate::coding::predict::{FINEST_STEP, STEP};
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Constant, Groups, Kernel, constants, params, shaders};
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::ROUND_LIMIT;

/// The rows of a workgroup. Each takes an invocation for each frame of a run.
const GROUP_ROWS: usize = 4;

/// For each sample: prediction and tangents 195, axes 155, slack 100 and moves 70; and for each of three axes, 64 for
/// the forward transform, 128 for the inverse and 40 for the symbol.
const OPERATIONS: usize = 520 + 3 * 232;
/// A sample is read, and its symbols and its position are written. Neighbours are read again, mostly from the cache.
const SAMPLE_BYTES: usize = 36;
/// For each squared error.
const ERROR_OPERATIONS: usize = 20;
const ERROR_BYTES: usize = 28;

params! {
    struct Params {
        vertices: u32,
        channels: u32,
        first_frame: u32,
        scale: f32,
        runs: u32,
        depth: u32,
        /// The rows of all runs at this depth, or the squared errors.
        count: u32,
    }
}

const CONSTANTS: &[Constant] = constants![
    NEIGHBOURS: u32, ARMS: u32, WEIGHT_BITS: u32, AXIS_BITS: u32, COSINE_BITS: u32, ROOT_SEED: i32, HARMLESS_SHIFT: u32,
    RUN_FRAMES: u32, GROUP_ROWS: u32, STEP: i32, FINEST_STEP: i32, ROUND_LIMIT: f32, SYMBOL_LIMIT: f32, MEASURED: u32,
];

pub static CLOTH: Kernel = Kernel {
    name: "cloth",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["frames", "search", "levels", "rows", "cloth/place", "cloth/runs", "cloth/quantise"],
};

pub static CLOTH_ERRORS: Kernel = Kernel {
    name: "cloth_errors",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["frames", "search", "cloth/place", "cloth/runs", "cloth/errors"],
};

/// What the kernels need of a row, beside its neighbours and their weights.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Site {
    stencil: Stencil,
    vertex: u32,
}

pub fn sites<'a>(stencils: &'a [Stencil], vertices: &'a [u32]) -> impl Iterator<Item = Site> + 'a {
    stencils.iter().zip(vertices).map(|(&stencil, &vertex)| Site { stencil, vertex })
}

/// One block in one run of frames.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Run {
    /// Where the block starts among the packed rows, and among the sites.
    pub first_row: u32,
    pub first_site: u32,
    pub first_frame: u32,
    pub frames: u32,
    /// The number of its table. [`Runs::quantise`] sets it.
    pub cosines: u32,
    /// Where its first row's symbols start, how far apart its rows are, and how many zeros follow each row's own.
    pub first_word: u32,
    pub stride: u32,
    pub padding: u32,
    pub full_step: i32,
    pub boost: i32,
    /// In steps.
    pub rounding: f32,
    /// For a probe: the rows of its rim, and where its squared errors end among those of all runs.
    pub rim: u32,
    pub squares_end: u32,
}

impl Run {
    /// With these parameters and nothing else. `rounding` is in eighths of a step.
    pub fn with(cloth: &Cloth, rounding: i32) -> Self {
        Self { full_step: cloth.whole_step(), boost: cloth.boost, rounding: rounding as f32 / 8.0, ..Self::default() }
    }
}

/// Runs that share their buffers.
pub struct Runs<'a> {
    pub frames: &'a Frames,
    /// Packed.
    pub rows: &'a Buffer,
    pub sites: &'a Buffer,
    pub all: Vec<(&'a Block, Run)>,
    /// The symbols of all, with their padding.
    pub words: usize,
}

pub struct Coded {
    pub symbols: Buffer,
    /// They lie as the symbols do, with channels for axes and frames for frequencies.
    pub trajectories: Buffer,
    table: Buffer,
}

impl Runs<'_> {
    pub fn quantise(&self, batch: &mut Batch) -> Result<Coded> {
        let mut lengths = Vec::from_iter(self.all.iter().map(|(_, run)| run.frames));
        lengths.sort_unstable();
        lengths.dedup();
        let cosines = batch.table(&Vec::from_iter(lengths.iter().map(|&frames| *Cosines::of(frames as usize))))?;
        let with_cosines = |run: Run| Run { cosines: lengths.partition_point(|&it| it < run.frames) as u32, ..run };
        let coded = Coded {
            symbols: batch.device.buffer::<i32>(self.words)?,
            trajectories: batch.device.buffer::<i32>(self.words)?,
            table: batch.table(&Vec::from_iter(self.all.iter().map(|&(_, run)| with_cosines(run))))?,
        };

        let levels = Levels::new(batch, &Vec::from_iter(self.all.iter().map(|&(block, _)| block)))?;
        let Coded { symbols, trajectories, table } = &coded;
        let buffers =
            [&self.frames.buffer, table, self.sites, trajectories, self.rows, &levels.table, &cosines, symbols];
        for (depth, &count) in levels.counts.iter().enumerate() {
            let groups = Groups { count: count.div_ceil(GROUP_ROWS), work: GROUP_ROWS * RUN_FRAMES * OPERATIONS };
            batch.dispatch(&CLOTH, Params { depth: depth as u32, ..self.params(count) }, &buffers, groups)?;
        }
        let samples: usize = self.all.iter().map(|(block, run)| block.rows.len() * run.frames as usize).sum();
        batch.count(&CLOTH, (OPERATIONS * samples) as f64, (SAMPLE_BYTES * samples) as f64);
        Ok(coded)
    }

    /// The squared errors of the measured rows: by run, frame and row.
    pub fn errors(&self, batch: &mut Batch, coded: &Coded) -> Result<Buffer> {
        let count = self.all.last().map_or(0, |(_, run)| run.squares_end as usize);
        let squares = batch.device.buffer::<f32>(count)?;
        let lanes = batch.device.tuning.lanes();
        let buffers = [&self.frames.buffer, &coded.table, self.sites, &coded.trajectories, &squares];
        let groups = Groups { count: count.div_ceil(lanes), work: lanes * ERROR_OPERATIONS };
        batch.dispatch(&CLOTH_ERRORS, self.params(count), &buffers, groups)?;
        batch.count(&CLOTH_ERRORS, (ERROR_OPERATIONS * count) as f64, (ERROR_BYTES * count) as f64);
        Ok(squares)
    }

    fn params(&self, count: usize) -> Params {
        with_frames!(self.frames, Params { runs: self.all.len() as u32, depth: 0, count: count as u32 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(CLOTH, Site: stencil vertex);
        assert_layout!(CLOTH, Run: first_row first_site first_frame frames cosines first_word stride padding
            full_step boost rounding rim squares_end);
    }
}
