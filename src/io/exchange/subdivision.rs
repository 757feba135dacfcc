//! How a control cage is subdivided.

use super::{Geometry, Part};
use crate::scene::{Frame, Topology, Value};

/// The options of a subdivision surface, as USD's tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    pub scheme: &'static str,
    pub boundary: &'static str,
    pub face_varying: &'static str,
}

impl Rules {
    pub const SCHEMES: [&str; 3] = ["catmullClark", "loop", "bilinear"];
    /// In the order of Alembic's numbers for them.
    pub const BOUNDARIES: [&str; 3] = ["none", "edgeAndCorner", "edgeOnly"];
    /// Likewise. Alembic has no number for USD's `cornersOnly` and `cornersPlus2`, and the default lies between them.
    pub const FACE_VARYINGS: [&str; 4] = ["all", "cornersPlus1", "none", "boundaries"];
}

impl Default for Rules {
    fn default() -> Self {
        Self { scheme: Self::SCHEMES[0], boundary: Self::BOUNDARIES[1], face_varying: Self::FACE_VARYINGS[1] }
    }
}

/// The creases, corners and holes of a cage in one frame, without any that lie outside it.
#[derive(Default)]
pub struct Tags {
    /// Two vertices and one sharpness for each edge. Blender takes every crease of an Alembic for a single edge.
    creases: Vec<i32>,
    crease_sharpnesses: Vec<f32>,
    corners: Vec<i32>,
    corner_sharpnesses: Vec<f32>,
    holes: Vec<i32>,
}

impl Tags {
    pub fn of(geometry: &Geometry, topology: &Topology, frame: &Frame) -> Self {
        let numbers = |part: Part| geometry.numbers(part, frame);
        let is_vertex = |vertex: &f64| (0.0..topology.vertices() as f64).contains(vertex);
        let mut tags = Self::default();

        let lengths = numbers(Part::CreaseLengths);
        let sharpnesses = numbers(Part::CreaseSharpnesses);
        let indices = numbers(Part::CreaseIndices);
        let mut rest = &indices[..];
        let chains = lengths.iter().map_while(|&length| rest.split_off(..length as usize));
        let edges = chains.enumerate().flat_map(|(crease, chain)| chain.windows(2).map(move |edge| (crease, edge)));
        for (number, (crease, edge)) in edges.enumerate() {
            // There is a sharpness for each crease, or else for each edge.
            let sharpness = sharpnesses.get(if sharpnesses.len() == lengths.len() { crease } else { number });
            if let Some(&sharpness) = sharpness.filter(|_| edge.iter().all(is_vertex)) {
                tags.creases.extend(edge.iter().map(|&vertex| vertex as i32));
                tags.crease_sharpnesses.push(sharpness as f32);
            }
        }

        for (vertex, sharpness) in numbers(Part::CornerIndices).into_iter().zip(numbers(Part::CornerSharpnesses)) {
            if is_vertex(&vertex) {
                tags.corners.push(vertex as i32);
                tags.corner_sharpnesses.push(sharpness as f32);
            }
        }

        let is_face = |face: &f64| (0.0..topology.sizes().len() as f64).contains(face);
        tags.holes = numbers(Part::Holes).into_iter().filter(is_face).map(|face| face as i32).collect();
        tags
    }

    /// One of the arrays that both formats have.
    pub fn array(&self, part: Part) -> Value {
        match part {
            Part::CreaseIndices => Value::Integers(self.creases[..].into()),
            Part::CreaseLengths => Value::Integers(vec![2; self.crease_sharpnesses.len()].into()),
            Part::CreaseSharpnesses => Value::Floats(self.crease_sharpnesses[..].into()),
            Part::CornerIndices => Value::Integers(self.corners[..].into()),
            Part::CornerSharpnesses => Value::Floats(self.corner_sharpnesses[..].into()),
            Part::Holes => Value::Integers(self.holes[..].into()),
            Part::CurveSizes | Part::Orders | Part::Knots | Part::Weights => Value::Integers([].into()),
        }
    }
}
