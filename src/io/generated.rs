//! A clip of any size made from a formula, for benchmarks that need no files.

use std::f64::consts::TAU;
use std::sync::Arc;

use rayon::prelude::*;

use crate::math::random::Random;
use crate::scene::{Clip, Frame, Scene, Topology};

const WAVES: usize = 24;

/// A square grid of `side` x `side` vertices, in triangles.
pub fn grid(side: usize) -> Topology {
    let cells = (0..side.pow(2)).filter(|v| v % side + 1 < side && v / side + 1 < side);
    let triangles: Vec<_> = cells.flat_map(|v| [[v, v + 1, v + side + 1], [v, v + side + 1, v + side]]).collect();
    let triangles: Vec<_> = triangles.into_iter().map(|corners| corners.map(|vertex| vertex as u32)).collect();
    Topology::triangles(side * side, &triangles).expect("every corner lies in the grid")
}

/// A [`grid`] pinned along one edge, with waves of many lengths running over it.
///
/// Each wave rides on those before it, so that no few components explain the motion.
pub fn sheet(side: usize, frames: usize) -> Clip {
    let mut random = Random(0);
    let waves: Vec<[f64; 6]> = (0..WAVES)
        .map(|wave| {
            let (number, angle) = (5.0 * 1.13f64.powi(wave as i32), TAU * random.signed());
            [angle.cos(), angle.sin(), number, 0.05 * number.sqrt(), TAU * random.signed(), 0.6 / number.powf(1.4)]
        })
        .collect();
    let position = |vertex: usize, time: f64| {
        let rest = [(vertex % side) as f64 / side as f64, (vertex / side) as f64 / side as f64, 0.0];
        let moved = waves.iter().fold(rest, |[x, y, z], &[along_x, along_y, number, speed, phase, height]| {
            let (sine, cosine) = (number * (along_x * x + along_y * y) - speed * time + phase).sin_cos();
            let height = rest[0] * height;
            [x + height * along_x * cosine, y + height * along_y * cosine, z + height * sine]
        });
        moved.map(|value| value as f32)
    };
    let topology = Arc::new(grid(side));
    let frame = |frame: usize| {
        let positions: Vec<f32> = (0..side * side).flat_map(|vertex| position(vertex, frame as f64)).collect();
        Frame::single_mesh(frame as f64, &topology, positions)
    };
    Clip::new(Scene::single_mesh("sheet"), (0..frames).into_par_iter().map(frame).collect())
}
