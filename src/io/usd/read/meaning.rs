//! What USD's schemas and attribute names mean in the scene's terms.

use super::track::Track;
use crate::error::Result;
use crate::io::usd::binary::Store;
use crate::io::usd::layer::{Lookup, Member, Prim};
use crate::io::usd::types::{Scalar, Type};
use crate::io::usd::{CURVE_SIZES, FACE_SIZES};
use crate::scene::*;

/// Each common name, with the type and the attributes that may have it, the strongest first.
const COMMON: [(&str, &str, &[&str]); 9] = [
    (POSITIONS, "float3[]", &["points"]),
    (NORMALS, "float3[]", &["primvars:normals", "normals"]),
    (UVS, "float2[]", &["primvars:st"]),
    (COLOURS, "float3[]", &["primvars:displayColor"]),
    (VELOCITIES, "float3[]", &["velocities"]),
    (WIDTHS, "float[]", &["primvars:widths", "widths"]),
    (IDS, "int64[]", &["ids"]),
    (VISIBLE, "token", &["visibility"]),
    (FACES, "int[]", &["indices"]),
];

pub fn shape(prim: &Prim) -> Shape {
    let has = |name| prim.member(name).is_some();
    match prim.schema() {
        // USD's meshes are subdivided unless they say otherwise.
        "Mesh" if prim.strings("subdivisionScheme") != ["none"] => Shape::Subdivision,
        "Mesh" => Shape::Mesh,
        "Points" => Shape::Points,
        "BasisCurves" => Shape::Curves,
        "GeomSubset" if matches!(prim.strings("elementType")[..], [] | ["face"]) => Shape::FaceSet,
        // An override or a variant has its type from elsewhere.
        "" if has(FACE_SIZES) => Shape::Mesh,
        "" if has(CURVE_SIZES) => Shape::Curves,
        "" if has("points") => Shape::Points,
        "" | "Xform" | "Scope" | "SkelRoot" | "PointInstancer" => Shape::Group,
        _ => Shape::Other,
    }
}

/// The attributes of a prim that go by a common name, each with that name.
pub fn common_names(prim: &Prim, shape: Shape) -> Vec<(&str, &'static str)> {
    let find = |&(common, ty, names): &(&'static str, &'static str, &[&str])| {
        let named = names.iter().filter_map(|name| prim.member(name));
        let others = prim.members.iter().filter(|member| common == UVS && is_primvar(member) && is_uvs(member));
        let fits = |member: &&Member| member.ty() == Some(Type::of(ty)) && member.has_values();
        let found = named.chain(others).find(fits).filter(|_| common != FACES || shape == Shape::FaceSet)?;
        Some((found.name.as_str(), common))
    };
    COMMON.iter().filter_map(find).collect()
}

/// What users call any other attribute: the first of these that is free.
pub fn own_names(attribute: &str) -> impl Iterator<Item = String> {
    let names = [attribute.strip_prefix("primvars:").unwrap_or(attribute).into(), attribute.into()];
    // No attribute's name has a space.
    names.into_iter().filter(|name: &String| !RESERVED.contains(&name.as_str())).chain([format!("usd {attribute}")])
}

fn is_primvar(member: &Member) -> bool {
    member.name.starts_with("primvars:")
}

/// Not every exporter gives texture coordinates their role.
fn is_uvs(member: &Member) -> bool {
    let name = member.name.trim_start_matches("primvars:").to_ascii_lowercase();
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
    let is_per_corner = member.fields.text("interpolation") == "faceVarying";
    member.fields.text("typeName").starts_with("texCoord")
        || ["st", "uv", "uvw", "uvmap", "map"].contains(&stem)
        || (is_per_corner && member.ty() == Some(Type::of("float2[]")))
}

pub fn usage(member: &Member) -> Usage {
    match member.fields.text("typeName") {
        "color3f[]" | "color4f[]" => Usage::Colour,
        "texCoord2f[]" | "float2[]" if is_uvs(member) => Usage::Texture,
        name if name.starts_with("quat") => Usage::Rotation,
        _ => Usage::Plain,
    }
}

pub fn scope(member: &Member, shape: Shape) -> Scope {
    let per_point = ["points", "normals", "velocities", "accelerations", "widths", "ids"];
    match member.fields.text("interpolation") {
        _ if member.fields.number("elementSize").is_some_and(|size| size != 1.0) => Scope::Object,
        "uniform" => Scope::Face,
        "vertex" => Scope::Vertex,
        "" if per_point.contains(&member.name.as_str()) => Scope::Vertex,
        // On a cubic curve these count the ends of its segments, and so do not fit.
        "faceVarying" if shape == Shape::Curves => Scope::Vertex,
        "varying" => Scope::Vertex,
        "faceVarying" => Scope::Corner,
        _ => Scope::Object,
    }
}

/// The kind of an attribute of a prim that has points, other than those.
pub fn kind(member: &Member, track: &Track, store: &Store) -> Result<Kind> {
    let (name, ty) = (member.name.as_str(), track.ty);
    let is_floats = ty.array && ty.scalar() == Scalar::Float && !ty.is_quaternion();
    let is_geometry = is_primvar(member) || ["velocities", "accelerations", "widths"].contains(&name);
    let is_exact = is_uvs(member) || name.starts_with("primvars:skel:") || name == "primvars:orient";
    let lossy = match name {
        _ if !is_floats => None,
        "normals" | "primvars:normals" if ty.channels() == 3 => Some(Kind::Normal),
        _ if is_geometry && !is_exact && !track.is_constant() => Some(Kind::Vertex),
        _ => None,
    };
    Ok(match lossy {
        Some(kind) if track.is_finite(store)? => kind,
        _ => ty.kind(),
    })
}

/// Whether an attribute's values go to a property. A small one that never changes stays with its prim.
pub fn is_property(member: &Member, track: &Track) -> bool {
    const SMALL: usize = 256;
    let is_text = track.ty.scalar() == Scalar::Text;
    let is_bulk = if is_text { track.series[0].1.scalars() > SMALL } else { track.ty.array };
    is_bulk || is_primvar(member) || member.name.starts_with("xformOp:") || !track.is_constant()
}
