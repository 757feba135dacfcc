//! A whole scene as one mesh in world space, for the formats that hold no more.

mod attributes;
mod occupancy;
mod pieces;

use std::collections::HashMap;
use std::sync::Arc;

use self::attributes::add_target;
use self::occupancy::Occupancy;
use self::pieces::{Joined, Part, Piece, positions};
use super::exchange::Exchange;
use super::{alembic, obj, usd};
use crate::error::Result;
use crate::math::spread;
use crate::scene::view::Located;
use crate::scene::{Affine, Frame, Kind, Object, Place, Scene, Source, Tracker, Value, filled, marked};

/// The geometry of every place that has vertices, in turn, hidden or not, with faces that wind anticlockwise.
///
/// Float attributes come along if they are per vertex. Normals and UVs may be per corner too, and then have indices.
/// Single integers come along as [`Kind::Long`] if they are per vertex or per face.
pub struct Merged {
    source: Box<dyn Source + Send>,
    scene: Scene,
    tracker: Tracker,
    has_instances: bool,
    /// If so, the properties of all transforms.
    movers: Vec<usize>,
    /// For each place.
    parts: Vec<Option<Part>>,
    /// The source's properties that it reads.
    wanted: Vec<usize>,
    occupancy: Occupancy,
    exchange: Exchange,
    /// What the latest frame's pieces make together.
    joined: Option<Joined>,
    /// The latest frame's positions, part by part.
    located: Vec<Located>,
    rounds: bool,
}

/// Whether a scene is one mesh already.
pub fn is_single_mesh(scene: &Scene) -> bool {
    let is_plain = matches!(&scene.objects[..], [only] if only.operations.is_empty() && !only.clockwise);
    is_plain && scene.positions()[0].is_some() && ![alembic::ORIGIN, usd::ORIGIN].contains(&&*scene.origin)
}

impl Merged {
    /// Fails if the instances are past the limits.
    pub fn new(mut source: Box<dyn Source + Send>) -> Result<Self> {
        let all = source.scene().clone();
        let (places, positions, mut wanted) = (all.places()?, all.positions(), all.movers());
        // A mirror turns faces inside out. The first frame that is not collapsed decides, so the faces never change.
        let mut volumes = vec![0.0; places.len()];
        let frames = Vec::from_iter(0..source.times().len());
        for index in frames.iter().copied().take(1).chain(spread(&frames, 4)) {
            let maps = all.world(&places, &filled(&mut *source, index, &wanted)?);
            volumes
                .iter_mut()
                .zip(maps)
                .filter(|(volume, _)| **volume == 0.0)
                .for_each(|(volume, map)| *volume = map.determinant());
        }

        let Scene { fps, metres_per_unit, up_axis, .. } = all;
        let mut scene = Scene { fps, metres_per_unit, up_axis, ..Scene::single_mesh("scene") };
        scene.add_property(0, obj::STATEMENTS, Kind::Text, 1);
        let exchange = Exchange::new(&all, &mut None)?;
        let (mut targets, mut owned) = (vec![None; wanted.len()], vec![HashMap::new(); all.objects.len()]);
        let mut merged = HashMap::new();
        for (index, property) in all.properties.iter().enumerate().filter(|(_, it)| positions[it.object].is_some()) {
            if positions[property.object] == Some(index) {
                targets[index] = Some(0);
            } else if let Some(target) = add_target(&mut scene, &mut merged, property, exchange.attributes[index]) {
                [index].into_iter().chain(property.indices).for_each(|index| targets[index] = Some(target));
                owned[property.object].entry(target).or_insert(index);
            }
        }
        wanted.iter_mut().zip(&targets).for_each(|(wanted, target)| *wanted |= target.is_some());
        let owned = Vec::from_iter(owned.into_iter().map(Arc::new));
        let part = |(number, place): (usize, &Place)| {
            let object = &all.objects[place.object];
            Some(Part {
                positions: positions[place.object]?,
                name: all.place_path(&places, number),
                attributes: Arc::clone(&owned[place.object]),
                has_faces: object.shape.is_surface(),
                is_clockwise: object.clockwise,
                is_mirrored: Place::lineage(&places, number)
                    .all(|it| it.instance.is_none())
                    .then(|| volumes[number] < 0.0),
            })
        };
        let parts: Vec<Option<Part>> = places.iter().enumerate().map(part).collect();
        let has_instances = places.iter().any(|place| place.instance.is_some());
        Ok(Self {
            rounds: all.objects.iter().any(Object::moves)
                || parts.iter().flatten().any(|it| source.rounds(it.positions)),
            has_instances,
            movers: if has_instances { marked(&all.movers()) } else { Vec::new() },
            tracker: Tracker::new(&*source, places),
            occupancy: Occupancy::new((0..parts.len()).filter(|&place| parts[place].is_some())),
            wanted: marked(&wanted),
            joined: None,
            located: Vec::new(),
            source,
            scene,
            parts,
            exchange,
        })
    }

    /// Reads the frame at an index, with the attributes that go into some properties. Gives its places in order.
    fn place(&mut self, index: usize, targets: &[usize]) -> Result<Vec<(usize, Affine)>> {
        let places = self.occupancy.move_to(index);
        let parts = places.iter().filter_map(|&place| Some((place, self.parts[place].as_ref()?)));
        let properties = &self.source.scene().properties;
        let mut needed = Vec::new();
        for (_, part) in parts.clone() {
            needed.push(part.positions);
            for (_, &own) in part.attributes.iter().filter(|(target, _)| targets.binary_search(target).is_ok()) {
                needed.extend([own].into_iter().chain(properties[own].indices));
            }
        }
        // An arrangement works out all maps itself.
        needed.extend(&self.movers);
        let tracked = places.iter().copied().filter(|_| !self.has_instances);
        self.tracker.move_to(&mut *self.source, index, tracked, needed)?;
        let frame = self.tracker.frame();
        for (place, part) in parts {
            if frame.floats(part.positions).is_none_or(|values| values.is_empty()) {
                self.occupancy.vacate(place, &self.source.breakpoints(part.positions));
            }
        }
        if !self.has_instances {
            return Ok(places.into_iter().map(|place| (place, self.tracker.maps[place])).collect());
        }
        // Instances come in the order of their arrays.
        Ok(self.source.scene().arrangement(&self.tracker.places, frame))
    }

    /// Whether no place has geometry.
    pub fn is_empty(&self) -> bool {
        self.parts.iter().all(Option::is_none)
    }

    /// The properties of the source that go into none here.
    pub fn left_out(&self) -> impl Iterator<Item = usize> {
        let scene = self.source.scene();
        let mut is_used = vec![false; scene.properties.len()];
        for &property in &self.wanted {
            is_used[property] = true;
            let Some(alias) = &scene.properties[property].alias else { continue };
            is_used[alias.original] = true;
            alias.faces.iter().flat_map(|faces| faces.properties()).for_each(|list| is_used[list] = true);
        }
        (0..is_used.len()).filter(move |&property| !is_used[property])
    }
}

impl Source for Merged {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.scene.properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        // An attribute and its indices are made together.
        let is_asked = |property: usize| properties.binary_search(&property).is_ok();
        let is_needed = |&it: &usize| is_asked(it) || self.scene.properties[it].indices.is_some_and(is_asked);
        let targets = Vec::from_iter((0..self.scene.properties.len()).filter(is_needed));
        let placed = self.place(index, &targets)?;
        let frame = self.tracker.frame();
        let piece = |(place, map): (usize, Affine)| self.parts[place].as_ref()?.piece(place, frame, map);
        let pieces = Vec::from_iter(placed.into_iter().filter_map(piece));
        let joined = Joined::of(&pieces, self.joined.take())?;

        let locate = |Piece { part, positions, map, .. }: &Piece| Located {
            values: Arc::clone(&positions.values),
            unrounded: self.source.unrounded(part.positions),
            map: *map,
        };
        self.located = pieces.iter().map(locate).collect();
        let mut merged =
            Frame::single_mesh(frame.time, &joined.topology, positions(&pieces, joined.topology.vertices()));
        merged.values.push(Some(joined.statements.clone()));
        merged.values.resize(self.scene.properties.len(), None);
        for target in targets {
            let property = &self.scene.properties[target];
            if property.kind == Kind::Float {
                let (values, indices) = self.attribute(target, &pieces, frame);
                merged.values[target] = Some(Value::Floats(values.into()));
                if let Some(target) = property.indices {
                    merged.values[target] = Some(Value::Integers(indices.into()));
                }
            } else if property.kind == Kind::Long {
                merged.values[target] = Some(Value::Longs(self.integers(target, &pieces, frame).into()));
            }
        }
        self.joined = Some(joined);
        Ok(properties.iter().map(|&property| merged.values[property].take()).collect())
    }

    fn rounds(&self, property: usize) -> bool {
        property == 0 && self.rounds
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        let is_rounded = property == 0 && self.located.iter().any(Located::is_rounded);
        is_rounded.then(|| Vec::from_iter(self.located.iter().map(Located::world)).concat().into())
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
