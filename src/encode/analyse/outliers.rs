//! Samples so far out that `f32` is too coarse for the tolerance there.
//!
//! One of them would leave no grid for the whole segment. So the stages see a stand-in, and the sample is an escape.

use std::sync::Arc;

use crate::backend::cpu::Frames;
use crate::coding::escapes::{Escape, Escapes};
use crate::math::lanes;
use crate::metrics::{Bounds, spacing};

/// A sample is far once rounding to `f32` would take this share of the tolerance, which leaves a grid no room.
const FAR: f64 = 0.9;
/// With an escape for more than one sample in this many, a lossless segment is smaller.
const RARE: usize = 4;

pub fn is_far(sample: &[f32], tolerance: f64) -> bool {
    let magnitude = sample.iter().fold(0.0, |most, part| part.abs().max(most));
    spacing(magnitude) * (sample.len() as f64).sqrt() > FAR * tolerance
}

/// A frame with each outlier where it `was`, or else at another vertex. `None` if it needs no stand-ins.
pub fn tame(frame: &[f32], bounds: &Bounds, was: Option<&Arc<[f32]>>, tolerance: f64) -> Option<Arc<[f32]>> {
    let (channels, is_near) = (bounds.0.len(), |sample: &&[f32]| !is_far(sample, tolerance));
    if tolerance == 0.0 || is_near(&&vec![bounds.magnitude(); channels][..]) {
        return None;
    }
    let other = frame.chunks(channels).find(is_near).map_or(vec![0.0; channels], Vec::from);
    let stand_ins = frame.chunks(channels).enumerate().flat_map(|(vertex, sample)| {
        Some(sample).filter(is_near).or(was.map(|was| &was[vertex * channels..][..channels])).unwrap_or(&other)
    });
    Some(stand_ins.copied().collect())
}

/// The runs in which `source` differs from its `tamed` frames, unless they are too many.
pub fn escapes(source: &[Arc<[f32]>], tamed: Frames) -> Option<Escapes> {
    let (shape, source, mut escapes) = (tamed.shape, Frames::new(source, tamed.shape), Vec::<Escape>::new());
    let is_changed = |&frame: &usize| !Arc::ptr_eq(&source.values[frame], &tamed.values[frame]);
    let changed: Vec<usize> = (0..shape.frames).filter(is_changed).collect();
    let vertices = if changed.is_empty() { 0 } else { shape.vertices };
    for (vertex, &frame) in (0..vertices).flat_map(|vertex| changed.iter().map(move |frame| (vertex, frame))) {
        let (value, has_room) =
            (source.get(vertex as u32, frame), RARE * escapes.len() < shape.vertices * shape.frames);
        match escapes.last_mut() {
            _ if value == tamed.get(vertex as u32, frame) => {}
            Some(run) if (run.vertex, run.frames.end, &run.value[..value.len()]) == (vertex, frame, value) => {
                run.frames.end += 1
            }
            _ if has_room => escapes.push(Escape {
                vertex,
                frames: frame..frame + 1,
                value: lanes(|c| value.get(c).copied().unwrap_or(0.0)),
            }),
            _ => return None,
        }
    }
    Some(Escapes(escapes))
}
