//! The order in which a path's points are coded: its ends, then the middle of each gap, from coarse to fine.
//!
//! Each is interpolated from the nearest that are known, so at the fine levels most need no correction at all.

use std::collections::VecDeque;

use super::MOST_TAPS;

/// The first point, the gaps by the bit length of their width less 1, and the last point.
pub const LEVELS: usize = 9;
const FIRST: usize = 0;
pub const FINEST: usize = 1;
const LAST: usize = LEVELS - 1;

/// One point of a path, as a weighted sum of known ones. Taps that are not needed have the weight 0.
pub struct Interpolation {
    pub target: usize,
    pub level: usize,
    pub taps: [u16; MOST_TAPS],
    pub weights: [f64; MOST_TAPS],
}

/// The interpolations of the paths of each length, made when they are first needed.
pub struct Refinements {
    taps: usize,
    by_length: Vec<Vec<Interpolation>>,
}

impl Refinements {
    pub fn new(taps: usize) -> Self {
        Self { taps, by_length: Vec::new() }
    }

    pub fn of(&mut self, length: usize) -> &[Interpolation] {
        if self.by_length.len() <= length {
            self.by_length.resize_with(length + 1, Vec::new);
        }
        if self.by_length[length].is_empty() {
            self.by_length[length] = refine(length, self.taps);
        }
        &self.by_length[length]
    }
}

fn refine(length: usize, taps: usize) -> Vec<Interpolation> {
    let mut order = vec![(0, FIRST)];
    order.extend((length > 1).then_some((length - 1, LAST)));
    let mut gaps = VecDeque::from([(0, length - 1)]);
    while let Some((start, end)) = gaps.pop_front() {
        if end - start > 1 {
            let middle = start.midpoint(end);
            order.push((middle, ((end - start - 1).ilog2() as usize + 1).min(LAST - 1)));
            gaps.extend([(start, middle), (middle, end)]);
        }
    }

    let mut known: Vec<usize> = Vec::new();
    let interpolate = |(target, level): (usize, usize)| {
        let place = known.partition_point(|&point| point < target);
        let mut near = known[place.saturating_sub(taps)..known.len().min(place + taps)].to_vec();
        near.sort_by_key(|&point| point.abs_diff(target));
        near.truncate(taps);
        known.insert(place, target);
        // Lagrange's weights, which give any polynomial of a lower degree than the taps exactly.
        let weight = |&own: &usize| {
            let factors = near.iter().filter(|&&other| other != own).map(|&other| other as f64);
            factors.fold(1.0, |weight, other| weight * ((target as f64 - other) / (own as f64 - other)))
        };
        Interpolation {
            target,
            level,
            taps: std::array::from_fn(|tap| near.get(tap).map_or(0, |&point| point as u16)),
            weights: std::array::from_fn(|tap| near.get(tap).map_or(0.0, weight)),
        }
    };
    order.into_iter().map(interpolate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_point_comes_once_and_a_parabola_is_met_from_three_known_points() {
        let parabola = |point: usize| (point as f64 - 7.0).powi(2);
        for length in [1, 2, 3, 10, 33, 512] {
            let all = refine(length, 4);
            let mut targets = Vec::from_iter(all.iter().map(|step| step.target));
            targets.sort_unstable();
            assert_eq!(targets, Vec::from_iter(0..length));
            for step in all.iter().skip(3) {
                let found: f64 = step.taps.iter().zip(step.weights).map(|(&tap, it)| it * parabola(tap.into())).sum();
                assert!((found - parabola(step.target)).abs() < 1e-6, "point {} of {length}", step.target);
            }
        }
    }
}
