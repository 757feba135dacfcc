//! What a basis would cost in bits, estimated on a sample of the vertices.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::quantise;
use crate::backend::cpu::Frames;
use crate::backend::cpu::gather::gather;
use crate::coding::basis::Basis;
use crate::coding::layout::{Layout, WEIGHT_BITS};
use crate::coding::predict::{ROUNDING, STEP_BITS};
use crate::coding::samples::Shape;
use crate::coding::tables::{TOKENS, token, token_range};
use crate::math::spread;

/// Vertices sampled per segment.
pub const SAMPLE: usize = 768;
/// What a component costs before any value: its header, its group and its share of the tables.
const COMPONENT_BITS: f64 = 24.0;

/// What prediction over the whole mesh leaves of some vertices' trajectories.
pub struct Residuals {
    pub vertices: Vec<u32>,
    columns: Vec<DVector<f32>>,
}

impl Residuals {
    /// `whole` is the layout of one region, and `order` lists the vertices cluster by cluster.
    pub fn sample(frames: Frames, scale: f32, whole: &Layout, order: &[u32]) -> Self {
        let vertices = spread(order, SAMPLE);
        let residual = |&vertex: &u32| {
            let row = &whole.rows[whole.mixes[vertex as usize].own as usize];
            let own: Vec<f32> = (0..frames.shape.frames).flat_map(|frame| frames.get(vertex, frame)).copied().collect();
            let offsets = gather(frames, scale, &row.neighbours.map(|row| whole.vertices[row as usize]), &own, 0);
            offsets
                * DVector::from_iterator(
                    row.weights.len(),
                    row.weights.map(|weight| weight as f32 / (1 << WEIGHT_BITS) as f32),
                )
        };
        Self { columns: vertices.par_iter().map(residual).collect(), vertices }
    }

    /// The residuals of the sampled vertices that pass a test, one to a column.
    pub fn select(&self, dimensions: usize, wanted: impl Fn(u32) -> bool) -> DMatrix<f32> {
        let columns = self.vertices.iter().zip(&self.columns).filter(|(vertex, _)| wanted(**vertex));
        let values: Vec<f32> = columns.flat_map(|(_, column)| column.iter().copied()).collect();
        DMatrix::from_vec(dimensions, values.len() / dimensions, values)
    }
}

/// The bits of a basis and of the symbols of `rows` rows like the sampled ones.
pub fn bits(basis: &Basis, shape: Shape, rows: usize, residuals: &DMatrix<f32>) -> f64 {
    let curves = basis.components.iter().map(|component| component.curve.differences(basis.lag(shape.channels)).2);
    let side = basis.mean.differences(shape.channels).2 + curves.sum::<usize>();
    let errors = residuals.transpose() * quantise::dual(&basis.expand(shape), shape.dimensions());
    let per_row: f64 = errors.column_iter().map(|errors| entropy(errors.iter())).sum();
    side as f64 + COMPONENT_BITS * basis.components.len() as f64 + per_row * rows as f64
}

/// Bits per symbol for prediction errors like these.
fn entropy<'a>(errors: impl ExactSizeIterator<Item = &'a f32>) -> f64 {
    let (mut counts, total) = ([0u32; TOKENS], errors.len() as f64);
    errors.for_each(|error| counts[token((error.abs().round() as u32).saturating_add(ROUNDING) >> STEP_BITS)] += 1);
    let used = counts.into_iter().enumerate().filter(|&(_, count)| count > 0);
    let bits = |(token, count): (usize, u32)| {
        let share = f64::from(count) / total;
        share * (f64::from(token_range(token).1 + u32::from(token > 0)) - share.log2())
    };
    used.map(bits).sum()
}
