use std::array::from_fn;

use super::adaptive::Adaptive;
use super::arithmetic::{Vector, cross, dot, first_largest, length, square, two_to, unit};

struct Place {
    e: i32,
    m: i32,
    is_fixed: bool,
    /// Of the three ways besides the turn.
    misses: [f64; 3],
}

/// Gives the bits of all numbers.
pub fn read(code: &mut Adaptive, samples: usize, numbers: usize, is_f32: bool) -> Vec<u64> {
    let mut e = 0;
    let place = |_| {
        e = (e + code.signed("exponent", &[])).clamp(-500, 500);
        Place { e, m: if is_f32 { 23 } else { 52 }, is_fixed: code.symbol("fixed", &[]) != 0, misses: [0.0; 3] }
    };
    let mut places: Vec<Place> = (0..numbers).map(place).collect();
    let mut turn_misses = [0.0; 16];
    let mut history: Vec<Vec<f64>> = Vec::new();
    for sample in 0..samples {
        let is_matrix = numbers == 16 && sample > 0;
        let order = if is_matrix { matrix_order(&history[sample - 1]) } else { (0..numbers).collect() };
        let mut now = vec![0.0; numbers];
        for (step, at) in order.into_iter().enumerate() {
            let place = &mut places[at];
            let [a, b, c] =
                [1, 2, 3].map(|back| history.get(sample.saturating_sub(back)).map_or(0.0, |values| values[at]));
            if sample > 0 && place.is_fixed {
                now[at] = a;
                continue;
            }
            let turn = if is_matrix { turn(step, &history[sample - 1], &now) } else { None };
            let mut ways: Vec<(f64, &mut f64)> =
                turn.map(|guess| (guess, &mut turn_misses[step])).into_iter().collect();
            let mut misses = place.misses;
            ways.extend([a, 2.0 * a - b, 3.0 * (a - b) + c].into_iter().zip(&mut misses));
            ways.retain(|(guess, _)| guess.is_finite());
            let (g, d) = ways.iter().map(|(guess, miss)| (*guess, **miss)).min_by(|x, y| x.1.total_cmp(&y.1)).unwrap();
            let value = place.read(code, g, d);
            now[at] = if is_f32 { f64::from(value as f32) } else { value };
            if sample > 0 {
                for (guess, miss) in ways {
                    *miss = 0.625 * *miss + 0.375 * (now[at] - guess).abs();
                }
                place.misses = misses;
            }
        }
        history.push(now);
    }
    history.concat().into_iter().map(|x| if is_f32 { u64::from((x as f32).to_bits()) } else { x.to_bits() }).collect()
}

impl Place {
    fn read(&self, code: &mut Adaptive, g: f64, d: f64) -> f64 {
        let expected = length(self.rank(g.abs() + d).abs_diff(self.rank(g.abs())));
        let length = match code.symbol("length", &[expected.min(3) as usize]) {
            15 => code.raw(7) as usize,
            s => (s + expected as usize).saturating_sub(7),
        };
        let mut change = 0i64;
        if length > 0 {
            change = 1;
            let mut left = length.min(64) - 1;
            while left > 0 {
                let count = left.min(31);
                change = change << count | code.raw(count) as i64;
                left -= count;
            }
            if code.raw(1) == 1 {
                change = change.wrapping_neg();
            }
        }
        self.value(self.rank(g).wrapping_add(change))
    }

    fn rank(&self, x: f64) -> i64 {
        let (t, m) = (x.abs() * two_to(-self.e), self.m);
        let count = if t < two_to(m) {
            t.round() as i64
        } else {
            ((t.to_bits() as i64 + (1 << (52 - m) >> 1)) >> (52 - m)) - (i64::from(1022 + m) << m)
        };
        if x.is_sign_negative() { !count } else { count }
    }

    fn value(&self, rank: i64) -> f64 {
        let (count, m) = (if rank < 0 { !rank } else { rank }, self.m);
        let t = if count < 1 << m {
            count as f64
        } else {
            f64::from_bits(((count + (i64::from(1022 + m) << m)) << (52 - m)) as u64)
        };
        (t * two_to(self.e)).copysign(rank as f64)
    }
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
fn turn(step: usize, before: &[f64], now: &[f64]) -> Option<f64> {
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
