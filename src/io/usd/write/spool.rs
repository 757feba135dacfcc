//! The frames of a scene from another format, in a scratch file.
//!
//! How an object is written depends on all its frames: whether it ever has faces, or which interpolation fits.

use std::fs::File;

use super::recorder::Recorder;
use crate::error::Result;
use crate::io::exchange::Frames;
use crate::io::usd::binary::{Heap, Store};
use crate::io::usd::column::Samples;
use crate::io::usd::sample::{Sample, are_same};
use crate::io::usd::types::Type;
use crate::scene::{Frame, Kind, Property, Scene, Timing, Value};

/// One property's samples.
#[derive(Clone, Default)]
struct Runs {
    samples: Samples,
    /// The first and the last of the frames in a row that give it the same sample, and whether they give it any.
    frames: Vec<([u32; 2], bool)>,
}

impl Runs {
    fn push(&mut self, frame: u32, sample: Option<Sample>) {
        let latest = self.samples.get(self.samples.len().wrapping_sub(1));
        match self.frames.last_mut() {
            Some(([_, last], has_sample)) if are_same(&latest.filter(|_| *has_sample), &sample) => *last = frame,
            _ => {
                self.frames.push(([frame; 2], sample.is_some()));
                sample.into_iter().for_each(|sample| self.samples.push(sample));
            }
        }
    }

    /// The first frame of each run, with its sample.
    fn starts(&self) -> impl Iterator<Item = (usize, Option<Sample>)> {
        let mut samples = self.samples.iter();
        self.frames
            .iter()
            .map(move |&([first, _], has_sample)| (first as usize, if has_sample { samples.next() } else { None }))
    }
}

pub struct Spool {
    heap: Heap,
    /// For each property. A constant has none, since the source holds its value anyway.
    recorders: Vec<Option<Recorder>>,
    runs: Vec<Runs>,
    frames: u32,
}

/// A spool that has all its frames.
pub struct Replay {
    store: Store,
    runs: Vec<Runs>,
    pub times: Vec<f64>,
    /// It has no values between the passes.
    frame: Frame,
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
        let recorders = Vec::from_iter(scene.properties.iter().map(recorder));
        Self { heap: Heap::scratch(scratch), runs: vec![Runs::default(); recorders.len()], recorders, frames: 0 }
    }

    /// Takes the properties that are `sampled`. Between such frames they move in a line.
    pub fn push(&mut self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        for &property in sampled {
            let record = |value: &Value| match &mut self.recorders[property] {
                Some(recorder) => recorder.record(value, &mut self.heap),
                None => Ok(Sample::Value(value.clone())),
            };
            let sample = frame.values[property].as_ref().map(record).transpose()?;
            self.runs[property].push(self.frames, sample);
        }
        self.frames += 1;
        Ok(())
    }

    pub fn replay(mut self, times: Vec<f64>) -> Result<Replay> {
        let frame = Frame { time: 0.0, values: vec![None; self.runs.len()] };
        Ok(Replay { store: self.heap.store()?, runs: self.runs, times, frame })
    }
}

impl Replay {
    pub fn changes(&self, property: usize) -> bool {
        self.runs[property].frames.len() > 1
    }

    /// Visits the first frame, and both ends of each run of these properties, until `visit` returns true.
    ///
    /// It is given the frame's index too. Returns whether it stopped.
    pub fn each(&mut self, properties: &[usize], mut visit: impl FnMut(usize, &Frame) -> Result<bool>) -> Result<bool> {
        let ends = properties.iter().flat_map(|&it| &self.runs[it].frames).flat_map(|(frames, _)| *frames);
        let mut visited = Vec::from_iter(ends.map(|frame| frame as usize).chain([0]));
        visited.sort();
        visited.dedup();
        let mut starts = Vec::from_iter(properties.iter().map(|&it| (it, self.runs[it].starts().peekable())));
        let mut has_stopped = false;
        for index in visited {
            for (property, starts) in &mut starts {
                if let Some((_, sample)) = starts.next_if(|(first, _)| *first == index) {
                    self.frame.values[*property] = sample.map(|sample| sample.load(&self.store)).transpose()?;
                }
            }
            self.frame.time = self.times[index];
            has_stopped = visit(index, &self.frame)?;
            if has_stopped {
                break;
            }
        }
        properties.iter().for_each(|&property| self.frame.values[property] = None);
        Ok(has_stopped)
    }
}

impl Frames for Replay {
    fn any(&mut self, properties: &[usize], test: &mut dyn FnMut(&Frame) -> bool) -> Result<bool> {
        self.each(properties, |_, frame| Ok(test(frame)))
    }
}
