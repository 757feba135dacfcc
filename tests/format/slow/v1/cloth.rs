use std::array::from_fn;
use std::f64::consts::PI;

use super::super::arithmetic::{cross, minus, plus, square, sum, times};
use super::super::cloth::runs;
use super::super::coefficients::Matrix;
use super::super::fit;
use super::super::layout::{Block, Row};
use super::super::pose::Point;
use super::super::segm::Trajectory;

pub struct Cloth {
    pub lattice: f64,
    pub full_step: f64,
    pub boost: i32,
}

type Position = [f32; 3];

struct Stencil {
    g: [f32; 6],
    h: [f32; 6],
    r: [f32; 6],
}

pub fn trajectories(
    cloth: &Cloth,
    block: &Block,
    matrices: &[Matrix],
    points: &[Point],
    frames: usize,
) -> Vec<Trajectory> {
    let waves: Vec<_> = runs(frames).into_iter().map(waves).collect();
    let mut rows: Vec<Vec<Position>> = Vec::new();
    for (number, row) in block.rows.iter().enumerate() {
        let fit = fit::of(row, block, points, cloth.lattice);
        let [g, h, r] = [fit.g, fit.h, fit.r].map(|values| values.map(|value| value as f32));
        let stencil = Stencil { g, h, r };
        let step = row.step(cloth.boost) as f32 * cloth.full_step as f32 / 8.0;
        let mut symbols = matrices.iter().map(|matrix| matrix[number] as f32 * step);
        let mut positions = Vec::new();
        for run in &waves {
            let axes: [Vec<f32>; 3] = from_fn(|_| symbols.by_ref().take(run.len()).collect());
            for waves in run {
                let amounts = from_fn(|axis| sum(axes[axis].iter().zip(waves).map(|(symbol, wave)| symbol * wave)));
                let around =
                    row.neighbours.map(|other| rows.get(other).map_or([0.0; 3], |theirs| theirs[positions.len()]));
                positions.push(position(row, &stencil, around, amounts));
            }
        }
        rows.push(positions);
    }
    let limit = (1 << 30) as f32;
    let integer = |&y: &f32| if y.is_nan() { -limit } else { y.clamp(-limit, limit).round_ties_even() } as i32;
    rows.iter().map(|positions| positions.as_flattened().iter().map(integer).collect()).collect()
}

/// By frame, then by frequency.
fn waves(n: usize) -> Vec<Vec<f32>> {
    let cos = |i: usize| {
        let a = PI * i as f64 / (2 * n) as f64;
        (1..=20).rev().fold(1.0, |cos, m| 1.0 - cos * a * a / f64::from(2 * m * (2 * m - 1)))
    };
    let wave = |t: usize, k: usize| (if k == 0 { 1.0 } else { 2.0 } / n as f64).sqrt() * cos(k * (2 * t + 1) % (4 * n));
    (0..n).map(|t| (0..n).map(|k| wave(t, k) as f32).collect()).collect()
}

fn position(row: &Row, stencil: &Stencil, around: [Position; 12], amounts: [f32; 3]) -> Position {
    let mix = |w: &[f32]| (1..w.len()).fold([0.0; 3], |sum, i| plus(sum, times(minus(around[i], around[0]), w[i])));
    let mut y = plus(mix(&row.weights.map(|weight| weight as f32 / 4096.0)), around[0]);
    let u = mix(&stencil.g);
    let n = cross(u, mix(&stencil.h));
    let [axis0, axis1] = if square(n) > 1e-6 {
        [n, u].map(|v| times(v, 1.0 / square(v).sqrt()))
    } else {
        [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    };
    let axis2 = cross(axis0, axis1);
    y = plus(y, times(axis0, amounts[0]));
    let z: [f32; 6] = from_fn(|i| square(minus(around[i], y)) - stencil.r[i]);
    let [along1, along2] = [stencil.g, stencil.h].map(|w| sum((0..6).map(|i| 0.40625 * w[i] * z[i])));
    for (axis, amount) in [(axis1, along1), (axis2, along2), (axis1, amounts[1]), (axis2, amounts[2])] {
        y = plus(y, times(axis, amount));
    }
    y
}
