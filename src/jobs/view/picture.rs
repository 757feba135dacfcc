//! One frame as the page takes it: all objects as one mesh in world space. viewer/server.js reads it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::shot::Misses;
use crate::error::Result;
use crate::math::{dot, spread, unit};
use crate::scene::{Affine, Mesh, Primitive};

/// A ball is found from this many points, less a share on each side: solvers park some far out.
const BALL_POINTS: usize = 4096;
const STRAY_SHARE: f64 = 0.01;

/// What the page asks for.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Query {
    /// The id of the clip that the page shows.
    pub clip: Option<String>,
    pub index: usize,
    pub colour: Colour,
    /// Whether to give the source's positions.
    pub source: bool,
    /// The revision of the indices that the page has.
    pub known: u64,
}

/// What each vertex's value is.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Colour {
    #[default]
    Plain,
    Cluster,
    Region,
    /// Its distance from the source, over its tolerance.
    Error,
}

/// What a camera should have in view.
#[derive(Clone, Copy, Serialize)]
pub struct Ball {
    pub centre: [f64; 3],
    pub radius: f64,
}

impl Ball {
    pub const UNIT: Self = Self { centre: [0.0; 3], radius: 1.0 };

    pub fn around(points: &[[f32; 3]]) -> Option<Self> {
        let mut points = spread(points, BALL_POINTS);
        points.retain(|point| point.iter().all(|part| part.is_finite()));
        if points.is_empty() {
            return None;
        }
        let strays = (points.len() as f64 * STRAY_SHARE) as usize;
        let ends = [0, 1, 2].map(|axis| {
            points.sort_unstable_by(|a, b| a[axis].total_cmp(&b[axis]));
            [strays, points.len() - 1 - strays].map(|end| f64::from(points[end][axis]))
        });
        let half = ends.map(|[low, high]| (high - low) / 2.0);
        let radius = Some(dot(half, half).sqrt()).filter(|radius| radius.is_normal()).unwrap_or(Self::UNIT.radius);
        Some(Self { centre: ends.map(|[low, high]| low.midpoint(high)), radius })
    }
}

#[derive(Default)]
pub struct Picture {
    pub meshes: Vec<Arc<Mesh>>,
    /// From the clip's centre, since a browser draws in `f32`.
    pub positions: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    pub values: Vec<f32>,
    pub misses: Misses,
}

#[derive(Serialize)]
struct Header<'a> {
    revision: u64,
    vertices: usize,
    /// The lengths of the three lists of indices, if they follow.
    indices: Option<[usize; 3]>,
    ball: Option<Ball>,
    #[serde(flatten)]
    misses: &'a Misses,
}

impl Picture {
    /// Adds a mesh, given the points and any values of its own vertices.
    pub fn add(
        &mut self,
        mesh: Arc<Mesh>,
        map: Affine,
        centre: [f64; 3],
        mut points: Vec<[f32; 3]>,
        mut values: Vec<f32>,
    ) {
        points.resize(mesh.vertices(), [0.0; 3]);
        let (mut normals, turn) = (vec![[0.0f32; 3]; points.len()], map.for_normals());
        values.resize(points.len(), 0.0);
        mesh.spread(&mut values, 1);
        mesh.spread(&mut points, 1);
        mesh.normals(points.as_flattened(), normals.as_flattened_mut());
        let world = points.into_iter().map(|point| map.point(point.map(f64::from)));
        self.positions.extend(world.map(|point| [0, 1, 2].map(|axis| (point[axis] - centre[axis]) as f32)));
        let turned = normals.into_iter().map(|normal| unit(turn.vector(normal.map(f64::from))).unwrap_or_default());
        self.normals.extend(turned.map(|normal| normal.map(|part| part as f32)));
        self.values.extend(values);
        self.meshes.push(mesh);
    }

    /// Those of the points, of the lines and of the triangles.
    fn indices(&self) -> [Vec<u32>; 3] {
        let ([mut points, mut lines, mut triangles], mut first) = <([Vec<u32>; 3], u32)>::default();
        for mesh in &self.meshes {
            let (own, end) = (mesh.indices().iter().map(|vertex| first + vertex), first + mesh.vertices() as u32);
            match mesh.primitive() {
                Primitive::Points => points.extend(first..end),
                Primitive::Lines => lines.extend(own),
                Primitive::Triangles => triangles.extend(own),
            }
            first = end;
        }
        [points, lines, triangles]
    }

    /// The length of a JSON header as `u32`, that header, and the arrays.
    pub fn bytes(&self, revision: u64, known: u64) -> Result<Vec<u8>> {
        let indices = (revision != known).then(|| self.indices());
        let lengths = indices.as_ref().map(|lists| lists.each_ref().map(Vec::len));
        let ball = Ball::around(&self.positions);
        let header = Header { revision, vertices: self.values.len(), indices: lengths, ball, misses: &self.misses };
        let mut header = serde_json::to_vec(&header).map_err(std::io::Error::from)?;
        header.resize(header.len().next_multiple_of(size_of::<f32>()), b' ');
        let length = (header.len() as u32).to_le_bytes();
        let floats =
            [self.positions.as_flattened(), self.normals.as_flattened(), &self.values].map(bytemuck::cast_slice);
        let lists = indices.iter().flatten().map(|list| bytemuck::cast_slice(list));
        Ok(Vec::from_iter([&length[..], &header].into_iter().chain(floats).chain(lists)).concat())
    }
}
