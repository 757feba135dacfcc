//! A scene with a series of samples for each property, as a [`Source`]. It holds only each one's latest value.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::binary::{Store, Stored};
use super::column::Samples;
use super::sample::{Sample, Series};
use crate::error::{Context, Result, ensure};
use crate::scene::{Frame, Scene, Source, Value};

pub struct Recording {
    /// What messages call the file.
    name: String,
    pub scene: Scene,
    /// For each property.
    pub samples: Vec<Samples>,
    pub store: Store,
    pub notes: Vec<String>,
    times: Vec<f64>,
    /// The frame of each sample; none for a constant.
    keys: Vec<Arc<[usize]>>,
    /// For each property, the sample that was loaded last and its value, which repeats share.
    latest: Vec<Option<(Sample, Value)>>,
}

impl Recording {
    pub fn new(
        name: String,
        scene: Scene,
        times: Vec<f64>,
        keys: Vec<Arc<[usize]>>,
        samples: Vec<Samples>,
        store: Store,
    ) -> Self {
        Self { name, latest: vec![None; samples.len()], scene, samples, store, notes: Vec::new(), times, keys }
    }

    /// A property's samples with their times. A constant's is that of the first frame.
    pub fn series(&self, property: usize) -> Series {
        let frames = self.keys[property].iter().copied().chain([0]);
        frames.map(|frame| self.times[frame]).zip(self.samples[property].iter()).collect()
    }

    /// `loaded` has the arrays of this frame so far, which several properties may have.
    fn sample(&mut self, property: usize, frame: usize, loaded: &mut HashMap<Stored, Value>) -> Result<Option<Value>> {
        let Some(keys) = self.keys.get(property) else { return Ok(None) };
        let at = match keys.get(frame) {
            _ if keys.is_empty() => Some(0),
            Some(&key) if key == frame => Some(frame),
            _ => keys.binary_search(&frame).ok(),
        };
        let sample = match at.and_then(|at| self.samples[property].get(at)) {
            Some(Sample::Value(value)) => return Ok(Some(value)),
            Some(Sample::Stored(stored)) if !stored.ty.array => return Ok(Some(self.store.load(stored)?.value)),
            Some(sample) => sample,
            None => return Ok(None),
        };
        let latest = &mut self.latest[property];
        if let Some((_, value)) = latest.as_ref().filter(|(latest, _)| latest.is_same(&sample)) {
            return Ok(Some(value.clone()));
        }
        let value = sample.load_with(&mut |stored| match loaded.entry(stored) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(room) => Ok(room.insert(self.store.load(stored)?.value).clone()),
        })?;
        *latest = Some((sample, value.clone()));
        Ok(Some(value))
    }
}

impl Source for Recording {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.samples.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        ensure!(index < self.times.len(), BadArgument, "there is no frame at index {index}");
        let mut loaded = HashMap::new();
        let mut samples = Vec::with_capacity(properties.len());
        for &property in properties {
            samples.push(self.sample(property, index, &mut loaded).or_else(|error| {
                let property = self.scene.describe(property);
                Err(error).at(format_args!("{}: frame {}: {property}", self.name, self.times[index]))
            })?);
        }
        Ok(samples)
    }

    fn keys(&self, property: usize) -> &[usize] {
        &self.keys[property]
    }

    fn held_bytes(&self) -> u64 {
        let latest = self.latest.iter().flatten().map(|(_, value)| value.bytes().len());
        self.samples.iter().map(Samples::bytes).chain(latest).sum::<usize>() as u64
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}
