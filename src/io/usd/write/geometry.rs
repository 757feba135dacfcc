//! Gives a prim the points, faces, curves and primvars of an object from another format.

use std::sync::Arc;

use super::integers;
use super::members::Members;
use super::primvars::{self, Primvar};
use crate::error::Result;
use crate::io::exchange::*;
use crate::io::usd::layer::Datum;
use crate::io::usd::schemas::{BASES, NURBS_PARTS, SUBDIVISION_PARTS, WRAPS};
use crate::io::usd::types::{Type, Typed};
use crate::io::usd::{CURVE_SIZES, FACE_CORNERS, FACE_SIZES, bounds};
use crate::scene::{Frame, Topology, Value};

/// The type of prim that draws a form.
pub fn schema(form: Form) -> &'static str {
    match form {
        Form::Points => "Points",
        Form::Mesh | Form::MeshOrPoints | Form::Subdivision(_) => "Mesh",
        Form::Curves(Curves { basis: Basis::Nurbs, .. }) => "NurbsCurves",
        Form::Curves(_) => "BasisCurves",
    }
}

pub struct Drawing<'a> {
    geometry: &'a Geometry,
    /// Each frame, with the geometry's topology in it.
    frames: Vec<(&'a Frame, Arc<Topology>)>,
}

impl<'a> Drawing<'a> {
    pub fn new(geometry: &'a Geometry, frames: &'a [Frame]) -> Self {
        Self { geometry, frames: frames.iter().map(|frame| (frame, geometry.topology(frame))).collect() }
    }

    /// Adds all but the primvars. `widths` is the property that makes the extent wider than the points.
    pub fn add_shape(&self, members: &mut Members, is_clockwise: bool, widths: Option<usize>) -> Result<()> {
        self.add_points(members, widths)?;
        match self.geometry.form {
            Form::Points => return self.add_ids(members),
            Form::Curves(curves) => return self.add_curves(members, curves),
            Form::Mesh | Form::MeshOrPoints => members.uniform("subdivisionScheme", "none"),
            Form::Subdivision(rules) => self.add_subdivision(members, rules)?,
        }
        self.add_list(members, FACE_SIZES, Topology::sizes)?;
        self.add_list(members, FACE_CORNERS, Topology::corners)?;
        members.uniform("orientation", if is_clockwise { "leftHanded" } else { "rightHanded" });
        Ok(())
    }

    fn add_points(&self, members: &mut Members, widths: Option<usize>) -> Result<()> {
        let points = |frame: &Frame| frame.floats(self.geometry.positions).cloned().unwrap_or_default();
        members.array("points", "point3f[]", self.frames.iter().map(|it| Some(Value::Floats(points(it.0)))))?;
        let extents = self.frames.iter().map(|(frame, _)| {
            let all = widths.and_then(|widths| frame.floats(widths));
            let widest = all.map_or(0.0, |all| all.iter().copied().fold(0.0, f32::max));
            let tight = bounds::of(&points(frame));
            Some(Value::Floats((0..6).map(|side| tight[side] + widest * if side < 3 { -0.5 } else { 0.5 }).collect()))
        });
        members.array("extent", "float3[]", extents).map(drop)
    }

    fn add_list(&self, members: &mut Members, name: &str, list: fn(&Topology) -> &[u32]) -> Result<()> {
        let runs = self.frames.chunk_by(|a, b| a.1 == b.1);
        let lists = runs.flat_map(|run| std::iter::repeat_n(Some(integers(list(&run[0].1))), run.len()));
        members.array(name, "int[]", lists).map(drop)
    }

    fn add_ids(&self, members: &mut Members) -> Result<()> {
        let Some(ids) = self.geometry.ids else { return Ok(()) };
        let fitting = |(frame, topology): &(&Frame, Arc<Topology>)| {
            ids.longs(frame).filter(|longs| longs.len() == topology.vertices())
        };
        let all: Vec<Option<Arc<[i64]>>> = self.frames.iter().map(fitting).collect();
        if ids.pod == Pod::U64 && all.iter().flatten().any(|longs| longs.iter().any(|&id| id < 0)) {
            self.add_primvar(members, &primvars::unsigned_ids(ids))?;
        }
        members.array("ids", "int64[]", all.into_iter().map(|longs| longs.map(Value::Longs))).map(drop)
    }

    fn add_curves(&self, members: &mut Members, Curves { basis, wrap }: Curves) -> Result<()> {
        self.add_list(members, CURVE_SIZES, Topology::sizes)?;
        if basis == Basis::Nurbs {
            return self.add_nurbs(members);
        }
        let cubic = word_for(&BASES, basis);
        members.uniform("type", if cubic.is_some() { "cubic" } else { "linear" });
        cubic.into_iter().for_each(|basis| members.uniform("basis", basis));
        word_for(&WRAPS, wrap).into_iter().for_each(|wrap| members.uniform("wrap", wrap));
        Ok(())
    }

    fn add_nurbs(&self, members: &mut Members) -> Result<()> {
        let all = Vec::from_iter(self.frames.iter().map(|(frame, topology)| Nurbs::of(self.geometry, topology, frame)));
        let name = |part| word_for(&NURBS_PARTS, part).unwrap_or_default();
        let doubles = |list: &[f64]| Value::Doubles(list.into());
        let orders = |nurbs: &Nurbs| Value::Integers(nurbs.orders.iter().map(|&order| order as i32).collect());
        members.unless_empty(name(Part::Orders), "int[]", all.iter().map(orders))?;
        members.unless_empty(name(Part::Knots), "double[]", all.iter().map(|it| doubles(&it.knots)))?;
        members.unless_empty("ranges", "double2[]", all.iter().map(|it| doubles(&it.ranges)))?;
        members.unless_empty(name(Part::Weights), "double[]", all.iter().map(|it| doubles(&it.weights)))
    }

    fn add_subdivision(&self, members: &mut Members, rules: Rules) -> Result<()> {
        members.uniform("subdivisionScheme", rules.scheme);
        if rules.boundary != Rules::default().boundary {
            members.token("interpolateBoundary", rules.boundary);
        }
        if rules.face_varying != Rules::default().face_varying {
            members.token("faceVaryingLinearInterpolation", rules.face_varying);
        }
        let all = Vec::from_iter(self.frames.iter().map(|(frame, topology)| Tags::of(self.geometry, topology, frame)));
        for (name, part) in SUBDIVISION_PARTS {
            let ty = if part.holds_sharpnesses() { "float[]" } else { "int[]" };
            members.unless_empty(name, ty, all.iter().map(|tags| tags.array(part)))?;
        }
        Ok(())
    }

    /// Blocks it in the frames where it is empty or does not fit. Returns whether there is one of the second kind.
    pub fn add_primvar(&self, members: &mut Members, primvar: &Primvar) -> Result<bool> {
        let Primvar { attribute, name, ty, interpolation, element_size } = primvar;
        let mut has_misfit = false;
        let mut samples = Vec::with_capacity(self.frames.len());
        for (frame, topology) in &self.frames {
            let mut sample = attribute.sample(frame);
            has_misfit |= sample.take_if(|it| !attribute.fits(it, self.geometry, topology, frame)).is_some();
            // Where the geometry is empty too, an empty sample fits.
            let empty = frame.values[attribute.property].as_ref().filter(|it| it.bytes().is_empty());
            let empty = empty.filter(|_| topology.vertices() == 0);
            samples.push(sample.or(empty.map(|values| Sample { values, elements: 0, indices: None })));
        }
        if samples.iter().flatten().all(|sample| sample.elements == 0) {
            return Ok(has_misfit);
        }
        let fields = members.array(name, ty, samples.iter().map(|sample| sample.as_ref().map(primvars::values)))?;
        fields.extend(interpolation.map(|interpolation| ("interpolation".into(), Datum::token(interpolation))));
        if *element_size > 1 {
            let size = Typed::new(Type::of("int"), &Value::Integers([*element_size as i32].into()))?;
            fields.insert("elementSize".into(), Datum::Typed(size));
        }
        if samples.iter().flatten().any(|sample| sample.indices.is_some()) {
            let indices = samples.iter().map(|sample| sample.as_ref().map(primvars::indices));
            members.array(&format!("{name}:indices"), "int[]", indices)?;
        }
        Ok(has_misfit)
    }
}
