//! A topology in the form that a renderer takes.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Object, Shape, Topology};
use crate::math::polygon;

/// The normal of a vertex that has no face, or none with an area.
const NO_NORMAL: [f32; 3] = [0.0, 0.0, 1.0];

/// What a [`Mesh`] is drawn as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    /// Each vertex; there are no indices.
    Points,
    /// Two indices each: the control polygons of curves.
    Lines,
    /// Three indices each, anticlockwise from outside.
    Triangles,
}

/// What tells the corners at one vertex apart. Each list has an entry for every corner, or is empty.
#[derive(Clone, Debug, Default)]
pub struct Corners {
    /// Texture coordinates.
    pub uvs: Vec<[f32; 2]>,
    /// Any numbers that differ across a hard edge.
    pub fans: Vec<u32>,
}

/// Indices and UVs for a vertex buffer.
///
/// Its first vertices are the object's own, in their order. Where UVs part or an edge is hard, copies follow them.
#[derive(Debug)]
pub struct Mesh {
    primitive: Primitive,
    indices: Vec<u32>,
    uvs: Vec<[f32; 2]>,
    copies: Vec<u32>,
    pub(crate) topology: Arc<Topology>,
    pub(crate) is_clockwise: bool,
    /// For each corner of a surface, the vertex that gathers its face's normal.
    pub(crate) gatherers: Vec<u32>,
    /// For each copy, the vertex that gathers its normal, which may be itself.
    pub(crate) smoothed_by: Vec<u32>,
}

impl Mesh {
    /// Whether [`new`](Self::new) needs positions: a face of more than three corners may be concave.
    pub fn needs_positions(object: &Object, topology: &Topology) -> bool {
        object.shape.is_surface() && topology.sizes().iter().any(|&size| size > 3)
    }

    /// The mesh of one of an object's topologies. `positions` are any frame's, or empty if none are needed.
    pub fn new(object: &Object, topology: Arc<Topology>, corners: &Corners, positions: &[f32]) -> Self {
        let primitive = match object.shape {
            _ if topology.corners().is_empty() => Primitive::Points,
            Shape::Mesh | Shape::Subdivision => Primitive::Triangles,
            Shape::Curves => Primitive::Lines,
            _ => Primitive::Points,
        };
        let mut mesh = Self {
            primitive,
            indices: Vec::new(),
            uvs: Vec::new(),
            copies: Vec::new(),
            topology: Arc::clone(&topology),
            is_clockwise: object.clockwise,
            gatherers: Vec::new(),
            smoothed_by: Vec::new(),
        };
        match primitive {
            Primitive::Points => {}
            Primitive::Lines => mesh.indices.extend(topology.faces().flat_map(|curve| curve.windows(2).flatten())),
            Primitive::Triangles => {
                let split = mesh.split(corners);
                mesh.triangulate(&split, positions.as_chunks().0);
            }
        }
        mesh
    }

    /// Adds the copies, and gives each corner's vertex.
    fn split(&mut self, Corners { uvs, fans }: &Corners) -> Vec<u32> {
        let (own, corners) = (self.topology.vertices(), self.topology.corners());
        let (mut split, mut firsts) = (corners.to_vec(), vec![None; own]);
        let (mut copies, mut gatherers) = (HashMap::new(), HashMap::new());
        (self.gatherers, self.uvs) = (split.clone(), vec![[0.0; 2]; if uvs.is_empty() { 0 } else { own }]);
        for (corner, &vertex) in corners.iter().enumerate().take(uvs.len().max(fans.len())) {
            let (uv, fan) = (uvs.get(corner).copied(), fans.get(corner).copied());
            let kind = (fan, uv.map(|uv| uv.map(f32::to_bits)));
            let first = *firsts[vertex as usize].get_or_insert(kind);
            if kind == first {
                if let Some(uv) = uv {
                    self.uvs[vertex as usize] = uv;
                }
                continue;
            }
            let new = (own + self.copies.len()) as u32;
            split[corner] = *copies.entry((vertex, kind)).or_insert(new);
            if fan != first.0 {
                self.gatherers[corner] = *gatherers.entry((vertex, fan)).or_insert(new);
            }
            if split[corner] == new {
                self.copies.push(vertex);
                self.smoothed_by.push(self.gatherers[corner]);
                self.uvs.extend(uv);
            }
        }
        split
    }

    fn triangulate(&mut self, mut split: &[u32], positions: &[[f32; 3]]) {
        let mut points = Vec::new();
        for face in self.topology.faces() {
            let own = split.split_off(..face.len()).unwrap_or_default();
            let add = |[a, b, c]: [usize; 3]| {
                self.indices.extend(if self.is_clockwise { [a, c, b] } else { [a, b, c] }.map(|corner| own[corner]));
            };
            points.clear();
            points.extend(face.iter().filter_map(|&vertex| Some(positions.get(vertex as usize)?.map(f64::from))));
            if polygon::is_fan(&points) {
                polygon::fan(face.len()).for_each(add);
            } else {
                polygon::triangles(&points).into_iter().for_each(add);
            }
        }
    }

    /// What the indices describe.
    pub fn primitive(&self) -> Primitive {
        self.primitive
    }

    /// The number of vertices, with the copies.
    pub fn vertices(&self) -> usize {
        self.topology.vertices() + self.copies.len()
    }

    /// The vertices of each line or triangle.
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// One for each vertex, or none.
    pub fn uvs(&self) -> &[[f32; 2]] {
        &self.uvs
    }

    /// For each vertex after the object's own, the one that it copies.
    pub fn copies(&self) -> &[u32] {
        &self.copies
    }

    /// Gives the copies the values of the object's own vertices.
    ///
    /// # Panics
    ///
    /// Unless there are `channels` values for each of the [`vertices`](Self::vertices).
    pub fn spread<T: Copy>(&self, values: &mut [T], channels: usize) {
        for (copy, &vertex) in (self.topology.vertices()..).zip(&self.copies) {
            values.copy_within(vertex as usize * channels..(vertex as usize + 1) * channels, copy * channels);
        }
    }

    /// Unit normals: the mean of those of the faces at each vertex, by their area.
    ///
    /// # Panics
    ///
    /// Unless both slices have 3 values for each of the [`vertices`](Self::vertices).
    pub fn normals(&self, positions: &[f32], out: &mut [f32]) {
        let (points, normals) = (positions.as_chunks::<3>().0, &mut out.as_chunks_mut::<3>().0[..self.vertices()]);
        normals.fill([0.0; 3]);
        let mut gatherers = &self.gatherers[..];
        for face in self.topology.faces() {
            let Some(own) = gatherers.split_off(..face.len()) else { break };
            let area = area(face, points);
            own.iter().for_each(|&vertex| add(&mut normals[vertex as usize], area));
        }
        let sign = if self.is_clockwise { -1.0 } else { 1.0 };
        for normal in normals.iter_mut() {
            // The square of a very small or large area does not fit an `f32`.
            let length = normal.iter().map(|&part| f64::from(part).powi(2)).sum::<f64>().sqrt();
            let scale = sign / length;
            *normal = if length.is_normal() { normal.map(|part| (f64::from(part) * scale) as f32) } else { NO_NORMAL };
        }
        for (copy, &vertex) in (self.topology.vertices()..).zip(&self.smoothed_by) {
            normals[copy] = normals[vertex as usize];
        }
    }
}

fn add(sum: &mut [f32; 3], part: [f32; 3]) {
    *sum = [sum[0] + part[0], sum[1] + part[1], sum[2] + part[2]];
}

/// A face's normal, times twice its area.
fn area(face: &[u32], points: &[[f32; 3]]) -> [f32; 3] {
    let ([first, second, rest @ ..], mut sum) = (face, [0.0; 3]) else { return [0.0; 3] };
    let origin = points[*first as usize];
    let side = |vertex: u32| [0, 1, 2].map(|axis| points[vertex as usize][axis] - origin[axis]);
    let mut a = side(*second);
    for b in rest.iter().map(|&vertex| side(vertex)) {
        add(&mut sum, [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]);
        a = b;
    }
    sum
}
