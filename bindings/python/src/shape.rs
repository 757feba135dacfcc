//! An object's geometry at a time as a modelling program takes it, and only as far as it has changed.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use i3d_gpu::io::{Materials, Slots};
use i3d_gpu::scene::{COLOURS, Kind, NORMALS, Object, Property, Scope, Source, Topology, UVS, Usage, Value};
use i3d_gpu::{Decoder, Result};

/// What has changed. With new faces, everything has.
#[derive(Default)]
pub struct Change {
    /// Each face's or curve's size, and the vertex at each corner.
    pub faces: Option<[Vec<u32>; 2]>,
    pub positions: Option<Arc<[f32]>>,
    pub attributes: Vec<Attribute>,
    pub slots: Option<Slots>,
    /// For each vertex, whether it has had several normals, as on a hard edge.
    pub creased: Option<Vec<bool>>,
}

pub struct Attribute {
    pub name: String,
    pub role: &'static str,
    pub channels: usize,
    /// What has an element each, and those; `None` once it is absent or does not fit.
    pub values: Option<(Scope, Vec<f32>)>,
}

/// What an object was when it was last asked for.
#[derive(Default)]
pub struct Shape {
    layout: Option<Layout>,
    /// By property.
    values: HashMap<usize, Option<Value>>,
    creased: Vec<bool>,
}

/// The faces that are passed on: anticlockwise, and without those that no polygon mesh can hold.
struct Layout {
    topology: Arc<Topology>,
    /// The source's number of each vertex, face and corner that is passed on. Curves have their vertices in a row.
    vertices: Option<Vec<u32>>,
    faces: Vec<u32>,
    corners: Vec<u32>,
}

impl Layout {
    fn new(object: &Object, topology: Arc<Topology>) -> Self {
        let is_curves = object.shape == i3d_gpu::scene::Shape::Curves;
        let mut faces = Vec::new();
        let mut corners = Vec::new();
        let mut first = 0;
        // For each vertex, the last face that had it.
        let mut seen_in = vec![u32::MAX; topology.vertices()];
        for (number, face) in (0..).zip(topology.faces()) {
            let own = first..first + face.len() as u32;
            first = own.end;
            let is_new = |&vertex: &u32| std::mem::replace(&mut seen_in[vertex as usize], number) != number;
            if if is_curves { face.is_empty() } else { face.len() < 3 || !face.iter().all(is_new) } {
                continue;
            }
            faces.push(number);
            if object.clockwise && !is_curves { corners.extend(own.rev()) } else { corners.extend(own) }
        }
        let vertices = is_curves.then(|| pick(topology.corners(), 1, &corners));
        Self { topology, vertices, faces, corners }
    }

    fn lists(&self) -> [Vec<u32>; 2] {
        [pick(self.topology.sizes(), 1, &self.faces), pick(self.topology.corners(), 1, &self.corners)]
    }

    /// Marks the vertices whose corners differ in the `normals` that are passed on. Returns whether any is new.
    fn mark_creases(&self, normals: &[f32], creased: &mut [bool]) -> bool {
        let mut latest = vec![None; creased.len()];
        let mut has_new = false;
        for (&corner, normal) in self.corners.iter().zip(normals.as_chunks::<3>().0) {
            let vertex = self.topology.corners()[corner as usize] as usize;
            if latest[vertex].replace(normal).is_some_and(|other| other != normal) {
                has_new |= !std::mem::replace(&mut creased[vertex], true);
            }
        }
        has_new
    }

    fn count(&self, scope: Scope) -> usize {
        match scope {
            Scope::Object => 1,
            Scope::Face => self.topology.sizes().len(),
            Scope::Vertex => self.topology.vertices(),
            Scope::Corner => self.topology.corners().len(),
        }
    }

    /// An attribute with an element for each vertex, face or corner that is passed on.
    fn spread(&self, property: &Property, values: &[f32], indices: Option<&[i32]>) -> Option<(Scope, Vec<f32>)> {
        let channels = property.channels;
        let indices = indices.filter(|indices| !indices.is_empty());
        let length = indices.map_or(values.len() / channels, <[i32]>::len);
        // Programs go by an attribute's length where its scope does not fit, and exporters rely on that.
        let scopes = [property.scope, Scope::Vertex, Scope::Corner, Scope::Face, Scope::Object];
        let scope = scopes.into_iter().find(|&scope| length > 0 && self.count(scope) == length)?;
        let looked_up =
            indices.map(|indices| pick(values, channels, &Vec::from_iter(indices.iter().map(|&it| it as u32))));
        let values = looked_up.as_deref().unwrap_or(values);

        let is_surface = self.vertices.is_none() && !self.faces.is_empty();
        Some(match scope {
            _ if is_surface
                && (role(property) == "texture" || (role(property) == "normal" && scope == Scope::Face)) =>
            {
                let elements = self.topology.elements_of_corners(scope, None, length)?;
                (Scope::Corner, pick(values, channels, &pick(&elements, 1, &self.corners)))
            }
            Scope::Corner if is_surface => (scope, pick(values, channels, &self.corners)),
            Scope::Corner => return None,
            Scope::Face => (scope, pick(values, channels, &self.faces)),
            Scope::Vertex => (scope, self.vertices.as_ref().map_or(values.into(), |own| pick(values, channels, own))),
            Scope::Object => {
                (Scope::Vertex, values.repeat(self.vertices.as_ref().map_or(self.topology.vertices(), Vec::len)))
            }
        })
    }
}

/// Some elements of so many channels. One that is missing, such as the UV of an OBJ's corner without one, is zeros.
fn pick<T: Copy + Default>(values: &[T], channels: usize, elements: &[u32]) -> Vec<T> {
    let mut picked = vec![T::default(); channels * elements.len()];
    for (room, &element) in picked.chunks_exact_mut(channels).zip(elements) {
        if let Some(found) = values.chunks_exact(channels).nth(element as usize) {
            room.iter_mut().zip(found).for_each(|(room, &value)| *room = value);
        }
    }
    picked
}

fn role(property: &Property) -> &'static str {
    match (property.name.as_str(), property.usage, property.channels) {
        (NORMALS, _, 3) => "normal",
        (UVS, _, 2) | (_, Usage::Texture, 2) => "texture",
        (COLOURS, _, 3 | 4) | (_, Usage::Colour, 3 | 4) => "colour",
        _ => "plain",
    }
}

/// Whether a property that is an attribute is passed on.
pub fn is_passed_on(property: &Property) -> bool {
    matches!(property.kind, Kind::Vertex | Kind::Normal | Kind::Float) && property.channels <= 4
}

impl Shape {
    /// `attributes` are the object's properties that [are passed on](is_passed_on).
    pub fn move_to(
        &mut self,
        decoder: &mut Decoder<File>,
        materials: &Materials,
        (object, attributes): (usize, &[usize]),
        time: f64,
    ) -> Result<Change> {
        let mut change = Change::default();
        let Some(positions) = decoder.positions(object) else { return Ok(change) };
        let points = decoder.value(positions, time)?;
        let topology = match &points {
            Some(Value::Vertices(points)) => Arc::clone(&points.topology),
            _ => Arc::new(Topology::points(0)),
        };
        let Self { layout, values: known, creased } = self;
        let layout = match layout.take().filter(|known| known.topology == topology) {
            Some(kept) => &*layout.insert(kept),
            None => {
                known.clear();
                *creased = vec![false; topology.vertices()];
                let new = layout.insert(Layout::new(&decoder.scene().objects[object], topology));
                change.faces = Some(new.lists());
                &*new
            }
        };
        // Indices may serve several attributes, so nothing counts as known until all have been looked at.
        let mut news = HashMap::new();
        let mut is_new = |property: usize, value: &Option<Value>| {
            let is_same = known.get(&property).is_some_and(|known| match (known, value) {
                (Some(known), Some(value)) => known.is_same(value),
                _ => known.is_none() && value.is_none(),
            });
            news.insert(property, value.clone());
            !is_same
        };

        if is_new(positions, &points) {
            let all = points.as_ref().and_then(Value::floats).cloned().unwrap_or_default();
            change.positions = Some(layout.vertices.as_ref().map_or(Arc::clone(&all), |own| pick(&all, 3, own).into()));
        }
        for &number in attributes {
            let values = decoder.value(number, time)?;
            let indexer = decoder.scene().properties[number].indices;
            let indices = indexer.map(|indexer| decoder.value(indexer, time)).transpose()?.flatten();
            if is_new(number, &values) | indexer.is_some_and(|indexer| is_new(indexer, &indices)) {
                let property = &decoder.scene().properties[number];
                let indices = indices.as_ref().and_then(Value::integers);
                change.attributes.push(Attribute {
                    name: property.name.clone(),
                    role: role(property),
                    channels: property.channels,
                    values: values.as_ref().and_then(Value::floats).and_then(|it| layout.spread(property, it, indices)),
                });
            }
        }
        for Attribute { role, values, .. } in &change.attributes {
            if let ("normal", Some((Scope::Corner, normals))) = (*role, values)
                && layout.mark_creases(normals, creased)
            {
                change.creased = Some(creased.clone());
            }
        }
        let naming = materials.properties(object).map(|property| decoder.value(property, time));
        let naming = naming.collect::<Result<Vec<_>>>()?;
        let changes = materials.properties(object).zip(&naming).filter(|(it, value)| is_new(*it, value)).count();
        if changes > 0 || change.faces.is_some() {
            let Slots { names, of_faces } = materials.slots(object, layout.topology.sizes().len(), &naming);
            change.slots = Some(Slots { names, of_faces: pick(&of_faces, 1, &layout.faces) });
        }
        known.extend(news);
        Ok(change)
    }
}
