//! Reading a source from frame to frame, in time that follows its samples.

use super::{Frame, Property, Schedule, Source, Timing};
use crate::error::Result;

/// Reads frames into one [`Frame`] that it keeps, and touches only the properties that have a sample.
///
/// Where each object has key times of its own, a clip has as many frames as keys, and each frame has few samples.
/// Reading every frame whole would then take time in the square of the objects.
pub struct Sweep {
    /// The frame read last, with all its samples and the constants.
    pub frame: Frame,
    /// The properties that have a sample in it, ascending. Constants are listed only after the first read.
    pub sampled: Vec<usize>,
    schedule: Schedule,
    /// Until the first read.
    unread_constants: Vec<usize>,
}

impl Sweep {
    /// Reads nothing yet.
    pub fn new(source: &dyn Source) -> Self {
        Self::of(source, 0..source.scene().properties.len())
    }

    /// The same for only some properties.
    pub fn of(source: &dyn Source, properties: impl IntoIterator<Item = usize>) -> Self {
        let mut schedule = Schedule::new(source.times().len());
        let mut unread_constants = Vec::new();
        for property in properties {
            let Property { timing, alias, .. } = &source.scene().properties[property];
            match timing {
                _ if alias.is_some() => {}
                Timing::Constant => unread_constants.push(property),
                Timing::Frames => schedule.add(property, None),
                // A source that does not list a property's keys is asked for it in every frame.
                Timing::Keys => schedule.add(property, Some(source.keys(property)).filter(|keys| !keys.is_empty())),
            }
        }
        Self { frame: Frame::empty(0.0, source.scene()), sampled: Vec::new(), schedule, unread_constants }
    }

    /// Reads the frame at an index, of the source that it was made for. Frames may come in any order.
    pub fn read(&mut self, source: &mut dyn Source, index: usize) -> Result<()> {
        for property in self.sampled.drain(..) {
            if source.scene().properties[property].timing != Timing::Constant {
                self.frame.values[property] = None;
            }
        }
        let mut due = self.schedule.due(index);
        if !self.unread_constants.is_empty() {
            due.extend(&self.unread_constants);
            due.sort();
        }
        self.frame.set(&due, source.samples(index, &due)?);
        self.frame.time = source.times()[index];
        self.unread_constants = Vec::new();
        due.retain(|&property| self.frame.values[property].is_some());
        self.sampled = due;
        Ok(())
    }
}
