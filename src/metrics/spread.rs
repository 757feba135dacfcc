//! How far a frame's vertices lie from their centroid, which the Karni-Gotsman error is relative to.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x8};

use super::MIXED;
use crate::math::lanes::HALF;
use crate::math::{lanes, simd};

#[derive(Clone, Copy, Default)]
#[cfg_attr(not(feature = "encode"), expect(dead_code, reason = "only the encoder merges"))]
pub struct Spread {
    vertices: f64,
    /// By channel. The other places are 0.
    centroid: [f64; MIXED],
    /// The sum of the squared distances from it.
    pub squared: f64,
}

impl Spread {
    pub fn of(values: &[f32], channels: usize) -> Self {
        if values.is_empty() {
            return Self::default();
        }
        let vertices = (values.len() / channels) as f64;
        let (sums, squares) = about_first(values, channels);
        let drift = lanes::<_, MIXED>(|c| {
            if c < channels { sums[c..].iter().step_by(channels).sum::<f64>() / vertices } else { 0.0 }
        });
        Self {
            vertices,
            centroid: lanes(|c| if c < channels { f64::from(values[c]) + drift[c] } else { 0.0 }),
            squared: (squares - vertices * drift.iter().map(|part| part * part).sum::<f64>()).max(0.0),
        }
    }

    /// That of the vertices of both.
    #[cfg(feature = "encode")]
    pub fn merge(self, other: Self) -> Self {
        let vertices = self.vertices + other.vertices;
        let share = other.vertices / vertices.max(1.0);
        let apart = lanes::<_, MIXED>(|c| other.centroid[c] - self.centroid[c]);
        let between = self.vertices * share * apart.iter().map(|part| part * part).sum::<f64>();
        Self {
            vertices,
            centroid: lanes(|c| self.centroid[c] + share * apart[c]),
            squared: self.squared + other.squared + between,
        }
    }
}

simd! {
    /// The sums of the offsets from the first vertex, and of their squares. That origin keeps their precision.
    fn about_first(simd, values: &[f32], channels: usize) -> ([f64; MIXED], f64) {
        const PARTS: usize = MIXED / HALF;
        let first: [f32; MIXED] = lanes(|i| values[i % channels]);
        let (whole, rest) = values.as_chunks::<MIXED>();
        let mut last = first;
        last[..rest.len()].copy_from_slice(rest);
        let origin = [widen(simd, &first, 0), widen(simd, &first, 1), widen(simd, &first, 2)];
        let mut sums = [f64x8::splat(simd, 0.0); PARTS];
        let mut squares = f64x8::splat(simd, 0.0);
        for rows in [whole, &[last]] {
            for row in rows {
                let [a, b, c] =
                    [widen(simd, row, 0) - origin[0], widen(simd, row, 1) - origin[1], widen(simd, row, 2) - origin[2]];
                sums = [sums[0] + a, sums[1] + b, sums[2] + c];
                squares += a * a + b * b + c * c;
            }
        }
        (lanes(|i| sums[i / HALF][i % HALF]), squares.iter().sum())
    }
}

#[inline(always)]
fn widen<S: Simd>(simd: S, row: &[f32; MIXED], part: usize) -> f64x8<S> {
    let (low, high) = f32x8::simd_from(simd, row.as_chunks().0[part]).widen();
    low.combine(high)
}
