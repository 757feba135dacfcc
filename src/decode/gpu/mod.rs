//! The player behind [`crate::gpu`]: segments are uploaded once, and kernels make every frame from them.

mod cloth;
mod cloud;
mod kernels;
mod links;
mod pages;
mod samples;
mod target;

use std::io::{Read, Seek};
use std::sync::Arc;

pub(crate) use kernels::KERNELS;
pub use kernels::Shaders;
use samples::{Frames, Recorder, Slot, Track};
pub use target::Target;
use target::{Emitter, Positions};
use wgpu::{CommandEncoder, ComputePass};

use super::chunks::Chunks;
use super::moment::{Between, Heading};
use super::{Decoder, lend, playhead};
use crate::error::{Context, Result};
use crate::scene::Mesh;

/// Plays the meshes of one [`Decoder`] on a GPU.
pub struct Player<R> {
    /// For each property. Before the decoder, so that a drop cancels the uploads that have not begun.
    tracks: Vec<Track>,
    /// For each object, its latest mesh.
    emitters: Vec<Option<Emitter>>,
    frames: Frames,
    shaders: Shaders,
    decoder: Decoder<R>,
}

impl<R: Read + Seek> Player<R> {
    /// If the decoder [prepares ahead](Decoder::prepare_ahead), its thread uploads the segments too.
    pub fn new(shaders: &Shaders, decoder: Decoder<R>) -> Self {
        Self {
            tracks: decoder.caches.iter().map(|_| Track::default()).collect(),
            emitters: decoder.positions.iter().map(|_| None).collect(),
            frames: Frames::new(shaders.device()),
            shaders: shaders.clone(),
            decoder,
        }
    }

    /// For the scene, the meshes and the placements, and to set looping.
    pub fn decoder(&mut self) -> &mut Decoder<R> {
        &mut self.decoder
    }

    /// Records a compute pass that does what [`Decoder::fill_mesh`] does, and gives the mesh; `None` if there is none.
    ///
    /// Calls may share an encoder, whatever their objects and times. It makes buffers and bind groups only for a new
    /// segment, mesh or target.
    ///
    /// Fails if the target is too small for the mesh, or if the device is too limited or cannot make a buffer.
    pub fn record(
        &mut self,
        encoder: &mut CommandEncoder,
        object: usize,
        time: f64,
        target: Target,
    ) -> Result<Option<Arc<Mesh>>> {
        self.record_in(&mut encoder.begin_compute_pass(&Default::default()), object, time, target)
    }

    /// The same in a pass that calls may share. It changes the pass's pipeline and its bind group 0.
    ///
    /// Use it for many objects: on Metal, wgpu gives the device up once about 2,000 passes wait for submission.
    pub fn record_in(
        &mut self,
        pass: &mut ComputePass,
        object: usize,
        time: f64,
        target: Target,
    ) -> Result<Option<Arc<Mesh>>> {
        let found = self.decoder.mesh(object, time)?.zip(self.decoder.positions(object));
        let Some((mesh, property)) = found else { return Ok(None) };
        let Some((at, heading)) = self.decoder.seek(property, time)? else { return Ok(None) };
        let property = self.decoder.index.scene.original(property);
        let out = target.bind(self.shaders.device(), mesh.vertices())?;
        let emitter = match &mut self.emitters[object] {
            Some(emitter) if Arc::ptr_eq(&emitter.mesh, &mesh) => emitter,
            stale => stale.insert(Emitter::new(self.shaders.device(), &mesh)?),
        };
        let mut recorder = Recorder {
            shaders: &self.shaders,
            pass,
            values: lend!(self.decoder),
            tracks: &mut self.tracks,
            frames: &mut self.frames,
        };
        let mut sewn = |sample, slot| recorder.sewn(property, sample, slot).at(format_args!("frame {time}"));
        let share = at.parts() as u32;
        let from = &sewn(at.from, Slot::From)?;
        let to = &if share == 0 { from.clone() } else { sewn(at.to, Slot::To)? };
        emitter.record(&self.shaders, pass, Positions { from, to, share }, target, &out)?;
        self.prepare(property, at, heading).map(|()| Some(mesh))
    }

    fn prepare(&mut self, property: usize, at: Between, heading: Heading) -> Result<()> {
        let Decoder { index, caches, worker: Some(worker), .. } = &self.decoder else { return Ok(()) };
        playhead::look_ahead(index, property, at, heading, |address, numbers| {
            let loader = &caches[address.property].segments.loader;
            if loader.lean.is_some() {
                return;
            }
            self.tracks[address.property].shelf.prepare(numbers, worker, || {
                let device = self.shaders.device().clone();
                let loader = Arc::clone(loader);
                let entry = address.segments[numbers[1]].clone();
                move |chunks: &dyn Chunks| samples::upload(&device, &loader, chunks, &entry)
            });
        })
    }
}
