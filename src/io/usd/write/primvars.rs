//! The attribute that each property of a scene from another format becomes.

use super::names::{Names, identifier};
use crate::io::REST_POSITIONS;
use crate::scene::*;

/// An attribute's name and type, and its interpolation if it has one.
pub struct Primvar {
    pub property: usize,
    pub name: String,
    pub ty: String,
    pub interpolation: Option<&'static str>,
    /// How many of USD's elements make one of the property's.
    pub element_size: usize,
}

/// For each object, its properties other than its positions, transform and visibility.
pub fn plan(scene: &Scene) -> Vec<Vec<Primvar>> {
    let (mut plans, mut names) = (Vec::new(), vec![Names::default(); scene.objects.len()]);
    plans.resize_with(scene.objects.len(), Vec::new);
    let (positions, mut is_used) = (scene.positions(), scene.movers());
    positions.iter().flatten().for_each(|&positions| is_used[positions] = true);
    scene.properties.iter().filter_map(|property| property.indices).for_each(|indices| is_used[indices] = true);
    // The common names come first, so that they get their attributes.
    for make in [common, own] {
        for (index, property) in scene.properties.iter().enumerate() {
            let shape = scene.objects[property.object].shape;
            let has_points = positions[property.object].is_some() && schema(shape).is_some();
            let may_have = if shape == Shape::FaceSet { property.name == FACES } else { has_points };
            if let Some(mut primvar) = make(index, property, shape).filter(|_| may_have && !is_used[index]) {
                primvar.name = names[property.object].claim(&primvar.name);
                plans[property.object].push(primvar);
                is_used[index] = true;
            }
        }
    }
    plans
}

/// The type of prim for an object that has positions.
pub fn schema(shape: Shape) -> Option<&'static str> {
    match shape {
        Shape::Mesh | Shape::Subdivision => Some("Mesh"),
        Shape::Points => Some("Points"),
        Shape::Curves => Some("BasisCurves"),
        Shape::Group | Shape::FaceSet | Shape::Other => None,
    }
}

/// Whether each property reaches the layer.
pub fn kept(scene: &Scene) -> Vec<bool> {
    let (mut kept, properties) = (scene.movers(), &scene.properties);
    let has_schema = |&property: &usize| schema(scene.objects[properties[property].object].shape).is_some();
    let primvars =
        plan(scene).into_iter().flatten().flat_map(|it| [Some(it.property), properties[it.property].indices]);
    let positions = scene.positions().into_iter().flatten().filter(has_schema);
    primvars.chain(scene.named(VISIBLE)).flatten().chain(positions).for_each(|property| kept[property] = true);
    kept
}

fn common(index: usize, property: &Property, shape: Shape) -> Option<Primvar> {
    let is_floats = matches!(property.kind, Kind::Vertex | Kind::Normal | Kind::Float);
    // Only a primvar can have indices, and only some attributes an interpolation.
    let (is_plain, is_per_point) = (property.indices.is_none(), property.scope == Scope::Vertex);
    let (name, ty, interpolated) = match (property.name.as_str(), property.channels, property.kind) {
        (FACES, 1, Kind::Integer) if shape == Shape::FaceSet => ("indices", "int[]", false),
        (IDS, 1, Kind::Long) if is_plain && shape == Shape::Points => ("ids", "int64[]", false),
        _ if !is_floats => return None,
        (NORMALS, 3, _) => (if is_plain { "normals" } else { "primvars:normals" }, "normal3f[]", true),
        (UVS, 2, _) => ("primvars:st", "texCoord2f[]", true),
        (COLOURS, 3, _) => ("primvars:displayColor", "color3f[]", true),
        (VELOCITIES, 3, _) if is_plain && is_per_point => ("velocities", "vector3f[]", false),
        (WIDTHS, 1, _) => (if is_plain && !shape.is_surface() { "widths" } else { "primvars:widths" }, "float[]", true),
        _ => return None,
    };
    let interpolation = interpolated.then(|| interpolation(property.scope, shape));
    Some(Primvar { property: index, name: name.into(), ty: ty.into(), interpolation, element_size: 1 })
}

fn own(index: usize, property: &Property, shape: Shape) -> Option<Primvar> {
    let (scalar, widest) = match property.kind {
        // A primvar needs a scope, and a base mesh's own pose says nothing about the animation.
        _ if property.scope == Scope::Object || [REST_POSITIONS, "rest normals"].contains(&&*property.name) => {
            return None;
        }
        Kind::Text => return None,
        Kind::Vertex | Kind::Normal | Kind::Float => ("float", 4),
        Kind::Double => ("double", 4),
        Kind::Integer => ("int", 4),
        Kind::Long => ("int64", 1),
    };
    let (ty, element_size) = match property.channels {
        _ if property.kind == Kind::Normal => ("normal3f[]".into(), 1),
        channels @ (3 | 4) if (property.usage, scalar) == (Usage::Colour, "float") => {
            (format!("color{channels}f[]"), 1)
        }
        2 if (property.usage, scalar) == (Usage::Texture, "float") => ("texCoord2f[]".into(), 1),
        channels if (2..=widest).contains(&channels) => (format!("{scalar}{channels}[]"), 1),
        channels => (format!("{scalar}[]"), channels),
    };
    // USD keeps the last part of a name for a primvar's indices.
    let name = format!("primvars:{}", identifier(&property.name)).replace(":indices", ":indices_");
    Some(Primvar { property: index, name, ty, interpolation: Some(interpolation(property.scope, shape)), element_size })
}

fn interpolation(scope: Scope, shape: Shape) -> &'static str {
    match scope {
        Scope::Object => "constant",
        Scope::Face => "uniform",
        Scope::Corner if shape.is_surface() => "faceVarying",
        Scope::Vertex | Scope::Corner => "vertex",
    }
}
