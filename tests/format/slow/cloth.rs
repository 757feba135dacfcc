use std::array::from_fn;
use std::f64::consts::PI;
use std::num::Wrapping;

use super::arithmetic::{Int, bits, cross, dot, length, minus, plus, square, sum, times, two_to};
use super::basis::Cloth;
use super::coefficients::Matrix;
use super::fit::{self, Fit};
use super::layout::{Block, Row};
use super::pose::Point;
use super::segm::Trajectory;

type Position = [Int; 3];

const ZERO: Position = [Wrapping(0); 3];

/// Entry 0 of g and h is not used.
struct Stencil {
    p: usize,
    s: usize,
    m: usize,
    z: usize,
    r: [Int; 6],
    g: [Int; 6],
    h: [Int; 6],
}

/// The number of frames in each run.
pub fn runs(frames: usize) -> Vec<usize> {
    let count = frames.div_ceil(32);
    (0..count).map(|s| (s + 1) * frames / count - s * frames / count).collect()
}

/// `symbols` has the symbol block of each run of frames.
pub fn trajectories(cloth: &Cloth, block: &Block, symbols: &[Vec<Matrix>], points: &[Point]) -> Vec<Trajectory> {
    let cosines: Vec<_> = symbols.iter().map(|matrices| cosines(matrices.len() / 3)).collect();
    let mut rows: Vec<Vec<Position>> = Vec::new();
    for (number, row) in block.rows.iter().enumerate() {
        let stencil = stencil(fit::of(row, block, points, cloth.lattice));
        let step = Wrapping(((cloth.full_step * row.step(cloth.boost) + 4) >> 3).max(1));
        let mut positions = Vec::new();
        for (matrices, cosines) in symbols.iter().zip(&cosines) {
            let own: Vec<Int> = matrices.iter().map(|matrix| Wrapping(matrix[number])).collect();
            let n = cosines.len();
            for cosines in cosines {
                let amounts = from_fn(|axis| amount(&own[axis * n..][..n], cosines, step));
                let around = row.neighbours.map(|other| rows.get(other).map_or(ZERO, |theirs| theirs[positions.len()]));
                positions.push(position(row, &stencil, around, amounts));
            }
        }
        rows.push(positions);
    }
    rows.iter().map(|positions| positions.as_flattened().iter().map(|y| y.0).collect()).collect()
}

/// By frame, then by frequency.
fn cosines(n: usize) -> Vec<Vec<Int>> {
    let cosine = |t: usize, k: usize| {
        let norm = (if k == 0 { 1.0 } else { 2.0 } / n as f64).sqrt();
        let exact = 16384.0 * norm * (PI * k as f64 * (2 * t + 1) as f64 / (2 * n) as f64).cos();
        assert!((exact.abs().fract() - 0.5).abs() > 0.001, "{exact} is near a tie");
        Wrapping(exact.round() as i32)
    };
    (0..n).map(|t| (0..n).map(|k| cosine(t, k)).collect()).collect()
}

fn stencil(fit: Fit) -> Stencil {
    let b = length(fit.r.into_iter().fold(0.0, f64::max).sqrt() as i32 as u64);
    let s = (b - 13).max(0);
    let m = (2 * (b - s) - 16).max(0);
    let [g, h] = [fit.g, fit.h].map(|weights| times(weights, 0.40625 * two_to(2 * s + m)));
    let fits = |&z: &i32| g[1..].iter().chain(&h[1..]).all(|weight| (weight * two_to(z)).abs() < 2048.0);
    let z = (0..32).rfind(fits).unwrap_or(0);
    let integer = |weight: f64| Wrapping(((weight * two_to(z)).round() as i32).clamp(-32768, 32767));
    Stencil {
        p: (b - 16).clamp(0, 12) as usize,
        s: s as usize,
        m: m as usize,
        z: z as usize,
        r: fit.r.map(|r| Wrapping((r * two_to(-(2 * s + m))).round() as i32)),
        g: g.map(integer),
        h: h.map(integer),
    }
}

fn low_bits(a: Int, n: usize) -> Int {
    a & Wrapping((1 << n) - 1)
}

fn scale(a: Int, f: Int, n: usize) -> Int {
    (a >> n) * f + ((low_bits(a, n) * f + Wrapping(1 << (n - 1))) >> n)
}

fn amount(symbols: &[Int], cosines: &[Int], step: Int) -> Int {
    let high = |y: Int| (y + Wrapping(8192)) >> 14;
    let terms = || symbols.iter().zip(cosines);
    let highs = sum(terms().map(|(&y, &c)| Wrapping(i32::from(high(y).0 as i16)) * c));
    let lows = sum(terms().map(|(&y, &c)| (y - (high(y) << 14)) * c));
    highs * step + scale(lows, step, 14)
}

fn lead(v: Position) -> Position {
    let or = v.iter().fold(1, |or, x| or | (x.0 ^ (x.0 >> 31)));
    v.map(|x| (x << (31 - length(or as u64)) as usize) >> 16)
}

/// The page's `>>>`.
fn unsigned_shift(a: Int, n: usize) -> Int {
    Wrapping((a.0 as u32 >> n) as i32)
}

fn drop_fraction(v: Position) -> Position {
    v.map(|x| (x + Wrapping(1 << 14)) >> 15)
}

fn unit(v: Position) -> Position {
    let a = unsigned_shift(square(v), 14).max(Wrapping(1));
    let mut i = Wrapping(f32::from_bits((0x6ab759df - (bits(a.0 as f32) >> 1)) as u32) as i32);
    for _ in 0..2 {
        i += (i * ((Wrapping(1 << 30) - unsigned_shift(a * i, 16) * i) >> 15)) >> 16;
    }
    drop_fraction(times(v, i))
}

fn position(row: &Row, stencil: &Stencil, around: [Position; 12], amounts: [Int; 3]) -> Position {
    let &Stencil { p, s, m, z, r, g, h } = stencil;
    let x = around.map(|y| minus(y.map(|y| y >> p), around[0].map(|y| y >> p)));
    let mix = |w: &[Int]| (1..w.len()).fold(ZERO, |sum, i| plus(sum, times(x[i], w[i])));
    let mut y = plus(around[0], mix(&row.weights.map(Wrapping)).map(|sum| (Wrapping(2048 >> p) + sum) >> (12 - p)));

    let u = lead(mix(&g));
    let n = cross(u, lead(mix(&h)));
    let [axis0, axis1] = if n == ZERO {
        [[0, 0, 32768], [32768, 0, 0]].map(|axis| axis.map(Wrapping))
    } else {
        [unit(lead(n)), unit(u)]
    };
    let axis2 = drop_fraction(cross(axis0, axis1));
    let along = |axis: Position, amount: Int| axis.map(|f| scale(amount, f, 15));
    y = plus(y, along(axis0, amounts[0]));

    let e: [Int; 6] = from_fn(|i| {
        let side = minus(around[i], y);
        let a = side.map(|x| x >> s);
        let gain = if s > 5 { dot(a, side.map(|x| low_bits(x, s))) >> (s - 1) } else { Wrapping(0) };
        ((square(a) + gain) >> m) - r[i]
    });
    let slack = |w: [Int; 6]| sum((1..6).map(|i| w[i] * (e[i] - e[0]))) >> z;
    y = plus(y, along(axis1, slack(g) + amounts[1]));
    plus(y, along(axis2, slack(h) + amounts[2]))
}
