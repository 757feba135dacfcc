//! Runs `extent.wgsl`, then `covariance.wgsl`.
//!
//! The eigenvalues that matter span about 1e11, which is more than `f32` sums can hold. So a cloud's trajectories are
//! taken about one of them, rounded to integers of nearly a float's precision, and summed exactly. A column of ones
//! gives the mean. Only one triangle of sums comes down for each cloud.

use bytemuck::{Pod, Zeroable};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::frames::{Frames, with_frames};
use super::{DEPTH, rounds};
use crate::backend::{Moments, cpu};
use crate::error::Result;
use crate::gpu::{Device, Groups, Kernel, constants, params, shaders};
use crate::math::power_of_two;

/// The rows that one workgroup sums.
const RUN: usize = 1024;
/// The frames that one workgroup of `extent` takes.
const STRIP: usize = 8;
/// Values are within 2 to this power, so that an `f32` sum of [`DEPTH`] products shows its high word.
const VALUE_BITS: u32 = 22;
/// A smaller extent counts as one with this exponent field, so that its gain is a finite float.
const LEAST_EXPONENT: u32 = 32;

params! {
    struct Params {
        vertices: u32,
        channels: u32,
        first_frame: u32,
        scale: f32,
        frames: u32,
        /// The squares that cover a triangle.
        squares: u32,
    }
}

pub static EXTENT: Kernel = Kernel {
    name: "extent",
    params: Params::WGSL,
    constants: constants![STRIP: u32],
    sources: shaders!["frames", "cloud", "extent"],
};

pub static COVARIANCE: Kernel = Kernel {
    name: "covariance",
    params: Params::WGSL,
    constants: constants![DEPTH: u32, LEAST_EXPONENT: u32],
    sources: shaders!["frames", "cloud", "covariance"],
};

/// Consecutive vertices of one cloud.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Run {
    cloud: u32,
    /// The cloud's [`centre`] and its [`value_bits`].
    centre: u32,
    bits: u32,
    /// Its place among the vertices of all clouds.
    first: u32,
    rows: u32,
}

/// The vertex whose trajectory is subtracted from the others. Any will do, as the sums are exact.
fn centre(cloud: &[u32]) -> u32 {
    cloud[cloud.len() / 2]
}

/// A huge cloud's values have fewer bits, so that their sums fit an `i64`.
fn value_bits(cloud: &[u32]) -> u32 {
    VALUE_BITS.min((62 - cloud.len().ilog2()) / 2)
}

/// The power of two that takes an extent, given as a float's bits, to just within so many bits.
fn gain(extent: u32, bits: u32) -> f64 {
    let exponent = (extent >> 23).clamp(LEAST_EXPONENT, 254);
    power_of_two(126 + bits as i32 - exponent as i32)
}

/// The entries of a lower triangle before one of its rows.
fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

/// See [`Loaded::moments`](crate::backend::Loaded::moments). `host` has the same frames, for the centres.
pub fn moments(device: &Device, frames: &Frames, host: cpu::Frames, clouds: &[Vec<u32>]) -> Result<Vec<Moments>> {
    let entries = triangle(frames.shape.dimensions() + 1);
    let sizes = clouds.iter().map(|cloud| (entries * size_of::<i64>()).max(size_of_val(&cloud[..])));
    let mut moments = Vec::with_capacity(clouds.len());
    for round in rounds(sizes, device.tuning.buffer_bytes) {
        moments.extend(of_round(device, frames, host, &clouds[round])?);
    }
    Ok(moments)
}

fn of_round(device: &Device, frames: &Frames, host: cpu::Frames, clouds: &[Vec<u32>]) -> Result<Vec<Moments>> {
    let shape = frames.shape;
    let tile = device.tuning.tile();
    let across = (shape.dimensions() + 1).div_ceil(tile) as u32;
    let squares: Vec<[u32; 2]> = (0..across).flat_map(|row| (0..=row).map(move |column| [row, column])).collect();
    let params = with_frames!(frames, Params { frames: shape.frames as u32, squares: squares.len() as u32 });
    let runs = runs(clouds);
    let rows: usize = clouds.iter().map(Vec::len).sum();
    let values = rows * shape.dimensions();

    let mut batch = device.batch();
    let run_table = batch.table(&runs)?;
    let vertices = batch.table(&clouds.concat())?;
    let extents = batch.zeroed::<u32>(clouds.len())?;
    let groups = Groups::sharing(runs.len() * shape.frames.div_ceil(STRIP), 32 * values);
    batch.dispatch(&EXTENT, params, &[&frames.buffer, &run_table, &vertices, &extents], groups)?;
    batch.count(&EXTENT, (3 * values) as f64, (values * size_of::<f32>()) as f64);

    let entries = triangle(shape.dimensions() + 1);
    let square_table = batch.table(&squares)?;
    let totals = batch.zeroed::<i64>(clouds.len() * entries)?;
    let groups = Groups::sharing(runs.len() * squares.len(), 4 * rows * squares.len() * tile * tile);
    let buffers = [&frames.buffer, &run_table, &vertices, &extents, &square_table, &totals];
    batch.dispatch(&COVARIANCE, params, &buffers, groups)?;
    // Each term is multiplied and added twice: as integers and as floats.
    batch.count(&COVARIANCE, (4 * rows * entries) as f64, (values * size_of::<f32>() + totals.bytes()) as f64);

    let extents = batch.download::<u32>(&extents, clouds.len())?;
    let totals = batch.download::<i64>(&totals, clouds.len() * entries)?;
    let downloads = batch.wait()?;
    device.tally(|traffic| traffic.covariance_bytes += (clouds.len() * entries * size_of::<i64>()) as u64);
    let extents = downloads.get(extents)?;
    downloads.with(totals, |totals| {
        let of_cloud = |(cloud, extent, sums): (&Vec<u32>, u32, &[i64])| {
            let centre = (0..shape.frames).flat_map(|frame| host.get(centre(cloud), frame));
            let centre = centre.map(|&value| f64::from(value * frames.scale));
            let centre = DVector::from_iterator(shape.dimensions(), centre);
            about_mean(sums, cloud.len(), centre, 1.0 / gain(extent, value_bits(cloud)))
        };
        (clouds, extents, totals.par_chunks(entries)).into_par_iter().map(of_cloud).collect()
    })
}

fn runs(clouds: &[Vec<u32>]) -> Vec<Run> {
    let mut runs = Vec::new();
    let mut first = 0;
    for (number, cloud) in (0..).zip(clouds) {
        for vertices in cloud.chunks(RUN) {
            let rows = vertices.len() as u32;
            runs.push(Run { cloud: number, centre: centre(cloud), bits: value_bits(cloud), first, rows });
            first += rows;
        }
    }
    runs
}

/// The moments from a triangle of sums, whose values were multiples of `unit` about `centre`.
fn about_mean(sums: &[i64], rows: usize, centre: DVector<f64>, unit: f64) -> Moments {
    let size = centre.len();
    let offset = DVector::from_fn(size, |i, _| sums[triangle(size) + i] as f64 * unit / rows as f64);
    let mut scatter = DMatrix::zeros(size, size);
    // A row of the lower triangle is a column of the upper one.
    for (index, column) in scatter.as_mut_slice().chunks_mut(size).enumerate() {
        let total = offset[index] * rows as f64;
        let own = &sums[triangle(index)..triangle(index + 1)];
        for ((entry, &sum), other) in column.iter_mut().zip(own).zip(offset.as_slice()) {
            *entry = sum as f64 * (unit * unit) - total * other;
        }
    }
    scatter.fill_lower_triangle_with_upper_triangle();
    Moments { rows, mean: centre + offset, scatter }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(COVARIANCE, Run: cloud centre bits first rows);
    }
}
