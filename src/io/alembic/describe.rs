//! What the headers of a scene from Alembic say about its geometry and attributes, for another format.

use std::collections::HashMap;

use super::header::{Header, Label};
use super::native::{self, Entry, Globals, Outline};
use super::vocabulary::*;
use crate::error::Result;
use crate::io::exchange::*;
use crate::scene::{Scene, Value};

/// Programs go by an attribute's length where its scope does not fit, and exporters rely on that.
const BY_LENGTH: [Interpolation; 5] = [
    Interpolation::Vertex,
    Interpolation::Varying,
    Interpolation::FaceVarying,
    Interpolation::Uniform,
    Interpolation::Constant,
];

pub fn describe(scene: &Scene, frames: &mut dyn Frames, exchange: &mut Exchange) -> Result<()> {
    let samplings = Globals::read(&scene.native)?.samplings.len();
    let numbered = scene.properties.iter().enumerate();
    let properties: HashMap<_, _> = numbered.map(|(index, it)| ((it.object, it.name.as_str()), index)).collect();
    for (object, geometry) in exchange.geometries.iter_mut().enumerate() {
        let Some(geometry) = geometry else { continue };
        let entries = Outline::read(&scene.objects[object].native, samplings)?.entries;
        let member = |entry| Member::of(&entries, entry, |name| properties.get(&(object, name)).copied());
        let members: Vec<Member> = entries.iter().filter_map(member).collect();
        let mut schema = Schema { members: &members, frames };
        match geometry.form {
            Form::Curves(_) => schema.curves(geometry)?,
            Form::Subdivision(_) => schema.subdivision(geometry)?,
            _ => {}
        }
        for member in &members {
            if member.compound.is(ATTRIBUTES) || exchange.attributes[member.property].is_some() {
                let mut attribute = member.attribute(scene);
                attribute.iter_mut().try_for_each(|attribute| attribute.refit(geometry, frames, &BY_LENGTH))?;
                exchange.attributes[member.property] = attribute;
            }
        }
    }
    Ok(())
}

/// A property of the archive that is one of the scene.
struct Member<'a> {
    property: usize,
    header: &'a Header,
    /// Its own, or that of the compound that joins it to its indices.
    label: &'a Label,
    /// The compound that holds either.
    compound: &'a Label,
}

impl<'a> Member<'a> {
    fn of(entries: &'a [Entry], entry: &'a Entry, find: impl Fn(&'a str) -> Option<usize>) -> Option<Self> {
        let native::Role::Values { name, .. } = &entry.role else { return None };
        let owner = if entry.header.label.is(".vals") { &entries[entry.parent?] } else { entry };
        let compound = &entries[owner.parent?].header.label;
        Some(Self { property: find(name)?, header: &entry.header, label: &owner.header.label, compound })
    }

    fn tag(&self, key: &str) -> &str {
        let outer = self.label.metadata.get(key);
        if outer.is_empty() { self.header.label.metadata.get(key) } else { outer }
    }

    fn attribute(&self, scene: &Scene) -> Option<Attribute> {
        let declared = &scene.properties[self.property];
        let mut attribute = Attribute::declared(scene, self.property);
        attribute.pod = self.header.pod;
        // The scene's element is a whole run of tuples.
        if declared.channels.is_multiple_of(self.header.extent) {
            attribute.extent = self.header.extent;
            attribute.run = declared.channels / self.header.extent;
        }
        attribute.role = meaning_of(&INTERPRETATIONS, self.tag("interpretation")).unwrap_or(attribute.role);
        attribute.interpolation = meaning_of(&SCOPES, self.tag("geoScope")).unwrap_or(attribute.interpolation);
        let is_sound = attribute.pod.kind() == declared.kind || attribute.pod == Pod::F32;
        (is_sound && attribute.pod != Pod::WideText).then_some(attribute)
    }
}

/// The members of one object's schema.
struct Schema<'a> {
    members: &'a [Member<'a>],
    frames: &'a mut dyn Frames,
}

impl Schema<'_> {
    fn find(&self, name: &str) -> Option<&Member<'_>> {
        self.members.iter().find(|member| member.compound.is(GEOMETRY) && member.label.is(name))
    }

    /// A setting's value in the first frame that has points, since an empty sample may have any.
    fn setting(&mut self, name: &str, geometry: &mut Geometry) -> Result<Option<Value>> {
        let Some(&Member { property, .. }) = self.find(name) else { return Ok(None) };
        geometry.settings.push(property);
        let mut found = None;
        self.frames.any(&[geometry.positions, property], &mut |frame| {
            let has_faces = geometry.has_faces(frame);
            if has_faces || found.is_none() {
                found = Some(frame.values[property].clone());
            }
            has_faces
        })?;
        Ok(found.flatten())
    }

    fn has_elements(&mut self, name: &str) -> Result<bool> {
        let Some(&Member { property, .. }) = self.find(name) else { return Ok(false) };
        self.frames.any(&[property], &mut |frame| frame.values[property].iter().any(|it| !it.bytes().is_empty()))
    }

    fn add_parts(&self, parts: &[(&str, Part)], geometry: &mut Geometry) {
        geometry.parts.extend(parts.iter().filter_map(|&(name, part)| Some((part, self.find(name)?.property))));
    }

    fn curves(&mut self, geometry: &mut Geometry) -> Result<()> {
        self.add_parts(&NURBS_PARTS, geometry);
        let settings = self.setting(CURVE_SETTINGS, geometry)?;
        let Some(&[kind, is_periodic, basis, ..]) = settings.as_ref().and_then(Value::integers) else { return Ok(()) };
        let basis = match (kind as u8, basis as u8) {
            (VARIABLE_ORDER, _) if self.has_elements(".orders")? => Basis::Nurbs,
            (CUBIC, 0 | 2) if self.has_elements(".knots")? => Basis::Nurbs,
            // A B-spline takes any number of points.
            (CUBIC, 0) => Basis::BSpline,
            (CUBIC, basis) => meaning_of(&BASES, basis).unwrap_or(Basis::Obsolete),
            _ => Basis::Linear,
        };
        let is_pinned = self.find(CURVE_SETTINGS).is_some_and(|settings| settings.tag(PINNED.0) == PINNED.1);
        let wrap = match (is_periodic, is_pinned) {
            (0, true) => Wrap::Pinned,
            (0, false) => Wrap::Open,
            _ => Wrap::Periodic,
        };
        geometry.form = Form::Curves(Curves { basis, wrap });
        Ok(())
    }

    fn subdivision(&mut self, geometry: &mut Geometry) -> Result<()> {
        self.add_parts(&SUBDIVISION_PARTS, geometry);
        let scheme = self.setting(SCHEME, geometry)?;
        let scheme = scheme.as_ref().and_then(|text| str::from_utf8(text.bytes()).ok());
        let scheme = scheme.and_then(|scheme| meaning_of(&SCHEMES, scheme.trim_end_matches('\0')));
        let mut option = |name: &str, tokens: &[&'static str]| -> Result<_> {
            let setting = self.setting(name, geometry)?;
            Ok(setting.and_then(|setting| tokens.get(*setting.integers()?.first()? as usize).copied()))
        };
        let default = Rules::default();
        let rules = Rules {
            scheme: scheme.unwrap_or(default.scheme),
            boundary: option(BOUNDARY, &Rules::BOUNDARIES)?.unwrap_or(default.boundary),
            face_varying: option(FACE_VARYING, &Rules::FACE_VARYINGS)?.unwrap_or(default.face_varying),
        };
        geometry.form = Form::Subdivision(rules);
        Ok(())
    }
}
