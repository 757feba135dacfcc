//! Makes `extent` and `extentsHint` enclose the decoded points. A box that does so already is left as it is.

use std::array::from_fn;
use std::collections::{BTreeMap, HashMap};

use super::restore::{Slots, is_blocked};
use crate::error::Result;
use crate::io::usd::bounds::{self, Bounds};
use crate::io::usd::layer::{DEFAULT, Datum, Lookup, Prim};
use crate::io::usd::native::Slot;
use crate::io::usd::recording::Recording;
use crate::io::usd::sample::Sample;
use crate::scene::{Affine, Breakpoints, Filler, Place, Scene, Schedule, Source, Timing, Tracker, VISIBLE, Value};

/// The attributes that hold boxes.
pub const EXTENTS: [&str; 2] = ["extent", "extentsHint"];
/// A hint has a box for each of these, in order.
const PURPOSES: [&str; 4] = ["default", "render", "proxy", "guide"];
/// The share of its largest coordinate by which a transformed box may be off through rounding alone.
const ROUNDING: f32 = 1e-6;

/// The samples of one of the [`EXTENTS`]. A constant has one, at the first frame.
struct Series {
    samples: Vec<(f64, Value)>,
    is_keyed: bool,
}

/// All of those, by their object and their slot.
type Extents = HashMap<(usize, Slot), Series>;

/// `boxes` has, for each property that holds positions, the box of each sample.
pub fn enclose(recording: &mut Recording, boxes: &[Vec<Bounds>], prims: &[Prim], slots: &Slots) -> Result<()> {
    let mut extents = Extents::new();
    for (slot, &property) in slots {
        if matches!(&slot.1, Slot::Values(name) | Slot::Default(name) if EXTENTS.contains(&name.as_str())) {
            let samples =
                recording.series(property).into_iter().filter_map(|(time, it)| Some((time, it.value()?.clone())));
            let is_keyed = recording.scene.properties[property].timing != Timing::Constant;
            extents.insert(slot.clone(), Series { samples: samples.collect(), is_keyed });
        }
    }
    Nested::new(&recording.scene, prims, &extents)?.enclose_all(recording, prims, slots, &mut extents)?;
    let own = own_points(&recording.scene, prims, &extents);
    for (&(object, _), boxes) in own.iter().zip(own_boxes(recording, boxes, &own, slots)?) {
        // A default that the points have apart from their samples is exact.
        let has_exact_default = slots.contains_key(&(object, Slot::Default("points".into())));
        enclose_own(&prims[object], object, &boxes, has_exact_default, &mut extents);
    }
    for (slot, Series { samples, .. }) in extents {
        recording.samples[slots[&slot]] = samples.into_iter().map(|(_, it)| Sample::Value(it)).collect();
    }
    Ok(())
}

/// For each object and its points, their box in the first frame, and wherever they or the extent have a key.
///
/// Between the keys of both, a box that moves in a line encloses points that do. An empty extent stands for the box of
/// its points' sample, even while those are blocked.
fn own_boxes(
    recording: &mut Recording,
    known: &[Vec<Bounds>],
    own: &[(usize, usize)],
    slots: &Slots,
) -> Result<Vec<Vec<(f64, Bounds)>>> {
    let mut all = Vec::new();
    // The boxes that take reading the points back, by frame: each with its property, and its place in `all`.
    let mut unknown = BTreeMap::<usize, Vec<(usize, [usize; 2])>>::new();
    for &(object, points) in own {
        let property = &recording.scene.properties[points];
        let keys = recording.keys(points);
        let mut frames = match property.timing {
            Timing::Constant => vec![0],
            _ if property.alias.is_some() => match recording.breakpoints(points).frames() {
                Some(frames) => [&[0], frames, recording.keys(slots[&extent(object)])].concat(),
                None => Vec::from_iter(0..recording.times().len()),
            },
            _ => [&[0], keys, recording.keys(slots[&extent(object)])].concat(),
        };
        frames.sort();
        frames.dedup();
        let mut boxes = Vec::with_capacity(frames.len());
        for frame in frames {
            let sample = if property.timing == Timing::Constant { Some(0) } else { keys.binary_search(&frame).ok() };
            let bounds = sample.and_then(|sample| known[points].get(sample).copied());
            if bounds.is_none() {
                unknown.entry(frame).or_default().push((points, [all.len(), boxes.len()]));
            }
            boxes.push((recording.times()[frame], bounds.unwrap_or(bounds::EMPTY)));
        }
        all.push(boxes);
    }
    let mut filler = Filler::new(&recording.scene);
    for (frame, mut takers) in unknown {
        takers.sort();
        let same_points = || takers.chunk_by(|a, b| a.0 == b.0);
        filler.interpolate(recording, frame, &Vec::from_iter(same_points().map(|takers| takers[0].0)))?;
        for takers in same_points() {
            let bounds = filler.frame.floats(takers[0].0).map_or(bounds::EMPTY, |points| bounds::of(points));
            takers.iter().for_each(|&(_, [object, at])| all[object][at].1 = bounds);
        }
    }
    Ok(all)
}

fn extent(object: usize) -> (usize, Slot) {
    (object, Slot::Values("extent".into()))
}

/// A box that changes need enclose nothing while it or the points are blocked.
fn lacks(prim: &Prim, attribute: &str, time: f64) -> bool {
    prim.member(attribute).is_some_and(|member| is_blocked(member.fields.samples(), time))
}

/// Each object with an extent, and the points that it shows itself: its own, its variant's or its source's.
fn own_points(scene: &Scene, prims: &[Prim], extents: &Extents) -> Vec<(usize, usize)> {
    let (positions, children) = (scene.positions(), scene.children());
    let is_chosen =
        |&&child: &&usize| prims.get(child).and_then(Prim::variant).is_some() && !scene.objects[child].prototype;
    let points = |object: usize| {
        let chain = std::iter::successors(Some(object), |&it| scene.objects[it].instance_of).take(prims.len());
        let mut holders = chain.flat_map(|it| [it].into_iter().chain(children[it].iter().filter(is_chosen).copied()));
        holders.find_map(|holder| positions[holder]).map(|points| (object, points))
    };
    (0..prims.len()).filter(|&object| extents.contains_key(&extent(object))).filter_map(points).collect()
}

fn enclose_own(prim: &Prim, object: usize, boxes: &[(f64, Bounds)], has_exact_default: bool, extents: &mut Extents) {
    if let Some(series) = extents.get_mut(&extent(object)) {
        // The reader empties a sample that is just the box of its points.
        for (time, value) in series.samples.iter_mut().filter(|sample| sample.1.bytes().is_empty()) {
            let (_, tight) = boxes[boxes.partition_point(|it| it.0 <= *time).saturating_sub(1)];
            *value = Value::Floats(tight.into());
        }
        let still = series.samples.iter().filter(|_| boxes.len() == 1).map(|sample| (sample.0, boxes[0].1));
        let is_idle = |time: f64| series.is_keyed && (lacks(prim, "points", time) || lacks(prim, "extent", time));
        let shown = still.chain(boxes.iter().copied()).filter(|&(time, _)| !is_idle(time));
        for (time, bounds) in shown.collect::<Vec<_>>() {
            series.grow(time, 0, bounds, 0.0);
        }
    }
    let has_default = prim.member("points").is_some_and(|points| points.fields.get(DEFAULT) == Some(&Datum::Held));
    let is_lossy = has_default && !has_exact_default;
    if let Some(default) = extents.get_mut(&(object, Slot::Default("extent".into()))).filter(|_| is_lossy) {
        default.grow(boxes[0].0, 0, boxes[0].1, 0.0);
    }
}

/// The boxes that enclose what lies below a prim.
#[derive(Default)]
struct Nested {
    places: Vec<Place>,
    visible: Vec<Option<usize>>,
    parts: Vec<Part>,
}

/// Points at one place, and a box at that place or above it.
struct Part {
    place: usize,
    positions: usize,
    owner: usize,
    slot: (usize, Slot),
    purpose: usize,
}

impl Nested {
    fn new(scene: &Scene, prims: &[Prim], extents: &Extents) -> Result<Self> {
        let slot = |object: usize| {
            let name = if prims.get(object)?.schema() == "SkelRoot" { "extent" } else { "extentsHint" };
            Some((object, Slot::Values(name.into()))).filter(|slot| extents.contains_key(slot))
        };
        if (0..prims.len()).all(|object| slot(object).is_none()) {
            return Ok(Self::default());
        }
        let (places, positions, mut parts) = (scene.prototype_places()?, scene.positions(), Vec::new());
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
                parts.push(Part { place, positions, owner, slot, purpose });
            }
        }
        Ok(Self { places, visible: scene.named(VISIBLE), parts })
    }

    /// Reads the points back, since they lie in each frame as its transforms put them.
    ///
    /// A part is looked at where it or its box changes course. What never moves is read once.
    fn enclose_all(
        &self,
        recording: &mut Recording,
        prims: &[Prim],
        slots: &Slots,
        extents: &mut Extents,
    ) -> Result<()> {
        if self.parts.is_empty() {
            return Ok(());
        }
        let frames = recording.times().len();
        let mut tracker = Tracker::new(recording, self.places.clone());
        let of_places = tracker.breakpoints(recording);
        let mut schedule = Schedule::new(frames);
        let mut still = Vec::new();
        for (number, part) in self.parts.iter().enumerate() {
            let of_inputs = self.inputs(part).map(|property| recording.breakpoints(property));
            let own = Breakpoints::union(frames, of_inputs.chain([of_places[part.place].clone()]));
            if own.is_empty() {
                still.push(part);
            } else {
                let both = Breakpoints::union(frames, [own, recording.breakpoints(slots[&part.slot])]);
                schedule.add(number, both.with_ends(frames).frames());
            }
        }

        let mut still_boxes = BTreeMap::new();
        for (part, found) in still.iter().zip(self.boxes(&still, &mut tracker, recording, 0)?) {
            let (_, all) = still_boxes.entry((slots[&part.slot], part.purpose)).or_insert((*part, bounds::EMPTY));
            *all = bounds::union(*all, found);
        }
        for ((property, _), (part, all)) in still_boxes {
            let due = recording.breakpoints(property).with_ends(frames);
            for frame in due.frames().map_or_else(|| Vec::from_iter(0..frames), Vec::from) {
                part.grow(prims, extents, recording.times()[frame], all);
            }
        }

        for index in 0..frames {
            let due = Vec::from_iter(schedule.due(index).into_iter().map(|number| &self.parts[number]));
            for (part, found) in due.iter().zip(self.boxes(&due, &mut tracker, recording, index)?) {
                part.grow(prims, extents, recording.times()[index], found);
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
        source: &mut Recording,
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

impl Series {
    /// Grows the box at `index` in the samples around a time, on each side where it does not enclose `inner` then.
    fn grow(&mut self, time: f64, index: usize, inner: Bounds, slack: f32) {
        let after = self.samples.partition_point(|sample| sample.0 < time).min(self.samples.len() - 1);
        let before = self.samples.partition_point(|sample| sample.0 <= time).saturating_sub(1);
        let stored = |at: usize| self.samples[at].1.floats()?.as_chunks::<6>().0.get(index).copied();
        let Some((a, b)) = stored(before).zip(stored(after)).filter(|_| inner != bounds::EMPTY) else { return };
        let (start, end) = (self.samples[before].0, self.samples[after].0);
        let share = if before == after { 0.0 } else { (time - start) / (end - start) };
        let outer: Bounds = from_fn(|side| (f64::from(a[side]) * (1.0 - share) + f64::from(b[side]) * share) as f32);
        let (both, slack) = (bounds::union(outer, inner), slack * inner.iter().fold(0.0, |most, x| x.abs().max(most)));
        let needed =
            from_fn(|side| if (both[side] - outer[side]).abs() > slack { inner[side] } else { bounds::EMPTY[side] });
        for (at, old) in [(before, a), (after, b)] {
            if let Some(numbers) = self.samples[at].1.floats().filter(|_| needed != bounds::EMPTY) {
                let grown = [&numbers[..6 * index], &bounds::union(old, needed), &numbers[6 * index + 6..]].concat();
                self.samples[at].1 = Value::Floats(grown.into());
            }
        }
    }
}
