//! A scene as it is seen.

use std::sync::Arc;

use super::located::Located;
use crate::error::Result;
use crate::scene::{Affine, Frame, Kind, Object, Place, Property, Scene, Source, Timing, Value, Vertices, filled};

/// An object for each place, named by its path, with its vertex properties in every frame and positions in world space.
pub struct Placed {
    source: Box<dyn Source + Send>,
    scene: Scene,
    places: Vec<Place>,
    /// For each property, its place and its index in the source.
    links: Vec<(usize, usize)>,
    wanted: Vec<bool>,
    /// For each property, its sample in the frame read last.
    latest: Vec<Option<Located>>,
}

impl Placed {
    /// Fails if the instances are past the limits.
    pub fn new(source: Box<dyn Source + Send>) -> Result<Self> {
        let (all, places, mut links) = (source.scene(), source.scene().places()?, Vec::new());
        let Scene { fps, metres_per_unit, up_axis, .. } = *all;
        let (mut scene, mut wanted) = (Scene { fps, metres_per_unit, up_axis, ..Scene::default() }, all.movers());
        let mut owned = vec![Vec::new(); all.objects.len()];
        for property in (0..wanted.len()).filter(|&property| all.properties[property].kind == Kind::Vertex) {
            owned[all.properties[property].object].push(property);
            wanted[property] = true;
        }
        for (number, place) in places.iter().enumerate() {
            scene.objects.push(Object::new(&all.place_name(place), place.parent, all.objects[place.object].shape));
            for &property in &owned[place.object] {
                let (indices, timing, native) = (None, Timing::Frames, Vec::new());
                scene.properties.push(Property {
                    object: number,
                    indices,
                    timing,
                    gaps: Vec::new(),
                    alias: None,
                    native,
                    ..all.properties[property].clone()
                });
                links.push((number, property));
            }
        }
        Ok(Self { source, scene, places, latest: vec![None; links.len()], links, wanted })
    }

    /// For each property, the source's that has its samples.
    pub fn originals(&self) -> impl Iterator<Item = usize> {
        self.links.iter().map(|link| self.source.scene().original(link.1))
    }
}

impl Source for Placed {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        let frame = filled(&mut *self.source, index, &self.wanted)?;
        let mut maps = vec![None; self.places.len()];
        for (place, map) in self.source.scene().arrangement(&self.places, &frame) {
            maps[place] = Some(map);
        }
        let mut placed = Frame { time: frame.time, values: vec![None; self.links.len()] };
        for (own, &(place, property)) in self.links.iter().enumerate() {
            self.latest[own] = None;
            let Some((Vertices { topology, values }, map)) = frame.vertices(property).zip(maps[place]) else {
                continue;
            };
            let map = if self.scene.properties[own].is_positions() { map } else { Affine::IDENTITY };
            placed.values[own] =
                Some(Value::Vertices(Vertices { topology: Arc::clone(topology), values: map.points(values) }));
            self.latest[own] =
                Some(Located { values: Arc::clone(values), unrounded: self.source.unrounded(property), map });
        }
        Ok(placed)
    }

    fn rounds(&self, property: usize) -> bool {
        let (place, original) = self.links[property];
        let objects = &self.source.scene().objects;
        let moves = Place::lineage(&self.places, place).any(|it| it.instance.is_some() || objects[it.mover].moves());
        self.source.rounds(original) || (moves && self.scene.properties[property].is_positions())
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        self.latest[property].as_ref().filter(|sample| sample.is_rounded()).map(Located::world)
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
