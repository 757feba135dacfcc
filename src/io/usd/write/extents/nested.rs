//! The boxes that enclose what lies below a prim.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::{Extents, Key, Written, extent, lacks};
use crate::error::Result;
use crate::io::usd::bounds::{self, Bounds};
use crate::io::usd::layer::Prim;
use crate::io::usd::native::Slot;
use crate::io::usd::write::reassemble::Slots;
use crate::scene::{Affine, Breakpoints, Place, Scene, Schedule, Source, Tracker, VISIBLE};

/// A hint has a box for each of these, in order.
const PURPOSES: [&str; 4] = ["default", "render", "proxy", "guide"];
/// The share of its largest coordinate by which a transformed box may be off through rounding alone.
const ROUNDING: f32 = 1e-6;

#[derive(Default)]
pub struct Nested {
    places: Vec<Place>,
    visible: Vec<Option<usize>>,
    /// By the box that encloses them.
    parts: HashMap<Key, Vec<Part>>,
}

/// Points at one place, and a box at that place or above it.
struct Part {
    place: usize,
    positions: usize,
    owner: usize,
    slot: Key,
    purpose: usize,
}

impl Nested {
    pub fn new(scene: &Scene, prims: &[Prim], slots: &Slots) -> Result<Self> {
        let slot = |object: usize| {
            let name = if prims.get(object)?.schema() == "SkelRoot" { "extent" } else { "extentsHint" };
            Some((object, Slot::Values(name.into()))).filter(|slot| slots.contains_key(slot))
        };
        if (0..prims.len()).all(|object| slot(object).is_none()) {
            return Ok(Self::default());
        }
        let places = scene.prototype_places()?;
        let positions = scene.positions();
        let mut parts = HashMap::<Key, Vec<Part>>::new();
        for (place, positions) in places.iter().enumerate().filter_map(|(at, it)| Some((at, positions[it.object]?))) {
            let lineage = || std::iter::successors(Some(place), |&place| places[place].parent);
            let objects = |place: usize| [places[place].named, places[place].object];
            let above = || lineage().flat_map(objects).filter_map(|object| prims.get(object));
            let purpose = above().find_map(|prim| PURPOSES.iter().position(|&it| prim.strings("purpose") == [it]));
            // A point instancer's prototypes do not show where they lie.
            let is_scattered = above().any(|prim| prim.schema() == "PointInstancer")
                || lineage().any(|it| scene.objects[places[it].object].instancer.is_some());
            for owner in lineage().filter(|_| !is_scattered) {
                let Some(slot) = objects(owner).into_iter().find_map(slot) else { continue };
                let purpose = purpose.filter(|_| slot != extent(slot.0)).unwrap_or(0);
                parts.entry(slot.clone()).or_default().push(Part { place, positions, owner, slot, purpose });
            }
        }
        Ok(Self { places, visible: scene.named(VISIBLE), parts })
    }

    /// Whether a box is one of them.
    pub fn has(&self, key: &Key) -> bool {
        self.parts.contains_key(key)
    }

    /// Reads the points back, since they lie in each frame as its transforms put them.
    ///
    /// A part is looked at where it or its box changes course. What never moves is read once.
    pub fn enclose(&self, written: &mut Written, extents: &mut Extents, wanted: &Range<usize>) -> Result<()> {
        let parts = Vec::from_iter(extents.keys().filter_map(|key| self.parts.get(key)).flatten());
        if parts.is_empty() {
            return Ok(());
        }
        let Written { prims, slots, .. } = *written;
        let source = &mut *written.source;
        let frames = source.times().len();
        let mut tracker = Tracker::new(source, self.places.clone());
        let of_places = tracker.breakpoints(source);
        let mut schedule = Schedule::new(frames);
        let mut still = Vec::new();
        for (number, &part) in parts.iter().enumerate() {
            let of_inputs = self.inputs(part).map(|property| source.breakpoints(property));
            let own = Breakpoints::union(frames, of_inputs.chain([of_places[part.place].clone()]));
            if own.is_empty() {
                still.push(part);
            } else {
                let both = Breakpoints::union(frames, [own, source.breakpoints(slots[&part.slot])]);
                schedule.add(number, both.with_ends(frames).frames());
            }
        }

        let mut still_boxes = BTreeMap::new();
        for (part, found) in still.iter().zip(self.boxes(&still, &mut tracker, source, 0)?) {
            let (_, all) = still_boxes.entry((slots[&part.slot], part.purpose)).or_insert((*part, bounds::EMPTY));
            *all = bounds::union(*all, found);
        }
        for ((property, _), (part, all)) in still_boxes {
            let due = source.breakpoints(property).with_ends(frames);
            let listed = due.frames().map_or_else(|| Vec::from_iter(wanted.clone()), Vec::from);
            for frame in listed.into_iter().filter(|frame| wanted.contains(frame)) {
                part.grow(prims, extents, source.times()[frame], all);
            }
        }

        for index in wanted.clone() {
            let due = Vec::from_iter(schedule.due(index).into_iter().map(|number| parts[number]));
            for (part, found) in due.iter().zip(self.boxes(&due, &mut tracker, source, index)?) {
                part.grow(prims, extents, source.times()[index], found);
            }
        }
        Ok(())
    }

    /// The flags that may hide a part.
    fn flags(&self, part: &Part) -> impl Iterator<Item = usize> {
        let objects = Place::lineage(&self.places, part.place).flat_map(|place| [place.named, place.object]);
        objects.filter_map(|object| self.visible[object])
    }

    /// What a part's box depends on, besides transforms.
    fn inputs(&self, part: &Part) -> impl Iterator<Item = usize> {
        self.flags(part).chain([part.positions])
    }

    /// Each part's box in its owner's space, in the frame at an index. It is empty where the part does not show.
    fn boxes(
        &self,
        parts: &[&Part],
        tracker: &mut Tracker,
        source: &mut dyn Source,
        index: usize,
    ) -> Result<Vec<Bounds>> {
        let inputs = parts.iter().flat_map(|part| self.inputs(part));
        tracker.move_to(source, index, parts.iter().map(|part| part.place), inputs)?;
        let frame = tracker.frame();
        let shown = |part: &Part| {
            let is_hidden = self.flags(part).any(|flag| frame.integers(flag).is_some_and(|it| **it == [0]));
            let points = frame.floats(part.positions).filter(|_| !is_hidden)?;
            Some(mapped(points, &tracker.maps[part.place].then(&tracker.maps[part.owner].inverse()?)))
        };
        Ok(parts.iter().map(|part| shown(part).unwrap_or(bounds::EMPTY)).collect())
    }
}

impl Part {
    /// Grows its owner's box around another at a time.
    fn grow(&self, prims: &[Prim], extents: &mut Extents, time: f64, inner: Bounds) {
        if let Some(series) = extents.get_mut(&self.slot)
            && let (object, Slot::Values(name)) = &self.slot
            && !(series.is_keyed && prims.get(*object).is_some_and(|prim| lacks(prim, name, time)))
        {
            series.grow(time, self.purpose, inner, ROUNDING);
        }
    }
}

fn mapped(points: &[f32], map: &Affine) -> Bounds {
    let points = points.as_chunks::<3>().0.iter().map(|point| map.point(point.map(f64::from)).map(|x| x as f32));
    points.fold(bounds::EMPTY, bounds::with)
}
