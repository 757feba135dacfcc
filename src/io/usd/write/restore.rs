//! Puts a scene that came from USD back together as its layer.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Output, extents, integers, part, range};
use crate::error::{Context, Result, bail};
use crate::io::usd::layer::{DEFAULT, Datum, Layer, Lookup, Member, Prim, SAMPLES};
use crate::io::usd::native::{Natives, Slot};
use crate::io::usd::package::File;
use crate::io::usd::types::{Type, Typed};
use crate::io::usd::{CURVE_SIZES, FACE_CORNERS, FACE_SIZES, VISIBILITIES};
use crate::scene::{Clip, Scene, Source, Timing, Topology, Value};

/// The samples of one property. A constant has one, at the first frame.
#[derive(Clone, Default)]
pub struct Series {
    pub samples: Vec<(f64, Value)>,
    pub is_keyed: bool,
}

/// All properties, by their object and their slot.
pub type Slots = HashMap<(usize, Slot), Series>;

pub fn run(clip: Clip) -> Result<Output> {
    let mut natives = Natives::default();
    let header = natives.header(&clip.scene().native)?;
    let (prims, were_prototypes) = prims(clip.scene(), &mut natives)?;
    let cut = part::Cut::new(range(&clip), header.range);
    let mut clip = without_padding(clip, &prims, cut);
    let (mut slots, files) = slots(&clip)?;
    extents::enclose(&mut clip, &prims, &mut slots)?;

    let mut layer = Layer { fields: header.fields, prims };
    for (object, prim) in layer.prims.iter_mut().enumerate() {
        for member in &mut prim.members {
            fill(member, object, &slots, cut).at(format_args!("{:?} of {:?}", member.name, prim.name))?;
        }
    }
    cut.declare(&mut layer.fields);
    relabel(&mut layer, clip.scene());
    part::hide_sources(&mut layer, clip.scene(), &were_prototypes);
    let pruned = if layer.prims.len() < header.objects { part::prune(&mut layer) } else { None };
    let notes = pruned.into_iter().chain(cut.note(&layer)).collect();
    Ok(Output { layer, packaged: header.packaged, files, notes })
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

/// Drops the samples that points got only because their faces changed. Such points have kept their own times.
fn without_padding(clip: Clip, prims: &[Prim], cut: part::Cut) -> Clip {
    let (mut scene, mut frames) = (clip.scene().clone(), clip.frames().to_vec());
    for (prim, positions) in prims.iter().zip(scene.stored_positions()) {
        let keyed = positions.filter(|&it| scene.properties[it].timing == Timing::Keys);
        let Some((points, positions)) = prim.member("points").zip(keyed) else { continue };
        let own = points.fields.samples();
        if !points.fields.contains_key(SAMPLES) {
            let first = frames.iter().find_map(|frame| frame.values[positions].clone());
            frames.iter_mut().for_each(|frame| frame.values[positions].clone_from(&first));
            scene.properties[positions].timing = Timing::Constant;
        } else if own.iter().any(|sample| sample.1 == Datum::Held) {
            let is_own = |time: f64| cut.ends_at(time) || own.binary_search_by(|it| it.0.total_cmp(&time)).is_ok();
            frames.iter_mut().filter(|frame| !is_own(frame.time)).for_each(|frame| frame.values[positions] = None);
        }
    }
    Clip::new(scene, frames)
}

fn slots(clip: &Clip) -> Result<(Slots, Vec<File>)> {
    let (mut slots, mut files) = (Slots::new(), Vec::new());
    for (index, property) in clip.scene().properties.iter().enumerate().filter(|(_, it)| it.alias.is_none()) {
        let is_keyed = property.timing != Timing::Constant;
        let samples = clip.frames().iter().filter_map(|frame| Some((frame.time, frame.values[index].clone()?)));
        let samples: Vec<_> = samples.take(if is_keyed { usize::MAX } else { 1 }).collect();
        match (Slot::read(&property.native)?, samples.first()) {
            (Some(Slot::File(name)), Some((_, Value::Text(bytes)))) => files.push((name, Arc::clone(bytes))),
            (Some(slot), Some(_)) => _ = slots.insert((property.object, slot), Series { samples, is_keyed }),
            _ => {}
        }
    }
    Ok((slots, files))
}

/// Gives an attribute its values. One whose property is missing, as in an object kept only as a parent, gets none.
fn fill(member: &mut Member, object: usize, slots: &Slots, cut: part::Cut) -> Result<()> {
    let find = |slot: fn(String) -> Slot, name: &str| slots.get(&(object, slot(name.into())));
    let points = find(Slot::Values, "points").filter(|_| member.ty() == Some(Type::of("int[]")));
    let implied = || implied(&member.name, points?);
    let series = find(Slot::Values, &member.name).cloned().or_else(implied).unwrap_or_default();
    let data = series.samples.iter().map(|(time, value)| Ok((*time, datum(member, value)?)));
    let data = data.collect::<Result<Vec<_>>>()?;
    let held = |time: f64| data.get(data.partition_point(|it| it.0 <= time).saturating_sub(1)).map(|it| it.1.clone());

    if member.fields.get(DEFAULT) == Some(&Datum::Held) {
        let own = find(Slot::Default, &member.name).map(|own| datum(member, &own.samples[0].1)).transpose()?;
        member.fields.remove(DEFAULT);
        member.fields.extend(own.or(held(f64::MIN)).map(|default| (DEFAULT.into(), default)));
    }
    if member.fields.contains_key(SAMPLES) {
        let stored = cut.samples(member.fields.samples()).into_iter();
        let stored = stored.filter_map(|(time, it)| Some((time, if it == Datum::Held { held(time)? } else { it })));
        let keys = data.iter().filter(|key| series.is_keyed && !is_blocked(member, key.0)).cloned();
        member.fields.insert(SAMPLES.into(), Datum::samples(keys.chain(stored).collect()));
    }
    Ok(())
}

/// Whether a block, or another sample that is not its property's, holds at a time. If it has any, it lists all times.
pub fn is_blocked(member: &Member, time: f64) -> bool {
    let samples = member.fields.samples();
    samples.get(samples.partition_point(|it| it.0 <= time).saturating_sub(1)).is_some_and(|it| it.1 != Datum::Held)
}

/// The values of an attribute that lists faces or curves, from the topologies of the points.
fn implied(name: &str, points: &Series) -> Option<Series> {
    let list: fn(&Topology) -> &[u32] = match name {
        FACE_SIZES | CURVE_SIZES => Topology::sizes,
        FACE_CORNERS => Topology::corners,
        _ => return None,
    };
    let mut topologies: Vec<(f64, &Arc<Topology>)> = Vec::new();
    for (time, value) in &points.samples {
        let Value::Vertices(vertices) = value else { return None };
        topologies.push((*time, &vertices.topology));
    }
    topologies.dedup_by_key(|sample| sample.1);
    Some(Series { samples: topologies.iter().map(|it| (it.0, integers(list(it.1)))).collect(), is_keyed: false })
}

fn datum(member: &Member, value: &Value) -> Result<Datum> {
    let Some(ty) = member.ty() else { bail!(Corrupt, "it has values but no type") };
    Ok(match value {
        Value::Integers(_) if ty == Type::of("token") => {
            Datum::token(VISIBILITIES[usize::from(value.number(0) != Some(0.0))])
        }
        _ => Datum::Typed(Typed::new(ty, value)?),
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
