//! The name, type and metadata that an attribute of another format has in Alembic.

use crate::io::alembic::header::{Form, Header};
use crate::io::alembic::pod::Pod;
use crate::io::alembic::vocabulary::{INTERPRETATIONS, SCOPES};
use crate::io::exchange::{self, Attribute, Interpolation, Role, word_for};
use crate::scene::{COLOURS, IDS, NORMALS, UVS, VELOCITIES, WIDTHS};

/// What Alembic calls each type, in the order of [`Pod::ALL`].
const POD_NAMES: [&str; 14] = [
    "bool_t",
    "uint8_t",
    "int8_t",
    "uint16_t",
    "int16_t",
    "uint32_t",
    "int32_t",
    "uint64_t",
    "int64_t",
    "float16_t",
    "float32_t",
    "float64_t",
    "string",
    "wstring",
];

/// The name of an attribute that the schema itself has.
pub fn own_slot(name: &str, attribute: &Attribute, form: exchange::Form) -> Option<&'static str> {
    use exchange::Form::*;
    let is_plain = attribute.interpolation == Interpolation::Vertex && attribute.indices.is_none();
    match (name, attribute.extent, form) {
        _ if (attribute.pod, attribute.run) != (Pod::F32, 1) => None,
        (NORMALS, 3, Mesh | Curves(_)) => Some("N"),
        (UVS, 2, Mesh | Subdivision(_) | Curves(_)) => Some("uv"),
        (VELOCITIES, 3, _) if is_plain => Some(".velocities"),
        (WIDTHS, 1, Points) => Some(".widths"),
        (WIDTHS, 1, Curves(_)) => Some("width"),
        _ => None,
    }
}

/// What programs call a common property among the other attributes.
pub fn usual_name(name: &str) -> &str {
    let usual = [(NORMALS, "N"), (UVS, "uv"), (COLOURS, "Cd"), (VELOCITIES, "v"), (WIDTHS, "width"), (IDS, "id")];
    exchange::meaning_of(&usual, name).unwrap_or(name)
}

/// Whether it is written as values and indices. To Alembic's library an index picks one tuple, and never a run.
pub fn is_indexed(attribute: &Attribute) -> bool {
    // Blender reads further UV sets only if they have indices.
    let wants_indices = attribute.indices.is_some() || attribute.role == Role::Texture;
    // It ignores those of colours and of a point cloud's normals, unless they are per corner.
    let is_ignored =
        matches!(attribute.role, Role::Colour | Role::Normal) && attribute.interpolation != Interpolation::FaceVarying;
    wants_indices && !is_ignored && attribute.run == 1 && (attribute.extent == 1 || interpretation(attribute).is_some())
}

/// The header of its values. A tuple for which Alembic has no type is a run of single numbers.
pub fn header(name: &str, attribute: &Attribute) -> Header {
    let (pod, interpretation) = (pod(attribute), interpretation(attribute));
    let extent = if interpretation.is_some() { attribute.extent } else { 1 };
    // Every pair of floats counts as a UV set unless it says otherwise.
    let is_no_uv = (pod, extent) == (Pod::F32, 2) && attribute.role != Role::Texture;
    let pairs = [
        Some(format!("arrayExtent={}", attribute.extent * attribute.run / extent)),
        word_for(&SCOPES, attribute.interpolation).map(|scope| format!("geoScope={scope}")),
        interpretation.map(|word| format!("interpretation={word}")),
        Some("isGeomParam=true".into()),
        is_no_uv.then(|| "notUV=1".into()),
        Some(format!("podExtent={extent};podName={}", POD_NAMES[pod as usize])),
    ];
    Header::new(name, &Vec::from_iter(pairs.into_iter().flatten()).join(";"), Form::Array, pod, extent)
}

/// Alembic's vectors, normals and UVs have no halves.
fn pod(attribute: &Attribute) -> Pod {
    if attribute.pod == Pod::F16 && attribute.extent > 1 { Pod::F32 } else { attribute.pod }
}

/// The word for its tuples, if Alembic has a type for them.
fn interpretation(attribute: &Attribute) -> Option<&'static str> {
    match (attribute.role, attribute.extent, pod(attribute)) {
        (Role::Colour, 4, Pod::F32) => Some("rgba"),
        (Role::Colour, 3, Pod::F32)
        | (Role::Point | Role::Normal, 3, Pod::F32 | Pod::F64)
        | (Role::Quaternion, 4, Pod::F32 | Pod::F64)
        | (Role::Matrix, 9 | 16, Pod::F32 | Pod::F64) => word_for(&INTERPRETATIONS, attribute.role),
        (_, 2 | 3, Pod::F32 | Pod::F64 | Pod::I32) => Some("vector"),
        _ => None,
    }
}
