//! Means and covariances.

use std::sync::Arc;

use i3d_gpu::backend::Backend;
use i3d_gpu::backend::cpu::Frames;
use i3d_gpu::backend::gpu::Tuning;
use i3d_gpu::coding::samples::Shape;
use i3d_gpu::math::random::Random;
use nalgebra::{DMatrix, DVector};

use crate::{common, gpus, load, on_each_backend, random_frames, shapes, trajectory};

/// A cloud's mean, and its trajectories about that, one to a column.
fn centred(frames: Frames, scale: f32, cloud: &[u32]) -> (DVector<f64>, DMatrix<f64>) {
    let columns: Vec<_> = cloud.iter().map(|&vertex| trajectory(frames, vertex) * f64::from(scale)).collect();
    let mut trajectories = DMatrix::from_columns(&columns);
    let mean = trajectories.column_mean();
    trajectories.column_iter_mut().for_each(|mut column| column -= &mean);
    (mean, trajectories)
}

/// Holds the moments of all vertices, of every third, and of one alone to a share of their largest.
fn check(backend: &dyn Backend, frames: Frames, scale: f32, share: f64) {
    let all = 0..frames.shape.vertices as u32;
    let clouds = [all.clone().collect(), all.step_by(3).collect(), vec![0]];
    let (loaded, view) = load(backend, frames, scale);
    let found = loaded.moments(&view, &clouds).unwrap();
    assert_eq!(found.len(), clouds.len());
    for (cloud, found) in clouds.iter().zip(found) {
        let (mean, trajectories) = centred(frames, scale, cloud);
        let scatter = &trajectories * trajectories.transpose();
        assert_eq!(found.rows, cloud.len());
        assert!((found.mean - mean).amax() <= share * trajectories.amax(), "{:?}", frames.shape);
        assert!((found.scatter - &scatter).amax() <= share * scatter.amax(), "{:?}", frames.shape);
    }
}

#[test]
fn moments_match_f64_at_any_scale() {
    for (shape, scale) in shapes().zip([4.0, 1e-9, 1e9].into_iter().cycle()) {
        let values = random_frames(shape, 1.0);
        let scale = 2f32.powf(f32::log2(scale).round());
        on_each_backend(|backend| check(backend, Frames::new(&values, shape), scale, 1e-5));
    }
}

#[test]
fn the_devices_sums_are_exact_at_the_largest_values() {
    let shape = Shape { vertices: 5000, frames: 3, channels: 3 };
    let mut random = Random(5);
    // Whole numbers that differ by less than 2^22 are not rounded. One wrong high word would be 2^32 in 2^56.
    let mut value = || ((1 << 21) - 1 - random.below(1000) as i32) as f32 * random.signed().signum() as f32;
    let values: Vec<Arc<[f32]>> =
        (0..shape.frames).map(|_| (0..3 * shape.vertices).map(|_| value()).collect()).collect();
    gpus().iter().for_each(|gpu| check(&**gpu, Frames::new(&values, shape), 1.0, 1e-12));
}

#[test]
fn clouds_whose_sums_outgrow_a_buffer_take_turns() {
    let Some(gpu) = common::gpu(Tuning { buffer_bytes: 1 << 16, ..Tuning::default() }) else { return };
    let shape = Shape { vertices: 100, frames: 28, channels: 3 };
    check(&*gpu, Frames::new(&random_frames(shape, 1.0), shape), 1.0, 1e-5);
    assert_eq!(gpu.traffic().waits, 2);
}

#[test]
fn eigenvalues_eleven_decades_below_the_largest_are_kept() {
    let shape = Shape { vertices: 1500, frames: 8, channels: 3 };
    let mut random = Random(2);
    let axes = DMatrix::from_fn(24, 24, |_, _| random.signed()).qr().q();
    let data = axes * DMatrix::from_fn(24, 1500, |axis, _| random.signed() * 10f64.powf(-5.5 * axis as f64 / 23.0));
    let values: Vec<Arc<[f32]>> =
        (0..8).map(|frame| data.rows(3 * frame, 3).iter().map(|&x| x as f32).collect()).collect();
    let frames = Frames::new(&values, shape);
    let clouds = [Vec::from_iter(0..1500)];
    let wanted = centred(frames, 1.0, &clouds[0]).1.singular_values().min().powi(2);
    on_each_backend(|backend| {
        let (loaded, view) = load(backend, frames, 1.0);
        let found = loaded.moments(&view, &clouds).unwrap()[0].scatter.symmetric_eigenvalues();
        let least = found.min();
        assert!(found.max() > 1e10 * wanted && (least / wanted - 1.0).abs() < 0.05, "{least} for {wanted}");
    });
}
