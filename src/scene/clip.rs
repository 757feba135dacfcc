//! An animation held in memory.

use super::{Frame, Scene, Source, Value};
use crate::error::{ErrorKind, Result, ensure};

/// A [`Source`] over frames that are already in memory.
#[derive(Clone, Debug)]
pub struct Clip {
    scene: Scene,
    times: Vec<f64>,
    frames: Vec<Frame>,
    keys: Vec<Vec<usize>>,
}

impl Clip {
    /// A clip of these frames, which should be in order.
    pub fn new(scene: Scene, frames: Vec<Frame>) -> Self {
        let is_key = |frame: &Frame, property: usize| frame.values.get(property).is_some_and(Option::is_some);
        let keys = |property: usize| (0..frames.len()).filter(|&index| is_key(&frames[index], property)).collect();
        let keys = (0..scene.properties.len()).map(keys).collect();
        Self { scene, times: frames.iter().map(|frame| frame.time).collect(), frames, keys }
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

    fn at(&self, index: usize) -> Result<&Frame> {
        let missing = || ErrorKind::BadArgument.because(format_args!("there is no frame at index {index}"));
        self.frames.get(index).ok_or_else(missing)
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
        self.at(index).cloned()
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let values = &self.at(index)?.values;
        let count = self.scene.properties.len();
        ensure!(values.len() == count, BadArgument, "{} values for {count} properties", values.len());
        Ok(properties.iter().map(|&property| values[property].clone()).collect())
    }

    fn keys(&self, property: usize) -> &[usize] {
        &self.keys[property]
    }
}
