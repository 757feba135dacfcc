//! Which way is up. USD says, Alembic's readers take it to be y, and the other formats leave it to the program.

use std::sync::Arc;

use super::alembic;
use crate::error::Result;
use crate::scene::{Affine, Frame, Scene, Source, Value};

/// The axis that points up in every Alembic archive.
pub const ALEMBIC_UP: u8 = 1;

/// The axis that points up in a scene, if it or its format says.
pub fn up_axis(scene: &Scene) -> Option<u8> {
    scene.up_axis.or((scene.origin == alembic::ORIGIN).then_some(ALEMBIC_UP))
}

/// The quarter turn that takes one axis to another, if they differ. It only swaps coordinates and signs.
pub fn quarter_turn(from: u8, to: u8) -> Option<Affine> {
    let (from, to) = (usize::from(from), usize::from(to));
    let mut map = Affine::IDENTITY;
    map.0[from] = Affine::IDENTITY.0[to];
    map.0[to] = [0.0; 3];
    map.0[to][from] = -1.0;
    (from != to).then_some(map)
}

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
