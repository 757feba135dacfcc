//! What every choice about a run of frames is made from.

use std::ops::Range;

use super::precision::Precision;
use super::reference::Reference;
use crate::backend::View;
use crate::backend::cpu::Frames;
use crate::encode::options::Settings;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub frames: Frames<'a>,
    /// The place of the first among the frames that the back end has loaded.
    pub first: usize,
    pub precision: Precision,
    pub reference: &'a Reference,
    pub settings: &'a Settings,
    /// The diagonal of the box around all the frames, and at least the tolerance.
    pub size: f64,
}

impl Scope<'_> {
    /// Some of the frames.
    pub fn part(self, frames: Range<usize>) -> Self {
        Self { first: self.first + frames.start, frames: self.frames.part(frames), ..self }
    }

    /// The frames in grid units.
    pub fn view(&self) -> View {
        View { frames: self.first..self.first + self.frames.shape.frames, scale: self.precision.scale() }
    }

    /// The frames in units of their size.
    pub fn normalised_view(&self) -> View {
        View { scale: (1.0 / self.size) as f32, ..self.view() }
    }

    /// The step of the pose's lattice, in grid units.
    pub fn lattice(&self) -> f64 {
        self.reference.lattice * f64::from(self.precision.scale())
    }

    /// Whether a job may have so many rows of these frames.
    pub fn has_room_for(&self, rows: usize) -> bool {
        rows <= self.frames.shape.vertices || rows * self.frames.shape.pitch() <= self.settings.job_values
    }
}
