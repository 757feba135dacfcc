//! Sequences of PLY files. Each frame keeps its header, so it comes back in its own encoding with all its columns.

mod describe;
mod fields;
mod header;
mod integers;
mod rows;
mod strips;
mod write;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

pub use describe::describe;
use fields::{Field, fields};
use header::Header;
pub use write::Ply;

use super::Input;
use super::external::{External, each_change};
use super::numbered::Listing;
use super::sequence::{self, Contents};
use crate::error::{Context, Result, bail};
use crate::scene::{Kind, NORMALS, POSITIONS, Scene, Scope, Source, Topology, UVS, Value, Vertices};

pub const ORIGIN: &str = "ply";
/// The property that holds a frame's header, with 0 for every count.
const HEADER: &str = "ply header";

/// The property of a field. One that was found to move is lossy in the scene.
fn property_of(scene: &Scene, field: &Field) -> Option<usize> {
    scene.properties.iter().position(|property| {
        let kind = if property.kind.is_lossy() { Kind::Float } else { property.kind };
        (&property.name, kind, property.channels) == (&field.name, field.kind, field.columns.len())
    })
}

pub fn open(frames: Listing, name: &str) -> Input {
    let mut scene = Scene { origin: ORIGIN.into(), ..Scene::single_mesh(name) };
    scene.add_property(0, HEADER, Kind::Text, 1);
    // A broken file is reported later, if it is among those to compress.
    let headers = frames.files.iter().filter_map(|path| Header::read(BufReader::new(File::open(path).ok()?)).ok());
    let mut rounds = vec![false; scene.properties.len()];
    for header in headers {
        for field in fields(&header).into_iter().filter(|field| !field.is_topology) {
            let property = property_of(&scene, &field).unwrap_or_else(|| {
                let kind = if field.name == NORMALS { Kind::Normal } else { field.kind };
                let property = scene.add_property(0, &field.name, kind, field.columns.len());
                scene.properties[property].scope = field.scope;
                rounds.push(false);
                property
            });
            rounds[property] |= field.is_rounded(&header);
        }
    }
    let few = sequence::read_few(&frames, |path| read(path, &scene).ok());
    for (index, property) in scene.properties.iter_mut().enumerate() {
        let samples: Vec<&Value> = few.iter().filter_map(|contents| contents.values[index].as_ref()).collect();
        let moves = samples.windows(2).any(|pair| !pair[0].is_same(pair[1]));
        if moves && (property.kind, property.scope) == (Kind::Float, Scope::Vertex) && property.name != UVS {
            property.kind = Kind::Vertex;
        }
    }
    sequence::open(frames, scene.clone(), rounds, move |path| read(path, &scene).at(path.display()))
}

/// The textures that a clip's headers name.
pub fn external(source: &mut dyn Source) -> Result<External> {
    let headers = Vec::from_iter(source.scene().find(0, HEADER));
    let mut found = External::default();
    each_change(source, &headers, |frame, _| {
        let header = frame.values[headers[0]].as_ref().and_then(|text| Header::read(text.bytes()).ok());
        found.assets.extend(header.iter().flat_map(Header::textures));
    })?;
    Ok(found)
}

fn read(path: &Path, scene: &Scene) -> Result<Contents> {
    let bytes = std::fs::read(path)?;
    let mut rest = &bytes[..];
    let header = Header::read(&mut rest)?;
    let (table, fields) = (rows::read(&header, rest)?, fields(&header));
    let Some(positions) = fields.iter().find(|field| field.name == POSITIONS) else {
        bail!(Unsupported, "there is no element vertex with the properties x, y and z");
    };
    let faces = fields.iter().find(|field| field.is_topology).map(|it| &table[it.element][it.columns[0]]);
    let (sizes, corners) = faces.map_or((&[][..], &[][..]), |cells| (&cells.counts, &cells.values));
    let strips = strips::corners(&header, &table);
    let sizes = sizes.iter().copied().chain(std::iter::repeat_n(3, strips.len() / 3)).collect();
    let corners = || corners.iter().chain(&strips);
    if let Some(stray) = corners().find(|&&vertex| f64::from(vertex as u32) != vertex) {
        bail!(Corrupt, "a face uses vertex {stray}, but they count in whole numbers from 0");
    }
    let corners = corners().map(|&vertex| vertex as u32).collect();
    let topology = Arc::new(Topology::new(header.elements[positions.element].rows, sizes, corners)?);

    let mut values = vec![None; scene.properties.len()];
    let mut unrounded = vec![None; scene.properties.len()];
    values[1] = Some(Value::Text(header.text(|_| 0).into()));
    for field in fields.iter().filter(|field| !field.is_topology) {
        let Some(property) = property_of(scene, field) else { bail!(Corrupt, "the file changed while it was read") };
        unrounded[property] = field.unrounded(&header, &table);
        values[property] = Some(match field.read(&table) {
            Value::Floats(values) if scene.properties[property].kind == Kind::Vertex => {
                Value::Vertices(Vertices { topology: Arc::clone(&topology), values })
            }
            value => value,
        });
    }
    Ok(Contents { values, unrounded, external: header.textures().collect() })
}
