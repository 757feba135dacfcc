//! What an animation is: a tree of objects whose properties are sampled frame by frame.

mod alias;
mod between;
mod breakpoints;
mod clip;
mod frame;
pub(crate) mod instancer;
mod mesh;
mod object;
mod place;
mod property;
mod repeats;
mod schedule;
#[cfg(feature = "io")]
mod stretch;
mod sweep;
mod timeline;
mod topology;
mod tracker;
mod transform;
pub mod view;

pub use alias::{Alias, FaceLists};
pub(crate) use between::{Filler, weights};
pub use between::{filled, interpolate};
pub use breakpoints::Breakpoints;
#[cfg(all(feature = "encode", feature = "gpu", feature = "io"))]
pub(crate) use breakpoints::FASTEST_FPS;
pub use clip::Clip;
pub(crate) use frame::marked;
pub use frame::{Frame, Sink, Source, Value, Vertices};
pub use instancer::{Instance, Instancer, Prototype};
pub use mesh::{Corners, Mesh, Primitive};
pub use object::{Object, Shape};
pub(crate) use place::PLACES;
pub use place::Place;
pub use property::*;
pub use repeats::Repeats;
pub(crate) use schedule::Schedule;
#[cfg(feature = "io")]
pub(crate) use stretch::stretches;
pub use sweep::Sweep;
pub use timeline::{FRAME_SLACK, find_frame};
pub use topology::Topology;
pub(crate) use tracker::Tracker;
pub use transform::{Action, Operation};

use crate::error::{Result, ensure};
pub use crate::math::affine::Affine;

/// Compiles a block once per channel count, with that count as a constant, so that inner loops unroll.
macro_rules! by_channels {
    ($channels:expr, $name:ident => $body:block) => {
        $crate::scene::by_channels!($channels, $name => $body, 1 2 3 4)
    };
    ($channels:expr, $name:ident => $body:block, $($count:literal)+) => {
        match $channels {
            $(#[allow(clippy::modulo_one, reason = "one channel is one case")] $count => {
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
    /// The format whose writer understands the `native` fields, such as `alembic`; empty if there are none.
    ///
    /// Those fields name no object or property by its index, so that a part of a scene is a scene.
    pub origin: String,
    /// What else that format says about the whole scene.
    pub native: Vec<u8>,
}

impl Scene {
    /// A scene of one object, whose positions are property 0.
    pub fn single_mesh(name: &str) -> Self {
        let mut scene = Self { objects: vec![Object::new(name, None, Shape::Mesh)], ..Self::default() };
        scene.add_property(0, POSITIONS, Kind::Vertex, 3);
        scene
    }

    /// Adds a property that is sampled frame by frame, and returns its index.
    pub fn add_property(&mut self, object: usize, name: &str, kind: Kind, channels: usize) -> usize {
        let (name, scope) = (name.into(), if kind.is_lossy() { Scope::Vertex } else { Scope::Object });
        let (usage, indices, timing, native) = (Usage::Plain, None, Timing::Frames, Vec::new());
        self.properties.push(Property {
            object,
            name,
            kind,
            channels,
            usage,
            scope,
            indices,
            timing,
            gaps: Vec::new(),
            alias: None,
            native,
        });
        self.properties.len() - 1
    }

    /// The index of an object's property.
    pub fn find(&self, object: usize, name: &str) -> Option<usize> {
        self.properties.iter().position(|property| property.object == object && property.name == name)
    }

    /// For each object, its first property of this name.
    pub fn named(&self, name: &str) -> Vec<Option<usize>> {
        self.first_of_each(|property| property.name == name)
    }

    /// For each object, the property that holds its vertices.
    pub fn positions(&self) -> Vec<Option<usize>> {
        self.first_of_each(Property::is_positions)
    }

    /// The same, without aliases.
    pub fn stored_positions(&self) -> Vec<Option<usize>> {
        self.first_of_each(|property| property.is_positions() && property.alias.is_none())
    }

    fn first_of_each(&self, is_wanted: impl Fn(&Property) -> bool) -> Vec<Option<usize>> {
        let mut found = vec![None; self.objects.len()];
        let wanted = self.properties.iter().enumerate().filter(|(_, property)| is_wanted(property));
        wanted.rev().for_each(|(index, property)| found[property.object] = Some(index));
        found
    }

    /// The properties that are compressed within a tolerance. Aliases are not among them.
    pub fn lossy(&self) -> impl Iterator<Item = usize> {
        let is_lossy = |property: &Property| property.kind.is_lossy() && property.alias.is_none();
        (0..self.properties.len()).filter(move |&property| is_lossy(&self.properties[property]))
    }

    /// The property that has a property's samples: itself, unless it is an alias.
    pub fn original(&self, property: usize) -> usize {
        self.properties[property].alias.as_ref().map_or(property, |alias| alias.original)
    }

    /// The objects without a parent, in their [order](Object::order).
    pub fn roots(&self) -> Vec<usize> {
        let mut roots = Vec::from_iter((0..self.objects.len()).filter(|&it| self.objects[it].parent.is_none()));
        roots.sort_by_key(|&root| self.objects[root].order);
        roots
    }

    /// For each object, those whose parent it is, in their [order](Object::order).
    pub fn children(&self) -> Vec<Vec<usize>> {
        let mut children = vec![Vec::new(); self.objects.len()];
        for (child, object) in self.objects.iter().enumerate() {
            object.parent.iter().for_each(|&parent| children[parent].push(child));
        }
        children.iter_mut().for_each(|children| children.sort_by_key(|&child| self.objects[child].order));
        children
    }

    /// An object, then its parents from the nearest.
    pub fn lineage(&self, object: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(object), |&object| self.objects[object].parent)
    }

    /// An object's name after those of its parents, with `/` between them.
    pub fn path(&self, object: usize) -> String {
        let mut names: Vec<&str> = self.lineage(object).map(|object| self.objects[object].name.as_str()).collect();
        names.reverse();
        names.join("/")
    }

    /// What a message calls a property.
    pub fn describe(&self, property: usize) -> String {
        let Property { object, name, .. } = &self.properties[property];
        describe(&self.path(*object), name)
    }

    /// Checks that every reference leads somewhere and every number is usable.
    pub fn validate(&self) -> Result<()> {
        for (name, value) in [("frame rate", self.fps), ("unit", self.metres_per_unit)] {
            ensure!(value.is_none_or(|x| x > 0.0 && x.is_finite()), BadArgument, "the {name} must be positive");
        }
        ensure!(self.up_axis.is_none_or(|axis| axis < 3), BadArgument, "the up axis must be 0, 1 or 2");
        let kind_of = |property: usize| self.properties.get(property).map(|property| property.kind);
        for (index, Object { name, parent, instance_of, operations, stretch, .. }) in self.objects.iter().enumerate() {
            let linked = parent.is_none_or(|it| it < index) && instance_of.is_none_or(|it| it < self.objects.len());
            ensure!(linked, BadArgument, "object {name:?} refers to one that is missing, or to a later parent");
            let is_sound = |step: &Operation| {
                Action::ALL.contains(&step.action) && kind_of(step.property).is_some_and(|kind| !kind.is_lossy())
            };
            ensure!(operations.iter().all(is_sound), BadArgument, "object {name:?} has an operation without numbers");
            ensure!(*stretch > 0.0 && stretch.is_finite(), BadArgument, "object {name:?} is scaled by {stretch}");
        }
        for Property { object, name, kind, channels, indices, .. } in &self.properties {
            ensure!(*object < self.objects.len(), BadArgument, "property {name:?} belongs to no object");
            let allowed = match kind {
                Kind::Vertex => 1..=MAX_CHANNELS,
                Kind::Normal => 3..=3,
                _ => 1..=u8::MAX.into(),
            };
            ensure!(allowed.contains(channels), BadArgument, "{name:?} has {channels} channels, not {allowed:?}");
            let indexed = indices.is_none_or(|indices| kind_of(indices) == Some(Kind::Integer));
            ensure!(indexed, BadArgument, "the indices of {name:?} are not integers");
        }
        self.validate_composition()
    }

    fn validate_composition(&self) -> Result<()> {
        let is_property = |property: usize| property < self.properties.len();
        for Object { name, sources, instancer, .. } in &self.objects {
            let prototypes = instancer.iter().flat_map(|it| &it.prototypes).filter_map(|prototype| prototype.object);
            let is_linked = sources.iter().copied().chain(prototypes).all(|object| object < self.objects.len())
                && instancer.iter().flat_map(Instancer::properties).all(is_property);
            ensure!(is_linked, BadArgument, "object {name:?} refers to an object or a property that is missing");
        }
        for property in &self.properties {
            let Some(alias) = &property.alias else { continue };
            let form = |property: &Property| (property.kind, property.channels, property.timing);
            let original = self.properties.get(alias.original).filter(|original| original.alias.is_none());
            let is_list = |list: usize| is_property(list) && self.properties[list].kind == Kind::Integer;
            let is_sound = original.is_some_and(|original| form(original) == form(property))
                && alias.offset.is_finite()
                && alias.scale.is_normal()
                && alias.scale > 0.0
                && alias.faces.is_none_or(|faces| property.is_positions() && faces.properties().all(is_list));
            ensure!(is_sound, BadArgument, "the alias {:?} does not fit its original", property.name);
        }
        Ok(())
    }
}

/// What a message calls an object's property.
pub(crate) fn describe(object: &str, property: &str) -> String {
    format!("{} of {object:?}", property.escape_debug())
}
