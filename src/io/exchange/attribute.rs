//! An array that lies on geometry: a primvar to USD, and a geometry parameter to Alembic.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Basis, Curves, Form, Frames, Geometry, Pod, Wrap};
use crate::error::Result;
use crate::io::{REST_POSITIONS, ply};
use crate::scene::{
    COLOURS, Frame, IDS, Kind, NORMALS, RESERVED, Scene, Scope, Topology, UVS, Usage, VELOCITIES, Value, WIDTHS,
};

/// A base mesh's own pose, which is no part of the animation.
const AT_REST: [&str; 2] = [REST_POSITIONS, "rest normals"];
/// The attributes that a reader draws with. A constant one must have a single element.
const DRAWN: [&str; 5] = [NORMALS, UVS, COLOURS, VELOCITIES, WIDTHS];

/// What has one element each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The whole object.
    Constant,
    /// A face or a curve.
    Uniform,
    /// A vertex of a mesh, or the end of a curve's segment.
    Varying,
    Vertex,
    /// A face's corner.
    FaceVarying,
}

/// What a tuple stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Point,
    Normal,
    Colour,
    Texture,
    Quaternion,
    Matrix,
}

#[derive(Clone, Copy, Debug)]
pub struct Attribute {
    pub property: usize,
    pub indices: Option<usize>,
    pub pod: Pod,
    /// The numbers in a tuple, and the tuples in an element.
    pub extent: usize,
    pub run: usize,
    pub role: Role,
    pub interpolation: Interpolation,
    is_drawn: bool,
}

/// An attribute in one frame.
pub struct Sample<'a> {
    pub values: &'a Value,
    pub elements: usize,
    /// Never empty. An index may lie outside the elements, as for an OBJ's corner without a UV.
    pub indices: Option<&'a Arc<[i32]>>,
}

impl Attribute {
    /// What the scene's common fields say of a property, if they make it an attribute.
    pub fn of(scene: &Scene, property: usize) -> Option<Self> {
        let declared = &scene.properties[property];
        let attribute = Self::declared(scene, property);
        let has_scope = declared.scope != Scope::Object || attribute.is_drawn || declared.name == IDS;
        (has_scope && declared.kind != Kind::Text && !AT_REST.contains(&declared.name.as_str())).then_some(attribute)
    }

    /// The same for a property that its format declares to be one.
    pub fn declared(scene: &Scene, property: usize) -> Self {
        let declared = &scene.properties[property];
        let pod = match declared.kind {
            Kind::Vertex | Kind::Normal | Kind::Float => Pod::F32,
            Kind::Double => Pod::F64,
            Kind::Integer => Pod::I32,
            Kind::Long => Pod::I64,
            Kind::Text => Pod::Text,
        };
        let role = match (declared.name.as_str(), declared.usage) {
            _ if declared.kind == Kind::Normal => Role::Normal,
            (NORMALS, _) => Role::Normal,
            (COLOURS, _) | (_, Usage::Colour) => Role::Colour,
            (UVS, _) | (_, Usage::Texture) => Role::Texture,
            (_, Usage::Rotation) => Role::Quaternion,
            _ => Role::Plain,
        };
        let interpolation = match declared.scope {
            _ if declared.name == IDS => Interpolation::Vertex,
            Scope::Object => Interpolation::Constant,
            Scope::Face => Interpolation::Uniform,
            Scope::Vertex => Interpolation::Vertex,
            Scope::Corner => Interpolation::FaceVarying,
        };
        let is_drawn = DRAWN.contains(&declared.name.as_str());
        Self {
            property,
            indices: declared.indices,
            pod,
            extent: declared.channels,
            run: 1,
            role,
            interpolation,
            is_drawn,
        }
    }

    /// Its name in another format. The scene calls a column of a PLY's faces `face NAME`.
    pub fn name<'a>(&self, scene: &'a Scene) -> &'a str {
        let name = scene.properties[self.property].name.as_str();
        let column = name.strip_prefix("face ").filter(|it| scene.origin == ply::ORIGIN && !RESERVED.contains(it));
        column.unwrap_or(name)
    }

    /// The same with the interpolation that its own comes to on this geometry.
    pub fn on(self, geometry: &Geometry) -> Self {
        Self { interpolation: geometry.interpolation(self.interpolation), ..self }
    }

    /// The properties that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = usize> + use<> {
        [self.property].into_iter().chain(self.indices)
    }

    /// Nothing if it is absent or empty in this frame. As in both libraries, empty indices count as none.
    pub fn sample<'a>(&self, frame: &'a Frame) -> Option<Sample<'a>> {
        let values = frame.values[self.property].as_ref()?;
        let scalars = match values {
            Value::Text(text) => text.iter().filter(|&&byte| byte == 0).count(),
            numbers => numbers.bytes().len() / numbers.kind().width(),
        };
        let width = self.extent * self.run;
        let indices = self.indices.and_then(|indices| frame.integers(indices)).filter(|indices| !indices.is_empty());
        // A sample that ends within an element has none that can be trusted.
        let elements = if scalars.is_multiple_of(width) { scalars / width } else { 0 };
        (scalars > 0).then_some(Sample { values, elements, indices })
    }

    /// Whether a sample has an element, or an index, for each part of the geometry that should have one.
    pub fn fits(&self, sample: &Sample, geometry: &Geometry, topology: &Topology, frame: &Frame) -> bool {
        let length = sample.indices.map_or(sample.elements, |indices| indices.len());
        let is_free = self.interpolation == Interpolation::Constant && !self.is_drawn;
        let count = geometry.count(self.interpolation, topology, frame);
        // Pixar's library counts the point where a closed polyline meets itself twice, and its manual once.
        let is_closed = geometry.form == Form::Curves(Curves { basis: Basis::Linear, wrap: Wrap::Periodic });
        let may_repeat = is_closed && self.interpolation == Interpolation::Varying;
        let repeats_ends = may_repeat && length == count + topology.sizes().len();
        sample.elements > 0 && (is_free || length == count || repeats_ends)
    }

    /// Takes the first of `others` that fits some frame, if its own interpolation fits none.
    pub fn refit(&mut self, geometry: &Geometry, frames: &mut dyn Frames, others: &[Interpolation]) -> Result<()> {
        if !frames.any(&[self.property], &mut |frame| self.sample(frame).is_some())? {
            return Ok(());
        }
        let tried =
            Vec::from_iter([self.interpolation].iter().chain(others).map(|&it| Self { interpolation: it, ..*self }));
        let mut best = tried.len();
        frames.any(&Vec::from_iter(geometry.inputs().chain(self.inputs())), &mut |frame| {
            let Some(sample) = self.sample(frame) else { return false };
            let topology = geometry.topology(frame);
            let fits = |attribute: &Self| {
                // A constant may have any length, but only a single element suggests one.
                let is_drawn = self.is_drawn || attribute.interpolation != self.interpolation;
                Self { is_drawn, ..*attribute }.fits(&sample, geometry, &topology, frame)
            };
            best = tried[..best].iter().position(fits).unwrap_or(best);
            best == 0
        })?;
        *self = tried.get(best).copied().unwrap_or(*self);
        Ok(())
    }

    /// Its integers in a frame. Only an unsigned one of 64 bits can change its value here, by turning negative.
    pub fn longs(&self, frame: &Frame) -> Option<Arc<[i64]>> {
        match frame.values[self.property].as_ref()? {
            Value::Longs(longs) => Some(Arc::clone(longs)),
            Value::Integers(bits) if self.pod == Pod::U32 => {
                Some(bits.iter().map(|&it| i64::from(it as u32)).collect())
            }
            Value::Integers(integers) => Some(integers.iter().map(|&it| i64::from(it)).collect()),
            _ => None,
        }
    }

    /// Whether no integer comes twice in a frame.
    pub(super) fn is_distinct(&self, frame: &Frame) -> bool {
        self.longs(frame).is_none_or(|all| all.iter().collect::<HashSet<_>>().len() == all.len())
    }
}
