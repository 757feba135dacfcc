//! Makes `extent` and `extentsHint` enclose the decoded points. A box that does so already is left as it is.

use std::array::from_fn;

use super::restore::{Series, Slots, is_blocked};
use crate::error::Result;
use crate::io::usd::bounds::{self, Bounds};
use crate::io::usd::layer::{DEFAULT, Datum, Prim};
use crate::io::usd::native::Slot;
use crate::scene::{Affine, Clip, Frame, Place, Scene, Source, Timing, VISIBLE, Value, filled, interpolated};

/// A hint has a box for each of these, in order.
const PURPOSES: [&str; 4] = ["default", "render", "proxy", "guide"];
/// The share of its largest coordinate by which a transformed box may be off through rounding alone.
const ROUNDING: f32 = 1e-6;

pub fn enclose(clip: &mut Clip, prims: &[Prim], slots: &mut Slots) -> Result<()> {
    let scene = clip.scene().clone();
    let (own, nested) = (own_points(&scene, prims, slots), Nested::new(&scene, prims, slots)?);
    let mut wanted = if nested.parts.is_empty() { vec![false; scene.properties.len()] } else { scene.movers() };
    let others = nested.parts.iter().map(|part| part.positions).chain(nested.visible.iter().flatten().copied());
    own.iter().map(|own| own.1).chain(others).for_each(|property| wanted[property] = true);

    let mut boxes = vec![Vec::new(); own.len()];
    for index in 0..clip.times().len() {
        // An empty box stands for that of its points' sample, even while those are blocked.
        let frame = interpolated(clip, index, &wanted)?;
        for (&(object, points), boxes) in own.iter().zip(&mut boxes) {
            // Between the keys of both, a box that moves in a line encloses points that do.
            let moves = scene.properties[points].timing != Timing::Constant;
            let is_alias = scene.properties[points].alias.is_some();
            let is_key =
                is_alias || clip.frames()[index].values[points].is_some() || slots[&extent(object)].has_key(frame.time);
            if index == 0 || (moves && is_key) {
                boxes.push((frame.time, frame.floats(points).map_or(bounds::EMPTY, |points| bounds::of(points))));
            }
        }
        if !nested.parts.is_empty() {
            nested.enclose(&scene, prims, &filled(clip, index, &wanted)?, slots);
        }
    }
    for ((object, _), boxes) in own.iter().zip(boxes) {
        enclose_own(&prims[*object], *object, &boxes, slots);
    }
    Ok(())
}

fn extent(object: usize) -> (usize, Slot) {
    (object, Slot::Values("extent".into()))
}

/// A box that changes need enclose nothing while it or the points are blocked.
fn lacks(prim: &Prim, attribute: &str, time: f64) -> bool {
    prim.member(attribute).is_some_and(|member| is_blocked(member, time))
}

/// Each object with an extent, and the points that it shows itself: its own, its variant's or its source's.
fn own_points(scene: &Scene, prims: &[Prim], slots: &Slots) -> Vec<(usize, usize)> {
    let (positions, children) = (scene.positions(), scene.children());
    let is_chosen =
        |&&child: &&usize| prims.get(child).and_then(Prim::variant).is_some() && !scene.objects[child].prototype;
    let points = |object: usize| {
        let chain = std::iter::successors(Some(object), |&it| scene.objects[it].instance_of).take(prims.len());
        let mut holders = chain.flat_map(|it| [it].into_iter().chain(children[it].iter().filter(is_chosen).copied()));
        holders.find_map(|holder| positions[holder]).map(|points| (object, points))
    };
    (0..prims.len()).filter(|&object| slots.contains_key(&extent(object))).filter_map(points).collect()
}

fn enclose_own(prim: &Prim, object: usize, boxes: &[(f64, Bounds)], slots: &mut Slots) {
    if let Some(series) = slots.get_mut(&extent(object)) {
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
    // A default that the points have apart from their samples is exact.
    let is_lossy = prim.member("points").is_some_and(|points| points.fields.get(DEFAULT) == Some(&Datum::Held))
        && !slots.contains_key(&(object, Slot::Default("points".into())));
    if let Some(default) = slots.get_mut(&(object, Slot::Default("extent".into()))).filter(|_| is_lossy) {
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
    fn new(scene: &Scene, prims: &[Prim], slots: &Slots) -> Result<Self> {
        let slot = |object: usize| {
            let name = if prims.get(object)?.schema() == "SkelRoot" { "extent" } else { "extentsHint" };
            Some((object, Slot::Values(name.into()))).filter(|slot| slots.contains_key(slot))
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

    fn enclose(&self, scene: &Scene, prims: &[Prim], frame: &Frame, slots: &mut Slots) {
        let world = scene.world(&self.places, frame);
        let is_hidden =
            |object: usize| self.visible[object].and_then(|it| frame.integers(it)).is_some_and(|it| **it == [0]);
        let is_lacking = |object: usize, name: &str| prims.get(object).is_some_and(|it| lacks(it, name, frame.time));
        for Part { place, positions, owner, slot, purpose } in &self.parts {
            let mut lineage = std::iter::successors(Some(&self.places[*place]), |it| Some(&self.places[it.parent?]));
            if !lineage.any(|place| is_hidden(place.named) || is_hidden(place.object))
                && let (Some(points), Some(inward)) = (frame.floats(*positions), world[*owner].inverse())
                && let Some(series) = slots.get_mut(slot)
                && let (object, Slot::Values(name)) = slot
                && !(series.is_keyed && is_lacking(*object, name))
            {
                series.grow(frame.time, *purpose, mapped(points, &world[*place].then(&inward)), ROUNDING);
            }
        }
    }
}

fn mapped(points: &[f32], map: &Affine) -> Bounds {
    let points = points.as_chunks::<3>().0.iter().map(|point| map.point(point.map(f64::from)).map(|x| x as f32));
    points.fold(bounds::EMPTY, bounds::with)
}

impl Series {
    fn has_key(&self, time: f64) -> bool {
        self.is_keyed && self.samples.binary_search_by(|sample| sample.0.total_cmp(&time)).is_ok()
    }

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
