//! How exactly a file's frames must be written for its bound to hold in the output.

use std::io::{Read, Seek};

use super::PRINTING;
use crate::Decoder;
use crate::io::{self, Precision};
use crate::jobs::errors::{Stated, stretch};
use crate::math::rounding::narrowing_error;
use crate::metrics::is_held_by_f32;
use crate::scene::{Source, filled};

/// Rounding to `f32` may take this share of a tolerance. Under a transform, compressing left more room than that.
const ROUNDING: f64 = 1.0 / 32.0;

/// The precision of a file's output, but for its width.
pub fn of_file<R: Read + Seek>(decoder: &Decoder<R>) -> Precision {
    let scene = decoder.scene();
    let stated = Stated::new(scene);
    let mut precision = Precision { tolerance: f64::INFINITY, ..Precision::default() };
    for (index, property) in scene.properties.iter().enumerate() {
        let margin = stated.margin(index);
        if margin.is_none() && !property.is_positions() {
            continue;
        }
        let worst = decoder.worst_error(index);
        let own = decoder.tolerance(index);
        let tolerance = stated.tolerance(index, own.or(worst).unwrap_or(0.0));
        let allowance = match own {
            // No room was left for printing, so it may take only what the encoder did not use.
            Some(own) if margin.is_none() => (own - worst.unwrap_or(own)).clamp(0.0, f64::MAX) * stretch(scene, index),
            _ => f64::INFINITY,
        };
        if property.is_positions() {
            precision.tolerance = precision.tolerance.min(tolerance);
        }
        let least = precision.allowances.entry(property.name.clone()).or_insert(f64::INFINITY);
        *least = least.min(allowance).min(PRINTING * tolerance);
    }
    // Format 1 took text to be `f32`, and only the shortest digits give such a source's back.
    if decoder.version() == 1 && io::is_single_mesh(scene) {
        precision.allowances.clear();
    }
    precision
}

/// Whether `f32` is too coarse for a mesh whose positions are property 0, going by its first, middle and last frame.
pub fn needs_64_bits(source: &mut dyn Source, tolerance: f64) -> bool {
    let wanted = Vec::from_iter((0..source.scene().properties.len()).map(|property| property == 0));
    let count = source.times().len();
    // The first frame comes last, so that its segment is then at hand.
    let mut frames = vec![count.saturating_sub(1), count / 2, 0];
    frames.dedup();
    frames.into_iter().any(|index| {
        // Damage is reported when the frame's turn comes.
        let Some(numbers) = filled(source, index, &wanted).ok().and_then(|_| source.unrounded(0)) else { return false };
        if tolerance > 0.0 { narrowing_error(&numbers) > ROUNDING * tolerance } else { !is_held_by_f32(&numbers) }
    })
}
