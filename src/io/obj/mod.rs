//! Wavefront OBJ, as a sequence of frames or as the base mesh of a cache. Vertices keep their order, used or not.

mod materials;
mod pieces;
mod read;
mod write;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use write::Printers;

use super::numbered::Listing;
use super::numbers::Printer;
use super::precision::numbers;
use super::sequence::{self, Contents, Encoding};
use super::{Input, Precision, Staging, Unrounded, positions_of, required};
use crate::error::{Context, Result, ensure};
use crate::io::external::{External, each_change};
use crate::math::rounding::narrow_all;
use crate::scene::{
    COLOURS, Frame, Kind, NORMALS, POSITIONS, Scene, Scope, Source, Timing, Topology, UVS, Value, Vertices,
};

/// The property that holds the lines besides vertices and faces.
pub const STATEMENTS: &str = "obj statements";
/// The property that holds a base mesh's own positions.
pub const REST_POSITIONS: &str = "rest positions";
/// A base mesh's normals suit its own positions only, so they do not go by the name of animated ones.
const REST_NORMALS: &str = "rest normals";

/// What an OBJ holds besides positions and faces.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extra {
    Colours,
    /// A `v` line's last number, if it has four or seven.
    Weights,
    /// A `vt` line's third number.
    UvDepths,
    Uvs,
    /// For each corner its UV, or -1.
    UvIndices,
    Normals,
    /// For each corner its normal, or -1.
    NormalIndices,
    /// Every other line but comments, each after the number of faces before it: groups, materials and so on.
    Statements,
    /// The names and bytes of the material libraries.
    Materials,
    /// How many numbers each `v` line has, if they differ in that.
    NumberCounts,
}

/// Each [`Extra`] in order, with its property's name, kind, channels and scope. Indices come right after their array.
const EXTRAS: [(Extra, &str, Kind, usize, Scope); 10] = [
    (Extra::Colours, COLOURS, Kind::Float, 3, Scope::Vertex),
    (Extra::Weights, "weights", Kind::Float, 1, Scope::Vertex),
    (Extra::UvDepths, "uv depths", Kind::Float, 1, Scope::Object),
    (Extra::Uvs, UVS, Kind::Float, 2, Scope::Corner),
    (Extra::UvIndices, "uv indices", Kind::Integer, 1, Scope::Object),
    (Extra::Normals, NORMALS, Kind::Normal, 3, Scope::Corner),
    (Extra::NormalIndices, "normal indices", Kind::Integer, 1, Scope::Object),
    (Extra::Statements, STATEMENTS, Kind::Text, 1, Scope::Object),
    (Extra::Materials, "obj materials", Kind::Text, 1, Scope::Object),
    (Extra::NumberCounts, "obj number counts", Kind::Integer, 1, Scope::Object),
];

/// Adds a property for each extra that `has` picks.
fn add_extras(scene: &mut Scene, has: impl Fn(usize) -> bool) {
    for (extra, (_, name, kind, channels, scope)) in EXTRAS.into_iter().enumerate().filter(|&(extra, _)| has(extra)) {
        let index = scene.add_property(0, name, kind, channels);
        scene.properties[index].scope = scope;
        scene.properties[index].indices = (scope == Scope::Corner && has(extra + 1)).then_some(index + 1);
    }
}

/// The property that fills each extra. As a base mesh, an OBJ prefers the rest normals.
fn sources(scene: &Scene, is_base: bool) -> [Option<usize>; EXTRAS.len()] {
    let find =
        |name: &str, channels: usize| scene.find(0, name).filter(|&it| scene.properties[it].channels == channels);
    let mut sources = EXTRAS.map(|(_, name, _, channels, _)| find(name, channels));
    let normals = &mut sources[Extra::Normals as usize];
    *normals = find(REST_NORMALS, 3).filter(|_| is_base).or(*normals);
    for array in [Extra::Uvs as usize, Extra::Normals as usize] {
        sources[array + 1] = sources[array].and_then(|it| scene.properties[it].indices);
    }
    sources
}

/// Each material that some statements choose, with the number of faces before it.
pub fn materials(statements: &[u8]) -> impl Iterator<Item = (usize, String)> {
    statements.split(|&byte| byte == b'\n').filter_map(|line| {
        let line = String::from_utf8_lossy(line);
        let (faces, statement) = line.split_once(' ')?;
        Some((faces.parse().ok()?, statement.trim().strip_prefix("usemtl")?.trim().into()))
    })
}

/// Marks what only serves the attributes that are marked: the third numbers of UVs, and a base mesh's own normals.
pub fn mark_companions(scene: &Scene, is_dropped: &mut [bool]) {
    let is_gone = |name: &str| scene.find(0, name).is_some_and(|property| is_dropped[property]);
    let companions = [(UVS, EXTRAS[Extra::UvDepths as usize].1), (NORMALS, REST_NORMALS)];
    let gone = Vec::from_iter(companions.into_iter().filter(|(name, _)| is_gone(name)));
    for companion in gone.into_iter().filter_map(|(_, name)| scene.find(0, name)) {
        is_dropped[companion] = true;
        scene.properties[companion].indices.into_iter().for_each(|indices| is_dropped[indices] = true);
    }
}

/// Whether [`write_base_mesh`] writes a property.
pub fn base_mesh_keeps(scene: &Scene, property: usize) -> bool {
    sources(scene, true).contains(&Some(property)) || scene.properties[property].name == REST_POSITIONS
}

/// The material libraries and textures that a clip's statements name, and that it does not hold.
pub fn external(source: &mut dyn Source) -> Result<External> {
    let sources = sources(source.scene(), false);
    let texts = Vec::from_iter([Extra::Statements, Extra::Materials].iter().filter_map(|&it| sources[it as usize]));
    let mut found = External::default();
    each_change(source, &texts, |frame, _| {
        let extras = sources.map(|property| frame.values[property?].clone());
        let mesh = Mesh { topology: Arc::new(Topology::points(0)), positions: Arc::default(), extras };
        found.assets.extend(mesh.external());
    })?;
    Ok(found)
}

/// An `o` statement for each name, before as many faces as come with it.
pub fn object_statements<'a>(objects: impl Iterator<Item = (&'a str, usize)>) -> Value {
    let (mut text, mut before) = (String::new(), 0);
    for (name, faces) in objects {
        // These would end the name, start a comment or continue the line.
        text += &format!(
            "{before} o {}\n",
            name.replace(|c: char| c.is_whitespace() || c.is_control() || "#\\".contains(c), "_")
        );
        before += faces;
    }
    Value::Text(text.as_bytes().into())
}

/// What a sample of the [`STATEMENTS`] holds besides names, as a report calls it.
pub fn statement_contents(statements: &[u8]) -> impl Iterator<Item = &'static str> {
    let keywords =
        statements.split(|&byte| byte == b'\n').filter_map(|line| line.split(u8::is_ascii_whitespace).nth(1));
    keywords.filter_map(|keyword| match keyword {
        b"l" => Some("lines"),
        b"curv" | b"surf" => Some("free-form curves and surfaces"),
        b"#MRGB" => Some("painted colours"),
        _ => None,
    })
}

/// One OBJ file. Its floats are [`Value::Doubles`], so that they keep the file's digits.
#[derive(Debug, PartialEq)]
pub struct Mesh {
    pub topology: Arc<Topology>,
    positions: Arc<[f64]>,
    extras: [Option<Value>; EXTRAS.len()],
}

impl Mesh {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_with(path, read::parse)
    }

    /// For a file that is not one of many, which would keep the threads busy by themselves.
    pub fn read_on_all_threads(path: &Path) -> Result<Self> {
        Self::read_with(path, pieces::parse)
    }

    fn read_with(path: &Path, parse: fn(&[u8]) -> Result<Self>) -> Result<Self> {
        let mut mesh = parse(&std::fs::read(path).at(path.display())?).at(path.display())?;
        let libraries = materials::gather(mesh.library_lists(), &path.with_file_name(""))?;
        mesh.extras[Extra::Materials as usize] = (!libraries.is_empty()).then(|| Value::Text(libraries.into()));
        Ok(mesh)
    }

    fn bytes(&self, extra: Extra) -> &[u8] {
        self.extras[extra as usize].as_ref().map_or(&[], Value::bytes)
    }

    /// What follows each `mtllib`.
    fn library_lists(&self) -> impl Iterator<Item = &str> {
        self.statements().filter_map(|(_, text)| Some(str::from_utf8(text.strip_prefix(b"mtllib")?).ok()?.trim()))
    }

    /// The material libraries that were read with it, from beside `path`.
    pub fn libraries(&self, path: &Path) -> Vec<PathBuf> {
        materials::paths(self.bytes(Extra::Materials), &path.with_file_name(""))
    }

    /// The files that it needs, and that are not kept.
    pub fn external(&self) -> Vec<String> {
        materials::external(self.library_lists(), self.bytes(Extra::Materials))
    }

    /// Adds the properties of a base mesh to a scene, and returns their values.
    pub fn into_base(self, scene: &mut Scene) -> Contents {
        let rest = scene.add_property(0, REST_POSITIONS, Kind::Float, 3);
        add_extras(scene, |extra| self.extras[extra].is_some());
        for property in &mut scene.properties[rest..] {
            property.timing = Timing::Constant;
            if property.kind == Kind::Normal {
                (property.name, property.kind) = (REST_NORMALS.into(), Kind::Float);
            }
        }
        narrowed([Value::Doubles(self.positions)].into_iter().chain(self.extras.into_iter().flatten()).map(Some))
    }

    /// The mesh in a frame, and how to print it. As a base mesh, it prefers the rest positions and normals.
    fn of_frame(
        scene: &Scene,
        frame: &Frame,
        unrounded: &Unrounded,
        precision: &Precision,
        is_base: bool,
    ) -> Result<(Self, Printers)> {
        let animated = positions_of(scene)?;
        let Vertices { topology, values } = required(frame, animated)?;
        let rest = scene.find(0, REST_POSITIONS).filter(|&rest| is_base && frame.floats(rest).is_some());
        let shown = rest.unwrap_or(animated);
        let positions = numbers(frame, unrounded, shown).unwrap_or_default();
        ensure!(positions.len() == values.len(), Corrupt, "the {REST_POSITIONS} do not match the {POSITIONS}");

        let sources = sources(scene, is_base);
        let value = |property: usize| match numbers(frame, unrounded, property) {
            Some(numbers) => Some(Value::Doubles(numbers)),
            None => frame.values[property].clone(),
        };
        let mut extras = sources.map(|property| value(property?));
        for array in [Extra::Uvs as usize, Extra::Normals as usize] {
            if sources[array].is_some_and(|property| scene.properties[property].scope == Scope::Vertex) {
                extras[array + 1] = Some(Value::Integers(bytemuck::cast_slice(topology.corners()).into()));
            }
        }
        let printer = |property: usize| precision.printer(&scene.properties[property]);
        let printers = Printers {
            positions: printer(shown),
            extras: sources.map(|property| property.map_or(Printer::SINGLE, printer)),
        };
        Ok((Self { topology: Arc::clone(topology), positions, extras }, printers))
    }

    fn write(&self, printers: &Printers, path: &Path, staging: &mut Staging) -> Result<()> {
        write::write(self, printers, staging.create(path)?).at(path.display())?;
        materials::write(self.bytes(Extra::Materials), &path.with_file_name(""), staging)
    }
}

/// A mesh's values as a scene has them, with the numbers that its floats are rounded from.
fn narrowed(values: impl Iterator<Item = Option<Value>>) -> Contents {
    let narrow = |value: Option<Value>| match value {
        Some(Value::Doubles(numbers)) => (Some(Value::Floats(narrow_all(&numbers))), Some(numbers)),
        other => (other, None),
    };
    let (values, unrounded) = values.map(narrow).unzip();
    Contents { values, unrounded, external: Vec::new() }
}

/// Writes the OBJ that goes with a cache: the base mesh that the clip was made with, or else this frame.
pub fn write_base_mesh(path: &Path, scene: &Scene, frame: &Frame, staging: &mut Staging) -> Result<()> {
    write_base_mesh_with(path, scene, frame, &[], &Precision::default(), staging)
}

/// As [`write_base_mesh`], with the numbers that the frame was rounded from, and a precision.
pub fn write_base_mesh_with(
    path: &Path,
    scene: &Scene,
    frame: &Frame,
    unrounded: &Unrounded,
    precision: &Precision,
    staging: &mut Staging,
) -> Result<()> {
    let (mesh, printers) = Mesh::of_frame(scene, frame, unrounded, precision, true)?;
    mesh.write(&printers, path, staging)
}

/// Opens numbered files as one animation.
pub fn open(frames: Listing, name: &str) -> Input {
    // Exporters write a library for each frame or one for all, so few frames need be read to find them.
    let own = frames.files.iter().map(|path| path.with_extension("mtl"));
    let mut libraries = BTreeSet::from_iter(own.filter(|path| path.is_file()));
    let look = |path: &Path| {
        let mut mesh = Mesh::read(path).ok()?;
        Some((mesh.libraries(path), mesh.extras[Extra::Colours as usize].take()))
    };
    let mut few = Vec::new();
    for (named, colours) in sequence::read_few(&frames, look) {
        libraries.extend(named);
        few.extend(colours);
    }
    libraries.extend(materials::find_more(&frames.files, &libraries));
    let (mut scene, colours_move) = (Scene::single_mesh(name), few.windows(2).any(|pair| !pair[0].is_same(&pair[1])));
    let colours = scene.properties.len() + Extra::Colours as usize;
    add_extras(&mut scene, |_| true);
    scene.properties[colours].kind = if colours_move { Kind::Vertex } else { Kind::Float };
    let is_float = |kind: Kind| kind.is_lossy() || kind == Kind::Float;
    let rounds = scene.properties.iter().map(|property| is_float(property.kind)).collect();
    let over_vertices = Vec::from_iter([0].into_iter().chain(colours_move.then_some(colours)));
    let mut input = sequence::open(frames, scene, rounds, move |path| {
        let mesh = Mesh::read(path)?;
        let external = mesh.external();
        let mut contents = narrowed([Some(Value::Doubles(mesh.positions))].into_iter().chain(mesh.extras));
        for &property in &over_vertices {
            if let Some(Value::Floats(values)) = contents.values[property].take() {
                let topology = Arc::clone(&mesh.topology);
                contents.values[property] = Some(Value::Vertices(Vertices { topology, values }));
            }
        }
        Ok(Contents { external, ..contents })
    });
    input.files.extend(libraries);
    input
}

/// Writes frames as OBJ.
pub struct Obj {
    scene: Scene,
    precision: Precision,
    kept: Vec<usize>,
}

impl Obj {
    pub fn new(scene: &Scene, precision: &Precision) -> Result<Self> {
        Ok(Self {
            kept: sources(scene, false).into_iter().flatten().chain([positions_of(scene)?]).collect(),
            scene: scene.clone(),
            precision: precision.clone(),
        })
    }
}

impl Encoding for Obj {
    fn write(
        &mut self,
        frame: &Frame,
        unrounded: &Unrounded,
        path: &Path,
        staging: &mut Staging,
        external: &mut BTreeSet<String>,
    ) -> Result<f64> {
        let (mesh, printers) = Mesh::of_frame(&self.scene, frame, unrounded, &self.precision, false)?;
        external.extend(mesh.external());
        mesh.write(&printers, path, staging).map(|()| 0.0)
    }

    fn keeps(&self, property: usize) -> bool {
        self.kept.contains(&property)
    }
}
