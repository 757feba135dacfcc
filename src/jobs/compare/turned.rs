//! One side of a comparison, turned to the other's up axis.

use std::sync::Arc;

use crate::error::Result;
use crate::scene::{Affine, Breakpoints, Frame, Scene, Source, Value};

/// A source whose positions are in world space already, turned as a whole.
pub struct Turned {
    pub source: Box<dyn Source + Send>,
    pub turn: Affine,
}

impl Source for Turned {
    fn scene(&self) -> &Scene {
        self.source.scene()
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.scene().properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let mut samples = self.source.samples(index, properties)?;
        for (sample, &property) in samples.iter_mut().zip(properties) {
            if let (Some(Value::Vertices(vertices)), true) = (sample, self.scene().properties[property].is_positions())
            {
                vertices.values = self.turn.points(&vertices.values);
            }
        }
        Ok(samples)
    }

    fn breakpoints(&self, property: usize) -> Breakpoints {
        self.source.breakpoints(property)
    }

    fn rounds(&self, property: usize) -> bool {
        self.source.rounds(property)
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        let numbers = self.source.unrounded(property)?;
        if !self.scene().properties[property].is_positions() {
            return Some(numbers);
        }
        Some(numbers.as_chunks().0.iter().flat_map(|&point| self.turn.point(point)).collect())
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
