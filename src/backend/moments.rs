//! What a covariance sums, and how such sums are pooled and cut.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

/// A block's trajectories, summed up.
pub struct Moments {
    pub rows: usize,
    pub mean: DVector<f64>,
    /// The sum of outer products about the mean.
    pub scatter: DMatrix<f64>,
}

impl Moments {
    /// The moments of several blocks taken as one.
    pub fn pool(blocks: &[&Self]) -> Self {
        let rows: usize = blocks.iter().map(|block| block.rows).sum();
        let mean: DVector<f64> = blocks.iter().map(|block| &block.mean * (block.rows as f64 / rows as f64)).sum();
        let mut scatter = DMatrix::zeros(mean.len(), mean.len());
        for block in blocks {
            let offset = &block.mean - &mean;
            let columns =
                scatter.as_mut_slice().chunks_mut(mean.len()).zip(block.scatter.as_slice().chunks(mean.len()));
            for ((sums, own), scale) in columns.zip(offset.iter().map(|part| part * block.rows as f64)) {
                sums.iter_mut()
                    .zip(own)
                    .zip(offset.as_slice())
                    .for_each(|((sum, own), part)| *sum += own + scale * part);
            }
        }
        Self { rows, scatter, mean }
    }

    /// The moments of so many trajectories like these.
    pub fn scaled_to(mut self, rows: usize) -> Self {
        if rows != self.rows {
            let scale = rows as f64 / self.rows as f64;
            self.scatter.as_mut_slice().iter_mut().for_each(|sum| *sum *= scale);
        }
        Self { rows, ..self }
    }

    /// The moments of a part of each trajectory.
    pub fn part(&self, values: Range<usize>) -> Self {
        let columns = self.scatter.as_slice().chunks(self.mean.len()).skip(values.start).take(values.len());
        let scatter = DMatrix::from_vec(
            values.len(),
            values.len(),
            columns.map(|it| &it[values.clone()]).collect::<Vec<_>>().concat(),
        );
        Self { rows: self.rows, mean: self.mean.rows_range(values).into(), scatter }
    }
}
