//! Gives a prim the points, faces, curves and primvars of an object from another format.

use std::sync::Arc;

use super::curves;
use super::members::{Formula, Members, Outcome};
use super::primvars::{self, Primvar};
use super::timeline::Input;
use crate::error::Result;
use crate::io::exchange::*;
use crate::io::usd::layer::Datum;
use crate::io::usd::schemas::{BASES, NURBS_PARTS, SUBDIVISION_PARTS, WRAPS};
use crate::io::usd::types::{Type, Typed};
use crate::io::usd::{CURVE_SIZES, FACE_CORNERS, FACE_SIZES, bounds};
use crate::scene::{Frame, Scene, Topology, Value};

/// The type of prim that draws a form.
pub fn schema(form: Form) -> &'static str {
    match form {
        Form::Points => "Points",
        Form::Mesh | Form::MeshOrPoints | Form::Subdivision(_) => "Mesh",
        Form::Curves(Curves { basis: Basis::Nurbs, .. }) => "NurbsCurves",
        Form::Curves(_) => "BasisCurves",
    }
}

/// Adds the attributes of one object. `widths` is the property that makes its extent wider than its points.
pub fn add(
    members: &mut Members,
    scene: &Scene,
    geometry: &Geometry,
    attributes: &[Attribute],
    widths: Option<usize>,
) -> Result<()> {
    let mut drawing = Drawing { members, geometry: Arc::new(geometry.clone()) };
    drawing.add_points(widths);
    match geometry.form {
        Form::Points => geometry.ids.map_or(Ok(()), |ids| drawing.add_ids(ids))?,
        Form::Curves(curves) => {
            drawing.add_list(CURVE_SIZES, Topology::sizes);
            add_basis(drawing.members, curves);
            if curves.basis == Basis::Nurbs {
                drawing.add_nurbs()?;
            }
        }
        surface => {
            add_scheme(drawing.members, surface);
            if matches!(surface, Form::Subdivision(_)) {
                drawing.add_tags()?;
            }
            drawing.add_list(FACE_SIZES, Topology::sizes);
            drawing.add_list(FACE_CORNERS, Topology::corners);
            let is_clockwise = scene.objects[scene.properties[geometry.positions].object].clockwise;
            drawing.members.uniform("orientation", if is_clockwise { "leftHanded" } else { "rightHanded" });
        }
    }
    primvars::plan(scene, geometry, attributes).into_iter().try_for_each(|primvar| drawing.add_primvar(primvar))
}

/// What the topology of some geometry follows from, as USD lists it.
pub fn topology_inputs(geometry: &Geometry) -> Vec<Input> {
    let Form::Curves(curves) = geometry.form else { return vec![Input::Topology(geometry.positions)] };
    // Such a curve gets more points unless it ends where it starts.
    let closes = curves == Curves { basis: Basis::Nurbs, wrap: Wrap::Periodic };
    let points = if closes { Input::Values(geometry.positions) } else { Input::Topology(geometry.positions) };
    [points].into_iter().chain(geometry.parts.values().copied().map(Input::Values)).collect()
}

struct Drawing<'a, 'b> {
    members: &'a mut Members<'b>,
    geometry: Arc<Geometry>,
}

impl Drawing<'_, '_> {
    /// A formula over some `values` and the topology. Curves are arranged first, with the attribute that they `carry`.
    fn formula(
        &self,
        values: impl IntoIterator<Item = usize>,
        carry: Option<Attribute>,
        evaluate: impl Fn(&Geometry, &Topology, &Frame) -> Outcome + Send + Sync + 'static,
    ) -> Formula {
        let geometry = Arc::clone(&self.geometry);
        let inputs = values.into_iter().map(Input::Values).chain(topology_inputs(&geometry)).collect();
        let evaluate = move |frame: &Frame| {
            let frame = curves::arrange(&geometry, carry, frame)?;
            Ok(evaluate(&geometry, &geometry.topology(&frame), &frame))
        };
        Formula { inputs, evaluate: Box::new(evaluate) }
    }

    fn add_points(&mut self, widths: Option<usize>) {
        let positions = self.geometry.positions;
        let points = move |frame: &Frame| frame.floats(positions).cloned().unwrap_or_default();
        let formula = self.formula([positions], None, move |_, _, frame| Outcome::Value(Value::Floats(points(frame))));
        self.members.add("points", "point3f[]", formula);

        let formula = self.formula([positions].into_iter().chain(widths), None, move |_, _, frame| {
            let widths = widths.and_then(|widths| frame.floats(widths));
            let widest = widths.map_or(0.0, |all| all.iter().copied().fold(0.0, f32::max));
            let tight = bounds::of(&points(frame));
            let extent = (0..6).map(|side| tight[side] + widest * if side < 3 { -0.5 } else { 0.5 });
            Outcome::Value(Value::Floats(extent.collect()))
        });
        self.members.add("extent", "float3[]", formula);
    }

    fn add_list(&mut self, name: &str, list: fn(&Topology) -> &[u32]) {
        let formula = self.formula([], None, move |_, topology, _| {
            Outcome::Value(Value::Integers(bytemuck::cast_slice(list(topology)).into()))
        });
        self.members.add(name, "int[]", formula);
    }

    /// Adds an array of NURBS or of a subdivision surface, unless it is always empty.
    fn add_part(
        &mut self,
        name: &str,
        type_name: &str,
        value: impl Fn(&Geometry, &Topology, &Frame) -> Value + Send + Sync + 'static,
    ) -> Result<()> {
        let parts = self.geometry.parts.values().copied();
        let formula = self
            .formula(parts, None, move |geometry, topology, frame| Outcome::Value(value(geometry, topology, frame)));
        if self.members.any(&formula, Outcome::has_elements)? {
            self.members.add(name, type_name, formula);
        }
        Ok(())
    }

    fn add_nurbs(&mut self) -> Result<()> {
        let name = |part| word_for(&NURBS_PARTS, part).unwrap_or_default();
        let mut add = |name: &str, type_name: &str, pick: fn(Nurbs) -> Value| {
            self.add_part(name, type_name, move |geometry, topology, frame| pick(Nurbs::of(geometry, topology, frame)))
        };
        add(name(Part::Orders), "int[]", |it| Value::Integers(it.orders.iter().map(|&order| order as i32).collect()))?;
        add(name(Part::Knots), "double[]", |it| Value::Doubles(it.knots.into()))?;
        add("ranges", "double2[]", |it| Value::Doubles(it.ranges.into()))?;
        add(name(Part::Weights), "double[]", |it| Value::Doubles(it.weights.into()))
    }

    fn add_tags(&mut self) -> Result<()> {
        // Without any, no frame need be looked at.
        if self.geometry.parts.is_empty() {
            return Ok(());
        }
        SUBDIVISION_PARTS.into_iter().try_for_each(|(name, part)| {
            let type_name = if part.holds_sharpnesses() { "float[]" } else { "int[]" };
            self.add_part(name, type_name, move |geometry, topology, frame| {
                Tags::of(geometry, topology, frame).array(part)
            })
        })
    }

    fn add_ids(&mut self, ids: Attribute) -> Result<()> {
        // USD's own ids have a sign, so those that are too large for them come as a primvar too.
        let has_negative = &mut |frame: &Frame| ids.longs(frame).is_some_and(|all| all.iter().any(|&id| id < 0));
        if ids.pod == Pod::U64 && self.members.animation.any(&[ids.property], has_negative)? {
            self.add_primvar(primvars::unsigned_ids(ids))?;
        }
        let formula = self.formula([ids.property], None, move |_, topology, frame| {
            let longs = ids.longs(frame).filter(|longs| longs.len() == topology.vertices());
            longs.map_or(Outcome::Absent, |longs| Outcome::Value(Value::Longs(longs)))
        });
        if self.members.any(&formula, |outcome| matches!(outcome, Outcome::Value(_)))? {
            self.members.add("ids", "int64[]", formula);
        }
        Ok(())
    }

    /// Leaves it out if it never has elements that fit.
    fn add_primvar(&mut self, Primvar { attribute, name, ty, interpolation, element_size }: Primvar) -> Result<()> {
        let values = self.of_primvar(attribute, |sample| Some(primvars::values(sample)));
        if !self.members.any(&values, Outcome::has_elements)? {
            return Ok(());
        }
        let fields = self.members.add(&name, &ty, values);
        fields.extend(interpolation.map(|interpolation| ("interpolation".into(), Datum::token(interpolation))));
        if element_size > 1 {
            let size = Typed { ty: Type::of("int"), value: Value::Integers([element_size as i32].into()) };
            fields.insert("elementSize".into(), Datum::Typed(size));
        }
        let own_indices = self.of_primvar(attribute, |sample| Some(Value::Integers(Arc::clone(sample.indices?))));
        if attribute.indices.is_some() && self.members.any(&own_indices, Outcome::has_elements)? {
            let indices = self.of_primvar(attribute, |sample| Some(primvars::indices(sample)));
            self.members.add(&format!("{name}:indices"), "int[]", indices);
        }
        Ok(())
    }

    /// A formula that is blocked in a frame where an attribute is empty or does not fit.
    fn of_primvar(&self, attribute: Attribute, pick: fn(&Sample) -> Option<Value>) -> Formula {
        let evaluate = move |geometry: &Geometry, topology: &Topology, frame: &Frame| {
            // Where the geometry is empty too, an empty sample fits.
            let empty = frame.values[attribute.property].as_ref().filter(|_| topology.vertices() == 0);
            let sample = match attribute.sample(frame) {
                Some(sample) if !attribute.fits(&sample, geometry, topology, frame) => return Outcome::Misfit,
                Some(sample) => Some(sample),
                None => empty.map(|values| Sample { values, elements: 0, indices: None }),
            };
            sample.as_ref().and_then(pick).map_or(Outcome::Absent, Outcome::Value)
        };
        if attribute.interpolation != Interpolation::Constant {
            return self.formula(attribute.inputs(), Some(attribute), evaluate);
        }
        // It fits any topology, so it stays a default while that changes.
        let geometry = Arc::clone(&self.geometry);
        let any_topology = Topology::points(1);
        Formula {
            inputs: attribute.inputs().map(Input::Values).collect(),
            evaluate: Box::new(move |frame| Ok(evaluate(&geometry, &any_topology, frame))),
        }
    }
}

fn add_basis(members: &mut Members, Curves { basis, wrap }: Curves) {
    if basis == Basis::Nurbs {
        return;
    }
    let cubic = word_for(&BASES, basis);
    members.uniform("type", if cubic.is_some() { "cubic" } else { "linear" });
    cubic.into_iter().for_each(|basis| members.uniform("basis", basis));
    word_for(&WRAPS, wrap).into_iter().for_each(|wrap| members.uniform("wrap", wrap));
}

fn add_scheme(members: &mut Members, form: Form) {
    let Form::Subdivision(rules) = form else { return members.uniform("subdivisionScheme", "none") };
    members.uniform("subdivisionScheme", rules.scheme);
    if rules.boundary != Rules::default().boundary {
        members.token("interpolateBoundary", rules.boundary);
    }
    if rules.face_varying != Rules::default().face_varying {
        members.token("faceVaryingLinearInterpolation", rules.face_varying);
    }
}
