//! An animation held in memory.

use super::{Frame, Scene, Source};
use crate::error::{ErrorKind, Result};

/// A [`Source`] over frames that are already in memory.
#[derive(Clone, Debug)]
pub struct Clip {
    scene: Scene,
    times: Vec<f64>,
    frames: Vec<Frame>,
}

impl Clip {
    /// A clip of these frames, which should be in order.
    pub fn new(scene: Scene, frames: Vec<Frame>) -> Self {
        Self { scene, times: frames.iter().map(|frame| frame.time).collect(), frames }
    }

    /// Reads a whole source.
    pub fn read(source: &mut dyn Source) -> Result<Self> {
        let frames = (0..source.times().len()).map(|index| source.frame(index)).collect::<Result<_>>()?;
        Ok(Self::new(source.scene().clone(), frames))
    }

    /// All frames.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }
}

impl Source for Clip {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        let missing = || ErrorKind::BadArgument.because(format_args!("there is no frame at index {index}"));
        self.frames.get(index).cloned().ok_or_else(missing)
    }
}
