//! Puts a scene that came from USD back together as its layer.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::extents::{self, EXTENTS};
use super::part::{self, Cut};
use super::recorder::Recorder;
use super::{Output, range};
use crate::error::{Context, Result, bail};
use crate::io::usd::binary::Heap;
use crate::io::usd::bounds::{self, Bounds};
use crate::io::usd::column::{self, Samples, Shared};
use crate::io::usd::layer::{DEFAULT, Datum, Layer, Lookup, Member, Prim, SAMPLES};
use crate::io::usd::native::{Header, Natives, Slot};
use crate::io::usd::recording::Recording;
use crate::io::usd::sample::{Faces, Sample, Series};
use crate::io::usd::types::{Type, Typed};
use crate::io::usd::{CURVE_SIZES, FACE_CORNERS, FACE_SIZES, VISIBILITIES};
use crate::scene::{Frame, Property, Scene, Source, Timing, Value};

/// The properties that have samples, by their object and their slot.
pub type Slots = HashMap<(usize, Slot), usize>;

pub struct Restorer {
    header: Header,
    /// The layer's prims, and whether each was a prototype.
    prims: Vec<Prim>,
    were_prototypes: Vec<bool>,
    /// For each property.
    tracks: Vec<Track>,
}

/// One property's samples so far.
struct Track {
    slot: Option<Slot>,
    /// What puts them on the heap. Without one they stay in memory.
    recorder: Option<Recorder>,
    taken: Taken,
    samples: Samples,
    /// Their frames, in runs.
    frames: Vec<Range<usize>>,
    /// The box of each sample, if they are positions.
    boxes: Option<Vec<Bounds>>,
}

/// Which of a property's samples the layer has. Points may have others, where only their faces changed.
enum Taken {
    All,
    First,
    /// Those at the times that the attribute lists, and at the ends of a cut.
    Listed(Vec<f64>, Cut),
    /// An alias has its original's.
    None,
}

impl Restorer {
    /// `times` are those of the frames that will come.
    pub fn new(scene: &Scene, times: &[f64]) -> Result<Self> {
        let mut natives = Natives::default();
        let header = natives.header(&scene.native)?;
        let (prims, were_prototypes) = prims(scene, &mut natives)?;
        let cut = Cut::new(range(times).unwrap_or(header.range), header.range);
        let members = prims
            .iter()
            .enumerate()
            .flat_map(|(object, prim)| prim.members.iter().map(move |member| ((object, member.name.as_str()), member)));
        let members: HashMap<(usize, &str), &Member> = members.collect();
        let track = |property: &Property| {
            let slot = Slot::read(&property.native)?;
            let member = match &slot {
                Some(Slot::Values(name) | Slot::Default(name)) => members.get(&(property.object, name)).copied(),
                _ => None,
            };
            Ok(Track::new(property, slot, member, cut))
        };
        let tracks = scene.properties.iter().map(track).collect::<Result<_>>()?;
        Ok(Self { header, prims, were_prototypes, tracks })
    }

    /// The layer's name in its package; empty if it had none.
    pub fn packaged(&self) -> &str {
        &self.header.packaged
    }

    /// Takes the frame at an index.
    pub fn push(
        &mut self,
        scene: &Scene,
        index: usize,
        frame: &Frame,
        sampled: &[usize],
        heap: &mut Heap,
    ) -> Result<()> {
        for &property in sampled {
            if let Some(value) = &frame.values[property] {
                let pushed = self.tracks[property].push(index, frame.time, value, heap);
                pushed.or_else(|error| Err(error).at(scene.describe(property)))?;
            }
        }
        Ok(())
    }

    /// `times` are those of the frames that came.
    pub fn finish(self, mut scene: Scene, times: Vec<f64>, heap: &mut Heap) -> Result<Output> {
        let Self { header, prims, were_prototypes, tracks } = self;
        let cut = Cut::new(range(&times).unwrap_or(header.range), header.range);
        let mut slots = Slots::new();
        let mut files = Vec::new();
        let mut all_samples = Vec::new();
        let mut keys = Vec::new();
        let mut shared_keys = Shared::default();
        let mut all_boxes = Vec::new();
        for (index, Track { slot, taken, samples, mut frames, boxes, .. }) in tracks.into_iter().enumerate() {
            let property = &mut scene.properties[index];
            if matches!(taken, Taken::First) {
                property.timing = Timing::Constant;
                frames.clear();
            }
            match (slot, samples.get(0)) {
                (Some(Slot::File(name)), Some(Sample::Value(Value::Text(bytes)))) => {
                    files.push((name, bytes));
                }
                (Some(slot), Some(_)) => _ = slots.insert((property.object, slot), index),
                _ => {}
            }
            all_samples.push(samples);
            keys.push(shared_keys.share(frames.into_iter().flatten()));
            all_boxes.push(boxes.unwrap_or_default());
        }
        let mut recording = Recording::new("what was written".into(), scene, times, keys, all_samples, heap.store()?);
        extents::enclose(&mut recording, &all_boxes, &prims, &slots)?;

        let mut layer = Layer { fields: header.fields, prims };
        let mut properties = vec![Vec::new(); layer.prims.len()];
        for (&(object, _), &property) in slots.iter().filter(|((object, _), _)| *object < layer.prims.len()) {
            properties[object].push(property);
        }
        let mut times = Shared::default();
        for (object, prim) in layer.prims.iter_mut().enumerate() {
            let find = |slot: fn(String) -> Slot, name: &str| slots.get(&(object, slot(name.into()))).copied();
            for member in &mut prim.members {
                fill(member, find, &recording, cut, &mut times)
                    .at(format_args!("{:?} of {:?}", member.name, prim.name))?;
            }
            // The prim has the samples now, and memory need not hold them twice.
            properties[object].iter().for_each(|&property| recording.samples[property] = Samples::default());
        }
        cut.declare(&mut layer.fields);
        relabel(&mut layer, recording.scene());
        part::hide_sources(&mut layer, recording.scene(), &were_prototypes);
        let pruned = if layer.prims.len() < header.objects { part::prune(&mut layer) } else { None };
        let notes = pruned.into_iter().chain(cut.note(&layer)).collect();
        Ok(Output { layer, files, notes })
    }
}

impl Track {
    /// `member` is the attribute that the property belongs to.
    fn new(property: &Property, slot: Option<Slot>, member: Option<&Member>, cut: Cut) -> Self {
        let points = member.filter(|_| property.is_positions() && property.timing == Timing::Keys);
        let taken = match points {
            _ if property.alias.is_some() => Taken::None,
            _ if property.timing == Timing::Constant => Taken::First,
            Some(points) if !points.fields.contains_key(SAMPLES) => Taken::First,
            Some(points) if points.fields.samples().iter().any(|(_, datum)| *datum == Datum::Held) => {
                Taken::Listed(points.fields.samples().iter().map(|(time, _)| *time).collect(), cut)
            }
            _ => Taken::All,
        };
        // Boxes may still have to grow.
        let ty = member.filter(|member| !EXTENTS.contains(&member.name.as_str())).and_then(Member::ty);
        let recorder = ty.map(|ty| Recorder::new(ty, property.is_positions()));
        Self {
            slot,
            recorder,
            taken,
            samples: Samples::default(),
            frames: Vec::new(),
            boxes: property.is_positions().then(Vec::new),
        }
    }

    fn push(&mut self, index: usize, time: f64, value: &Value, heap: &mut Heap) -> Result<()> {
        let is_taken = match &self.taken {
            Taken::All => true,
            Taken::First => self.frames.is_empty(),
            Taken::Listed(own, cut) => cut.ends_at(time) || own.binary_search_by(|it| it.total_cmp(&time)).is_ok(),
            Taken::None => false,
        };
        if !is_taken {
            return Ok(());
        }
        let sample = match &mut self.recorder {
            Some(recorder) => recorder.record(value, heap)?,
            None => Sample::Value(value.clone()),
        };
        self.samples.push(sample);
        match self.frames.last_mut() {
            Some(run) if run.end == index => run.end += 1,
            _ => self.frames.push(index..index + 1),
        }
        if let Some(boxes) = &mut self.boxes {
            boxes.push(value.floats().map_or(bounds::EMPTY, |points| bounds::of(points)));
        }
        Ok(())
    }
}

/// The layer's prims, and whether each was a prototype. A package's files and composed prims come after them.
fn prims(scene: &Scene, natives: &mut Natives) -> Result<(Vec<Prim>, Vec<bool>)> {
    let count = scene.objects.iter().rposition(|object| !object.native.is_empty()).map_or(0, |last| last + 1);
    let objects = scene.objects[..count].iter().map(|object| {
        let (prim, prototype) = natives.prim(&object.native).at(format_args!("{:?}", object.name))?;
        Ok((Prim { name: object.name.clone(), parent: object.parent, ..prim }, prototype))
    });
    objects.collect()
}

/// Gives an attribute its values. One whose property is missing, as in an object kept only as a parent, gets none.
fn fill(
    member: &mut Member,
    find: impl Fn(fn(String) -> Slot, &str) -> Option<usize>,
    recording: &Recording,
    cut: Cut,
    times: &mut Shared<f64>,
) -> Result<()> {
    let has_default = member.fields.get(DEFAULT) == Some(&Datum::Held);
    if !has_default && !member.fields.contains_key(SAMPLES) {
        return Ok(());
    }
    let ty = member.ty();
    let own = find(Slot::Values, &member.name);
    let is_keyed = own.is_some_and(|own| recording.scene.properties[own].timing != Timing::Constant);
    let data: Vec<(f64, Datum)> = match own {
        Some(own) => {
            recording.series(own).iter().map(|(time, sample)| Ok((*time, datum(ty, sample)?))).collect::<Result<_>>()?
        }
        None => {
            let points = find(Slot::Values, "points").filter(|_| ty == Some(Type::of("int[]")));
            points.and_then(|points| implied(&member.name, &recording.series(points))).unwrap_or_default()
        }
    };
    let held = |time: f64| data.get(data.partition_point(|it| it.0 <= time).saturating_sub(1)).map(|it| it.1.clone());

    if has_default {
        let own = find(Slot::Default, &member.name).map(|own| datum(ty, &recording.series(own)[0].1)).transpose()?;
        member.fields.remove(DEFAULT);
        member.fields.extend(own.or(held(f64::MIN)).map(|default| (DEFAULT.into(), default)));
    }
    if member.fields.contains_key(SAMPLES) {
        let stored = cut.samples(member.fields.samples()).into_iter();
        let stored = stored.filter_map(|(time, it)| Some((time, if it == Datum::Held { held(time)? } else { it })));
        let listed = member.fields.samples();
        let keys = data.iter().filter(|key| is_keyed && !is_blocked(listed, key.0)).cloned();
        member.fields.insert(SAMPLES.into(), column::pack(keys.chain(stored).collect(), times));
    }
    Ok(())
}

/// Whether a block, or another sample that is not its property's, holds at a time.
///
/// `samples` are those that an attribute has kept. If it has any such sample, it has kept all times.
pub fn is_blocked(samples: &[(f64, Datum)], time: f64) -> bool {
    samples.get(samples.partition_point(|it| it.0 <= time).saturating_sub(1)).is_some_and(|it| it.1 != Datum::Held)
}

/// The values of an attribute that lists faces or curves, from the samples of the points.
fn implied(name: &str, points: &Series) -> Option<Vec<(f64, Datum)>> {
    let list = match name {
        FACE_SIZES | CURVE_SIZES => 0,
        FACE_CORNERS => 1,
        _ => return None,
    };
    let datum = |faces: &Arc<Faces>| match faces.lists[list] {
        Some(Sample::Stored(stored)) => Some(Datum::Stored(stored)),
        _ => None,
    };
    points.iter().map(|(time, sample)| Some((*time, datum(sample.faces()?)?))).collect()
}

fn datum(ty: Option<Type>, sample: &Sample) -> Result<Datum> {
    Ok(match (ty, sample.without_faces()) {
        (_, Sample::Stored(stored)) => Datum::Stored(*stored),
        (Some(ty), Sample::Value(flag @ Value::Integers(_))) if ty == Type::of("token") => {
            Datum::token(VISIBILITIES[usize::from(flag.number(0) != Some(0.0))])
        }
        (Some(ty), Sample::Value(value)) => Datum::Typed(Typed::new(ty, value)?),
        _ => bail!(Corrupt, "it has values but no type"),
    })
}

/// Records a frame rate or a unit that the user gave in place of the layer's own.
fn relabel(layer: &mut Layer, scene: &Scene) {
    if let Some(fps) = scene.fps.filter(|&fps| fps != layer.fps()) {
        layer.fields.extend(["timeCodesPerSecond", "framesPerSecond"].map(|name| (name.into(), Datum::double(fps))));
    }
    if let Some(unit) = scene.metres_per_unit.filter(|&unit| unit != layer.metres_per_unit()) {
        layer.fields.insert("metersPerUnit".into(), Datum::double(unit));
    }
}
