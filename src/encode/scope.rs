//! What every choice about a run of frames is made from.

use std::ops::Range;

use super::options::Settings;
use super::precision::Precision;
use super::reference::Reference;
use crate::backend::cpu::Frames;
use crate::coding::samples::Shape;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub frames: Frames<'a>,
    pub precision: Precision,
    pub reference: &'a Reference,
    pub settings: &'a Settings,
    /// The diagonal of the box around all the frames, and at least the tolerance.
    pub size: f64,
}

impl Scope<'_> {
    /// Some of the frames.
    pub fn part(self, frames: Range<usize>) -> Self {
        let shape = Shape { frames: frames.len(), ..self.frames.shape };
        Self { frames: Frames::new(&self.frames.values[frames], shape), ..self }
    }

    /// The step of the pose's lattice, in grid units.
    pub fn lattice(&self) -> f64 {
        self.reference.lattice * f64::from(self.precision.scale())
    }
}
