//! Interpolation weights for a point among scattered neighbours.
//!
//! The decoder derives the same weights, so this uses only IEEE operations, in the order that docs/format.md fixes.
//! Each lane is one point.

use fearless_simd::prelude::*;

use super::lanes::HALF;
use super::vector::{Scalar, Stored, Vector};

/// The most neighbours that a point is predicted from.
pub const NEIGHBOURS: usize = 12;
/// Points that are solved side by side.
pub const POINTS: usize = HALF;

/// Large enough that an affine field is reproduced almost exactly, and that the system needs no pivoting.
const LINEAR: f32 = 300.0;
/// Keeps the system solvable when neighbours coincide, and damps noise.
const NUGGET: f32 = 0.02;

#[inline(always)]
fn cubed_length<S: Simd>(vector: Vector<S>) -> Scalar<S> {
    let squared = vector.dot(vector);
    squared * squared.sqrt()
}

/// The weights of the first `counts` neighbours at these offsets from each point. That of the first is left at 0: it is
/// what the others lack of 1. A singular system gives NaN.
#[inline(always)]
pub fn weights<S: Simd>(offsets: &[Stored; NEIGHBOURS], counts: Scalar<S>) -> [Scalar<S>; NEIGHBOURS] {
    let (simd, zero) = (counts.token(), Scalar::splat(counts.token(), 0.0));
    let (mut at, mut present, mut total) = ([Vector([zero; 3]); NEIGHBOURS], [zero; NEIGHBOURS], zero);
    for i in 0..NEIGHBOURS {
        (at[i], present[i]) = (Vector::load(simd, &offsets[i]), counts.simd_gt(i as f32).select(zero + 1.0, zero));
        total += at[i].dot(at[i]).sqrt() * present[i];
    }
    let (scale, mut arms) = (counts / total.max(1.0), at);
    for i in 0..NEIGHBOURS {
        at[i] = at[i] * scale;
        arms[i] = at[i] - at[0];
    }

    // Measuring from the first neighbour removes the constraint on the sum, and leaves a symmetric system.
    let (mut system, mut right, mut reach) = ([[zero; NEIGHBOURS]; NEIGHBOURS], [zero; NEIGHBOURS], [zero; NEIGHBOURS]);
    let first = cubed_length(at[0]);
    for i in 1..NEIGHBOURS {
        reach[i] = cubed_length(arms[i]);
        right[i] = (cubed_length(at[i]) - first - reach[i] - arms[i].dot(at[0]) * LINEAR + NUGGET) * present[i];
        for j in 1..i + 1 {
            let kernel = cubed_length(at[i] - at[j]) - reach[i] - reach[j] + arms[i].dot(arms[j]) * LINEAR;
            system[i][j] = (kernel + NUGGET) * present[i];
        }
        system[i][i] += NUGGET;
    }
    solve(&mut system, right)
}

/// Gaussian elimination on a lower triangle, from row and column 1.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "each step reads one row and writes another")]
fn solve<S: Simd>(
    system: &mut [[Scalar<S>; NEIGHBOURS]; NEIGHBOURS],
    mut right: [Scalar<S>; NEIGHBOURS],
) -> [Scalar<S>; NEIGHBOURS] {
    for k in 1..NEIGHBOURS {
        for i in k + 1..NEIGHBOURS {
            let factor = system[i][k] / system[k][k];
            right[i] -= factor * right[k];
            for j in k + 1..i + 1 {
                system[i][j] -= factor * system[j][k];
            }
        }
    }
    for k in (1..NEIGHBOURS).rev() {
        for i in k + 1..NEIGHBOURS {
            right[k] -= system[i][k] * right[i];
        }
        right[k] /= system[k][k];
    }
    right
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::lanes::{baseline, lanes};

    fn of(offsets: &[[f32; 3]]) -> Vec<f32> {
        let all = lanes(|i| offsets.get(i).unwrap_or(&offsets[0]).map(|part| [part; POINTS]));
        let mut found = weights(&all, Scalar::splat(baseline(), offsets.len() as f32)).map(|lanes| lanes[0]);
        found[0] = 1.0 - found.iter().sum::<f32>();
        assert!(found[offsets.len()..].iter().all(|&spare| spare == 0.0));
        found[..offsets.len()].to_vec()
    }

    #[test]
    fn reproduces_an_affine_field_outside_the_hull() {
        let offsets = [[1.0, 0.0, 0.0], [2.0, 1.0, 0.0], [1.0, 2.0, 1.0], [3.0, 0.0, 2.0], [2.0, -1.0, -1.0]];
        let field = |[x, y, z]: [f32; 3]| 5.0 + x - 2.0 * y + 3.0 * z;
        let predicted: f32 = of(&offsets).iter().zip(offsets).map(|(w, at)| w * field(at)).sum();
        assert!((predicted - 5.0).abs() < 0.1, "{predicted}");
    }

    #[test]
    fn coincident_neighbours_share_equally() {
        assert!(of(&[[0.0; 3]; 4]).iter().all(|w| (w - 0.25).abs() < 1e-6));
    }
}
