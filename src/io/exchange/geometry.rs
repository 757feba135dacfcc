//! What an object draws, and the properties that say how.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Attribute, Curves, Interpolation, Rules};
use crate::scene::{Frame, Topology};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Points,
    Mesh,
    /// A mesh if any frame has a face, and else points.
    MeshOrPoints,
    Subdivision(Rules),
    Curves(Curves),
}

/// An array of a schema that is neither points, faces nor an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The number of points in each curve, where the positions' topology lacks them.
    CurveSizes,
    Orders,
    Knots,
    Weights,
    CreaseIndices,
    CreaseLengths,
    CreaseSharpnesses,
    CornerIndices,
    CornerSharpnesses,
    Holes,
}

impl Part {
    pub fn holds_sharpnesses(self) -> bool {
        matches!(self, Self::CreaseSharpnesses | Self::CornerSharpnesses)
    }
}

#[derive(Clone, Debug)]
pub struct Geometry {
    pub positions: usize,
    pub form: Form,
    pub parts: BTreeMap<Part, usize>,
    /// The properties that the form and the parts stand for, and that need not be read again.
    pub settings: Vec<usize>,
    /// What identifies each point, if it is a point cloud.
    pub ids: Option<Attribute>,
}

impl Geometry {
    pub fn new(positions: usize, form: Form) -> Self {
        Self { positions, form, parts: BTreeMap::new(), settings: Vec::new(), ids: None }
    }

    /// The properties that reach an output with it, besides its attributes.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        [self.positions].into_iter().chain(self.parts.values().chain(&self.settings).copied())
    }

    pub fn has_faces(&self, frame: &Frame) -> bool {
        frame.vertices(self.positions).is_some_and(|vertices| !vertices.topology.sizes().is_empty())
    }

    /// Its faces or curves in a frame. Without positions there, it has no vertices.
    pub fn topology(&self, frame: &Frame) -> Arc<Topology> {
        let Some(vertices) = frame.vertices(self.positions) else { return Arc::new(Topology::points(0)) };
        let listed = self.parts.get(&Part::CurveSizes).and_then(|&sizes| frame.integers(sizes)).and_then(|sizes| {
            let count = vertices.topology.vertices();
            Topology::new(count, sizes.iter().map(|&size| size as u32).collect(), (0..count as u32).collect()).ok()
        });
        listed.map_or_else(|| Arc::clone(&vertices.topology), Arc::new)
    }

    /// The members of a face set that it has in a frame.
    pub fn face_set(&self, members: usize, frame: &Frame) -> Vec<i32> {
        let faces = self.topology(frame).sizes().len();
        let members = frame.integers(members).into_iter().flat_map(|members| members.iter().copied());
        members.filter(|&face| (face as usize) < faces).collect()
    }

    /// How many elements an attribute with this interpolation has.
    pub fn count(&self, interpolation: Interpolation, topology: &Topology, frame: &Frame) -> usize {
        match (self.interpolation(interpolation), self.form) {
            (Interpolation::Constant, _) => 1,
            (Interpolation::Uniform, _) => topology.sizes().len(),
            (Interpolation::Varying, Form::Curves(curves)) => curves.segment_ends(self, topology, frame),
            (Interpolation::Varying | Interpolation::Vertex, _) => topology.vertices(),
            (Interpolation::FaceVarying, _) => topology.corners().len(),
        }
    }

    /// What an interpolation comes to on this form, which may have no faces or corners.
    pub fn interpolation(&self, stated: Interpolation) -> Interpolation {
        match (stated, self.form) {
            (Interpolation::Uniform, Form::Points) => Interpolation::Constant,
            (Interpolation::FaceVarying, Form::Points) => Interpolation::Vertex,
            (Interpolation::FaceVarying, Form::Curves(_)) => Interpolation::Varying,
            _ => stated,
        }
    }

    pub(super) fn numbers(&self, part: Part, frame: &Frame) -> Vec<f64> {
        super::numbers(frame, self.parts.get(&part).copied())
    }
}
