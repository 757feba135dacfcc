//! Matrix products on operands that their callers lay out for it, so that nothing is copied twice.

#![expect(
    clippy::needless_range_loop,
    reason = "a loop of a fixed count is unrolled, and its vectors stay in registers"
)]

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use nalgebra::{DMatrix, DVector};

use super::lanes::{Floats, HALF, LANES, Lanes, width_of};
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
    /// The sum of the vectors by panel, and their number.
    total: Vec<[f64; WIDTH]>,
    count: usize,
}

impl Scatter {
    pub fn new(size: usize) -> Self {
        let panels = size.div_ceil(WIDTH);
        let sums = vec![Default::default(); panels * (panels + 1) / 2 * WIDTH / HEIGHT];
        Self { size, sums, total: vec![[0.0; WIDTH]; panels], count: 0 }
    }

    /// Adds some vectors, given panel after panel.
    pub fn add(&mut self, panels: &Panel) {
        let vectors = panels.len() / self.total.len();
        add_products(panels, vectors, &mut self.sums, &mut self.total);
        self.count += vectors;
    }

    pub fn merge(mut self, other: Self) -> Self {
        let add = |sums: &mut [f64], others: &[f64]| sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += other);
        add(self.sums.as_flattened_mut().as_flattened_mut(), other.sums.as_flattened().as_flattened());
        add(self.total.as_flattened_mut(), other.total.as_flattened());
        Self { count: self.count + other.count, ..self }
    }

    /// The mean of the vectors, and the sum of their outer products about it.
    pub fn about_mean(&self) -> (DVector<f64>, DMatrix<f64>) {
        let size = self.size;
        let total = &self.total.as_flattened()[..size];
        let mean = Vec::from_iter(total.iter().map(|total| total / self.count as f64));
        let mut columns = self.sums.as_flattened().iter();
        let mut entries = vec![0.0; size * size];
        for first in (0..size).step_by(WIDTH) {
            for (column, sums) in (0..size.min(first + WIDTH)).zip(&mut columns) {
                for (row, &sum) in (first..size).zip(sums).filter(|&(row, _)| row >= column) {
                    let sum = sum - total[row] * mean[column];
                    entries[column * size + row] = sum;
                    entries[row * size + column] = sum;
                }
            }
        }
        (DVector::from_vec(mean), DMatrix::from_vec(size, size, entries))
    }
}

simd! {
    fn add_products(simd, panels: &Panel, vectors: usize, sums: &mut [[[f64; WIDTH]; HEIGHT]], total: &mut Panel) {
        // With 32 registers, a whole band of sums fits.
        match width_of(simd) {
            LANES => add_bands::<_, { WIDTH / HALF }>(simd, panels, vectors, sums),
            _ => add_bands::<_, 1>(simd, panels, vectors, sums),
        }
        for (total, panel) in total.iter_mut().zip(panels.chunks(vectors)) {
            for values in panel {
                *total = lanes(|place| total[place] + values[place]);
            }
        }
    }
}

/// Each pass over the vectors sums `PARTS` times [`HALF`] rows of a band.
#[inline(always)]
fn add_bands<S: Simd, const PARTS: usize>(
    simd: S,
    panels: &Panel,
    vectors: usize,
    totals: &mut [[[f64; WIDTH]; HEIGHT]],
) {
    let mut totals = totals.iter_mut();
    for (index, rows) in panels.chunks_exact(vectors).enumerate() {
        for (other, columns) in panels.chunks_exact(vectors).enumerate().take(index + 1) {
            for (band, totals) in (0..WIDTH / HEIGHT).zip(&mut totals) {
                // Rows that lie wholly above the diagonal are left out.
                let first_pass = if other == index { band * HEIGHT / (PARTS * HALF) } else { 0 };
                for pass in first_pass..WIDTH / (PARTS * HALF) {
                    let mut sums = [[f64x8::splat(simd, 0.0); PARTS]; HEIGHT];
                    for vector in 0..vectors {
                        let entries = &columns[vector].as_chunks::<HEIGHT>().0[band];
                        for part in 0..PARTS {
                            let values = f64x8::simd_from(simd, rows[vector].as_chunks().0[pass * PARTS + part]);
                            for i in 0..HEIGHT {
                                sums[i][part] = values.mul_add(entries[i], sums[i][part]);
                            }
                        }
                    }
                    for i in 0..HEIGHT {
                        for part in 0..PARTS {
                            let total = &mut totals[i].as_chunks_mut::<HALF>().0[pass * PARTS + part];
                            *total = *(sums[i][part] + f64x8::simd_from(simd, *total));
                        }
                    }
                }
            }
        }
    }
}
