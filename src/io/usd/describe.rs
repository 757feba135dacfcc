//! What the prims of a scene from USD say about its geometry and attributes, for another format.

use std::collections::HashMap;

use super::CURVE_SIZES;
use super::layer::{Lookup, Member, Prim};
use super::native::{Natives, Slot};
use super::schemas::{BASES, INTERPOLATIONS, NURBS_PARTS, ROLES, SUBDIVISION_PARTS, WRAPS};
use super::types::Scalar;
use crate::error::Result;
use crate::io::exchange::*;
use crate::scene::Scene;

pub fn describe(scene: &Scene, frames: &mut dyn Frames, exchange: &mut Exchange) -> Result<()> {
    let prims = Natives::default().prims(scene)?;
    // For each object, the property of each attribute's name.
    let mut properties = vec![HashMap::new(); prims.len()];
    for (index, property) in scene.properties.iter().enumerate() {
        if let Some(Slot::Values(name)) = Slot::read(&property.native)? {
            properties[property.object].insert(name, index);
        }
    }
    for (object, positions) in scene.positions().into_iter().enumerate() {
        let sources = Vec::from_iter(scene.objects[object].sources.iter().map(|&source| &prims[source]));
        let composed = (positions.is_some() && !sources.is_empty()).then(|| Prim::flatten(&sources));
        let prim = composed.as_ref().unwrap_or(&prims[object]);
        let properties = &properties[object];
        if let Some(positions) = positions.filter(|_| prim.schema() == "NurbsCurves") {
            exchange.geometries[object] = Some(nurbs(positions, properties, frames)?);
        }
        let Some(geometry) = &mut exchange.geometries[object] else { continue };
        refine(geometry, prim, properties);
        for member in &prim.members {
            let Some(&property) = properties.get(&member.name) else { continue };
            let is_primvar = member.name.starts_with("primvars:") && !member.name.ends_with(":indices");
            if !is_primvar && exchange.attributes[property].is_none() {
                continue;
            }
            let mut attribute = attribute(scene, property, member);
            // Exporters differ on how many elements a varying attribute of pinned or NURBS curves has.
            if let (Some(attribute), Form::Curves(_)) = (&mut attribute, geometry.form)
                && geometry.interpolation(attribute.interpolation) == Interpolation::Varying
            {
                attribute.refit(geometry, frames, &[Interpolation::Vertex])?;
            }
            exchange.attributes[property] = attribute;
        }
    }
    Ok(())
}

fn nurbs(positions: usize, properties: &HashMap<String, usize>, frames: &mut dyn Frames) -> Result<Geometry> {
    let mut geometry = Geometry::new(positions, Form::Curves(Curves { basis: Basis::Nurbs, wrap: Wrap::Open }));
    add_parts(&mut geometry, &NURBS_PARTS, properties);
    add_parts(&mut geometry, &[(CURVE_SIZES, Part::CurveSizes)], properties);
    // Only ranges that trim a curve say more than its knots.
    let Some(&ranges) = properties.get("ranges") else { return Ok(geometry) };
    let is_trimmed = frames.any(&Vec::from_iter(geometry.inputs().chain([ranges])), &mut |frame| {
        let whole = Nurbs::of(&geometry, &geometry.topology(frame), frame).ranges;
        frame.values[ranges].as_ref().is_some_and(|given| given.bytes() != bytemuck::cast_slice::<_, u8>(&whole))
    })?;
    if !is_trimmed {
        geometry.settings.push(ranges);
    }
    Ok(geometry)
}

fn refine(geometry: &mut Geometry, prim: &Prim, properties: &HashMap<String, usize>) {
    let token = |name: &str| prim.strings(name).first().copied().unwrap_or_default();
    match &mut geometry.form {
        Form::Curves(curves) if curves.basis != Basis::Nurbs => {
            // USD's curves are cubic Béziers unless they say otherwise.
            curves.basis = match (token("type"), token("basis")) {
                ("linear", _) => Basis::Linear,
                (_, "") => Basis::Bezier,
                (_, basis) => meaning_of(&BASES, basis).unwrap_or(Basis::Obsolete),
            };
            curves.wrap = meaning_of(&WRAPS, token("wrap")).unwrap_or(Wrap::Open);
        }
        Form::Subdivision(rules) => {
            let among = |known: &[&'static str], name| known.iter().copied().find(|&known| known == token(name));
            rules.scheme = among(&Rules::SCHEMES, "subdivisionScheme").unwrap_or(rules.scheme);
            rules.boundary = among(&Rules::BOUNDARIES, "interpolateBoundary").unwrap_or(rules.boundary);
            rules.face_varying =
                among(&Rules::FACE_VARYINGS, "faceVaryingLinearInterpolation").unwrap_or(rules.face_varying);
            add_parts(geometry, &SUBDIVISION_PARTS, properties);
        }
        _ => {}
    }
}

fn add_parts(geometry: &mut Geometry, parts: &[(&str, Part)], properties: &HashMap<String, usize>) {
    geometry.parts.extend(parts.iter().filter_map(|&(name, part)| Some((part, *properties.get(name)?))));
}

fn attribute(scene: &Scene, property: usize, member: &Member) -> Option<Attribute> {
    let mut attribute = Attribute::declared(scene, property);
    attribute.pod = match member.ty()?.scalar() {
        Scalar::Bool => Pod::Bool,
        Scalar::Byte => Pod::U8,
        Scalar::Int => Pod::I32,
        Scalar::Uint => Pod::U32,
        Scalar::Long => Pod::I64,
        Scalar::Ulong => Pod::U64,
        Scalar::Half => Pod::F16,
        Scalar::Float => Pod::F32,
        Scalar::Double => Pod::F64,
        Scalar::Text => Pod::Text,
    };
    let type_name = member.fields.text("typeName");
    if let Some(&(_, role)) = ROLES.iter().find(|(start, _)| type_name.starts_with(start)) {
        attribute.role = role;
    }
    if let Some(interpolation) = meaning_of(&INTERPOLATIONS, member.fields.text("interpolation")) {
        attribute.interpolation = interpolation;
    }
    attribute.run = member.fields.number("elementSize").map_or(1, |size| size as u32).max(1) as usize;
    (attribute.pod.kind() == scene.properties[property].kind || attribute.pod == Pod::F32).then_some(attribute)
}
