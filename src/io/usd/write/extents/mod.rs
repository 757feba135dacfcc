//! Makes `extent` and `extentsHint` enclose the decoded points. A box that does so already is left as it is.

mod nested;

use std::array::from_fn;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use self::nested::Nested;
use super::reassemble::{Slots, is_blocked};
use super::sample_of;
use crate::error::Result;
use crate::io::usd::bounds::{self, Bounds};
use crate::io::usd::layer::{DEFAULT, Datum, Lookup, Prim};
use crate::io::usd::native::Slot;
use crate::scene::{Filler, Scene, Source, Timing, Value};

/// The attributes that hold boxes.
pub const EXTENTS: [&str; 2] = ["extent", "extentsHint"];

/// The samples of one of the [`EXTENTS`]. A constant has one, at the first frame.
struct Series {
    samples: Vec<(f64, Value)>,
    is_keyed: bool,
}

/// An object, and one of its attributes.
pub type Key = (usize, Slot);

/// Those that are being grown.
type Extents = HashMap<Key, Series>;

/// Knows which points each box has to enclose.
pub struct Encloser {
    nested: Nested,
    /// By object with an extent, the points that it shows itself.
    own: BTreeMap<usize, usize>,
}

/// What the boxes are grown from: the layer's prims and slots, and its samples.
pub struct Written<'a> {
    pub prims: &'a [Prim],
    pub slots: &'a Slots,
    pub source: &'a mut dyn Source,
    pub filler: &'a mut Filler,
}

pub fn is_extent((_, slot): &Key) -> bool {
    matches!(slot, Slot::Values(name) | Slot::Default(name) if EXTENTS.contains(&name.as_str()))
}

impl Encloser {
    pub fn new(scene: &Scene, prims: &[Prim], slots: &Slots) -> Result<Self> {
        Ok(Self { nested: Nested::new(scene, prims, slots)?, own: own_points(scene, prims, slots) })
    }

    /// Every property that holds boxes, with its samples. `known` has the box of each sample of each positions.
    pub fn all(&self, written: &mut Written, known: &[Vec<Bounds>]) -> Result<Vec<(usize, Vec<Value>)>> {
        let mut extents = Extents::new();
        for (key, &property) in written.slots.iter().filter(|(key, _)| is_extent(key)) {
            let count = written.source.keys(property).len().max(1);
            extents.insert(key.clone(), Series::read(written.source, property, 0..count)?);
        }
        self.grow(written, &mut extents, 0..written.source.times().len(), known)?;
        Ok(extents.into_iter().map(|(key, series)| (written.slots[&key], series.into_values())).collect())
    }

    /// One sample as [`all`](Self::all) gives it, with the others that depend on the same points, each by its number.
    pub fn around(&self, written: &mut Written, key: &Key, sample: usize) -> Result<Vec<(usize, Value)>> {
        let property = written.slots[key];
        let samples = self.linked(written.source, key, property, sample);
        let keys = written.source.keys(property);
        // The first and the last box hold beyond their keys.
        let start = if samples.start == 0 { 0 } else { keys[samples.start] };
        let end = match key.1 {
            Slot::Default(_) => 1,
            _ if samples.end < keys.len() => keys[samples.end - 1] + 1,
            _ => written.source.times().len(),
        };
        let mut extents = Extents::from([(key.clone(), Series::read(written.source, property, samples.clone())?)]);
        self.grow(written, &mut extents, start..end, &[])?;
        Ok(samples.zip(extents.into_values().flat_map(Series::into_values)).collect())
    }

    /// The samples that grow together with one. Points between two boxes make both grow.
    fn linked(&self, source: &dyn Source, key: &Key, property: usize, sample: usize) -> Range<usize> {
        let keys = source.keys(property);
        let points = self.own.get(&key.0).filter(|_| *key == extent(key.0)).copied();
        let declared = points.map(|points| &source.scene().properties[points]);
        if keys.is_empty() || declared.is_some_and(|points| points.timing == Timing::Constant) {
            return 0..keys.len().max(1);
        }
        let takes_any_frame = self.nested.has(key) || declared.is_some_and(|it| it.alias.is_some());
        let their_keys = points.map_or(&[][..], |points| source.keys(points));
        let is_linked_to_next = |sample: &usize| {
            let [before, after] = [keys[*sample], keys[sample + 1]];
            let next_points = their_keys.get(their_keys.partition_point(|&frame| frame <= before));
            if takes_any_frame { before + 1 < after } else { next_points.is_some_and(|&frame| frame < after) }
        };
        let earlier = (0..sample).rev().take_while(is_linked_to_next).count();
        let later = (sample..keys.len() - 1).take_while(is_linked_to_next).count();
        sample - earlier..sample + later + 1
    }

    /// Grows some boxes around the points of some frames.
    fn grow(
        &self,
        written: &mut Written,
        extents: &mut Extents,
        frames: Range<usize>,
        known: &[Vec<Bounds>],
    ) -> Result<()> {
        self.nested.enclose(written, extents, &frames)?;
        let objects =
            extents.keys().filter(|(_, slot)| matches!(slot, Slot::Values(it) | Slot::Default(it) if it == EXTENTS[0]));
        let own = BTreeMap::from_iter(objects.filter_map(|(object, _)| Some((*object, *self.own.get(object)?))));
        for (&object, boxes) in own.keys().zip(own_boxes(written, known, &own, &frames)?) {
            // A default that the points have apart from their samples is exact.
            let has_exact_default = written.slots.contains_key(&(object, Slot::Default("points".into())));
            enclose_own(&written.prims[object], object, &boxes, has_exact_default, extents);
        }
        Ok(())
    }
}

/// For each object and its points, their box in the first frame, and wherever they or the extent have a key.
///
/// Between the keys of both, a box that moves in a line encloses points that do. An empty extent stands for the box of
/// its points' sample, even while those are blocked.
fn own_boxes(
    Written { slots, source, filler, .. }: &mut Written,
    known: &[Vec<Bounds>],
    own: &BTreeMap<usize, usize>,
    wanted: &Range<usize>,
) -> Result<Vec<Vec<(f64, Bounds)>>> {
    let mut all = Vec::new();
    // The boxes that take reading the points back, by frame: each with its property, and its place in `all`.
    let mut unknown = BTreeMap::<usize, Vec<(usize, [usize; 2])>>::new();
    for (&object, &points) in own {
        let property = &source.scene().properties[points];
        let keys = source.keys(points);
        let mut frames = match property.timing {
            Timing::Constant => vec![0],
            _ if property.alias.is_some() => match source.breakpoints(points).frames() {
                Some(frames) => [&[0], frames, source.keys(slots[&extent(object)])].concat(),
                None => Vec::from_iter(wanted.clone()),
            },
            _ => [&[0], keys, source.keys(slots[&extent(object)])].concat(),
        };
        frames.retain(|frame| wanted.contains(frame));
        frames.sort();
        frames.dedup();
        let mut boxes = Vec::with_capacity(frames.len());
        for frame in frames {
            let sample = if property.timing == Timing::Constant { Some(0) } else { keys.binary_search(&frame).ok() };
            let bounds = sample.and_then(|sample| known.get(points)?.get(sample).copied());
            if bounds.is_none() {
                unknown.entry(frame).or_default().push((points, [all.len(), boxes.len()]));
            }
            boxes.push((source.times()[frame], bounds.unwrap_or(bounds::EMPTY)));
        }
        all.push(boxes);
    }
    for (frame, mut takers) in unknown {
        takers.sort();
        let same_points = || takers.chunk_by(|a, b| a.0 == b.0);
        filler.interpolate(*source, frame, &Vec::from_iter(same_points().map(|takers| takers[0].0)))?;
        for takers in same_points() {
            let bounds = filler.frame.floats(takers[0].0).map_or(bounds::EMPTY, |points| bounds::of(points));
            takers.iter().for_each(|&(_, [object, at])| all[object][at].1 = bounds);
        }
    }
    Ok(all)
}

fn extent(object: usize) -> Key {
    (object, Slot::Values("extent".into()))
}

/// A box that changes need enclose nothing while it or the points are blocked.
fn lacks(prim: &Prim, attribute: &str, time: f64) -> bool {
    prim.member(attribute).is_some_and(|member| is_blocked(member.fields.samples(), time))
}

/// Each object with an extent, and the points that it shows itself: its own, its variant's or its source's.
fn own_points(scene: &Scene, prims: &[Prim], slots: &Slots) -> BTreeMap<usize, usize> {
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

impl Series {
    fn read(source: &mut dyn Source, property: usize, samples: Range<usize>) -> Result<Self> {
        let is_keyed = source.scene().properties[property].timing != Timing::Constant;
        let read = |sample: usize| {
            let frame = source.keys(property).get(sample).copied().unwrap_or(0);
            Ok((source.times()[frame], sample_of(source, property, frame)?))
        };
        Ok(Self { samples: samples.map(read).collect::<Result<_>>()?, is_keyed })
    }

    fn into_values(self) -> Vec<Value> {
        self.samples.into_iter().map(|(_, value)| value).collect()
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
