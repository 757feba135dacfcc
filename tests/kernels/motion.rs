//! The kernels that describe motion: the MMD search, and the stretch of edges.

use std::sync::Arc;

use i3d_gpu::backend::cpu::Frames;
use i3d_gpu::backend::{REACH, Search};
use i3d_gpu::coding::samples::Shape;
use nalgebra::{DMatrix, DVector};

use crate::{load, on_each_backend, random_frames, shapes, trajectory};

#[test]
fn mmd_matches_its_definition() {
    on_each_backend(|backend| {
        for (shape, bandwidth) in
            shapes().filter(|shape| shape.frames > 1).flat_map(|shape| [(shape, 0.0), (shape, 30.0)])
        {
            let values = random_frames(shape, 1.0);
            let search = Search { sample: (0..shape.vertices as u32).rev().collect(), bandwidth, floor: 0.25 };
            let (loaded, view) = load(backend, Frames::new(&values, shape), 0.5);
            let scores = loaded.mmd(&view, &search).unwrap();

            let step = |pair: &[Arc<[f32]>]| {
                DVector::from_fn(pair[0].len(), |i, _| 0.5 * (f64::from(pair[1][i]) - f64::from(pair[0][i])))
            };
            let (steps, count) = (values.windows(2).map(step).collect::<Vec<_>>(), shape.vertices as f64);
            let motion =
                steps.iter().map(|step| step.norm_squared() / count).sum::<f64>() / steps.len() as f64 + 0.0625;
            let variance = if bandwidth > 0.0 { f64::from(bandwidth).powi(2) } else { motion };
            let mean_kernel = |a: &[DVector<f64>], b: &[DVector<f64>]| {
                let pairs = a.iter().flat_map(|a| b.iter().map(move |b| (a - b).norm_squared() / count));
                pairs.map(|squared| (-squared / (2.0 * variance)).exp()).sum::<f64>() / (REACH * REACH) as f64
            };
            assert_eq!(scores.len(), shape.frames);
            for (frame, score) in scores.into_iter().enumerate() {
                let both = frame.checked_sub(REACH).and_then(|start| steps.get(start..frame + REACH));
                let wanted = both.map(|steps| steps.split_at(REACH)).map_or(0.0, |(before, after)| {
                    let discrepancy =
                        mean_kernel(before, before) - 2.0 * mean_kernel(before, after) + mean_kernel(after, after);
                    discrepancy / (1.0 - (-motion / (2.0 * variance)).exp())
                });
                assert!((f64::from(score) - wanted).abs() < 1e-4, "{shape:?}, frame {frame}: {score} for {wanted}");
            }
        }
    });
}

#[test]
fn stretch_is_the_range_of_an_edges_length() {
    // The ends of the last shape's edges do not fit 16 bits.
    for shape in shapes().chain([Shape { vertices: 65_600, frames: 2, channels: 1 }]) {
        let values = random_frames(shape, 1.0);
        let frames = Frames::new(&values, shape);
        let edges: Vec<_> = (1..shape.vertices as u32).rev().take(2000).map(|vertex| [vertex, vertex / 2]).collect();
        let mut greatest = vec![0.0f64; shape.vertices];
        let mut mean = 0.0;
        for &[a, b] in &edges {
            let gaps = (trajectory(frames, a) - trajectory(frames, b)) * 2.0;
            let gaps = DMatrix::from_column_slice(shape.channels, shape.frames, gaps.as_slice());
            let lengths = gaps.map(|gap| gap * gap).row_sum().map(f64::sqrt);
            let stretch = lengths.max() - lengths.min();
            [a, b].iter().for_each(|&end| greatest[end as usize] = greatest[end as usize].max(stretch));
            mean += stretch / edges.len() as f64;
        }
        on_each_backend(|backend| {
            let (loaded, view) = load(backend, frames, 2.0);
            let found = loaded.stretch(&view, &edges).unwrap();
            assert_eq!(found.greatest.len(), shape.vertices);
            let is_near = |(&found, wanted): (&f32, &f64)| (f64::from(found) - wanted).abs() < 1e-5;
            assert!(found.greatest.iter().zip(&greatest).all(is_near) && (found.mean - mean).abs() < 1e-5, "{shape:?}");
        });
    }
}
