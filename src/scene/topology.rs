//! The faces of a mesh.

use super::{Scope, Value};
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

    /// The faces that lists of integers give, or none if those do not fit. Without `corners`, vertices come in turn.
    pub(crate) fn from_lists(vertices: usize, sizes: Option<&Value>, corners: Option<&Value>) -> Self {
        let unsigned = |list: &Value| -> Option<Vec<u32>> {
            list.integers()?.iter().map(|&number| u32::try_from(number).ok()).collect()
        };
        let faces = || {
            let sizes = unsigned(sizes?)?;
            let corners = corners.map_or_else(|| Some((0..vertices as u32).collect()), unsigned)?;
            Self::new(vertices, sizes, corners).ok()
        };
        faces().unwrap_or(Self::points(vertices))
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

    /// For each corner, the one of a property's `elements` that it has; `None` if the property does not fit.
    pub fn elements_of_corners(&self, scope: Scope, indices: Option<&[i32]>, elements: usize) -> Option<Vec<u32>> {
        let (items, count): (Vec<u32>, _) = match scope {
            Scope::Object => (vec![0; self.corners.len()], 1),
            Scope::Face => {
                let faces = (0..).zip(&self.sizes).flat_map(|(face, &size)| std::iter::repeat_n(face, size as usize));
                (faces.collect(), self.sizes.len())
            }
            Scope::Vertex => (self.corners.clone(), self.vertices),
            Scope::Corner => ((0..self.corners.len() as u32).collect(), self.corners.len()),
        };
        look_up(items, count, indices, elements)
    }

    /// The same for each vertex.
    pub fn elements_of_vertices(&self, scope: Scope, indices: Option<&[i32]>, elements: usize) -> Option<Vec<u32>> {
        match scope {
            Scope::Object => look_up(vec![0; self.vertices], 1, indices, elements),
            Scope::Vertex => look_up((0..self.vertices as u32).collect(), self.vertices, indices, elements),
            Scope::Face | Scope::Corner => None,
        }
    }

    /// The sides of every face, in winding order; an edge between two faces comes twice.
    pub fn sides(&self) -> impl Iterator<Item = [u32; 2]> {
        self.faces().flat_map(|face| face.iter().zip(face.iter().cycle().skip(1)).map(|(&a, &b)| [a, b]))
    }
}

/// The element of each item, where a property should have `count` indices, or without any, that many elements.
fn look_up(items: Vec<u32>, count: usize, indices: Option<&[i32]>, elements: usize) -> Option<Vec<u32>> {
    // As in Alembic and USD, empty indices count as none.
    let indices = indices.filter(|indices| !indices.is_empty());
    let element = |item: u32| Some(indices.map_or(item, |indices| indices[item as usize] as u32));
    let found = items.into_iter().map(|item| element(item).filter(|&element| (element as usize) < elements));
    (indices.map_or(elements, <[i32]>::len) == count).then(|| found.collect())?
}
