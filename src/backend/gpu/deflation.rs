//! How `f32` kernels give a covariance that is good enough.
//!
//! The eigenvalues that matter span about 1e11, more than `f32` sums can hold. So each trajectory is split into its
//! parts along a few strong directions and a small remainder. Each product of those is accurate at its own scale, and
//! they are put together again in `f64`.

use nalgebra::DMatrix;

use crate::backend::Cloud;
use crate::backend::cpu::{Frames, gather};
use crate::math::lanes::LANES;
use crate::math::spread;

/// The most strong directions in a block.
const STRONG: usize = 64;
/// A direction is strong while it carries this share of the strongest one's amplitude.
const AMPLITUDE: f32 = 2e-3;

/// Orthonormal directions that hold nearly all of a sample of the trajectories, one to a column.
pub fn strong_directions(frames: Frames, scale: f32, cloud: &Cloud) -> DMatrix<f32> {
    let (some, size) = (spread(&cloud.vertices, 2 * STRONG), cloud.mean.len());
    let mut rows = DMatrix::zeros(size.next_multiple_of(LANES), some.len());
    gather::rows(frames, scale, (&some, &cloud.mean), rows.as_mut_slice(), |values, _, out| {
        out[..size].copy_from_slice(values)
    });
    let mut sample = rows.resize_vertically(size, 0.0);
    let (mut directions, mut floor) = (Vec::new(), 0.0f32);
    while directions.len() < STRONG * sample.nrows() {
        let norms = sample.column_iter().map(|column| column.norm()).enumerate();
        let Some((longest, norm)) = norms.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, norm)| norm > floor) else {
            break;
        };
        floor = floor.max(norm * AMPLITUDE);
        let direction = sample.column(longest) / norm;
        sample.ger(-1.0, &direction, &sample.tr_mul(&direction), 1.0);
        directions.extend(direction.iter());
    }
    DMatrix::from_vec(sample.nrows(), directions.len() / sample.nrows(), directions)
}

/// The covariance, from the lower triangle of the sums over `[strong parts, remainder]`.
/// The remainder starts at `offset`.
pub fn assemble(mut sums: DMatrix<f64>, strong: &DMatrix<f32>, offset: usize) -> DMatrix<f64> {
    sums.fill_upper_triangle_with_lower_triangle();
    let (strong, (size, count)) = (strong.map(f64::from), strong.shape());
    let half = &strong * sums.view((0, 0), (count, count)) * 0.5 + sums.view((offset, 0), (size, count));
    let cross = half * strong.transpose();
    cross.transpose() + cross + sums.view((offset, offset), (size, size))
}
