//! The scene's part of the index.

use super::bytes::{Put, Reader};
use super::composition;
use crate::error::{ErrorKind, Result};
use crate::scene::{Action, Kind, Object, Operation, Property, Scene, Scope, Shape, Timing, Usage};

pub fn write(scene: &Scene, out: &mut Vec<u8>) {
    out.float(scene.fps.unwrap_or(0.0));
    out.float(scene.metres_per_unit.unwrap_or(0.0));
    out.optional(scene.up_axis.map(usize::from));
    out.blob(scene.origin.as_bytes());
    out.blob(&scene.native);
    // Links are relative, so that like objects have like bytes for zlib to find.
    let mut link = Links::default();
    out.number(scene.objects.len());
    for (index, object) in scene.objects.iter().enumerate() {
        out.blob(object.name.as_bytes());
        out.number(object.parent.map_or(0, |parent| index - parent));
        out.optional(object.instance_of);
        [object.prototype.into(), object.shape as usize, object.clockwise.into()]
            .into_iter()
            .for_each(|n| out.number(n));
        out.number(object.operations.len());
        for step in &object.operations {
            out.number(Action::ALL.iter().position(|&action| action == step.action).unwrap_or_default());
            link.write(step.property, out);
            [step.first, step.inverse.into()].into_iter().for_each(|n| out.number(n));
        }
        out.float(object.stretch);
        out.float(object.slack);
        out.blob(&object.native);
    }
    let mut link = Links::default();
    out.number(scene.properties.len());
    for (index, property) in scene.properties.iter().enumerate() {
        link.write(property.object, out);
        out.blob(property.name.as_bytes());
        let Property { kind, channels, usage, scope, timing, .. } = *property;
        [kind as usize, channels, usage as usize, scope as usize, timing as usize]
            .into_iter()
            .for_each(|n| out.number(n));
        out.signed(property.indices.map_or(0, |indices| indices.wrapping_sub(index) as i32));
        out.blob(&property.native);
    }
    composition::write(scene, out);
}

/// There may be so many objects, and so many properties. `version` is the file's.
pub fn read(reader: &mut Reader, version: u32, most: usize) -> Result<Scene> {
    let mut scene = Scene {
        fps: Some(reader.float()?).filter(|&fps| fps != 0.0),
        metres_per_unit: Some(reader.float()?).filter(|&unit| unit != 0.0),
        up_axis: reader.below("the up axis", 4)?.checked_sub(1).map(|axis| axis as u8),
        origin: reader.text()?,
        native: reader.blob()?.into(),
        ..Scene::default()
    };
    let mut link = Links::default();
    for index in 0..reader.count("objects", most)? {
        scene.objects.push(Object {
            name: reader.text()?,
            parent: Some(index - reader.below("the way to a parent", index + 1)?).filter(|&parent| parent < index),
            instance_of: reader.optional()?,
            prototype: reader.flag()?,
            shape: reader.one_of("an object's shape", &Shape::ALL)?,
            clockwise: reader.flag()?,
            operations: reader.list(|reader| {
                Ok(Operation {
                    action: reader.one_of("an operation", &Action::ALL)?,
                    property: link.read(reader)?,
                    first: reader.number()?,
                    inverse: reader.flag()?,
                })
            })?,
            stretch: reader.float()?,
            slack: reader.float()?,
            native: reader.blob()?.into(),
            ..Object::new("", None, Shape::Group)
        });
    }
    let mut link = Links::default();
    for index in 0..reader.count("properties", most)? {
        scene.properties.push(Property {
            object: link.read(reader)?,
            name: reader.text()?,
            kind: reader.one_of("a property's kind", &Kind::ALL)?,
            channels: reader.number()?,
            usage: reader.one_of("a property's usage", &Usage::ALL)?,
            scope: reader.one_of("a property's scope", &Scope::ALL)?,
            timing: reader.one_of("a property's timing", &Timing::ALL)?,
            indices: Some(index.wrapping_add_signed(reader.signed()? as isize)).filter(|&indices| indices != index),
            gaps: Vec::new(),
            alias: None,
            native: reader.blob()?.into(),
        });
    }
    if version > 1 {
        composition::read(reader, &mut scene)?;
    }
    scene.validate().map_err(|error| ErrorKind::Corrupt.because(error))?;
    Ok(scene)
}

/// Numbers that are each stored as the difference from the one before.
#[derive(Default)]
pub struct Links(u32);

impl Links {
    pub fn write(&mut self, value: usize, out: &mut Vec<u8>) {
        out.signed((value as u32).wrapping_sub(std::mem::replace(&mut self.0, value as u32)) as i32);
    }

    pub fn read(&mut self, reader: &mut Reader) -> Result<usize> {
        self.0 = self.0.wrapping_add_signed(reader.signed()?);
        Ok(self.0 as usize)
    }
}
