//! Format 1's cloth mode, in `f32` operations of fixed order. Each lane is one frame.
//!
//! It is the loop of [`coding::cloth`](crate::coding::cloth), but with all of a row's runs in one symbol block.

use std::ops::Range;

use fearless_simd::i32x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::cosines::{Cosines, STRIPS};
use crate::coding::cloth::fit::{ARMS, Fit};
use crate::coding::cloth::{Cloth, RUN_FRAMES, runs};
use crate::coding::layout::{Layout, Row, WEIGHT_BITS};
use crate::coding::predict::{self, BOOSTS, STEP};
use crate::coding::samples::Shape;
use crate::coding::symbols::Matrices;
use crate::error::{Result, ensure};
use crate::format::bytes::Reader;
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::{HALF, round};
use crate::math::vector::{Scalar, Stored, Vector};
use crate::math::{Point, lanes, simd};

/// Half of a squared length's gradient would restore the lengths fully. Cloth also bends, so this is a little less.
const PULL: f32 = 0.40625;
const ROWS_PER_TASK: usize = 64;

/// A vertex's positions in a strip of frames. Its *path* is as many of these as a run has.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Strip(Stored);

/// A row's [`Fit`], rounded.
pub struct Stencil {
    gradients: [[f32; ARMS]; 2],
    rest: [f32; ARMS],
}

impl From<Fit> for Stencil {
    fn from(fit: Fit) -> Self {
        let rounded = |values: [f64; ARMS]| values.map(|value| value as f32);
        Self { gradients: fit.gradients.map(rounded), rest: rounded(fit.rest) }
    }
}

pub fn read(reader: &mut Reader, shape: Shape) -> Result<Cloth> {
    ensure!(shape.channels == 3, Corrupt, "cloth has 3 channels, not {}", shape.channels);
    Ok(Cloth { lattice: reader.float()?, step: reader.float()? as f32, boost: reader.below("a boost", BOOSTS)? as i32 })
}

pub fn matrices(layout: &Layout, shape: Shape) -> Matrices<'_> {
    Matrices::new(layout, layout.blocks.iter().map(|_| shape.dimensions()))
}

/// Where a row has each value of its trajectory. It goes by run, channel and frame.
pub fn places(frames: usize) -> Vec<usize> {
    let of = |frames: Range<usize>| (0..3 * frames.len()).map(move |i| 3 * frames.start + i % 3 * frames.len() + i / 3);
    runs(frames).flat_map(of).collect()
}

/// Replaces the rows' symbols by their trajectories. A row of either is as long as the pitch.
pub fn restore(cloth: Cloth, layout: &Layout, points: &[Point], shape: Shape, values: &mut [i32]) {
    let pitch = shape.pitch();
    let stencils = layout.float_stencils.get(layout, points, cloth.lattice);
    let zeros = [Strip::default(); STRIPS];
    for (block, values) in layout.blocks.iter().zip(layout.split(values, pitch)) {
        let rows = &layout.rows[block.rows.clone()];
        let stencils = &stencils[block.rows.clone()];
        let mut paths = Vec::new();
        for frames in runs(shape.frames) {
            let strips = frames.len().div_ceil(HALF);
            let cosines = Cosines::of(frames.len());
            paths.resize(rows.len() * strips, Strip::default());
            for level in &block.levels {
                let (earlier, later) = paths.split_at_mut(level.start * strips);
                // The first level has no neighbours, and reads zeros in their place.
                let earlier = if level.start == 0 { &zeros } else { &*earlier };
                let run = Run { cloth, frames: frames.clone(), pitch, cosines, earlier };
                let tasks = (
                    rows[level.clone()].par_chunks(ROWS_PER_TASK),
                    stencils[level.clone()].par_chunks(ROWS_PER_TASK),
                    values[level.start * pitch..].par_chunks_mut(ROWS_PER_TASK * pitch),
                    later.par_chunks_mut(ROWS_PER_TASK * strips),
                );
                let restore = |(rows, stencils, values, paths)| restore_rows(&run, rows, stencils, values, paths);
                tasks.into_par_iter().for_each(restore);
            }
        }
    }
}

/// One level's part of a run.
struct Run<'a> {
    cloth: Cloth,
    frames: Range<usize>,
    pitch: usize,
    cosines: &'a Cosines,
    earlier: &'a [Strip],
}

simd! {
    fn restore_rows(simd, run: &Run, rows: &[Row], stencils: &[Stencil], values: &mut [i32], paths: &mut [Strip]) {
        let paths = paths.chunks_mut(run.frames.len().div_ceil(HALF));
        for (((row, stencil), values), path) in rows.iter().zip(stencils).zip(values.chunks_mut(run.pitch)).zip(paths) {
            let start = |channel: usize| 3 * run.frames.start + channel * run.frames.len();
            let mut lines = [[0; RUN_FRAMES]; 3];
            for (channel, line) in lines.iter_mut().enumerate() {
                // Spare lanes may hold anything, and a copy of a fixed length needs no call.
                match values[start(channel)..].first_chunk() {
                    Some(whole) => *line = *whole,
                    None => line[..run.frames.len()].copy_from_slice(&values[start(channel)..start(channel + 1)]),
                }
            }
            run.restore(simd, row, stencil, &mut lines, path);
            for (channel, line) in lines.iter().enumerate() {
                values[start(channel)..start(channel + 1)].copy_from_slice(&line[..run.frames.len()]);
            }
        }
    }
}

impl Run<'_> {
    /// Replaces the symbols of a row's axes by its channels.
    #[inline(always)]
    fn restore<S: Simd>(
        &self,
        simd: S,
        row: &Row,
        stencil: &Stencil,
        lines: &mut [[i32; RUN_FRAMES]; 3],
        path: &mut [Strip],
    ) {
        let strips = path.len().min(STRIPS);
        let neighbours: [&[Strip]; NEIGHBOURS] =
            lanes(|i| &self.earlier[row.neighbours[i] as usize * strips..][..strips]);
        let weights = lanes(|i| row.weights[i] as f32 / (1 << WEIGHT_BITS) as f32);
        let zero = Vector::splat(simd, [0.0; 3]);
        let mut positions = [zero; STRIPS];
        let mut axes = [[zero; 3]; STRIPS];
        for strip in 0..strips {
            (positions[strip], axes[strip]) = predict(simd, &neighbours, strip, &weights, stencil);
        }
        let step = predict::step(row.influence, self.cloth.boost) as f32 * self.cloth.step / STEP as f32;
        for (axis, symbols) in lines.iter().enumerate() {
            if axis == 1 {
                for strip in 0..strips {
                    let [along, across] = slack(simd, positions[strip], &neighbours, strip, stencil);
                    positions[strip] = positions[strip] + axes[strip][1] * along + axes[strip][2] * across;
                }
            }
            let amounts = self.cosines.synthesise(simd, symbols, self.frames.len(), step);
            for strip in 0..STRIPS {
                positions[strip] = positions[strip] + axes[strip][axis] * amounts[strip];
            }
        }
        for (channel, line) in lines.iter_mut().enumerate() {
            for (values, position) in line.as_chunks_mut().0.iter_mut().zip(&positions) {
                *values = *round::<S, _, i32x8<S>>(position.0[channel]);
            }
        }
        (0..strips).for_each(|strip| path[strip].0 = positions[strip].stored());
    }
}

/// A vertex's position by its neighbours, and its axes: the normal, the first tangent's direction and a third. They
/// are the world's where the tangents span nothing.
#[inline(always)]
fn predict<S: Simd>(
    simd: S,
    paths: &[&[Strip]; NEIGHBOURS],
    strip: usize,
    weights: &[f32; NEIGHBOURS],
    stencil: &Stencil,
) -> (Vector<S>, [Vector<S>; 3]) {
    let origin = Vector::load(simd, &paths[0][strip].0);
    let [mut sum, mut tangent, mut other] = [Vector::splat(simd, [0.0; 3]); 3];
    for i in 1..ARMS {
        let arm = Vector::load(simd, &paths[i][strip].0) - origin;
        sum = sum + arm * weights[i];
        (tangent, other) = (tangent + arm * stencil.gradients[0][i], other + arm * stencil.gradients[1][i]);
    }
    for i in ARMS..NEIGHBOURS {
        sum = sum + (Vector::load(simd, &paths[i][strip].0) - origin) * weights[i];
    }
    let (normal, one) = (tangent.cross(other), Scalar::splat(simd, 1.0));
    let area = normal.dot(normal);
    let normal = (normal * (one / area.sqrt())).if_above(area, 1e-6, [0.0, 0.0, 1.0]);
    let along = (tangent * (one / tangent.dot(tangent).sqrt())).if_above(area, 1e-6, [1.0, 0.0, 0.0]);
    (sum + origin, [normal, along, normal.cross(along)])
}

/// The move along the two tangents that brings the distances to the neighbours most of the way back to rest.
#[inline(always)]
fn slack<S: Simd>(
    simd: S,
    position: Vector<S>,
    paths: &[&[Strip]; NEIGHBOURS],
    strip: usize,
    stencil: &Stencil,
) -> [Scalar<S>; 2] {
    let [mut along, mut across] = [Scalar::splat(simd, 0.0); 2];
    for (i, path) in paths[..ARMS].iter().enumerate() {
        let arm = Vector::load(simd, &path[strip].0) - position;
        let excess = arm.dot(arm) - stencil.rest[i];
        along += excess * (PULL * stencil.gradients[0][i]);
        across += excess * (PULL * stencil.gradients[1][i]);
    }
    [along, across]
}
