//! Products of trajectories with vectors.

use nalgebra::DMatrixViewMut;
use rayon::prelude::*;

use super::Frames;
use super::gather::{BATCH, gather};
use crate::backend::Projection;

pub fn project(frames: Frames, scale: f32, blocks: &[Projection], stride: usize) -> Vec<f32> {
    let mut targets = vec![0.0; blocks.iter().map(|block| block.vertices.len() * stride).sum()];
    let mut rest = &mut targets[..];
    let parts: Vec<_> = blocks.iter().filter_map(|block| rest.split_off_mut(..block.vertices.len() * stride)).collect();
    blocks.par_iter().zip(parts).filter(|(block, _)| !block.vectors.is_empty()).for_each(|(block, out)| {
        let transposed = block.vectors.transpose();
        block.vertices.par_chunks(BATCH).zip(out.par_chunks_mut(BATCH * stride)).for_each(|(batch, out)| {
            let mut out = DMatrixViewMut::from_slice(out, stride, batch.len());
            out.rows_mut(0, transposed.nrows()).gemm(
                1.0,
                &transposed,
                &gather(frames, scale, batch, &block.mean, 0),
                0.0,
            );
        });
    });
    targets
}
