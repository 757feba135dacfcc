//! Playback: any time of a clip, into the caller's buffers.

use std::collections::HashMap;
use std::io::{Read, Seek};
use std::sync::Arc;

use super::meshes::Meshes;
use super::moment::{self, Between, Heading, Moment};
use super::playhead::{self, Playhead};
use super::track::values_of;
use super::worker::Worker;
use super::{Decoder, lend};
use crate::error::{Context, Result, bail, ensure};
use crate::format::address::Address;
use crate::format::track::Faces;
use crate::math::dot;
use crate::scene::instancer::{Blend, Poses};
use crate::scene::{IDS, Kind, Mesh, Property, Scene, Scope, VISIBLE, Value, interpolate, weights};

/// What playback keeps, for each property or for each object.
pub struct Playback {
    is_looping: bool,
    /// The time asked for last, and where it lies. A player asks for one time for every object.
    latest: Option<(f64, Moment)>,
    heads: Vec<Playhead>,
    meshes: Vec<Meshes>,
    ids: Vec<Option<usize>>,
    /// For each object, all its properties.
    owned: Vec<Vec<usize>>,
    pub visible: Vec<Option<usize>>,
    /// Each point instancer's instances, with the time that they were last worked out for.
    pub poses: HashMap<usize, (Option<f64>, Poses)>,
}

impl Playback {
    pub fn new(scene: &Scene) -> Self {
        let mut owned = vec![Vec::new(); scene.objects.len()];
        for (index, property) in scene.properties.iter().enumerate() {
            owned[property.object].push(index);
        }
        Self {
            is_looping: false,
            latest: None,
            owned,
            heads: scene.properties.iter().map(|_| Playhead::default()).collect(),
            meshes: Meshes::of(scene),
            ids: scene.named(IDS),
            visible: scene.named(VISIBLE),
            poses: HashMap::new(),
        }
    }
}

/// Two samples of anything but vertices.
pub struct Mixed {
    pub from: Value,
    pub to: Value,
    pub at: Between,
    /// `None` if the first shows alone.
    weights: Option<[f64; 2]>,
}

impl Mixed {
    pub fn into_blend(self) -> Blend {
        let share = if self.weights.is_some() { self.at.share } else { 0.0 };
        Blend { from: self.from, to: self.to, share }
    }

    pub fn number(&self, place: usize) -> Option<f64> {
        let own = self.from.number(place)?;
        self.weights.map_or(Some(own), |weights| Some(dot(weights, [own, self.to.number(place)?])))
    }
}

fn check_room(mesh: &Mesh, time: f64, room: usize) -> Result<()> {
    let count = mesh.vertices();
    ensure!(count <= room, BadArgument, "frame {time} has {count} vertices, and the buffer room for {room}");
    Ok(())
}

impl<R: Read + Seek + Send + 'static> Decoder<R> {
    /// Starts a thread that reads each next segment while the one before it plays, in either direction.
    ///
    /// The thread ends with the decoder, whose drop waits for the segment in work.
    pub fn prepare_ahead(&mut self) -> Result<()> {
        if self.worker.is_none() {
            self.worker = Some(Worker::start(Arc::clone(&self.chunks) as _)?);
        }
        Ok(())
    }
}

/// A *time* is a frame number of the source, as in [`times`](crate::scene::Source::times), or lies between two.
impl<R: Read + Seek> Decoder<R> {
    /// Makes times beyond the clip repeat it, where they would else show its first or last frame.
    pub fn set_looping(&mut self, is_looping: bool) {
        self.playback.is_looping = is_looping;
        self.playback.latest = None;
        self.playback.poses.values_mut().for_each(|(time, _)| *time = None);
    }

    /// The time after which a loop repeats. It includes one step in which the last frame turns into the first.
    pub fn period(&self) -> f64 {
        moment::period(&self.index.times)
    }

    /// The property that holds an object's vertices.
    pub fn positions(&self, object: usize) -> Option<usize> {
        self.positions.get(object).copied().flatten()
    }

    /// Writes a property's `f32` values at a time to the start of `out`, and gives their number: 0 where it is absent.
    ///
    /// A time within [`FRAME_SLACK`](crate::scene::FRAME_SLACK) of a frame gives that frame's bits. Between two frames
    /// values move in a straight line, unless the faces or the ids change there.
    ///
    /// It allocates only to read a new segment, except for stored normals. Fails if `out` is too short.
    pub fn fill(&mut self, property: usize, time: f64, out: &mut [f32]) -> Result<usize> {
        let length = self.fill_some(property, time, out)?;
        ensure!(length <= out.len(), BadArgument, "frame {time} has {length} values, and the buffer {}", out.len());
        Ok(length)
    }

    /// Any property's value at a time, as [`fill`](Self::fill) would give it; `None` where it is absent.
    ///
    /// It is new memory unless it is a sample's own, and frames are made many at a time on all threads.
    pub fn value(&mut self, property: usize, time: f64) -> Result<Option<Value>> {
        ensure!(property < self.index.scene.properties.len(), BadArgument, "there is no property {property}");
        let Some(Mixed { from, to, at, .. }) = self.mixed(property, time, false).at(format_args!("frame {time}"))?
        else {
            return Ok(None);
        };
        let mut value = if at.share > 0.0 { interpolate(&from, &to, at.share) } else { from };
        let declared = &self.index.scene.properties[property];
        if let Value::Vertices(vertices) = &mut value
            && declared.alias.as_ref().is_some_and(|alias| alias.faces.is_some())
            && let Some(mesh) = self.mesh(declared.object, time)?
        {
            vertices.topology = Arc::clone(&mesh.topology);
        }
        Ok(Some(value))
    }

    /// An object's mesh at a time; `None` where it has no vertices.
    ///
    /// It stays the same [`Arc`] until the faces or the UVs change, and a call then costs next to nothing.
    pub fn mesh(&mut self, object: usize, time: f64) -> Result<Option<Arc<Mesh>>> {
        ensure!(object < self.positions.len(), BadArgument, "there is no object {object}");
        let (Some(positions), frame) = (self.positions(object), self.moment(time)?.frame) else { return Ok(None) };
        self.playback.meshes[object].get(&mut lend!(self), positions, frame).at(format_args!("frame {time}"))
    }

    /// Writes the positions of a [`mesh`](Self::mesh)'s vertices, and if asked their normals, and gives that mesh.
    ///
    /// Both are in the object's own space, with 3 values for each vertex. Fails if a buffer is too short.
    pub fn fill_mesh(
        &mut self,
        object: usize,
        time: f64,
        positions: &mut [f32],
        normals: Option<&mut [f32]>,
    ) -> Result<Option<Arc<Mesh>>> {
        let Some((mesh, property)) = self.mesh(object, time)?.zip(self.positions(object)) else { return Ok(None) };
        check_room(&mesh, time, normals.as_ref().map_or(usize::MAX, |it| it.len()).min(positions.len()) / 3)?;
        self.fill(property, time, positions)?;
        mesh.spread(positions, 3);
        if let Some(normals) = normals {
            mesh.normals(positions, normals);
        }
        Ok(Some(mesh))
    }

    /// Writes an attribute, given by its name and its channels, for each of a [`mesh`](Self::mesh)'s vertices.
    ///
    /// Gives whether the object has such `f32` values, one set to a vertex, at that time. Fails if `out` is too short.
    pub fn fill_attribute(
        &mut self,
        object: usize,
        attribute: (&str, usize),
        time: f64,
        out: &mut [f32],
    ) -> Result<bool> {
        let ((name, channels), properties) = (attribute, &self.index.scene.properties);
        let is_per_vertex =
            |it: &Property| it.kind == Kind::Vertex || (it.scope == Scope::Vertex && it.indices.is_none());
        let mut own = self.playback.owned.get(object).into_iter().flatten().copied();
        let property = own.find(|&it| properties[it].name == name);
        let property = property.filter(|&it| properties[it].channels == channels && is_per_vertex(&properties[it]));
        let Some((mesh, property)) = self.mesh(object, time)?.zip(property) else { return Ok(false) };
        check_room(&mesh, time, out.len() / channels)?;
        let fits = self.fill_some(property, time, out)? == channels * mesh.topology.vertices();
        if fits {
            mesh.spread(out, channels);
        }
        Ok(fits)
    }

    /// For each of an object's own vertices, the region or rigid body that codes it at a time.
    pub fn regions(&mut self, object: usize, time: f64) -> Result<Vec<u32>> {
        let frame = self.moment(time)?.frame;
        let sample = self.positions(object).and_then(|it| moment::original_sample(&self.index, it, frame));
        let Some((property, sample)) = sample else { return Ok(Vec::new()) };
        let address @ Address { segments, near, .. } = Address::of(&self.index, property, sample)?;
        if let Faces::Points(count) = address.faces() {
            return Ok(vec![0; count]);
        }
        let labels = self.caches[address.property].segments.resident(&*self.chunks, segments, near.segment)?.labels();
        let Some(vertices) = lend!(self).slice(property, address)? else { return Ok(labels) };
        Ok(labels[values_of(vertices, 1, labels.len())?].into())
    }

    fn moment(&mut self, time: f64) -> Result<Moment> {
        if let Some((_, moment)) = self.playback.latest.filter(|&(latest, _)| latest == time) {
            return Ok(moment);
        }
        let moment = Moment::new(&self.index.times, time, self.playback.is_looping)?;
        self.playback.latest = Some((time, moment));
        Ok(moment)
    }

    /// Moves a property's playhead, and gives its samples there. Those of an alias are its original's.
    pub(super) fn seek(&mut self, property: usize, time: f64) -> Result<Option<(Between, Heading)>> {
        let Some(moment) = self.moment(time)?.of_samples(&self.index, property) else { return Ok(None) };
        let scene = &self.index.scene;
        let original = scene.original(property);
        let ids = self.playback.ids[scene.properties[original].object];
        let Some(at) = moment.samples(&self.index, original, ids)? else { return Ok(None) };
        let step = self.period() / self.index.times.len() as f64;
        Ok(Some((at, self.playback.heads[property].head_for(time, step, self.playback.is_looping))))
    }

    fn prepare(&mut self, property: usize, at: Between, heading: Heading) -> Result<()> {
        let Some(worker) = &self.worker else { return Ok(()) };
        playhead::prepare(&mut lend!(self), worker, property, at, heading)
    }

    /// As [`fill`](Self::fill), but a buffer that is too short just stays as it was.
    fn fill_some(&mut self, property: usize, time: f64, out: &mut [f32]) -> Result<usize> {
        let length = match self.index.scene.properties.get(property).map(|property| property.kind) {
            Some(Kind::Vertex) => self.fill_vertices(property, time, out),
            Some(Kind::Normal | Kind::Float) => self.fill_floats(property, time, out),
            _ => bail!(BadArgument, "there is no property {property} of f32 values"),
        };
        length.at(format_args!("frame {time}"))
    }

    fn fill_vertices(&mut self, property: usize, time: f64, out: &mut [f32]) -> Result<usize> {
        let Some((at, heading)) = self.seek(property, time)? else { return Ok(0) };
        let property = self.index.scene.original(property);
        let length = playhead::fill(&mut lend!(self), &mut self.playback.heads, property, at, out)?;
        self.prepare(property, at, heading).map(|()| length)
    }

    fn fill_floats(&mut self, property: usize, time: f64, out: &mut [f32]) -> Result<usize> {
        let Some(mixed) = self.mixed(property, time, false)? else { return Ok(0) };
        let own = mixed.from.floats().map_or(&[][..], |floats| floats);
        match (out.get_mut(..own.len()), mixed.weights) {
            (None, _) => {}
            (Some(out), None) => out.copy_from_slice(own),
            (Some(out), Some(_)) => (0..).zip(out).for_each(|(at, out)| *out = mixed.number(at).unwrap_or(0.0) as f32),
        }
        Ok(own.len())
    }

    pub(super) fn mixed(&mut self, property: usize, time: f64, is_quaternion: bool) -> Result<Option<Mixed>> {
        let Some((at, heading)) = self.seek(property, time)? else { return Ok(None) };
        let property = self.index.scene.original(property);
        let (from, to) = (lend!(self).get(property, at.from)?, lend!(self).get(property, at.to)?);
        self.prepare(property, at, heading)?;
        let weights = weights(&from, &to, at.share, is_quaternion);
        Ok(Some(Mixed { from, to, at, weights }))
    }
}
