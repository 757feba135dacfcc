//! Products of trajectories with vectors.

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::Frames;
use super::gather::rows;
use crate::backend::{Axis, Projection};
use crate::math::lanes::{Floats, LANES, Lanes};
use crate::math::product::Factor;
use crate::math::simd;

/// Each trajectory's products with its block's vectors, `stride` to a row.
pub fn project(frames: Frames, scale: f32, blocks: &[Projection], stride: usize) -> Vec<f32> {
    let mut targets = vec![0.0; blocks.iter().map(|block| block.vertices.len() * stride).sum()];
    let mut rest = &mut targets[..];
    let parts: Vec<_> = blocks.iter().filter_map(|block| rest.split_off_mut(..block.vertices.len() * stride)).collect();
    blocks.par_iter().zip(parts).for_each(|(block, out)| {
        let factor = |Axis { vectors, .. }: &Axis| {
            let (length, entries) = (vectors.nrows(), vectors.as_slice());
            Factor::new(vectors.ncols(), length, |vector, place| entries[vector * length + place])
        };
        let factors: Vec<Factor> = block.axes.iter().map(factor).collect();
        rows(frames, scale, (&block.vertices, &block.mean), out, |trajectories, spare, columns| {
            for (axis, factor) in block.axes.iter().zip(&factors) {
                spare.resize(spare.len().max(frames.shape.frames + axis.components.len()), [0.0; LANES]);
                let (turned, products) = spare.split_at_mut(frames.shape.frames);
                factor.times(along(&axis.direction, trajectories, turned), &mut products[..axis.components.len()]);
                axis.components.iter().zip(products).for_each(|(&component, product)| columns[component] = *product);
            }
        });
    });
    targets
}

/// Trajectories as an axis sees them: whole if it has no direction, and else one value for each frame.
pub fn along<'a>(direction: &[f32], trajectories: &'a [Lanes<f32>], out: &'a mut [Lanes<f32>]) -> &'a [Lanes<f32>] {
    simd! {
        fn turn(simd, direction: &[f32], trajectories: &[Lanes<f32>], out: &mut [Lanes<f32>]) {
            for (out, sample) in out.iter_mut().zip(trajectories.chunks_exact(direction.len())) {
                let mut sum = Floats::splat(simd, 0.0);
                for (part, values) in direction.iter().zip(sample) {
                    sum = Floats::simd_from(simd, *values).mul_add(*part, sum);
                }
                *out = *sum;
            }
        }
    }
    if direction.is_empty() {
        return trajectories;
    }
    turn(direction, trajectories, out);
    out
}
