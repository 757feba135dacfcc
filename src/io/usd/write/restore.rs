//! Takes the samples of a scene that came from USD, as they come or as promises, for its own layer.

use std::collections::HashMap;
use std::mem::take;
use std::ops::Range;

use super::extents::{EXTENTS, Encloser, Written};
use super::part::Cut;
use super::reassemble::{Parts, Slots};
use super::recorder::Recorder;
use super::{Output, range, sample_of};
use crate::error::{Context, Result};
use crate::io::usd::binary::{Heap, Stored};
use crate::io::usd::bounds::{self, Bounds};
use crate::io::usd::column::{Samples, Shared};
use crate::io::usd::layer::{Datum, Lookup, Member, Prim, SAMPLES};
use crate::io::usd::native::{Header, Natives, Slot};
use crate::io::usd::recording::Recording;
use crate::io::usd::sample::{Faces, Sample};
use crate::io::usd::types::{Scalar, Type};
use crate::scene::{Filler, Frame, Property, Scene, Source, Timing, Value};

pub struct Restorer {
    header: Header,
    /// The layer's prims, and whether each was a prototype.
    prims: Vec<Prim>,
    were_prototypes: Vec<bool>,
    /// For each property.
    tracks: Vec<Track>,
}

/// A sample that is read only when it is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Deferred {
    Values {
        property: usize,
        frame: usize,
    },
    /// The sizes of the faces of some positions if `list` is 0, and else their corners.
    Faces {
        property: usize,
        frame: usize,
        list: u8,
    },
    /// A box that may have to grow.
    Extent {
        property: usize,
        sample: usize,
    },
}

/// One property's samples so far.
struct Track {
    slot: Option<Slot>,
    /// The type of its attribute, and whether that is one of the [`EXTENTS`].
    ty: Option<Type>,
    is_extent: bool,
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
    pub fn finish(self, scene: Scene, times: Vec<f64>, heap: &mut Heap) -> Result<Output> {
        let mut parts = self.gather(scene, times);
        let Parts { scene, times, keys, samples, .. } = &mut parts;
        let (name, store) = ("what was written".into(), heap.store()?);
        let mut recording = Recording::new(name, take(scene), times.clone(), keys.clone(), take(samples), store);
        let encloser = Encloser::new(&recording.scene, &parts.prims, &parts.slots)?;
        let filler = &mut Filler::new(&recording.scene);
        let written = &mut Written { prims: &parts.prims, slots: &parts.slots, source: &mut recording, filler };
        for (property, boxes) in encloser.all(written, &parts.boxes)? {
            recording.samples[property] = boxes.into_iter().map(Sample::Value).collect();
        }
        Parts { scene: recording.scene, samples: recording.samples, ..parts }.into_layer()
    }

    /// Takes a whole source without reading its numbers. `pending` gives what stands for each of those samples.
    pub fn defer(
        mut self,
        source: &mut dyn Source,
        pending: &mut dyn FnMut(Type, Deferred) -> Stored,
    ) -> Result<Parts> {
        let scene = source.scene().clone();
        let times = source.times().to_vec();
        for (property, track) in self.tracks.iter_mut().enumerate() {
            // Only a package has room for other files.
            if matches!(track.slot, Some(Slot::File(_))) {
                continue;
            }
            for frame in source.keys(property).to_vec() {
                if !track.takes(times[frame]) {
                    continue;
                }
                track.add_frame(frame);
                if track.slot.is_none() {
                    continue;
                }
                let sample = match track.ty.filter(|ty| ty.scalar() != Scalar::Text) {
                    Some(ty) if track.is_extent => {
                        Sample::Stored(pending(ty, Deferred::Extent { property, sample: track.samples.len() }))
                    }
                    Some(ty) if scene.properties[property].is_positions() => {
                        let mut list = |list| pending(Type::of("int[]"), Deferred::Faces { property, frame, list });
                        let faces = Faces::new(0, [0, 1].map(|number| Some(Sample::Stored(list(number)))));
                        Sample::Stored(pending(ty, Deferred::Values { property, frame })).over(&faces)
                    }
                    Some(ty) => Sample::Stored(pending(ty, Deferred::Values { property, frame })),
                    None => Sample::Value(sample_of(source, property, frame)?),
                };
                track.samples.push(sample);
            }
        }
        Ok(self.gather(scene, times))
    }

    fn gather(self, scene: Scene, times: Vec<f64>) -> Parts {
        let Self { header, prims, were_prototypes, tracks } = self;
        let mut parts = Parts {
            header,
            prims,
            were_prototypes,
            scene,
            times,
            slots: Slots::new(),
            files: Vec::new(),
            samples: Vec::new(),
            keys: Vec::new(),
            boxes: Vec::new(),
        };
        let mut shared_keys = Shared::default();
        for (index, Track { slot, taken, samples, mut frames, boxes, .. }) in tracks.into_iter().enumerate() {
            let property = &mut parts.scene.properties[index];
            if matches!(taken, Taken::First) {
                property.timing = Timing::Constant;
                frames.clear();
            }
            match (slot, samples.get(0)) {
                (Some(Slot::File(name)), Some(Sample::Value(Value::Text(bytes)))) => parts.files.push((name, bytes)),
                (Some(slot), Some(_)) => _ = parts.slots.insert((property.object, slot), index),
                _ => {}
            }
            parts.samples.push(samples);
            parts.keys.push(shared_keys.share(frames.into_iter().flatten()));
            parts.boxes.push(boxes.unwrap_or_default());
        }
        parts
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
        let ty = member.and_then(Member::ty);
        let is_extent = member.is_some_and(|member| EXTENTS.contains(&member.name.as_str()));
        // Boxes may still have to grow.
        let recorder = ty.filter(|_| !is_extent).map(|ty| Recorder::new(ty, property.is_positions()));
        Self {
            slot,
            ty,
            is_extent,
            recorder,
            taken,
            samples: Samples::default(),
            frames: Vec::new(),
            boxes: property.is_positions().then(Vec::new),
        }
    }

    /// Whether the layer has its next sample, which is at this time.
    fn takes(&self, time: f64) -> bool {
        match &self.taken {
            Taken::All => true,
            Taken::First => self.frames.is_empty(),
            Taken::Listed(own, cut) => cut.ends_at(time) || own.binary_search_by(|it| it.total_cmp(&time)).is_ok(),
            Taken::None => false,
        }
    }

    fn add_frame(&mut self, index: usize) {
        match self.frames.last_mut() {
            Some(run) if run.end == index => run.end += 1,
            _ => self.frames.push(index..index + 1),
        }
    }

    fn push(&mut self, index: usize, time: f64, value: &Value, heap: &mut Heap) -> Result<()> {
        if !self.takes(time) {
            return Ok(());
        }
        let sample = match &mut self.recorder {
            Some(recorder) => recorder.record(value, heap)?,
            None => Sample::Value(value.clone()),
        };
        self.samples.push(sample);
        self.add_frame(index);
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
