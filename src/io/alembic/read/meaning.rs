//! What a property is to the scene, going by its place, its name and its metadata.

use super::archive::{Archive, Node};
use crate::error::Result;
use crate::io::alembic::header::{Form, Label};
use crate::io::alembic::pod::Pod;
use crate::io::alembic::vocabulary::{ATTRIBUTES, GEOMETRY};
use crate::scene::{COLOURS, FACES, IDS, INHERITS, NORMALS, POSITIONS, UVS, VELOCITIES, VISIBLE, WIDTHS};
use crate::scene::{Kind, MAX_CHANNELS, Scope, Usage};

/// Where in an object a property lies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Site {
    Top,
    Geometry,
    /// Among the geometry's `.arbGeomParams`.
    Attributes,
    Transform,
    FaceSet,
    Elsewhere,
}

pub struct Meaning {
    /// Its own name, or that of the compound which joins it to its indices.
    pub name: String,
    /// The common name that it may take, after its rank among the object's claims to that name.
    pub common: Option<(u8, &'static str)>,
    pub kind: Kind,
    pub channels: usize,
    pub usage: Usage,
    pub scope: Scope,
    /// The object's property that indexes it.
    pub indices: Option<usize>,
}

impl Meaning {
    /// The meaning of a property that has samples.
    pub fn of(archive: &Archive, node: &Node, index: usize) -> Result<Self> {
        let (field, header) = (&node.fields[index], &node.fields[index].header);
        let (owner, name, indices) = identity(node, index);
        let label = &node.fields[owner].header.label;
        let tag = |key: &str| Some(label.metadata.get(key)).filter(|it| !it.is_empty());
        let tag = |key: &str| tag(key).unwrap_or(header.label.metadata.get(key));
        let (site, channels) = (site(node, owner), channels(archive, node, index, tag("arrayExtent"))?);
        let is_floats = (header.form, header.pod) == (Form::Array, Pod::F32);
        let is_array = is_floats && matches!(site, Site::Geometry | Site::Attributes);

        let is_colour = is_array && channels == 3 && (tag("interpretation") == "rgb" || name == "Cd");
        let common = common_name(site, &name, header.form, header.pod, channels);
        let common = common.map(|common| (u8::from(site == Site::Attributes), common));
        let common = common.or(is_colour.then(|| (u8::from(name != "Cd" && tag("mayaColorSet") != "1"), COLOURS)));
        let claim = common.map(|(_, name)| name);
        let scope = scope(site, claim, tag("geoScope"));
        let may_be_lossy = match site {
            Site::Attributes => scope != Scope::Object && !is_texture_coordinates(label, channels),
            _ => matches!(claim, Some(VELOCITIES | WIDTHS | COLOURS)),
        };
        let kind = match claim {
            Some(POSITIONS) => Kind::Vertex,
            _ if is_array && channels == 3 && (name == "N" || tag("interpretation") == "normal") => Kind::Normal,
            _ if is_array && may_be_lossy && field.is_animated() && channels <= MAX_CHANNELS => Kind::Vertex,
            _ => header.pod.kind(),
        };
        let usage = match (channels, tag("interpretation")) {
            (3, "rgb") | (4, "rgba") if is_array => Usage::Colour,
            (2, _) if is_array && is_texture_coordinates(label, channels) => Usage::Texture,
            _ => Usage::Plain,
        };
        Ok(Self { name, common, kind, channels, usage, scope, indices })
    }
}

/// The property or compound that stands for a property, the name that follows from it, and the property's indices.
fn identity(node: &Node, field: usize) -> (usize, String, Option<usize>) {
    let name = |field: usize| node.fields[field].header.label.text().into_owned();
    match node.fields[field].parent.and_then(|compound| Some((compound, indexed(node, compound)?))) {
        Some((compound, [values, indices])) if values == field => (compound, name(compound), Some(indices)),
        Some((compound, [_, indices])) if indices == field => (field, name(compound) + ".indices", None),
        _ => (field, name(field), None),
    }
}

fn scope(site: Site, common: Option<&str>, stated: &str) -> Scope {
    match (common, stated) {
        _ if !matches!(site, Site::Geometry | Site::Attributes) => Scope::Object,
        (Some(POSITIONS | VELOCITIES | IDS), _) | (_, "vtx" | "var") => Scope::Vertex,
        (_, "uni") => Scope::Face,
        (_, "fvr") => Scope::Corner,
        _ => Scope::Object,
    }
}

fn site(node: &Node, field: usize) -> Site {
    let compounds = std::iter::successors(node.fields[field].parent, |&compound| node.fields[compound].parent);
    let names: Vec<_> = compounds.take(3).map(|compound| node.fields[compound].header.label.text()).collect();
    match names.iter().map(AsRef::as_ref).collect::<Vec<&str>>()[..] {
        [] => Site::Top,
        [GEOMETRY] => Site::Geometry,
        [ATTRIBUTES, GEOMETRY] => Site::Attributes,
        [".xform"] => Site::Transform,
        [".faceset"] => Site::FaceSet,
        _ => Site::Elsewhere,
    }
}

/// The values and the indices of a compound that holds such a pair, which come first in it.
fn indexed(node: &Node, compound: usize) -> Option<[usize; 2]> {
    let member = |name: &str| {
        let is_it = |&index: &usize| {
            node.fields.get(index).is_some_and(|field| {
                field.parent == Some(compound) && field.header.label.is(name) && !field.stored.is_empty()
            })
        };
        [compound + 1, compound + 2].into_iter().find(is_it)
    };
    let pair = [member(".vals")?, member(".indices")?];
    node.fields[pair[1]].header.holds(Form::Array, Pod::U32, 1).then_some(pair)
}

/// The numbers of an element. Houdini writes a tuple as a run of single numbers, and its length as `arrayExtent`.
fn channels(archive: &Archive, node: &Node, field: usize, run: &str) -> Result<usize> {
    let (field, run) = (&node.fields[field], run.parse::<u8>().unwrap_or(1));
    let (extent, joined) = (field.header.extent, field.header.extent * usize::from(run));
    if run < 2 || joined > u8::MAX.into() || field.header.pod.kind() == Kind::Text {
        return Ok(extent);
    }
    for &sample in &field.stored {
        if !archive.numbers(field, sample)?.is_multiple_of(joined) {
            return Ok(extent);
        }
    }
    Ok(joined)
}

fn common_name(site: Site, name: &str, form: Form, pod: Pod, channels: usize) -> Option<&'static str> {
    use {Form::*, Site::*};
    Some(match (site, name, form, pod, channels) {
        (Geometry, "P", Array, Pod::F32, 3) => POSITIONS,
        (Geometry | Attributes, "N", Array, Pod::F32, 3) => NORMALS,
        (Geometry | Attributes, "uv", Array, Pod::F32, 2) => UVS,
        (Geometry, ".velocities", Array, Pod::F32, 3) => VELOCITIES,
        (Geometry, ".widths" | "width", Array, Pod::F32, 1) => WIDTHS,
        (Geometry, ".pointIds", Array, Pod::U64, 1) => IDS,
        (Top, "visible", Scalar, Pod::I8, 1) => VISIBLE,
        (Transform, ".inherits", Scalar, Pod::Bool, 1) => INHERITS,
        (FaceSet, ".faces", Array, Pod::I32, 1) => FACES,
        _ => return None,
    })
}

/// Alembic takes every pair of floats for a UV set unless told otherwise, and Houdini's sets have three.
fn is_texture_coordinates(label: &Label, channels: usize) -> bool {
    let name = label.text().to_lowercase();
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
    (channels == 2 && label.metadata.get("notUV") != "1") || matches!(stem, "uv" | "uvw" | "st")
}
