use std::array::from_fn;

use super::arithmetic::{Vector, dot, first_largest, minus, plus, square, sum, times};
use super::layout::{Block, Row};
use super::pose::Point;

pub struct Fit {
    pub g: [f64; 6],
    pub h: [f64; 6],
    pub r: [f64; 6],
}

pub fn of(row: &Row, block: &Block, points: &[Point], lattice: f64) -> Fit {
    let neighbour = |i: usize| points[block.rows[row.neighbours[i]].vertex];
    let d: [Vector; 6] = from_fn(|i| minus(neighbour(i), points[row.vertex]).map(|x| x as f64 * lattice));
    let r = d.map(square);
    let t = r.map(|r| 1.0 / ((r + 1.0) * (r + 1.0)));
    let q = t.map(|t_i| t_i / sum(t.into_iter()));
    let centre = (0..6).fold([0.0; 3], |centre, j| plus(centre, times(d[j], q[j])));
    let mut e = d.map(|d| minus(d, centre));
    let [u, v]: [[f64; 6]; 2] = from_fn(|_| {
        let largest = e[first_largest::<6>(from_fn(|i| q[i] * square(e[i])))];
        let direction = largest.map(|x| x / (square(largest) + 1e-6).sqrt());
        let u = e.map(|e| dot(e, direction));
        e = from_fn(|i| minus(e[i], times(direction, u[i])));
        u
    });
    let [uu, uv, vv] = [(u, u), (u, v), (v, v)].map(|(a, b)| sum((0..6).map(|i| q[i] * (a[i] * b[i]))));
    let ridge = 0.005 * (uu + vv) + 1.0;
    let det = (uu + ridge) * (vv + ridge) - uv * uv;
    Fit {
        g: from_fn(|i| q[i] * ((vv + ridge) * u[i] - uv * v[i]) / det),
        h: from_fn(|i| q[i] * ((uu + ridge) * v[i] - uv * u[i]) / det),
        r,
    }
}
