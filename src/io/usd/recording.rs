//! A scene with a series of samples for each property, as a [`Source`]. It holds only each one's latest value.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::binary::{Store, Stored};
use super::column::Samples;
use super::sample::Sample;
use crate::error::{Context, Result, ensure};
use crate::scene::{Frame, Scene, Source, Value};

/// The bytes of one frame's arrays from which on threads share the reading.
const WORTH_THREADS: usize = 1 << 18;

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

    fn find(&self, property: usize, frame: usize) -> Option<Sample> {
        let keys = self.keys.get(property)?;
        let at = match keys.get(frame) {
            _ if keys.is_empty() => 0,
            // Most properties have a key in every frame.
            Some(&key) if key == frame => frame,
            _ => keys.binary_search(&frame).ok()?,
        };
        let sample = self.samples[property].get(at)?;
        Some(match &self.latest[property] {
            Some((latest, value)) if latest.is_same(&sample) => Sample::Value(value.clone()),
            _ => sample,
        })
    }

    /// Reads the arrays of some samples side by side, each once. One that fails is left for [`load`](Self::load).
    fn load_arrays<'a>(&self, samples: impl Iterator<Item = &'a Sample>) -> HashMap<Stored, Value> {
        let array = |sample: &Sample| match sample.without_faces() {
            Sample::Stored(stored) if stored.ty.array => Some(*stored),
            _ => None,
        };
        let mut seen = HashSet::new();
        let arrays = Vec::from_iter(samples.filter_map(array).filter(|&stored| seen.insert(stored)));
        let bytes: usize = arrays.iter().map(|stored| stored.len * stored.ty.width()).sum();
        let load = |stored: Stored| Some((stored, self.store.load(stored).ok()?.value));
        if arrays.len() > 1 && bytes >= WORTH_THREADS {
            arrays.into_par_iter().filter_map(load).collect()
        } else {
            arrays.into_iter().filter_map(load).collect()
        }
    }

    fn load(&mut self, property: usize, sample: Sample, arrays: &HashMap<Stored, Value>) -> Result<Value> {
        let read = &mut |stored: Stored| match arrays.get(&stored) {
            Some(value) => Ok(value.clone()),
            None => Ok(self.store.load(stored)?.value),
        };
        match sample {
            Sample::Value(value) => Ok(value),
            Sample::Stored(single) if !single.ty.array => Ok(self.store.load(single)?.value),
            _ => {
                let value = sample.load_with(read)?;
                self.latest[property] = Some((sample, value.clone()));
                Ok(value)
            }
        }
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
        let found = Vec::from_iter(properties.iter().map(|&property| self.find(property, index)));
        let arrays = self.load_arrays(found.iter().flatten());
        let mut values = Vec::with_capacity(properties.len());
        for (&property, sample) in properties.iter().zip(found) {
            values.push(sample.map(|sample| self.load(property, sample, &arrays)).transpose().or_else(|error| {
                let property = self.scene.describe(property);
                Err(error).at(format_args!("{}: frame {}: {property}", self.name, self.times[index]))
            })?);
        }
        Ok(values)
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
