//! Playback on the application's own wgpu device. `examples/render.rs` shows it whole.
//!
//! The CPU reads a segment and uploads it once. From then on shaders make every frame, with the same position bits as
//! [`Decoder::fill_mesh`].

mod kernels;
mod links;
mod pages;
mod samples;

use std::io::{Read, Seek};
use std::sync::Arc;

pub use kernels::Shaders;
use kernels::{Kernel, Params};
use samples::{Frames, Recorder, Slot, Track};
use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass};

use super::chunks::Chunks;
use super::moment::{Between, Heading};
use super::{Decoder, lend, playhead};
use crate::error::{Context, Result, ensure};
use crate::scene::Mesh;

const VECTOR_BYTES: u32 = size_of::<[f32; 3]>() as u32;

/// Where a mesh's vertices go. Offsets are in bytes and multiples of 4. Other bytes of the buffer stay as they are.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// It needs the usage `STORAGE`.
    pub buffer: &'a Buffer,
    /// From one vertex to the next.
    pub stride: u32,
    /// Where the first vertex's position is, as 3 `f32`.
    pub position: u32,
    /// The same for its normal, if that is wanted.
    pub normal: Option<u32>,
}

impl Target<'_> {
    fn params(&self, device: &wgpu::Device, mesh: &Mesh) -> Result<Params> {
        let (&Self { buffer, stride, position, .. }, count) = (self, mesh.vertices() as u64);
        let normal = self.normal.unwrap_or(position);
        ensure!(buffer.usage().contains(BufferUsages::STORAGE), BadArgument, "the buffer lacks the usage STORAGE");
        let is_sound = stride >= VECTOR_BYTES && (stride | position | normal).is_multiple_of(4);
        ensure!(
            is_sound,
            BadArgument,
            "the stride must be at least {VECTOR_BYTES}, and it and the offsets multiples of 4"
        );
        let (apart, span) =
            (position.abs_diff(normal), count.saturating_sub(1) * u64::from(stride) + u64::from(VECTOR_BYTES));
        let interleaves = (VECTOR_BYTES..=stride - VECTOR_BYTES).contains(&(apart % stride));
        ensure!(
            self.normal.is_none() || interleaves || u64::from(apart) >= span,
            BadArgument,
            "the normals overlap the positions"
        );
        let (bytes, room) = (if count == 0 { 0 } else { u64::from(position.max(normal)) + span }, buffer.size());
        ensure!(bytes <= room, BadArgument, "{count} vertices need {bytes} bytes, and the buffer has {room}");
        kernels::check_size(device, bytes as usize)?;
        let ([stride, position, normal], count) = ([stride, position, normal].map(|bytes| bytes / 4), count as u32);
        let winding = if mesh.is_clockwise { -1.0 } else { 1.0 };
        Ok(Params { count, stride, position, normal, winding, ..Params::default() })
    }
}

/// Plays the meshes of one [`Decoder`] on a GPU.
pub struct Player<R> {
    /// For each property. Before the decoder, so that a drop cancels the uploads that have not begun.
    tracks: Vec<Track>,
    /// For each object, its latest mesh with the links and the faces of that.
    meshes: Vec<Option<(Arc<Mesh>, [Buffer; 2])>>,
    frames: Frames,
    shaders: Shaders,
    decoder: Decoder<R>,
}

impl<R: Read + Seek> Player<R> {
    /// If the decoder [prepares ahead](Decoder::prepare_ahead), its thread uploads the segments too.
    pub fn new(shaders: &Shaders, decoder: Decoder<R>) -> Self {
        Self {
            tracks: decoder.caches.iter().map(|_| Track::default()).collect(),
            meshes: vec![None; decoder.positions.len()],
            frames: Frames::default(),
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
    /// Calls may share an encoder, whatever their objects and times. Fails if the target is too small for the mesh,
    /// or if the device is lost, out of memory or too limited.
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
        let params = Params { share: at.parts(), ..target.params(&self.shaders.device, &mesh)? };
        let [links, faces] = self.links(object, &mesh)?;
        let mut recorder = Recorder {
            shaders: &self.shaders,
            pass,
            values: lend!(self.decoder),
            tracks: &mut self.tracks,
            frames: &mut self.frames,
        };
        let mut sewn = |sample, slot| recorder.sewn(property, sample, slot).at(format_args!("frame {time}"));
        let from = sewn(at.from, Slot::From)?;
        let to = if params.share == 0 { from.clone() } else { sewn(at.to, Slot::To)? };
        recorder.run(Kernel::Emit, params, &[target.buffer, &from, &to, &links])?;
        if target.normal.is_some() {
            recorder.run(Kernel::Shade, params, &[target.buffer, &links, &faces])?;
        }
        self.prepare(property, at, heading).map(|()| Some(mesh))
    }

    fn links(&mut self, object: usize, mesh: &Arc<Mesh>) -> Result<[Buffer; 2]> {
        if let Some((_, buffers)) = self.meshes[object].as_ref().filter(|(known, _)| Arc::ptr_eq(known, mesh)) {
            return Ok(buffers.clone());
        }
        let (device, (links, faces)) = (&self.shaders.device, links::of(mesh));
        let buffers = [kernels::upload(device, &links)?, kernels::upload(device, &faces)?];
        Ok(self.meshes[object].insert((Arc::clone(mesh), buffers)).1.clone())
    }

    fn prepare(&mut self, property: usize, at: Between, heading: Heading) -> Result<()> {
        let Decoder { index, caches, worker: Some(worker), .. } = &self.decoder else { return Ok(()) };
        playhead::look_ahead(index, property, at, heading, |address, numbers| {
            let loader = &caches[address.property].segments.loader;
            if loader.lean.is_some() {
                return;
            }
            self.tracks[address.property].shelf.prepare(numbers, worker, || {
                let device = self.shaders.device.clone();
                let loader = Arc::clone(loader);
                let entry = address.segments[numbers[1]].clone();
                move |chunks: &dyn Chunks| samples::upload(&device, &loader, chunks, &entry)
            });
        })
    }
}
