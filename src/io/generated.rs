//! A clip of any size made from a formula, for benchmarks that need no files.

use std::f64::consts::TAU;
use std::sync::Arc;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::error::{Result, ensure};
use crate::math::lanes::{Floats, LANES};
use crate::math::random::Random;
use crate::math::{lanes, simd};
use crate::scene::{Frame, Scene, Source, Topology};

/// Waves up to the size of the grid, and waves of a few cells. The latter keep it as hard at every size.
const SWELLS: usize = 5;
const RIPPLES: usize = 9;
/// The shortest and the longest ripple, in cells.
const RIPPLE_LENGTHS: [f64; 2] = [4.5, 30.0];
/// Each wave's greatest slope.
const STEEPNESS: f64 = 0.085;

/// A square grid of `side` x `side` vertices, in triangles.
pub fn grid(side: usize) -> Topology {
    let cells = (0..side.pow(2)).filter(|v| v % side + 1 < side && v / side + 1 < side);
    let corners = cells.flat_map(|v| [v, v + 1, v + side + 1, v, v + side + 1, v + side].map(|vertex| vertex as u32));
    let sizes = vec![3; 2 * side.saturating_sub(1).pow(2)];
    Topology::new(side * side, sizes, corners.collect()).expect("every corner lies in the grid")
}

/// Waves on a [`grid`] whose cells are 1 long, made frame by frame.
///
/// Each wave rides on the longer ones, which shift its frequency from place to place. So no few components explain
/// the motion.
pub struct Sea {
    scene: Scene,
    topology: Arc<Topology>,
    side: usize,
    times: Vec<f64>,
    keys: Vec<usize>,
    waves: Vec<Wave>,
}

#[derive(Clone, Copy)]
struct Wave {
    direction: [f32; 2],
    length: f32,
    /// In turns, and in turns per frame.
    phase: f64,
    speed: f64,
}

impl Sea {
    /// A sea of `side` x `side` vertices.
    pub fn new(side: usize, frames: usize) -> Self {
        let ([shortest, longest], mut random) = (RIPPLE_LENGTHS, Random(0));
        let between = |from: f64, to: f64, count: usize| {
            (1..=count).map(move |i| from * (to / from).powf(i as f64 / count as f64))
        };
        let lengths = between(longest.max(side as f64), longest, SWELLS).chain(between(longest, shortest, RIPPLES));
        let waves = lengths.map(|length| {
            let (sine, cosine) = (TAU * random.signed()).sin_cos();
            let speed = 0.3 / length.sqrt();
            Wave { direction: [cosine as f32, sine as f32], length: length as f32, phase: random.signed(), speed }
        });
        let (times, keys) = (0..frames).map(|frame| (frame as f64, frame)).unzip();
        Self {
            scene: Scene::single_mesh("sea"),
            topology: Arc::new(grid(side)),
            waves: waves.collect(),
            side,
            times,
            keys,
        }
    }
}

impl Source for Sea {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        ensure!(index < self.times.len(), BadArgument, "there is no frame at index {index} of {}", self.times.len());
        let now = |wave: &Wave| Wave { phase: (wave.phase - wave.speed * index as f64).fract(), ..*wave };
        let waves: Vec<Wave> = self.waves.iter().map(now).collect();
        let mut positions: Arc<[f32]> = std::iter::repeat_n(0.0, 3 * self.side * self.side).collect();
        let rows = Arc::make_mut(&mut positions).par_chunks_mut(3 * self.side.max(1)).enumerate().with_min_len(16);
        rows.for_each(|(row, out)| fill_row(&waves, row as f32, out.as_chunks_mut().0));
        Ok(Frame::single_mesh(index as f64, &self.topology, positions))
    }

    fn keys(&self, _: usize) -> &[usize] {
        &self.keys
    }
}

simd! {
    fn fill_row(simd, waves: &[Wave], row: f32, out: &mut [[f32; 3]]) {
        // Several groups at once hide how long each wave waits for the one before.
        const GROUPS: usize = 4;
        for (first, out) in (0..).step_by(GROUPS * LANES).zip(out.chunks_mut(GROUPS * LANES)) {
            let columns = |group: usize| Floats::from_fn(simd, |lane| (first + group * LANES + lane) as f32);
            let mut points: [_; GROUPS] = lanes(|group| [columns(group), row.simd_into(simd), 0.0.simd_into(simd)]);
            for &Wave { direction: [along_x, along_y], length, phase, .. } in waves {
                let height = length * (STEEPNESS / TAU) as f32;
                for [x, y, z] in &mut points {
                    let turns = *x * (along_x / length) + *y * (along_y / length) + phase as f32;
                    let slide = sine(turns + 0.25) * height;
                    (*x, *y, *z) = (*x + slide * along_x, *y + slide * along_y, *z + sine(turns) * height);
                }
            }
            for (place, out) in out.iter_mut().enumerate() {
                *out = lanes(|axis| points[place / LANES][axis][place % LANES]);
            }
        }
    }
}

/// Of an angle in turns, by a polynomial that is 0 at both ends of a turn.
#[inline(always)]
fn sine<S: Simd>(turns: Floats<S>) -> Floats<S> {
    let angle = turns - turns.round_ties_even();
    let square = angle * angle;
    angle * (square - 0.25) * (((square * 38.496 - 67.077) * square + 64.836) * square - 25.131)
}
