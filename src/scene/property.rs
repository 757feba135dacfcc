//! A typed array of an object, and the names that mean the same in every format.

use super::{Alias, FRAME_SLACK, Value};

/// An object's vertices: [`Kind::Vertex`], 3 channels.
pub const POSITIONS: &str = "positions";
/// Shading normals: [`Kind::Normal`].
pub const NORMALS: &str = "normals";
/// The main texture coordinates: [`Kind::Float`], 2 channels.
pub const UVS: &str = "uvs";
/// The main colours: floats, 3 channels.
pub const COLOURS: &str = "colours";
/// Units a second: floats, 3 channels.
pub const VELOCITIES: &str = "velocities";
/// The diameters of points or curves: floats, 1 channel.
pub const WIDTHS: &str = "widths";
/// The lasting identity of each point: [`Kind::Long`].
pub const IDS: &str = "ids";
/// One [`Kind::Integer`]; 0 hides the object and all below it.
pub const VISIBLE: &str = "visible";
/// One [`Kind::Integer`]; with 0 the object ignores its parents' transforms.
pub const INHERITS: &str = "inherits";
/// The members of a face set: [`Kind::Integer`].
pub const FACES: &str = "faces";

/// All the names above. A reader gives none of them to a property that means something else.
pub const RESERVED: [&str; 10] = [POSITIONS, NORMALS, UVS, COLOURS, VELOCITIES, WIDTHS, IDS, VISIBLE, INHERITS, FACES];

/// The most channels that a [`Kind::Vertex`] property may have.
pub const MAX_CHANNELS: usize = 4;

/// One typed array of an object, with sample times of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    /// An index into [`Scene::objects`](super::Scene::objects).
    pub object: usize,
    /// Any text. The constants of this module, such as [`POSITIONS`], have a fixed meaning.
    pub name: String,
    /// The type of its samples.
    pub kind: Kind,
    /// Numbers per element: 3 for positions, 2 for UVs.
    pub channels: usize,
    /// What its numbers are for, where the name does not say.
    pub usage: Usage,
    /// What has one element each, or one index each if there are `indices`.
    pub scope: Scope,
    /// A [`Kind::Integer`] property that picks elements of this one, counting from 0.
    pub indices: Option<usize>,
    /// What it is in a frame without a sample.
    pub timing: Timing,
    /// From each start up to its end it shows no value, whatever samples it has. The times increase.
    pub gaps: Vec<[f64; 2]>,
    /// The samples of another property that it shows, if it has none of its own.
    pub alias: Option<Alias>,
    /// What else the scene's [`origin`](super::Scene::origin) format says about it.
    pub native: Vec<u8>,
}

/// The type of a property's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Floats over the vertices of a topology, compressed within a distance.
    Vertex,
    /// Directions as [`Value::Floats`] of 3 channels, compressed within an angle.
    Normal,
    /// `f32`, kept exactly.
    Float,
    /// `f64`, kept exactly.
    Double,
    /// Integers of up to 32 bits, kept exactly.
    Integer,
    /// Integers of 64 bits, kept exactly.
    Long,
    /// Bytes in the source's own encoding, kept exactly.
    Text,
}

/// What an attribute's numbers are for, so that another format can label them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    /// Anything.
    Plain,
    /// Red, green and blue, with or without alpha.
    Colour,
    /// Texture coordinates.
    Texture,
    /// Quaternions, which turn along their arcs between keys.
    Rotation,
}

/// The part of an object that an element belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The whole, or nothing in particular.
    Object,
    /// A face or a curve.
    Face,
    /// A vertex.
    Vertex,
    /// A face's corner, in the topology's order.
    Corner,
}

/// When a property has samples, and what it is between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It is absent from a frame without a sample.
    Frames,
    /// It is [interpolated](super::filled) between its [keys](super::Source::keys), and holds beyond them.
    Keys,
    /// It has one value, which every frame carries and a file stores once.
    Constant,
}

impl Property {
    /// Whether it is the same at all times.
    pub fn is_constant(&self) -> bool {
        self.timing == Timing::Constant && self.gaps.is_empty()
    }

    /// Whether a time lies in one of its gaps.
    pub fn is_in_gap(&self, time: f64) -> bool {
        // An edge that a time offset has moved may lie just after its frame.
        let time = time + FRAME_SLACK;
        self.gaps.get(self.gaps.partition_point(|&[_, end]| end <= time)).is_some_and(|&[start, _]| start <= time)
    }

    /// Whether it holds its object's vertices.
    pub fn is_positions(&self) -> bool {
        (self.kind, self.channels) == (Kind::Vertex, 3) && self.name == POSITIONS
    }
}

impl Kind {
    /// All, in the order of their numbers in a file.
    pub const ALL: [Self; 7] =
        [Self::Vertex, Self::Normal, Self::Float, Self::Double, Self::Integer, Self::Long, Self::Text];

    /// Whether it is compressed within a tolerance.
    pub fn is_lossy(self) -> bool {
        matches!(self, Self::Vertex | Self::Normal)
    }

    /// Whether a property of this kind takes such a sample.
    pub fn takes(self, value: &Value) -> bool {
        self == value.kind() || (self, value.kind()) == (Self::Normal, Self::Float)
    }

    /// The bytes of one number.
    pub fn width(self) -> usize {
        match self {
            Self::Text => 1,
            Self::Vertex | Self::Normal | Self::Float | Self::Integer => 4,
            Self::Double | Self::Long => 8,
        }
    }
}

impl Usage {
    /// All, in the order of their numbers in a file.
    pub const ALL: [Self; 4] = [Self::Plain, Self::Colour, Self::Texture, Self::Rotation];
}

impl Scope {
    /// All, in the order of their numbers in a file.
    pub const ALL: [Self; 4] = [Self::Object, Self::Face, Self::Vertex, Self::Corner];
}

impl Timing {
    /// All, in the order of their numbers in a file.
    pub const ALL: [Self; 3] = [Self::Frames, Self::Keys, Self::Constant];
}
