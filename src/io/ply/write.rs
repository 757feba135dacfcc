//! Writing a frame as a PLY: under its own header if it has one, and else as binary.

use std::collections::BTreeSet;
use std::io::BufWriter;
use std::path::Path;

use super::fields::{Field, GROUPS, fields};
use super::header::{Header, Type};
use super::integers::IntegerColumn;
use super::rows::{self, Cells, Table};
use super::{HEADER, ORIGIN, property_of, strips};
use crate::error::{Context, Result, ensure};
use crate::io::sequence::Encoding;
use crate::io::{Precision, Staging, Unrounded, positions_of, required};
use crate::math::rounding::farthest_move;
use crate::scene::{COLOURS, Frame, Kind, Property, Scene, Scope, Topology, Value};

pub struct Ply {
    scene: Scene,
    positions: usize,
    precision: Precision,
    /// The properties that the latest frame's file has.
    written: Vec<bool>,
}

impl Ply {
    pub fn new(scene: &Scene, precision: &Precision) -> Result<Self> {
        Ok(Self {
            scene: scene.clone(),
            positions: positions_of(scene)?,
            precision: precision.clone(),
            written: vec![false; scene.properties.len()],
        })
    }

    /// A header for the floats that have an element for each vertex, where PLY has names for them, and `integers`.
    fn plain_header(&self, frame: &Frame, topology: &Topology, integers: &[IntegerColumn]) -> Vec<u8> {
        let mut text = String::from("ply\nformat binary_little_endian 1.0\nelement vertex 0\n");
        for (index, Property { name, channels, scope, indices, kind, .. }) in self.scene.properties.iter().enumerate() {
            let fits = frame.floats(index).is_some_and(|values| values.len() == channels * topology.vertices());
            let is_per_vertex = (*scope == Scope::Vertex && indices.is_none())
                || (*kind == Kind::Normal && topology.sizes().is_empty());
            let is_word = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let is_free = !crate::scene::RESERVED.contains(&name.as_str())
                && GROUPS.iter().all(|it| !it.1.contains(&name.as_str()));
            let group =
                GROUPS.iter().find(|group| (group.0, group.1.len()) == (name, *channels)).map(|it| it.1.to_vec());
            let columns = group.or((*channels == 1 && is_word && is_free).then(|| vec![name.as_str()]));
            for column in columns.filter(|_| fits && is_per_vertex).unwrap_or_default() {
                // Bytes are what readers expect, but they stop at 1.
                let is_level = name == COLOURS
                    && frame.floats(index).is_some_and(|all| all.iter().all(|it| (0.0..=1.0).contains(it)));
                let float = if index == self.positions && self.precision.is_wide { "double" } else { "float" };
                text += &format!("property {} {column}\n", if is_level { "uchar" } else { float });
            }
        }
        let count = if topology.sizes().iter().all(|&size| size <= u8::MAX.into()) { "uchar" } else { "uint" };
        integers.iter().filter(|it| it.scope == Scope::Vertex).for_each(|it| text += &it.declaration());
        text += &format!("element face 0\nproperty list {count} uint vertex_indices\n");
        integers.iter().filter(|it| it.scope == Scope::Face).for_each(|it| text += &it.declaration());
        format!("{text}end_header\n").into()
    }

    /// Gives the positions the nearest values that their columns hold, and returns the farthest that one moves.
    fn fit_positions(&self, field: &Field, header: &Header, table: &mut Table) -> f64 {
        let kind = |axis: usize| header.elements[field.element].columns[field.columns[axis]].value;
        let nearest = |number: f64, axis: usize| kind(axis).nearest(number, header.encoding);
        // Under half a unit, rounding to integers gives the source's own back.
        let restores = |axis: usize| !matches!(kind(axis), Type::Float(_)) && self.precision.tolerance < 0.5;
        let points = Vec::from_iter(field.numbers(table));
        for (axis, &column) in field.columns.iter().enumerate() {
            table[field.element][column].values.iter_mut().for_each(|number| *number = nearest(*number, axis));
        }
        farthest_move(&points, |number, axis| if restores(axis) { number } else { nearest(number, axis) })
    }
}

/// The sizes and corners of the faces that come before the strips' triangles, which are listed as strips.
fn listed_faces<'a>(topology: &'a Topology, strips: &[f64]) -> [&'a [u32]; 2] {
    let strips = Vec::from_iter(strips.iter().map(|&vertex| vertex as u32));
    let sizes = topology.sizes().strip_suffix(&vec![3; strips.len() / 3][..]);
    match sizes.zip(topology.corners().strip_suffix(&strips[..])) {
        Some(listed) => listed.into(),
        None => [topology.sizes(), topology.corners()],
    }
}

/// A frame's own header declares the attributes that were left out of the scene too.
fn without_dropped(header: Header, scene: &Scene) -> Result<Header> {
    let dropped = fields(&header).into_iter().filter(|field| !field.is_topology && property_of(scene, field).is_none());
    let columns = dropped.flat_map(|Field { element, columns, .. }| columns.into_iter().map(move |it| [element, it]));
    let columns = Vec::from_iter(columns);
    if columns.is_empty() { Ok(header) } else { header.without(&columns) }
}

impl Encoding for Ply {
    fn write(
        &mut self,
        frame: &Frame,
        unrounded: &Unrounded,
        path: &Path,
        staging: &mut Staging,
        external: &mut BTreeSet<String>,
    ) -> Result<f64> {
        let (scene, topology) = (&self.scene, &required(frame, self.positions)?.topology);
        let own = scene.find(0, HEADER).filter(|_| scene.origin == ORIGIN);
        let text = own.and_then(|own| frame.values[own].as_ref()).map(|text| text.bytes().to_vec());
        let integers = if text.is_some() { Vec::new() } else { IntegerColumn::all(scene, frame, topology) };
        let header = match text {
            Some(text) => without_dropped(Header::read(&text[..])?, scene)?,
            None => Header::read(&self.plain_header(frame, topology, &integers)[..])?,
        };
        let mut table = header.elements.iter().map(|it| vec![Cells::default(); it.columns.len()]).collect();
        self.written = (0..scene.properties.len()).map(|property| Some(property) == own).collect();
        let mut added_error = 0.0;
        let mut face_fields = Vec::new();
        for field in fields(&header) {
            let integer = integers.iter().find(|it| it.is(&field, &header)).map(|it| it.property);
            let found =
                integer.or_else(|| property_of(scene, &field)).and_then(|it| Some((it, frame.values[it].as_ref()?)));
            let Some((property, value)) = found else {
                ensure!(field.is_topology, Corrupt, "the clip lacks the {:?} that its PLY header declares", field.name);
                face_fields.push(field);
                continue;
            };
            let numbers = unrounded.get(property).cloned().flatten().map(Value::Doubles);
            field.write(numbers.as_ref().unwrap_or(value), &mut table);
            if value.floats().is_some() {
                let printer = self.precision.printer(&scene.properties[property]);
                field.columns.iter().for_each(|&column| table[field.element][column].printer = Some(printer));
            }
            if property == self.positions {
                added_error = self.fit_positions(&field, &header, &mut table);
            }
            self.written[property] = true;
        }
        let [sizes, corners] = listed_faces(topology, &strips::corners(&header, &table));
        for field in face_fields {
            let numbers = if field.is_counts() { sizes } else { corners };
            field.write(&Value::Integers(bytemuck::cast_slice(numbers).into()), &mut table);
        }
        external.extend(header.textures());
        rows::write(&header, &table, BufWriter::new(staging.create(path)?)).at(path.display())?;
        Ok(added_error)
    }

    fn keeps(&self, property: usize) -> bool {
        self.written[property]
    }
}
