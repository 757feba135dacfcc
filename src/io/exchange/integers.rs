//! Integer attributes for the formats that hold one mesh, and have one column for each.

use super::{Attribute, Interpolation, Pod};
use crate::scene::{Frame, Kind, Scope, Topology};

impl Attribute {
    /// What has one element each, if it is a single integer per vertex or per face.
    pub fn integer_scope(&self) -> Option<Scope> {
        let is_integer = matches!(self.pod.kind(), Kind::Integer | Kind::Long) && self.extent * self.run == 1;
        match self.interpolation {
            Interpolation::Vertex | Interpolation::Varying if is_integer => Some(Scope::Vertex),
            Interpolation::Uniform if is_integer => Some(Scope::Face),
            _ => None,
        }
    }

    /// The value of each vertex or face in a frame, if it has one for each.
    ///
    /// An unsigned value from 2^63 becomes `i64::MAX`, which is as far beyond every type of a column.
    pub fn integer_column(&self, topology: &Topology, frame: &Frame) -> Option<Vec<i64>> {
        let count = if self.integer_scope()? == Scope::Face { topology.sizes().len() } else { topology.vertices() };
        let longs = self.longs(frame)?;
        let value = |at: usize| longs.get(at).map(|&it| if self.pod == Pod::U64 && it < 0 { i64::MAX } else { it });
        let column: Vec<i64> = match self.sample(frame)?.indices {
            Some(indices) => indices.iter().map(|&index| value(index as usize).unwrap_or(0)).collect(),
            None => (0..longs.len()).filter_map(value).collect(),
        };
        (column.len() == count).then_some(column)
    }
}
