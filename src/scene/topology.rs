//! The faces of a mesh.

use crate::error::{Result, bail, ensure};

/// A vertex count and polygons of any size. Faces may be degenerate, non-manifold or absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    vertices: usize,
    sizes: Vec<u32>,
    corners: Vec<u32>,
}

impl Topology {
    /// Polygons from each one's corner count and the vertices at all corners, counted from 0.
    pub fn new(vertices: usize, sizes: Vec<u32>, corners: Vec<u32>) -> Result<Self> {
        let expected: u64 = sizes.iter().map(|&size| u64::from(size)).sum();
        ensure!(expected == corners.len() as u64, BadArgument, "faces need {expected} corners, not {}", corners.len());
        if let Some(stray) = corners.iter().find(|&&vertex| vertex as usize >= vertices) {
            bail!(BadArgument, "a face uses vertex {stray}, but there are {vertices} vertices");
        }
        Ok(Self { vertices, sizes, corners })
    }

    /// Triangles, from the vertices at their corners.
    pub fn triangles(vertices: usize, triangles: &[[u32; 3]]) -> Result<Self> {
        Self::new(vertices, vec![3; triangles.len()], triangles.concat())
    }

    /// Vertices without faces.
    pub fn points(vertices: usize) -> Self {
        Self { vertices, sizes: Vec::new(), corners: Vec::new() }
    }

    /// The number of vertices, used by a face or not.
    pub fn vertices(&self) -> usize {
        self.vertices
    }

    /// Each face's corner count.
    pub fn sizes(&self) -> &[u32] {
        &self.sizes
    }

    /// The vertex at each corner, face after face.
    pub fn corners(&self) -> &[u32] {
        &self.corners
    }

    /// Each face's vertices.
    pub fn faces(&self) -> impl Iterator<Item = &[u32]> {
        self.sizes.iter().scan(0, |start, &size| {
            let face = &self.corners[*start..][..size as usize];
            *start += face.len();
            Some(face)
        })
    }

    /// The sides of every face, in winding order; an edge between two faces comes twice.
    pub fn sides(&self) -> impl Iterator<Item = [u32; 2]> {
        self.faces().flat_map(|face| face.iter().zip(face.iter().cycle().skip(1)).map(|(&a, &b)| [a, b]))
    }
}
