//! The order of a history's places, and the guesses that follow from their being a rotation.

use std::array::from_fn;
use std::ops::Range;

use super::arithmetic::{Vector, cross, dot, first_largest, square, unit};

/// What a sample's numbers stand for.
pub enum Shape {
    Plain,
    Matrix,
    /// Their places.
    Quaternions(Range<usize>),
}

impl Shape {
    /// The place of each step.
    pub fn order(&self, before: &[f64]) -> Vec<usize> {
        match self {
            Shape::Plain => (0..before.len()).collect(),
            Shape::Matrix => matrix_order(before),
            Shape::Quaternions(places) => {
                let others = (0..before.len()).filter(|place| !places.contains(place));
                let parts = places.clone().step_by(4).flat_map(|first| quaternion_order(before, first));
                others.chain(parts).collect()
            }
        }
    }

    /// The guess for the last of the steps so far, whose places are `order`.
    pub fn turn(&self, order: &[usize], before: &[f64], now: &[f64]) -> Option<f64> {
        match self {
            Shape::Plain => None,
            Shape::Matrix => matrix_turn(order.len() - 1, before, now),
            Shape::Quaternions(places) => {
                let others = before.len() - places.len();
                let ends_a_quaternion = order.len() > others && (order.len() - others).is_multiple_of(4);
                ends_a_quaternion.then(|| quaternion_turn(*order.last_chunk().unwrap(), before, now))
            }
        }
    }
}

fn quaternion_order(before: &[f64], first: usize) -> [usize; 4] {
    let j = first_largest::<4>(from_fn(|part| before[first + part].abs()));
    from_fn(|step| first + (j + 1 + step) % 4)
}

fn quaternion_turn(order: [usize; 4], before: &[f64], now: &[f64]) -> f64 {
    let k: Vector = from_fn(|step| now[order[step]]);
    (1.0 - square(k)).max(0.0).sqrt().copysign(before[order[3]])
}

fn rows(matrix: &[f64]) -> [Vector; 3] {
    from_fn(|row| from_fn(|axis| matrix[4 * row + axis]))
}

fn largest_axes(before: &[f64]) -> [usize; 2] {
    [0, 2].map(|row| first_largest(rows(before)[row].map(f64::abs)))
}

fn matrix_order(before: &[f64]) -> Vec<usize> {
    let [i, j] = largest_axes(before);
    vec![(i + 1) % 3, (i + 2) % 3, i, 4 + j, 4 + (j + 1) % 3, 4 + (j + 2) % 3, 8, 9, 10, 3, 7, 11, 12, 13, 14, 15]
}

/// A root that does not exist gives NaN, which is no finite guess.
fn matrix_turn(step: usize, before: &[f64], now: &[f64]) -> Option<f64> {
    let like = |v: f64, s: f64| if s < 0.0 { -v } else { v };
    let ([p0, p1, p2], [r0, r1, _]) = (rows(before), rows(now));
    let [l0, l1, l2] = [p0, p1, p2].map(|row| square(row).sqrt());
    let [i, j] = largest_axes(before);
    match step {
        2 => Some(like((l0 * l0 - square([r0[(i + 1) % 3], r0[(i + 2) % 3]])).sqrt(), p0[i])),
        4 | 5 => {
            let v = unit(cross(unit(r0)?, from_fn(|axis| f64::from(axis == j))))?;
            let u = cross(v, unit(r0)?);
            let (p, axis) = (r1[j] / u[j], (j + step - 3) % 3);
            Some(p * u[axis] + like((l1 * l1 - p * p).sqrt(), dot(v, p1)) * v[axis])
        }
        6..=8 => Some(like(l2, dot(p0, cross(p1, p2))) * unit(cross(r0, r1))?[step - 6]),
        _ => None,
    }
}
