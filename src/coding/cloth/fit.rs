//! The plane that fits a row's nearest neighbours in the pose. It is in `f64` operations of fixed order.

use std::hint::select_unpredictable as select;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use crate::coding::layout::{Layout, Row};
use crate::math::{Point, dot, lanes};

/// How many of a row's nearest neighbours give its tangents and its lengths.
pub const ARMS: usize = 6;
const ROWS_PER_TASK: usize = 256;

pub struct Fit {
    /// Weights that turn values at the neighbours into their gradient along two directions of the surface.
    pub gradients: [[f64; ARMS]; 2],
    /// The squared distances to the neighbours.
    pub rest: [f64; ARMS],
}

/// What was last derived from a layout's fits, with its lattice. Segments that share a layout mostly share that too.
pub struct FitCache<T>(Mutex<Option<(f64, Arc<Vec<T>>)>>);

impl<T> Default for FitCache<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: From<Fit> + Send> FitCache<T> {
    /// One for each row. `points` are those of the layout's pose, and `lattice` is its step in grid units.
    pub fn get(&self, layout: &Layout, points: &[Point], lattice: f64) -> Arc<Vec<T>> {
        // The lock is not held while deriving, since the pool may give this thread a task that wants it too.
        let latest = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((known, all)) = &*latest()
            && *known == lattice
        {
            return Arc::clone(all);
        }
        let mut all = Vec::with_capacity(layout.rows.len());
        for block in &layout.blocks {
            let point = |row: u32| points[layout.vertices[block.rows.start + row as usize] as usize];
            let rows = layout.rows[block.rows.clone()].par_iter().enumerate().with_min_len(ROWS_PER_TASK);
            all.par_extend(rows.map(|(index, row)| T::from(Fit::new(row, point(index as u32), point, lattice))));
        }
        Arc::clone(&latest().insert((lattice, Arc::new(all))).1)
    }
}

impl Fit {
    /// By weighted least squares.
    fn new(row: &Row, own: Point, point: impl Fn(u32) -> Point, lattice: f64) -> Self {
        let arms: [[f64; 3]; ARMS] = lanes(|i| {
            let other = point(row.neighbours[i]);
            lanes(|axis| f64::from(other[axis] - own[axis]) * lattice)
        });
        let rest = lanes::<_, ARMS>(|i| dot(arms[i], arms[i]));
        // Cloth folds between distant neighbours, so their distances say much less.
        let trust = rest.map(|squared| 1.0 / ((squared + 1.0) * (squared + 1.0)));
        let total: f64 = trust.iter().sum();
        let weights: [f64; ARMS] = lanes(|i| trust[i] / total);
        let mean: [f64; 3] = lanes(|axis| dot(weights, lanes(|i| arms[i][axis])));
        let mut left: [[f64; 3]; ARMS] = lanes(|i| lanes(|axis| arms[i][axis] - mean[axis]));

        let u = take_direction(&mut left, &weights);
        let v = take_direction(&mut left, &weights);
        let moment = |a: [f64; ARMS], b: [f64; ARMS]| dot(weights, lanes(|i| a[i] * b[i]));
        let (uu, uv, vv) = (moment(u, u), moment(u, v), moment(v, v));
        let ridge = 0.005 * (uu + vv) + 1.0;
        let determinant = (uu + ridge) * (vv + ridge) - uv * uv;
        let gradient = |own: [f64; ARMS], other: [f64; ARMS], spread: f64| {
            lanes(|i| weights[i] * ((spread + ridge) * own[i] - uv * other[i]) / determinant)
        };
        Self { gradients: [gradient(u, v, vv), gradient(v, u, uu)], rest }
    }
}

/// Takes out of the arms their parts along the one with the most weighted length, and gives those.
#[inline(always)]
fn take_direction(arms: &mut [[f64; 3]; ARMS], weights: &[f64; ARMS]) -> [f64; ARMS] {
    let mut best = 0;
    let mut most = weights[0] * dot(arms[0], arms[0]);
    for i in 1..ARMS {
        let size = weights[i] * dot(arms[i], arms[i]);
        best = select(size > most, i, best);
        most = select(size > most, size, most);
    }
    let length = (dot(arms[best], arms[best]) + 1e-6).sqrt();
    let direction = arms[best].map(|part| part / length);

    let mut along = [0.0; ARMS];
    for (arm, along) in arms.iter_mut().zip(&mut along) {
        *along = dot(*arm, direction);
        *arm = [0, 1, 2].map(|axis| arm[axis] - *along * direction[axis]);
    }
    along
}
