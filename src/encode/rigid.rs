//! Finding rigid bodies: connected pieces of the mesh that keep the shape which they have in the pose.

use nalgebra::{IsometryMatrix3, Matrix3, Point3, Rotation3, UnitQuaternion, Vector3};
use rayon::prelude::*;

use super::scope::Scope;
use crate::backend::cpu::Frames;
use crate::coding::bodies::{self, Placement, Scales};
use crate::coding::layout::Layout;
use crate::coding::regions::Regions;
use crate::math::cheapest;
use crate::math::graph::Graph;

/// The most that a body's vertex may stray from rigid motion, in tolerances.
const MISFIT: f64 = 0.15;
/// Bodies need this share of the bound for their motion, once the pose's lattice and the misfit have had theirs.
const LEAST_ROOM: f64 = 0.4;
/// Grid units kept back for the rounding of a body's model.
const ROUNDING: f64 = 2.0;

type Motion = IsometryMatrix3<f64>;

/// Vertices that move as one.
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
fn axes(frame: &[f32], anchors: [u32; 3]) -> Motion {
    let [origin, a, b] = anchors.map(|vertex| point(frame, vertex));
    let x = (a - origin).normalize();
    let z = x.cross(&(b - origin)).normalize();
    Motion::from_parts(origin.into(), Rotation3::from_matrix_unchecked(Matrix3::from_columns(&[x, z.cross(&x), z])))
}

impl Body {
    fn new(vertices: Vec<u32>, rest: &[f32]) -> Self {
        let farthest = |gap: &dyn Fn(Point3<f64>) -> Vector3<f64>| {
            vertices[cheapest(vertices.iter().map(|&vertex| -gap(point(rest, vertex)).norm_squared())).unwrap_or(0)]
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
    fn misfit(&self, vertices: &[u32], frames: Frames, rest: &[f32], limit: f64) -> Option<f64> {
        // The last frame goes first, since it refutes the most.
        let squared = frames.values.iter().rev().try_fold(0.0f64, |worst, frame| {
            let motion = self.motion(frame);
            let mut gaps =
                vertices.iter().map(|&vertex| (motion * point(rest, vertex) - point(frame, vertex)).norm_squared());
            gaps.try_fold(worst, |worst, gap| (gap <= limit * limit).then_some(worst.max(gap)))
        });
        squared.map(f64::sqrt)
    }
}

/// The bodies of these frames, by their first vertex. `rest` is the pose's frame, and `graph` and `welds` are its own.
pub fn find(frames: Frames, rest: &[f32], graph: &Graph, welds: &[u32], tolerance: f64) -> Vec<Body> {
    if frames.shape.channels != 3 {
        return Vec::new();
    }
    let (mut pieces, limit) = (graph.components(|_| true), MISFIT * tolerance);
    pieces.retain(|piece| piece.len() >= 3);
    let mut owners = vec![None; welds.len()];
    (0..)
        .zip(&pieces)
        .for_each(|(index, piece)| piece.iter().for_each(|&vertex| owners[vertex as usize] = Some(index)));
    for (vertex, &weld) in (0..).zip(welds).filter(|(vertex, weld)| vertex != *weld) {
        owners[weld as usize].into_iter().for_each(|piece: usize| pieces[piece].push(vertex));
    }
    let rigid = pieces.into_par_iter().map(|piece| Body::new(piece, rest)).filter_map(|body| {
        let misfit = body.misfit(&body.vertices, frames, rest, limit)?;
        // Pieces with one motion take any point to the same places, so this key makes them neighbours.
        let places = [frames.shape.frames / 2, frames.shape.frames - 1].map(|frame| body.motion(&frames.values[frame]));
        let key: f64 =
            places.iter().map(|motion| (motion * point(rest, 0)).coords.dot(&Vector3::new(1.0, 0.7, 0.3))).sum();
        Some((key, Body { misfit, ..body }))
    });
    let mut rigid: Vec<(f64, Body)> = rigid.collect();
    rigid.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut bodies: Vec<Body> = Vec::new();
    for (_, piece) in rigid {
        match bodies.last_mut().and_then(|body| Some((body.misfit(&piece.vertices, frames, rest, limit)?, body))) {
            Some((misfit, body)) => {
                body.vertices.extend(piece.vertices);
                body.misfit = body.misfit.max(misfit);
            }
            None => bodies.push(piece),
        }
    }
    bodies.sort_by_key(|body| body.vertices[0]);
    bodies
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

pub fn have_room(scope: Scope, bodies: &[Body]) -> bool {
    !bodies.is_empty() && room(scope, bodies) >= LEAST_ROOM * f64::from(scope.precision.bound.radius)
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
