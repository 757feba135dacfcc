//! The normals that a mesh's positions give. Each lane is a face, and later a fan.

use fearless_simd::prelude::*;

use super::wide::{Mask, Scalar, WIDTH, Wide, is_normal};
use super::{Aim, Fans, Offset, Shading, Wiring};
use crate::math::{lanes, simd};
use crate::scene::{Topology, Vertices};

type Vector = [f64; 3];
type Point = [f32; 3];

/// What each corner of a fan adds of its face's normal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weighting {
    /// Its angle, as in Blender and Houdini.
    Angle,
    /// The face's area.
    Area,
    /// The product of both, as in Maya.
    Both,
    /// The same for all.
    Equal,
}

impl Weighting {
    pub const ALL: [Self; 4] = [Self::Angle, Self::Area, Self::Both, Self::Equal];
}

/// Two tangents and a normal. The tangents turn with the surface, so an offset that does too stays the same.
pub type Bearing = [Vector; 3];

/// The fans of one sample on its mesh.
pub struct Surface<'a> {
    points: &'a [Point],
    sides: &'a [[u32; 2]],
    /// For each fan, the sum of its corners' weighted normals.
    sums: Vec<Vector>,
    shading: Shading,
}

impl<'a> Surface<'a> {
    /// The wiring is that of these positions' topology.
    pub fn new(positions: Option<&'a Vertices>, wiring: &'a Wiring, fans: &Fans, shading: Shading) -> Self {
        let mut surface = Self { points: &[], sides: &[], sums: vec![[0.0; 3]; fans.count()], shading };
        if let Some(Vertices { topology, values }) = positions.filter(|_| wiring.fits) {
            surface.points = values.as_chunks().0;
            surface.sides = &wiring.sides;
            add_faces(surface.points, topology, fans.of_slots(), shading.weighting, &mut surface.sums);
        }
        surface
    }

    /// Each fan's bearing.
    pub fn bearings(&self) -> Vec<Bearing> {
        bearings(self)
    }

    /// Each fan's normal, from its offset.
    pub fn normals(&self, offsets: &[Offset]) -> Vec<[f32; 3]> {
        normals(self, offsets)
    }

    /// The bearings of the fans from the `first` on. Spare lanes repeat the last fan.
    #[inline(always)]
    fn wide_bearings<S: Simd>(&self, simd: S, first: usize) -> [Wide<S>; 3] {
        let fans: [usize; WIDTH] = lanes(|lane| (first + lane).min(self.sums.len() - 1));
        let outwards = Wide::gather(simd, lanes(|lane| &self.sums[fans[lane]])).unit_or([0.0, 0.0, 1.0]);
        let normal = if self.shading.is_reversed { outwards.negated() } else { outwards };

        // A fan without a corner gets a side of no length, which is passed over.
        let end =
            |lane: usize, end: usize| self.sides.get(fans[lane]).map_or(&[0.0; 3], |it| &self.points[it[end] as usize]);
        let side = Wide::gather(simd, lanes(|lane| end(lane, 1))).minus(Wide::gather(simd, lanes(|lane| end(lane, 0))));
        let (mut second, is_clear) = across(normal, side);
        if !is_clear.all_true() {
            let (across_x, x_is_clear) = across(normal, Wide::splat(simd, [1.0, 0.0, 0.0]));
            let (across_y, y_is_clear) = across(normal, Wide::splat(simd, [0.0, 1.0, 0.0]));
            let last_resort = across_y.or_else(y_is_clear, Wide::splat(simd, [0.0; 3]));
            second = second.or_else(is_clear, across_x.or_else(x_is_clear, last_resort));
        }
        [second.cross(normal), second, normal]
    }
}

/// The direction at right angles to both, and whether they are far enough from parallel to have one.
#[inline(always)]
fn across<S: Simd>(normal: Wide<S>, side: Wide<S>) -> (Wide<S>, Mask<S>) {
    let product = normal.cross(side);
    let squared = product.dot(product);
    let length = squared.sqrt();
    (product.over(length), squared.simd_gt(side.dot(side) * 1e-6) & is_normal(length))
}

/// The angle between the sides that arrive at a corner and leave it, within 0.0001, by a polynomial that rounds alike
/// everywhere.
#[inline(always)]
fn angle<S: Simd>(arriving: Wide<S>, leaving: Wide<S>) -> Scalar<S> {
    let lengths = (leaving.dot(leaving) * arriving.dot(arriving)).sqrt();
    let simd = lengths.token();
    let onwards = leaving.dot(arriving);
    let x = (onwards.abs() / lengths).min(1.0);
    // Abramowitz and Stegun, 4.4.45.
    let polynomial = x * (x * (Scalar::splat(simd, 0.074_261) - x * 0.018_729_3) - 0.212_114_4) + 1.570_728_8;
    let acute = (Scalar::splat(simd, 1.0) - x).sqrt() * polynomial;
    let angle = onwards.simd_gt(0.0).select(Scalar::splat(simd, std::f64::consts::PI) - acute, acute);
    is_normal(lengths).select(angle, Scalar::splat(simd, 0.0))
}

/// The point at a corner of each face. Past its last corner a face is back at its first, and adds no more area.
#[inline(always)]
fn points_at<S: Simd>(simd: S, points: &[Point], faces: &[&[u32]; WIDTH], corners: [usize; WIDTH]) -> Wide<S> {
    let vertex = |lane: usize| faces[lane].get(corners[lane]).or(faces[lane].first()).copied().unwrap_or(0);
    Wide::gather(simd, lanes(|lane| &points[vertex(lane) as usize]))
}

simd! {
    /// Adds each corner's weighted normal to the sum of its fan, in the order of the corners.
    fn add_faces(simd, points: &[Point], topology: &Topology, fans: &[u32], weighting: Weighting, sums: &mut [Vector]) {
        let is_by_angle = matches!(weighting, Weighting::Angle | Weighting::Both);
        let is_by_area = matches!(weighting, Weighting::Area | Weighting::Both);
        let mut corners = topology.corners();
        let mut fans = fans;
        // By corner, and then by face.
        let mut weights: Vec<[f64; WIDTH]> = Vec::new();
        for sizes in topology.sizes().chunks(WIDTH) {
            let mut faces: [&[u32]; WIDTH] = [&[]; WIDTH];
            let mut largest = 0;
            for (face, &size) in faces.iter_mut().zip(sizes) {
                (*face, corners) = corners.split_at(size as usize);
                largest = face.len().max(largest);
            }
            if largest == 0 {
                continue;
            }
            if weights.len() < largest {
                weights.resize(largest, [1.0; WIDTH]);
            }

            let first = points_at(simd, points, &faces, [0; WIDTH]);
            let last = points_at(simd, points, &faces, lanes(|lane| faces[lane].len().wrapping_sub(1)));
            let mut arriving = first.minus(last);
            let mut current = first;
            let mut area = Wide::splat(simd, [0.0; 3]);
            for (corner, weight) in weights[..largest].iter_mut().enumerate() {
                let is_last = corner + 1 == largest;
                let next = if is_last { first } else { points_at(simd, points, &faces, [corner + 1; WIDTH]) };
                if corner > 0 && !is_last {
                    area = area.plus(current.minus(first).cross(next.minus(first)));
                }
                let leaving = next.minus(current);
                if is_by_angle {
                    *weight = *angle(arriving, leaving);
                }
                arriving = leaving;
                current = next;
            }

            let normals = if is_by_area { area } else { area.unit_or([0.0; 3]) }.scattered();
            for lane in 0..WIDTH {
                let own;
                (own, fans) = fans.split_at(faces[lane].len());
                for (&fan, weight) in own.iter().zip(&weights) {
                    let sum = &mut sums[fan as usize];
                    *sum = lanes(|axis| sum[axis] + weight[lane] * normals[lane][axis]);
                }
            }
        }
    }
}

simd! {
    fn bearings(simd, surface: &Surface<'_>) -> Vec<Bearing> {
        let mut all = Vec::with_capacity(surface.sums.len().next_multiple_of(WIDTH));
        for first in (0..surface.sums.len()).step_by(WIDTH) {
            let [u, v, w] = surface.wide_bearings(simd, first);
            let [u, v, w] = [u.scattered(), v.scattered(), w.scattered()];
            all.extend(lanes::<_, WIDTH>(|lane| [u[lane], v[lane], w[lane]]));
        }
        all.truncate(surface.sums.len());
        all
    }
}

simd! {
    /// Each lane has the [direction](Aim::direction) of its aim, times its length.
    fn normals(simd, surface: &Surface<'_>, offsets: &[Offset]) -> Vec<[f32; 3]> {
        let mut all = Vec::with_capacity(offsets.len().next_multiple_of(WIDTH));
        for block in offsets.chunks(WIDTH) {
            let first = all.len();
            let aims: [Aim; WIDTH] = lanes(|lane| match block.get(lane) {
                Some(Offset::Lattice(aim)) => *aim,
                _ => Aim::STRAIGHT,
            });
            let x = Scalar::simd_from(simd, lanes(|lane| f64::from(aims[lane].point[0]))) * surface.shading.step;
            let y = Scalar::simd_from(simd, lanes(|lane| f64::from(aims[lane].point[1]))) * surface.shading.step;
            let sides = Scalar::simd_from(simd, lanes(|lane| f64::from(u8::from(aims[lane].is_flipped))));
            let lengths = Scalar::simd_from(simd, lanes(|lane| aims[lane].length()));
            let squared = x * x + y * y;
            let z = sides.simd_gt(0.0).select(squared - 1.0, Scalar::splat(simd, 1.0) - squared);

            let [u, v, w] = surface.wide_bearings(simd, first);
            let direction = u.times(x * 2.0).plus(v.times(y * 2.0)).plus(w.times(z)).over(squared + 1.0);
            let found = direction.times(lengths).scattered();
            all.extend(lanes::<_, WIDTH>(|lane| lanes::<_, 3>(|axis| found[lane][axis] as f32)));
            for (normal, offset) in all[first..].iter_mut().zip(block) {
                if let Offset::Exact(bits) = offset {
                    *normal = bits.map(f32::from_bits);
                }
            }
        }
        all.truncate(offsets.len());
        all
    }
}
