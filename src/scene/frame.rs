//! The samples of one moment, and the traits that move them between formats.

use std::sync::Arc;

use super::{Breakpoints, Kind, Repeats, Scene, Topology};
use crate::error::{Result, bail, ensure};
use crate::math::simd;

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
        simd! {
            /// A fold vectorises, where a search would not.
            fn largest_bits(values: &[f32]) -> i32 {
                values.iter().fold(0, |most, value| most.max(value.abs().to_bits() as i32))
            }
        }
        if !f32::from_bits(largest_bits(&self.values) as u32).is_finite()
            && let Some(at) = self.values.iter().position(|value| !value.is_finite())
        {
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
    /// A sample of a [`Kind::Float`] or [`Kind::Normal`] property.
    Floats(Arc<[f32]>),
    /// A sample of a [`Kind::Double`] property.
    Doubles(Arc<[f64]>),
    /// A sample of a [`Kind::Integer`] property.
    Integers(Arc<[i32]>),
    /// A sample of a [`Kind::Long`] property.
    Longs(Arc<[i64]>),
    /// A sample of a [`Kind::Text`] property.
    Text(Arc<[u8]>),
}

impl Value {
    /// The kind of property that takes this value.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Vertices(_) => Kind::Vertex,
            Self::Floats(_) => Kind::Float,
            Self::Doubles(_) => Kind::Double,
            Self::Integers(_) => Kind::Integer,
            Self::Longs(_) => Kind::Long,
            Self::Text(_) => Kind::Text,
        }
    }

    /// The numbers as they lie in memory, so that `-0` and NaN compare by their bits.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Vertices(Vertices { values, .. }) | Self::Floats(values) => bytemuck::cast_slice(values),
            Self::Integers(values) => bytemuck::cast_slice(values),
            Self::Doubles(values) => bytemuck::cast_slice(values),
            Self::Longs(values) => bytemuck::cast_slice(values),
            Self::Text(text) => text,
        }
    }

    /// The `f32` numbers, whether or not they have a topology.
    pub fn floats(&self) -> Option<&Arc<[f32]>> {
        match self {
            Self::Vertices(Vertices { values, .. }) | Self::Floats(values) => Some(values),
            _ => None,
        }
    }

    /// The `i32` numbers, if it has such.
    pub fn integers(&self) -> Option<&[i32]> {
        if let Self::Integers(integers) = self { Some(integers) } else { None }
    }

    /// One number, of whatever type.
    pub fn number(&self, at: usize) -> Option<f64> {
        match self {
            Self::Vertices(Vertices { values, .. }) | Self::Floats(values) => values.get(at).map(|&x| x.into()),
            Self::Doubles(values) => values.get(at).copied(),
            Self::Integers(values) => values.get(at).map(|&x| x.into()),
            Self::Longs(values) => values.get(at).map(|&x| x as f64),
            Self::Text(_) => None,
        }
    }

    /// Whether both have the same bits and faces. That is quick if they share their data.
    pub fn is_same(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.bytes(), other.bytes());
        let alike = match (self, other) {
            (Self::Vertices(a), Self::Vertices(b)) => a.topology == b.topology,
            _ => self.kind() == other.kind(),
        };
        alike && (std::ptr::eq(ours, theirs) || ours == theirs)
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

/// The indices of the marks that are set.
pub(crate) fn marked(marks: &[bool]) -> Vec<usize> {
    (0..marks.len()).filter(|&index| marks[index]).collect()
}

impl Frame {
    /// A frame in which no property of a scene has a sample.
    pub fn empty(time: f64, scene: &Scene) -> Self {
        Self { time, values: vec![None; scene.properties.len()] }
    }

    /// Gives each of some properties its sample, or none.
    pub fn set(&mut self, properties: &[usize], samples: impl IntoIterator<Item = Option<Value>>) {
        for (&property, sample) in properties.iter().zip(samples) {
            self.values[property] = sample;
        }
    }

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

    /// The sample of a [`Kind::Integer`] property, if this frame has one.
    pub fn integers(&self, property: usize) -> Option<&Arc<[i32]>> {
        match self.values.get(property) {
            Some(Some(Value::Integers(integers))) => Some(integers),
            _ => None,
        }
    }

    /// The `f32` numbers of a property, if this frame has any.
    pub fn floats(&self, property: usize) -> Option<&Arc<[f32]>> {
        self.values.get(property)?.as_ref()?.floats()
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
    /// The samples that some properties, listed in ascending order, have in the frame at an index.
    ///
    /// By default it reads the whole frame. A source of many properties should take time only for those in the list.
    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let mut values = self.frame(index)?.values;
        let count = self.scene().properties.len();
        ensure!(values.len() == count, BadArgument, "{} values for {count} properties", values.len());
        Ok(properties.iter().map(|&property| values[property].take()).collect())
    }
    /// As [`frame`](Self::frame), but a property that is not `wanted` may be left out to save time.
    fn part(&mut self, index: usize, wanted: &[bool]) -> Result<Frame> {
        let properties = marked(wanted);
        let samples = self.samples(index, &properties)?;
        let mut frame = Frame::empty(self.times()[index], self.scene());
        frame.set(&properties, samples);
        Ok(frame)
    }
    /// Says which frames will be asked for soon. A source may read them side by side, and later the frames that follow
    /// those which are asked for in a row, in about so many bytes of `memory`.
    fn foresee(&mut self, _indices: &[usize], _memory: u64) {}
    /// The indices of the frames in which a property with [`Timing::Keys`](super::Timing::Keys) has a sample.
    fn keys(&self, _property: usize) -> &[usize] {
        &[]
    }
    /// The frames that say all about the values that a property [shows](super::filled).
    ///
    /// By default they follow from its keys. A source that works out a sample for every frame may know better.
    fn breakpoints(&self, property: usize) -> Breakpoints {
        Breakpoints::of_property(self, property)
    }
    /// When a property stands still, as far as that is known without reading it.
    fn repeats(&self, _property: usize) -> Repeats {
        Repeats::default()
    }
    /// Whether any of a property's samples may be rounded from numbers that `f32` cannot hold, as those of text are.
    fn rounds(&self, _property: usize) -> bool {
        false
    }
    /// The numbers that a property's sample in the frame read last was rounded from; `None` if it is exact.
    fn unrounded(&self, _property: usize) -> Option<Arc<[f64]>> {
        None
    }
    /// About the bytes of memory that it holds now, for a plan to leave room for.
    fn held_bytes(&self) -> u64 {
        0
    }
    /// What a user should know about how the input was read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Something that takes an animation's frames in order.
pub trait Sink {
    /// Takes the next frame.
    fn push(&mut self, frame: &Frame) -> Result<()>;
    /// The same, told where the frame's samples are, so that it need not look at every property.
    ///
    /// `sampled` lists in ascending order each property that has a sample, but a constant only in the first frame.
    /// A [`Sweep`](super::Sweep) gives such lists.
    fn push_sampled(&mut self, frame: &Frame, _sampled: &[usize]) -> Result<()> {
        self.push(frame)
    }
}
