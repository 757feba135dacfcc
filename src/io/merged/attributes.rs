//! Which attributes come along into the merged mesh, and their values there.

use std::collections::HashMap;

use super::Merged;
use super::pieces::{Faces, Piece};
use crate::io::exchange::Attribute;
use crate::math::unit;
use crate::scene::{Affine, COLOURS, Frame, Kind, NORMALS, Property, Scene, Scope, UVS, VELOCITIES, Vertices};

impl Merged {
    /// An attribute's values, and each corner's index into them if it is per corner.
    pub(super) fn attribute(&self, target: usize, pieces: &[Piece], frame: &Frame) -> (Vec<f32>, Vec<i32>) {
        let (Property { name, channels, scope, .. }, mut values, mut indices) =
            (&self.scene.properties[target], Vec::new(), Vec::new());
        for Piece { part, positions: Vertices { topology, .. }, faces, map, .. } in pieces {
            let own = part.attributes.get(&target);
            let own = own.and_then(|&own| Some((&self.source.scene().properties[own], frame.floats(own)?)));
            let elements = own.map_or(&[][..], |(_, elements)| elements);
            let picks = own.and_then(|(declared, _)| {
                let (indices, count) =
                    (declared.indices.and_then(|it| frame.integers(it)).map(|it| &it[..]), elements.len() / channels);
                match scope {
                    Scope::Corner => topology.elements_of_corners(declared.scope, indices, count),
                    _ => topology.elements_of_vertices(declared.scope, indices, count),
                }
            });
            let start = values.len();
            match (scope, picks) {
                (Scope::Corner, picks) => {
                    values.extend(picks.iter().flat_map(|_| elements));
                    let (is_given, picks) = (picks.is_some(), picks.unwrap_or_else(|| topology.corners().into()));
                    let index = |pick: u32| if is_given { (start / channels) as i32 + pick as i32 } else { -1 };
                    indices.extend(faces.reorder(picks).into_iter().map(index));
                }
                (_, Some(picks)) => {
                    values.extend(picks.iter().flat_map(|&pick| &elements[pick as usize * channels..][..*channels]))
                }
                (_, None) => values.resize(start + topology.vertices() * channels, f32::from(name == COLOURS)),
            }
            if *channels == 3 && *map != Affine::IDENTITY {
                turn(values[start..].as_chunks_mut().0, name, map);
            }
        }
        (values, indices)
    }

    /// An integer attribute's values. A piece that lacks it gets zeros.
    pub(super) fn integers(&self, target: usize, pieces: &[Piece], frame: &Frame) -> Vec<i64> {
        let mut values = Vec::new();
        for Piece { part, faces: Faces { topology, are_shown, .. }, .. } in pieces {
            let count = match self.scene.properties[target].scope {
                Scope::Face if *are_shown => topology.sizes().len(),
                Scope::Face => 0,
                _ => topology.vertices(),
            };
            let own = part.attributes.get(&target);
            let column = own.and_then(|&own| self.exchange.attributes[own]?.integer_column(topology, frame));
            values.extend(column.into_iter().flatten().chain(std::iter::repeat(0)).take(count));
        }
        values
    }
}

fn is_attribute(property: &Property) -> bool {
    let is_float = matches!(property.kind, Kind::Vertex | Kind::Normal | Kind::Float) && !property.is_positions();
    match (property.name.as_str(), property.channels) {
        (NORMALS, 3) | (UVS, 2) => is_float,
        (COLOURS, 3) if property.scope == Scope::Object => is_float,
        _ => is_float && property.scope == Scope::Vertex,
    }
}

/// The merged properties so far: by name, channels and, for integers, scope.
type Targets = HashMap<(String, usize, Option<Scope>), usize>;

/// The merged property that a property of the source goes into, if it comes along.
pub fn add_target(
    scene: &mut Scene,
    known: &mut Targets,
    property: &Property,
    attribute: Option<Attribute>,
) -> Option<usize> {
    if is_attribute(property) {
        return Some(add_attribute(scene, known, property));
    }
    let scope = attribute?.integer_scope()?;
    Some(*known.entry((property.name.clone(), 1, Some(scope))).or_insert_with(|| {
        let target = scene.add_property(0, &property.name, Kind::Long, 1);
        scene.properties[target].scope = scope;
        target
    }))
}

/// The merged property that an attribute goes into.
fn add_attribute(scene: &mut Scene, known: &mut Targets, Property { name, channels, scope, .. }: &Property) -> usize {
    let target = *known.entry((name.clone(), *channels, None)).or_insert_with(|| {
        let target = scene.add_property(0, name, Kind::Float, *channels);
        scene.properties[target].scope = Scope::Vertex;
        target
    });
    if matches!(scope, Scope::Face | Scope::Corner) && scene.properties[target].indices.is_none() {
        let indices = Some(scene.add_property(0, &format!("{name} indices"), Kind::Integer, 1));
        (scene.properties[target].scope, scene.properties[target].indices) = (Scope::Corner, indices);
    }
    target
}

/// Takes the vectors that have a direction into world space.
fn turn(vectors: &mut [[f32; 3]], name: &str, map: &Affine) {
    let for_normals = map.for_normals();
    for vector in vectors {
        let wide = vector.map(f64::from);
        *vector = match name {
            NORMALS => unit(for_normals.vector(wide)).unwrap_or(wide),
            VELOCITIES => map.vector(wide),
            _ => return,
        }
        .map(|part| part as f32);
    }
}
