//! Small clips of the kinds that users bake.

use std::f64::consts::TAU;
use std::path::Path;

use i3d_gpu::io::generated::grid;
use i3d_gpu::io::{self, ReadOptions};
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, Topology};
use nalgebra::{Rotation3, Vector3};

use super::{clip, grids, ripple};

/// A simulation that wrinkles.
pub fn cloth() -> Clip {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/cloth.pc2");
    Clip::read(&mut *io::open(&path, &ReadOptions::default()).unwrap().source).unwrap()
}

fn random_vector(random: &mut Random) -> Vector3<f64> {
    Vector3::from_fn(|_, _| random.signed())
}

/// A vertex of one of many curved shards, which rest, fly off tumbling, bounce, and rest again.
pub fn shard(piece: usize, side: usize, vertex: usize, frame: usize) -> [f64; 3] {
    let mut random = Random(piece as u64);
    let [start, velocity, spin] = [0; 3].map(|_| random_vector(&mut random));
    let [x, y] = [vertex % side, vertex / side].map(|place| place as f64 / (side - 1) as f64 - 0.5);
    let time = (frame as f64 - 8.0).clamp(0.0, 50.0 + 10.0 * start.x);
    let height = (1.0 + 0.3 * start.z - 0.001 * time * time).abs();
    let centre = Vector3::new(start.x + 0.02 * time * velocity.x, start.y + 0.02 * time * velocity.y, height);
    (centre + Rotation3::new(0.2 * time * spin) * Vector3::new(x, y, x * x - y * y) * 0.2).into()
}

pub fn shards(pieces: usize, side: usize, frames: usize) -> Clip {
    clip(grids(side, pieces), frames, |vertex, frame| {
        shard(vertex / (side * side), side, vertex % (side * side), frame)
    })
}

/// A tapering tube, skinned to a chain of bones that swing.
pub fn tentacle(side: usize, frames: usize) -> Clip {
    const BONES: usize = 6;
    clip(grid(side), frames, |vertex, frame| {
        let [around, along] = [vertex % side, vertex / side].map(|place| place as f64 / side as f64);
        let (sin, cos) = (6.0 * around).sin_cos();
        let rest = Vector3::new(0.1 * (1.2 - along) * cos, 0.1 * (1.2 - along) * sin, along);
        let bend = |point: Vector3<f64>, bone: usize| {
            let (joint, phase) = (Vector3::z() * bone as f64 / BONES as f64, frame as f64 * (0.1 + 0.03 * bone as f64));
            let turned = joint
                + Rotation3::from_euler_angles(0.5 * phase.sin(), 0.4 * (0.7 * phase).sin(), 0.0) * (point - joint);
            point.lerp(&turned, (0.5 + 5.0 * (along - joint.z)).clamp(0.0, 1.0))
        };
        (0..BONES).rev().fold(rest, bend).into()
    })
}

/// Points with no faces, in no order, carried round by a vortex.
pub fn swirl(points: usize, frames: usize) -> Clip {
    clip(Topology::points(points), frames, |vertex, frame| {
        let start = random_vector(&mut Random(vertex as u64));
        let angle = 0.02 * frame as f64 / (0.3 + start.xy().norm_squared());
        (Rotation3::new(Vector3::z() * angle) * start + Vector3::z() * 0.2 * (angle + start.x).sin()).into()
    })
}

/// A [`grid`] pinned along one edge, with waves of many lengths running over it.
///
/// Each wave rides on those before it, so that no few components explain the motion.
pub fn sheet(side: usize, frames: usize) -> Clip {
    let mut random = Random(0);
    let waves: Vec<[f64; 6]> = (0..24)
        .map(|wave| {
            let (number, angle) = (5.0 * 1.13f64.powi(wave), TAU * random.signed());
            [angle.cos(), angle.sin(), number, 0.05 * number.sqrt(), TAU * random.signed(), 0.6 / number.powf(1.4)]
        })
        .collect();
    clip(grid(side), frames, |vertex, frame| {
        let rest = [(vertex % side) as f64 / side as f64, (vertex / side) as f64 / side as f64, 0.0];
        waves.iter().fold(rest, |[x, y, z], &[along_x, along_y, number, speed, phase, height]| {
            let (sine, cosine) = (number * (along_x * x + along_y * y) - speed * frame as f64 + phase).sin_cos();
            let height = rest[0] * height;
            [x + height * along_x * cosine, y + height * along_y * cosine, z + height * sine]
        })
    })
}

pub fn turned([x, y, z]: [f64; 3], angle: f64) -> [f64; 3] {
    [x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos(), z]
}

/// Two halves that turn against each other, and turn back at frame 15.
pub fn flapping() -> Clip {
    clip(grid(30), 70, |vertex, frame| {
        let ([x, y, z], time) = (ripple(30, vertex, 0), frame as f64);
        let [z, y, x] = turned([z, y, x], 0.03 * (time - 15.0).abs() * if vertex % 30 < 15 { 1.0 } else { -1.0 });
        [x, y, z + 0.1 * ripple(30, vertex, frame)[2]]
    })
}
