//! Whether a segment keeps the regions of the one before: it does while its vertices go on the same way.

use nalgebra::DVector;

use crate::backend::cpu::Frames;
use crate::math::spread;

/// The mean cosine between headings above which regions are reused.
const ALIKE: f64 = 0.9;
/// Frames over which a heading is taken.
const FRAMES: usize = 8;
/// Vertices whose headings are compared.
const SAMPLE: usize = 1024;

/// Where a sample of the vertices is going. In each constructor, `order` lists them cluster by cluster.
pub struct Heading(Vec<DVector<f64>>);

impl Heading {
    pub fn at_start(frames: Frames, order: &[u32]) -> Self {
        Self::between(frames, order, 0, FRAMES.min(frames.shape.frames - 1))
    }

    pub fn at_end(frames: Frames, order: &[u32]) -> Self {
        Self::between(frames, order, frames.shape.frames.saturating_sub(FRAMES + 1), frames.shape.frames - 1)
    }

    fn between(frames: Frames, order: &[u32], from: usize, to: usize) -> Self {
        let direction = |vertex| {
            let [from, to] =
                [from, to].map(|frame| DVector::from_column_slice(frames.get(vertex, frame)).cast::<f64>());
            (to - from).try_normalize(0.0).unwrap_or_else(|| DVector::zeros(frames.shape.channels))
        };
        Self(spread(order, SAMPLE).into_iter().map(direction).collect())
    }

    /// Whether the motion is alike enough to keep the regions. A vertex that stays still is alike.
    pub fn continues(&self, earlier: &Self) -> bool {
        let cosines = self.0.iter().zip(&earlier.0).map(|(a, b)| if a == b { 1.0 } else { a.dot(b) });
        cosines.sum::<f64>() > ALIKE * self.0.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::coding::samples::Shape;

    #[test]
    fn regions_are_reused_until_the_motion_turns() {
        // One vertex is still, and the other goes off at an angle.
        let heading = |degrees: f32| {
            let (sin, cos) = degrees.to_radians().sin_cos();
            let values: [Arc<[f32]>; 2] = [[0.0; 4].into(), [0.0, 0.0, cos, sin].into()];
            Heading::at_start(Frames::new(&values, Shape { vertices: 2, frames: 2, channels: 2 }), &[0, 1])
        };
        assert!(heading(30.0).continues(&heading(0.0)));
        assert!(!heading(45.0).continues(&heading(0.0)));
    }
}
