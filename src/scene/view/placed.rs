//! A scene as it is seen.

use std::sync::Arc;

use super::located::Located;
use crate::error::Result;
use crate::scene::{
    Affine, Breakpoints, Frame, Kind, Object, Property, Scene, Source, Timing, Tracker, Value, Vertices,
};

/// An object for each place, named by its path, with its vertex properties in every frame and positions in world space.
pub struct Placed {
    source: Box<dyn Source + Send>,
    scene: Scene,
    tracker: Tracker,
    /// For each place: those of its map, and whether that map may be other than the identity.
    breakpoints: Vec<Breakpoints>,
    is_moved: Vec<bool>,
    /// For each property, its place and its index in the source.
    links: Vec<(usize, usize)>,
    /// For each property, the sample read last.
    latest: Vec<Option<Located>>,
}

impl Placed {
    /// Fails if the instances are past the limits.
    pub fn new(source: Box<dyn Source + Send>) -> Result<Self> {
        let all = source.scene();
        let tracker = Tracker::new(&*source, all.places()?);
        let Scene { fps, metres_per_unit, up_axis, .. } = *all;
        let mut scene = Scene { fps, metres_per_unit, up_axis, ..Scene::default() };
        let mut owned = vec![Vec::new(); all.objects.len()];
        for (index, property) in all.properties.iter().enumerate().filter(|(_, it)| it.kind == Kind::Vertex) {
            owned[property.object].push(index);
        }
        let mut links = Vec::new();
        let mut is_moved: Vec<bool> = Vec::new();
        for (number, place) in tracker.places.iter().enumerate() {
            scene.objects.push(Object::new(&all.place_name(place), place.parent, all.objects[place.object].shape));
            let moves = place.instance.is_some() || all.objects[place.mover].moves();
            is_moved.push(moves || place.parent.is_some_and(|parent| is_moved[parent]));
            for &property in &owned[place.object] {
                scene.properties.push(Property {
                    object: number,
                    indices: None,
                    timing: Timing::Frames,
                    gaps: Vec::new(),
                    alias: None,
                    native: Vec::new(),
                    ..all.properties[property].clone()
                });
                links.push((number, property));
            }
        }
        let breakpoints = tracker.breakpoints(&*source);
        Ok(Self { source, scene, tracker, breakpoints, is_moved, latest: vec![None; links.len()], links })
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
        self.part(index, &vec![true; self.links.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let links = properties.iter().map(|&own| self.links[own]);
        let places = links.clone().map(|(place, _)| place);
        self.tracker.move_to(&mut *self.source, index, places, links.map(|(_, property)| property))?;
        let sample = |&own: &usize| {
            let (place, property) = self.links[own];
            self.latest[own] = None;
            let shown = self.tracker.frame().vertices(property).filter(|_| self.tracker.are_present[place]);
            let Vertices { topology, values } = shown?;
            let is_positions = self.scene.properties[own].is_positions();
            let map = if is_positions { self.tracker.maps[place] } else { Affine::IDENTITY };
            self.latest[own] =
                Some(Located { values: Arc::clone(values), unrounded: self.source.unrounded(property), map });
            Some(Value::Vertices(Vertices { topology: Arc::clone(topology), values: map.points(values) }))
        };
        Ok(properties.iter().map(sample).collect())
    }

    fn breakpoints(&self, property: usize) -> Breakpoints {
        let (place, original) = self.links[property];
        Breakpoints::union(self.times().len(), [self.breakpoints[place].clone(), self.source.breakpoints(original)])
    }

    fn rounds(&self, property: usize) -> bool {
        let (place, original) = self.links[property];
        self.source.rounds(original) || (self.is_moved[place] && self.scene.properties[property].is_positions())
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        self.latest[property].as_ref().filter(|sample| sample.is_rounded()).map(Located::world)
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
