use std::array::from_fn;
use std::num::Wrapping;

use super::arithmetic::{Int, length};
use super::basis::Pca;
use super::coefficients::Matrix;
use super::layout::{Block, Row};
use super::segm::{Size, Trajectory};

/// For the neighbours 1 to 11.
type Ints = [Int; 11];

pub fn trajectories(pca: &Pca, block: &Block, matrices: &[Matrix], size: Size) -> Vec<Trajectory> {
    let mut rows: Vec<Vec<Int>> = Vec::new();
    for row in &block.rows {
        rows.push(coefficients(pca, row, matrices, &rows));
    }
    rows.iter().map(|coefficients| trajectory(pca, coefficients, size)).collect()
}

fn div(v: Int, s: i32) -> Int {
    if s >= 0 { (v + Wrapping((1 << s) >> 1)) >> s as usize } else { v << -s as usize }
}

fn dot(a: Ints, b: Ints) -> Int {
    a.into_iter().zip(b).map(|(a, b)| a * b).sum()
}

fn within(value: Int, lowest: i32, highest: i32) -> Int {
    Wrapping(value.0.clamp(lowest, highest))
}

fn coefficients(pca: &Pca, row: &Row, matrices: &[Matrix], before: &[Vec<Int>]) -> Vec<Int> {
    let mut w: Ints = from_fn(|i| Wrapping(16 * row.weights[i + 1]));
    let mut p: [Ints; 11] = from_fn(|i| from_fn(|j| Wrapping(65536 * i32::from(i == j) - 5461)));
    let mut coefficients = Vec::new();
    for (k, component) in pca.components.iter().enumerate() {
        let c = row.neighbours.map(|neighbour| before.get(neighbour).map_or(Wrapping(0), |theirs| theirs[k]));
        let differences: Ints = from_fn(|i| c[i + 1] - c[0]);
        let coefficient = |prediction: Int| {
            let scaled = Wrapping(matrices[k][before.len()]) * Wrapping(row.step(component.boost));
            let value = if component.is_predicted { scaled + prediction } else { scaled };
            if component.is_wide { value } else { within(value, -32768, 32767) }
        };
        if k < 16 * pca.lessons {
            let s = length(differences.iter().fold(32, |or, d| or | d.0.unsigned_abs()).into()) - 12;
            let x = differences.map(|difference| div(difference, s));
            let prediction = c[0] + div(dot(w.map(|w| w >> 2), x), 14 - s);
            coefficients.push(coefficient(prediction));
            learn(&mut w, &mut p, x, s, within(div(coefficients[k] - prediction, s), -8192, 8192));
        } else {
            coefficients.push(coefficient(c[0] + div(dot(w.map(|w| div(w, 4)), differences), 12)));
        }
    }
    coefficients
}

fn learn(w: &mut Ints, p: &mut [Ints; 11], x: Ints, s: i32, miss: Int) {
    let g = p.map(|row| div(dot(row, x), 14));
    let v = dot(g, x).max(Wrapping(0)) + (dot(x, x) >> 8) + Wrapping((1 << 23) >> (2 * s + 12).min(31));
    let v = v.0.max(1 << 14);
    let u = (length(v as u64) - 14) as usize;
    for i in 0..11 {
        let k = (g[i] * Wrapping((1 << 28) / (v >> u))) >> u;
        w[i] = within(w[i] + div((k >> 4) * miss, 8), -1 << 18, 1 << 18);
        p[i] = from_fn(|j| p[i][j] - div(k * g[j], 14));
    }
}

/// The low 32 bits of `(2^23 + the sum of the products) >> 24`.
pub fn wide_sum(factors: impl Iterator<Item = (i32, i32)>) -> Int {
    Wrapping((factors.fold(1 << 23, |sum: i64, (a, b)| sum.wrapping_add(i64::from(a) * i64::from(b))) >> 24) as i32)
}

fn trajectory(pca: &Pca, coefficients: &[Int], Size { frames, channels }: Size) -> Trajectory {
    let sum = |axis: usize, at: usize| {
        let factors = |is_wide: bool| {
            let all = pca.components.iter().zip(coefficients);
            all.filter(move |(c, _)| c.axis == axis && c.is_wide == is_wide).map(move |(c, k)| (k.0, c.vector[at]))
        };
        wide_sum(factors(true)) + div(factors(false).map(|(a, b)| Wrapping(a) * Wrapping(b)).sum(), 8)
    };
    let sums: Vec<Int> = match &pca.directions {
        None => (0..frames * channels).map(|at| sum(0, at)).collect(),
        Some(directions) => {
            let frame = |t: usize| {
                let s: Vec<Int> = (0..channels).map(|axis| sum(axis, t)).collect();
                (0..channels).map(move |c| wide_sum(s.iter().zip(directions).map(|(s, d)| (s.0, d[c] << 10))))
            };
            (0..frames).flat_map(frame).collect()
        }
    };
    pca.mean.iter().zip(sums).map(|(mean, sum)| mean.wrapping_add(sum.0)).collect()
}
