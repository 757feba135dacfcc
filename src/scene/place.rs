//! Where each object appears once instances are expanded, and its map into world space there.

use std::collections::HashMap;

use super::instancer::{Pose, Poses};
use super::{Affine, Frame, INHERITS, Instance, Object, Scene};
use crate::error::{Result, ensure};

/// The most places in a scene, and the most that lie above one. Instances that contain themselves pass both.
pub(crate) const PLACES: usize = 1 << 22;
const DEPTH: usize = 1024;
/// The map of a place that has no instance in a frame.
const COLLAPSED: Affine = Affine([[0.0; 3]; 4]);

/// One appearance of an object. Instances give an object several, and a prototype has none of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The object whose name it has.
    pub named: usize,
    /// The object whose geometry it shows.
    pub object: usize,
    /// An earlier place.
    pub parent: Option<usize>,
    /// The object whose operations apply.
    pub mover: usize,
    /// That object's [`INHERITS`].
    pub inherits: Option<usize>,
    /// Which instance it is, if its parent is a point instancer that scatters it.
    pub instance: Option<Instance>,
}

/// How many places a point instancer's prototype gets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expansion {
    EachInstance,
    /// One, as if it were a child of the instancer.
    Once,
}

/// A place that is still to be listed.
struct Pending {
    named: usize,
    parent: Option<usize>,
    depth: usize,
    instance: Option<Instance>,
    /// How many places it stands for in the full list.
    copies: usize,
}

impl Place {
    /// One of some places, then those above it from the nearest.
    pub fn lineage(places: &[Self], place: usize) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(&places[place]), |place| Some(&places[place.parent?]))
    }

    /// Whether its parents' transforms apply to it in a [filled](super::filled) frame.
    pub(crate) fn inherits_in(&self, frame: &Frame) -> bool {
        self.inherits.and_then(|property| frame.values[property].as_ref()?.number(0)) != Some(0.0)
    }
}

impl Scene {
    /// Every place, depth first, with the instances expanded.
    pub fn places(&self) -> Result<Vec<Place>> {
        if self.objects.iter().any(|object| object.instancer.is_some()) {
            let count = self.counted_places(PLACES)?.1.into_iter().fold(0, usize::saturating_add);
            ensure!(
                count < PLACES,
                OverLimit,
                "the point instancers give {count} places, and at most {PLACES} can be shown; write USD, or choose \
                 some objects"
            );
        }
        Ok(self.list_places(Expansion::EachInstance, PLACES)?.0)
    }

    /// The same, but a point instancer shows each prototype once, without an instance's transform.
    pub fn prototype_places(&self) -> Result<Vec<Place>> {
        Ok(self.counted_places(PLACES)?.0)
    }

    /// The [`prototype_places`](Self::prototype_places), each with the object that stores its positions.
    ///
    /// A tolerance must hold in all of these. [`Object::stretch`] covers what point instancers add.
    pub fn stored_places(&self) -> Result<Vec<Place>> {
        let positions = self.positions();
        let mut places = self.prototype_places()?;
        for place in &mut places {
            if let Some(property) = positions[place.object] {
                place.object = self.properties[self.original(property)].object;
            }
        }
        Ok(places)
    }

    /// At most so many [`prototype_places`](Self::prototype_places), and how many places each stands for.
    pub(crate) fn counted_places(&self, most: usize) -> Result<(Vec<Place>, Vec<usize>)> {
        self.list_places(Expansion::Once, most.min(PLACES))
    }

    fn list_places(&self, expansion: Expansion, most: usize) -> Result<(Vec<Place>, Vec<usize>)> {
        let children = self.children();
        let inherits = self.named(INHERITS);
        let is_shown = |object: &usize| !self.objects[*object].prototype;
        let root = |named| Pending { named, parent: None, depth: 0, instance: None, copies: 1 };
        let mut stack: Vec<Pending> = self.roots().into_iter().rev().filter(is_shown).map(root).collect();
        let mut places = Vec::new();
        let mut counts = Vec::new();
        while let Some(Pending { named, parent, depth, instance, copies }) = stack.pop() {
            let chain = std::iter::successors(Some(named), |&object| self.objects[object].instance_of);
            let chain: Vec<usize> = chain.take(DEPTH).collect();
            ensure!(
                depth + chain.len() < DEPTH && places.len() + stack.len() < most,
                OverLimit,
                "{:?} lies more than {DEPTH} deep or among more than {most} instances; does one contain itself?",
                self.objects[named].name
            );
            let object = chain[chain.len() - 1];
            let mover = chain.iter().copied().find(|&it| !self.objects[it].operations.is_empty()).unwrap_or(named);
            let below = |named| Pending { named, parent: Some(places.len()), depth: depth + 1, instance: None, copies };
            let prototypes = self.objects[object].instancer.iter().flat_map(|it| it.prototypes.iter().enumerate());
            for (prototype, scattered) in prototypes.rev().filter(|(_, it)| it.count > 0) {
                let Some(source) = scattered.object else { continue };
                if expansion == Expansion::Once {
                    stack.push(Pending { copies: copies.saturating_mul(scattered.count), ..below(source) });
                } else {
                    let instances = (0..scattered.count).rev().map(|rank| Some(Instance { prototype, rank }));
                    stack.extend(instances.map(|instance| Pending { instance, ..below(source) }));
                }
            }
            stack.extend(chain.iter().flat_map(|&it| children[it].iter().copied().rev()).filter(is_shown).map(below));
            places.push(Place { named, object, parent, mover, inherits: inherits[mover], instance });
            counts.push(copies);
        }
        Ok((places, counts))
    }

    /// Each place's map into world space, in a [filled](super::filled) frame.
    ///
    /// While a point instancer has no instance for a place, its map takes everything to one point.
    pub fn world(&self, places: &[Place], frame: &Frame) -> Vec<Affine> {
        self.maps(places, &self.poses(places, frame), frame)
    }

    /// The places that a [filled](super::filled) frame has, hidden or not, each with its map into world space.
    ///
    /// They are depth first, with a point instancer's instances in the order of its arrays.
    pub fn arrangement(&self, places: &[Place], frame: &Frame) -> Vec<(usize, Affine)> {
        let poses = self.poses(places, frame);
        let maps = self.maps(places, &poses, frame);
        if places.iter().all(|place| place.instance.is_none()) {
            return maps.into_iter().enumerate().collect();
        }
        // Siblings lie side by side in this list, and the roots first.
        let mut present =
            Vec::from_iter((0..places.len()).filter(|&it| places[it].instance.is_none() || poses[it].is_some()));
        present.sort_by_key(|&place| (places[place].parent, poses[place].map(|pose| pose.element)));
        let below = |parent: Option<usize>| {
            let start = present.partition_point(|&place| places[place].parent < parent);
            let count = present[start..].iter().take_while(|&&place| places[place].parent == parent).count();
            present[start..][..count].iter().rev().copied()
        };
        let mut stack: Vec<usize> = below(None).collect();
        let mut arranged = Vec::with_capacity(present.len());
        while let Some(place) = stack.pop() {
            arranged.push((place, maps[place]));
            stack.extend(below(Some(place)));
        }
        arranged
    }

    /// For each place that is an instance of a point instancer, its pose if the frame has one.
    fn poses(&self, places: &[Place], frame: &Frame) -> Vec<Option<Pose>> {
        let mut by_object = HashMap::new();
        places.iter().map(|place| self.pose(places, place, frame, &mut by_object)).collect()
    }

    /// The same for one place. `by_object` keeps what has been worked out for this frame.
    pub(super) fn pose(
        &self,
        places: &[Place],
        place: &Place,
        frame: &Frame,
        by_object: &mut HashMap<usize, Poses>,
    ) -> Option<Pose> {
        let instance = place.instance?;
        let object = places[place.parent?].object;
        let instancer = self.objects[object].instancer.as_ref()?;
        by_object.entry(object).or_insert_with(|| Poses::in_frame(instancer, frame)).get(instance)
    }

    fn maps(&self, places: &[Place], poses: &[Option<Pose>], frame: &Frame) -> Vec<Affine> {
        let mut maps: Vec<Affine> = Vec::with_capacity(places.len());
        for (place, &pose) in places.iter().zip(poses) {
            maps.push(self.map(place, pose, frame, &maps));
        }
        maps
    }

    /// One place's map into world space, given its parent's among `maps`.
    pub(super) fn map(&self, place: &Place, pose: Option<Pose>, frame: &Frame, maps: &[Affine]) -> Affine {
        let mut own = self.objects[place.mover].transform(frame);
        let mut inherits = place.inherits_in(frame);
        if place.instance.is_some() {
            own = own.then(&pose.map_or(COLLAPSED, |pose| pose.map));
            inherits = true;
        }
        place.parent.filter(|_| inherits).map_or(own, |parent| own.then(&maps[parent]))
    }

    /// A place's name: its object's, with the rank of an instance of a point instancer, as in `tree_12`.
    pub fn place_name(&self, place: &Place) -> String {
        let object = &self.objects[place.named];
        place.instance.map_or_else(|| object.name.clone(), |instance| object.instance_name(instance))
    }

    /// A place's name after those above it, with `/` between them.
    pub fn place_path(&self, places: &[Place], place: usize) -> String {
        let mut names: Vec<String> = Place::lineage(places, place).map(|place| self.place_name(place)).collect();
        names.reverse();
        names.join("/")
    }

    /// For each property, whether [`world`](Self::world) reads it.
    pub fn movers(&self) -> Vec<bool> {
        let mut movers: Vec<bool> = self.properties.iter().map(|property| property.name == INHERITS).collect();
        for object in &self.objects {
            object.operations.iter().for_each(|operation| movers[operation.property] = true);
            object.instancer.iter().flat_map(|it| it.properties()).for_each(|property| movers[property] = true);
        }
        movers
    }
}

impl Object {
    /// What an instance of it is called.
    pub(crate) fn instance_name(&self, instance: Instance) -> String {
        format!("{}_{}", self.name, instance.rank)
    }
}
