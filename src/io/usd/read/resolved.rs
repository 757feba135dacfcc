//! What one composed prim says about its geometry and its transform, with each attribute traced to its spec.

use super::compose::{Opinions, TimeOffset};
use super::track::Track;
use super::{meaning, operations};
use crate::io::usd::layer::{Member, Prim};
use crate::io::usd::{CURVE_SIZES, FACE_CORNERS, FACE_SIZES};
use crate::scene::{FACES, POSITIONS, Scope, Shape, Usage, VISIBLE};

pub const INSTANCER: &str = "PointInstancer";
/// The attributes that place a point instancer's instances.
const INSTANCER_ARRAYS: [&str; 7] =
    ["protoIndices", "positions", "orientations", "orientationsf", "scales", "ids", "invisibleIds"];

/// The attribute of a spec that wins, and how its times map to the stage's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Winner<'a> {
    pub spec: usize,
    pub attribute: &'a str,
    pub time: TimeOffset,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Attribute<'a> {
    pub winner: Winner<'a>,
    /// Its name in the scene, if it has one of those that all formats share.
    pub common: Option<&'static str>,
    pub scope: Scope,
    pub usage: Usage,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Geometry<'a> {
    pub shape: Shape,
    pub clockwise: bool,
    /// Empty unless it has points, or is a subset or a point instancer.
    pub attributes: Vec<Attribute<'a>>,
    /// The sizes and the corners of its faces or curves.
    pub faces: [Option<Winner<'a>>; 2],
    pub is_instancer: bool,
    pub inactive_ids: Vec<i64>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Placement<'a> {
    /// The steps of its transform, outermost first, each with whether it is undone.
    pub steps: Vec<(Winner<'a>, bool)>,
    /// Whether it ignores its parents' transforms.
    pub resets: bool,
    pub visibility: Option<Winner<'a>>,
}

impl<'a> Winner<'a> {
    /// Whether a spec's object shows it just as it stores it.
    pub fn is_own(self, spec: usize) -> bool {
        self.spec == spec && self.time == TimeOffset::NONE
    }

    /// `None` if no spec gives a value, or the strongest blocks it at all times.
    fn of(opinions: &Opinions<'a, '_>, name: &str) -> Option<Self> {
        let (opinion, member) = opinions.value(name)?;
        let time = if member.is_sampled() { opinion.time } else { TimeOffset::NONE };
        Track::shows(member).then_some(Self { spec: opinion.spec, attribute: &member.name, time })
    }
}

impl<'a> Geometry<'a> {
    pub fn points(&self) -> Option<Winner<'a>> {
        self.attributes.iter().find(|attribute| attribute.common == Some(POSITIONS)).map(|it| it.winner)
    }

    pub fn find(&self, name: &str) -> Option<&Attribute<'a>> {
        self.attributes.iter().find(|attribute| attribute.winner.attribute == name)
    }
}

/// Whether USD applies the transform of a prim of this type. `is_open` says that another layer may give it a type.
pub fn is_transformable(schema: &str, is_open: bool) -> bool {
    if schema.is_empty() {
        is_open
    } else {
        !["Scope", "GeomSubset", "Material", "NodeGraph", "Shader"].contains(&schema)
    }
}

/// A prim without a type has neither geometry nor a transform, unless it `is_open` to another layer.
pub fn resolve<'a>(opinions: &Opinions<'a, '_>, is_open: bool) -> (Geometry<'a>, Placement<'a>) {
    let flat = opinions.flatten();
    if flat.schema().is_empty() && !is_open {
        return Default::default();
    }
    let mut placement = Placement { visibility: Winner::of(opinions, "visibility"), ..Placement::default() };
    if is_transformable(flat.schema(), is_open) {
        let order = flat.strings("xformOpOrder");
        let (steps, resets) = operations::after_reset(&order);
        let steps = steps.iter().map(|step| operations::split(step)).filter(|(name, _)| operations::is_known(name));
        placement.steps = steps.filter_map(|(name, inverse)| Some((Winner::of(opinions, name)?, inverse))).collect();
        placement.resets = resets;
    }
    (geometry(opinions, &flat), placement)
}

fn geometry<'a>(opinions: &Opinions<'a, '_>, flat: &Prim) -> Geometry<'a> {
    let shape = meaning::shape(flat);
    let common = meaning::common_names(flat, shape);
    let attribute = |member: &Member| {
        Some(Attribute {
            winner: Winner::of(opinions, &member.name)?,
            common: common.iter().find(|(name, _)| *name == member.name).map(|(_, common)| *common),
            scope: meaning::scope(member, shape),
            usage: meaning::usage(member),
        })
    };
    let attributes = |keeps: &dyn Fn(&str) -> bool| {
        Vec::from_iter(flat.members.iter().filter(|it| keeps(&it.name)).filter_map(attribute))
    };
    let mut geometry = Geometry { shape, ..Geometry::default() };
    if flat.schema() == INSTANCER {
        geometry.is_instancer = true;
        geometry.attributes = attributes(&|name| INSTANCER_ARRAYS.contains(&name));
        geometry.inactive_ids = opinions.integers("inactiveIds");
    } else if shape != Shape::Group {
        let mut attributes = attributes(&|name| describes_geometry(name, shape));
        attributes.retain(|attribute| attribute.common != Some(VISIBLE));
        let essential = if shape == Shape::FaceSet { FACES } else { POSITIONS };
        if attributes.iter().any(|attribute| attribute.common == Some(essential)) {
            geometry.attributes = attributes;
            geometry.clockwise = flat.strings("orientation") == ["leftHanded"];
            geometry.faces = face_lists(shape).map(|name| Winner::of(opinions, name?));
        }
    }
    geometry
}

/// The attributes that list the sizes and the corners of a shape's faces.
pub fn face_lists(shape: Shape) -> [Option<&'static str>; 2] {
    match shape {
        Shape::Curves => [Some(CURVE_SIZES), None],
        Shape::Mesh | Shape::Subdivision => [Some(FACE_SIZES), Some(FACE_CORNERS)],
        _ => [None, None],
    }
}

/// The faces and the transform are resolved apart, and boxes are made anew by whatever needs them.
fn describes_geometry(name: &str, shape: Shape) -> bool {
    !name.starts_with("xformOp")
        && !face_lists(shape).contains(&Some(name))
        && !["extent", "extentsHint"].contains(&name)
}
