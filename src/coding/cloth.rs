//! The cloth form, for surfaces that wrinkle too freely for any basis but hardly stretch.
//!
//! What prediction misses of such a surface lies along its normal, wherever that points in each frame; and given the
//! height along the normal, the distances to the neighbours say where the vertex lies in the plane. So the miss is
//! turned into each frame's own axes, and each axis is coded as cosines over a *stretch* of frames.
//!
//! This runs on the CPU only, in `f32` operations of fixed order. Each lane is one frame.

use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::layout::{Layout, Row, WEIGHT_BITS};
use super::predict::{self, BOOSTS, STEP};
use super::samples::Shape;
use super::stencil::{ARMS, Stencil};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::{Point, simd};

/// The most frames in a stretch.
const FRAMES: usize = 32;
/// Half of a squared length's gradient would restore the lengths fully. Cloth also bends, so this is a little less.
const PULL: f32 = 0.40625;
const ROWS_PER_TASK: usize = 64;

type Line = [f32; FRAMES];
type Vector = [Line; 3];

/// The settings of a segment in cloth form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cloth {
    /// The step of the pose's lattice, in grid units.
    pub lattice: f64,
    /// The full step of a cosine, in grid units.
    pub step: f32,
    pub boost: i32,
}

/// What the encoder wants coded.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub frames: &'a [Arc<[f32]>],
    /// Grid units per unit of the frames.
    pub scale: f32,
    /// Eighths of a step that are added to a miss before it is rounded towards zero.
    pub rounding: i32,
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

    /// Each row's trajectory. With a target this writes the symbols, and else it reads them. A row of either is as
    /// long as the pitch.
    pub fn run(
        &self,
        layout: &Layout,
        points: &[Point],
        shape: Shape,
        symbols: &mut [i32],
        target: Option<Target>,
    ) -> Vec<i32> {
        let (pitch, count) = (shape.pitch(), shape.frames.div_ceil(FRAMES));
        let mut trajectories = vec![0; symbols.len()];
        let blocks = (&layout.blocks, layout.split(symbols, pitch), layout.split(&mut trajectories, pitch));
        blocks.into_par_iter().for_each(|(block, symbols, trajectories)| {
            let (rows, vertices) = (&layout.rows[block.rows.clone()], &layout.vertices[block.rows.clone()]);
            let point = |row: u32| points[vertices[row as usize] as usize];
            let stencil = |(index, row)| Stencil::new(row, point(index as u32), point, self.lattice);
            let stencils: Vec<Stencil> = rows.par_iter().enumerate().map(stencil).collect();
            let mut placed = vec![[[0.0; FRAMES]; 3]; rows.len()];
            for frames in (0..count).map(|index| index * shape.frames / count..(index + 1) * shape.frames / count) {
                let cosines = Cosines::new(frames.len());
                for level in &block.levels {
                    let (earlier, later) = placed.split_at_mut(level.start);
                    // The first level has no neighbours, and reads zeros in their place.
                    let earlier = if level.start == 0 { &[[[0.0; FRAMES]; 3]] } else { &*earlier };
                    let stretch = Stretch { cloth: *self, frames: frames.clone(), cosines: &cosines, earlier, target };
                    let lines = level.start * pitch..level.end * pitch;
                    let (symbols, out) = (&mut symbols[lines.clone()], &mut trajectories[lines]);
                    let tasks = (level.clone(), later, symbols.par_chunks_mut(pitch), out.par_chunks_mut(pitch));
                    tasks.into_par_iter().with_min_len(ROWS_PER_TASK).for_each(|(row, placed, symbols, out)| {
                        *placed = code_row(&stretch, &rows[row], &stencils[row], vertices[row], symbols, out);
                    });
                }
            }
        });
        trajectories
    }
}

/// One level's part of a stretch.
struct Stretch<'a> {
    cloth: Cloth,
    frames: Range<usize>,
    cosines: &'a Cosines,
    earlier: &'a [Vector],
    target: Option<Target<'a>>,
}

simd! {
    fn code_row(
        stretch: &Stretch,
        row: &Row,
        stencil: &Stencil,
        vertex: u32,
        symbols: &mut [i32],
        out: &mut [i32],
    ) -> Vector {
        let (frames, values) = (&stretch.frames, 3 * stretch.frames.start..3 * stretch.frames.end);
        let neighbours = row.neighbours.map(|row| &stretch.earlier[row as usize]);
        let (origin, arms) = (neighbours[0], &neighbours[..ARMS]);
        let weights = row.weights.map(|weight| weight as f32 / (1 << WEIGHT_BITS) as f32);
        let mut position = combine(origin, &neighbours, &weights);
        add(&mut position, origin, &[1.0; FRAMES]);
        let axes = axes(&combine(origin, arms, &stencil.gradients[0]), &combine(origin, arms, &stencil.gradients[1]));

        let mut wanted = [[0.0; FRAMES]; 3];
        if let Some(target) = stretch.target {
            for (lane, frame) in target.frames[frames.clone()].iter().enumerate() {
                let source = frame.as_chunks::<3>().0[vertex as usize];
                (0..3).for_each(|channel| wanted[channel][lane % FRAMES] = source[channel] * target.scale);
            }
        }
        let step = predict::step(row.influence, stretch.cloth.boost) as f32 * stretch.cloth.step / STEP as f32;
        for (index, (axis, symbols)) in axes.iter().zip(symbols[values.clone()].chunks_mut(frames.len())).enumerate() {
            if index == 1 {
                let [along, across] = slack(&position, arms, stencil);
                add(&mut position, &axes[1], &along);
                add(&mut position, &axes[2], &across);
            }
            if let Some(target) = stretch.target {
                let spectrum = stretch.cosines.analyse(&dot(&difference(&wanted, &position), axis), frames.len());
                for (symbol, amplitude) in symbols.iter_mut().zip(spectrum) {
                    *symbol = (amplitude / step + (target.rounding as f32 / 8.0).copysign(amplitude)) as i32;
                }
            }
            add(&mut position, axis, &stretch.cosines.synthesise(symbols, step));
        }
        for (lane, out) in out[values].as_chunks_mut::<3>().0.iter_mut().enumerate() {
            *out = from_fn(|channel| position[channel][lane % FRAMES].round_ties_even() as i32);
        }
        position
    }
}

/// The weighted sum of the neighbours' offsets from `origin`, which is the first of them.
#[inline(always)]
fn combine(origin: &Vector, neighbours: &[&Vector], weights: &[f32]) -> Vector {
    let mut sum = [[0.0; FRAMES]; 3];
    for (neighbour, &weight) in neighbours.iter().zip(weights).skip(1) {
        add(&mut sum, &difference(neighbour, origin), &[weight; FRAMES]);
    }
    sum
}

/// The normal, the first tangent's direction and the third axis; or the world's axes where the tangents span nothing.
#[inline(always)]
fn axes(tangent: &Vector, other: &Vector) -> [Vector; 3] {
    let normal = cross(tangent, other);
    let [area, length] = [dot(&normal, &normal), dot(tangent, tangent)];
    let [mut normal, mut along] = [normal, *tangent];
    for lane in 0..FRAMES {
        let (spans, scales) = (area[lane] > 1e-6, [1.0 / area[lane].sqrt(), 1.0 / length[lane].sqrt()]);
        for channel in 0..3 {
            normal[channel][lane] = if spans { normal[channel][lane] * scales[0] } else { [0.0, 0.0, 1.0][channel] };
            along[channel][lane] = if spans { along[channel][lane] * scales[1] } else { [1.0, 0.0, 0.0][channel] };
        }
    }
    [normal, along, cross(&normal, &along)]
}

/// The move along the two tangents that brings the distances to the neighbours most of the way back to rest.
#[inline(always)]
fn slack(position: &Vector, arms: &[&Vector], stencil: &Stencil) -> [Line; 2] {
    let mut moves = [[0.0; FRAMES]; 2];
    for (i, neighbour) in arms.iter().enumerate() {
        let arm = difference(neighbour, position);
        let squared = dot(&arm, &arm);
        for (moves, gradient) in moves.iter_mut().zip(&stencil.gradients) {
            for lane in 0..FRAMES {
                moves[lane] += PULL * gradient[i] * (squared[lane] - stencil.rest[i]);
            }
        }
    }
    moves
}

#[inline(always)]
fn add(sum: &mut Vector, direction: &Vector, amount: &Line) {
    for channel in 0..3 {
        for lane in 0..FRAMES {
            sum[channel][lane] += direction[channel][lane] * amount[lane];
        }
    }
}

#[inline(always)]
fn difference(a: &Vector, b: &Vector) -> Vector {
    let mut out = *a;
    for channel in 0..3 {
        for lane in 0..FRAMES {
            out[channel][lane] -= b[channel][lane];
        }
    }
    out
}

#[inline(always)]
fn dot([a, b, c]: &Vector, [x, y, z]: &Vector) -> Line {
    let mut out = [0.0; FRAMES];
    for lane in 0..FRAMES {
        out[lane] = a[lane] * x[lane] + b[lane] * y[lane] + c[lane] * z[lane];
    }
    out
}

#[inline(always)]
fn cross(a: &Vector, b: &Vector) -> Vector {
    let mut out = [[0.0; FRAMES]; 3];
    for (channel, [i, j]) in [[1, 2], [2, 0], [0, 1]].into_iter().enumerate() {
        for lane in 0..FRAMES {
            out[channel][lane] = a[i][lane] * b[j][lane] - a[j][lane] * b[i][lane];
        }
    }
    out
}

/// The orthonormal cosine transform (DCT-II) of a stretch.
struct Cosines {
    by_frequency: [Line; FRAMES],
    by_frame: [Line; FRAMES],
}

impl Cosines {
    fn new(frames: usize) -> Self {
        // Libraries differ in the last bits of a cosine, and this series does not.
        let cosine = |angle: f64| {
            (1..=20).rev().fold(1.0, |rest, n| 1.0 - rest * angle * angle / f64::from(2 * n * (2 * n - 1)))
        };
        let circle: Vec<f64> =
            (0..4 * frames).map(|i| cosine(std::f64::consts::PI * i as f64 / (2 * frames) as f64)).collect();
        let entry = |frequency: usize, frame: usize| {
            let scale = (if frequency == 0 { 1.0 } else { 2.0 } / frames as f64).sqrt();
            (scale * circle[frequency * (2 * frame + 1) % circle.len()]) as f32
        };
        Self {
            by_frequency: from_fn(|frequency| from_fn(|frame| entry(frequency, frame))),
            by_frame: from_fn(|frame| from_fn(|frequency| entry(frequency, frame))),
        }
    }

    #[inline(always)]
    fn analyse(&self, values: &Line, frames: usize) -> Line {
        weighted_sum(&self.by_frame, values[..frames].iter().copied())
    }

    #[inline(always)]
    fn synthesise(&self, symbols: &[i32], step: f32) -> Line {
        weighted_sum(&self.by_frequency, symbols.iter().map(|&symbol| symbol as f32 * step))
    }
}

#[inline(always)]
fn weighted_sum(lines: &[Line], weights: impl Iterator<Item = f32>) -> Line {
    let mut sum = [0.0; FRAMES];
    for (line, weight) in lines.iter().zip(weights) {
        for lane in 0..FRAMES {
            sum[lane] += weight * line[lane];
        }
    }
    sum
}
