//! The columns that the integer attributes of another format get.

use std::collections::HashSet;

use super::fields::{Field, GROUPS};
use super::header::Header;
use crate::scene::{Frame, IDS, Kind, Property, Scene, Scope, Topology, Value};

/// PLY has no integers of 64 bits, and a `double` holds every one up to this.
const LARGEST_IN_DOUBLE: i64 = 1 << f64::MANTISSA_DIGITS;

/// A column of the element `vertex` or `face`.
pub struct IntegerColumn {
    pub property: usize,
    pub scope: Scope,
    name: String,
    ty: &'static str,
}

impl IntegerColumn {
    /// One for each property that has an integer for every vertex or face, if a type holds them all.
    pub fn all(scene: &Scene, frame: &Frame, topology: &Topology) -> Vec<Self> {
        // A float attribute keeps its name, and so do the columns that PLY gives a meaning.
        let floats = scene.properties.iter().filter(|it| !matches!(it.kind, Kind::Integer | Kind::Long));
        let known = GROUPS.iter().flat_map(|group| group.1).chain(&["vertex_indices", "vertex_index"]).copied();
        let mut taken: HashSet<String> = floats.map(|it| it.name.as_str()).chain(known).map(String::from).collect();
        let mut columns = Vec::new();
        for (property, Property { name, scope, indices, .. }) in scene.properties.iter().enumerate() {
            let rows = match scope {
                Scope::Vertex => topology.vertices(),
                Scope::Face => topology.sizes().len(),
                Scope::Object | Scope::Corner => continue,
            };
            let value = frame.values[property].as_ref().filter(|_| indices.is_none());
            let Some(ty) = value.and_then(|value| narrowest(value, rows)) else { continue };
            let word =
                if name == IDS { "id".into() } else { name.replace(|it: char| !it.is_ascii_alphanumeric(), "_") };
            let mut name = if word.is_empty() { "_".into() } else { word };
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            columns.push(Self { property, scope: *scope, name, ty });
        }
        columns
    }

    /// Its line in a header.
    pub fn declaration(&self) -> String {
        format!("property {} {}\n", self.ty, self.name)
    }

    pub fn is(&self, field: &Field, header: &Header) -> bool {
        header.elements[field.element].columns[field.columns[0]].name == self.name
    }
}

/// The narrowest type of at least 32 bits that holds a sample, if that has an integer for each of the rows.
fn narrowest(value: &Value, rows: usize) -> Option<&'static str> {
    let longs = match value {
        Value::Integers(integers) if integers.len() == rows => return Some("int"),
        Value::Longs(longs) if longs.len() == rows => longs,
        _ => return None,
    };
    let types = [
        ("int", i32::MIN.into()..=i32::MAX.into()),
        ("uint", 0..=u32::MAX.into()),
        ("double", -LARGEST_IN_DOUBLE..=LARGEST_IN_DOUBLE),
    ];
    types.into_iter().find(|(_, range)| longs.iter().all(|long| range.contains(long))).map(|(name, _)| name)
}
