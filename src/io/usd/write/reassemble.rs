//! Puts a scene that came from USD back together as its layer.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use super::part::{self, Cut};
use super::{Output, range};
use crate::error::{Context, Result, bail};
use crate::io::usd::bounds::Bounds;
use crate::io::usd::column::{self, Samples, Shared};
use crate::io::usd::layer::{DEFAULT, Datum, Layer, Lookup, Member, Prim, SAMPLES};
use crate::io::usd::native::{Header, Slot};
use crate::io::usd::sample::{Faces, Sample, Series};
use crate::io::usd::types::{Type, Typed};
use crate::io::usd::{CURVE_SIZES, FACE_CORNERS, FACE_SIZES, VISIBILITIES, package};
use crate::scene::{Scene, Timing, Value};

/// The properties that have samples, by their object and their slot.
pub type Slots = HashMap<(usize, Slot), usize>;

/// All that a layer is made of, once every sample has come.
pub struct Parts {
    pub header: Header,
    pub prims: Vec<Prim>,
    pub were_prototypes: Vec<bool>,
    /// A property of which the layer takes only the first sample is a constant here.
    pub scene: Scene,
    pub times: Vec<f64>,
    pub slots: Slots,
    pub files: Vec<package::File>,
    /// For each property: its samples, their frames, and their boxes if they are positions.
    pub samples: Vec<Samples>,
    pub keys: Vec<Arc<[usize]>>,
    pub boxes: Vec<Vec<Bounds>>,
}

impl Parts {
    /// A property's samples with their times. A constant's is that of the first frame.
    fn series(&self, property: usize) -> Series {
        let frames = self.keys[property].iter().copied().chain([0]);
        frames.map(|frame| self.times[frame]).zip(self.samples[property].iter()).collect()
    }

    pub fn into_layer(mut self) -> Result<Output> {
        let cut = Cut::new(range(&self.times).unwrap_or(self.header.range), self.header.range);
        let mut layer = Layer { fields: take(&mut self.header.fields), prims: take(&mut self.prims) };
        let mut properties = vec![Vec::new(); layer.prims.len()];
        for (&(object, _), &property) in self.slots.iter().filter(|((object, _), _)| *object < layer.prims.len()) {
            properties[object].push(property);
        }
        let mut times = Shared::default();
        for (object, prim) in layer.prims.iter_mut().enumerate() {
            let find = |slot: fn(String) -> Slot, name: &str| self.slots.get(&(object, slot(name.into()))).copied();
            for member in &mut prim.members {
                fill(member, find, &self, cut, &mut times).at(format_args!("{:?} of {:?}", member.name, prim.name))?;
            }
            // The prim has the samples now, and memory need not hold them twice.
            properties[object].iter().for_each(|&property| self.samples[property] = Samples::default());
        }
        cut.declare(&mut layer.fields);
        relabel(&mut layer, &self.scene);
        part::hide_sources(&mut layer, &self.scene, &self.were_prototypes);
        let pruned = if layer.prims.len() < self.header.objects { part::prune(&mut layer) } else { None };
        let notes = pruned.into_iter().chain(cut.note(&layer)).collect();
        Ok(Output { layer, files: self.files, notes })
    }
}

/// Gives an attribute its values. One whose property is missing, as in an object kept only as a parent, gets none.
fn fill(
    member: &mut Member,
    find: impl Fn(fn(String) -> Slot, &str) -> Option<usize>,
    parts: &Parts,
    cut: Cut,
    times: &mut Shared<f64>,
) -> Result<()> {
    let has_default = member.fields.get(DEFAULT) == Some(&Datum::Held);
    if !has_default && !member.fields.contains_key(SAMPLES) {
        return Ok(());
    }
    let ty = member.ty();
    let own = find(Slot::Values, &member.name);
    let is_keyed = own.is_some_and(|own| parts.scene.properties[own].timing != Timing::Constant);
    let data: Vec<(f64, Datum)> = match own {
        Some(own) => {
            parts.series(own).iter().map(|(time, sample)| Ok((*time, datum(ty, sample)?))).collect::<Result<_>>()?
        }
        None => {
            let points = find(Slot::Values, "points").filter(|_| ty == Some(Type::of("int[]")));
            points.and_then(|points| implied(&member.name, &parts.series(points))).unwrap_or_default()
        }
    };
    let held = |time: f64| data.get(data.partition_point(|it| it.0 <= time).saturating_sub(1)).map(|it| it.1.clone());

    if has_default {
        let own = find(Slot::Default, &member.name).map(|own| datum(ty, &parts.series(own)[0].1)).transpose()?;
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
