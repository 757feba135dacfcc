//! What the headers of a scene from PLY say about its attributes, for another format.

use super::fields::fields;
use super::header::{Header, Type};
use super::{HEADER, property_of};
use crate::error::Result;
use crate::io::exchange::{Exchange, Frames, Pod};
use crate::scene::Scene;

/// The scene holds a `uint` as its bits. Every other type of integer has its own value there.
pub fn describe(scene: &Scene, frames: &mut dyn Frames, exchange: &mut Exchange) -> Result<()> {
    let Some(own) = scene.find(0, HEADER) else { return Ok(()) };
    frames.any(&[own], &mut |frame| {
        if let Some(header) = frame.values[own].as_ref().and_then(|text| Header::read(text.bytes()).ok()) {
            mark_unsigned(scene, &header, exchange);
        }
        false
    })?;
    Ok(())
}

fn mark_unsigned(scene: &Scene, header: &Header, exchange: &mut Exchange) {
    for field in fields(header) {
        let is_uint = header.elements[field.element].columns[field.columns[0]].value == Type::Unsigned(4);
        let attribute = property_of(scene, &field).and_then(|property| exchange.attributes[property].as_mut());
        if let Some(attribute) = attribute.filter(|attribute| is_uint && attribute.pod == Pod::I32) {
            attribute.pod = Pod::U32;
        }
    }
}
