//! The bound rests here: no segment is written until what it decodes to has been measured against its source.
//!
//! A job checks its segment alone. The writer, which has both sides of a cut, then checks their cross-fade.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::Segment;
use crate::coding::blend::{Tail, cross_fade};
use crate::coding::samples::Samples;
use crate::error::{Result, ensure};
use crate::format::cuts::{Cuts, OVERLAP};
use crate::metrics::Deviation;

pub enum Checked {
    Whole(Box<Measured>),
    /// Only some vertices were decoded. The bound leaves room for any cross-fade.
    Sampled(Deviation),
}

/// A segment of which every sample has been measured.
pub struct Measured {
    channels: usize,
    cuts: Cuts,
    bound: f64,
    /// For each frame. A run that was measured as one has its total in its first.
    deviations: Vec<Deviation>,
    /// For each frame. Those beside a cut are there, and all if normals wait for them.
    decoded: Vec<Option<Arc<[f32]>>>,
    /// The source of the frames that it shares with the segment before, with their numbers.
    shared: Vec<(Arc<[f32]>, f64)>,
}

/// A segment beside the one before it.
#[derive(Default)]
pub struct Joined {
    /// Its own samples, without the cross-fades, if normals wait for them.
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

fn hold_to(bound: f64, deviations: &[Deviation]) -> Result<()> {
    for &Deviation { worst, time, .. } in deviations {
        ensure!(worst <= bound, Device, "a vertex of frame {time} decodes {worst} from its source, beyond {bound}");
    }
    Ok(())
}

impl Checked {
    /// Measures the `decoded` frames. The others are `measured` already, as one run from a frame on.
    pub fn new(segment: &Segment, decoded: Vec<Samples>, measured: Option<(usize, Deviation)>) -> Result<Self> {
        let Segment { source, times, cuts, .. } = *segment;
        let channels = source.shape.channels;
        let mut frames = vec![None; source.shape.frames];
        for samples in decoded {
            samples.range.zip(samples.frames).for_each(|(frame, values)| frames[frame] = Some(values));
        }
        let measure = |(frame, values): (usize, &Option<Arc<[f32]>>)| match values {
            Some(values) => Deviation::of_errors(&source.values[frame], values, channels, times[frame]),
            None => Deviation::default(),
        };
        let mut deviations: Vec<_> = frames.par_iter().enumerate().map(measure).collect();
        if let Some((frame, deviation)) = measured {
            deviations[frame] = deviations[frame].merge(deviation);
        }
        let bound = if segment.is_bounded { segment.tolerance } else { f64::MAX };
        hold_to(bound, &deviations)?;

        let count = frames.len();
        let is_beside_cut =
            |frame: usize| (cuts.before && frame <= OVERLAP) || (cuts.after && frame + OVERLAP + 1 >= count);
        for (frame, values) in frames.iter_mut().enumerate() {
            values.take_if(|_| !segment.keeps_decoded && !is_beside_cut(frame));
        }
        let shared =
            source.values.iter().cloned().zip(times.iter().copied()).take(if cuts.before { OVERLAP } else { 0 });
        Ok(Self::Whole(Box::new(Measured {
            channels,
            cuts,
            bound,
            deviations,
            decoded: frames,
            shared: shared.collect(),
        })))
    }

    pub fn sampled(segment: &Segment, deviation: Deviation) -> Result<Self> {
        hold_to(segment.tolerance, &[deviation]).map(|()| Self::Sampled(deviation))
    }

    /// Checks the cross-fade with the `tail` of the segment before.
    pub fn join(self, tail: Option<&Tail>) -> Result<Joined> {
        let Measured { channels, cuts, bound, mut deviations, decoded, shared } = match self {
            Self::Sampled(deviation) => return Ok(Joined { deviation, worst: deviation.worst, ..Joined::default() }),
            Self::Whole(measured) => *measured,
        };
        let head: Vec<_> = decoded.iter().take(OVERLAP + 1).flatten().cloned().collect();
        let fade = |tail| {
            let measure = |(frame, (source, time)): (usize, &(Arc<[f32]>, f64))| {
                Deviation::of_errors(source, &cross_fade(tail, &head, channels, frame), channels, *time)
            };
            shared.iter().enumerate().map(measure).collect()
        };
        let faded: Vec<Deviation> = tail.map_or(Vec::new(), fade);
        hold_to(bound, &faded)?;
        let worst = deviations.iter().chain(&faded).fold(0.0, |worst, it| it.worst.max(worst));
        deviations[..faded.len()].copy_from_slice(&faded);

        // A cross-fade completes the last sample of the segment before, and leaves this one's last to the next.
        let count = decoded.len();
        let own = usize::from(cuts.before)..count - usize::from(cuts.after);
        let start = if faded.is_empty() { own.start } else { 0 };
        let end = (own.end - usize::from(cuts.after)).max(faded.len());
        let total =
            |frames: Range<usize>| deviations[frames].iter().copied().fold(Deviation::default(), Deviation::merge);
        let from_end = |back: usize| decoded[count.saturating_sub(back)].clone().expect("frames beside a cut are kept");
        Ok(Joined {
            own: decoded[own.clone()].iter().cloned().collect::<Option<_>>().unwrap_or_default(),
            deviation: total(start..end),
            awaiting: total(end..own.end),
            tail: cuts.after.then(|| [3, 2, 1].map(from_end)),
            worst,
        })
    }
}
