//! The part of the index that says how a scene is composed: its aliases, gaps and instancers, and its siblings' order.

use super::bytes::{Put, Reader};
use super::scene::Links;
use crate::error::{ErrorKind, Result};
use crate::scene::{Alias, FaceLists, Instancer, Object, Property, Prototype, Scene};

pub fn write(scene: &Scene, out: &mut Vec<u8>) {
    let is_composed = |object: &Object| object.order > 0 || !object.sources.is_empty() || object.instancer.is_some();
    let objects = Vec::from_iter(scene.objects.iter().enumerate().filter(|(_, object)| is_composed(object)));
    let mut link = Links::default();
    out.number(objects.len());
    for (index, object) in objects {
        link.write(index, out);
        out.number(object.order);
        // The first source is often the object itself, and the others are the same for like objects.
        out.number(object.sources.len());
        object.sources.iter().for_each(|&source| out.optional(Some(source).filter(|&source| source != index)));
        out.number(object.instancer.is_some().into());
        object.instancer.iter().for_each(|instancer| write_instancer(instancer, out));
    }

    let is_composed = |property: &Property| property.alias.is_some() || !property.gaps.is_empty();
    let properties = Vec::from_iter(scene.properties.iter().enumerate().filter(|(_, it)| is_composed(it)));
    let mut link = Links::default();
    out.number(properties.len());
    for (index, property) in properties {
        link.write(index, out);
        out.number(property.gaps.len());
        property.gaps.iter().flatten().for_each(|&edge| out.float(edge));
        out.number(property.alias.is_some().into());
        property.alias.iter().for_each(|alias| write_alias(alias, out));
    }
}

/// Adds to a scene that has its objects and properties. It must be validated afterwards.
pub fn read(reader: &mut Reader, scene: &mut Scene) -> Result<()> {
    let missing = || ErrorKind::Corrupt.because("the composition names a missing object or property");
    let mut link = Links::default();
    for _ in 0..reader.count("objects", scene.objects.len())? {
        let index = link.read(reader)?;
        let object = scene.objects.get_mut(index).ok_or_else(missing)?;
        object.order = reader.number()?;
        object.sources = reader.list(|reader| Ok(reader.optional()?.unwrap_or(index)))?;
        object.instancer = reader.maybe(read_instancer)?;
    }
    let mut link = Links::default();
    for _ in 0..reader.count("properties", scene.properties.len())? {
        let property = scene.properties.get_mut(link.read(reader)?).ok_or_else(missing)?;
        property.gaps = reader.list(|reader| Ok([reader.float()?, reader.float()?]))?;
        property.alias = reader.maybe(read_alias)?;
    }
    Ok(())
}

fn write_instancer(instancer: &Instancer, out: &mut Vec<u8>) {
    out.number(instancer.prototypes.len());
    for prototype in &instancer.prototypes {
        out.optional(prototype.object);
        out.number(prototype.count);
    }
    out.number(instancer.indices);
    out.number(instancer.positions);
    out.optional(instancer.orientations);
    out.optional(instancer.scales);
    out.optional(instancer.ids);
    out.number(instancer.hidden_ids.len());
    instancer.hidden_ids.iter().for_each(|&list| out.number(list));
}

fn read_instancer(reader: &mut Reader) -> Result<Instancer> {
    Ok(Instancer {
        prototypes: reader.list(|reader| Ok(Prototype { object: reader.optional()?, count: reader.number()? }))?,
        indices: reader.number()?,
        positions: reader.number()?,
        orientations: reader.optional()?,
        scales: reader.optional()?,
        ids: reader.optional()?,
        hidden_ids: reader.list(Reader::number)?,
    })
}

fn write_alias(alias: &Alias, out: &mut Vec<u8>) {
    out.number(alias.original);
    out.float(alias.offset);
    out.float(alias.scale);
    out.number(alias.faces.is_some().into());
    if let Some(faces) = alias.faces {
        out.optional(faces.sizes);
        out.optional(faces.corners);
    }
}

fn read_alias(reader: &mut Reader) -> Result<Alias> {
    Ok(Alias {
        original: reader.number()?,
        offset: reader.float()?,
        scale: reader.float()?,
        faces: reader.maybe(|reader| Ok(FaceLists { sizes: reader.optional()?, corners: reader.optional()? }))?,
    })
}
