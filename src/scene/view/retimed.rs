//! A source with more frames.

use std::ops::DerefMut;
use std::sync::Arc;

use super::keys_of;
use crate::error::{Result, ensure};
use crate::scene::{Frame, Repeats, Scene, Source, Timing, Value, find_frame};

/// Adds frames in which only constants have a value, so that [`filled`](crate::scene::filled) can stop there.
pub struct Retimed<S = Box<dyn Source + Send>> {
    source: S,
    times: Vec<f64>,
    /// For each property, unless no frame is added and they are the source's.
    keys: Option<Vec<Vec<usize>>>,
}

impl<S: DerefMut<Target: Source>> Retimed<S> {
    /// Takes those of the `extra` times that lie between two of the source's, if it has keys to interpolate.
    pub fn new(source: S, extra: impl IntoIterator<Item = f64>) -> Self {
        let (own, properties) = (source.times(), &source.scene().properties);
        let has_keys = properties.iter().any(|property| property.timing == Timing::Keys);
        let is_new = |&time: &f64| {
            has_keys
                && (1..own.len()).contains(&own.partition_point(|&it| it < time))
                && find_frame(own, time).is_none()
        };
        let mut times: Vec<f64> = extra.into_iter().filter(is_new).chain(own.iter().copied()).collect();
        times.sort_by(f64::total_cmp);
        times.dedup();
        let moved = |&key: &usize| times.partition_point(|&time| time < own[key]);
        let keys = (0..properties.len()).map(|property| keys_of(&*source, property).iter().map(moved).collect());
        Self { keys: (times.len() > own.len()).then(|| keys.collect()), source, times }
    }
}

impl<S: DerefMut<Target: Source>> Source for Retimed<S> {
    fn scene(&self) -> &Scene {
        self.source.scene()
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.scene().properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        ensure!(index < self.times.len(), BadArgument, "there is no frame at index {index}");
        let time = self.times[index];
        let before = self.source.times().partition_point(|&other| other <= time) - 1;
        if self.source.times()[before] == time {
            return self.source.samples(before, properties);
        }
        let is_constant = |&property: &usize| self.source.scene().properties[property].timing == Timing::Constant;
        let constants = Vec::from_iter(properties.iter().copied().filter(is_constant));
        let mut samples = self.source.samples(before, &constants)?;
        Ok(properties.iter().map(|property| samples[constants.binary_search(property).ok()?].take()).collect())
    }

    fn keys(&self, property: usize) -> &[usize] {
        self.keys.as_ref().map_or_else(|| keys_of(&*self.source, property), |keys| &keys[property])
    }

    fn repeats(&self, property: usize) -> Repeats {
        let is_absent_between = self.keys.is_some() && self.scene().properties[property].timing == Timing::Frames;
        if is_absent_between { Repeats::default() } else { self.source.repeats(property) }
    }

    fn rounds(&self, property: usize) -> bool {
        self.source.rounds(property)
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        self.source.unrounded(property)
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
