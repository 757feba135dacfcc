//! A scene as it is seen.

use std::sync::Arc;

use crate::error::Result;
use crate::scene::{Frame, Kind, Object, Place, Property, Scene, Source, Timing, Value, Vertices, filled};

/// An object for each place, named by its path, with its vertex properties in every frame and positions in world space.
pub struct Placed {
    source: Box<dyn Source + Send>,
    scene: Scene,
    places: Vec<Place>,
    /// For each property, its place and its index in the source.
    links: Vec<(usize, usize)>,
    wanted: Vec<bool>,
}

impl Placed {
    /// Fails if the instances are past the limits.
    pub fn new(source: Box<dyn Source + Send>) -> Result<Self> {
        let (all, places, mut links) = (source.scene(), source.scene().places()?, Vec::new());
        let Scene { fps, metres_per_unit, up_axis, .. } = *all;
        let (mut scene, mut wanted) = (Scene { fps, metres_per_unit, up_axis, ..Scene::default() }, all.movers());
        let mut owned = vec![Vec::new(); all.objects.len()];
        for property in all.lossy().filter(|&property| all.properties[property].kind == Kind::Vertex) {
            owned[all.properties[property].object].push(property);
            wanted[property] = true;
        }
        for (number, place) in places.iter().enumerate() {
            let (name, shape) = (&all.objects[place.named].name, all.objects[place.object].shape);
            scene.objects.push(Object::new(name, place.parent, shape));
            for &property in &owned[place.object] {
                let (indices, timing, native) = (None, Timing::Frames, Vec::new());
                scene.properties.push(Property {
                    object: number,
                    indices,
                    timing,
                    native,
                    ..all.properties[property].clone()
                });
                links.push((number, property));
            }
        }
        Ok(Self { source, scene, places, links, wanted })
    }

    /// The source's index of each property.
    pub fn originals(&self) -> impl Iterator<Item = usize> {
        self.links.iter().map(|link| link.1)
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
        let maps = self.source.scene().world(&self.places, &frame);
        let value = |(&(place, property), declared): (&(usize, usize), &Property)| {
            let Vertices { topology, values } = frame.vertices(property)?;
            let values = if declared.is_positions() { maps[place].points(values) } else { Arc::clone(values) };
            Some(Value::Vertices(Vertices { topology: Arc::clone(topology), values }))
        };
        Ok(Frame { time: frame.time, values: self.links.iter().zip(&self.scene.properties).map(value).collect() })
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
