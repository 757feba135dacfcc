//! The cloth form, for surfaces that wrinkle too freely for any basis but hardly stretch.
//!
//! What prediction misses of such a surface lies along its normal, wherever that points in each frame; and given the
//! height along the normal, the distances to the neighbours say where the vertex lies in the plane. So the miss is
//! turned into each frame's own axes, and each axis is coded as cosines over a *stretch* of frames.
//!
//! This runs on the CPU only, in `f32` operations of fixed order. Each lane is one frame.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::i32x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::cosines::{Cosines, FRAMES, STRIPS};
use super::layout::{Layout, Row, WEIGHT_BITS};
use super::predict::{self, BOOSTS, STEP};
use super::samples::Shape;
use super::stencil::{ARMS, Stencil};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::{HALF, round};
use crate::math::vector::{Scalar, Stored, Vector};
use crate::math::{Point, lanes, simd};

/// Half of a squared length's gradient would restore the lengths fully. Cloth also bends, so this is a little less.
const PULL: f32 = 0.40625;
const ROWS_PER_TASK: usize = 64;

/// A vertex's positions in a strip of frames. Its *path* is as many of these as a stretch has.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Strip(pub Stored);

/// The settings of a segment in cloth form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cloth {
    /// The step of the pose's lattice, in grid units.
    pub lattice: f64,
    /// The full step of a cosine, in grid units.
    pub step: f32,
    pub boost: i32,
}

/// A layout's latest stencils, with their lattice. The segments that share it mostly share that too.
#[derive(Default)]
pub struct Stencils(Mutex<Option<(f64, Arc<Vec<Stencil>>)>>);

/// The stretches of so many frames.
pub fn stretches(frames: usize) -> impl Iterator<Item = Range<usize>> {
    let count = frames.div_ceil(FRAMES);
    (0..count).map(move |index| index * frames / count..(index + 1) * frames / count)
}

/// Where a row has each value of its trajectory. It goes by stretch, channel and frame.
pub fn places(frames: usize) -> Vec<usize> {
    let of = |frames: Range<usize>| (0..3 * frames.len()).map(move |i| 3 * frames.start + i % 3 * frames.len() + i / 3);
    stretches(frames).flat_map(of).collect()
}

impl Cloth {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.float(self.lattice);
        out.float(self.step.into());
        out.number(self.boost as usize);
    }

    pub fn read(reader: &mut Reader, shape: Shape) -> Result<Self> {
        ensure!(shape.channels == 3, Corrupt, "cloth has 3 channels, not {}", shape.channels);
        Ok(Self {
            lattice: reader.float()?,
            step: reader.float()? as f32,
            boost: reader.below("a boost", BOOSTS)? as i32,
        })
    }

    /// Replaces the rows' symbols by their trajectories. A row of either is as long as the pitch.
    pub fn restore(&self, layout: &Layout, points: &[Point], shape: Shape, symbols: &mut [i32]) {
        self.run(layout, &self.stencils(layout, points), shape, symbols, None, |_, _| ());
    }

    /// `points` are those of the layout's pose.
    pub fn stencils(&self, layout: &Layout, points: &[Point]) -> Arc<Vec<Stencil>> {
        let latest = || layout.stencils.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, stencils)) = latest().as_ref().filter(|(lattice, _)| *lattice == self.lattice) {
            return Arc::clone(stencils);
        }
        let mut stencils = Vec::with_capacity(layout.rows.len());
        for block in &layout.blocks {
            let point = |row: u32| points[layout.vertices[block.rows.start + row as usize] as usize];
            let rows = layout.rows[block.rows.clone()].par_iter().enumerate().with_min_len(ROWS_PER_TASK);
            stencils.par_extend(rows.map(|(index, row)| Stencil::new(row, point(index as u32), point, self.lattice)));
        }
        Arc::clone(&latest().insert((self.lattice, Arc::new(stencils))).1)
    }

    /// With a `rounding`, replaces the bits of `f32` trajectories by symbols, and else restores.
    ///
    /// It is the eighths of a step that are added to a miss before it is rounded towards zero. `inspect` sees what a
    /// decoder gets of each block in each stretch, path by path.
    pub fn run(
        &self,
        layout: &Layout,
        stencils: &[Stencil],
        shape: Shape,
        values: &mut [i32],
        rounding: Option<i32>,
        mut inspect: impl FnMut(Range<usize>, &[Strip]),
    ) {
        let pitch = shape.pitch();
        for (block, values) in layout.blocks.iter().zip(layout.split(values, pitch)) {
            let (rows, stencils) = (&layout.rows[block.rows.clone()], &stencils[block.rows.clone()]);
            let (mut paths, zeros) = (Vec::new(), [Strip::default(); STRIPS]);
            for frames in stretches(shape.frames) {
                let strips = frames.len().div_ceil(HALF);
                paths.resize(rows.len() * strips, Strip::default());
                for level in &block.levels {
                    let (earlier, later) = paths.split_at_mut(level.start * strips);
                    // The first level has no neighbours, and reads zeros in their place.
                    let earlier = if level.start == 0 { &zeros } else { &*earlier };
                    let cosines = Cosines::of(frames.len());
                    let stretch = Stretch { cloth: *self, frames: frames.clone(), pitch, cosines, earlier, rounding };
                    let tasks = (
                        rows[level.clone()].par_chunks(ROWS_PER_TASK),
                        stencils[level.clone()].par_chunks(ROWS_PER_TASK),
                        values[level.start * pitch..].par_chunks_mut(ROWS_PER_TASK * pitch),
                        later.par_chunks_mut(ROWS_PER_TASK * strips),
                    );
                    let code = |(rows, stencils, values, paths)| code_rows(&stretch, rows, stencils, values, paths);
                    tasks.into_par_iter().for_each(code);
                }
                inspect(frames, &paths);
            }
        }
    }
}

/// One level's part of a stretch.
struct Stretch<'a> {
    cloth: Cloth,
    frames: Range<usize>,
    pitch: usize,
    cosines: &'a Cosines,
    earlier: &'a [Strip],
    rounding: Option<i32>,
}

simd! {
    fn code_rows(simd, stretch: &Stretch, rows: &[Row], stencils: &[Stencil], values: &mut [i32], paths: &mut [Strip]) {
        let paths = paths.chunks_mut(stretch.frames.len().div_ceil(HALF));
        for (((row, stencil), values), path) in rows.iter().zip(stencils).zip(values.chunks_mut(stretch.pitch)).zip(paths) {
            let start = |channel: usize| 3 * stretch.frames.start + channel * stretch.frames.len();
            let mut lines = [[0; FRAMES]; 3];
            for (channel, line) in lines.iter_mut().enumerate() {
                // Spare lanes may hold anything, and a copy of a fixed length needs no call.
                match values[start(channel)..].first_chunk() {
                    Some(whole) => *line = *whole,
                    None => line[..stretch.frames.len()].copy_from_slice(&values[start(channel)..start(channel + 1)]),
                }
            }
            stretch.code(simd, row, stencil, &mut lines, path);
            for (channel, line) in lines.iter().enumerate() {
                values[start(channel)..start(channel + 1)].copy_from_slice(&line[..stretch.frames.len()]);
            }
        }
    }
}

impl Stretch<'_> {
    /// Replaces a row's channels by the symbols of its axes, or the reverse.
    #[inline(always)]
    fn code<S: Simd>(&self, simd: S, row: &Row, stencil: &Stencil, lines: &mut [[i32; FRAMES]; 3], path: &mut [Strip]) {
        let strips = path.len().min(STRIPS);
        let neighbours: [&[Strip]; NEIGHBOURS] =
            lanes(|i| &self.earlier[row.neighbours[i] as usize * strips..][..strips]);
        let (weights, zero) =
            (lanes(|i| row.weights[i] as f32 / (1 << WEIGHT_BITS) as f32), Vector::splat(simd, [0.0; 3]));
        let (mut positions, mut axes) = ([zero; STRIPS], [[zero; 3]; STRIPS]);
        for strip in 0..strips {
            (positions[strip], axes[strip]) = predict(simd, &neighbours, strip, &weights, stencil);
        }
        let (mut wanted, floats) = ([zero; STRIPS], bytemuck::cast_ref::<_, [[[f32; HALF]; STRIPS]; 3]>(lines));
        for (strip, wanted) in wanted.iter_mut().enumerate().filter(|_| self.rounding.is_some()) {
            *wanted = Vector::load(simd, &[floats[0][strip], floats[1][strip], floats[2][strip]]);
        }
        let step = predict::step(row.influence, self.cloth.boost) as f32 * self.cloth.step / STEP as f32;
        for (axis, symbols) in lines.iter_mut().enumerate() {
            if axis == 1 {
                for strip in 0..strips {
                    let [along, across] = slack(simd, positions[strip], &neighbours, strip, stencil);
                    positions[strip] = positions[strip] + axes[strip][1] * along + axes[strip][2] * across;
                }
            }
            if let Some(rounding) = self.rounding {
                let mut misses = [zero.0[0]; STRIPS];
                for strip in 0..STRIPS {
                    misses[strip] = (wanted[strip] - positions[strip]).dot(axes[strip][axis]);
                }
                *symbols = self.cosines.quantise(&misses, self.frames.len(), step, rounding as f32 / 8.0);
            }
            let amounts = self.cosines.synthesise(simd, symbols, self.frames.len(), step);
            for strip in 0..STRIPS {
                positions[strip] = positions[strip] + axes[strip][axis] * amounts[strip];
            }
        }
        for (channel, line) in lines.iter_mut().enumerate().filter(|_| self.rounding.is_none()) {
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
