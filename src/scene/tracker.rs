//! Following places through a clip, each only in the frames that ask for it.

use std::collections::HashMap;

use super::instancer::Poses;
use super::{Affine, Breakpoints, Filler, Frame, Place, Source};
use crate::error::Result;

/// Works out [`Scene::world`](super::Scene::world) for some places, in time that follows those and what is above them.
pub(crate) struct Tracker {
    pub places: Vec<Place>,
    /// For each place, as of the last call that needed it: its map into world space, and whether it exists.
    pub maps: Vec<Affine>,
    pub are_present: Vec<bool>,
    filler: Filler,
    due_places: Marks,
    due_properties: Marks,
}

/// A set of small numbers that is emptied in time that follows its size.
struct Marks {
    are_set: Vec<bool>,
    list: Vec<usize>,
}

impl Marks {
    fn new(count: usize) -> Self {
        Self { are_set: vec![false; count], list: Vec::new() }
    }

    /// Returns whether the number is new.
    fn insert(&mut self, number: usize) -> bool {
        let is_new = !std::mem::replace(&mut self.are_set[number], true);
        if is_new {
            self.list.push(number);
        }
        is_new
    }

    /// Empties it into a list that ascends.
    fn take(&mut self) -> Vec<usize> {
        let mut list = std::mem::take(&mut self.list);
        list.iter().for_each(|&number| self.are_set[number] = false);
        list.sort();
        list
    }
}

impl Tracker {
    pub fn new(source: &dyn Source, places: Vec<Place>) -> Self {
        Self {
            maps: vec![Affine::IDENTITY; places.len()],
            are_present: vec![true; places.len()],
            filler: Filler::new(source.scene()),
            due_places: Marks::new(places.len()),
            due_properties: Marks::new(source.scene().properties.len()),
            places,
        }
    }

    /// Each property has the [filled](super::filled) value of the last call that needed it.
    pub fn frame(&self) -> &Frame {
        &self.filler.frame
    }

    /// Brings some places, and some properties besides their transforms, to the frame at an index.
    pub fn move_to(
        &mut self,
        source: &mut dyn Source,
        index: usize,
        places: impl IntoIterator<Item = usize>,
        properties: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        for place in places {
            let mut next = Some(place);
            while let Some(place) = next.filter(|&place| self.due_places.insert(place)) {
                next = self.places[place].parent;
            }
        }
        let due = self.due_places.take();
        let objects = &source.scene().objects;
        let movers = due.iter().map(|&place| &self.places[place]).flat_map(|place| {
            let scatterer = place.instance.and(place.parent).map(|parent| &objects[self.places[parent].object]);
            let arrays = scatterer.into_iter().flat_map(|it| &it.instancer).flat_map(|it| it.properties());
            objects[place.mover].operations.iter().map(|step| step.property).chain(place.inherits).chain(arrays)
        });
        for property in movers.chain(properties) {
            self.due_properties.insert(property);
        }
        self.filler.fill(source, index, &self.due_properties.take())?;

        // Parents come before their children.
        let (scene, frame) = (source.scene(), &self.filler.frame);
        let mut poses = HashMap::<usize, Poses>::new();
        for number in due {
            let place = &self.places[number];
            let pose = scene.pose(&self.places, place, frame, &mut poses);
            self.maps[number] = scene.map(place, pose, frame, &self.maps);
            self.are_present[number] = (place.instance.is_none() || pose.is_some())
                && place.parent.is_none_or(|parent| self.are_present[parent]);
        }
        Ok(())
    }

    /// For each place, those of its map into world space.
    pub fn breakpoints(&self, source: &dyn Source) -> Vec<Breakpoints> {
        let objects = &source.scene().objects;
        let mut of_transforms = HashMap::new();
        let mut of_instances = HashMap::new();
        let mut all: Vec<Breakpoints> = Vec::with_capacity(self.places.len());
        for place in &self.places {
            let own = || Breakpoints::of_transform(source, &objects[place.mover]);
            let mut parts = vec![of_transforms.entry(place.mover).or_insert_with(own).clone()];
            parts.extend(place.inherits.map(|flag| source.breakpoints(flag)));
            parts.extend(place.parent.map(|parent| all[parent].clone()));
            if let Some(scatterer) = place.instance.and(place.parent).map(|parent| self.places[parent].object) {
                let arrays = || Breakpoints::of_instances(source, &objects[scatterer]);
                parts.push(of_instances.entry(scatterer).or_insert_with(arrays).clone());
            }
            all.push(Breakpoints::union(source.times().len(), parts));
        }
        all
    }
}
