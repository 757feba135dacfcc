//! Runs `covariance.wgsl` on deflated trajectories, and adds its few partial sums in `f64`.

use std::sync::Arc;

use nalgebra::{DMatrix, DMatrixView};
use rayon::prelude::*;

use super::deflation::{assemble, strong_directions};
use super::kernels::{self, DEPTH, Params, RUN};
use super::project::Gathered;
use super::tables::tiles;
use super::window::Frames;
use crate::backend::{Cloud, Pending, cpu};
use crate::gpu::{Device, Groups};

/// The most partial sums per block: enough workgroups to fill a card, and little to download.
const PARTS: usize = 32;
/// A part is worth its download from this many rows.
const PART_ROWS: usize = 8 * RUN;

pub fn covariance(
    device: &Arc<Device>,
    frames: &Frames,
    host: cpu::Frames,
    blocks: &[Cloud],
) -> Pending<Vec<DMatrix<f64>>> {
    let directions: Vec<_> =
        blocks.par_iter().map(|block| strong_directions(host, frames.params.scale, block)).collect();
    let strong = directions.iter().map(DMatrix::ncols).fold(1, usize::max).next_multiple_of(DEPTH);
    let tile = device.tuning.tile();
    let across = (strong + frames.shape.pitch()).div_ceil(tile);
    let squares: Vec<[u32; 2]> =
        (0..across as u32).flat_map(|row| (0..=row).map(move |column| [row, column])).collect();
    let parts = tiles(blocks.iter().map(|block| block.vertices.len()), |rows| rows.div_ceil(PARTS).max(PART_ROWS));
    let groups = Groups { count: parts.len() * squares.len(), work: tile * tile * RUN };

    let totals = super::run(device, |batch| {
        let gathered =
            Gathered::new(batch, frames, &Vec::from_iter(blocks.iter().map(|it| (&it.vertices[..], &it.mean[..]))))?;
        let strong_parts = gathered.project(batch, &directions, strong)?;
        gathered.deflate(batch, &directions, &strong_parts, strong)?;
        let (totals, tables) =
            (batch.zeroed::<f32>(groups.count * tile * tile)?, [batch.table(&parts)?, batch.table(&squares)?]);
        for offset in (0..parts.iter().map(|part| part.rows).max().unwrap_or(0)).step_by(RUN) {
            let params = Params { offset, count: squares.len() as u32, inner: strong as u32, ..frames.params };
            batch.dispatch(
                &kernels::COVARIANCE,
                params,
                &[&tables[0], &tables[1], &strong_parts, &gathered.trajectories, &totals],
                groups,
            )?;
        }
        let (rows, size) =
            (parts.iter().map(|part| f64::from(part.rows)).sum::<f64>(), (strong + frames.shape.dimensions()) as f64);
        batch.count(&kernels::COVARIANCE, rows * size * (size + 1.0), rows * size * size_of::<f32>() as f64);
        Ok(totals)
    });

    super::pending::<f32>(device, totals, groups.count * tile * tile).map(move |totals| {
        let mut sums = vec![DMatrix::<f64>::zeros(across * tile, across * tile); directions.len()];
        let places = parts.iter().flat_map(|part| squares.iter().map(move |square| (part.block as usize, square)));
        for ((block, &[row, column]), values) in places.zip(totals.chunks(tile * tile)) {
            let mut square = sums[block].view_mut((row as usize * tile, column as usize * tile), (tile, tile));
            square.zip_apply(&DMatrixView::from_slice(values, tile, tile), |sum, value| *sum += f64::from(value));
        }
        sums.into_iter().zip(&directions).map(|(sums, directions)| assemble(sums, directions, strong)).collect()
    })
}
