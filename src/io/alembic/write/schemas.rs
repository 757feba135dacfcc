//! Alembic's schemas, declared for the objects of a scene of another format.

use std::collections::HashSet;
use std::sync::Arc;

use super::attributes;
use super::builder::{Builder, Holder, TOP};
use super::feed::{Feed, Order, Placement, Recipe, Surface};
use crate::error::Result;
use crate::io::alembic::bounds::Bounds;
use crate::io::alembic::header::{self, Header, Label};
use crate::io::alembic::pod::Pod;
use crate::io::alembic::unique;
use crate::io::alembic::vocabulary::*;
use crate::io::exchange::{Attribute, Basis, Curves, Exchange, Form, Geometry, Part, Rules, Wrap, word_for};
use crate::io::up::{ALEMBIC_UP, quarter_turn};
use crate::scene::{Affine, FACES, IDS, INHERITS, Scene, VISIBLE};

/// The sampling with one sample a frame, which every property has until it gets another.
pub const SAMPLING: usize = 1;
/// The one step of every transform.
const MATRIX: u8 = 0x30;
/// Visibility that is left to the parents.
pub const DEFERRED: u8 = -1i8 as u8;
const BOX: &str = "interpretation=box";

/// What fills the archive's properties.
#[derive(Default)]
pub struct Layout {
    pub feeds: Vec<Feed>,
    /// Each transform's compound, and the property of its matrices.
    pub transforms: Vec<[usize; 2]>,
    pub undecided: Vec<MeshOrPoints>,
}

/// Two objects of one name for geometry that has had no face so far. They share their samples, and one is discarded.
pub struct MeshOrPoints {
    pub geometry: Geometry,
    pub mesh: usize,
    pub points: usize,
}

/// An object of the archive, and the compound that holds its schema's properties.
#[derive(Clone, Copy)]
struct Home {
    object: usize,
    schema: usize,
}

pub struct Schemas<'a> {
    scene: &'a Scene,
    exchange: &'a Exchange,
    /// Each object's properties, and the attributes among them.
    properties: Vec<Vec<usize>>,
    attributes: Vec<Vec<Attribute>>,
    /// What makes the scene's up axis Alembic's, if they differ.
    pub turn: Option<Affine>,
    pub builder: &'a mut Builder,
    pub layout: Layout,
}

impl<'a> Schemas<'a> {
    pub fn new(scene: &'a Scene, exchange: &'a Exchange, builder: &'a mut Builder) -> Self {
        let mut properties = vec![Vec::new(); scene.objects.len()];
        scene.properties.iter().enumerate().for_each(|(index, property)| properties[property.object].push(index));
        let attributes = exchange.attributes_by_object(scene);
        let turn = scene.up_axis.and_then(|up| quarter_turn(up, ALEMBIC_UP));
        Self { scene, exchange, properties, attributes, turn, builder, layout: Layout::default() }
    }

    pub fn find(&self, object: usize, name: &str) -> Option<usize> {
        self.properties[object].iter().copied().find(|&property| self.scene.properties[property].name == name)
    }

    pub fn draws(&self, object: usize) -> bool {
        self.exchange.geometries[object].is_some()
    }

    /// An Xform with the transform of the scene's `mover`.
    pub fn transform(&mut self, parent: usize, name: &str, mover: usize) -> usize {
        let home = self.object(parent, name, "AbcGeom_Xform_v3", ".xform");
        let inherits = self.find(mover, INHERITS);
        let placement = Placement { mover, inherits, is_root: parent == TOP, turn: self.turn };
        let is_turned = placement.is_root && self.turn.is_some();
        if is_turned || inherits.is_some() || !self.scene.objects[mover].operations.is_empty() {
            self.feed(home, scalar(".inherits", "", Pod::Bool, 1), Recipe::Flag(inherits, 1));
            self.feed(home, scalar(".ops", "", Pod::U8, 1), Recipe::Fixed(vec![MATRIX]));
            let matrices = self.feed(home, scalar(".vals", "", Pod::F64, 16), Recipe::Matrix(placement));
            self.feed(home, scalar("isNotConstantIdentity", "", Pod::Bool, 1), Recipe::Fixed(vec![1]));
            self.layout.transforms.push([home.schema, matrices]);
        }
        home.object
    }

    pub fn visibility(&mut self, object: usize, property: usize) {
        let header = scalar(VISIBLE, "", Pod::I8, 1);
        self.feed_into(object, Holder::Object(object), header, Recipe::Flag(Some(property), DEFERRED));
    }

    /// The geometry of the scene's object `source`, which [draws](Self::draws).
    pub fn shape(&mut self, parent: usize, name: &str, source: usize) -> usize {
        let geometry = self.exchange.geometries[source].clone().expect("the object draws");
        if geometry.form != Form::MeshOrPoints {
            return self.shape_of_one_form(parent, name, source, geometry);
        }
        let [mesh, points] = [Form::Mesh, Form::Points]
            .map(|form| self.shape_of_one_form(parent, name, source, Geometry { form, ..geometry.clone() }));
        self.layout.undecided.push(MeshOrPoints { geometry, mesh, points });
        mesh
    }

    fn shape_of_one_form(&mut self, parent: usize, name: &str, source: usize, geometry: Geometry) -> usize {
        let winding = if self.scene.objects[source].clockwise { Order::Same } else { Order::Flipped };
        let (schema, order, scope) = match geometry.form {
            Form::Subdivision(_) => ("AbcGeom_SubD_v1", winding, "vtx"),
            Form::Points => ("AbcGeom_Points_v1", Order::Same, "var"),
            Form::Curves(_) => ("AbcGeom_Curve_v2", Order::AlongCurves, "vtx"),
            Form::Mesh | Form::MeshOrPoints => ("AbcGeom_PolyMesh_v1", winding, "vtx"),
        };
        let home = self.object(parent, name, schema, GEOMETRY);
        let surface = Arc::new(Surface { geometry, order });
        let on = || Arc::clone(&surface);
        self.feed(home, scalar(".selfBnds", BOX, Pod::F64, 6), Recipe::Bounds(on()));
        let points = array("P", &format!("geoScope={scope};interpretation=point"), Pod::F32, 3);
        self.feed(home, points, Recipe::Points(on()));
        match surface.geometry.form {
            Form::Points => _ = self.feed(home, array(".pointIds", "geoScope=var", Pod::U64, 1), Recipe::Ids(on())),
            Form::Curves(curves) => self.curves(home, curves, &surface),
            form => {
                self.feed(home, array(".faceIndices", "", Pod::I32, 1), Recipe::Corners(on()));
                self.feed(home, array(".faceCounts", "", Pod::I32, 1), Recipe::Sizes(on()));
                if let Form::Subdivision(rules) = form {
                    self.subdivision(home, rules, &surface);
                }
            }
        }
        self.attributes(home, source, &surface);
        home.object
    }

    fn curves(&mut self, home: Home, Curves { basis, wrap }: Curves, surface: &Arc<Surface>) {
        self.feed(home, array("nVertices", "", Pod::I32, 1), Recipe::Sizes(Arc::clone(surface)));
        let (kind, number) = match (basis, word_for(&BASES, basis)) {
            (Basis::Nurbs, _) => (VARIABLE_ORDER, word_for(&BASES, Basis::BSpline)),
            (_, None) => (LINEAR, None),
            (_, number) => (CUBIC, number),
        };
        let number = number.unwrap_or(0);
        let settings = vec![kind, u8::from(wrap == Wrap::Periodic), number, number];
        let metadata = if wrap == Wrap::Pinned { format!("{}={}", PINNED.0, PINNED.1) } else { String::new() };
        self.feed(home, scalar(CURVE_SETTINGS, &metadata, Pod::U8, 4), Recipe::Fixed(settings));
        for (name, part) in NURBS_PARTS.into_iter().filter(|_| basis == Basis::Nurbs) {
            let pod = if part == Part::Orders { Pod::U8 } else { Pod::F32 };
            let target = self.feed(home, array(name, "", pod, 1), Recipe::Nurbs(Arc::clone(surface), part));
            if part == Part::Weights {
                self.builder.optional(target);
            }
        }
    }

    fn subdivision(&mut self, home: Home, rules: Rules, surface: &Arc<Surface>) {
        let scheme = word_for(&SCHEMES, rules.scheme).unwrap_or_default();
        self.feed(home, scalar(SCHEME, "", Pod::Text, 1), Recipe::Fixed(format!("{scheme}\0").into()));
        let options = [
            (BOUNDARY, &Rules::BOUNDARIES[..], rules.boundary),
            (FACE_VARYING, &Rules::FACE_VARYINGS[..], rules.face_varying),
        ];
        for (name, tokens, token) in options {
            let number = tokens.iter().position(|&known| known == token).unwrap_or(0) as i32;
            self.feed(home, scalar(name, "", Pod::I32, 1), Recipe::Fixed(number.to_le_bytes().into()));
        }
        for (name, part) in SUBDIVISION_PARTS.into_iter().filter(|_| !surface.geometry.parts.is_empty()) {
            let pod = if part.holds_sharpnesses() { Pod::F32 } else { Pod::I32 };
            let target = self.feed(home, array(name, "", pod, 1), Recipe::Tags(Arc::clone(surface), part));
            self.builder.optional(target);
        }
    }

    /// The scene's face set `source` of its object `owner`, under the archive's `mesh`.
    pub fn face_set(&mut self, mesh: usize, name: &str, source: usize, owner: usize) -> Result<()> {
        let Some((faces, geometry)) = self.find(source, FACES).zip(self.exchange.geometries[owner].clone()) else {
            return Ok(());
        };
        let home = self.object(mesh, name, "AbcGeom_FaceSet_v1", ".faceset");
        let bounds = self.builder.property(Holder::Compound(home.schema), scalar(".selfBnds", BOX, Pod::F64, 6));
        let surface = Arc::new(Surface { geometry, order: Order::Same });
        self.feed(home, array(".faces", "", Pod::I32, 1), Recipe::Faces(surface, faces));
        self.builder.sample(bounds, &Bounds::EMPTY.bytes())
    }

    fn attributes(&mut self, home: Home, source: usize, surface: &Arc<Surface>) {
        let geometry = &surface.geometry;
        let mut others = None;
        let mut names = HashSet::new();
        for attribute in self.attributes[source].clone() {
            let name = attribute.name(self.scene);
            let attribute = attribute.on(geometry);
            let (compound, name) = match attributes::own_slot(name, &attribute, geometry.form) {
                Some(slot) if names.insert(slot.into()) => (home.schema, slot.into()),
                _ => {
                    let add = || self.compound(home.schema, Header::compound(ATTRIBUTES, ""));
                    (*others.get_or_insert_with(add), unique(&valid_name(attributes::usual_name(name)), &mut names))
                }
            };
            let header = attributes::header(&name, &attribute);
            let is_ids = self.scene.properties[attribute.property].name == IDS && geometry.ids.is_some();
            if is_ids && geometry.form == Form::Points {
                self.optional(Home { schema: compound, ..home }, header, Recipe::NegativeIds(Arc::clone(surface)));
            } else {
                self.attribute(Home { schema: compound, ..home }, header, attribute, surface);
            }
        }
    }

    /// An array, or a compound of it and its indices. OBJ declares attributes that it never has, so all are optional.
    fn attribute(&mut self, home: Home, mut header: Header, attribute: Attribute, surface: &Arc<Surface>) {
        let on = || Arc::clone(surface);
        if !attributes::is_indexed(&attribute) {
            return self.optional(home, header, Recipe::Expanded(on(), attribute));
        }
        let outer = Header { label: header.label.clone(), ..Header::default() };
        let pair = Home { schema: self.compound(home.schema, outer), ..home };
        header.label.name = ".vals".into();
        self.optional(pair, header, Recipe::Values(on(), attribute));
        self.optional(pair, array(".indices", "", Pod::U32, 1), Recipe::Indices(on(), attribute));
    }

    /// A compound that is left out if it stays empty.
    fn compound(&mut self, parent: usize, header: Header) -> usize {
        let compound = self.builder.property(Holder::Compound(parent), header);
        self.builder.optional(compound);
        compound
    }

    fn object(&mut self, parent: usize, name: &str, schema: &str, compound: &str) -> Home {
        let base = if compound == ".xform" { "" } else { ";schemaBaseType=AbcGeom_GeomBase_v1" };
        let metadata = format!("schema={schema}{base}");
        let label = Label::new(name, &format!("{metadata};schemaObjTitle={schema}:{compound}"));
        let object = self.builder.object(parent, label);
        Home { object, schema: self.builder.property(Holder::Object(object), Header::compound(compound, &metadata)) }
    }

    /// A property that is left out if it stays empty.
    fn optional(&mut self, home: Home, header: Header, recipe: Recipe) {
        let target = self.feed(home, header, recipe);
        self.builder.optional(target);
    }

    fn feed(&mut self, home: Home, header: Header, recipe: Recipe) -> usize {
        self.feed_into(home.object, Holder::Compound(home.schema), header, recipe)
    }

    fn feed_into(&mut self, object: usize, holder: Holder, header: Header, recipe: Recipe) -> usize {
        let target = self.builder.property(holder, Header { sampling: SAMPLING, ..header });
        self.layout.feeds.push(Feed::new(self.scene, object, target, recipe));
        target
    }
}

fn scalar(name: &str, metadata: &str, pod: Pod, extent: usize) -> Header {
    Header::new(name, metadata, header::Form::Scalar, pod, extent)
}

pub fn array(name: &str, metadata: &str, pod: Pod, extent: usize) -> Header {
    Header::new(name, metadata, header::Form::Array, pod, extent)
}

/// A name that is not empty, and has no slash or control character.
pub fn valid_name(name: &str) -> String {
    if name.is_empty() { "unnamed".into() } else { name.replace(|it: char| it == '/' || it.is_control(), "_") }
}
