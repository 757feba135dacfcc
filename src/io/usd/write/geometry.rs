//! Gives a prim the points, faces, curves and primvars of an object from another format.

use std::sync::Arc;

use super::members::{Members, Track};
use super::primvars::{self, Primvar};
use crate::error::{Context, Result};
use crate::io::exchange::*;
use crate::io::usd::binary::Heap;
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

/// One object's attributes, as far as its frames have come.
pub struct Drawing<'a> {
    scene: &'a Scene,
    geometry: &'a Geometry,
    /// The property that makes the extent wider than the points.
    widths: Option<usize>,
    points: Track,
    extent: Track,
    /// The lists of faces or curves, and the topology that they were last given.
    lists: Vec<Track>,
    topology: Option<Arc<Topology>>,
    /// The arrays of NURBS or of a subdivision surface. One that is always empty is left out.
    parts: Vec<Track>,
    ids: Option<Ids>,
    primvars: Vec<PrimvarTracks>,
}

struct Ids {
    attribute: Attribute,
    signed: Track,
    /// For ids of 64 bits without a sign. It is left out unless one is too large for USD's own.
    unsigned: Option<PrimvarTracks>,
    has_negative: bool,
}

struct PrimvarTracks {
    primvar: Primvar,
    values: Track,
    indices: Track,
    has_indices: bool,
    has_misfit: bool,
}

impl<'a> Drawing<'a> {
    pub fn new(scene: &'a Scene, geometry: &'a Geometry, attributes: &[Attribute], widths: Option<usize>) -> Self {
        let lists: &[&str] = match geometry.form {
            Form::Points => &[],
            Form::Curves(_) => &[CURVE_SIZES],
            _ => &[FACE_SIZES, FACE_CORNERS],
        };
        let nurbs = |part| word_for(&NURBS_PARTS, part).unwrap_or_default();
        let tag =
            |(name, part): (&str, Part)| Track::new(name, if part.holds_sharpnesses() { "float[]" } else { "int[]" });
        let parts = match geometry.form {
            Form::Curves(Curves { basis: Basis::Nurbs, .. }) => vec![
                Track::new(nurbs(Part::Orders), "int[]"),
                Track::new(nurbs(Part::Knots), "double[]"),
                Track::new("ranges", "double2[]"),
                Track::new(nurbs(Part::Weights), "double[]"),
            ],
            Form::Subdivision(_) => SUBDIVISION_PARTS.map(tag).into(),
            _ => Vec::new(),
        };
        let ids = |attribute: Attribute| Ids {
            attribute,
            signed: Track::new("ids", "int64[]"),
            unsigned: (attribute.pod == Pod::U64).then(|| PrimvarTracks::new(primvars::unsigned_ids(attribute))),
            has_negative: false,
        };
        Self {
            scene,
            geometry,
            widths,
            points: Track::new("points", "point3f[]"),
            extent: Track::new("extent", "float3[]"),
            lists: lists.iter().map(|name| Track::new(name, "int[]")).collect(),
            topology: None,
            parts,
            ids: geometry.ids.filter(|_| geometry.form == Form::Points).map(ids),
            primvars: primvars::plan(scene, geometry, attributes).into_iter().map(PrimvarTracks::new).collect(),
        }
    }

    /// Takes the frame at an index.
    pub fn push(&mut self, index: usize, frame: &Frame, heap: &mut Heap) -> Result<()> {
        let Self { scene, geometry, .. } = *self;
        let topology = geometry.topology(frame);
        let named = |error, property: usize| Err(error).at(scene.describe(property));
        self.push_shape(index, frame, &topology, heap).or_else(|error| named(error, geometry.positions))?;
        for tracks in &mut self.primvars {
            let pushed = tracks.push(index, frame, geometry, &topology, heap);
            pushed.or_else(|error| named(error, tracks.primvar.attribute.property))?;
        }
        Ok(())
    }

    fn push_shape(&mut self, index: usize, frame: &Frame, topology: &Arc<Topology>, heap: &mut Heap) -> Result<()> {
        let points = frame.floats(self.geometry.positions).cloned().unwrap_or_default();
        let widths = self.widths.and_then(|widths| frame.floats(widths));
        let widest = widths.map_or(0.0, |all| all.iter().copied().fold(0.0, f32::max));
        let tight = bounds::of(&points);
        let extent = (0..6).map(|side| tight[side] + widest * if side < 3 { -0.5 } else { 0.5 });
        self.points.set(index, Some(Value::Floats(points)), heap)?;
        self.extent.set(index, Some(Value::Floats(extent.collect())), heap)?;

        if self.topology.replace(Arc::clone(topology)).as_ref() != Some(topology) {
            for (track, list) in self.lists.iter_mut().zip([topology.sizes(), topology.corners()]) {
                track.set(index, Some(Value::Integers(bytemuck::cast_slice(list).into())), heap)?;
            }
        }
        self.lists.iter_mut().for_each(|track| track.hold(index));
        let parts = self.parts_in(frame, topology);
        for (track, value) in self.parts.iter_mut().zip(parts) {
            track.set(index, Some(value), heap)?;
        }
        if let Some(ids) = &mut self.ids {
            let longs = ids.attribute.longs(frame).filter(|longs| longs.len() == topology.vertices());
            if let Some(unsigned) = &mut ids.unsigned {
                ids.has_negative |= longs.iter().any(|longs| longs.iter().any(|&id| id < 0));
                unsigned.push(index, frame, self.geometry, topology, heap)?;
            }
            ids.signed.set(index, longs.map(Value::Longs), heap)?;
        }
        Ok(())
    }

    /// The values of its `parts`.
    fn parts_in(&self, frame: &Frame, topology: &Topology) -> Vec<Value> {
        match self.geometry.form {
            Form::Curves(Curves { basis: Basis::Nurbs, .. }) => {
                let Nurbs { orders, knots, ranges, weights, .. } = Nurbs::of(self.geometry, topology, frame);
                let orders = Value::Integers(orders.iter().map(|&order| order as i32).collect());
                [orders].into_iter().chain([knots, ranges, weights].map(|list| Value::Doubles(list.into()))).collect()
            }
            Form::Subdivision(_) => {
                let tags = Tags::of(self.geometry, topology, frame);
                SUBDIVISION_PARTS.map(|(_, part)| tags.array(part)).into()
            }
            _ => Vec::new(),
        }
    }

    /// Adds the attributes to a prim. Returns a note for each that did not fit in some frame.
    pub fn finish(self, members: &mut Members, is_clockwise: bool) -> Vec<String> {
        members.add_track(self.points);
        members.add_track(self.extent);
        let add_all = |members: &mut Members, tracks: Vec<Track>| {
            tracks.into_iter().for_each(|track| _ = members.add_track(track));
        };
        let parts = Vec::from_iter(self.parts.into_iter().filter(|part| part.has_elements));
        match self.geometry.form {
            Form::Points => {
                if let Some(Ids { signed, unsigned, has_negative, .. }) = self.ids {
                    unsigned.into_iter().filter(|_| has_negative).for_each(|unsigned| unsigned.finish(members));
                    members.add_track(signed);
                }
            }
            Form::Curves(curves) => {
                add_all(members, self.lists);
                add_basis(members, curves);
                add_all(members, parts);
            }
            surface => {
                add_scheme(members, surface);
                add_all(members, parts);
                add_all(members, self.lists);
                members.uniform("orientation", if is_clockwise { "leftHanded" } else { "rightHanded" });
            }
        }
        let mut notes = Vec::new();
        for tracks in self.primvars {
            if tracks.has_misfit {
                let name = self.scene.describe(tracks.primvar.attribute.property);
                notes.push(format!("{name} is left out where it does not fit the geometry"));
            }
            tracks.finish(members);
        }
        notes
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

impl PrimvarTracks {
    fn new(primvar: Primvar) -> Self {
        let values = Track::new(&primvar.name, &primvar.ty);
        let indices = Track::new(&format!("{}:indices", primvar.name), "int[]");
        Self { primvar, values, indices, has_indices: false, has_misfit: false }
    }

    /// Blocks it in a frame where it is empty or does not fit.
    fn push(
        &mut self,
        index: usize,
        frame: &Frame,
        geometry: &Geometry,
        topology: &Topology,
        heap: &mut Heap,
    ) -> Result<()> {
        let attribute = &self.primvar.attribute;
        let mut sample = attribute.sample(frame);
        self.has_misfit |= sample.take_if(|it| !attribute.fits(it, geometry, topology, frame)).is_some();
        // Where the geometry is empty too, an empty sample fits.
        let empty = frame.values[attribute.property].as_ref().filter(|it| it.bytes().is_empty());
        let empty = empty.filter(|_| topology.vertices() == 0);
        let sample = sample.or(empty.map(|values| Sample { values, elements: 0, indices: None }));
        self.values.set(index, sample.as_ref().map(primvars::values), heap)?;
        if attribute.indices.is_some() {
            self.has_indices |= sample.as_ref().is_some_and(|sample| sample.indices.is_some());
            self.indices.set(index, sample.as_ref().map(primvars::indices), heap)?;
        }
        Ok(())
    }

    fn finish(self, members: &mut Members) {
        if !self.values.has_elements {
            return;
        }
        let Primvar { interpolation, element_size, .. } = self.primvar;
        let fields = members.add_track(self.values);
        fields.extend(interpolation.map(|interpolation| ("interpolation".into(), Datum::token(interpolation))));
        if element_size > 1 {
            let size = Typed { ty: Type::of("int"), value: Value::Integers([element_size as i32].into()) };
            fields.insert("elementSize".into(), Datum::Typed(size));
        }
        if self.has_indices {
            members.add_track(self.indices);
        }
    }
}
