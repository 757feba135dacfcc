//! An archive as a [`Source`]. Only the tree and each property's latest sample are held in memory.

mod archive;
mod geometry;
mod instances;
mod mapping;
mod meaning;
pub(super) mod rate;
mod timeline;
mod transform;
mod visibility;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use self::archive::{Archive, Sample};
use self::geometry::Stamp;
use self::mapping::{Content, Mapping, Track};
use self::timeline::Timeline;
use super::bounds::Bounds;
use super::native::Globals;
use super::pod::unpack;
use crate::error::{Context, Result, ensure};
use crate::io::{Input, ReadOptions};
use crate::scene::{Frame, Kind, Scene, Scope, Source, Timing, Topology, Value, Vertices};

/// The bytes of samples that are worth a task.
const IN_A_TASK: u64 = 1 << 15;

pub fn open(path: &Path, options: &ReadOptions) -> Result<Input> {
    Ok(Input { source: Box::new(Reader::new(path, options.fps).at(path.display())?), files: vec![path.into()] })
}

struct Reader {
    path: PathBuf,
    archive: Archive,
    mapping: Mapping,
    timeline: Timeline,
    /// For each object, its positions.
    positions: Vec<Option<usize>>,
    /// The latest sample of each property and the latest topology of each node, which repeats share.
    samples: Vec<Latest<(Sample, Value)>>,
    topologies: Vec<Latest<(Stamp, Arc<Topology>)>>,
    /// What a sample takes in the file, on average.
    sample_bytes: u64,
}

/// Objects are read side by side, each on one thread.
type Latest<T> = Mutex<Option<T>>;

fn none_yet<T>(count: usize) -> Vec<Latest<T>> {
    (0..count).map(|_| Mutex::new(None)).collect()
}

fn lock<T>(latest: &Latest<T>) -> MutexGuard<'_, Option<T>> {
    latest.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Reader {
    fn new(path: &Path, fps: Option<f64>) -> Result<Self> {
        let archive = Archive::open(File::open(path)?)?;
        let mut mapping = Mapping::new(&archive)?;
        let timeline = Timeline::new(&archive, &mut mapping, fps)?;
        let (metadata, samplings) = (archive.nodes[0].label.metadata.clone(), archive.samplings.clone());
        let scene = &mut mapping.scene;
        scene.native = Globals { version: archive.version, metadata, fps: timeline.fps, samplings }.bytes();
        scene.fps = Some(timeline.fps);
        scene.validate()?;
        // This refuses an instance that contains itself.
        scene.places()?;
        let stored: usize = archive.nodes.iter().flat_map(|node| &node.fields).map(|field| field.stored.len()).sum();
        let mut reader = Self {
            path: path.into(),
            positions: scene.positions(),
            samples: none_yet(scene.properties.len()),
            topologies: none_yet(archive.nodes.len()),
            sample_bytes: archive.length() / stored.max(1) as u64,
            archive,
            mapping,
            timeline,
        };
        let missing = super::external(&mut reader)?.notes();
        reader.mapping.notes.extend(missing);
        Ok(reader)
    }

    fn value(&self, property: usize, frame: usize) -> Result<Option<Value>> {
        if self.mapping.scene.properties[property].timing == Timing::Constant {
            let known = lock(&self.samples[property]).as_ref().map(|(_, value)| value.clone());
            return known.map_or_else(|| self.sample(property, 0, 0), Ok).map(Some);
        }
        let keys = self.keys(property);
        // Most properties have a key in every frame.
        let index = if keys.get(frame) == Some(&frame) { Some(frame) } else { keys.binary_search(&frame).ok() };
        index.map(|index| self.sample(property, index, frame)).transpose()
    }

    /// The sample of this index, which lies in this frame.
    fn sample(&self, property: usize, index: usize, frame: usize) -> Result<Value> {
        let Track { node, field, content } = self.mapping.tracks[property];
        let field = &self.archive.nodes[node].fields[field];
        let (sample, kind) = (field.sample(index), self.mapping.scene.properties[property].kind);
        let latest = lock(&self.samples[property]).clone();
        let value = match (latest, content) {
            (Some((latest, value)), Content::Values | Content::Dimensions) if latest == sample => value,
            (_, Content::Values) => self.archive.value(field, sample)?,
            (_, Content::Dimensions) => Value::Longs(self.archive.dimensions(field, sample)?),
            (_, Content::Bounds) => self.bounds(property, &self.archive.bytes(field, sample)?, frame)?,
        };
        let value = match value.floats().filter(|_| kind == Kind::Vertex).cloned() {
            Some(values) => Value::Vertices(Vertices { topology: self.topology_of(property, &values, frame)?, values }),
            None => value,
        };
        *lock(&self.samples[property]) = Some((sample, value.clone()));
        Ok(value)
    }

    /// A box, or nothing if the writer can find it again from the points.
    fn bounds(&self, property: usize, bytes: &[u8], frame: usize) -> Result<Value> {
        let positions = self.positions[self.mapping.scene.properties[property].object];
        let positions = positions.map(|positions| self.value(positions, frame)).transpose()?.flatten();
        let tight = positions.as_ref().and_then(Value::floats).map(|positions| Bounds::of(positions));
        let is_tight = tight.is_some_and(|tight| tight.bytes() == bytes);
        Ok(Value::Doubles(if is_tight { Arc::default() } else { unpack(bytes, f64::from_le_bytes) }))
    }

    /// The object's topology if there is an element for each vertex, else one without faces.
    fn topology_of(&self, property: usize, values: &[f32], frame: usize) -> Result<Arc<Topology>> {
        let declared = &self.mapping.scene.properties[property];
        let elements = values.len() / declared.channels;
        if declared.scope == Scope::Vertex
            && declared.indices.is_none()
            && let Some(topology) = self.topology(self.mapping.tracks[property].node, frame)?
            && topology.vertices() == elements
        {
            return Ok(topology);
        }
        let is_alike = |topology: &Topology| topology.vertices() == elements && topology.sizes().is_empty();
        Ok(match &*lock(&self.samples[property]) {
            Some((_, Value::Vertices(latest))) if is_alike(&latest.topology) => Arc::clone(&latest.topology),
            _ => Arc::new(Topology::points(elements)),
        })
    }

    fn topology(&self, index: usize, frame: usize) -> Result<Option<Arc<Topology>>> {
        let Some(geometry) = self.mapping.geometries[index] else { return Ok(None) };
        let node = &self.archive.nodes[index];
        let mut latest = lock(&self.topologies[index]);
        let stamp = geometry.stamp(&self.archive, node, |field| field.sample(self.timeline.held(field, frame)))?;
        let topology = match latest.take() {
            Some((known, topology)) if known == stamp => topology,
            other => {
                let new = geometry.topology(&self.archive, node, stamp)?.unwrap_or(Topology::points(stamp.vertices));
                other.map(|(_, old)| old).filter(|old| **old == new).unwrap_or_else(|| Arc::new(new))
            }
        };
        *latest = Some((stamp, Arc::clone(&topology)));
        Ok(Some(topology))
    }
}

impl Source for Reader {
    fn scene(&self) -> &Scene {
        &self.mapping.scene
    }

    fn times(&self) -> &[f64] {
        &self.timeline.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.samples.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        ensure!(index < self.times().len(), BadArgument, "{}: there is no frame at index {index}", self.path.display());
        let time = self.times()[index];
        let sample = |&property: &usize| {
            self.value(property, index).or_else(|error| {
                let name = self.scene().describe(property);
                Err(error).at(format_args!("{}: frame {time}: {name}", self.path.display()))
            })
        };
        let node = |property: &usize| self.mapping.tracks[*property].node;
        let objects = Vec::from_iter(properties.chunk_by(|a, b| node(a) == node(b)));
        let in_a_task = (IN_A_TASK / self.sample_bytes.max(1)).max(1) as usize;
        // All results are kept, so that the error that is reported does not depend on the threads.
        let results = objects.into_par_iter().with_min_len(in_a_task).flat_map_iter(|own| own.iter().map(sample));
        results.collect::<Vec<_>>().into_iter().collect()
    }

    fn keys(&self, property: usize) -> &[usize] {
        let Track { node, field, .. } = self.mapping.tracks[property];
        let has_keys = self.scene().properties[property].timing == Timing::Keys;
        if has_keys { self.timeline.keys(&self.archive.nodes[node].fields[field]) } else { &[] }
    }

    fn held_bytes(&self) -> u64 {
        let listed =
            self.archive.nodes.iter().flat_map(|node| &node.fields).map(|field| size_of_val(&field.stored[..]));
        let latest = self.samples.iter().map(|it| lock(it).as_ref().map_or(0, |(_, value)| value.bytes().len()));
        listed.chain(latest).sum::<usize>() as u64
    }

    fn notes(&self) -> Vec<String> {
        self.mapping.notes.clone()
    }
}
