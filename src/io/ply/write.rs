//! Writing a frame as a PLY: under its own header if it has one, and else as binary.

use std::collections::BTreeSet;
use std::io::BufWriter;
use std::path::Path;

use super::fields::{FACES, GROUPS, fields};
use super::header::Header;
use super::rows::{self, Cells};
use super::{HEADER, ORIGIN, is_topology, property_of};
use crate::error::{Context, Result, bail};
use crate::io::sequence::Encoding;
use crate::io::{Staging, positions_of, required};
use crate::scene::{COLOURS, Frame, Kind, Property, Scene, Scope, Topology, Value};

pub struct Ply {
    scene: Scene,
    positions: usize,
    /// The properties that the latest frame's file has.
    written: Vec<bool>,
}

impl Ply {
    pub fn new(scene: &Scene) -> Result<Self> {
        Ok(Self { scene: scene.clone(), positions: positions_of(scene)?, written: vec![false; scene.properties.len()] })
    }

    /// A header for the floats that have an element for each vertex, where PLY has names for them.
    fn plain_header(&self, frame: &Frame, topology: &Topology) -> Vec<u8> {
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
                text += &format!("property {} {column}\n", if is_level { "uchar" } else { "float" });
            }
        }
        let count = if topology.sizes().iter().all(|&size| size <= u8::MAX.into()) { "uchar" } else { "uint" };
        format!("{text}element face 0\nproperty list {count} uint vertex_indices\nend_header\n").into()
    }
}

impl Encoding for Ply {
    fn write(
        &mut self,
        frame: &Frame,
        path: &Path,
        staging: &mut Staging,
        external: &mut BTreeSet<String>,
    ) -> Result<()> {
        let (scene, topology) = (&self.scene, &required(frame, self.positions)?.topology);
        let own = scene.find(0, HEADER).filter(|_| scene.origin == ORIGIN);
        let text = own.and_then(|own| frame.values[own].as_ref()).map(|text| text.bytes().to_vec());
        let header = Header::read(&text.unwrap_or_else(|| self.plain_header(frame, topology))[..])?;
        let mut table = header.elements.iter().map(|it| vec![Cells::default(); it.columns.len()]).collect();
        self.written = (0..scene.properties.len()).map(|property| Some(property) == own).collect();
        for field in fields(&header) {
            if is_topology(&field) {
                let numbers = if field.name == FACES { topology.corners() } else { topology.sizes() };
                field.write(&Value::Integers(bytemuck::cast_slice(numbers).into()), &mut table);
                continue;
            }
            let Some((property, value)) =
                property_of(scene, &field).and_then(|it| Some((it, frame.values[it].as_ref()?)))
            else {
                bail!(Corrupt, "the clip lacks the {:?} that its PLY header declares", field.name);
            };
            field.write(value, &mut table);
            self.written[property] = true;
        }
        external.extend(header.textures());
        rows::write(&header, &table, BufWriter::new(staging.create(path)?)).at(path.display())
    }

    fn keeps(&self, property: usize) -> bool {
        self.written[property]
    }
}
