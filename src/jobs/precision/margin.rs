//! How much of a tolerance is set aside for rounding to `f32`.
//!
//! The margin is paid for by every vertex of the clip, and a number beyond it only by itself. So it covers the
//! ordinary values and no outliers.

use super::origin::median;
use crate::math::rounding::{length, narrow};
use crate::metrics::spacing;

/// The least share of a tolerance. It costs next to nothing, and covers most of what the survey did not see.
const LEAST: f64 = 1.0 / 512.0;
/// An element that needs more than this share is an outlier, unless the typical one needs half as much.
const USUAL: f64 = 0.25;
/// The largest share. With less left, the encoder could do nothing but keep every bit.
const MOST: f64 = 0.9;

/// How far rounding may move an element, given a few elements of each of some frames.
pub fn rounding(tolerance: f64, frames: &[Vec<f64>], channels: usize) -> f64 {
    let needs = Vec::from_iter(frames.iter().map(|frame| Vec::from_iter(frame.chunks(channels).map(need))));
    let typical = median(needs.concat()).unwrap_or(0.0);
    let limit = (2.0 * typical).clamp(USUAL * tolerance, MOST * tolerance);
    let largest = |needs: &Vec<f64>| needs.iter().copied().filter(|&need| need <= limit).fold(0.0, f64::max);
    let mut by_frame = Vec::from_iter(needs.iter().map(largest));
    by_frame.sort_by(f64::total_cmp);
    // The worst frame may be one that blew up.
    if by_frame.len() > 2 {
        by_frame.pop();
    }
    by_frame.pop().unwrap_or(0.0).max(LEAST * tolerance)
}

/// The most that rounding moves an element of this magnitude, or 0 if `f32` holds it.
fn need(element: &[f64]) -> f64 {
    if element.iter().all(|&number| f64::from(narrow(number)) == number) {
        return 0.0;
    }
    length(element.iter().map(|&number| spacing(narrow(number).abs()) / 2.0))
}
