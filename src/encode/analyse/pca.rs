//! Stage 5: principal components of a block's trajectories, in grid units.
//!
//! *Joint* PCA decomposes whole trajectories. *Per-axis* PCA turns to the principal axes of the vertices' mean
//! positions and decomposes each axis apart. Both come from the one covariance that the back end sums.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::scope::Scope;
use crate::backend::{Axis, Loaded, Moments};
use crate::error::{Result, ensure};
use crate::math::eigen::{self, Eigenpair, Subspace};
use crate::math::{dot, lanes, spread};
use crate::scene::by_channels;

/// A covariance sums at least this many rows for each value of a trajectory, if there are so many, and at most these.
const ROWS_PER_VALUE: usize = 2;
const MOST_ROWS: usize = 1 << 17;
/// Frames in which a vertex is looked at, to tell whether it moves.
const GLANCES: usize = 8;
/// If three quarters of so many vertices move, the others are not looked at.
const GLANCED_VERTICES: usize = 128;
/// Without an estimate, joint PCA is taken if it needs under this share of the components of per-axis PCA.
const JOINT_SHARE: f64 = 0.75;

/// The components of one PCA form, strongest first, each with its axis.
pub struct Components {
    /// For per-axis PCA, each axis's direction as a column.
    pub rotation: Option<DMatrix<f64>>,
    pub pairs: Vec<(usize, Eigenpair)>,
}

/// The moments of each list of vertices, from about one in `every`. Even steps through a list must sample it evenly.
pub fn moments(loaded: &dyn Loaded, scope: Scope, members: &[Vec<u32>], every: usize) -> Result<Vec<Moments>> {
    let dimensions = scope.frames.shape.dimensions();
    let summed_rows = |rows: usize| (rows / every).clamp(ROWS_PER_VALUE * dimensions, MOST_ROWS);
    let strata = |(block, all): (usize, &Vec<u32>)| {
        let is_sampled = summed_rows(all.len()) < all.len();
        let strata = if is_sampled { by_motion(scope, all) } else { vec![all.clone()] };
        strata.into_iter().map(move |stratum| {
            let mut vertices = spread(&stratum, summed_rows(stratum.len()));
            vertices.sort_unstable();
            (vertices, (block, stratum.len()))
        })
    };
    let (clouds, owners): (Vec<_>, Vec<_>) = members.par_iter().enumerate().flat_map_iter(strata).unzip();
    let found = loaded.moments(&scope.view(), &clouds)?;
    let is_sound = |moments: &Moments| moments.rows > 0 && moments.scatter.shape() == (dimensions, dimensions);
    ensure!(found.len() == clouds.len() && found.iter().all(is_sound), Device, "a covariance has the wrong size");

    let mut blocks: Vec<Moments> = Vec::new();
    for (own, (block, rows)) in found.into_iter().zip(owners) {
        let own = own.scaled_to(rows);
        match blocks.get_mut(block) {
            Some(other) => *other = Moments::pool(&[other, &own]),
            None => blocks.push(own),
        }
    }
    Ok(blocks)
}

/// The vertices that move and those that do not, if the latter are most. One sample of both would miss the motion.
fn by_motion(scope: Scope, vertices: &[u32]) -> Vec<Vec<u32>> {
    let (frames, reach) = (scope.frames, scope.precision.tolerance.powi(2) as f32);
    let glances = spread(&Vec::from_iter(1..frames.shape.frames), GLANCES);
    let moves = |&vertex: &u32| {
        let squared = |frame| frames.get(vertex, frame).iter().zip(frames.get(vertex, 0)).map(|(a, b)| (a - b).powi(2));
        glances.iter().any(|&frame| squared(frame).sum::<f32>() > reach)
    };
    let few = spread(vertices, GLANCED_VERTICES);
    if 4 * few.iter().filter(|vertex| moves(vertex)).count() > 3 * few.len() {
        return vec![vertices.to_vec()];
    }
    let (moving, still): (Vec<u32>, Vec<u32>) = vertices.iter().copied().partition(moves);
    if (1..still.len()).contains(&moving.len()) { vec![moving, still] } else { vec![vertices.to_vec()] }
}

/// Decompositions of a block's scatter.
impl Moments {
    /// The joint components whose sum of squares passes `floor`, unless there may be more than `most`.
    pub fn joint(&self, floor: f64, most: usize) -> Option<Components> {
        let subspace =
            Some(Subspace::new(&self.scatter, floor, most.saturating_add(1))).filter(|it| it.rank() <= most)?;
        Some(Components { rotation: None, pairs: subspace.eigenpairs().into_iter().map(|pair| (0, pair)).collect() })
    }

    /// The per-axis components whose sum of squares passes `floor`.
    pub fn per_axis(&self, channels: usize, floor: f64) -> Components {
        let (rotation, subspaces) = self.subspaces_by_axis(channels, floor);
        Components::by_axis(rotation, subspaces)
    }

    /// Those of the form that is likely to be smaller. Only that one is decomposed.
    pub fn likelier(&self, channels: usize, floor: f64) -> Components {
        let (rotation, subspaces) = self.subspaces_by_axis(channels, floor);
        let most = (JOINT_SHARE * subspaces.iter().map(Subspace::rank).sum::<usize>() as f64) as usize;
        self.joint(floor, most.min(self.mean.len() / 2)).unwrap_or_else(|| Components::by_axis(rotation, subspaces))
    }

    /// The principal axes of the mean positions, as columns, and the leading subspace along each.
    fn subspaces_by_axis(&self, channels: usize, floor: f64) -> (DMatrix<f64>, Vec<Subspace>) {
        let (size, frames) = (self.mean.len(), self.mean.len() / channels);
        by_channels!(channels, C => {
            let columns = || self.scatter.as_slice().chunks(size).map(|column| column.as_chunks::<C>().0).enumerate();
            // Summing over all pairs of frames gives the scatter of the vertices' mean positions.
            let mut overall = [[0.0; C]; C];
            for (index, column) in columns() {
                overall[index % C] = column.iter().fold(overall[index % C], |sum, part| lanes(|c| sum[c] + part[c]));
            }
            let axes = eigen::all(DMatrix::from_fn(C, C, |a, b| overall[b][a]));
            let rotation = DMatrix::from_fn(C, C, |c, axis| axes.get(axis).map_or(0.0, |axis| axis.vector[c]));
            let of_axis = |axis: usize| {
                let (direction, mut scatter): ([f64; C], _) = (lanes(|c| rotation[(c, axis)]), vec![0.0; frames * frames]);
                for (index, column) in columns() {
                    let weights: [f64; C] = lanes(|c| direction[c] * direction[index % C]);
                    let sums = scatter[index / C * frames..].iter_mut().zip(column);
                    sums.for_each(|(sum, part)| *sum += dot(weights, *part));
                }
                Subspace::new(&DMatrix::from_vec(frames, frames, scatter), floor, usize::MAX)
            };
            let subspaces = (0..C).into_par_iter().map(of_axis).collect();
            (rotation, subspaces)
        })
    }
}

impl Components {
    fn by_axis(rotation: DMatrix<f64>, subspaces: Vec<Subspace>) -> Self {
        let of_axis =
            |(axis, subspace): (usize, Subspace)| subspace.eigenpairs().into_iter().map(move |pair| (axis, pair));
        let mut pairs: Vec<_> = subspaces.into_par_iter().enumerate().flat_map_iter(of_axis).collect();
        pairs.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
        Self { rotation: Some(rotation), pairs }
    }

    /// The exact vectors, for trajectories of so many values.
    pub fn axes(&self, values: usize) -> Vec<Axis> {
        let count = self.rotation.as_ref().map_or(1, DMatrix::ncols);
        let axis = |axis: usize| {
            let components: Vec<usize> = (0..self.pairs.len()).filter(|&k| self.pairs[k].0 == axis).collect();
            let mut entries = Vec::with_capacity(values / count * components.len());
            components
                .iter()
                .for_each(|&k| entries.extend(self.pairs[k].1.vector.as_slice().iter().map(|&x| x as f32)));
            let direction = self.rotation.iter().flat_map(|all| &all.as_slice()[axis * count..][..count]);
            let vectors = DMatrix::from_vec(values / count, components.len(), entries);
            Axis { direction: direction.map(|&part| part as f32).collect(), components, vectors }
        };
        (0..count).map(axis).collect()
    }

    /// Keeps the fewest components that hold this share of the variance.
    pub fn keep_share(&mut self, share: f64, moments: &Moments) {
        let mut missing = share * moments.scatter.trace();
        self.pairs.retain(|(_, pair)| {
            let needed = missing > 0.0;
            missing -= pair.value;
            needed
        });
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{Rotation3, Vector3};

    use super::*;
    use crate::math::random::Random;

    /// Trajectories of 10 frames that have 3, 1 and 0 degrees of freedom along three tilted axes.
    fn planted() -> (Rotation3<f64>, DMatrix<f64>) {
        let (tilt, mut random) = (Rotation3::from_euler_angles(0.3, 0.5, 0.7), Random(1));
        let mut values = Vec::new();
        for _ in 0..200 {
            let [a, b, c, d] = [0; 4].map(|_| random.signed());
            // Each comes with its mirror image, so that the axes are exactly uncorrelated.
            for (mirror, t) in [1.0, -1.0].into_iter().flat_map(|mirror| (0..10).map(move |t| (mirror, f64::from(t)))) {
                values.extend((tilt * Vector3::new(9.0 * a + b * t.sin() + c * t.cos(), mirror * d, 0.0)).iter());
            }
        }
        (tilt, DMatrix::from_vec(30, 400, values))
    }

    fn moments_of(mut data: DMatrix<f64>) -> Moments {
        let mean = data.column_mean();
        data.column_iter_mut().for_each(|mut column| column -= &mean);
        Moments { rows: data.ncols(), scatter: &data * data.transpose(), mean }
    }

    #[test]
    fn each_axis_gets_its_own_number_of_components() {
        let (tilt, data) = planted();
        let moments = moments_of(data);
        let Components { rotation, pairs } = moments.per_axis(3, 1e-3);
        let cosines = rotation.unwrap().transpose() * tilt.matrix();
        assert!((0..3).all(|axis| cosines[(axis, axis)].abs() > 0.9999));
        assert_eq!([0, 1, 2].map(|axis| pairs.iter().filter(|pair| pair.0 == axis).count()), [3, 1, 0]);

        let mut joint = moments.joint(1e-3, 4).unwrap();
        assert!(moments.joint(1e-3, 3).is_none());
        assert_eq!(joint.pairs.len(), 4);
        joint.keep_share(0.95, &moments);
        assert_eq!(joint.pairs.len(), 1);
    }

    #[test]
    fn pooled_moments_are_those_of_the_whole() {
        let (_, data) = planted();
        let parts = [data.columns_range(..50), data.columns_range(50..)].map(|part| moments_of(part.into()));
        assert!((Moments::pool(&parts.each_ref()).scatter - moments_of(data).scatter).amax() < 1e-8);
    }
}
