//! Stage 5: principal components of a block's trajectories, in grid units.
//!
//! *Joint* PCA decomposes whole trajectories. *Per-axis* PCA turns to the principal axes of the vertices' mean
//! positions and decomposes each axis apart. Both come from the one covariance that the back end sums.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::scope::Scope;
use crate::backend::cpu::Frames;
use crate::backend::cpu::gather::gather;
use crate::backend::{Projection, STRONG, Window, strong_directions};
use crate::error::Result;
use crate::math::eigen::{self, Eigenpair};
use crate::math::spread;
use crate::scene::by_channels;

/// A block's trajectories, summed up.
pub struct Moments {
    pub rows: usize,
    pub mean: DVector<f64>,
    /// The sum of outer products about the mean.
    pub scatter: DMatrix<f64>,
}

/// The components of one PCA form, strongest first, each with its axis.
pub struct Components {
    /// For per-axis PCA, each axis's direction as a column.
    pub rotation: Option<DMatrix<f64>>,
    pub pairs: Vec<(usize, Eigenpair)>,
}

/// The moments of each list of vertices.
pub fn moments(window: &mut dyn Window, scope: Scope, members: Vec<Vec<u32>>) -> Result<Vec<Moments>> {
    let (frames, scale) = (scope.frames, scope.precision.scale());
    let block = |vertices: Vec<u32>| {
        let mean = mean(frames, &vertices);
        let vectors = strong_directions(gather(frames, scale, &spread(&vertices, 2 * STRONG), &mean, 0));
        Projection { vertices, mean, vectors }
    };
    let blocks: Vec<Projection> = members.into_par_iter().map(block).collect();
    let scatters = window.covariance(frames.shape, scale, &blocks).wait()?;
    let moments = blocks.iter().zip(scatters).map(|(block, scatter)| Moments {
        rows: block.vertices.len(),
        mean: DVector::from_iterator(block.mean.len(), block.mean.iter().map(|&x| f64::from(x * scale))),
        scatter,
    });
    Ok(moments.collect())
}

fn mean(frames: Frames, vertices: &[u32]) -> Vec<f32> {
    by_channels!(frames.shape.channels, C => {
        let of_frame = |frame: &[[f32; C]]| {
            let add = |sum: [f64; C], &v: &u32| std::array::from_fn(|c| sum[c] + f64::from(frame[v as usize][c]));
            vertices.iter().fold([0.0; C], add).map(|sum| (sum / vertices.len() as f64) as f32)
        };
        frames.values.par_iter().flat_map_iter(|frame| of_frame(frame.as_chunks().0)).collect()
    })
}

impl Moments {
    /// The moments of several blocks taken as one.
    pub fn pool(blocks: &[&Self]) -> Self {
        let rows: usize = blocks.iter().map(|block| block.rows).sum();
        let mean: DVector<f64> = blocks.iter().map(|block| &block.mean * (block.rows as f64 / rows as f64)).sum();
        let about_mean = |block: &&Self| {
            let offset = &block.mean - &mean;
            &block.scatter + &offset * offset.transpose() * block.rows as f64
        };
        Self { rows, scatter: blocks.iter().map(about_mean).sum(), mean }
    }

    /// The moments of so many trajectories like these.
    pub fn scaled_to(&self, rows: usize) -> Self {
        Self { rows, mean: self.mean.clone(), scatter: &self.scatter * (rows as f64 / self.rows as f64) }
    }

    /// The moments of a part of each trajectory.
    pub fn part(&self, values: Range<usize>) -> Self {
        let scatter = self.scatter.view_range(values.clone(), values.clone()).into();
        Self { rows: self.rows, mean: self.mean.rows_range(values).into(), scatter }
    }

    /// The joint components whose sum of squares passes `floor`, unless there may be more than `most`.
    pub fn joint(&self, floor: f64, most: usize) -> Option<Components> {
        let pairs = eigen::leading_if_few(&self.scatter, floor, most)?;
        Some(Components { rotation: None, pairs: pairs.into_iter().map(|pair| (0, pair)).collect() })
    }

    /// The per-axis components whose sum of squares passes `floor`.
    pub fn per_axis(&self, channels: usize, floor: f64) -> Components {
        let frames = self.mean.len() / channels;
        let between =
            |a: usize, b: usize| self.scatter.view_with_steps((a, b), (frames, frames), (channels - 1, channels - 1));
        // Summing over all pairs of frames gives the scatter of the vertices' mean positions.
        let axes = eigen::all(DMatrix::from_fn(channels, channels, |a, b| between(a, b).sum()));
        let rotation =
            DMatrix::from_fn(channels, channels, |c, axis| axes.get(axis).map_or(0.0, |axis| axis.vector[c]));
        let of_axis = |axis: usize| {
            let pairs = (0..channels).flat_map(|a| (0..channels).map(move |b| (a, b)));
            let scatter: DMatrix<f64> =
                pairs.map(|(a, b)| between(a, b) * (rotation[(a, axis)] * rotation[(b, axis)])).sum();
            eigen::leading(&scatter, floor).into_iter().map(move |pair| (axis, pair))
        };
        let mut pairs: Vec<_> = (0..channels).into_par_iter().flat_map_iter(of_axis).collect();
        pairs.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
        Components { rotation: Some(rotation), pairs }
    }
}

impl Components {
    /// Trajectories, one to a column, as each axis sees them.
    pub fn split(&self, trajectories: DMatrix<f32>) -> Vec<DMatrix<f32>> {
        let Some(rotation) = &self.rotation else { return vec![trajectories] };
        by_channels!(rotation.nrows(), C => {
            let along = |axis: usize| {
                let direction: [f32; C] = std::array::from_fn(|c| rotation[(c, axis)] as f32);
                let samples = trajectories.as_slice().as_chunks::<C>().0.iter();
                let values = samples.map(|sample| (0..C).map(|c| sample[c] * direction[c]).sum());
                DMatrix::from_vec(trajectories.nrows() / C, trajectories.ncols(), values.collect())
            };
            (0..C).map(along).collect()
        })
    }

    /// Keeps the fewest components that hold this share of the variance.
    pub fn keep_share(&mut self, share: f64, moments: &Moments) {
        let mut missing = share * moments.scatter.trace();
        self.pairs.retain(|(_, pair)| {
            let needed = missing > 0.0;
            missing -= pair.value;
            needed
        });
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{Rotation3, Vector3};

    use super::*;
    use crate::math::random::Random;

    /// Trajectories of 10 frames that have 3, 1 and 0 degrees of freedom along three tilted axes.
    fn planted() -> (Rotation3<f64>, DMatrix<f64>) {
        let (tilt, mut random) = (Rotation3::from_euler_angles(0.3, 0.5, 0.7), Random(1));
        let mut values = Vec::new();
        for _ in 0..200 {
            let [a, b, c, d] = [0; 4].map(|_| random.signed());
            // Each comes with its mirror image, so that the axes are exactly uncorrelated.
            for (mirror, t) in [1.0, -1.0].into_iter().flat_map(|mirror| (0..10).map(move |t| (mirror, f64::from(t)))) {
                values.extend((tilt * Vector3::new(9.0 * a + b * t.sin() + c * t.cos(), mirror * d, 0.0)).iter());
            }
        }
        (tilt, DMatrix::from_vec(30, 400, values))
    }

    fn moments_of(mut data: DMatrix<f64>) -> Moments {
        let mean = data.column_mean();
        data.column_iter_mut().for_each(|mut column| column -= &mean);
        Moments { rows: data.ncols(), scatter: &data * data.transpose(), mean }
    }

    #[test]
    fn each_axis_gets_its_own_number_of_components() {
        let (tilt, data) = planted();
        let moments = moments_of(data);
        let Components { rotation, pairs } = moments.per_axis(3, 1e-3);
        let cosines = rotation.unwrap().transpose() * tilt.matrix();
        assert!((0..3).all(|axis| cosines[(axis, axis)].abs() > 0.9999));
        assert_eq!([0, 1, 2].map(|axis| pairs.iter().filter(|pair| pair.0 == axis).count()), [3, 1, 0]);

        let mut joint = moments.joint(1e-3, 4).unwrap();
        assert!(moments.joint(1e-3, 3).is_none());
        assert_eq!(joint.pairs.len(), 4);
        joint.keep_share(0.95, &moments);
        assert_eq!(joint.pairs.len(), 1);
    }

    #[test]
    fn pooled_moments_are_those_of_the_whole() {
        let (_, data) = planted();
        let parts = [data.columns_range(..50), data.columns_range(50..)].map(|part| moments_of(part.into()));
        assert!((Moments::pool(&parts.each_ref()).scatter - moments_of(data).scatter).amax() < 1e-8);
    }
}
