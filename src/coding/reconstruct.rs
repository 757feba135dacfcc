//! From coefficients to values on the grid. `shaders/reconstruct.wgsl` must give the same bits.

use rayon::prelude::*;

use super::basis::{Model, WEAK_BITS, WIDE_BITS, stride};
use super::corrections::Correction;
use super::grid::Grid;
use super::layout::{Layout, Mix};
use super::regions::SHARE_BITS;
use super::samples::{LANES, Samples, Shape, TILE};
use crate::math::simd;
use crate::scene::by_channels;

const ROWS_PER_TASK: usize = 64;
/// Rows that share each load of the basis.
const GANG: usize = 4;

/// Each row's trajectory in grid units, padded to the pitch.
pub fn trajectories(layout: &Layout, models: &[Model], coefficients: &[i32], pitch: usize) -> Vec<i32> {
    let stride = stride(models);
    let mut out = vec![0; layout.rows.len() * pitch];
    (&layout.blocks, models, layout.split(&mut out, pitch)).into_par_iter().for_each(|(block, model, out)| {
        let coefficients = &coefficients[block.rows.start * stride..block.rows.end * stride];
        let tasks = coefficients.par_chunks(ROWS_PER_TASK * stride).zip(out.par_chunks_mut(ROWS_PER_TASK * pitch));
        tasks.for_each(|(coefficients, out)| multiply(model, coefficients, stride, out));
    });
    out
}

simd! {
    fn multiply(model: &Model, coefficients: &[i32], stride: usize, out: &mut [i32]) {
        let (pitch, rows) = (model.mean.len(), coefficients.len() / stride);
        let mut strip = vec![[0; LANES]; model.components];
        for start in (0..pitch).step_by(LANES) {
            for (lanes, vector) in strip.iter_mut().zip(model.vectors.chunks(pitch)) {
                lanes.copy_from_slice(&vector[start..][..LANES]);
            }
            let (wide, weak) = strip.split_at(model.wide);
            for first in (0..rows).step_by(GANG) {
                // A short gang repeats its last row.
                let gang: [usize; GANG] = std::array::from_fn(|i| (first + i).min(rows - 1));
                let sums = weak_sums(gang.map(|row| &coefficients[row * stride + wide.len()..][..weak.len()]), weak);
                for (row, weak) in gang.into_iter().zip(sums) {
                    let wide = wide_sum(&coefficients[row * stride..], wide);
                    let (out, mean) = (&mut out[row * pitch + start..][..LANES], &model.mean[start..][..LANES]);
                    for lane in 0..LANES {
                        let sum = ((wide[lane] >> WIDE_BITS) as i32).wrapping_add(weak[lane] >> WEAK_BITS);
                        out[lane] = mean[lane].wrapping_add(sum);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn weak_sums(coefficients: [&[i32]; GANG], strip: &[[i32; LANES]]) -> [[i32; LANES]; GANG] {
    let mut sums = [[1i32 << WEAK_BITS >> 1; LANES]; GANG];
    for (component, vector) in strip.iter().enumerate() {
        for row in 0..GANG {
            let coefficient = coefficients[row][component];
            for lane in 0..LANES {
                sums[row][lane] = sums[row][lane].wrapping_add(coefficient.wrapping_mul(vector[lane]));
            }
        }
    }
    sums
}

#[inline(always)]
fn wide_sum(coefficients: &[i32], strip: &[[i32; LANES]]) -> [i64; LANES] {
    let mut sum = [1i64 << WIDE_BITS >> 1; LANES];
    for (&coefficient, vector) in coefficients.iter().zip(strip) {
        for lane in 0..LANES {
            sum[lane] = sum[lane].wrapping_add(i64::from(coefficient) * i64::from(vector[lane]));
        }
    }
    sum
}

/// One vertex's trajectory: the cross-fade of its two rows.
#[inline(always)]
pub fn mix(Mix { own, guest, share }: Mix, trajectories: &[i32], out: &mut [i32]) {
    let [own, guest] = [own, guest].map(|row| &trajectories[row as usize * out.len()..]);
    for ((out, &own), &guest) in out.iter_mut().zip(own).zip(guest) {
        let pull = guest.wrapping_sub(own).wrapping_mul(share).wrapping_add(1 << SHARE_BITS >> 1);
        *out = own.wrapping_add(pull >> SHARE_BITS);
    }
}

/// Mixes and corrects all trajectories, and turns them into floats.
pub fn samples(shape: Shape, grid: Grid, mixes: &[Mix], trajectories: &[i32], corrections: &[Correction]) -> Samples {
    let (mut samples, unit) = (Samples::zeroed(shape), grid.unit());
    samples.tiles_mut().zip(mixes.par_chunks(TILE)).enumerate().for_each(|(index, (tile, mixes))| {
        let skipped = corrections.partition_point(|correction| (correction.vertex as usize) < index * TILE);
        let (mut line, mut corrections) = (vec![0; shape.pitch()], corrections[skipped..].iter().peekable());
        by_channels!(shape.channels, C => {
            for (place, &rows) in mixes.iter().enumerate() {
                mix(rows, trajectories, &mut line);
                let line = line.as_chunks_mut::<C>().0;
                while let Some(next) = corrections.next_if(|next| next.vertex as usize == index * TILE + place) {
                    for (value, offset) in line[next.frame as usize].iter_mut().zip(next.offset) {
                        *value = value.wrapping_add(offset.wrapping_mul(grid.quantum));
                    }
                }
                let frames = tile.as_chunks_mut::<C>().0.as_chunks_mut::<TILE>().0;
                for (frame, values) in frames.iter_mut().zip(line) {
                    frame[place] = values.map(|value| value as f32 * unit);
                }
            }
        });
    });
    samples
}
