//! Alembic's schemas, declared for the objects of a scene of another format.

use std::collections::HashSet;

use super::builder::{Builder, Holder};
use super::feed::{Feed, Order, Recipe, Surface, is_indexed};
use crate::error::Result;
use crate::io::REST_POSITIONS;
use crate::io::alembic::bounds::Bounds;
use crate::io::alembic::header::{Form, Header, Label};
use crate::io::alembic::pod::Pod;
use crate::io::alembic::unique;
use crate::scene::{COLOURS, FACES, IDS, INHERITS, NORMALS, UVS, VELOCITIES, VISIBLE, WIDTHS};
use crate::scene::{Kind, Property, Scene, Scope, Shape, Usage};

/// The sampling of every property: one sample a frame.
pub const SAMPLING: usize = 1;
/// The one step of every transform.
const MATRIX: &[u8] = &[0x30];
/// A curve of straight pieces that is not closed and has no basis.
const POLYLINE: &[u8] = &[1, 0, 0, 0];
/// Visibility that is left to the parents.
const DEFERRED: u8 = -1i8 as u8;
const BOX: &str = "interpretation=box";
/// A base mesh's own pose, which is no part of the animation.
const AT_REST: [&str; 2] = [REST_POSITIONS, "rest normals"];

pub struct Schemas<'a> {
    scene: &'a Scene,
    /// Each object's properties.
    properties: Vec<Vec<usize>>,
    pub builder: Builder,
    pub feeds: Vec<Feed>,
    /// Each transform's compound, and the property of its matrices.
    pub transforms: Vec<[usize; 2]>,
}

impl<'a> Schemas<'a> {
    pub fn new(scene: &'a Scene, builder: Builder) -> Self {
        let mut properties = vec![Vec::new(); scene.objects.len()];
        scene.properties.iter().enumerate().for_each(|(index, property)| properties[property.object].push(index));
        Self { scene, properties, builder, feeds: Vec::new(), transforms: Vec::new() }
    }

    pub fn find(&self, object: usize, name: &str) -> Option<usize> {
        self.properties[object].iter().copied().find(|&property| self.scene.properties[property].name == name)
    }

    /// An Xform with the transform of the scene's `mover`.
    pub fn transform(&mut self, parent: usize, name: &str, mover: usize) -> usize {
        let (object, schema) = self.object(parent, name, "AbcGeom_Xform_v3", ".xform");
        let (inherits, holder) = (self.find(mover, INHERITS), Holder::Compound(schema));
        if inherits.is_some() || !self.scene.objects[mover].operations.is_empty() {
            self.feed(holder, scalar(".inherits", "", Pod::Bool, 1), Recipe::Flag(inherits, 1), None);
            self.feed(holder, scalar(".ops", "", Pod::U8, 1), Recipe::Fixed(MATRIX), None);
            let matrices = self.feed(holder, scalar(".vals", "", Pod::F64, 16), Recipe::Matrix(mover), None);
            self.feed(holder, scalar("isNotConstantIdentity", "", Pod::Bool, 1), Recipe::Fixed(&[1]), None);
            self.transforms.push([schema, matrices]);
        }
        object
    }

    pub fn visibility(&mut self, object: usize, property: usize) {
        let header = scalar(VISIBLE, "", Pod::I8, 1);
        self.feed(Holder::Object(object), header, Recipe::Flag(Some(property), DEFERRED), None);
    }

    /// The geometry of the object that has these positions.
    pub fn shape(&mut self, parent: usize, name: &str, positions: usize) -> usize {
        let source = self.scene.properties[positions].object;
        let (shape, clockwise) = (self.scene.objects[source].shape, self.scene.objects[source].clockwise);
        let winding = if clockwise { Order::Same } else { Order::Flipped };
        let (schema, order, scope) = match shape {
            Shape::Subdivision => ("AbcGeom_SubD_v1", winding, "vtx"),
            Shape::Points => ("AbcGeom_Points_v1", Order::Same, "var"),
            Shape::Curves => ("AbcGeom_Curve_v2", Order::AlongCurves, "vtx"),
            _ => ("AbcGeom_PolyMesh_v1", winding, "vtx"),
        };
        let (object, schema) = self.object(parent, name, schema, ".geom");
        let points = array("P", &format!("geoScope={scope};interpretation=point"), Pod::F32, 3);
        let mut parts =
            vec![(scalar(".selfBnds", BOX, Pod::F64, 6), Recipe::Bounds), (points, Recipe::Values(positions))];
        parts.extend(match shape {
            Shape::Points => vec![(array(".pointIds", "geoScope=var", Pod::U64, 1), Recipe::Ids(self.ids(source)))],
            Shape::Curves => vec![
                (array("nVertices", "", Pod::I32, 1), Recipe::Sizes),
                (scalar("curveBasisAndType", "", Pod::U8, 4), Recipe::Fixed(POLYLINE)),
            ],
            _ => vec![
                (array(".faceIndices", "", Pod::I32, 1), Recipe::Corners),
                (array(".faceCounts", "", Pod::I32, 1), Recipe::Sizes),
            ],
        });
        let surface = Surface { positions, order };
        for (header, recipe) in parts {
            self.feed(Holder::Compound(schema), header, recipe, Some(surface));
        }
        self.attributes(schema, source, surface);
        object
    }

    /// The scene's face set `source`, under the mesh with these positions.
    pub fn face_set(&mut self, mesh: usize, name: &str, source: usize, positions: usize) -> Result<()> {
        let Some(faces) = self.find(source, FACES) else { return Ok(()) };
        let holder = Holder::Compound(self.object(mesh, name, "AbcGeom_FaceSet_v1", ".faceset").1);
        let bounds = self.builder.property(holder, scalar(".selfBnds", BOX, Pod::F64, 6));
        let surface = Surface { positions, order: Order::Same };
        self.feed(holder, array(".faces", "", Pod::I32, 1), Recipe::Faces(faces), Some(surface));
        self.builder.sample(bounds, &Bounds::EMPTY.bytes())
    }

    /// The property that can be the `.pointIds` of an object.
    fn ids(&self, object: usize) -> Option<usize> {
        let fits = |ids: &Property| (ids.kind, ids.channels, ids.indices) == (Kind::Long, 1, None);
        let ids = self.find(object, IDS).filter(|&ids| fits(&self.scene.properties[ids]));
        ids.filter(|_| self.scene.objects[object].shape == Shape::Points)
    }

    fn attributes(&mut self, schema: usize, object: usize, surface: Surface) {
        let (scene, own) = (self.scene, self.properties[object].clone());
        let indices = own.iter().filter_map(|&property| scene.properties[property].indices);
        let placed: HashSet<usize> = indices.chain(self.ids(object)).chain([surface.positions]).collect();
        let (mut others, mut names, shape) = (None, HashSet::new(), scene.objects[object].shape);
        for index in own.into_iter().filter(|index| !placed.contains(index)) {
            let property = &scene.properties[index];
            let Some(pod) = attribute_type(property) else { continue };
            let (compound, name) = match own_slot(shape, property) {
                Some(name) if names.insert(name.into()) => (schema, name.into()),
                _ => {
                    let others =
                        others.get_or_insert_with(|| self.compound(schema, Header::compound(".arbGeomParams", "")));
                    (*others, unique(&valid_name(usual_name(&property.name)), &mut names))
                }
            };
            let (metadata, extent) = describe(shape, property, pod);
            self.attribute(compound, array(&name, &metadata, pod, extent), index, surface);
        }
    }

    /// An array, or a compound of it and its indices. OBJ declares attributes that it never has, so all are optional.
    fn attribute(&mut self, mut compound: usize, mut header: Header, property: usize, surface: Surface) {
        let mut indices = None;
        if is_indexed(&self.scene.properties[property]) {
            let outer = Header { label: header.label.clone(), ..Header::default() };
            compound = self.compound(compound, outer);
            header.label.name = ".vals".into();
            indices = Some((array(".indices", "", Pod::U32, 1), Recipe::Indices(property)));
        }
        for (header, recipe) in [(header, Recipe::Values(property))].into_iter().chain(indices) {
            let target = self.feed(Holder::Compound(compound), header, recipe, Some(surface));
            self.builder.optional(target);
        }
    }

    /// A compound that is left out if it stays empty.
    fn compound(&mut self, parent: usize, header: Header) -> usize {
        let compound = self.builder.property(Holder::Compound(parent), header);
        self.builder.optional(compound);
        compound
    }

    /// An object of a schema, and the compound that holds the schema's properties.
    fn object(&mut self, parent: usize, name: &str, schema: &str, compound: &str) -> (usize, usize) {
        let base = if compound == ".xform" { "" } else { ";schemaBaseType=AbcGeom_GeomBase_v1" };
        let metadata = format!("schema={schema}{base}");
        let label = Label::new(name, &format!("{metadata};schemaObjTitle={schema}:{compound}"));
        let object = self.builder.object(parent, label);
        (object, self.builder.property(Holder::Object(object), Header::compound(compound, &metadata)))
    }

    fn feed(&mut self, holder: Holder, header: Header, recipe: Recipe, surface: Option<Surface>) -> usize {
        let target = self.builder.property(holder, Header { sampling: SAMPLING, ..header });
        self.feeds.push(Feed::new(self.scene, target, recipe, surface));
        target
    }
}

fn scalar(name: &str, metadata: &str, pod: Pod, extent: usize) -> Header {
    Header::new(name, metadata, Form::Scalar, pod, extent)
}

pub fn array(name: &str, metadata: &str, pod: Pod, extent: usize) -> Header {
    Header::new(name, metadata, Form::Array, pod, extent)
}

/// A name that is not empty, and has no slash or control character.
pub fn valid_name(name: &str) -> String {
    if name.is_empty() { "unnamed".into() } else { name.replace(|it: char| it == '/' || it.is_control(), "_") }
}

/// The type of a property that can be an attribute of geometry.
fn attribute_type(property: &Property) -> Option<Pod> {
    let name = property.name.as_str();
    let has_scope = property.scope != Scope::Object || matches!(name, COLOURS | WIDTHS);
    let pod = match property.kind {
        Kind::Vertex | Kind::Normal | Kind::Float => Pod::F32,
        Kind::Double => Pod::F64,
        Kind::Integer => Pod::I32,
        Kind::Long => Pod::I64,
        Kind::Text => return None,
    };
    (has_scope && !AT_REST.contains(&name)).then_some(pod)
}

/// The name of an attribute that the schema itself has.
fn own_slot(shape: Shape, property: &Property) -> Option<&'static str> {
    let is_plain = property.scope == Scope::Vertex && property.indices.is_none();
    match (property.name.as_str(), property.channels, shape) {
        _ if attribute_type(property) != Some(Pod::F32) => None,
        (NORMALS, 3, Shape::Mesh | Shape::Curves) => Some("N"),
        (UVS, 2, Shape::Mesh | Shape::Subdivision | Shape::Curves) => Some("uv"),
        (VELOCITIES, 3, _) if is_plain => Some(".velocities"),
        (WIDTHS, 1, Shape::Points) => Some(".widths"),
        (WIDTHS, 1, Shape::Curves) => Some("width"),
        _ => None,
    }
}

/// What programs call a common property among the other attributes.
fn usual_name(name: &str) -> &str {
    let usual = [(NORMALS, "N"), (UVS, "uv"), (COLOURS, "Cd"), (VELOCITIES, "v"), (WIDTHS, "width"), (IDS, "id")];
    usual.into_iter().find(|&(common, _)| common == name).map_or(name, |(_, usual)| usual)
}

/// An attribute's metadata and extent. A tuple for which Alembic has no type is a run of single numbers.
fn describe(shape: Shape, property: &Property, pod: Pod) -> (String, usize) {
    let interpretation = match (property.channels, pod) {
        (3, Pod::F32) if property.kind == Kind::Normal => "interpretation=normal;",
        (3, Pod::F32) if property.name == COLOURS || property.usage == Usage::Colour => "interpretation=rgb;",
        (4, Pod::F32) if property.usage == Usage::Colour => "interpretation=rgba;",
        (2 | 3, Pod::F32 | Pod::F64 | Pod::I32) => "interpretation=vector;",
        _ => "",
    };
    let scope = match property.scope {
        Scope::Object => "con",
        Scope::Face => "uni",
        Scope::Vertex if shape == Shape::Curves => "vtx",
        Scope::Vertex => "var",
        Scope::Corner => "fvr",
    };
    let kind = match pod {
        Pod::F32 => "float32_t",
        Pod::F64 => "float64_t",
        Pod::I32 => "int32_t",
        _ => "int64_t",
    };
    let (run, extent) = if interpretation.is_empty() { (property.channels, 1) } else { (1, property.channels) };
    let start = format!("arrayExtent={run};geoScope={scope};{interpretation}");
    (format!("{start}isGeomParam=true;podExtent={extent};podName={kind}"), extent)
}
