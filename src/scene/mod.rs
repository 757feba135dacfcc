//! What an animation is: a tree of objects whose properties are sampled frame by frame.

mod clip;
mod frame;
mod timeline;
mod topology;

pub use clip::Clip;
pub use frame::{Frame, Sink, Source, Value, Vertices};
pub use timeline::{FRAME_SLACK, find_frame};
pub use topology::Topology;

use crate::error::{Result, ensure};

/// The name of the property that holds an object's vertex positions.
pub const POSITIONS: &str = "positions";

/// The most channels that a [`Kind::Vertex`] property may have.
pub const MAX_CHANNELS: usize = 4;

/// Compiles a block once per channel count, with that count as a constant, so that inner loops unroll.
macro_rules! by_channels {
    ($channels:expr, $name:ident => $body:block) => {
        $crate::scene::by_channels!($channels, $name => $body, 1 2 3 4)
    };
    ($channels:expr, $name:ident => $body:block, $($count:literal)+) => {
        match $channels {
            $($count => {
                const $name: usize = $count;
                $body
            })+
            other => panic!("{other} channels are not between 1 and MAX_CHANNELS"),
        }
    };
}
pub(crate) use by_channels;

/// Everything about an animation that is known before its first frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scene {
    /// Frames per second, if the source says. It labels the frames and never resamples them.
    pub fps: Option<f64>,
    /// The length of one unit in metres, if the source says.
    pub metres_per_unit: Option<f64>,
    /// The axis that points up (0 is x), if the source says.
    pub up_axis: Option<u8>,
    /// The objects, parents before children.
    pub objects: Vec<Object>,
    /// The properties of all objects. A [`Frame`] lists its values in this order.
    pub properties: Vec<Property>,
}

/// A named node of the scene's tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// Any text.
    pub name: String,
    /// An earlier object.
    pub parent: Option<usize>,
    /// An earlier object whose geometry this one shows.
    pub instance_of: Option<usize>,
}

/// One typed array of an object, with sample times of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    /// An index into [`Scene::objects`].
    pub object: usize,
    /// Any text; [`POSITIONS`] has a fixed meaning.
    pub name: String,
    /// The type of its samples.
    pub kind: Kind,
    /// Numbers per element: 3 for positions, 2 for UVs.
    pub channels: usize,
}

/// The type of a property's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Floats over the vertices of a mesh, compressed within a tolerance.
    Vertex,
    /// Floats, kept exactly.
    Float,
    /// Integers, kept exactly.
    Integer,
    /// Text in the source's own encoding, kept exactly.
    Text,
}

impl Scene {
    /// A scene of one object, whose positions are property 0.
    pub fn single_mesh(name: &str) -> Self {
        let mut scene = Self { objects: vec![Object { name: name.into(), ..Object::default() }], ..Self::default() };
        scene.add_property(0, POSITIONS, Kind::Vertex, 3);
        scene
    }

    /// Adds a property and returns its index.
    pub fn add_property(&mut self, object: usize, name: &str, kind: Kind, channels: usize) -> usize {
        self.properties.push(Property { object, name: name.into(), kind, channels });
        self.properties.len() - 1
    }

    /// The index of an object's property.
    pub fn find(&self, object: usize, name: &str) -> Option<usize> {
        self.properties.iter().position(|property| property.object == object && property.name == name)
    }

    /// What a message calls a property.
    pub fn describe(&self, property: usize) -> String {
        let Property { object, name, .. } = &self.properties[property];
        describe(&self.objects[*object].name, name)
    }

    /// Checks that every reference points backwards and every number is usable.
    pub fn validate(&self) -> Result<()> {
        for (name, value) in [("frame rate", self.fps), ("unit", self.metres_per_unit)] {
            ensure!(value.is_none_or(|x| x > 0.0 && x.is_finite()), BadArgument, "the {name} must be positive");
        }
        ensure!(self.up_axis.is_none_or(|axis| axis < 3), BadArgument, "the up axis must be 0, 1 or 2");
        for (index, object) in self.objects.iter().enumerate() {
            let backwards = object.parent.iter().chain(&object.instance_of).all(|&other| other < index);
            ensure!(backwards, BadArgument, "object {:?} refers to one that does not come before it", object.name);
        }
        for Property { object, name, kind, channels } in &self.properties {
            ensure!(*object < self.objects.len(), BadArgument, "property {name:?} belongs to no object");
            let most = if *kind == Kind::Vertex { MAX_CHANNELS } else { u8::MAX.into() };
            ensure!((1..=most).contains(channels), BadArgument, "{name:?} has {channels} channels, not 1 to {most}");
        }
        Ok(())
    }
}

/// What a message calls an object's property.
pub(crate) fn describe(object: &str, property: &str) -> String {
    format!("{} of {object:?}", property.escape_debug())
}
