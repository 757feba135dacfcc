//! Measures rounded transforms against their source.

use super::{corners, gap};
use crate::error::Result;
use crate::metrics::Deviation;
use crate::scene::{Frame, Place, Scene};

/// For each object whose transform is rounded, how far that has moved a vertex in world space.
pub struct Meter {
    pub(super) places: Vec<Place>,
    /// Each place with geometry whose carrier has slack: itself, its positions, and the carrier's place.
    pub(super) carried: Vec<[usize; 3]>,
    pub deviations: Vec<Deviation>,
}

impl Meter {
    pub fn new(scene: &Scene) -> Result<Self> {
        let (places, positions) = (scene.stored_places()?, scene.positions());
        let carried = places.iter().enumerate().filter_map(|(number, place)| {
            let mut lineage = std::iter::successors(Some(number), |&place| places[place].parent);
            Some([number, positions[place.object]?, lineage.find(|&it| scene.objects[places[it].mover].slack > 0.0)?])
        });
        Ok(Self { carried: carried.collect(), deviations: vec![Deviation::default(); scene.objects.len()], places })
    }

    pub fn is_idle(&self) -> bool {
        self.carried.is_empty()
    }

    /// Both frames are filled.
    pub fn add(&mut self, scene: &Scene, source: &Frame, rounded: &Frame) {
        let [exact, found] = [source, rounded].map(|frame| scene.world(&self.places, frame));
        for &[place, positions, carrier] in &self.carried {
            let points = corners(rounded.floats(positions).map_or(&[], |values| values), 0.0);
            let (worst, deviation) =
                (gap(&exact[place], &found[place], &points), &mut self.deviations[self.places[carrier].mover]);
            if worst > deviation.worst {
                (deviation.worst, deviation.time) = (worst, source.time);
            }
        }
    }
}
