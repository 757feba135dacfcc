//! Checking a decoded sample against the numbers that its source has.

use std::sync::Arc;

use super::digits::is_same;
use crate::error::{Result, ensure};
use crate::math::rounding::widen_all;
use crate::metrics::{Deviation, is_held_by_f32};
use crate::scene::{Kind, Property};

/// A float sample, and what it is rounded from.
pub struct Sample<'a> {
    pub values: &'a [f32],
    pub unrounded: Option<Arc<[f64]>>,
}

/// The error of a vertex property or of rounded floats, where it is not that of its values. Any other must have the source's numbers.
///
/// Both samples have one length. `has_digits` is whether the file says how the property was rounded.
pub fn check(
    property: &Property,
    has_digits: bool,
    is_rounded: bool,
    source: Sample,
    decoded: Sample,
    time: f64,
) -> Result<Option<Deviation>> {
    let Some(numbers) = &source.unrounded else { return Ok(None) };
    // A file that says nothing of rounding promises its bound against the source as `f32`.
    if !has_digits && (!property.is_positions() || is_held_by_f32(numbers)) {
        return Ok(None);
    }
    let decoded = decoded.unrounded.unwrap_or_else(|| widen_all(decoded.values));
    if property.kind == Kind::Vertex || is_rounded {
        return Ok(Some(Deviation::of_unrounded(numbers, &decoded, property.channels, time)));
    }
    let is_equal = numbers.iter().zip(decoded.iter()).all(|(&ours, &theirs)| is_same(ours, theirs));
    ensure!(is_equal, Corrupt, "the digits are not the source's");
    Ok(None)
}
