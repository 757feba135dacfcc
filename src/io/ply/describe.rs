//! What the headers of a scene from PLY say about its attributes, for another format.

use super::fields::fields;
use super::header::{Header, Type};
use super::{HEADER, property_of};
use crate::io::exchange::{Exchange, Pod};
use crate::scene::{Frame, Scene};

/// The scene holds a `uint` as its bits. Every other type of integer has its own value there.
pub fn describe(scene: &Scene, frames: &[Frame], exchange: &mut Exchange) {
    let Some(own) = scene.find(0, HEADER) else { return };
    let mut texts: Vec<&[u8]> = frames.iter().filter_map(|frame| Some(frame.values[own].as_ref()?.bytes())).collect();
    texts.dedup();
    for header in texts.into_iter().filter_map(|text| Header::read(text).ok()) {
        for field in fields(&header) {
            let is_uint = header.elements[field.element].columns[field.columns[0]].value == Type::Unsigned(4);
            let attribute = property_of(scene, &field).and_then(|property| exchange.attributes[property].as_mut());
            if let Some(attribute) = attribute.filter(|attribute| is_uint && attribute.pod == Pod::I32) {
                attribute.pod = Pod::U32;
            }
        }
    }
}
