//! The error of each frame.

use super::pairing::{Pairing, Samples};
use crate::error::Result;
use crate::metrics::{self, Deviation, Mean};
use crate::scene::{Scene, Source};

/// The error of one vertex property in one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameError {
    /// The source's frame number.
    pub time: f64,
    /// The farthest that a vertex lies from its source.
    pub worst: f64,
    /// The root-mean-square of that distance over the vertices.
    pub rms: f64,
    /// The root-mean-square change of the error vector from the frame before, if that has the same topology.
    pub jitter: Option<f64>,
}

/// The error of one vertex property, frame by frame and in all.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// An index into the source's properties.
    pub property: usize,
    /// Each frame in which it has a sample, or of those only the [breakpoints](Source::breakpoints) and the ends.
    pub frames: Vec<FrameError>,
    /// The worst error, RMS and KG over all of them.
    pub deviation: Deviation,
    /// The root-mean-square jitter over all that have one.
    pub jitter: Option<f64>,
}

/// A series for each vertex property that the two share, as [`Pairing`] matches them. Each frame is read once.
///
/// Fails if a frame's vertex counts differ or a value is not finite.
pub fn series(source: &mut dyn Source, copy: &mut dyn Source) -> Result<Vec<Series>> {
    let pairing = Pairing::new(source, copy)?;
    let mut recorders: Vec<_> = pairing.properties.iter().map(|pair| Recorder::new(source.scene(), pair[0])).collect();
    let schedule = pairing.schedule(source, copy);
    for (step, &frames) in pairing.frames.iter().enumerate() {
        let due = schedule.due(step);
        for (&pair, samples) in due.iter().zip(pairing.read(frames, &due, source, copy)?) {
            samples.iter().for_each(|samples| _ = recorders[pair].push(samples));
        }
    }
    Ok(recorders.into_iter().map(Recorder::finish).collect())
}

/// A [`Series`] in the making.
pub(super) struct Recorder {
    series: Series,
    channels: usize,
    latest: Option<Samples>,
    squared_jitter: Mean,
}

impl Recorder {
    pub fn new(scene: &Scene, property: usize) -> Self {
        let series = Series { property, frames: Vec::new(), deviation: Deviation::default(), jitter: None };
        Self { series, channels: scene.properties[property].channels, latest: None, squared_jitter: Mean::default() }
    }

    /// Adds a frame. Returns the one before it, unless the topology has changed.
    pub fn push(&mut self, now: &Samples) -> Option<Samples> {
        let before = self.latest.replace(now.clone()).filter(|before| now.continues(before));
        let vertices = now.topology().vertices();
        let deviation = now.deviation(self.channels);
        let jitter = before.as_ref().map(|before| metrics::jitter(before.values(), now.values(), self.channels));
        if let Some(jitter) = jitter {
            self.squared_jitter.add(jitter.powi(2) * vertices as f64, vertices);
        }
        self.series.deviation = self.series.deviation.merge(deviation);
        self.series.frames.push(FrameError { time: now.time, worst: deviation.worst, rms: deviation.rms(), jitter });
        before
    }

    pub fn finish(self) -> Series {
        Series { jitter: self.squared_jitter.get().map(f64::sqrt), ..self.series }
    }
}
