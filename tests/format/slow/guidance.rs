//! Predicts a path of 3 channels from the differences along its guide.

use std::array::from_fn;

use super::arithmetic::{Vector, dot, minus, times};
use super::features::Feature;
use super::fields::Fields;
use super::path::Path;

pub struct Guidance {
    weights: [f64; 4],
    shares: [f64; 2],
}

impl Guidance {
    pub fn read(fields: &mut Fields) -> Self {
        Feature::GuidedPath.note();
        Guidance { weights: from_fn(|_| fields.f64()), shares: from_fn(|_| fields.f64()) }
    }

    /// The guided value of each of a life's samples.
    pub fn values(&self, guide: &Path) -> Vec<Vector> {
        let differences = differences(&guide.points);
        let value = |&point: &usize| from_fn(|axis| dot(self.weights, from_fn(|i| differences[point + i][axis])));
        guide.shown.iter().map(value).collect()
    }

    pub fn predict(&self, level: usize, guided: f64, interpolation: f64) -> f64 {
        let h = if matches!(level, 1 | 2) { self.shares[level - 1] } else { 1.0 };
        Feature::SharedGuidance.note_if(h != 1.0);
        if h == 1.0 { guided } else { h * guided + (1.0 - h) * interpolation }
    }
}

/// `D[-2]` to `D[m]`.
fn differences(points: &[Vec<f32>]) -> Vec<Vector> {
    let point = |values: &[f32]| -> Vector { from_fn(|axis| f64::from(values[axis])) };
    let mut list: Vec<Vector> = points.windows(2).map(|pair| minus(point(&pair[1]), point(&pair[0]))).collect();
    if list.len() < 2 {
        Feature::ShortGuide.note();
        return vec![list.first().copied().unwrap_or_default(); list.len() + 4];
    }
    for _ in 0..2 {
        list.insert(0, minus(times(list[0], 2.0), list[1]));
        let [next, inner] = *list.last_chunk().unwrap();
        list.push(minus(times(inner, 2.0), next));
    }
    list
}
