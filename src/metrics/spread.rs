//! How far a frame's vertices lie from their centroid, which the Karni-Gotsman error is relative to.

use super::MIXED;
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
    fn about_first(values: &[f32], channels: usize) -> ([f64; MIXED], f64) {
        let origin = lanes::<_, MIXED>(|i| f64::from(values[i % channels]));
        let (whole, rest) = values.as_chunks::<MIXED>();
        let mut sums = [0.0; MIXED];
        let mut squares = [0.0; MIXED / 2];
        for values in whole.iter().chain(&[lanes(|i| rest.get(i).copied().unwrap_or(values[i % channels]))]) {
            let offsets: [f64; MIXED] = lanes(|i| f64::from(values[i]) - origin[i]);
            sums = lanes(|i| sums[i] + offsets[i]);
            squares = lanes(|i| squares[i] + (offsets[i].powi(2) + offsets[i + MIXED / 2].powi(2)));
        }
        (sums, squares.iter().sum())
    }
}
