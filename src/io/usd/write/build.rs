//! Builds a layer for a scene that came from another format.

use super::geometry::{self, Drawing};
use super::members::Members;
use super::{Output, curves, names, primvars, range};
use crate::error::{Context, Result};
use crate::io::exchange::{Exchange, Form, Geometry};
use crate::io::usd::VISIBILITIES;
use crate::io::usd::layer::{Datum, Fields, Layer, Link, Lookup, Prim};
use crate::io::usd::types::{Type, Typed};
use crate::scene::*;

pub fn run(clip: Clip) -> Result<Output> {
    let scene = clip.scene();
    scene.places()?;
    let mut exchange = Exchange::new(scene, clip.frames())?;
    clip.frames().iter().try_for_each(|frame| exchange.check_signs(scene, frame))?;
    let attributes = exchange.attributes_by_object(scene);
    let mut frames = clip.frames().to_vec();
    for (geometry, attributes) in exchange.geometries.iter_mut().zip(&attributes) {
        let Some(geometry) = geometry else { continue };
        if geometry.form == Form::MeshOrPoints {
            let has_faces = frames.iter().any(|frame| geometry.has_faces(frame));
            geometry.form = if has_faces { Form::Mesh } else { Form::Points };
        }
        frames.iter_mut().try_for_each(|frame| curves::arrange(geometry, attributes, frame))?;
    }
    let frames = &frames[..];
    let prims = scene.objects.iter().zip(names::of_objects(scene));
    let prims = prims.map(|(object, name)| Prim { name, parent: object.parent, ..Prim::default() }).collect();
    let mut layer = Layer { fields: header(&clip), prims };
    declare_all(&mut layer, scene, &exchange);

    let mut notes = notes(&clip);
    notes.extend(exchange.notes(scene));
    let [visible, inherits, widths, faces] = [VISIBLE, INHERITS, WIDTHS, FACES].map(|name| scene.named(name));
    for (index, (object, prim)) in scene.objects.iter().zip(&mut layer.prims).enumerate() {
        let members = &mut Members { times: clip.times(), list: &mut prim.members };
        add_transform(members, object, inherits[index], frames);
        add_visibility(members, visible[index], frames);
        if object.shape == Shape::FaceSet && object.instance_of.is_none() {
            let mesh = object.parent.and_then(|parent| exchange.geometries[parent].as_ref());
            add_subset(members, faces[index], mesh, frames)?;
        }
        let Some(geometry) = &exchange.geometries[index] else { continue };
        let drawing = Drawing::new(geometry, frames);
        drawing.add_shape(members, object.clockwise, widths[index]).at(scene.describe(geometry.positions))?;
        for primvar in primvars::plan(scene, geometry, &attributes[index]) {
            let name = scene.describe(primvar.attribute.property);
            if drawing.add_primvar(members, &primvar).at(&name)? {
                notes.push(format!("{name} is left out where it does not fit the geometry"));
            }
        }
    }
    layer.prims = without_strangers(layer.prims, scene, &exchange);
    let mut roots = layer.prims.iter().filter(|prim| prim.parent.is_none() && prim.fields.text("specifier") == "def");
    if let (Some(only), None) = (roots.next(), roots.next()) {
        layer.fields.insert("defaultPrim".into(), Datum::token(&only.name));
    }
    Ok(Output { layer, notes, ..Output::default() })
}

/// Whether each property reaches the layer.
pub fn kept(scene: &Scene) -> Result<Vec<bool>> {
    let exchange = Exchange::new(scene, &[])?;
    let mut kept = scene.movers();
    let geometries = exchange.geometries.iter().flatten().flat_map(Geometry::inputs);
    let attributes = exchange.attributes.iter().flatten().flat_map(|attribute| attribute.inputs());
    let subsets = scene.named(FACES).into_iter().zip(&scene.objects).filter(|it| it.1.shape == Shape::FaceSet);
    let others = subsets.map(|(faces, _)| faces).chain(scene.named(VISIBLE)).flatten();
    geometries.chain(attributes).chain(others).for_each(|property| kept[property] = true);
    Ok(kept)
}

/// Leaves out the objects that only the source's format knows, unless they have a place that something may use.
fn without_strangers(prims: Vec<Prim>, scene: &Scene, exchange: &Exchange) -> Vec<Prim> {
    let is_placed = |object: &Object| !object.operations.is_empty() || object.instance_of.is_some();
    let mut is_kept: Vec<bool> = scene.objects.iter().map(|it| it.shape != Shape::Other || is_placed(it)).collect();
    is_kept.iter_mut().zip(&exchange.geometries).for_each(|(is_kept, geometry)| *is_kept |= geometry.is_some());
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

/// Gives each prim its specifier, and its type or the reference that makes it an instance.
fn declare_all(layer: &mut Layer, scene: &Scene, exchange: &Exchange) {
    let paths = layer.paths();
    let children = scene.children();
    for (index, (object, prim)) in scene.objects.iter().zip(&mut layer.prims).enumerate() {
        let mut set = |name: &str, datum: Datum| prim.fields.insert(name.into(), datum);
        set("specifier", Datum::token(if object.prototype { "class" } else { "def" }));
        if object.name != prim.name {
            set("displayName", Datum::strings("string", [object.name.replace('\0', "")]));
        }
        let Some(source) = object.instance_of else {
            let schema = match &exchange.geometries[index] {
                Some(drawn) => geometry::schema(drawn.form),
                None if object.shape == Shape::FaceSet => "GeomSubset",
                None => "Xform",
            };
            set("typeName", Datum::token(schema));
            continue;
        };
        let path = paths[source].clone();
        let link = Link { asset: String::new(), path, offset: 0.0, scale: 1.0, custom: Fields::new() };
        set("references", Datum::Edits([("prepend".into(), Datum::Links(vec![link]))].into()));
        // An instance shares what lies below it, so a mesh that was one itself would not be drawn.
        if children[index].is_empty() && !children[source].is_empty() && exchange.geometries[source].is_none() {
            set("instanceable", Datum::flag(true));
        }
    }
}

fn add_transform(members: &mut Members, object: &Object, inherits: Option<usize>, frames: &[Frame]) {
    const MATRIX: &str = "xformOp:transform";
    let mut order = Vec::new();
    if inherits.and_then(|inherits| frames[0].values[inherits].as_ref()?.number(0)) == Some(0.0) {
        order.push("!resetXformStack!");
    }
    if !object.operations.is_empty() {
        let matrix =
            |frame| Typed { ty: Type::of("matrix4d"), value: Value::Doubles(object.transform(frame).matrix().into()) };
        members.animated(MATRIX, "matrix4d", frames.iter().map(matrix).map(Datum::Typed).collect());
        order.push(MATRIX);
    }
    if !order.is_empty() {
        members.uniform_of_type("xformOpOrder", "token[]", Datum::strings("token[]", order));
    }
}

fn add_visibility(members: &mut Members, property: Option<usize>, frames: &[Frame]) {
    let Some(property) = property else { return };
    let is_shown = |frame: &Frame| frame.values[property].as_ref().and_then(|value| value.number(0)) != Some(0.0);
    let tokens = frames.iter().map(|frame| Datum::token(VISIBILITIES[usize::from(is_shown(frame))]));
    members.animated("visibility", "token", tokens.collect());
}

fn add_subset(members: &mut Members, faces: Option<usize>, mesh: Option<&Geometry>, frames: &[Frame]) -> Result<()> {
    members.uniform("elementType", "face");
    let Some((faces, mesh)) = faces.zip(mesh) else { return Ok(()) };
    let lists = frames.iter().map(|frame| Some(Value::Integers(mesh.face_set(faces, frame).into())));
    members.array("indices", "int[]", lists).map(drop)
}
