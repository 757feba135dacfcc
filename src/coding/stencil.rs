//! What the cloth form derives from the pose for each row: how to find its tangents, and its lengths at rest.

use std::array::from_fn;

use super::layout::Row;
use crate::math::Point;
use crate::math::rotation::dot;

/// How many of a row's nearest neighbours give its tangents and its lengths.
pub const ARMS: usize = 6;

#[derive(Clone, Copy)]
pub struct Stencil {
    /// Weights that turn values at the neighbours into their gradient along two directions of the surface.
    pub gradients: [[f32; ARMS]; 2],
    /// The squared distances to the neighbours.
    pub rest: [f32; ARMS],
}

impl Stencil {
    /// The gradients are a plane's fit by weighted least squares. `lattice` is the pose's step in grid units.
    pub fn new(row: &Row, own: Point, point: impl Fn(u32) -> Point, lattice: f64) -> Self {
        let arms: [[f64; 3]; ARMS] = from_fn(|i| {
            let other = point(row.neighbours[i]);
            from_fn(|axis| f64::from(other[axis] - own[axis]) * lattice)
        });
        let rest = arms.map(|arm| dot(arm, arm));
        // Cloth folds between distant neighbours, so their distances say much less.
        let trust = rest.map(|squared| 1.0 / ((squared + 1.0) * (squared + 1.0)));
        let weights = trust.map(|own| own / trust.iter().sum::<f64>());
        let mean: [f64; 3] = from_fn(|axis| dot(weights, arms.map(|arm| arm[axis])));
        let mut left = arms.map(|arm| from_fn::<_, 3, _>(|axis| arm[axis] - mean[axis]));

        // Each direction is that of the arm with the most weighted length outside the directions so far.
        let [u, v]: [[f64; ARMS]; 2] = from_fn(|_| {
            let size = |i: usize| weights[i] * dot(left[i], left[i]);
            let longest = left[(1..ARMS).fold(0, |best, i| if size(i) > size(best) { i } else { best })];
            let direction = longest.map(|part| part / (dot(longest, longest) + 1e-6).sqrt());
            let along = left.map(|arm| dot(arm, direction));
            left = from_fn(|i| from_fn(|axis| left[i][axis] - along[i] * direction[axis]));
            along
        });
        let moment = |a: [f64; ARMS], b: [f64; ARMS]| dot(weights, from_fn(|i| a[i] * b[i]));
        let (uu, uv, vv) = (moment(u, u), moment(u, v), moment(v, v));
        let ridge = 0.005 * (uu + vv) + 1.0;
        let determinant = (uu + ridge) * (vv + ridge) - uv * uv;
        let gradient = |own: [f64; ARMS], other: [f64; ARMS], spread: f64| {
            from_fn(|i| (weights[i] * ((spread + ridge) * own[i] - uv * other[i]) / determinant) as f32)
        };
        Self { gradients: [gradient(u, v, vv), gradient(v, u, uu)], rest: rest.map(|squared| squared as f32) }
    }
}
