//! The cloth mode on the device: a segment's symbols, and the bits that each of some candidates would take.

mod runs;

use std::sync::Arc;

pub use self::runs::{CLOTH, CLOTH_ERRORS};
use self::runs::{Run, Runs};
use super::correct::FramePlace;
use super::entropy::{self, Estimated};
use super::frames::Frames;
use super::probes::Probes;
use super::quantised::Motion;
use super::rounds;
use super::rows::Rows;
use super::tally::{self, Tallied};
use crate::backend::ClothTrial;
use crate::coding::cloth::stencil::Stencil;
use crate::coding::cloth::{self, Cloth};
use crate::coding::layout::Layout;
use crate::coding::samples::Shape;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Device};

/// Uploads a layout's stencils for [`quantise`].
pub fn upload_stencils(device: &Device, layout: &Layout, stencils: &[Stencil]) -> Result<Buffer> {
    device.upload(&Vec::from_iter(runs::sites(stencils, &layout.vertices)))
}

/// Submits the work, and does not wait. Gives the symbols, and what they decode to.
pub fn quantise(
    device: &Device,
    frames: &Frames,
    layout: &Layout,
    rows: &Rows,
    stencils: &Buffer,
    cloth: &Cloth,
    rounding: i32,
) -> Result<(Buffer, Motion)> {
    let matrices = cloth::matrices(layout, frames.shape.frames);
    let stride = matrices.stride() as u32;
    let mut runs = Runs { frames, rows: &rows.packed, sites: stencils, all: Vec::new(), words: matrices.size() };
    let mut places = Vec::with_capacity(frames.shape.frames);
    for (run, block) in cloth::runs(frames.shape.frames).zip(matrices.blocks()) {
        let length = run.len() as u32;
        let first_word = block.offset as u32;
        let run = Run {
            first_frame: run.start as u32,
            frames: length,
            first_word,
            stride,
            padding: stride - 3 * length,
            ..Run::with(cloth, rounding)
        };
        runs.all.push((block.block, run));
        let place = |frame: u32| FramePlace { first: first_word + frame, row_step: stride, channel_step: length };
        places.extend((0..length).map(place));
    }
    let mut batch = device.batch();
    let coded = runs.quantise(&mut batch)?;
    batch.submit()?;
    let components = matrices.blocks().iter().map(|block| block.matrices.len()).collect();
    Ok((coded.symbols, Motion::Cloth { components, trajectories: coded.trajectories, places }))
}

/// See [`Loaded::cloth_bits`](crate::backend::Loaded::cloth_bits). `frames` are all that are loaded.
pub fn bits(device: &Device, frames: &Frames, trials: &[ClothTrial]) -> Result<Vec<f64>> {
    let words = |trial: &ClothTrial| trial.probe.layout.rows.len() * shape_of(frames, trial).pitch();
    let mut batch = device.batch();
    let mut parts = Vec::new();
    for trials in trials.chunk_by(|a, b| a.view.scale == b.view.scale) {
        let frames = Frames { scale: trials[0].view.scale, ..frames.clone() };
        let sizes = trials.iter().map(|trial| words(trial) * size_of::<i32>());
        for round in rounds(sizes, device.tuning.buffer_bytes) {
            if !parts.is_empty() {
                // Once the last round is submitted, this one can have its buffers.
                std::mem::replace(&mut batch, device.batch()).submit()?;
            }
            parts.push((round.len(), record_trials(&mut batch, &frames, &trials[round])?));
        }
    }

    let mut tickets = Vec::new();
    for (count, [symbol_bits, correction_bits]) in &parts {
        tickets.push([batch.download::<f32>(symbol_bits, *count)?, batch.download::<f32>(correction_bits, *count)?]);
    }
    let downloads = batch.wait()?;
    let mut bits = Vec::with_capacity(trials.len());
    for [symbol_bits, correction_bits] in tickets {
        let both = downloads.get(symbol_bits)?.into_iter().zip(downloads.get(correction_bits)?);
        bits.extend(both.map(|(symbols, corrections)| f64::from(symbols) + f64::from(corrections)));
    }
    Ok(bits)
}

fn shape_of(frames: &Frames, trial: &ClothTrial) -> Shape {
    Shape { frames: trial.view.frames.len(), ..frames.shape }
}

/// Gives an `f32` for each trial: the bits of its symbols, and those of its corrections.
fn record_trials(batch: &mut Batch, frames: &Frames, trials: &[ClothTrial]) -> Result<[Buffer; 2]> {
    let probes = Probes::new(batch.device, &Vec::from_iter(trials.iter().map(|trial| &trial.probe)))?;
    let (sites, first_sites) = upload_probe_stencils(batch.device, trials)?;
    let mut runs = Runs { frames, rows: &probes.rows, sites: &sites, all: Vec::new(), words: 0 };
    let mut estimated = Vec::with_capacity(trials.len());
    let mut tallied = Vec::with_capacity(trials.len());
    let mut squares = 0;
    for (probe, (trial, place)) in trials.iter().zip(&probes.places).enumerate() {
        // As on the CPU, a row has the components of one run after those of another.
        let shape = shape_of(frames, trial);
        for run in cloth::runs(shape.frames) {
            let run = Run {
                first_row: place.first as u32,
                first_site: first_sites[probe],
                first_frame: (trial.view.frames.start + run.start) as u32,
                frames: run.len() as u32,
                first_word: (runs.words + 3 * run.start) as u32,
                stride: shape.pitch() as u32,
                rim: place.rim as u32,
                squares_end: (squares + run.end * place.measured) as u32,
                ..Run::with(&trial.cloth, trial.rounding)
            };
            runs.all.push((&trial.probe.layout.blocks[0], run));
        }
        estimated.push(Estimated { probe, first: runs.words, stride: shape.pitch(), components: shape.dimensions() });
        tallied.push(Tallied { probe, first: squares, frames: shape.frames, radius: trial.radius });
        runs.words += place.rows * shape.pitch();
        squares += shape.frames * place.measured;
    }
    let coded = runs.quantise(batch)?;
    let squares = runs.errors(batch, &coded)?;
    Ok([
        entropy::symbol_bits(batch, &probes, &coded.symbols, &estimated)?,
        tally::correction_bits(batch, &probes, &squares, &tallied)?,
    ])
}

/// Also gives where each trial's start. Trials that share their stencils share them on the device too.
fn upload_probe_stencils(device: &Device, trials: &[ClothTrial]) -> Result<(Buffer, Vec<u32>)> {
    let mut sites = Vec::new();
    let mut firsts: Vec<u32> = Vec::with_capacity(trials.len());
    for (index, trial) in trials.iter().enumerate() {
        let shares =
            |other: &ClothTrial| Arc::ptr_eq(&other.probe, &trial.probe) && other.cloth.lattice == trial.cloth.lattice;
        if let Some(earlier) = trials[..index].iter().position(shares) {
            firsts.push(firsts[earlier]);
            continue;
        }
        let layout = &trial.probe.layout;
        firsts.push(sites.len() as u32);
        sites.extend(runs::sites(&trial.cloth.stencils(layout, &trial.pose.points), &layout.vertices));
    }
    Ok((device.upload(&sites)?, firsts))
}
