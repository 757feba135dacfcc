//! Counting the frames of a clip as they pass, for its report.

use std::sync::Arc;

use crate::scene::{Frame, Scene, Timing, Topology};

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
    /// The vertices of the constant positions, which every frame has; `None` if there are no such positions.
    constant_vertices: Option<u64>,
    first_change: Option<f64>,
    first_empty: Option<f64>,
}

impl Tally {
    pub fn new(scene: &Scene) -> Self {
        let count = scene.properties.len();
        Self { sampled: vec![false; count], topologies: vec![None; count], ..Self::default() }
    }

    /// `sampled` is as a [`Sweep`](crate::scene::Sweep) lists them.
    pub fn add(&mut self, scene: &Scene, frame: &Frame, sampled: &[usize]) {
        let mut vertices = self.constant_vertices;
        for &property in sampled {
            self.sampled[property] |= frame.values[property].is_some();
            // An attribute that starts late has no elements at first, which is no change of the mesh.
            let declared = &scene.properties[property];
            let Some(sample) = frame.vertices(property).filter(|_| declared.is_positions()) else { continue };
            let own = sample.topology.vertices() as u64;
            *vertices.get_or_insert(0) += own;
            if declared.timing == Timing::Constant {
                *self.constant_vertices.get_or_insert(0) += own;
            }
            let before = self.topologies[property].replace(Arc::clone(&sample.topology));
            if before.is_some_and(|before| before != sample.topology) {
                self.first_change.get_or_insert(frame.time);
            }
        }
        if vertices == Some(0) {
            self.first_empty.get_or_insert(frame.time);
        }
        self.frames += 1;
        self.vertices = self.vertices.max(vertices.unwrap_or(0));
        self.samples += vertices.unwrap_or(0);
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
