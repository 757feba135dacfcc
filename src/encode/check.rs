//! The bound rests here: every decoded sample is measured against its source before its segment is written.

use std::sync::Arc;

use rayon::prelude::*;

use crate::coding::blend::{Cuts, Tail, cross_fade};
use crate::coding::samples::Samples;
use crate::error::{Result, ensure};
use crate::format::index::OVERLAP;
use crate::metrics::Deviation;

pub struct Checked {
    /// The frames that this segment completes, as a decoder gets them, and their error.
    pub completed: Vec<Arc<[f32]>>,
    pub deviation: Deviation,
    /// What the cross-fade with the next segment needs of this one.
    pub tail: Option<Tail>,
}

/// Checks a segment on its own, and cross-faded with the `tail` of the one before.
pub fn check(
    source: &[Arc<[f32]>],
    times: &[f64],
    tail: Option<&Tail>,
    decoded: Samples,
    cuts: Cuts,
    bound: Option<f64>,
) -> Result<Checked> {
    let Samples { mut frames, channels, .. } = decoded;
    let measure = |(frame, values): (usize, &Arc<[f32]>)| Deviation::of(&source[frame], values, channels, times[frame]);
    let fade = |tail| (0..OVERLAP).into_par_iter().map(|frame| cross_fade(tail, &frames, channels, frame)).collect();
    let faded: Vec<_> = tail.map_or(Vec::new(), fade);
    let all = frames.par_iter().enumerate().chain(faded.par_iter().enumerate());
    let mut deviations: Vec<_> = all.map(measure).collect();
    for &Deviation { worst, vertex, time, .. } in &deviations {
        let bound = bound.unwrap_or(f64::MAX);
        ensure!(
            worst <= bound,
            Device,
            "vertex {vertex} of frame {time} decodes {worst} from its source, beyond {bound}"
        );
    }
    let count = frames.len();
    let tail = cuts.after.then(|| std::array::from_fn(|frame| Arc::clone(&frames[count - OVERLAP - 1 + frame])));
    deviations.copy_within(count.., 0);
    frames[..faded.len()].clone_from_slice(&faded);
    frames.truncate(count - if cuts.after { OVERLAP } else { 0 });
    let deviation =
        deviations[..frames.len().max(faded.len())].iter().copied().fold(Deviation::default(), Deviation::merge);
    Ok(Checked { completed: frames, deviation, tail })
}
