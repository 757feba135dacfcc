//! Interpolation weights for a point among scattered neighbours.
//!
//! The decoder derives the same weights, so this uses only IEEE operations, in the order that docs/format.md fixes.

/// The most neighbours that a point is predicted from.
pub const NEIGHBOURS: usize = 12;

/// Large enough that an affine field is reproduced almost exactly.
const LINEAR: f64 = 300.0;
/// Keeps the system solvable when neighbours coincide, and damps noise.
const NUGGET: f64 = 0.02;

type Equation = [f64; NEIGHBOURS + 2];

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cubed_distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    let gap = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    let squared = dot(gap, gap);
    squared * squared.sqrt()
}

/// Weights that sum to 1, for neighbours at these offsets from the point. A singular system gives NaN.
pub fn weights(offsets: &[[f64; 3]]) -> [f64; NEIGHBOURS] {
    let n = offsets.len();
    let mean = offsets.iter().map(|&offset| dot(offset, offset).sqrt()).sum::<f64>() / n as f64;
    let scale = if mean > 0.0 { 1.0 / mean } else { 0.0 };
    let mut at = [[0.0; 3]; NEIGHBOURS];
    at.iter_mut().zip(offsets).for_each(|(at, offset)| *at = offset.map(|x| x * scale));

    // Unknown n is the multiplier that makes the weights sum to 1; the last column is the right-hand side.
    let mut system = [[0.0; NEIGHBOURS + 2]; NEIGHBOURS + 1];
    for i in 0..n {
        for j in 0..=i {
            system[i][j] = cubed_distance(at[i], at[j]) + LINEAR * dot(at[i], at[j]);
            system[j][i] = system[i][j];
        }
        system[i][i] += NUGGET;
        (system[i][n], system[n][i]) = (1.0, 1.0);
        system[i][NEIGHBOURS + 1] = cubed_distance(at[i], [0.0; 3]);
    }
    system[n][NEIGHBOURS + 1] = 1.0;
    let solution = solve(&mut system[..=n]);
    std::array::from_fn(|i| if i < n { solution[i] } else { 0.0 })
}

/// Gaussian elimination with partial pivoting.
fn solve(system: &mut [Equation]) -> [f64; NEIGHBOURS + 1] {
    let n = system.len();
    for column in 0..n {
        let larger = |best: usize, row: usize| {
            if system[row][column].abs() > system[best][column].abs() { row } else { best }
        };
        system.swap(column, (column + 1..n).fold(column, larger));
        let pivot = system[column];
        for row in &mut system[column + 1..] {
            let factor = row[column] / pivot[column];
            row.iter_mut().zip(pivot).for_each(|(entry, above)| *entry -= factor * above);
        }
    }
    let mut solution = [0.0; NEIGHBOURS + 1];
    for row in (0..n).rev() {
        let rest = (row + 1..n).fold(system[row][NEIGHBOURS + 1], |rest, j| rest - system[row][j] * solution[j]);
        solution[row] = rest / system[row][row];
    }
    solution
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reproduces_an_affine_field_outside_the_hull() {
        let offsets = [[1.0, 0.0, 0.0], [2.0, 1.0, 0.0], [1.0, 2.0, 1.0], [3.0, 0.0, 2.0], [2.0, -1.0, -1.0]];
        let field = |[x, y, z]: [f64; 3]| 5.0 + x - 2.0 * y + 3.0 * z;
        let predicted: f64 = weights(&offsets).iter().zip(offsets).map(|(w, at)| w * field(at)).sum();
        assert!((predicted - 5.0).abs() < 0.1, "{predicted}");
    }

    #[test]
    fn coincident_neighbours_share_equally() {
        assert!(weights(&[[0.0; 3]; 4])[..4].iter().all(|w| (w - 0.25).abs() < 1e-12));
    }
}
