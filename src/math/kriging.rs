//! Interpolation weights for a point among scattered neighbours.
//!
//! The decoder derives the same weights, so this uses only IEEE operations, in the order that docs/format.md fixes.
//! Each lane is one point.

use super::{lanes, simd};

/// The most neighbours that a point is predicted from.
pub const NEIGHBOURS: usize = 12;
/// Points that are solved side by side.
pub const POINTS: usize = 8;

/// Large enough that an affine field is reproduced almost exactly, and that the system needs no pivoting.
const LINEAR: f32 = 300.0;
/// Keeps the system solvable when neighbours coincide, and damps noise.
const NUGGET: f32 = 0.02;

pub type Lanes = [f32; POINTS];
type Vector = [Lanes; 3];

#[inline(always)]
fn dot([a, b, c]: &Vector, [x, y, z]: &Vector) -> Lanes {
    lanes(|lane| a[lane] * x[lane] + b[lane] * y[lane] + c[lane] * z[lane])
}

#[inline(always)]
fn minus(a: &Vector, b: &Vector) -> Vector {
    lanes(|axis| lanes(|lane| a[axis][lane] - b[axis][lane]))
}

#[inline(always)]
fn cubed_length(vector: &Vector) -> Lanes {
    let squared = dot(vector, vector);
    lanes(|lane| squared[lane] * squared[lane].sqrt())
}

simd! {
    /// The weights of the first `counts` neighbours at these offsets from each point. That of the first is left at 0:
    /// it is what the others lack of 1. A singular system gives NaN.
    pub fn weights(offsets: &[Vector; NEIGHBOURS], counts: [usize; POINTS]) -> [Lanes; NEIGHBOURS] {
        let present: [Lanes; NEIGHBOURS] = lanes(|i| lanes(|lane| f32::from(i < counts[lane])));
        let mut total = [0.0f32; POINTS];
        for i in 0..NEIGHBOURS {
            let squared = dot(&offsets[i], &offsets[i]);
            total = lanes(|lane| total[lane] + squared[lane].sqrt() * present[i][lane]);
        }
        let scale: Lanes = lanes(|lane| counts[lane] as f32 / total[lane].max(1.0));
        let (mut at, mut arms) = (*offsets, *offsets);
        for i in 0..NEIGHBOURS {
            at[i] = lanes(|axis| lanes(|lane| offsets[i][axis][lane] * scale[lane]));
            arms[i] = minus(&at[i], &at[0]);
        }

        // Measuring from the first neighbour removes the constraint on the sum, and leaves a symmetric system.
        let (mut system, mut right) = ([[[0.0; POINTS]; NEIGHBOURS]; NEIGHBOURS], [[0.0; POINTS]; NEIGHBOURS]);
        let (mut reach, first) = (right, cubed_length(&at[0]));
        for i in 1..NEIGHBOURS {
            reach[i] = cubed_length(&arms[i]);
            let (own, linear) = (cubed_length(&at[i]), dot(&arms[i], &at[0]));
            right[i] = lanes(|l| (own[l] - first[l] - reach[i][l] - LINEAR * linear[l] + NUGGET) * present[i][l]);
            for j in 1..=i {
                let (gap, linear) = (cubed_length(&minus(&at[i], &at[j])), dot(&arms[i], &arms[j]));
                let entry = |l: usize| gap[l] - reach[i][l] - reach[j][l] + LINEAR * linear[l] + NUGGET;
                system[i][j] = lanes(|l| entry(l) * present[i][l] + if i == j { NUGGET } else { 0.0 });
            }
        }
        solve(&mut system, right)
    }
}

/// Elimination on the lower triangle, from row and column 1.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "each step reads one row and writes another")]
fn solve(system: &mut [[Lanes; NEIGHBOURS]; NEIGHBOURS], mut right: [Lanes; NEIGHBOURS]) -> [Lanes; NEIGHBOURS] {
    for k in 1..NEIGHBOURS {
        for i in k + 1..NEIGHBOURS {
            let factor: Lanes = lanes(|lane| system[i][k][lane] / system[k][k][lane]);
            right[i] = lanes(|lane| right[i][lane] - factor[lane] * right[k][lane]);
            for j in k + 1..=i {
                system[i][j] = lanes(|lane| system[i][j][lane] - factor[lane] * system[j][k][lane]);
            }
        }
    }
    for k in (1..NEIGHBOURS).rev() {
        for i in k + 1..NEIGHBOURS {
            right[k] = lanes(|lane| right[k][lane] - system[i][k][lane] * right[i][lane]);
        }
        right[k] = lanes(|lane| right[k][lane] / system[k][k][lane]);
    }
    right
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(offsets: &[[f32; 3]]) -> Vec<f32> {
        let all = lanes(|i| offsets.get(i).unwrap_or(&offsets[0]).map(|part| [part; POINTS]));
        let mut found = weights(&all, [offsets.len(); POINTS]).map(|lanes| lanes[0]);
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
