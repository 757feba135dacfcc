//! The bound rests here: every decoded sample is measured against its source before its segment is written.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::coding::blend::{Tail, cross_fade};
use crate::coding::samples::Samples;
use crate::error::{Result, ensure};
use crate::format::cuts::{Cuts, OVERLAP};
use crate::metrics::Deviation;

pub struct Checked {
    /// Its own samples, without the cross-fades.
    pub own: Vec<Arc<[f32]>>,
    /// The error of the samples that it completes, as a decoder gets them.
    pub deviation: Deviation,
    /// That of a last sample which awaits a cross-fade, should none come.
    pub awaiting: Deviation,
    /// The worst in any of its frames, which a cross-fade at a joint may take up.
    pub worst: f64,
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
    let Samples { frames, channels, .. } = decoded;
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
    let (count, worst) = (frames.len(), deviations.iter().fold(0.0, |worst, it| it.worst.max(worst)));
    let own = usize::from(cuts.before)..count - usize::from(cuts.after);
    let start = if faded.is_empty() { own.start } else { 0 };
    let end = (own.end - usize::from(cuts.after)).max(faded.len());
    deviations.copy_within(count.., 0);
    let total = |frames: Range<usize>| deviations[frames].iter().copied().fold(Deviation::default(), Deviation::merge);
    let tail = cuts.after.then(|| [3, 2, 1].map(|back| Arc::clone(&frames[count.saturating_sub(back)])));
    Ok(Checked { deviation: total(start..end), awaiting: total(end..own.end), own: frames[own].into(), worst, tail })
}
