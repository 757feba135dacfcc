//! Stage 3: where a segment ends. The back end scores every frame by MMD, and this picks one.

use super::options::Settings;
use crate::backend::{REACH, Search, Window};
use crate::coding::samples::Shape;
use crate::error::Result;
use crate::math::{cheapest, spread};

/// Vertices whose motion is compared, drawn evenly from the clusters.
const SAMPLE: usize = 2048;
/// A change of motion scores at least this, where starting from rest scores about 2.
const LEAST_SCORE: f32 = 0.25;
/// It also scores this many times the median of the other frames, which steady turning and swinging never do.
const PROMINENCE: f32 = 10.0;
/// Frames nearer to a change than this share in its score.
const FLANK: usize = REACH - 2;

/// The frame of the window at which the motion changes, if any. `order` lists the vertices cluster by cluster.
pub fn find(
    window: &mut dyn Window,
    shape: Shape,
    order: &[u32],
    [size, tolerance]: [f64; 2],
    settings: &Settings,
) -> Result<Option<usize>> {
    if shape.frames <= 2 * REACH {
        return Ok(None);
    }
    let size = size.max(tolerance);
    let floor = (tolerance / size).max(1e-12) as f32;
    let search = Search { sample: spread(order, SAMPLE), bandwidth: settings.bandwidth as f32, floor };
    Ok(change(&window.mmd(shape, (1.0 / size) as f32, &search).wait()?))
}

/// The frame with the highest score, if that stands out.
fn change(scores: &[f32]) -> Option<usize> {
    let scored = scores.get(REACH..scores.len().checked_sub(REACH)?)?;
    let peak = cheapest(scored.iter().map(|&score| -f64::from(score)))?;
    let apart = scored.iter().enumerate().filter(|(frame, _)| frame.abs_diff(peak) >= FLANK);
    let mut others: Vec<f32> = apart.map(|(_, &score)| score).collect();
    others.sort_by(f32::total_cmp);
    let threshold = (PROMINENCE * others.get(others.len() / 2)?).max(LEAST_SCORE);
    // At either end the true peak may lie beyond what was scored.
    (scored[peak] > threshold && peak > 0 && peak + 1 < scored.len()).then_some(REACH + peak)
}
