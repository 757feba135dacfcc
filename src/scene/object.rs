//! A node of the scene's tree.

use super::{Instancer, Operation};

/// A named node of the scene's tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    /// Any text.
    pub name: String,
    /// An earlier object.
    pub parent: Option<usize>,
    /// Siblings show by this number, and those with the same number by their index.
    pub order: usize,
    /// Another object, whose geometry and children this one shows in its own place.
    /// That object's operations apply if this one has none.
    pub instance_of: Option<usize>,
    /// Whether it, and all below it, shows only through instances.
    pub prototype: bool,
    /// The instances that it scatters, if it is a point instancer.
    pub instancer: Option<Instancer>,
    /// The objects whose `native` fields it is composed of, the strongest first. Empty if it has only its own.
    pub sources: Vec<usize>,
    /// What its properties describe.
    pub shape: Shape,
    /// Whether its faces wind clockwise, seen from outside.
    pub clockwise: bool,
    /// Its transform, outermost step first.
    pub operations: Vec<Operation>,
    /// The most that a length grows on its way to world space. A reader gives what the transforms do not show, such
    /// as a point instancer's scales, and compressing multiplies that by what they do.
    pub stretch: f64,
    /// How far, in world space, rounding its operations' numbers may have moved what they carry; 0 if they are exact.
    pub slack: f64,
    /// What else the scene's [`origin`](super::Scene::origin) format says about it.
    pub native: Vec<u8>,
}

/// What an object's properties describe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Shape {
    /// A place in the tree, with no geometry.
    #[default]
    Group,
    /// Polygons.
    Mesh,
    /// The control cage of a subdivision surface.
    Subdivision,
    /// Positions without faces.
    Points,
    /// Each face of the topology lists one curve's control points.
    Curves,
    /// Some faces of its parent, listed in [`FACES`](super::FACES).
    FaceSet,
    /// What only the source's format knows: a camera, a light, a material or a NURBS patch.
    Other,
}

impl Object {
    /// An object with no transform.
    pub fn new(name: &str, parent: Option<usize>, shape: Shape) -> Self {
        Self {
            name: name.into(),
            parent,
            order: 0,
            instance_of: None,
            prototype: false,
            instancer: None,
            sources: Vec::new(),
            shape,
            clockwise: false,
            operations: Vec::new(),
            stretch: 1.0,
            slack: 0.0,
            native: Vec::new(),
        }
    }
}

impl Shape {
    /// All, in the order of their numbers in a file.
    pub const ALL: [Self; 7] =
        [Self::Group, Self::Mesh, Self::Subdivision, Self::Points, Self::Curves, Self::FaceSet, Self::Other];

    /// Whether the faces of its topology are polygons.
    pub fn is_surface(self) -> bool {
        matches!(self, Self::Mesh | Self::Subdivision)
    }
}
