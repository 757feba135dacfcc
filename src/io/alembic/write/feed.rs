//! Makes the samples of one Alembic property from a scene of another format.

use std::sync::Arc;

use super::builder::Builder;
use crate::error::Result;
use crate::io::alembic::bounds::{Bounds, points};
use crate::io::alembic::pod::{Pod, pack, words};
use crate::scene::{Frame, Property, Scene, Scope, Topology, Usage, Value};

/// What a sample is made of. The numbers are indices of the scene's properties, except for a matrix's object.
#[derive(Clone, Copy)]
pub enum Recipe {
    Fixed(&'static [u8]),
    Matrix(usize),
    /// 0 where the property is, and else this byte.
    Flag(Option<usize>, u8),
    Bounds,
    Sizes,
    Corners,
    /// A property's identities, or 0, 1, 2 where it has none for each point.
    Ids(Option<usize>),
    /// The members of a face set.
    Faces(usize),
    Values(usize),
    /// The indices of this property.
    Indices(usize),
}

/// The geometry that a property lies on.
#[derive(Clone, Copy)]
pub struct Surface {
    pub positions: usize,
    pub order: Order,
}

/// How Alembic's order differs from the scene's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Same,
    /// Each face's corners are reversed, since Alembic winds clockwise.
    Flipped,
    /// Points are listed curve by curve.
    AlongCurves,
}

pub struct Feed {
    pub target: usize,
    pub recipe: Recipe,
    surface: Option<Surface>,
    /// Whether a sample was left empty because its length did not fit the surface.
    pub has_misfit: bool,
    /// The properties that it reads, and what they and the topology were in the latest frame.
    inputs: Vec<usize>,
    latest: Option<(Vec<Option<Value>>, Arc<Topology>)>,
}

impl Feed {
    pub fn new(scene: &Scene, target: usize, recipe: Recipe, surface: Option<Surface>) -> Self {
        let mut inputs: Vec<usize> = match recipe {
            Recipe::Fixed(_) | Recipe::Sizes | Recipe::Corners => Vec::new(),
            Recipe::Matrix(object) => scene.objects[object].operations.iter().map(|step| step.property).collect(),
            Recipe::Flag(property, _) | Recipe::Ids(property) => property.into_iter().collect(),
            Recipe::Bounds => surface.iter().map(|surface| surface.positions).collect(),
            Recipe::Faces(property) => vec![property],
            Recipe::Values(it) | Recipe::Indices(it) => [it].into_iter().chain(scene.properties[it].indices).collect(),
        };
        inputs.dedup();
        Self { target, recipe, surface, has_misfit: false, inputs, latest: None }
    }

    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    pub fn push(&mut self, scene: &Scene, frame: &Frame, builder: &mut Builder) -> Result<()> {
        let vertices = self.surface.and_then(|surface| frame.vertices(surface.positions));
        let topology = vertices.map_or_else(|| Arc::new(Topology::points(0)), |it| Arc::clone(&it.topology));
        let inputs: Vec<_> = self.inputs.iter().map(|&property| frame.values[property].clone()).collect();
        let is_same = |pair: (&Option<Value>, &Option<Value>)| match pair {
            (Some(a), Some(b)) => a.is_same(b),
            (a, b) => a.is_none() && b.is_none(),
        };
        if self.latest.as_ref().is_some_and(|(old, faces)| *faces == topology && old.iter().zip(&inputs).all(is_same)) {
            builder.repeat(self.target);
        } else {
            let bytes = self.sample(scene, frame, &topology, builder.header(self.target).pod)?;
            self.has_misfit |= bytes.is_none();
            builder.sample(self.target, &bytes.unwrap_or_default())?;
        }
        self.latest = Some((inputs, topology));
        Ok(())
    }

    /// A sample's bytes, unless its length does not fit.
    fn sample(&self, scene: &Scene, frame: &Frame, topology: &Topology, pod: Pod) -> Result<Option<Vec<u8>>> {
        Ok(Some(match self.recipe {
            Recipe::Fixed(bytes) => bytes.into(),
            Recipe::Matrix(object) => pack(&scene.objects[object].transform(frame).matrix(), f64::to_le_bytes),
            Recipe::Flag(property, on) => {
                let number = property.and_then(|property| frame.values[property].as_ref()?.number(0));
                vec![if number == Some(0.0) { 0 } else { on }]
            }
            Recipe::Bounds => {
                let positions = self.surface.and_then(|surface| frame.floats(surface.positions));
                positions.map_or(Bounds::EMPTY, |positions| Bounds::around(points(positions))).bytes()
            }
            Recipe::Sizes => words(topology.sizes()),
            Recipe::Corners => return Ok(self.arrange(words(topology.corners()), 4, Scope::Corner, topology)),
            Recipe::Ids(property) => match property.and_then(|property| frame.values[property].as_ref()) {
                Some(Value::Longs(ids)) if ids.len() == topology.vertices() => pack(ids, i64::to_le_bytes),
                _ => (0..topology.vertices() as u64).flat_map(u64::to_le_bytes).collect(),
            },
            Recipe::Faces(property) => {
                let members = frame.integers(property).into_iter().flat_map(|faces| faces.iter());
                members.filter(|&&it| (it as usize) < topology.sizes().len()).flat_map(|it| it.to_le_bytes()).collect()
            }
            Recipe::Values(property) => return self.values(scene, frame, property, topology, pod),
            Recipe::Indices(property) => {
                let indices = words(&indices(scene, frame, property).0);
                return Ok(self.arrange(indices, 4, scene.properties[property].scope, topology));
            }
        }))
    }

    fn values(
        &self,
        scene: &Scene,
        frame: &Frame,
        index: usize,
        faces: &Topology,
        pod: Pod,
    ) -> Result<Option<Vec<u8>>> {
        let property = &scene.properties[index];
        let mut bytes = frame.values[index].as_ref().map_or(Ok(Vec::new()), |value| pod.encode(value))?;
        let width = pod.width() * property.channels;
        if !is_indexed(property) {
            return Ok(self.arrange(bytes, width, property.scope, faces));
        }
        bytes.resize(width * indices(scene, frame, index).1, 0);
        Ok(Some(bytes))
    }

    /// Puts elements of `width` bytes in Alembic's order, if there is one for each part of the scope or none at all.
    fn arrange(&self, mut bytes: Vec<u8>, width: usize, scope: Scope, topology: &Topology) -> Option<Vec<u8>> {
        let order = self.surface.map_or(Order::Same, |surface| surface.order);
        let expected = match scope {
            Scope::Object => 1,
            Scope::Face => topology.sizes().len(),
            Scope::Vertex => topology.vertices(),
            Scope::Corner => topology.corners().len(),
        };
        if bytes.len() != expected * width {
            return bytes.is_empty().then_some(bytes);
        }
        match (order, scope) {
            (Order::Flipped, Scope::Corner) => {
                let mut rest = &mut bytes[..];
                for &size in topology.sizes() {
                    let face = rest.split_off_mut(..size as usize * width)?;
                    face.reverse();
                    face.chunks_exact_mut(width).for_each(<[u8]>::reverse);
                }
            }
            (Order::AlongCurves, Scope::Vertex) => {
                let element = |&vertex: &u32| &bytes[vertex as usize * width..][..width];
                return Some(topology.corners().iter().flat_map(element).copied().collect());
            }
            _ => {}
        }
        Some(bytes)
    }
}

/// Blender reads further UV sets only if they have indices.
pub fn is_indexed(property: &Property) -> bool {
    property.indices.is_some() || property.usage == Usage::Texture
}

/// A property's indices, and how many elements they need. One that picks none, as in OBJ, gets an element of zeros.
fn indices(scene: &Scene, frame: &Frame, index: usize) -> (Vec<u32>, usize) {
    let property = &scene.properties[index];
    let numbers = frame.values[index].as_ref().map_or(0, |value| value.bytes().len() / value.kind().width());
    let elements = (numbers / property.channels) as u32;
    let indices: Vec<u32> = match property.indices.and_then(|indices| frame.integers(indices)) {
        Some(indices) if elements > 0 => indices.iter().map(|&index| (index as u32).min(elements)).collect(),
        _ => (0..elements).collect(),
    };
    let needed = elements as usize + usize::from(indices.contains(&elements));
    (indices, needed)
}
