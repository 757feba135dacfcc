//! The frames of a scene from another format, in a scratch file.
//!
//! How an object is written depends on all its frames: whether it ever has faces, or which interpolation fits.

use std::fs::File;

use super::recorder::Recorder;
use crate::error::Result;
use crate::io::exchange::Frames;
use crate::io::usd::binary::{Heap, Store};
use crate::io::usd::sample::{Sample, are_same};
use crate::io::usd::types::Type;
use crate::scene::{Frame, Kind, Property, Scene, Timing, Value};

/// The first and the last of the frames in a row that give a property the same sample, or none.
#[derive(Clone)]
struct Run {
    frames: [usize; 2],
    sample: Option<Sample>,
}

pub struct Spool {
    heap: Heap,
    /// For each property. A constant has none, since the source holds its value anyway.
    recorders: Vec<Option<Recorder>>,
    runs: Vec<Vec<Run>>,
    frames: usize,
}

/// A spool that has all its frames.
pub struct Replay {
    store: Store,
    runs: Vec<Vec<Run>>,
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
        Self { heap: Heap::scratch(scratch), runs: vec![Vec::new(); recorders.len()], recorders, frames: 0 }
    }

    /// Takes the properties that are `sampled`. Between such frames they move in a line.
    pub fn push(&mut self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        for &property in sampled {
            let record = |value: &Value| match &mut self.recorders[property] {
                Some(recorder) => recorder.record(value, &mut self.heap),
                None => Ok(Sample::Value(value.clone())),
            };
            let sample = frame.values[property].as_ref().map(record).transpose()?;
            let runs = &mut self.runs[property];
            match runs.last_mut() {
                Some(run) if are_same(&run.sample, &sample) => run.frames[1] = self.frames,
                _ => runs.push(Run { frames: [self.frames; 2], sample }),
            }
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
        self.runs[property].len() > 1
    }

    /// Visits the first frame, and both ends of each run of these properties, until `visit` returns true.
    ///
    /// It is given the frame's index too. Returns whether it stopped.
    pub fn each(&mut self, properties: &[usize], mut visit: impl FnMut(usize, &Frame) -> Result<bool>) -> Result<bool> {
        let runs = || properties.iter().flat_map(|&it| self.runs[it].iter().map(move |run| (it, run)));
        let mut visited = Vec::from_iter(runs().flat_map(|(_, run)| run.frames).chain([0]));
        visited.sort();
        visited.dedup();
        let mut starts = Vec::from_iter(runs());
        starts.sort_by_key(|(_, run)| run.frames[0]);
        let mut starts = starts.into_iter().peekable();
        let mut has_stopped = false;
        for index in visited {
            while let Some((property, run)) = starts.next_if(|(_, run)| run.frames[0] == index) {
                self.frame.values[property] = run.sample.as_ref().map(|sample| sample.load(&self.store)).transpose()?;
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
