//! Finds attributes that repeat another property of their object, as a solver's last positions often do.

use crate::format::index::Index;
use crate::scene::{Frame, Kind, Property, Scene, Timing};

/// For each object, its vertex properties with the positions first. An attribute may copy one before it.
pub struct Copies(Vec<Vec<usize>>);

impl Copies {
    pub fn new(scene: &Scene) -> Self {
        let mut owned: Vec<Vec<usize>> = scene.positions().into_iter().map(Vec::from_iter).collect();
        for (index, property) in scene.properties.iter().enumerate() {
            owned[property.object].extend((property.kind == Kind::Vertex && !property.is_positions()).then_some(index));
        }
        Self(owned)
    }

    /// One that the property has equalled from its first sample to this frame's, and that is as precise.
    pub fn original_of(&self, index: &Index, property: usize, frame: &Frame) -> Option<usize> {
        let (Index { scene, tracks, .. }, ours) = (index, frame.values[property].as_ref()?);
        let (declared, track) = (&scene.properties[property], &tracks[property]);
        let shape = |property: &Property| (property.channels, property.timing == Timing::Constant);
        let serves = |&other: &usize| {
            track.copies.iter().all(|run| run.original == other)
                && tracks[other].copies.is_empty()
                && tracks[other].tolerance <= track.tolerance
                && shape(&scene.properties[other]) == shape(declared)
                && frame.values[other].as_ref().is_some_and(|theirs| theirs.is_same(ours))
        };
        let may_copy =
            track.copies.last().map_or(0, |run| run.end()) + 1 == track.frames.len() && !declared.is_positions();
        self.0[declared.object].iter().copied().take_while(|&other| may_copy && other != property).find(serves)
    }
}
