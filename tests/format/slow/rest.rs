//! What normals, and constants over a surface, rest on.

use super::face::each_face;
use super::index::Scope;
use super::segments::VertexSample;

#[derive(Clone)]
pub struct Rest {
    pub scope: Scope,
    pub positions: Option<VertexSample>,
    pub indices: Option<Vec<i32>>,
}

impl Rest {
    pub fn faces(&self) -> Vec<&[u32]> {
        each_face(&self.positions.as_ref().unwrap().faces)
    }

    /// Each corner's element, if a sample of so many fits.
    pub fn fit(&self, elements: usize) -> Option<Vec<usize>> {
        let topology = &self.positions.as_ref()?.faces;
        let faces = self.faces();
        let (items, item_of_corner): (usize, Vec<usize>) = match self.scope {
            Scope::Object => (1, vec![0; topology.corners.len()]),
            Scope::Face => (faces.len(), faces.iter().enumerate().flat_map(|(i, face)| vec![i; face.len()]).collect()),
            Scope::Vertex => (topology.vertices, topology.corners.iter().map(|&vertex| vertex as usize).collect()),
            Scope::Corner => (topology.corners.len(), (0..topology.corners.len()).collect()),
        };
        if self.indices.as_ref().map_or(elements, Vec::len) != items {
            return None;
        }
        let element = |item: usize| self.indices.as_ref().map_or(item, |indices| indices[item] as usize);
        let used: Vec<usize> = item_of_corner.into_iter().map(element).collect();
        used.iter().all(|&element| element < elements).then_some(used)
    }
}
