//! One side of a comparison, turned to the other's up axis.

use std::sync::Arc;

use crate::error::Result;
use crate::scene::{Affine, Frame, Scene, Source, Value};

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
        let mut frame = self.source.frame(index)?;
        for (value, property) in frame.values.iter_mut().zip(&self.source.scene().properties) {
            if let (Some(Value::Vertices(vertices)), true) = (value, property.is_positions()) {
                vertices.values = self.turn.points(&vertices.values);
            }
        }
        Ok(frame)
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
