//! Some frames of a source.

use std::ops::Range;
use std::sync::Arc;

use super::keys_of;
use crate::error::{Result, ensure};
use crate::scene::{Filler, Frame, Repeats, Scene, Source, Value};

/// A range of frames. A property with keys beyond an end gets a sample at that end, so it plays as it did.
pub struct Excerpt<'a> {
    source: &'a mut dyn Source,
    range: Range<usize>,
    /// For each property, unless the range is whole and they are the source's.
    keys: Option<Vec<Vec<usize>>>,
    filler: Filler,
}

impl<'a> Excerpt<'a> {
    /// The frames at these indices, of which there must be one.
    pub fn new(source: &'a mut dyn Source, range: Range<usize>) -> Self {
        let keys = (0..source.scene().properties.len()).map(|property| {
            let keys = keys_of(source, property);
            let mut keys: Vec<_> =
                keys.iter().map(|&key| key.clamp(range.start, range.end - 1) - range.start).collect();
            keys.dedup();
            keys
        });
        let is_whole = range == (0..source.times().len());
        Self { keys: (!is_whole).then(|| keys.collect()), filler: Filler::new(source.scene()), source, range }
    }
}

impl Source for Excerpt<'_> {
    fn scene(&self) -> &Scene {
        self.source.scene()
    }

    fn times(&self) -> &[f64] {
        &self.source.times()[self.range.clone()]
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.scene().properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        ensure!(index < self.range.len(), BadArgument, "there is no frame at index {index}");
        if index > 0 && index + 1 < self.range.len() {
            return self.source.samples(self.range.start + index, properties);
        }
        let is_due = |&property: &usize| {
            let keys = self.keys(property);
            // An alias has no samples, at the ends either.
            self.scene().properties[property].alias.is_none() && (keys.is_empty() || keys.binary_search(&index).is_ok())
        };
        let due = Vec::from_iter(properties.iter().copied().filter(is_due));
        self.filler.interpolate(self.source, self.range.start + index, &due)?;
        Ok(properties.iter().map(|&property| self.filler.frame.values[property].take()).collect())
    }

    fn keys(&self, property: usize) -> &[usize] {
        self.keys.as_ref().map_or_else(|| keys_of(&*self.source, property), |keys| &keys[property])
    }

    fn repeats(&self, property: usize) -> Repeats {
        self.source.repeats(property)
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
