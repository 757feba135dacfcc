//! The frames of a scene from another format, in a scratch file.
//!
//! How an object is written depends on all its frames: whether it ever has faces, or which interpolation fits.

use std::fs::File;

use super::recorder::Recorder;
use super::timeline::{Input, Reader, Timeline};
use crate::error::Result;
use crate::io::usd::binary::{Heap, Store};
use crate::io::usd::column::Samples;
use crate::io::usd::sample::{Sample, are_same};
use crate::io::usd::types::Type;
use crate::scene::{Frame, Kind, Property, Repeats, Scene, Timing, Value};

/// One property's samples, without repeats.
#[derive(Clone, Default)]
struct Changes {
    samples: Samples,
    /// Each frame that changes it, with the number of its new sample unless it has none.
    frames: Vec<(u32, Option<u32>)>,
}

impl Changes {
    fn sample(&self, change: usize) -> Option<Sample> {
        self.samples.get(self.frames.get(change)?.1? as usize)
    }

    fn latest(&self) -> Option<Sample> {
        self.sample(self.frames.len().checked_sub(1)?)
    }

    fn push(&mut self, frame: usize, sample: Option<Sample>) {
        self.frames.push((frame as u32, sample.as_ref().map(|_| self.samples.len() as u32)));
        sample.into_iter().for_each(|sample| self.samples.push(sample));
    }
}

pub struct Spool {
    heap: Heap,
    /// For each property. A constant has none, since the source holds its value anyway.
    recorders: Vec<Option<Recorder>>,
    changes: Vec<Changes>,
    timeline: Timeline,
    /// What the frames' source knows, if it has been asked. Else the timeline follows from their values.
    pub repeats: Option<Vec<Repeats>>,
}

/// A spool that has all its frames.
pub struct Replay {
    store: Store,
    changes: Vec<Changes>,
    frame: Frame,
    /// The properties that the frame has, ascending, each with the number of its changes up to there.
    loaded: Vec<(usize, usize)>,
}

impl Spool {
    pub fn new(scene: &Scene, scratch: File) -> Self {
        let recorder = |property: &Property| {
            let ty = match property.kind {
                Kind::Vertex | Kind::Normal | Kind::Float => "float[]",
                Kind::Double => "double[]",
                Kind::Integer => "int[]",
                Kind::Long => "int64[]",
                Kind::Text => "string[]",
            };
            (property.timing != Timing::Constant).then(|| Recorder::new(Type::of(ty), property.is_positions()))
        };
        Self {
            heap: Heap::scratch(scratch),
            recorders: scene.properties.iter().map(recorder).collect(),
            changes: vec![Changes::default(); scene.properties.len()],
            timeline: Timeline::new(scene),
            repeats: None,
        }
    }

    /// Takes the properties that are `sampled`. Between such frames they move in a line.
    pub fn push(&mut self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        // For each, whether it has its latest sample again, and whether that one's topology.
        let mut likeness = Vec::with_capacity(sampled.len());
        for &property in sampled {
            let record = |value: &Value| match &mut self.recorders[property] {
                Some(recorder) => recorder.record(value, &mut self.heap),
                None => Ok(Sample::Value(value.clone())),
            };
            let sample = frame.values[property].as_ref().map(record).transpose()?;
            let latest = self.changes[property].latest();
            let is_repeat = are_same(&latest, &sample);
            likeness.push([is_repeat, is_repeat || have_one_topology(&latest, &sample)]);
            if !is_repeat {
                self.changes[property].push(self.timeline.times.len(), sample);
            }
        }
        match &self.repeats {
            Some(repeats) => self.timeline.push_known(frame.time, sampled, repeats),
            None => self.timeline.push(frame.time, sampled, |input, _| {
                let [values, topology] = likeness[sampled.partition_point(|&other| other < input.property())];
                if matches!(input, Input::Values(_)) { values } else { topology }
            }),
        }
        Ok(())
    }

    pub fn replay(mut self) -> Result<(Timeline, Replay)> {
        let frame = Frame { time: 0.0, values: vec![None; self.changes.len()] };
        Ok((self.timeline, Replay { store: self.heap.store()?, changes: self.changes, frame, loaded: Vec::new() }))
    }
}

/// Only positions are recorded with their faces. Of any other property, the length is all that counts.
fn have_one_topology(a: &Option<Sample>, b: &Option<Sample>) -> bool {
    let (Some(a), Some(b)) = (a, b) else { return false };
    match (a.faces(), b.faces()) {
        (Some(a), Some(b)) => a.is_same(b),
        _ => a.scalars() == b.scalars(),
    }
}

impl Reader for Replay {
    fn read(&mut self, index: usize, properties: &[usize]) -> Result<&Frame> {
        let changes_of = |property: usize| self.changes[property].frames.partition_point(|it| it.0 as usize <= index);
        let wanted = Vec::from_iter(properties.iter().map(|&property| (property, changes_of(property))));
        let before = std::mem::take(&mut self.loaded);
        for &(property, changes) in wanted.iter().filter(|wanted| before.binary_search(wanted).is_err()) {
            let sample = changes.checked_sub(1).and_then(|change| self.changes[property].sample(change));
            self.frame.values[property] = sample.map(|sample| sample.load(&self.store)).transpose()?;
        }
        for (property, _) in before.into_iter().filter(|(property, _)| properties.binary_search(property).is_err()) {
            self.frame.values[property] = None;
        }
        self.loaded = wanted;
        Ok(&self.frame)
    }
}
