//! Matrix products on operands that their callers lay out for it, so that nothing is copied twice.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use nalgebra::DMatrix;

use super::lanes::{Floats, HALF, LANES, Lanes};
use super::{lanes, simd};

/// Rows of a [`Factor`] that are multiplied together. With [`LANES`] columns they fill the registers of AVX2.
const HEIGHT: usize = 6;
/// Values in a [`Panel`]'s row. `HEIGHT`, half the lanes and every channel count divide it.
pub const WIDTH: usize = 24;

/// The same [`WIDTH`] values of many vectors.
pub type Panel = [[f64; WIDTH]];

/// A matrix that multiplies [`LANES`] vectors at a time.
pub struct Factor {
    columns: usize,
    /// By band of rows, then by column.
    entries: Vec<[f32; HEIGHT]>,
}

impl Factor {
    pub fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f32) -> Self {
        let mut entries = Vec::with_capacity(rows.div_ceil(HEIGHT) * columns);
        for first in (0..rows).step_by(HEIGHT) {
            entries.extend((0..columns).map(|column| lanes(|i| entry((first + i).min(rows - 1), column))));
        }
        Self { columns, entries }
    }

    /// Multiplies vectors, one to a lane, by as many of the first columns as they have values.
    pub fn times(&self, vectors: &[Lanes<f32>], out: &mut [Lanes<f32>]) {
        if vectors.is_empty() { out.fill([0.0; LANES]) } else { times(self, vectors, out) }
    }
}

simd! {
    fn times(simd, factor: &Factor, vectors: &[Lanes<f32>], out: &mut [Lanes<f32>]) {
        for (band, out) in factor.entries.chunks(factor.columns).zip(out.chunks_mut(HEIGHT)) {
            let mut sums = [Floats::splat(simd, 0.0); HEIGHT];
            for (entries, values) in band.iter().zip(vectors) {
                let values = Floats::simd_from(simd, *values);
                (0..HEIGHT).for_each(|i| sums[i] = values.mul_add(entries[i], sums[i]));
            }
            for (i, sum) in sums.into_iter().enumerate() {
                out.get_mut(i).into_iter().for_each(|out| *out = *sum);
            }
        }
    }
}

/// A sum of outer products of vectors with themselves.
pub struct Scatter {
    size: usize,
    /// The lower triangle, by panel of rows and then by band of columns.
    sums: Vec<[[f64; WIDTH]; HEIGHT]>,
}

impl Scatter {
    pub fn new(size: usize) -> Self {
        let panels = size.div_ceil(WIDTH);
        Self { size, sums: vec![Default::default(); panels * (panels + 1) / 2 * WIDTH / HEIGHT] }
    }

    /// Adds some vectors, given panel after panel.
    pub fn add(&mut self, panels: &Panel) {
        add_products(panels, panels.len() / self.size.div_ceil(WIDTH), &mut self.sums);
    }

    pub fn merge(mut self, other: Self) -> Self {
        let pairs = self.sums.as_flattened_mut().as_flattened_mut().iter_mut();
        pairs.zip(other.sums.as_flattened().as_flattened()).for_each(|(sum, other)| *sum += other);
        self
    }

    pub fn matrix(&self) -> DMatrix<f64> {
        let (size, mut columns) = (self.size, self.sums.as_flattened().iter());
        let mut entries = vec![0.0; size * size];
        for first in (0..size).step_by(WIDTH) {
            for (column, sums) in (0..size.min(first + WIDTH)).zip(&mut columns) {
                for (row, &sum) in (first..size).zip(sums).filter(|&(row, _)| row >= column) {
                    (entries[column * size + row], entries[row * size + column]) = (sum, sum);
                }
            }
        }
        DMatrix::from_vec(size, size, entries)
    }
}

simd! {
    fn add_products(simd, panels: &Panel, vectors: usize, totals: &mut [[[f64; WIDTH]; HEIGHT]]) {
        let mut totals = totals.iter_mut();
        for (index, rows) in panels.chunks(vectors).enumerate() {
            for (other, columns) in panels.chunks(vectors).enumerate().take(index + 1) {
                for (band, totals) in (0..WIDTH / HEIGHT).zip(&mut totals) {
                    // Rows that lie wholly above the diagonal are left out.
                    for part in if other == index { band * HEIGHT / HALF } else { 0 }..WIDTH / HALF {
                        let mut sums = [f64x8::splat(simd, 0.0); HEIGHT];
                        for (columns, rows) in columns.iter().zip(rows) {
                            let (values, entries) = (f64x8::simd_from(simd, rows.as_chunks::<HALF>().0[part]), columns.as_chunks::<HEIGHT>().0[band]);
                            (0..HEIGHT).for_each(|i| sums[i] = values.mul_add(entries[i], sums[i]));
                        }
                        for (total, sum) in totals.iter_mut().map(|all| &mut all.as_chunks_mut::<HALF>().0[part]).zip(sums) {
                            *total = *(sum + f64x8::simd_from(simd, *total));
                        }
                    }
                }
            }
        }
    }
}
