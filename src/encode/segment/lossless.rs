//! Lossless segments, and what one would take.

use std::sync::Arc;

use crate::backend::cpu::Frames;
use crate::coding::holds::{Anchors, Hold};
use crate::coding::lossless;
use crate::coding::samples::Shape;
use crate::encode::analyse::holds::{self, Still};
use crate::encode::analyse::outliers::value_at_cut;
use crate::format::cuts::Cuts;
use crate::math::spread;

/// The segment's bytes.
pub fn write(frames: Frames, anchors: Anchors) -> Vec<u8> {
    lossless::write(&anchored(frames, anchors), frames.shape)
}

/// The frames with each anchored hold moved to where a lossy neighbour will have it.
fn anchored(frames: Frames, anchors: Anchors) -> Vec<Arc<[f32]>> {
    let (mut values, channels) = (frames.values.to_vec(), frames.shape.channels);
    if anchors.ends != Cuts::default() {
        let holds = match frames.shape.frames {
            // Any vertex of a lone frame may be still in the spans beside it.
            1 => (0..frames.shape.vertices as u32).map(|vertex| Hold { vertex, first: 0, last: 0 }).collect(),
            _ => holds::find(&Still::of_each(frames.values, channels)),
        };
        for hold in holds.iter().filter(|hold| hold.is_anchored(anchors.ends, frames.shape.frames)) {
            let source = frames.get(hold.vertex, hold.first.into());
            let value = value_at_cut(source, anchors);
            for frame in &mut values[hold.first.into()..=hold.last.into()] {
                Arc::make_mut(frame)[hold.vertex as usize * channels..][..channels].copy_from_slice(&value);
            }
        }
    }
    values
}

/// About what these frames would take without loss, from a few runs of their vertices.
pub fn estimated_bytes(frames: Frames) -> f64 {
    const RUNS: usize = 8;
    const RUN: usize = 8;
    let Frames { values, shape } = frames;
    let sample = |frame: &Arc<[f32]>| spread(&Vec::from_iter(frame.chunks(RUN * shape.channels)), RUNS).concat().into();
    let sample: Vec<Arc<[f32]>> = values.iter().map(sample).collect();
    let vertices = sample[0].len() / shape.channels;
    lossless::write(&sample, Shape { vertices, ..shape }).len() as f64 * shape.vertices as f64 / vertices as f64
}
