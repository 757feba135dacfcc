//! Finds the properties that repeat another: a solver's last positions beside the positions, or copies of one mesh.

use std::collections::BTreeMap;

use crate::format::index::Index;
use crate::scene::{Frame, Kind, Property, Scene, Timing};

pub struct Copies {
    /// For each object, its vertex properties with the positions first. An attribute may copy one before it.
    owned: Vec<Vec<usize>>,
    twins: BTreeMap<usize, usize>,
}

impl Copies {
    /// `twins` are the properties that may copy one of another object, each with that one.
    pub fn new(scene: &Scene, twins: BTreeMap<usize, usize>) -> Self {
        let mut owned: Vec<Vec<usize>> = scene.positions().into_iter().map(Vec::from_iter).collect();
        for (index, property) in scene.properties.iter().enumerate() {
            owned[property.object].extend((property.kind == Kind::Vertex && !property.is_positions()).then_some(index));
        }
        Self { owned, twins }
    }

    /// The property of another object that one may copy.
    pub fn twin(&self, property: usize) -> Option<usize> {
        self.twins.get(&property).copied()
    }

    /// Sorts a frame's vertex properties so that each comes after those that it may copy.
    pub fn sort(&self, scene: &Scene, properties: &mut [usize]) {
        properties.sort_by_key(|it| (!scene.properties[*it].is_positions(), self.twins.contains_key(it)));
    }

    /// One that the property has equalled from its first sample to this frame's, and that is as precise.
    ///
    /// The tracks of those that come before it in this frame, and its own, have the frame.
    pub fn original_of(&self, index: &Index, property: usize, frame: &Frame) -> Option<usize> {
        let Index { scene, tracks, .. } = index;
        let ours = frame.values[property].as_ref()?;
        let (declared, track) = (&scene.properties[property], &tracks[property]);
        if track.copies.last().map_or(0, |run| run.end()) + 1 < track.frames.len() {
            return None;
        }
        let shape = |property: &Property| (property.channels, property.timing == Timing::Constant);
        let serves = |&other: &usize| {
            tracks[other].frames.last() == track.frames.last()
                && tracks[other].tolerance <= track.tolerance
                && shape(&scene.properties[other]) == shape(declared)
                && frame.values[other].as_ref().is_some_and(|theirs| theirs.is_same(ours))
        };
        let earlier = self.owned[declared.object].iter().take_while(|&&it| it != property && !declared.is_positions());
        self.twins.get(&property).into_iter().chain(earlier).copied().find(serves)
    }
}
