//! The leading eigenpairs of a covariance matrix.

use nalgebra::{DMatrix, DVector};

/// A factor is complete once its latest columns have less than this share of the floor each.
const SPENT: f64 = 0.4;

/// An eigenvalue with its unit eigenvector.
pub struct Eigenpair {
    pub value: f64,
    pub vector: DVector<f64>,
}

/// All eigenpairs of a symmetric matrix, largest first; none if it is empty or not finite.
pub fn all(matrix: DMatrix<f64>) -> Vec<Eigenpair> {
    let rounds = 100 * matrix.nrows();
    let usable = !matrix.is_empty() && matrix.iter().all(|x| x.is_finite());
    let Some(found) = usable.then(|| matrix.try_symmetric_eigen(f64::EPSILON, rounds)).flatten() else {
        return Vec::new();
    };
    let pairs = found.eigenvalues.iter().zip(found.eigenvectors.column_iter());
    let mut pairs: Vec<_> = pairs.map(|(&value, vector)| Eigenpair { value, vector: vector.into() }).collect();
    pairs.sort_by(|a, b| b.value.total_cmp(&a.value));
    pairs
}

/// The eigenpairs above `floor` of a positive semi-definite matrix, largest first.
///
/// A pivoted Cholesky factor spans the leading subspace, so the cubic work depends on the rank and not on the size.
pub fn leading(matrix: &DMatrix<f64>, floor: f64) -> Vec<Eigenpair> {
    from_factor(&pivoted_cholesky(matrix, floor, usize::MAX), floor)
}

/// The same, unless the subspace has more than `most` dimensions.
pub fn leading_if_few(matrix: &DMatrix<f64>, floor: f64, most: usize) -> Option<Vec<Eigenpair>> {
    let factor = pivoted_cholesky(matrix, floor, most.saturating_add(1));
    (factor.ncols() <= most).then(|| from_factor(&factor, floor))
}

fn from_factor(factor: &DMatrix<f64>, floor: f64) -> Vec<Eigenpair> {
    let mut pairs = all(factor.transpose() * factor);
    pairs.retain(|pair| pair.value > floor);
    for pair in &mut pairs {
        pair.vector = (factor * &pair.vector).normalize();
    }
    pairs
}

/// Columns L such that `matrix - L Lᵀ` has no eigenvalue much above `floor`, or the first `most` of them.
fn pivoted_cholesky(matrix: &DMatrix<f64>, floor: f64, most: usize) -> DMatrix<f64> {
    let size = matrix.nrows();
    let mut factor = DMatrix::zeros(size, size.min(most));
    let mut left = matrix.diagonal();
    // Below this a pivot is rounding noise, and dividing by it would amplify that.
    let floor = floor.max(left.sum() * 1e-15);
    let (mut rank, mut recent) = (0, f64::MAX);
    while rank < factor.ncols() && left.sum() > floor && recent > SPENT * floor {
        let (pivot, energy) = left.argmax();
        let mut column = matrix.column(pivot).into_owned();
        column.gemv(-1.0, &factor.columns(0, rank), &factor.row(pivot).columns(0, rank).transpose(), 1.0);
        column /= energy.sqrt();
        left.zip_apply(&column, |left, x| *left = (*left - x * x).max(0.0));
        left[pivot] = 0.0;
        // Noise in the source can keep the trace high, though no one direction of it matters.
        recent = column.norm_squared().max(recent.min(1e3 * floor) / 2.0);
        factor.set_column(rank, &column);
        rank += 1;
    }
    factor.resize_horizontally(rank, 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn finds_planted_eigenvalues_across_eleven_decades() {
        let mut random = Random(2);
        let axes = DMatrix::from_fn(40, 40, |_, _| random.signed()).qr().q();
        let planted = DVector::from_fn(40, |i, _| 10f64.powi(11 - i as i32));
        let pairs = leading(&(&axes * DMatrix::from_diagonal(&planted) * axes.transpose()), 0.3);
        assert_eq!(pairs.len(), 12);
        for (i, pair) in pairs.iter().enumerate() {
            assert!((pair.value / planted[i] - 1.0).abs() < 0.15, "value {i} is {}", pair.value);
            assert!(pair.vector.dot(&axes.column(i)).abs() > 0.98, "vector {i}");
        }
    }

    #[test]
    fn a_broken_matrix_has_no_eigenpairs() {
        assert!(leading(&DMatrix::from_element(3, 3, f64::NAN), 0.1).is_empty());
        assert!(leading(&DMatrix::zeros(3, 3), 0.0).is_empty());
    }
}
