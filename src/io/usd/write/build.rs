//! Builds a layer for a scene that came from another format.

use super::members::{Formula, Members, Numbers};
use super::timeline::{Animation, Input, Timeline};
use super::{Output, geometry, names};
use crate::error::Result;
use crate::io::exchange::{Exchange, Form, Frames, Geometry};
use crate::io::usd::VISIBILITIES;
use crate::io::usd::layer::{Datum, Fields, Layer, Link, Lookup, Prim};
use crate::io::usd::types::{Type, Typed};
use crate::scene::*;

/// Goes through the frames once for each object.
pub fn run<'a>(scene: &'a Scene, mut animation: Animation<'a>, numbers: Numbers<'a>) -> Result<Output> {
    scene.places()?;
    let timeline = animation.timeline;
    let frames = &mut animation;
    let mut exchange = Exchange::new(scene, frames)?;
    exchange.check_signs(scene, frames)?;
    for geometry in exchange.geometries.iter_mut().flatten().filter(|it| it.form == Form::MeshOrPoints) {
        let has_faces = frames.any(&[geometry.positions], &mut |frame| geometry.has_faces(frame))?;
        geometry.form = if has_faces { Form::Mesh } else { Form::Points };
    }
    let prims = scene.objects.iter().zip(names::of_objects(scene));
    let prims = prims.map(|(object, name)| Prim { name, parent: object.parent, ..Prim::default() }).collect();
    let mut layer = Layer { fields: header(scene, &timeline.times), prims };
    declare_all(&mut layer, scene, &exchange);

    let mut notes = notes(scene, timeline);
    notes.extend(exchange.notes(scene));
    let mut members = Members::new(scene, animation, numbers);
    let attributes = exchange.attributes_by_object(scene);
    let [visible, inherits, widths, faces] = [VISIBLE, INHERITS, WIDTHS, FACES].map(|name| scene.named(name));
    for (index, (object, prim)) in scene.objects.iter().zip(&mut layer.prims).enumerate() {
        add_transform(&mut members, object, inherits[index])?;
        visible[index].into_iter().for_each(|visible| add_visibility(&mut members, visible));
        if object.shape == Shape::FaceSet && object.instance_of.is_none() {
            let mesh = object.parent.and_then(|parent| exchange.geometries[parent].as_ref());
            add_subset(&mut members, faces[index], mesh);
        }
        if let Some(geometry) = &exchange.geometries[index] {
            geometry::add(&mut members, scene, geometry, &attributes[index], widths[index])?;
        }
        prim.members = members.take()?;
    }
    let misfits = members.misfits.iter().map(|&property| scene.describe(property));
    notes.extend(misfits.map(|name| format!("{name} is left out where it does not fit the geometry")));
    layer.prims = without_strangers(layer.prims, scene, &exchange);
    let mut roots = layer.prims.iter().filter(|prim| prim.parent.is_none() && prim.fields.text("specifier") == "def");
    if let (Some(only), None) = (roots.next(), roots.next()) {
        layer.fields.insert("defaultPrim".into(), Datum::token(&only.name));
    }
    Ok(Output { layer, notes, ..Output::default() })
}

/// Whether each property reaches the layer.
pub fn kept(scene: &Scene) -> Result<Vec<bool>> {
    let exchange = Exchange::new(scene, &mut None)?;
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
fn notes(scene: &Scene, timeline: &Timeline) -> Vec<String> {
    let changes = |property: usize| timeline.runs(&[Input::Values(property)]).len() > 1;
    let changes_parent = scene.named(INHERITS).into_iter().flatten().any(changes);
    let notes = [
        (scene.metres_per_unit.is_none(), "the source has no unit, so the layer says metres; compress with --units"),
        (scene.up_axis == Some(0), "x points up in the source, which USD cannot say; the layer says y"),
        (
            changes_parent,
            "whether an object follows its parent cannot change in USD, so it stays as in the first frame",
        ),
    ];
    notes.into_iter().filter(|note| note.0).map(|note| note.1.into()).collect()
}

fn header(Scene { fps, metres_per_unit, up_axis, .. }: &Scene, times: &[f64]) -> Fields {
    let numbers = [
        ("startTimeCode", times.first().copied()),
        ("endTimeCode", times.last().copied()),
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

fn add_transform(members: &mut Members, object: &Object, inherits: Option<usize>) -> Result<()> {
    const MATRIX: &str = "xformOp:transform";
    let mut order = Vec::new();
    if let Some(inherits) = inherits
        && is_zero(members.animation.reader.read(0, &[inherits])?, inherits)
    {
        order.push("!resetXformStack!");
    }
    if !object.operations.is_empty() {
        let mut properties = Vec::from_iter(object.operations.iter().map(|operation| operation.property));
        properties.dedup();
        let mover = Object { operations: object.operations.clone(), ..Object::new("", None, Shape::Group) };
        let matrix = move |frame: &Frame| Value::Doubles(mover.transform(frame).matrix().into());
        members.add(MATRIX, "matrix4d", Formula::total(properties.into_iter().map(Input::Values).collect(), matrix));
        order.push(MATRIX);
    }
    if !order.is_empty() {
        members.uniform_of_type("xformOpOrder", "token[]", Datum::strings("token[]", order));
    }
    Ok(())
}

fn add_visibility(members: &mut Members, property: usize) {
    let tokens = VISIBILITIES.map(|token| Typed::from_strings(Type::of("token"), [token]).value);
    let token = move |frame: &Frame| tokens[usize::from(!is_zero(frame, property))].clone();
    members.add("visibility", "token", Formula::total(vec![Input::Values(property)], token));
}

fn add_subset(members: &mut Members, faces: Option<usize>, mesh: Option<&Geometry>) {
    members.uniform("elementType", "face");
    let Some((faces, mesh)) = faces.zip(mesh.cloned()) else { return };
    let inputs = [Input::Values(faces)].into_iter().chain(geometry::topology_inputs(&mesh)).collect();
    let present = move |frame: &Frame| Value::Integers(mesh.face_set(faces, frame).into());
    members.add("indices", "int[]", Formula::total(inputs, present));
}

fn is_zero(frame: &Frame, property: usize) -> bool {
    frame.values[property].as_ref().and_then(|value| value.number(0)) == Some(0.0)
}
