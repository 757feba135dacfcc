//! Sums of outer products of trajectories.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::Frames;
use super::gather::{BATCH, gather};
use crate::backend::Projection;
use crate::backend::deflation::assemble;

/// The most partial sums per block.
const PARTS: usize = 8;
/// The lower triangle is computed in panels of this many columns.
const PANEL: usize = 96;

pub fn covariance(frames: Frames, scale: f32, blocks: &[Projection]) -> Vec<DMatrix<f64>> {
    let of_block = |block: &Projection| {
        let parts = block.vertices.par_chunks(block.vertices.len().div_ceil(PARTS).next_multiple_of(4 * BATCH));
        let sums: Vec<_> = parts.map(|vertices| accumulate(frames, scale, block, vertices)).collect();
        assemble(sums.into_iter().sum(), &block.vectors, block.vectors.ncols())
    };
    blocks.par_iter().map(of_block).collect()
}

fn accumulate(frames: Frames, scale: f32, block: &Projection, vertices: &[u32]) -> DMatrix<f64> {
    let (strong, transposed) = (block.vectors.ncols(), block.vectors.transpose());
    let size = strong + frames.shape.dimensions();
    let (mut total, mut recent) = (DMatrix::zeros(size, size), DMatrix::<f32>::zeros(size, size));
    for group in vertices.chunks(4 * BATCH) {
        recent.fill(0.0);
        for batch in group.chunks(BATCH) {
            let mut split = gather(frames, scale, batch, &block.mean, strong);
            if strong > 0 {
                let (mut parts, mut remainder) = split.rows_range_pair_mut(..strong, strong..);
                parts.gemm(1.0, &transposed, &remainder, 0.0);
                remainder.gemm(-1.0, &block.vectors, &parts, 1.0);
            }
            for start in (0..size).step_by(PANEL) {
                let columns = start..size.min(start + PANEL);
                let across = split.rows_range(columns.clone()).transpose();
                recent.view_range_mut(start.., columns).gemm(1.0, &split.rows_range(start..), &across, 1.0);
            }
        }
        total.zip_apply(&recent, |total: &mut f64, recent| *total += f64::from(recent));
    }
    total
}
