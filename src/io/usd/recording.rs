//! A scene with a series of samples for each property, as a [`Source`]. It holds only each one's latest value.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::binary::{Store, Stored};
use super::sample::Series;
use crate::error::{Context, Result, ensure};
use crate::scene::{Frame, Scene, Source, Timing, Value};

pub struct Recording {
    /// What messages call the file.
    name: String,
    pub scene: Scene,
    pub series: Vec<Series>,
    pub store: Store,
    pub notes: Vec<String>,
    times: Vec<f64>,
    keys: Vec<Vec<usize>>,
    /// For each property, the sample that was loaded last and its value, which repeats share.
    latest: Vec<Option<(usize, Value)>>,
}

impl Recording {
    /// The time of each sample, but those of constants, is among the `times`.
    pub fn new(name: String, scene: Scene, series: Vec<Series>, times: Vec<f64>, store: Store) -> Self {
        let keys = |(property, series): (usize, &Series)| {
            let keyed = if scene.properties[property].timing == Timing::Constant { &[][..] } else { series };
            let mut next = 0;
            let frame = |&(key, _): &(f64, _)| {
                // Most properties have a key in every frame.
                let frame = if times.get(next) == Some(&key) { next } else { times.partition_point(|&it| it < key) };
                next = frame + 1;
                frame
            };
            keyed.iter().map(frame).collect()
        };
        let keys = series.iter().enumerate().map(keys).collect();
        Self { name, latest: vec![None; series.len()], scene, series, store, notes: Vec::new(), times, keys }
    }

    /// `loaded` has the arrays of this frame so far, which several properties may have.
    fn sample(&mut self, property: usize, frame: usize, loaded: &mut HashMap<Stored, Value>) -> Result<Option<Value>> {
        let Some(keys) = self.keys.get(property) else { return Ok(None) };
        let series = &self.series[property];
        let at = match keys.get(frame) {
            _ if keys.is_empty() => Some(0),
            Some(&key) if key == frame => Some(frame),
            _ => keys.binary_search(&frame).ok(),
        };
        let Some((at, (_, sample))) = at.and_then(|at| Some((at, series.get(at)?))) else { return Ok(None) };
        if let Some(value) = sample.value() {
            return Ok(Some(value.clone()));
        }
        let latest = &mut self.latest[property];
        if let Some((_, value)) = latest.as_ref().filter(|(latest, _)| series[*latest].1.is_same(sample)) {
            return Ok(Some(value.clone()));
        }
        let value = sample.load_with(&mut |stored| match loaded.entry(stored) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(room) => Ok(room.insert(self.store.load(stored)?.value).clone()),
        })?;
        *latest = Some((at, value.clone()));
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
        self.part(index, &vec![true; self.series.len()])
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

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}
