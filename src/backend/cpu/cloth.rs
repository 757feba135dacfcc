//! Quantising a block in the cloth mode, or its probe, one run of frames after another.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::{CpuLoaded, Frames, gather};
use crate::backend::ClothTrial;
use crate::coding::cloth::{self, ClosedLoop, Cloth, RUN_FRAMES, Strip};
use crate::coding::layout::Layout;
use crate::coding::samples::Shape;
use crate::math::lanes::{Floats, Ints, LANES, Lanes, round};
use crate::math::{Point, lanes, simd};

/// The symbols, as [`cloth::matrices`] lays them out. `points` are those of the layout's pose.
pub fn quantise(
    frames: Frames,
    scale: f32,
    layout: &Layout,
    cloth: Cloth,
    rounding: i32,
    points: &[Point],
) -> Vec<i32> {
    let matrices = cloth::matrices(layout, frames.shape.frames);
    let closed_loop = ClosedLoop::new(&cloth, layout, points);
    let mut symbols = vec![0; matrices.size()];
    let mut paths = Vec::new();
    for (run, block) in cloth::runs(frames.shape.frames).zip(matrices.blocks()) {
        gather_paths(frames, run.clone(), scale, layout, &mut paths);
        closed_loop.quantise(run.len(), 0, rounding, &mut symbols[block.offset..], matrices.stride(), &mut paths);
    }
    symbols
}

/// Passes each run's frames to `take`, with the paths that its symbols stand for.
pub fn restore(
    symbols: &[i32],
    frames: usize,
    layout: &Layout,
    cloth: Cloth,
    points: &[Point],
    mut take: impl FnMut(Range<usize>, &[Strip]),
) {
    let matrices = cloth::matrices(layout, frames);
    let closed_loop = ClosedLoop::new(&cloth, layout, points);
    let mut paths = Vec::new();
    for (run, block) in cloth::runs(frames).zip(matrices.blocks()) {
        paths.resize(layout.rows.len() * Strip::count(run.len()), Strip::zeroed());
        closed_loop.restore(run.len(), &symbols[block.offset..], matrices.stride(), &mut paths);
        take(run, &paths);
    }
}

/// See [`Loaded::cloth_bits`](crate::backend::Loaded::cloth_bits).
pub fn bits(loaded: &CpuLoaded, trials: &[ClothTrial]) -> Vec<f64> {
    let share_source = |a: &ClothTrial, b: &ClothTrial| a.view == b.view && Arc::ptr_eq(&a.probe, &b.probe);
    let of_batch = |trials: &[ClothTrial]| -> Vec<f64> {
        let ClothTrial { view, probe, .. } = &trials[0];
        let frames = loaded.frames(view);
        let source = ProbeSource::new(frames, view.scale, &probe.layout);
        let of_trial = |trial: &ClothTrial| {
            let outcome = source.code(trial.cloth, trial.rounding, &trial.pose.points, probe.rim, &probe.measured);
            let symbol_bits = probe.symbol_bits(outcome.symbols, frames.shape.dimensions());
            symbol_bits + probe.correction_bits(&outcome.squares, trial.radius)
        };
        trials.par_iter().map(of_trial).collect()
    };
    trials.par_chunk_by(share_source).flat_map_iter(of_batch).collect()
}

/// Each row's path in the source, on the grid.
fn gather_paths(frames: Frames, run: Range<usize>, scale: f32, layout: &Layout, paths: &mut Vec<Strip>) {
    paths.resize(layout.rows.len() * Strip::count(run.len()), Strip::zeroed());
    let places = Strip::places(run.len());
    let frames = frames.part(run);
    let rows = (&layout.vertices[..], &[0.0; 3 * RUN_FRAMES][..]);
    gather::rows(frames, scale, rows, bytemuck::cast_slice_mut(paths), |values, _, columns| {
        place_on_grid(values, &places, bytemuck::cast_slice_mut(columns));
    });
}

simd! {
    fn place_on_grid(simd, values: &[Lanes<f32>], places: &[usize], columns: &mut [Lanes]) {
        for (&place, values) in places.iter().zip(values) {
            columns[place] = *round::<_, _, Ints<_>>(Floats::simd_from(simd, *values));
        }
    }
}

/// A probe's rows in the source, which all of its candidates start from.
struct ProbeSource<'a> {
    layout: &'a Layout,
    shape: Shape,
    /// For each run, its frames and its paths.
    runs: Vec<(Range<usize>, Vec<Strip>)>,
}

/// What a candidate makes of a probe.
struct Outcome {
    /// Row by row, padded to the pitch. A row has the components of one run after those of another.
    symbols: Vec<i32>,
    /// For each group of measured rows, its squared errors by frame.
    squares: Vec<Vec<Lanes<f32>>>,
}

impl<'a> ProbeSource<'a> {
    fn new(frames: Frames, scale: f32, layout: &'a Layout) -> Self {
        let gather = |run: Range<usize>| {
            let mut paths = Vec::new();
            gather_paths(frames, run.clone(), scale, layout, &mut paths);
            (run, paths)
        };
        let runs = Vec::from_iter(cloth::runs(frames.shape.frames)).into_par_iter().map(gather).collect();
        Self { layout, shape: frames.shape, runs }
    }

    /// The first `rim` rows are only rounded to their steps.
    fn code(&self, cloth: Cloth, rounding: i32, points: &[Point], rim: usize, measured: &[usize]) -> Outcome {
        let closed_loop = ClosedLoop::new(&cloth, self.layout, points);
        let pitch = self.shape.pitch();
        let mut symbols = vec![0; self.layout.rows.len() * pitch];
        let mut squares = vec![vec![[0.0; LANES]; self.shape.frames]; measured.len().div_ceil(LANES)];
        let mut paths = Vec::new();
        for (run, source) in &self.runs {
            paths.clone_from(source);
            let strips = Strip::count(run.len());
            for (row, path) in self.layout.rows[..rim].iter().zip(paths.chunks_mut(strips)) {
                round_to_step(path, cloth.row_step(row));
            }
            closed_loop.quantise(run.len(), rim, rounding, &mut symbols[3 * run.start..], pitch, &mut paths);
            for (place, &row) in measured.iter().enumerate() {
                let columns = squares[place / LANES][run.clone()].chunks_mut(LANES);
                for (strip, columns) in (row * strips..).zip(columns) {
                    let errors = squared_errors(&source[strip], &paths[strip]);
                    columns.iter_mut().zip(errors).for_each(|(column, square)| column[place % LANES] = square);
                }
            }
        }
        Outcome { symbols, squares }
    }
}

simd! {
    /// Gives a path the error that quantising would, by moving each value to the nearest multiple of the step.
    fn round_to_step(simd, path: &mut [Strip], step: i32) {
        for values in bytemuck::cast_slice_mut::<_, Lanes>(path) {
            let steps = Ints::simd_from(simd, *values).to_float::<Floats<_>>() * (step as f32).recip();
            *values = *(round::<_, _, Ints<_>>(steps) * step);
        }
    }
}

simd! {
    fn squared_errors(source: &Strip, decoded: &Strip) -> Lanes<f32> {
        let square = |channel: usize, frame: usize| {
            (source.0[channel][frame].wrapping_sub(decoded.0[channel][frame]) as f32).powi(2)
        };
        lanes(|frame| square(0, frame) + square(1, frame) + square(2, frame))
    }
}
