//! Turns one spec into an object and its properties.

use std::collections::{HashMap, HashSet};

use super::faces::{self, Adoptions};
use super::track::{self, Track};
use super::{Reader, meaning};
use crate::error::{Context, Result};
use crate::io::usd::binary::Store;
use crate::io::usd::layer::{Member, Prim};
use crate::io::usd::native::Slot;
use crate::io::usd::sample::{Faces, Sample};
use crate::io::usd::types::{Type, Typed};
use crate::io::usd::{VISIBILITIES, bounds};
use crate::scene::*;

impl Reader {
    /// Returns what is left of the spec, and the property of each attribute that has one.
    pub(super) fn add_spec(
        &mut self,
        spec: usize,
        prim: &Prim,
        adoptions: &Adoptions,
    ) -> Result<(Prim, HashMap<String, usize>)> {
        let shape = meaning::shape(prim);
        self.scene.objects.push(Object::new(&prim.name, prim.parent, shape));
        let (mut points, is_padded) = faces::points(prim, adoptions.lists(spec), &self.store).at("points")?.unzip();
        points.iter_mut().filter(|points| points.is_constant()).for_each(|points| points.series.truncate(1));
        let mut adder = Adder {
            reader: self,
            shape,
            points,
            is_padded: is_padded == Some(true),
            shares_faces: adoptions.is_shared(spec),
            common: meaning::common_names(prim, shape),
            taken: HashSet::new(),
            made: HashMap::new(),
        };
        let mut rest = prim.clone();
        rest.members.iter_mut().try_for_each(|member| adder.add_member(member).at(&member.name))?;
        let made = adder.made;
        self.link_indices(made.iter().map(|(name, index)| (name.as_str(), *index)));
        Ok((rest, made))
    }

    /// Gives each of one object's primvars its indices. Each property comes with its attribute's name.
    pub(super) fn link_indices<'a>(&mut self, properties: impl Iterator<Item = (&'a str, usize)>) {
        let properties: HashMap<&str, usize> = properties.collect();
        for (name, &property) in &properties {
            let indices = properties.get(format!("{name}:indices").as_str()).copied();
            self.scene.properties[property].indices =
                indices.filter(|&it| self.scene.properties[it].kind == Kind::Integer);
        }
    }
}

struct Adder<'a> {
    reader: &'a mut Reader,
    shape: Shape,
    points: Option<Track>,
    /// Whether the points have samples that the layer lacks. The writer drops those, and their faces with them.
    is_padded: bool,
    /// Whether aliases read its lists of faces.
    shares_faces: bool,
    common: Vec<(&'a str, &'static str)>,
    taken: HashSet<String>,
    /// Each attribute's property.
    made: HashMap<String, usize>,
}

impl Adder<'_> {
    fn add_member(&mut self, member: &mut Member) -> Result<()> {
        let Some(source) = Track::of(member) else { return Ok(()) };
        let mut common = self.common.iter().find(|pair| pair.0 == member.name).map(|pair| pair.1);
        if common == Some(VISIBLE) && visibility(&source).is_none() {
            common = None;
        }
        if common.is_none() && !meaning::is_property(member, &source) {
            return Ok(());
        }
        let name = common.map_or_else(|| self.own_name(&member.name), String::from);
        let (scope, channels) = (meaning::scope(member, self.shape), source.ty.channels());
        if let Some(default) = source.other_default(member, &self.reader.store)? {
            let slot = Some(Slot::Default(member.name.clone()));
            let series = vec![(0.0, Sample::Value(default.clone()))];
            self.reader.add(&format!("{name} default"), (default.kind(), channels, Scope::Object), slot, series);
        }
        if !self.is_padded
            && !self.shares_faces
            && self.points.as_ref().is_some_and(|points| faces::is_implied(&member.name, &source, points))
        {
            source.vacate(member, false);
            return Ok(());
        }
        let (kind, changed) = self.convert(member, &source, common, scope)?;
        let track = changed.as_ref().unwrap_or(&source);
        let is_keyed = !track.is_constant() || (member.name == "extent" && self.follows_points(track));
        let gaps = track::blocks(member);
        self.reader.block_times.extend(track::block_times(member));
        source.vacate(member, is_keyed && !(self.is_padded && common == Some(POSITIONS)));
        let mut series = changed.unwrap_or(source).series;
        if !is_keyed {
            series = series[..1].into();
        }
        let slot = Some(Slot::Values(member.name.clone()));
        let property = self.reader.add(&name, (kind, channels, scope), slot, series);
        self.reader.scene.properties[property].timing = if is_keyed { Timing::Keys } else { Timing::Constant };
        self.reader.scene.properties[property].usage = meaning::usage(member);
        self.reader.scene.properties[property].gaps = gaps;
        self.made.insert(member.name.clone(), property);
        Ok(())
    }

    fn own_name(&mut self, attribute: &str) -> String {
        meaning::own_names(attribute).find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }

    /// The kind of the attribute's property, and its values if they are not the attribute's own.
    fn convert(
        &self,
        member: &Member,
        source: &Track,
        common: Option<&str>,
        scope: Scope,
    ) -> Result<(Kind, Option<Track>)> {
        let store = &self.reader.store;
        Ok(match (common, &self.points) {
            (Some(VISIBLE), _) => (Kind::Integer, visibility(source)),
            (Some(POSITIONS), Some(points)) => (Kind::Vertex, Some(points.clone())),
            (_, Some(points)) if member.name == "extent" && !self.is_padded => {
                (source.ty.kind(), without_tight_boxes(source, points, store)?)
            }
            (_, Some(points)) => match meaning::kind(member, source, store)? {
                Kind::Vertex => (Kind::Vertex, Some(over_vertices(source, points, scope))),
                kind => (kind, None),
            },
            _ => (source.ty.kind(), None),
        })
    }

    /// Whether an extent's samples are all the boxes of moving points, and so only look alike.
    fn follows_points(&self, extent: &Track) -> bool {
        let moves = self.points.as_ref().is_some_and(|points| points.series.len() > 1);
        moves && extent.is_sampled && extent.series[0].1.scalars() == 0
    }
}

fn visibility(track: &Track) -> Option<Track> {
    let numbers = [0, 1].map(|number| Sample::Value(Value::Integers([number].into())));
    let number = |(time, sample): &(f64, Sample)| {
        let typed = Typed::new(track.ty, sample.value()?).ok()?;
        Some((*time, numbers[VISIBILITIES.iter().position(|&token| typed.strings().eq([token]))?].clone()))
    };
    Some(Track { series: track.series.iter().map(number).collect::<Option<_>>()?, ..*track })
}

/// Empties each extent that the writer can work out from the points.
fn without_tight_boxes(extent: &Track, points: &Track, store: &Store) -> Result<Option<Track>> {
    if extent.ty != Type::of("float3[]") || !(extent.is_sampled || points.series.len() == 1) {
        return Ok(None);
    }
    let boxes = points.measure(store, |points| points.floats().map(|points| bounds::of(points)))?;
    let empty = Sample::Value(Value::Floats([].into()));
    Ok(Some(extent.map(|time, sample| {
        let tight = points.exactly(time).and_then(|at| boxes[at]);
        let is_tight = tight.zip(sample.value().and_then(Value::floats)).is_some_and(|(tight, own)| tight == **own);
        if is_tight { empty.clone() } else { sample.clone() }
    })))
}

/// Gives each sample the mesh's topology if it has an element per vertex, and else that of a point cloud.
fn over_vertices(track: &Track, points: &Track, scope: Scope) -> Track {
    let mut cloud = Faces::new(0, [None, None]);
    track.map(|time, sample| {
        let count = sample.scalars() / track.ty.channels();
        let faces = match points.held(time).faces() {
            Some(mesh) if scope == Scope::Vertex && mesh.vertices == count => mesh,
            _ if cloud.vertices == count => &cloud,
            _ => {
                cloud = Faces::new(count, [None, None]);
                &cloud
            }
        };
        sample.clone().over(faces)
    })
}
