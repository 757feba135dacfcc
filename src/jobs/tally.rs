//! Counting the frames of a clip as they pass, for its report.

use std::sync::Arc;

use crate::scene::{Frame, Scene, Topology};

/// What the frames so far add up to.
#[derive(Default)]
pub struct Tally {
    pub frames: usize,
    pub vertices: u64,
    pub samples: u64,
    /// For each property.
    pub sampled: Vec<bool>,
    /// The latest topology of each property that holds positions.
    topologies: Vec<Option<Arc<Topology>>>,
    first_change: Option<f64>,
    first_empty: Option<f64>,
}

impl Tally {
    pub fn add(&mut self, frame: &Frame, scene: &Scene) {
        let count = vertex_count(frame, scene) as u64;
        self.sampled.resize(frame.values.len(), false);
        self.sampled.iter_mut().zip(&frame.values).for_each(|(sampled, value)| *sampled |= value.is_some());
        (self.frames, self.vertices, self.samples) = (self.frames + 1, self.vertices.max(count), self.samples + count);
        // An attribute that starts late has no elements at first, which is no change of the mesh.
        let mut is_sampled = false;
        self.topologies.resize(frame.values.len(), None);
        for property in (0..frame.values.len()).filter(|&property| scene.properties[property].is_positions()) {
            let Some(sample) = frame.vertices(property) else { continue };
            is_sampled = true;
            let before = self.topologies[property].replace(Arc::clone(&sample.topology));
            if before.is_some_and(|before| before != sample.topology) {
                self.first_change.get_or_insert(frame.time);
            }
        }
        let is_empty = is_sampled && count == 0;
        self.first_empty = self.first_empty.or(is_empty.then_some(frame.time));
    }

    /// Of changing faces and empty frames. Either may be meant, as in a fluid, or be what a failed export left.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let change = self.first_change.map(|time| format!("the topology changes, first at frame {time}"));
        change
            .into_iter()
            .chain(self.first_empty.map(|time| format!("some frames have no vertices, the first being {time}")))
    }
}

pub fn vertex_count(frame: &Frame, scene: &Scene) -> usize {
    (0..frame.values.len())
        .filter(|&property| scene.properties[property].is_positions())
        .filter_map(|property| frame.vertices(property))
        .map(|sample| sample.topology.vertices())
        .sum()
}
