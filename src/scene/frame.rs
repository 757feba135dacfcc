//! The samples of one moment, and the traits that move them between formats.

use std::sync::Arc;

use super::{Kind, Scene, Topology};
use crate::error::{Result, bail, ensure};

/// A float array over the vertices of a mesh or a point cloud.
#[derive(Clone, Debug, PartialEq)]
pub struct Vertices {
    /// Shared between frames for as long as it does not change.
    pub topology: Arc<Topology>,
    /// Vertex by vertex, channel by channel.
    pub values: Arc<[f32]>,
}

impl Vertices {
    /// Checks that there are `channels` finite values for each vertex.
    pub fn validate(&self, channels: usize) -> Result<()> {
        let (found, vertices) = (self.values.len(), self.topology.vertices());
        ensure!(found == vertices * channels, BadArgument, "{found} values for {vertices} vertices of {channels} each");
        // A fold vectorises, where a search would not.
        let finite = self.values.iter().fold(true, |all, value| all & value.is_finite());
        if !finite && let Some(at) = self.values.iter().position(|value| !value.is_finite()) {
            bail!(BadArgument, "vertex {} is {}; repair or re-bake the source", at / channels, self.values[at]);
        }
        Ok(())
    }
}

/// One sample of one property. Cloning shares the data.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A sample of a [`Kind::Vertex`] property.
    Vertices(Vertices),
    /// A sample of a [`Kind::Float`] property.
    Floats(Arc<[f32]>),
    /// A sample of a [`Kind::Integer`] property.
    Integers(Arc<[i32]>),
    /// A sample of a [`Kind::Text`] property.
    Text(Arc<[u8]>),
}

impl Value {
    /// The kind of property that takes this value.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Vertices(_) => Kind::Vertex,
            Self::Floats(_) => Kind::Float,
            Self::Integers(_) => Kind::Integer,
            Self::Text(_) => Kind::Text,
        }
    }

    /// The numbers as they lie in memory, so that `-0` and NaN compare by their bits.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Vertices(Vertices { values, .. }) | Self::Floats(values) => bytemuck::cast_slice(values),
            Self::Integers(values) => bytemuck::cast_slice(values),
            Self::Text(text) => text,
        }
    }
}

/// The scene at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// The source's own frame number, which may be negative or fractional.
    pub time: f64,
    /// One entry per [`Scene::properties`]; `None` where the property has no sample at this time.
    pub values: Vec<Option<Value>>,
}

impl Frame {
    /// A frame of a [`Scene::single_mesh`].
    pub fn single_mesh(time: f64, topology: &Arc<Topology>, positions: impl Into<Arc<[f32]>>) -> Self {
        let vertices = Vertices { topology: Arc::clone(topology), values: positions.into() };
        Self { time, values: vec![Some(Value::Vertices(vertices))] }
    }

    /// The sample of a [`Kind::Vertex`] property, if this frame has one.
    pub fn vertices(&self, property: usize) -> Option<&Vertices> {
        match self.values.get(property) {
            Some(Some(Value::Vertices(vertices))) => Some(vertices),
            _ => None,
        }
    }
}

/// An animation whose frames can be read in any order.
pub trait Source {
    /// The objects and their properties.
    fn scene(&self) -> &Scene;
    /// Each frame's number, increasing.
    fn times(&self) -> &[f64];
    /// Reads the frame at an index into [`times`](Self::times).
    fn frame(&mut self, index: usize) -> Result<Frame>;
    /// What a user should know about how the input was read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Something that takes an animation's frames in order.
pub trait Sink {
    /// Takes the next frame.
    fn push(&mut self, frame: &Frame) -> Result<()>;
}
