//! Meshes whose positions lie in the caller's memory.

use std::sync::Arc;

use crate::error::{Result, ensure};
use crate::math::rounding::narrow_all;
use crate::scene::{
    Frame, Kind, Object, POSITIONS, Scene, Scope, Shape, Source, Timing, Topology, UVS, Value, Vertices,
};

/// Coordinates by frame, vertex and axis.
#[derive(Clone, Copy)]
pub enum Positions<'a> {
    /// As they are coded.
    Single(&'a [f32]),
    /// The tolerance holds against these numbers themselves.
    Double(&'a [f64]),
}

/// One object of [`Arrays`].
pub struct Mesh<'a> {
    /// Any text.
    pub name: String,
    /// Its vertex count and faces, which never change.
    pub topology: Arc<Topology>,
    /// All of its frames.
    pub positions: Positions<'a>,
    /// A pair for each corner of its faces.
    pub uvs: Option<Arc<[f32]>>,
}

/// A [`Source`] that copies each frame only when it is asked for.
pub struct Arrays<'a> {
    scene: Scene,
    times: Vec<f64>,
    meshes: Vec<Mesh<'a>>,
    /// The index of the frame read last.
    latest: usize,
}

impl<'a> Arrays<'a> {
    /// Each mesh must have a frame for each of the `times`. An up axis of 0 is x.
    pub fn new(meshes: Vec<Mesh<'a>>, times: Vec<f64>, up_axis: Option<u8>) -> Result<Self> {
        ensure!(!meshes.is_empty(), BadArgument, "there are no meshes");
        let mut scene = Scene { up_axis, ..Scene::default() };
        for (object, Mesh { name, topology, positions, uvs }) in meshes.iter().enumerate() {
            let (frames, vertices, corners) = (times.len(), topology.vertices(), topology.corners().len());
            let found = match positions {
                Positions::Single(values) => values.len(),
                Positions::Double(values) => values.len(),
            };
            ensure!(
                found == 3 * frames * vertices,
                BadArgument,
                "{name:?} is not {frames} frames of {vertices} vertices"
            );
            scene.objects.push(Object::new(name, None, if corners == 0 { Shape::Points } else { Shape::Mesh }));
            scene.add_property(object, POSITIONS, Kind::Vertex, 3);
            if let Some(uvs) = uvs {
                ensure!(uvs.len() == 2 * corners, BadArgument, "{name:?} needs a UV for each of its {corners} corners");
                let property = scene.add_property(object, UVS, Kind::Float, 2);
                (scene.properties[property].scope, scene.properties[property].timing) =
                    (Scope::Corner, Timing::Constant);
            }
        }
        Ok(Self { scene, times, meshes, latest: 0 })
    }

    /// All frames of a property, if it holds positions of 64 bits.
    fn doubles(&self, property: usize) -> Option<&'a [f64]> {
        let property = &self.scene.properties[property];
        match self.meshes[property.object].positions {
            Positions::Double(values) if property.is_positions() => Some(values),
            _ => None,
        }
    }
}

impl Source for Arrays<'_> {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.scene.properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        ensure!(index < self.times.len(), BadArgument, "there is no frame at index {index}");
        self.latest = index;
        let sample = |&property: &usize| {
            let property = &self.scene.properties[property];
            let Mesh { topology, positions, uvs, .. } = &self.meshes[property.object];
            if !property.is_positions() {
                return uvs.clone().map(Value::Floats);
            }
            let own = 3 * topology.vertices() * index..3 * topology.vertices() * (index + 1);
            let values = match positions {
                Positions::Single(values) => values[own].into(),
                Positions::Double(values) => narrow_all(&values[own]),
            };
            Some(Value::Vertices(Vertices { topology: Arc::clone(topology), values }))
        };
        Ok(properties.iter().map(sample).collect())
    }

    fn rounds(&self, property: usize) -> bool {
        self.doubles(property).is_some()
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        let all = self.doubles(property)?;
        let length = all.len().checked_div(self.times.len())?;
        Some(all[self.latest * length..][..length].into())
    }
}
