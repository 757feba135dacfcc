//! Finding rigid bodies: connected pieces of the mesh that keep the shape which they have in the pose.

use std::ops::Range;
use std::sync::Arc;

use nalgebra::{IsometryMatrix3, Matrix3, Point3, Rotation3, UnitQuaternion, Vector3};
use rayon::prelude::*;

use super::scope::Scope;
use crate::coding::bodies::{self, Placement, Scales};
use crate::coding::layout::Layout;
use crate::coding::regions::Regions;
use crate::coding::samples::Shape;
use crate::math::graph::Graph;
use crate::math::{cheapest, spread};

/// The most that a body's vertex may stray from rigid motion, in tolerances.
const MISFIT: f64 = 0.15;
/// Bodies with this share of the vertices are worth a fine pose, or a cut.
pub const MUCH: f64 = 0.2;
/// Bodies need this share of the bound for their motion, once the pose's lattice and the misfit have had theirs.
const LEAST_ROOM: f64 = 0.4;
/// Grid units kept back for the rounding of a body's model.
const ROUNDING: f64 = 2.0;
/// The vertices of a large piece among which its anchors are chosen.
const ANCHOR_CANDIDATES: usize = 512;

type Motion = IsometryMatrix3<f64>;

/// Vertices that move as one.
#[derive(Clone)]
pub struct Body {
    pub vertices: Vec<u32>,
    /// Three of them, far apart. Rigid motion is exact, so more would say nothing more.
    anchors: [u32; 3],
    /// From the pose's frame to the anchors' axes.
    inverse: Motion,
    /// The farthest that a vertex strays.
    misfit: f64,
}

fn point(frame: &[f32], vertex: u32) -> Point3<f64> {
    Point3::from(frame.as_chunks::<3>().0[vertex as usize]).cast()
}

/// The axes that three vertices span. They are not a number if those lie on a line.
#[inline]
fn axes(frame: &[f32], anchors: [u32; 3]) -> Motion {
    let [origin, a, b] = anchors.map(|vertex| point(frame, vertex));
    let (x, z) = (a - origin, (a - origin).cross(&(b - origin)));
    let (x, z) = (x * x.norm().recip(), z * z.norm().recip());
    Motion::from_parts(origin.into(), Rotation3::from_matrix_unchecked(Matrix3::from_columns(&[x, z.cross(&x), z])))
}

impl Body {
    fn new(vertices: Vec<u32>, rest: &[f32]) -> Self {
        let some = spread(&vertices, ANCHOR_CANDIDATES);
        let farthest = |gap: &dyn Fn(Point3<f64>) -> Vector3<f64>| {
            some[cheapest(some.iter().map(|&vertex| -gap(point(rest, vertex)).norm_squared())).unwrap_or(0)]
        };
        let first = farthest(&|at| at - point(rest, vertices[0]));
        let second = farthest(&|at| at - point(rest, first));
        let third = farthest(&|at| (at - point(rest, first)).cross(&(at - point(rest, second))));
        let anchors = [first, second, third];
        Self { inverse: axes(rest, anchors).inverse(), vertices, anchors, misfit: 0.0 }
    }

    /// From the pose's frame to this one.
    fn motion(&self, frame: &[f32]) -> Motion {
        axes(frame, self.anchors) * self.inverse
    }

    /// How far these vertices stray from this body's motion, unless that is beyond the limit.
    fn misfit(&self, vertices: &[u32], frames: &[Arc<[f32]>], rest: &[f32], limit: f64) -> Option<f64> {
        // The last frame goes first, since it refutes the most.
        let squared = frames.iter().rev().try_fold(0.0f64, |worst, frame| {
            let motion = self.motion(frame);
            let mut gaps =
                vertices.iter().map(|&vertex| (motion * point(rest, vertex) - point(frame, vertex)).norm_squared());
            gaps.try_fold(worst, |worst, gap| (gap <= limit * limit).then_some(worst.max(gap)))
        });
        squared.map(f64::sqrt)
    }
}

/// The connected pieces of a mesh, each as the body that it would be.
pub struct Pieces {
    all: Vec<Body>,
    rest: Arc<[f32]>,
    limit: f64,
}

/// The vertices of each connected piece that could be a body. `graph` and `welds` are the pose's.
pub fn connected(shape: Shape, graph: &Graph, welds: &[u32]) -> Vec<Vec<u32>> {
    let mut pieces = graph.components(|vertex| shape.channels == 3 && !graph.of(vertex).is_empty());
    pieces.retain(|piece| piece.len() >= 3);
    let mut owners = vec![u32::MAX; welds.len()];
    for (index, piece) in (0..).zip(&pieces) {
        piece.iter().for_each(|&vertex| owners[vertex as usize] = index);
    }
    for (vertex, &weld) in (0..).zip(welds).filter(|(vertex, weld)| vertex != *weld) {
        pieces.get_mut(owners[weld as usize] as usize).into_iter().for_each(|piece| piece.push(vertex));
    }
    pieces
}

impl Pieces {
    /// `rest` is the pose's frame.
    pub fn new(pieces: &[Vec<u32>], rest: &Arc<[f32]>, tolerance: f64) -> Self {
        let all = pieces.par_iter().map(|piece| Body::new(piece.clone(), rest)).collect();
        Self { all, rest: Arc::clone(rest), limit: MISFIT * tolerance }
    }

    /// The share of the vertices that are in pieces which have their shape in this frame.
    pub fn rigid_share(&self, frame: &Arc<[f32]>) -> f64 {
        let fits = |piece: &&Body| {
            piece.misfit(&piece.vertices, std::slice::from_ref(frame), &self.rest, self.limit).is_some()
        };
        self.all.iter().filter(fits).map(|piece| piece.vertices.len()).sum::<usize>() as f64
            / (self.rest.len() / 3).max(1) as f64
    }

    /// The longest run of frames in which about as much is rigid as ever, if that is much.
    pub fn steadiest(&self, frames: &[Arc<[f32]>]) -> Option<Range<usize>> {
        let shares: Vec<f64> = frames.par_iter().map(|frame| self.rigid_share(frame)).collect();
        let enough = (shares.iter().copied().fold(0.0, f64::max) - MUCH / 4.0).max(MUCH);
        let steady: Vec<usize> = (0..shares.len()).filter(|&frame| shares[frame] >= enough).collect();
        steady.chunk_by(|a, b| a + 1 == *b).max_by_key(|run| run.len()).map(|run| run[0]..run[0] + run.len())
    }

    /// The bodies of these frames, by their first vertex. Pieces with one motion form one.
    pub fn bodies(&self, frames: &[Arc<[f32]>]) -> Vec<Body> {
        let checked = |body: &Body| {
            Some(Body { misfit: body.misfit(&body.vertices, frames, &self.rest, self.limit)?, ..body.clone() })
        };
        // Pieces with one motion take any point to the same places, so this key makes them neighbours.
        let key = |body: &Body| {
            let places =
                [frames.len() / 2, frames.len() - 1].map(|frame| body.motion(&frames[frame]) * point(&self.rest, 0));
            (places[0].coords + 0.6 * places[1].coords).dot(&Vector3::new(1.0, 0.7, 0.3))
        };
        let mut rigid: Vec<_> = self.all.par_iter().filter_map(checked).map(|body| (key(&body), body)).collect();
        rigid.sort_by(|a, b| a.0.total_cmp(&b.0));

        // Two small pieces far apart fix a motion much better than either does, so they are tested as one.
        let agree = |a: &(f64, Body), b: &(f64, Body)| {
            checked(&Body::new([a.1.anchors, b.1.anchors].concat(), &self.rest)).is_some()
        };
        let merge = |group: &[(f64, Body)]| {
            let apart = || group.iter().map(|(_, piece)| piece.clone()).collect::<Vec<_>>();
            let joined =
                || checked(&Body::new(apart().into_iter().flat_map(|piece| piece.vertices).collect(), &self.rest));
            (group.len() > 1).then(joined).flatten().map_or_else(apart, |body| vec![body])
        };
        let mut bodies: Vec<Body> = rigid.chunk_by(agree).flat_map(merge).collect();
        bodies.sort_by_key(|body| body.vertices[0]);
        bodies
    }
}

/// One region of all that is in no body, if there is any such vertex, and the bodies.
pub fn regions(bodies: &[Body], vertices: usize) -> Regions {
    let count = usize::from(bodies.iter().map(|body| body.vertices.len()).sum::<usize>() < vertices);
    let mut labels = vec![0; vertices];
    for (label, body) in (count as u32..).zip(bodies) {
        body.vertices.iter().for_each(|&vertex| labels[vertex as usize] = label);
    }
    Regions { labels, count, bodies: bodies.len(), rings: 0 }
}

/// What the bound leaves for the error of the bodies' motion, in grid units.
fn room(scope: Scope, bodies: &[Body]) -> f64 {
    let misfit = bodies.iter().map(|body| body.misfit).fold(0.0, f64::max) * f64::from(scope.precision.scale());
    f64::from(scope.precision.bound.radius) - misfit - scope.lattice() * 3f64.sqrt() / 2.0 - ROUNDING
}

/// Bodies that stay in their pose need next to none.
pub fn have_room(scope: Scope, bodies: &[Body]) -> bool {
    let is_posed = matches!(scope.frames.values, [only] if Arc::ptr_eq(only, &scope.reference.frame));
    let least = if is_posed { 1.0 } else { LEAST_ROOM * f64::from(scope.precision.bound.radius) };
    !bodies.is_empty() && room(scope, bodies) >= least
}

/// Writes the motion of the bodies, which are those of `layout`.
pub fn write(scope: Scope, bodies: &[Body], layout: &Layout, out: &mut Vec<u8>) {
    if bodies.is_empty() {
        return;
    }
    let (reference, scale) = (scope.reference, f64::from(scope.precision.scale()));
    let origin = Point3::from(reference.origin);
    let exact = |body: usize, frame: usize| {
        let motion = bodies[body].motion(&scope.frames.values[frame]);
        let centre = Vector3::from(layout.bodies[body].centre).cast() * reference.lattice;
        let turn = UnitQuaternion::from_rotation_matrix(&motion.rotation);
        Placement {
            shift: ((motion * (origin + centre) - centre) * scale).into(),
            turn: [turn.w, turn.i, turn.j, turn.k],
        }
    };
    let origin = reference.origin.map(|low| (low * scale) as i32);
    let scales = Scales { origin, lattice: scope.lattice(), room: room(scope, bodies) };
    bodies::write(&layout.bodies, scope.frames.shape.frames, scales, exact, out);
}
