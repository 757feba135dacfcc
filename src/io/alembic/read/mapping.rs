//! An archive's tree as a scene.

use std::collections::{HashMap, HashSet};

use super::archive::{Archive, Field, Node};
use super::geometry::Geometry;
use super::instances::{instance_source, instance_sources};
use super::meaning::Meaning;
use super::transform::operations;
use super::visibility;
use crate::error::{Context, Result};
use crate::io::alembic::header::{Form, Label};
use crate::io::alembic::native::{Entry, Outline, Role};
use crate::io::alembic::pod::Pod;
use crate::io::alembic::{ARCHIVE, ORIGIN, unique};
use crate::scene::{Kind, Object, POSITIONS, Property, RESERVED, Scene, Scope, Shape, Timing, VISIBLE};

/// Where the samples of one of the scene's properties come from.
#[derive(Clone, Copy)]
pub struct Track {
    pub node: usize,
    pub field: usize,
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Values,
    Dimensions,
    /// Boxes, which are left empty where they are tight around the points.
    Bounds,
}

pub struct Mapping {
    pub scene: Scene,
    /// One for each of the scene's properties.
    pub tracks: Vec<Track>,
    /// One for each node.
    pub geometries: Vec<Option<Geometry>>,
    /// For each node, its `visible` or the one that it is handed.
    visible: Vec<Option<Track>>,
    pub notes: Vec<String>,
}

impl Mapping {
    pub fn new(archive: &Archive) -> Result<Self> {
        let scene = Scene { origin: ORIGIN.into(), ..Scene::default() };
        let geometries: Vec<_> = archive.nodes.iter().map(|node| Geometry::of(node, shape(node))).collect();
        let (sources, mut notes) = (instance_sources(archive)?, Vec::new());
        let visible = visibility::tracks(archive, &sources, &geometries, &mut notes)?;
        let mut mapping = Self { scene, tracks: Vec::new(), geometries, visible, notes };
        // The top comes last, so that each other node is the object before its own index.
        for index in (1..archive.nodes.len()).chain((!archive.nodes[0].fields.is_empty()).then_some(0)) {
            let place = format!("object {:?}", archive.nodes[index].label.text());
            mapping.add_object(archive, index, sources[index]).at(place)?;
        }
        Ok(mapping)
    }

    fn add_object(&mut self, archive: &Archive, index: usize, source: Option<usize>) -> Result<()> {
        let (node, is_top) = (&archive.nodes[index], index == 0);
        let (name, shape) = if is_top { (ARCHIVE.into(), Shape::Other) } else { (node.label.text(), shape(node)) };
        let mut object = Object::new(&name, node.parent.and_then(|parent| parent.checked_sub(1)), shape);
        (object.instance_of, object.clockwise) = (source.map(|source| source - 1), shape.is_surface());
        let mut roles = self.roles_without_property(archive, index, source.is_some())?;
        let properties = self.add_properties(archive, index, &mut roles)?;
        object.operations = operations(archive, node, &properties)?;
        if let Some(track) = self.visible[index].filter(|track| track.node != index) {
            let property = self.scene.add_property(self.scene.objects.len(), VISIBLE, Kind::Integer, 1);
            let changes = archive.nodes[track.node].fields[track.field].is_animated();
            self.scene.properties[property].timing = if changes { Timing::Keys } else { Timing::Constant };
            self.tracks.push(track);
        }

        let Label { name: raw, metadata } = if is_top { Label::default() } else { node.label.clone() };
        let label = Label { name: if raw == name.as_bytes() { Vec::new() } else { raw }, metadata };
        let entry = |(field, role): (&Field, Option<Role>)| Entry {
            parent: field.parent,
            header: field.header.clone(),
            role: role.unwrap_or(Role::Empty),
        };
        object.native = Outline { is_top, label, entries: node.fields.iter().zip(roles).map(entry).collect() }.bytes();
        self.scene.objects.push(object);
        Ok(())
    }

    /// The role of each of a node's properties that needs none in the scene.
    fn roles_without_property(&mut self, archive: &Archive, index: usize, is_copy: bool) -> Result<Vec<Option<Role>>> {
        let node = &archive.nodes[index];
        let role = |field: &Field| match field.stored[..] {
            [] => Ok(Some(Role::Empty)),
            [only] if is_bookkeeping(field, index == 0) && !archive.has_dimensions(field)? => {
                archive.bytes(field, only).map(|bytes| Some(Role::Fixed(bytes)))
            }
            _ => Ok(None),
        };
        let mut roles = node.fields.iter().map(role).collect::<Result<Vec<_>>>()?;
        if is_copy && let Some(field) = instance_source(node) {
            roles[field] = Some(Role::InstanceSource);
        }
        if let Some(geometry) = self.geometries[index].filter(|geometry| geometry.sizes.is_some()) {
            if geometry.is_faithful(archive, node)? {
                geometry.faces().zip([Role::Sizes, Role::Corners]).for_each(|(field, role)| roles[field] = Some(role));
            } else {
                let name = node.label.text();
                self.notes
                    .push(format!("the faces of {name:?} do not always fit its points; they are kept as numbers"));
            }
        }
        Ok(roles)
    }

    /// Adds a property for each of the node's that has no role yet. Returns which became which.
    fn add_properties(&mut self, archive: &Archive, index: usize, roles: &mut [Option<Role>]) -> Result<Indices> {
        let (node, geometry, object) = (&archive.nodes[index], self.geometries[index], self.scene.objects.len());
        let fields: Vec<usize> = (0..roles.len()).filter(|&field| roles[field].is_none()).collect();
        let mut meanings = fields.iter().map(|&it| Meaning::of(archive, node, it)).collect::<Result<Vec<_>>>()?;
        if self.visible[index].is_none_or(|track| track.node != index) {
            meanings.iter_mut().for_each(|meaning| _ = meaning.common.take_if(|common| common.1 == VISIBLE));
        }
        let properties: Indices = fields.iter().copied().zip(self.tracks.len()..).collect();
        let (mut names, mut extras) = (Names::new(&meanings), Vec::new());
        for (at, (&field, meaning)) in fields.iter().zip(&meanings).enumerate() {
            let (stored, name) = (&node.fields[field], names.of(at, meaning));
            let &Meaning { kind, channels, usage, scope, .. } = meaning;
            let has_points = geometry.filter(|geometry| geometry.points == field && name == POSITIONS);
            let is_animated = has_points.map_or(stored.is_animated(), |geometry| geometry.is_animated(node));
            let timing = if is_animated { Timing::Keys } else { Timing::Constant };
            let indices = meaning.indices.and_then(|indices| properties.get(&indices).copied());
            let property = Property {
                object,
                name,
                kind,
                channels,
                usage,
                scope,
                indices,
                timing,
                gaps: Vec::new(),
                alias: None,
                native: Vec::new(),
            };
            let mut track = Track { node: index, field, content: Content::Values };

            let dimensions = archive.has_dimensions(stored)?.then(|| names.free(&format!("{}.dims", property.name)));
            if let Some(name) = dimensions.clone() {
                let (kind, scope) = (Kind::Long, Scope::Object);
                let extra = Property { name, kind, channels: 1, scope, indices: None, ..property.clone() };
                extras.push((extra, Track { content: Content::Dimensions, ..track }));
            }
            let role = role(node, stored, property.name.clone(), dimensions);
            if matches!(role, Role::OwnBounds(_)) && geometry.is_some_and(|it| it.has_points_for(node, stored)) {
                track.content = Content::Bounds;
            }
            roles[field] = Some(role);
            self.add(property, track);
        }
        extras.into_iter().for_each(|(property, track)| self.add(property, track));
        Ok(properties)
    }

    fn add(&mut self, property: Property, track: Track) {
        self.scene.properties.push(property);
        self.tracks.push(track);
    }
}

/// From a node's properties to the scene's.
type Indices = HashMap<usize, usize>;

/// Gives each property of an object a name of its own.
struct Names {
    /// The property with the best claim to each common name.
    winners: HashMap<&'static str, usize>,
    taken: HashSet<String>,
}

impl Names {
    fn new(meanings: &[Meaning]) -> Self {
        let mut claims: Vec<_> = meanings.iter().enumerate().filter_map(|(at, it)| Some((it.common?, at))).collect();
        claims.sort();
        let winners = claims.into_iter().rev().map(|((_, name), at)| (name, at)).collect();
        Self { winners, taken: RESERVED.map(String::from).into() }
    }

    fn of(&mut self, index: usize, meaning: &Meaning) -> String {
        let won = meaning.common.filter(|(_, name)| self.winners[name] == index);
        won.map_or_else(|| self.free(&meaning.name), |(_, name)| name.into())
    }

    fn free(&mut self, wanted: &str) -> String {
        unique(wanted, &mut self.taken)
    }
}

fn shape(node: &Node) -> Shape {
    let schema = node.label.metadata.get("schema");
    match schema.rsplit_once("_v").map_or(schema, |(name, _)| name) {
        "AbcGeom_Xform" => Shape::Group,
        "AbcGeom_PolyMesh" => Shape::Mesh,
        "AbcGeom_SubD" => Shape::Subdivision,
        "AbcGeom_Points" => Shape::Points,
        "AbcGeom_Curve" => Shape::Curves,
        "AbcGeom_FaceSet" => Shape::FaceSet,
        // A layer that overrides another's geometry names no schema.
        "" if Geometry::of(node, Shape::Other).is_none() => Shape::Group,
        _ => Shape::Other,
    }
}

/// Whether a property only tells Alembic's reader about the others.
fn is_bookkeeping(field: &Field, is_top: bool) -> bool {
    let label = &field.header.label;
    [".ops", ".animChans", "isNotConstantIdentity"].iter().any(|name| label.is(name))
        || (is_top && label.name.ends_with(b".samples"))
}

/// The role of a property whose samples the scene holds under this name.
fn role(node: &Node, field: &Field, name: String, dimensions: Option<String>) -> Role {
    // A box that lies deeper is a user's, not the schema's.
    let is_shallow = field.parent.is_none_or(|compound| node.fields[compound].parent.is_none());
    let is_box = is_shallow && field.header.holds(Form::Scalar, Pod::F64, 6);
    match &field.header.label.name[..] {
        b".selfBnds" if is_box => Role::OwnBounds(name),
        b".childBnds" if is_box => Role::ChildBounds(name),
        _ => Role::Values { name, dimensions },
    }
}
