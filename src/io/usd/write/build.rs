//! Builds a layer from the common fields of a scene that came from another format.

use std::sync::Arc;

use super::primvars::{self, Primvar};
use super::{Output, integers, names, range};
use crate::error::{Context, Result};
use crate::io::usd::layer::{DEFAULT, Datum, Fields, Layer, Link, Lookup, Member, Prim, SAMPLES};
use crate::io::usd::types::{Type, Typed};
use crate::io::usd::{CURVE_SIZES, FACE_CORNERS, FACE_SIZES, VISIBILITIES, bounds};
use crate::scene::*;

pub fn run(clip: Clip) -> Result<Output> {
    let scene = clip.scene();
    scene.places()?;
    let prims = scene.objects.iter().zip(names::of_objects(scene));
    let prims = prims.map(|(object, name)| Prim { name, parent: object.parent, ..Prim::default() }).collect();
    let mut layer = Layer { fields: header(&clip), prims };
    let (paths, geometry, children) = (layer.paths(), scene.positions(), scene.children());
    let (visible, inherits, widths) = (scene.named(VISIBLE), scene.named(INHERITS), scene.named(WIDTHS));
    for (index, primvars) in primvars::plan(scene).into_iter().enumerate() {
        let (object, positions) = (&scene.objects[index], geometry[index]);
        let mut builder = Builder { frames: clip.frames(), object, prim: &mut layer.prims[index] };
        // An instance shares what lies below it, so a mesh that was one itself would not be drawn.
        let may_share = |it: usize| children[index].is_empty() && !children[it].is_empty() && geometry[it].is_none();
        let source = object.instance_of.map(|source| (&paths[source], may_share(source)));
        builder.declare(positions.is_some(), source);
        builder.transform(inherits[index]);
        builder.visibility(visible[index]);
        if let Some(positions) = positions.filter(|_| primvars::schema(object.shape).is_some()) {
            builder.geometry(positions, widths[index]).at(scene.describe(positions))?;
        }
        for primvar in primvars {
            builder
                .primvar(&primvar, scene.properties[primvar.property].indices)
                .at(scene.describe(primvar.property))?;
        }
    }
    layer.prims = without_strangers(layer.prims, scene);
    let mut roots = layer.prims.iter().filter(|prim| prim.parent.is_none() && prim.fields.text("specifier") == "def");
    if let (Some(only), None) = (roots.next(), roots.next()) {
        layer.fields.insert("defaultPrim".into(), Datum::token(&only.name));
    }
    Ok(Output { layer, notes: notes(&clip), ..Output::default() })
}

/// Leaves out the objects that only the source's format knows, unless they have a place that something may use.
fn without_strangers(prims: Vec<Prim>, scene: &Scene) -> Vec<Prim> {
    let is_placed = |object: &Object| !object.operations.is_empty() || object.instance_of.is_some();
    let mut is_kept: Vec<bool> = scene.objects.iter().map(|it| it.shape != Shape::Other || is_placed(it)).collect();
    scene.objects.iter().filter_map(|object| object.instance_of).for_each(|source| is_kept[source] = true);
    for (index, object) in scene.objects.iter().enumerate().rev() {
        object.parent.iter().for_each(|&parent| is_kept[parent] |= is_kept[index]);
    }
    let (mut kept, mut numbers) = (Vec::new(), Vec::new());
    for (prim, is_kept) in prims.into_iter().zip(is_kept) {
        numbers.push(kept.len());
        kept.extend(is_kept.then(|| Prim { parent: prim.parent.map(|parent| numbers[parent]), ..prim }));
    }
    kept
}

/// What the layer says differently from the source.
fn notes(clip: &Clip) -> Vec<String> {
    let (scene, first) = (clip.scene(), &clip.frames()[0]);
    let varies = |property: usize| clip.frames().iter().any(|frame| frame.values[property] != first.values[property]);
    let notes = [
        (scene.metres_per_unit.is_none(), "the source has no unit, so the layer says metres; compress with --units"),
        (scene.up_axis == Some(0), "x points up in the source, which USD cannot say; the layer says y"),
        (scene.objects.iter().any(|object| object.shape == Shape::Curves), "curves are written as linear"),
        (
            scene.named(INHERITS).into_iter().flatten().any(varies),
            "whether an object follows its parent cannot change in USD, so it stays as in the first frame",
        ),
    ];
    notes.into_iter().filter(|note| note.0).map(|note| note.1.into()).collect()
}

fn header(clip: &Clip) -> Fields {
    let (Scene { fps, metres_per_unit, up_axis, .. }, [start, end]) = (clip.scene(), range(clip));
    let numbers = [
        ("startTimeCode", Some(start)),
        ("endTimeCode", Some(end)),
        ("timeCodesPerSecond", *fps),
        ("framesPerSecond", *fps),
        ("metersPerUnit", metres_per_unit.or(Some(1.0))),
    ];
    let numbers = numbers.into_iter().filter_map(|(name, number)| Some((name.into(), Datum::double(number?))));
    numbers.chain([("upAxis".into(), Datum::token(if *up_axis == Some(2) { "Z" } else { "Y" }))]).collect()
}

struct Builder<'a> {
    frames: &'a [Frame],
    object: &'a Object,
    prim: &'a mut Prim,
}

impl Builder<'_> {
    /// `source` is the path that it is an instance of, and whether USD may share all that lies below that.
    fn declare(&mut self, has_points: bool, source: Option<(&String, bool)>) {
        let Object { name, shape, prototype, .. } = self.object;
        let mut fields = vec![("specifier", Datum::token(if *prototype { "class" } else { "def" }))];
        fields.extend(
            (*name != self.prim.name).then(|| ("displayName", Datum::strings("string", [name.replace('\0', "")]))),
        );
        if let Some((path, may_share)) = source {
            let link =
                Link { asset: String::new(), path: path.clone(), offset: 0.0, scale: 1.0, custom: Fields::new() };
            fields.push(("references", Datum::Edits([("prepend".into(), Datum::Links(vec![link]))].into())));
            fields.extend(may_share.then(|| ("instanceable", Datum::flag(true))));
        } else if *shape == Shape::FaceSet {
            fields.push(("typeName", Datum::token("GeomSubset")));
            self.uniform("elementType", "face");
        } else {
            fields.push(("typeName", Datum::token(primvars::schema(*shape).filter(|_| has_points).unwrap_or("Xform"))));
        }
        self.prim.fields = fields.into_iter().map(|(name, datum)| (name.into(), datum)).collect();
    }

    fn transform(&mut self, inherits: Option<usize>) {
        const MATRIX: &str = "xformOp:transform";
        let (object, mut order) = (self.object, Vec::new());
        if inherits.and_then(|inherits| self.frames[0].values[inherits].as_ref()?.number(0)) == Some(0.0) {
            order.push("!resetXformStack!");
        }
        if !object.operations.is_empty() {
            let matrix = |frame| Typed {
                ty: Type::of("matrix4d"),
                value: Value::Doubles(object.transform(frame).matrix().into()),
            };
            self.animated(MATRIX, "matrix4d", self.frames.iter().map(matrix).map(Datum::Typed).collect());
            order.push(MATRIX);
        }
        if !order.is_empty() {
            let fields = self.member("xformOpOrder", "token[]", DEFAULT, Datum::strings("token[]", order));
            fields.insert("variability".into(), Datum::token("uniform"));
        }
    }

    fn visibility(&mut self, property: Option<usize>) {
        let Some(property) = property else { return };
        let is_shown = |frame: &Frame| frame.values[property].as_ref().and_then(|value| value.number(0)) != Some(0.0);
        let tokens = self.frames.iter().map(|frame| Datum::token(VISIBILITIES[usize::from(is_shown(frame))]));
        self.animated("visibility", "token", tokens.collect());
    }

    fn geometry(&mut self, positions: usize, widths: Option<usize>) -> Result<()> {
        let absent = Vertices { topology: Arc::new(Topology::points(0)), values: [].into() };
        let meshes: Vec<&Vertices> =
            self.frames.iter().map(|frame| frame.vertices(positions).unwrap_or(&absent)).collect();
        self.array("points", "point3f[]", meshes.iter().map(|mesh| Some(Value::Floats(Arc::clone(&mesh.values)))))?;
        let extents = self.frames.iter().zip(&meshes).map(|(frame, mesh)| {
            let widest = widths
                .and_then(|widths| frame.floats(widths))
                .map_or(0.0, |all| all.iter().fold(0.0, |a, &b| b.max(a)));
            let tight = bounds::of(&mesh.values);
            Some(Value::Floats((0..6).map(|side| tight[side] + widest * if side < 3 { -0.5 } else { 0.5 }).collect()))
        });
        self.array("extent", "float3[]", extents)?;
        let shape = self.object.shape;
        if shape == Shape::Curves {
            self.faces(CURVE_SIZES, &meshes, Topology::sizes)?;
            self.uniform("type", "linear");
        } else if shape.is_surface() {
            self.faces(FACE_SIZES, &meshes, Topology::sizes)?;
            self.faces(FACE_CORNERS, &meshes, Topology::corners)?;
            self.uniform("subdivisionScheme", if shape == Shape::Mesh { "none" } else { "catmullClark" });
            self.uniform("orientation", if self.object.clockwise { "leftHanded" } else { "rightHanded" });
        }
        Ok(())
    }

    fn faces(&mut self, name: &str, meshes: &[&Vertices], list: fn(&Topology) -> &[u32]) -> Result<()> {
        let runs = meshes.chunk_by(|a, b| a.topology == b.topology);
        let lists = runs.flat_map(|run| std::iter::repeat_n(Some(integers(list(&run[0].topology))), run.len()));
        self.array(name, "int[]", lists).map(drop)
    }

    fn primvar(&mut self, primvar: &Primvar, indices: Option<usize>) -> Result<()> {
        let (Primvar { property, name, ty, interpolation, element_size }, frames) = (primvar, self.frames);
        if frames.iter().all(|frame| frame.values[*property].is_none()) {
            return Ok(());
        }
        let fields = self.array(name, ty, frames.iter().map(|frame| frame.values[*property].clone()))?;
        fields.extend(interpolation.map(|interpolation| ("interpolation".into(), Datum::token(interpolation))));
        if *element_size > 1 {
            let size = Typed::new(Type::of("int"), &Value::Integers([*element_size as i32].into()))?;
            fields.insert("elementSize".into(), Datum::Typed(size));
        }
        if let Some(indices) = indices.filter(|&it| frames.iter().any(|frame| frame.values[it].is_some())) {
            // OBJ gives -1 to a corner without a value, for which USD would drop the whole primvar.
            let valid = |list: &Arc<[i32]>| match list.iter().any(|&index| index < 0) {
                true => Value::Integers(list.iter().map(|&index| index.max(0)).collect()),
                false => Value::Integers(Arc::clone(list)),
            };
            self.array(&format!("{name}:indices"), "int[]", frames.iter().map(|it| it.integers(indices).map(valid)))?;
        }
        Ok(())
    }

    /// Adds an attribute from its value in each frame. It is blocked in a frame without one.
    fn array(&mut self, name: &str, ty: &str, values: impl Iterator<Item = Option<Value>>) -> Result<&mut Fields> {
        let parsed = Type::parse(ty).expect("the type is in the table");
        let datum =
            |value: Option<Value>| value.map_or(Ok(Datum::Block), |it| Typed::new(parsed, &it).map(Datum::Typed));
        Ok(self.animated(name, ty, values.map(datum).collect::<Result<_>>()?))
    }

    fn animated(&mut self, name: &str, ty: &str, data: Vec<Datum>) -> &mut Fields {
        if data.iter().all(|datum| *datum == data[0]) {
            return self.member(name, ty, DEFAULT, data[0].clone());
        }
        // The two ends of a run say that it holds.
        let is_needed = |&at: &usize| at == 0 || data[at - 1] != data[at] || data.get(at + 1) != Some(&data[at]);
        let samples = (0..data.len()).filter(is_needed).map(|at| (self.frames[at].time, data[at].clone()));
        self.member(name, ty, SAMPLES, Datum::Samples(samples.collect()))
    }

    fn uniform(&mut self, name: &str, token: &str) {
        self.member(name, "token", DEFAULT, Datum::token(token)).insert("variability".into(), Datum::token("uniform"));
    }

    fn member(&mut self, name: &str, ty: &str, field: &str, datum: Datum) -> &mut Fields {
        let (fields, index) = ([("typeName".into(), Datum::token(ty)), (field.into(), datum)], self.prim.members.len());
        self.prim.members.push(Member { name: name.into(), is_relationship: false, fields: fields.into() });
        &mut self.prim.members[index].fields
    }
}
