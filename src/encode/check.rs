//! The bound rests here: every decoded sample is measured against its source before its segment is written.

use std::sync::Arc;

use rayon::prelude::*;

use crate::coding::blend::{Cuts, cross_fade};
use crate::coding::samples::{Samples, Shape};
use crate::error::{Result, ensure};
use crate::format::index::OVERLAP;
use crate::metrics::Deviation;

pub struct Checked {
    /// The error of the frames that this segment completes.
    pub deviation: Deviation,
    /// What the cross-fade with the next segment needs of this one.
    pub tail: Option<Samples>,
    faded: Vec<Vec<f32>>,
    decoded: Samples,
}

impl Checked {
    /// The frames that this segment completes, as a decoder gets them.
    pub fn completed(self) -> impl Iterator<Item = Vec<f32>> {
        let alone = self.faded.len()..self.decoded.shape().frames - if self.tail.is_some() { OVERLAP } else { 0 };
        self.faded.into_iter().chain(alone.map(move |frame| self.decoded.frame(frame)))
    }
}

/// Checks a segment on its own, and cross-faded with the `tail` of the one before.
pub fn check(
    source: &[Arc<[f32]>],
    times: &[f64],
    tail: Option<&Samples>,
    decoded: Samples,
    cuts: Cuts,
    bound: Option<f64>,
) -> Result<Checked> {
    let shape = decoded.shape();
    let measure = |frame: usize, values: &[f32]| Deviation::of(&source[frame], values, shape.channels, times[frame]);
    let alone: Vec<_> = (0..shape.frames).into_par_iter().map(|frame| measure(frame, &decoded.frame(frame))).collect();
    let faded: Vec<_> =
        tail.iter().flat_map(|tail| (0..OVERLAP).map(|frame| cross_fade(tail, &decoded, frame))).collect();
    let shared: Vec<_> = faded.iter().enumerate().map(|(frame, values)| measure(frame, values)).collect();
    for &Deviation { worst, vertex, time, .. } in alone.iter().chain(&shared) {
        let bound = bound.unwrap_or(f64::MAX);
        ensure!(
            worst <= bound,
            Device,
            "vertex {vertex} of frame {time} decodes {worst} from its source, beyond {bound}"
        );
    }
    let unshared = alone.into_iter().enumerate().filter(|&(frame, _)| !cuts.shares(frame, shape.frames));
    let deviation =
        shared.into_iter().chain(unshared.map(|(_, deviation)| deviation)).fold(Deviation::default(), Deviation::merge);
    let tail = cuts.after.then(|| {
        let last: Vec<_> = (shape.frames - OVERLAP - 1..shape.frames).map(|frame| decoded.frame(frame)).collect();
        Samples::from_frames(Shape { frames: last.len(), ..shape }, &last)
    });
    Ok(Checked { deviation, tail, faded, decoded })
}
