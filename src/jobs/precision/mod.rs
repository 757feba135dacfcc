//! Holding the bound against numbers that `f32` cannot hold: the digits of text, and floats of 64 bits.
//!
//! The codec works in `f32`. [`Narrowed`] prepares a source for it with up to three things, which docs/scenes.md
//! describes: an origin for positions that lie far out, a margin of the tolerance for rounding and printing, and the
//! numbers themselves where that margin does not do. All become properties after the source's own. [`Restored`] takes
//! them off a decoder again.

mod check;
mod digits;
mod margin;
mod narrowed;
mod origin;
mod output;
mod restored;

use std::collections::HashMap;

pub use check::{Sample, check};
pub use narrowed::Narrowed;
pub use origin::{Shifted, subtract};
pub use output::{needs_64_bits, of_file};
pub use restored::{Origins, Restored, Restorer, Unrounded};

use crate::scene::{Kind, Property, Scene};

/// The property that holds an object's origin, which is its only transform.
const ORIGIN: &str = "origin of positions";
/// Before another's name, the property that holds what its `f32` values lack.
const DIGITS_OF: &str = "digits of ";
/// The share of a tolerance by which printing may move an element.
const PRINTING: f64 = 1.0 / 256.0;

/// The name of the property that this one holds the digits of, and that property's margin.
fn as_digits(property: &Property) -> Option<(&str, f64)> {
    let name = property.name.strip_prefix(DIGITS_OF).filter(|_| property.kind == Kind::Long)?;
    Some((name, f64::from_le_bytes(property.native[..].try_into().ok()?)))
}

/// Whether it is one that compressing added.
pub fn is_added(property: &Property) -> bool {
    as_digits(property).is_some() || (property.name == ORIGIN && property.kind == Kind::Double)
}

/// The property that holds another's digits; `None` if the source had that one in `f32`.
pub fn digits_of(scene: &Scene, property: usize) -> Option<usize> {
    let Property { object, name, .. } = &scene.properties[property];
    let mut added = scene.properties.iter().enumerate().rev().take_while(|(_, other)| is_added(other));
    let is_its = |other: &Property| other.object == *object && as_digits(other).is_some_and(|(of, _)| of == name);
    added.find(|(_, other)| is_its(other)).map(|(index, _)| index)
}

/// Each property that has digits, with the one that holds them.
pub fn with_digits(scene: &Scene) -> Vec<(usize, usize)> {
    let added = scene.properties.iter().enumerate().rev().take_while(|(_, property)| is_added(property));
    let digits = added.filter_map(|(index, it)| as_digits(it).map(|(name, _)| ((it.object, name), index)));
    let by_name: HashMap<(usize, &str), usize> = digits.collect();
    let pair = |(index, it): (usize, &Property)| Some((index, *by_name.get(&(it.object, it.name.as_str()))?));
    scene.properties.iter().enumerate().filter_map(pair).collect()
}

/// By each of those, the part of its tolerance that the encoder was not given.
pub fn margins(scene: &Scene) -> HashMap<usize, f64> {
    let margin = |(property, digits): (usize, usize)| Some((property, as_digits(&scene.properties[digits])?.1));
    with_digits(scene).into_iter().filter_map(margin).collect()
}
