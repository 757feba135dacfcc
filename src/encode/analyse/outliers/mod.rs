//! Samples that would harm the rest of their segment: a blown-up frame, a spike, a parked particle, a "no value" marker.
//!
//! One that is far out leaves no grid for the segment. A nearer one still spoils the basis, the pose and the prediction
//! of its neighbours. So the stages see a stand-in for each, and the sample itself is stored as an escape.

mod marks;
mod stand_ins;
mod vicinity;

use std::sync::Arc;

use crate::backend::cpu::Frames;
use crate::coding::escapes::{Escape, Escapes};
use crate::coding::holds::{Anchors, Hold};
use crate::coding::submeshes::Submeshes;
use crate::format::limits;
use crate::math::{lanes, magnitude, spread};
use crate::metrics::{Bounds, spacing};
use marks::Marks;

/// A sample is far once rounding to `f32` would take this share of the tolerance, which leaves a grid no room.
const FAR: f64 = 0.9;
/// With an escape for more than one sample in this many, a lossless segment is smaller.
const RARE: usize = 4;
/// The frames in which a vertex must be far and moving to be set apart.
const GLANCES: usize = 3;
/// Fewer such samples than this cost less as escapes than a submesh does.
const WORTH_A_SUBMESH: usize = 1024;

/// Whether `f32` is too coarse for the tolerance at this sample.
fn is_far(sample: &[f32], tolerance: f64) -> bool {
    spacing(magnitude(sample)) * (sample.len() as f64).sqrt() > FAR * tolerance
}

fn may_have_far(bounds: &Bounds, tolerance: f64) -> bool {
    is_far(&vec![bounds.magnitude(); bounds.0.len()], tolerance)
}

/// The value of a vertex that is still across a cut, whether a segment has it as a hold, an escape or without loss.
pub fn value_at_cut(sample: &[f32], anchors: Anchors) -> Vec<f32> {
    if is_far(sample, anchors.tolerance) { sample.to_vec() } else { anchors.value(sample) }
}

/// Frames with stand-ins for their outliers.
pub struct Tamed {
    /// One without outliers is shared with the source.
    pub frames: Vec<Arc<[f32]>>,
    /// For each frame, whether it has so many outliers that move that it is best stored without loss.
    pub is_wild: Vec<bool>,
}

/// `None` if there are no outliers. `bounds` has an entry for each frame.
pub fn tame(source: Frames, bounds: &[Bounds], tolerance: f64) -> Option<Tamed> {
    let marks = Marks::find(source, bounds, tolerance)?;
    Some(Tamed { frames: stand_ins::fill(source, &marks), is_wild: marks.is_wild })
}

/// The runs in which a segment's `source` differs from its `tamed` frames, unless they are too many.
pub fn escapes(source: &[Arc<[f32]>], tamed: Frames, anchors: Anchors) -> Option<Escapes> {
    let shape = tamed.shape;
    let source = Frames::new(source, shape);
    let is_changed = |&frame: &usize| !Arc::ptr_eq(&source.values[frame], &tamed.values[frame]);
    let changed: Vec<usize> = (0..shape.frames).filter(is_changed).collect();
    let vertices = if changed.is_empty() { 0 } else { shape.vertices };
    let padded = |sample: &[f32]| lanes(|channel| sample.get(channel).copied().unwrap_or(0.0));

    let mut escapes = Vec::<Escape>::new();
    for (vertex, &frame) in (0..vertices).flat_map(|vertex| changed.iter().map(move |frame| (vertex, frame))) {
        let sample = source.get(vertex as u32, frame);
        let has_room = RARE * escapes.len() < shape.vertices * shape.frames;
        match escapes.last_mut() {
            _ if sample == tamed.get(vertex as u32, frame) => {}
            Some(run) if run.vertex == vertex && run.frames.end == frame && run.value == padded(sample) => {
                run.frames.end += 1
            }
            _ if has_room => escapes.push(Escape { vertex, frames: frame..frame + 1, value: padded(sample) }),
            _ => return None,
        }
    }

    // The next window may not take the vertex for an outlier, and it must not move at the cut.
    for Escape { vertex, frames, value } in escapes.iter_mut().filter(|run| run.frames.len() > 1) {
        let hold = Hold { vertex: *vertex as u32, first: frames.start as u16, last: (frames.end - 1) as u16 };
        if hold.is_anchored(anchors.ends, shape.frames) {
            *value = padded(&value_at_cut(&value[..shape.channels], anchors));
        }
    }
    Some(Escapes(escapes))
}

/// Gives the vertices that keep moving far out submeshes of their own, so that only those are stored without loss.
pub fn set_apart(submeshes: Submeshes, source: Frames, tolerance: f64) -> Submeshes {
    let shape = source.shape;
    let glances = spread(&Vec::from_iter(1..shape.frames), GLANCES);
    let has_far = |&frame: &usize| may_have_far(&Bounds::of(&source.values[frame], shape.channels), tolerance);
    if tolerance == 0.0 || glances.is_empty() || !glances.iter().all(has_far) {
        return submeshes;
    }

    let is_restless = |vertex: u32, frame: usize| {
        let sample = source.get(vertex, frame);
        is_far(sample, tolerance) && sample != source.get(vertex, frame - 1)
    };
    let mut labels = submeshes.labels().to_vec();
    let mut count = submeshes.count();
    for submesh in 0..submeshes.count() {
        let members = submeshes.vertices(submesh);
        let restless = members.iter().filter(|&&vertex| glances.iter().all(|&frame| is_restless(vertex, frame)));
        let restless: Vec<u32> = restless.copied().collect();
        let pays = restless.len() * shape.frames >= WORTH_A_SUBMESH && restless.len() < members.len();
        if pays && count < limits::SUBMESHES {
            restless.iter().for_each(|&vertex| labels[vertex as usize] = count as u32);
            count += 1;
        }
    }
    Submeshes::from_labels(labels, count)
}
