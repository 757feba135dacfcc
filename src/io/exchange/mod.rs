//! A scene in the terms that Alembic and USD share, for writing it in a format other than its own.
//!
//! The scene's common fields do not say whether a curve is cubic or an integer unsigned. The source's format does, in
//! its `native` fields and exact properties, so each format's `describe` refines what the common fields give.

mod attribute;
mod bounds;
mod curves;
mod geometry;
mod integers;
mod subdivision;

pub use attribute::{Attribute, Interpolation, Role, Sample};
pub use bounds::tight_box;
pub use curves::{Basis, Curves, Nurbs, Wrap};
pub use geometry::{Form, Geometry, Part};
pub use subdivision::{Rules, Tags};

/// The type of one number. Alembic has every type that another format has.
pub use super::alembic::Pod;
use super::{alembic, ply, usd};
use crate::error::{Result, ensure};
use crate::scene::{Frame, IDS, Kind, Scene, Scope, Shape};

/// What the column or attribute that identifies points may be called, the best first.
const ID_NAMES: [&str; 3] = [IDS, "id", "vertex ids"];

/// The frames that say how a scene is written: all or only the first, and [filled](crate::scene::filled).
pub trait Frames {
    /// Whether any frame passes a test, which sees them in order, and may look only at these properties.
    fn any(&mut self, properties: &[usize], test: &mut dyn FnMut(&Frame) -> bool) -> Result<bool>;
}

impl Frames for Option<&Frame> {
    fn any(&mut self, _: &[usize], test: &mut dyn FnMut(&Frame) -> bool) -> Result<bool> {
        Ok(self.is_some_and(test))
    }
}

/// What a scene's objects and properties become.
pub struct Exchange {
    /// For each object, what it draws.
    pub geometries: Vec<Option<Geometry>>,
    /// For each property, the attribute that it is of its object's geometry.
    pub attributes: Vec<Option<Attribute>>,
}

impl Exchange {
    /// Settings are those of the first frame.
    pub fn new(scene: &Scene, frames: &mut dyn Frames) -> Result<Self> {
        let mut exchange = Self::from_common_fields(scene);
        match scene.origin.as_str() {
            alembic::ORIGIN => alembic::describe(scene, frames, &mut exchange)?,
            usd::ORIGIN => usd::describe(scene, frames, &mut exchange)?,
            ply::ORIGIN => ply::describe(scene, frames, &mut exchange)?,
            _ => {}
        }
        exchange.drop_what_is_no_attribute(scene);
        exchange.find_ids(scene, frames)?;
        Ok(exchange)
    }

    fn from_common_fields(scene: &Scene) -> Self {
        // Only Alembic and USD say whether an object is a mesh or a point cloud.
        let is_stated = [alembic::ORIGIN, usd::ORIGIN].contains(&scene.origin.as_str());
        let geometry = |(object, positions): (usize, Option<usize>)| {
            let form = match scene.objects[object].shape {
                Shape::Mesh if is_stated => Form::Mesh,
                Shape::Mesh => Form::MeshOrPoints,
                Shape::Subdivision => Form::Subdivision(Rules::default()),
                Shape::Points => Form::Points,
                Shape::Curves => Form::Curves(Curves::POLYLINES),
                Shape::Group | Shape::FaceSet | Shape::Other => return None,
            };
            Some(Geometry::new(positions?, form))
        };
        Self {
            geometries: scene.positions().into_iter().enumerate().map(geometry).collect(),
            attributes: (0..scene.properties.len()).map(|property| Attribute::of(scene, property)).collect(),
        }
    }

    /// Leaves only the attributes that lie on geometry and serve nothing else.
    fn drop_what_is_no_attribute(&mut self, scene: &Scene) {
        let mut serves = scene.movers();
        scene.properties.iter().filter_map(|property| property.indices).for_each(|indices| serves[indices] = true);
        self.geometries.iter().flatten().flat_map(Geometry::inputs).for_each(|property| serves[property] = true);
        for (index, property) in scene.properties.iter().enumerate() {
            if serves[index] || self.geometries[property.object].is_none() {
                self.attributes[index] = None;
            }
        }
    }

    fn find_ids(&mut self, scene: &Scene, frames: &mut dyn Frames) -> Result<()> {
        for name in ID_NAMES {
            for (geometry, property) in self.geometries.iter_mut().zip(scene.named(name)) {
                let Some(geometry) = geometry.as_mut().filter(|geometry| geometry.ids.is_none()) else { continue };
                let Some(attribute) = property.and_then(|property| self.attributes[property]) else { continue };
                if attribute.integer_scope() != Some(Scope::Vertex) || attribute.indices.is_some() {
                    continue;
                }
                // A column may have such a name and hold labels, which many points share.
                if name == IDS || !frames.any(&[attribute.property], &mut |frame| !attribute.is_distinct(frame))? {
                    geometry.ids = Some(attribute);
                }
            }
        }
        Ok(())
    }

    /// Fails if a frame has an integer that the type found in other frames would turn into another.
    pub fn check_signs(&self, scene: &Scene, frames: &mut dyn Frames) -> Result<()> {
        // Only PLY declares its types frame by frame.
        if scene.origin != ply::ORIGIN {
            return Ok(());
        }
        let is_read = |&it: &usize| matches!(scene.properties[it].kind, Kind::Integer | Kind::Text);
        let mut checked = Ok(());
        frames.any(&Vec::from_iter((0..scene.properties.len()).filter(is_read)), &mut |frame| {
            checked = self.check_signs_of(scene, frame);
            checked.is_err()
        })?;
        checked
    }

    fn check_signs_of(&self, scene: &Scene, frame: &Frame) -> Result<()> {
        let mut now = Self::from_common_fields(scene);
        ply::describe(scene, &mut Some(frame), &mut now)?;
        for (first, now) in self.attributes.iter().zip(&now.attributes).filter_map(|(a, b)| a.zip(*b)) {
            let has_high_bit = || frame.integers(now.property).is_some_and(|bits| bits.iter().any(|&it| it < 0));
            ensure!(
                first.pod == now.pod || !has_high_bit(),
                Unsupported,
                "{} is a uint in only some frames, and the output has one type for all; split the clip with --frames, or write PLY",
                scene.describe(now.property)
            );
        }
        Ok(())
    }

    /// What no other format can show as the source does.
    pub fn notes(&self, scene: &Scene) -> Vec<String> {
        let is_obsolete = |it: &&Geometry| matches!(it.form, Form::Curves(Curves { basis: Basis::Obsolete, .. }));
        let note = |geometry: &Geometry| {
            let path = scene.path(scene.properties[geometry.positions].object);
            format!("USD has no Hermite or power basis, so the curves of {path:?} are written as linear")
        };
        self.geometries.iter().flatten().filter(is_obsolete).map(note).collect()
    }

    /// For each object, its attributes.
    pub fn attributes_by_object(&self, scene: &Scene) -> Vec<Vec<Attribute>> {
        let mut all = vec![Vec::new(); scene.objects.len()];
        for attribute in self.attributes.iter().flatten() {
            all[scene.properties[attribute.property].object].push(*attribute);
        }
        all
    }
}

/// A property's numbers in a frame, of whatever type; none if it has no sample there.
fn numbers(frame: &Frame, property: Option<usize>) -> Vec<f64> {
    let value = property.and_then(|property| frame.values[property].as_ref());
    value.map_or(Vec::new(), |value| (0..).map_while(|at| value.number(at)).collect())
}

/// What a word or a number of a format means, by that format's table.
pub fn meaning_of<W: PartialEq, M: Copy>(table: &[(W, M)], word: W) -> Option<M> {
    table.iter().find(|entry| entry.0 == word).map(|entry| entry.1)
}

/// The inverse of [`meaning_of`].
pub fn word_for<W: Copy, M: PartialEq>(table: &[(W, M)], meaning: M) -> Option<W> {
    table.iter().find(|entry| entry.1 == meaning).map(|entry| entry.0)
}
