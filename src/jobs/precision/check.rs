//! Checking a decoded sample against the numbers that its source has.

use std::sync::Arc;

use super::digits::is_same;
use crate::error::{Result, ensure};
use crate::math::rounding::{narrowing_error, widen_all};
use crate::metrics::{Bounds, Deviation};
use crate::scene::{Kind, Property};

/// A file that says nothing of rounding promises its bound against the source as `f32`.
/// That stands for the source while it moves no vertex by more than this share of the object's size.
const HARMLESS: f64 = 1e-5;

/// A float sample, and what it is rounded from.
pub struct Sample<'a> {
    pub values: &'a [f32],
    pub unrounded: Option<Arc<[f64]>>,
}

/// The error of a vertex property, where it is not that of its values. Any other must have the source's numbers.
///
/// Both samples have one length. `has_digits` is whether the file says how the property was rounded.
pub fn check(
    property: &Property,
    has_digits: bool,
    source: Sample,
    decoded: Sample,
    time: f64,
) -> Result<Option<Deviation>> {
    let Some(numbers) = &source.unrounded else { return Ok(None) };
    let is_harmful =
        || property.is_positions() && narrowing_error(numbers) > HARMLESS * Bounds::of(source.values, 3).size();
    if !has_digits && !is_harmful() {
        return Ok(None);
    }
    let decoded = decoded.unrounded.unwrap_or_else(|| widen_all(decoded.values));
    if property.kind == Kind::Vertex {
        return Ok(Some(Deviation::of_unrounded(numbers, &decoded, property.channels, time)));
    }
    let is_equal = numbers.iter().zip(decoded.iter()).all(|(&ours, &theirs)| is_same(ours, theirs));
    ensure!(is_equal, Corrupt, "the digits are not the source's");
    Ok(None)
}
