//! Wavefront OBJ, as a sequence of frames or as the base mesh of a cache. Vertices keep their order, used or not.

mod read;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Input, Staging, positions_of, required};
use crate::error::{Context, Result, bail, ensure};
use crate::scene::{Frame, Kind, POSITIONS, Scene, Sink, Source, Topology, Value};

/// The property that holds a base mesh's own positions.
pub const REST_POSITIONS: &str = "rest positions";
/// A base mesh's normals suit its own positions only, so they do not go by the name of animated ones.
const REST_NORMALS: &str = "rest normals";

/// What an OBJ holds besides positions and faces. All of it is kept exactly.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extra {
    Colours,
    /// A `v` line's last number, if it has four or seven.
    Weights,
    Uvs,
    /// A `vt` line's third number.
    UvDepths,
    /// For each corner its UV, or -1.
    UvIndices,
    Normals,
    /// For each corner its normal, or -1.
    NormalIndices,
    /// Every other line but comments, each after the number of faces before it: groups, materials and so on.
    Statements,
}

/// Each [`Extra`] in order, with its property's name, kind and channels.
const EXTRAS: [(Extra, &str, Kind, usize); 8] = [
    (Extra::Colours, "colours", Kind::Float, 3),
    (Extra::Weights, "weights", Kind::Float, 1),
    (Extra::Uvs, "uvs", Kind::Float, 2),
    (Extra::UvDepths, "uv depths", Kind::Float, 1),
    (Extra::UvIndices, "uv indices", Kind::Integer, 1),
    (Extra::Normals, "normals", Kind::Float, 3),
    (Extra::NormalIndices, "normal indices", Kind::Integer, 1),
    (Extra::Statements, "obj statements", Kind::Text, 1),
];

pub fn keeps(property: &str) -> bool {
    EXTRAS.iter().any(|extra| extra.1 == property)
}

pub fn base_mesh_keeps(property: &str) -> bool {
    keeps(property) || [REST_POSITIONS, REST_NORMALS].contains(&property)
}

/// One OBJ file.
#[derive(Debug, PartialEq)]
pub struct Mesh {
    pub topology: Arc<Topology>,
    positions: Arc<[f32]>,
    extras: [Option<Value>; EXTRAS.len()],
}

impl Mesh {
    pub fn read(path: &Path) -> Result<Self> {
        read::parse(&std::fs::read(path).at(path.display())?).at(path.display())
    }

    /// Adds the properties of a base mesh to a scene, and returns their values.
    pub fn into_base(self, scene: &mut Scene) -> Vec<Option<Value>> {
        scene.add_property(0, REST_POSITIONS, Kind::Float, 3);
        let mut values = vec![Some(Value::Floats(self.positions))];
        for ((extra, name, kind, channels), value) in
            EXTRAS.into_iter().zip(self.extras).filter(|(_, value)| value.is_some())
        {
            scene.add_property(0, if extra == Extra::Normals { REST_NORMALS } else { name }, kind, channels);
            values.push(value);
        }
        values
    }

    /// The mesh in a frame. As a base mesh, it prefers the rest positions and normals.
    fn of_frame(scene: &Scene, frame: &Frame, base: bool) -> Result<Self> {
        let property = positions_of(scene)?;
        let (vertices, object) = (required(frame, property)?, scene.properties[property].object);
        let value = |name: &str| frame.values[scene.find(object, name)?].clone();
        let rest = |name: &str| value(name).filter(|_| base);
        let positions = match rest(REST_POSITIONS) {
            Some(Value::Floats(rest)) => rest,
            _ => Arc::clone(&vertices.values),
        };
        ensure!(positions.len() == vertices.values.len(), Corrupt, "the {REST_POSITIONS} do not match the {POSITIONS}");
        let extras = EXTRAS
            .map(|(extra, name, ..)| rest(REST_NORMALS).filter(|_| extra == Extra::Normals).or_else(|| value(name)));
        Ok(Self { topology: Arc::clone(&vertices.topology), positions, extras })
    }

    fn write(&self, path: &Path, staging: &mut Staging) -> Result<()> {
        write::write(self, staging.create(path)?).at(path.display())
    }
}

/// Writes the OBJ that goes with a cache: the base mesh that the clip was made with, or else this frame.
pub fn write_base_mesh(path: &Path, scene: &Scene, frame: &Frame, staging: &mut Staging) -> Result<()> {
    Mesh::of_frame(scene, frame, true)?.write(path, staging)
}

struct Sequence {
    scene: Scene,
    times: Vec<f64>,
    files: Vec<PathBuf>,
    /// The latest frame's, so that frames share it while it lasts.
    topology: Arc<Topology>,
}

/// Opens numbered files as one animation.
pub fn open(frames: Vec<(i32, PathBuf)>, name: &str) -> Result<Input> {
    let mut scene = Scene::single_mesh(name);
    EXTRAS.iter().for_each(|&(_, name, kind, channels)| _ = scene.add_property(0, name, kind, channels));
    let (times, files): (Vec<f64>, Vec<PathBuf>) =
        frames.into_iter().map(|(number, path)| (f64::from(number), path)).unzip();
    let sequence = Sequence { scene, times, files: files.clone(), topology: Arc::new(Topology::points(0)) };
    Ok(Input { source: Box::new(sequence), files })
}

impl Source for Sequence {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        ensure!(index < self.files.len(), BadArgument, "there is no frame at index {index}");
        let mesh = Mesh::read(&self.files[index])?;
        if mesh.topology != self.topology {
            self.topology = mesh.topology;
        }
        let mut frame = Frame::single_mesh(self.times[index], &self.topology, mesh.positions);
        frame.values.extend(mesh.extras);
        Ok(frame)
    }

    fn notes(&self) -> Vec<String> {
        let gaps = self.times.windows(2).filter(|pair| pair[1] - pair[0] > 1.0);
        gaps.take(1)
            .map(|pair| format!("the numbers skip from {} to {}; each frame keeps its own", pair[0], pair[1]))
            .collect()
    }
}

/// Writes one file per frame.
pub struct Writer<'a> {
    scene: Scene,
    files: std::vec::IntoIter<PathBuf>,
    staging: &'a mut Staging,
}

impl<'a> Writer<'a> {
    pub fn new(scene: &Scene, files: Vec<PathBuf>, staging: &'a mut Staging) -> Result<Self> {
        files.iter().try_for_each(|path| staging.check(path))?;
        Ok(Self { scene: scene.clone(), files: files.into_iter(), staging })
    }
}

impl Sink for Writer<'_> {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        let Some(path) = self.files.next() else { bail!(BadArgument, "frame {} was not announced", frame.time) };
        Mesh::of_frame(&self.scene, frame, false)?.write(&path, self.staging)
    }
}
