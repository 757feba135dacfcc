//! The USD attribute that each attribute of a scene from another format becomes.

use std::sync::Arc;

use super::names::{Names, identifier};
use crate::io::exchange::{Attribute, Form, Geometry, Interpolation, Pod, Role, Sample, word_for};
use crate::io::usd::schemas::{INTERPOLATIONS, ROLES};
use crate::scene::{COLOURS, IDS, NORMALS, Scene, UVS, VELOCITIES, Value, WIDTHS};

/// An attribute's name and type, and its interpolation if it may have one.
pub struct Primvar {
    pub attribute: Attribute,
    pub name: String,
    pub ty: String,
    pub interpolation: Option<&'static str>,
    /// How many of USD's elements make one of the attribute's.
    pub element_size: usize,
}

/// The primvars of one object.
pub fn plan(scene: &Scene, geometry: &Geometry, attributes: &[Attribute]) -> Vec<Primvar> {
    let mut commons = Vec::new();
    let mut others = Vec::new();
    for &attribute in attributes {
        let name = attribute.name(scene);
        let attribute = attribute.on(geometry);
        match common(name, attribute, geometry.form) {
            Some(primvar) => commons.push(primvar),
            None if name == IDS && geometry.form == Form::Points && geometry.ids.is_some() => {}
            None => others.push(own(name, attribute)),
        }
    }
    // The common ones come first, so that they keep their names.
    let mut names = Names::default();
    commons.into_iter().chain(others).map(|it| Primvar { name: names.claim(&it.name), ..it }).collect()
}

/// One that USD's schemas have a name for.
fn common(name: &str, attribute: Attribute, form: Form) -> Option<Primvar> {
    // Only a primvar can have indices.
    let is_plain = attribute.indices.is_none();
    let is_per_point = attribute.interpolation == Interpolation::Vertex;
    let is_surface = matches!(form, Form::Mesh | Form::Subdivision(_));
    let (name, ty) = match (name, attribute.extent * attribute.run) {
        _ if attribute.pod != Pod::F32 => return None,
        (NORMALS, 3) => (if is_plain { "normals" } else { "primvars:normals" }, "normal3f[]"),
        (UVS, 2) => ("primvars:st", "texCoord2f[]"),
        (COLOURS, 3) => ("primvars:displayColor", "color3f[]"),
        (VELOCITIES, 3) if is_plain && is_per_point => ("velocities", "vector3f[]"),
        (WIDTHS, 1) => (if is_plain && !is_surface { "widths" } else { "primvars:widths" }, "float[]"),
        _ => return None,
    };
    let interpolation = word_for(&INTERPOLATIONS, attribute.interpolation).filter(|_| name != "velocities");
    Some(Primvar { attribute, name: name.into(), ty: ty.into(), interpolation, element_size: 1 })
}

fn own(name: &str, attribute: Attribute) -> Primvar {
    let (ty, element_size) = array_type(&attribute);
    let mut name = name.split(':').fold(String::from("primvars"), |name, part| format!("{name}:{}", identifier(part)));
    // USD keeps this ending for a primvar's indices.
    if name.ends_with(":indices") {
        name.push('_');
    }
    let interpolation = word_for(&INTERPOLATIONS, attribute.interpolation);
    Primvar { attribute, name, ty: format!("{ty}[]"), interpolation, element_size }
}

/// The narrowest type that holds an attribute's values, and how many of that type make an element.
fn array_type(&Attribute { pod, extent, run, role, .. }: &Attribute) -> (String, usize) {
    let (scalar, has_tuples) = match pod {
        Pod::Bool => ("bool", false),
        Pod::U8 => ("uchar", false),
        Pod::I8 | Pod::U16 | Pod::I16 | Pod::I32 => ("int", true),
        Pod::U32 => ("uint", false),
        Pod::I64 => ("int64", false),
        Pod::U64 => ("uint64", false),
        Pod::F16 => ("half", true),
        Pod::F32 => ("float", true),
        Pod::F64 => ("double", true),
        Pod::Text | Pod::WideText => ("string", false),
    };
    let width = extent * run;
    // Houdini writes a tuple as a run of single numbers.
    let tuple = if extent == 1 { run } else { extent };
    let stem = word_for(&ROLES, role).unwrap_or_default();
    let precision = &scalar[..1];
    let is_float = matches!(pod, Pod::F16 | Pod::F32 | Pod::F64);
    let ty = match (role, tuple) {
        (Role::Point | Role::Normal, 3) | (Role::Colour, 3 | 4) | (Role::Texture, 2 | 3) if is_float => {
            format!("{stem}{tuple}{precision}")
        }
        (Role::Quaternion, 4) if is_float => format!("{stem}{precision}"),
        (Role::Matrix, 4 | 9 | 16) if pod == Pod::F64 => format!("{stem}{}{precision}", tuple.isqrt()),
        (_, 2..=4) if has_tuples => format!("{scalar}{tuple}"),
        _ => return (scalar.into(), width),
    };
    (ty, width / tuple)
}

/// A sample's values as USD takes them: its strings are UTF-8.
pub fn values(sample: &Sample) -> Value {
    match sample.values {
        Value::Text(text) => Value::Text(String::from_utf8_lossy(text).as_bytes().into()),
        numbers => numbers.clone(),
    }
}

/// A sample's indices. For one outside the values, such as OBJ's -1, USD would drop the whole primvar.
pub fn indices(sample: &Sample) -> Value {
    let is_inside = |index: &i32| usize::try_from(*index).is_ok_and(|index| index < sample.elements);
    Value::Integers(match sample.indices {
        Some(indices) if indices.iter().all(is_inside) => Arc::clone(indices),
        Some(indices) => indices.iter().map(|index| if is_inside(index) { *index } else { 0 }).collect(),
        None => (0..sample.elements as i32).collect(),
    })
}

/// The ids of points as an attribute of their own, for values that USD's signed `ids` cannot hold.
pub fn unsigned_ids(attribute: Attribute) -> Primvar {
    own(IDS, attribute)
}
