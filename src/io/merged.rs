//! A whole scene as one mesh in world space, for the formats that hold no more.

use std::sync::Arc;

use super::exchange::{Attribute, Exchange};
use super::{alembic, obj, usd};
use crate::error::Result;
use crate::format::limits;
use crate::math::{spread, unit};
use crate::scene::view::Located;
use crate::scene::{
    Affine, COLOURS, Filler, Frame, Kind, NORMALS, Object, Place, Property, Scene, Scope, Source, Topology, UVS,
    VELOCITIES, Value, Vertices, filled, marked,
};

/// Every place's geometry in turn, hidden or not, with faces that wind anticlockwise.
///
/// Float attributes come along if they are per vertex. Normals and UVs may be per corner too, and then have indices.
/// Single integers come along as [`Kind::Long`] if they are per vertex or per face.
pub struct Merged {
    source: Box<dyn Source + Send>,
    scene: Scene,
    places: Vec<Place>,
    /// For each place.
    parts: Vec<Option<Part>>,
    /// For each property of the source, the one here that it goes into.
    targets: Vec<Option<usize>>,
    /// The source's properties that it reads.
    wanted: Vec<usize>,
    filler: Filler,
    exchange: Exchange,
    /// The faces of the latest frame's pieces, and what they make together.
    latest: (Vec<Faces>, Arc<Topology>),
    /// The latest frame's positions, part by part.
    located: Vec<Located>,
}

/// A place that has geometry.
struct Part {
    name: String,
    positions: usize,
    attributes: Vec<usize>,
    has_faces: bool,
    is_clockwise: bool,
    /// `None` below a point instancer, where a place may show another instance in each frame.
    is_mirrored: Option<bool>,
}

/// A part's faces in one frame.
#[derive(Clone, PartialEq)]
struct Faces {
    topology: Arc<Topology>,
    are_shown: bool,
    are_reversed: bool,
}

/// A part in one frame.
struct Piece<'a> {
    part: &'a Part,
    positions: &'a Vertices,
    faces: Faces,
    map: Affine,
}

impl Part {
    fn piece<'a>(&'a self, frame: &'a Frame, map: Affine) -> Option<Piece<'a>> {
        let positions = frame.vertices(self.positions)?;
        let faces = Faces {
            topology: Arc::clone(&positions.topology),
            are_shown: self.has_faces,
            are_reversed: self.is_clockwise != self.is_mirrored.unwrap_or_else(|| map.determinant() < 0.0),
        };
        Some(Piece { part: self, positions, faces, map })
    }
}

impl Faces {
    /// Something of each corner, in the order of the merged faces.
    fn reorder(&self, mut of_corners: Vec<u32>) -> Vec<u32> {
        of_corners.truncate(if self.are_shown { usize::MAX } else { 0 });
        let mut rest = &mut of_corners[..];
        for &size in self.topology.sizes().iter().filter(|_| self.are_reversed) {
            rest.split_off_mut(..size as usize).unwrap_or_default().reverse();
        }
        of_corners
    }
}

/// Whether a scene is one mesh already.
pub fn is_single_mesh(scene: &Scene) -> bool {
    let is_plain = matches!(&scene.objects[..], [only] if only.operations.is_empty() && !only.clockwise);
    is_plain && scene.positions()[0].is_some() && ![alembic::ORIGIN, usd::ORIGIN].contains(&&*scene.origin)
}

fn is_attribute(property: &Property) -> bool {
    let is_float = matches!(property.kind, Kind::Vertex | Kind::Normal | Kind::Float) && !property.is_positions();
    match (property.name.as_str(), property.channels) {
        (NORMALS, 3) | (UVS, 2) => is_float,
        (COLOURS, 3) if property.scope == Scope::Object => is_float,
        _ => is_float && property.scope == Scope::Vertex,
    }
}

impl Merged {
    /// Fails if the instances are past the limits.
    pub fn new(mut source: Box<dyn Source + Send>) -> Result<Self> {
        let all = source.scene().clone();
        let (places, positions, mut wanted) = (all.places()?, all.positions(), all.movers());
        // A mirror turns faces inside out. The first frame that is not collapsed decides, so the faces never change.
        let mut volumes = vec![0.0; places.len()];
        let frames = Vec::from_iter(0..source.times().len());
        for index in frames.iter().copied().take(1).chain(spread(&frames, 4)) {
            let maps = all.world(&places, &filled(&mut *source, index, &wanted)?);
            volumes
                .iter_mut()
                .zip(maps)
                .filter(|(volume, _)| **volume == 0.0)
                .for_each(|(volume, map)| *volume = map.determinant());
        }

        let Scene { fps, metres_per_unit, up_axis, .. } = all;
        let mut scene = Scene { fps, metres_per_unit, up_axis, ..Scene::single_mesh("scene") };
        scene.add_property(0, obj::STATEMENTS, Kind::Text, 1);
        let exchange = Exchange::new(&all, &mut None)?;
        let (mut targets, mut owned) = (vec![None; wanted.len()], vec![Vec::new(); all.objects.len()]);
        for (index, property) in all.properties.iter().enumerate().filter(|(_, it)| positions[it.object].is_some()) {
            if positions[property.object] == Some(index) {
                targets[index] = Some(0);
            } else if let Some(target) = add_target(&mut scene, property, exchange.attributes[index]) {
                [index].into_iter().chain(property.indices).for_each(|index| targets[index] = Some(target));
                owned[property.object].push(index);
            }
        }
        wanted.iter_mut().zip(&targets).for_each(|(wanted, target)| *wanted |= target.is_some());
        let part = |(number, place): (usize, &Place)| {
            let object = &all.objects[place.object];
            Some(Part {
                positions: positions[place.object]?,
                name: all.place_path(&places, number),
                attributes: owned[place.object].clone(),
                has_faces: object.shape.is_surface(),
                is_clockwise: object.clockwise,
                is_mirrored: Place::lineage(&places, number)
                    .all(|it| it.instance.is_none())
                    .then(|| volumes[number] < 0.0),
            })
        };
        let (parts, latest) =
            (places.iter().enumerate().map(part).collect(), (Vec::new(), Arc::new(Topology::points(0))));
        let wanted = marked(&wanted);
        let filler = Filler::new(&all);
        Ok(Self { source, scene, places, parts, targets, wanted, filler, exchange, latest, located: Vec::new() })
    }

    /// Whether no place has geometry.
    pub fn is_empty(&self) -> bool {
        self.parts.iter().all(Option::is_none)
    }

    /// The properties of the source that go into none here.
    pub fn left_out(&self) -> impl Iterator<Item = usize> {
        let scene = self.source.scene();
        let mut is_used = vec![false; scene.properties.len()];
        for &property in &self.wanted {
            is_used[property] = true;
            let Some(alias) = &scene.properties[property].alias else { continue };
            is_used[alias.original] = true;
            alias.faces.iter().flat_map(|faces| faces.properties()).for_each(|list| is_used[list] = true);
        }
        (0..is_used.len()).filter(move |&property| !is_used[property])
    }

    /// An attribute's values, and each corner's index into them if it is per corner.
    fn attribute(&self, target: usize, pieces: &[Piece], frame: &Frame) -> (Vec<f32>, Vec<i32>) {
        let (Property { name, channels, scope, .. }, mut values, mut indices) =
            (&self.scene.properties[target], Vec::new(), Vec::new());
        for Piece { part, positions: Vertices { topology, .. }, faces, map } in pieces {
            let own = part.attributes.iter().find(|&&property| self.targets[property] == Some(target));
            let own = own.and_then(|&own| Some((&self.source.scene().properties[own], frame.floats(own)?)));
            let elements = own.map_or(&[][..], |(_, elements)| elements);
            let picks = own.and_then(|(declared, _)| {
                let (indices, count) =
                    (declared.indices.and_then(|it| frame.integers(it)).map(|it| &it[..]), elements.len() / channels);
                match scope {
                    Scope::Corner => topology.elements_of_corners(declared.scope, indices, count),
                    _ => topology.elements_of_vertices(declared.scope, indices, count),
                }
            });
            let start = values.len();
            match (scope, picks) {
                (Scope::Corner, picks) => {
                    values.extend(picks.iter().flat_map(|_| elements));
                    let (is_given, picks) = (picks.is_some(), picks.unwrap_or_else(|| topology.corners().into()));
                    let index = |pick: u32| if is_given { (start / channels) as i32 + pick as i32 } else { -1 };
                    indices.extend(faces.reorder(picks).into_iter().map(index));
                }
                (_, Some(picks)) => {
                    values.extend(picks.iter().flat_map(|&pick| &elements[pick as usize * channels..][..*channels]))
                }
                (_, None) => values.resize(start + topology.vertices() * channels, f32::from(name == COLOURS)),
            }
            if *channels == 3 && *map != Affine::IDENTITY {
                turn(values[start..].as_chunks_mut().0, name, map);
            }
        }
        (values, indices)
    }

    /// An integer attribute's values. A piece that lacks it gets zeros.
    fn integers(&self, target: usize, pieces: &[Piece], frame: &Frame) -> Vec<i64> {
        let mut values = Vec::new();
        for Piece { part, faces: Faces { topology, are_shown, .. }, .. } in pieces {
            let count = match self.scene.properties[target].scope {
                Scope::Face if *are_shown => topology.sizes().len(),
                Scope::Face => 0,
                _ => topology.vertices(),
            };
            let own = part.attributes.iter().find(|&&property| self.targets[property] == Some(target));
            let column = own.and_then(|&own| self.exchange.attributes[own]?.integer_column(topology, frame));
            values.extend(column.into_iter().flatten().chain(std::iter::repeat(0)).take(count));
        }
        values
    }
}

/// The merged property that a property of the source goes into, if it comes along.
fn add_target(scene: &mut Scene, property: &Property, attribute: Option<Attribute>) -> Option<usize> {
    if is_attribute(property) {
        return Some(add_attribute(scene, property));
    }
    let scope = attribute?.integer_scope()?;
    let is_known = |it: &Property| it.name == property.name && it.kind == Kind::Long && it.scope == scope;
    Some(scene.properties.iter().position(is_known).unwrap_or_else(|| {
        let target = scene.add_property(0, &property.name, Kind::Long, 1);
        scene.properties[target].scope = scope;
        target
    }))
}

/// The merged property that an attribute goes into.
fn add_attribute(scene: &mut Scene, Property { name, channels, scope, .. }: &Property) -> usize {
    let known =
        scene.properties.iter().position(|it| (&it.name, it.channels, it.kind) == (name, *channels, Kind::Float));
    let target = known.unwrap_or_else(|| {
        let target = scene.add_property(0, name, Kind::Float, *channels);
        scene.properties[target].scope = Scope::Vertex;
        target
    });
    if matches!(scope, Scope::Face | Scope::Corner) && scene.properties[target].indices.is_none() {
        let indices = Some(scene.add_property(0, &format!("{name} indices"), Kind::Integer, 1));
        (scene.properties[target].scope, scene.properties[target].indices) = (Scope::Corner, indices);
    }
    target
}

/// Takes the vectors that have a direction into world space.
fn turn(vectors: &mut [[f32; 3]], name: &str, map: &Affine) {
    let for_normals = map.for_normals();
    for vector in vectors {
        let wide = vector.map(f64::from);
        *vector = match name {
            NORMALS => unit(for_normals.vector(wide)).unwrap_or(wide),
            VELOCITIES => map.vector(wide),
            _ => return,
        }
        .map(|part| part as f32);
    }
}

fn join(pieces: &[Piece]) -> Result<Topology> {
    let (mut vertices, mut sizes, mut corners) = (0, Vec::new(), Vec::new());
    for Piece { faces, positions: Vertices { topology, .. }, .. } in pieces {
        sizes.extend(topology.sizes().iter().filter(|_| faces.are_shown));
        corners.extend(faces.reorder(topology.corners().into()).iter().map(|vertex| vertex + vertices as u32));
        vertices = limits::check("vertices", vertices + topology.vertices(), limits::VERTICES)?;
    }
    Topology::new(vertices, sizes, corners)
}

impl Source for Merged {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.filler.fill(&mut *self.source, index, &self.wanted)?;
        let frame = &self.filler.frame;
        let placed = self.source.scene().arrangement(&self.places, frame).into_iter();
        let pieces = Vec::from_iter(placed.filter_map(|(place, map)| self.parts[place].as_ref()?.piece(frame, map)));
        if !pieces.iter().map(|piece| &piece.faces).eq(&self.latest.0) {
            self.latest = (pieces.iter().map(|piece| piece.faces.clone()).collect(), Arc::new(join(&pieces)?));
        }
        let locate = |Piece { part, positions, map, .. }: &Piece| Located {
            values: Arc::clone(&positions.values),
            unrounded: self.source.unrounded(part.positions),
            map: *map,
        };
        self.located = pieces.iter().map(locate).collect();
        let positions: Vec<_> = pieces.iter().map(|piece| piece.map.points(&piece.positions.values)).collect();
        let mut merged = Frame::single_mesh(frame.time, &self.latest.1, positions.concat());
        let faces = |piece: &Piece| if piece.part.has_faces { piece.positions.topology.sizes().len() } else { 0 };
        merged.values.push(Some(obj::object_statements(pieces.iter().map(|piece| (&*piece.part.name, faces(piece))))));
        merged.values.resize(self.scene.properties.len(), None);
        for (target, property) in self.scene.properties.iter().enumerate().filter(|(_, it)| it.kind == Kind::Float) {
            let (values, indices) = self.attribute(target, &pieces, frame);
            merged.values[target] = Some(Value::Floats(values.into()));
            if let Some(target) = property.indices {
                merged.values[target] = Some(Value::Integers(indices.into()));
            }
        }
        for (target, _) in self.scene.properties.iter().enumerate().filter(|(_, it)| it.kind == Kind::Long) {
            merged.values[target] = Some(Value::Longs(self.integers(target, &pieces, frame).into()));
        }
        Ok(merged)
    }

    fn rounds(&self, property: usize) -> bool {
        let moves = self.source.scene().objects.iter().any(Object::moves);
        property == 0 && (moves || self.parts.iter().flatten().any(|part| self.source.rounds(part.positions)))
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        let is_rounded = property == 0 && self.located.iter().any(Located::is_rounded);
        is_rounded.then(|| Vec::from_iter(self.located.iter().map(Located::world)).concat().into())
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
