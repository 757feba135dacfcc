//! Writing a mesh's vertices into the application's buffer.

use std::sync::Arc;

use wgpu::{BufferUsages, ComputePass};

use super::kernels::{EMIT, SHADE, Shaders, VertexLayout, workgroups};
use super::links;
use crate::error::{Result, ensure};
use crate::gpu::{Buffer, Call, Dispatches, Numbers, buffer_limit};
use crate::scene::Mesh;

const VECTOR_BYTES: u32 = size_of::<[f32; 3]>() as u32;
/// The buffers that an object stays bound to. Enough for an application that has one for each frame in flight.
const KEPT_BUFFERS: usize = 4;

/// Where a mesh's vertices go. Offsets are in bytes and multiples of 4. Other bytes of the buffer stay as they are.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// It needs the usage `STORAGE`. The player keeps a handle to each object's last four.
    pub buffer: &'a wgpu::Buffer,
    /// From one vertex to the next.
    pub stride: u32,
    /// Where the first vertex's position is, as 3 `f32`.
    pub position: u32,
    /// The same for its normal, if that is wanted.
    pub normal: Option<u32>,
}

impl Target<'_> {
    /// Checks that so many vertices fit, and gives the part of the buffer up to the last of them.
    pub(super) fn bind(&self, device: &wgpu::Device, vertices: usize) -> Result<Buffer> {
        let Self { buffer, stride, position, .. } = *self;
        let normal = self.normal.unwrap_or(position);
        ensure!(buffer.usage().contains(BufferUsages::STORAGE), BadArgument, "the buffer lacks the usage STORAGE");
        ensure!(
            stride >= VECTOR_BYTES && (stride | position | normal).is_multiple_of(4),
            BadArgument,
            "the stride must be at least {VECTOR_BYTES}, and it and the offsets multiples of 4"
        );
        let apart = position.abs_diff(normal);
        let span = vertices.saturating_sub(1) as u64 * u64::from(stride) + u64::from(VECTOR_BYTES);
        let interleaves = (VECTOR_BYTES..=stride - VECTOR_BYTES).contains(&(apart % stride));
        ensure!(
            self.normal.is_none() || interleaves || u64::from(apart) >= span,
            BadArgument,
            "the normals overlap the positions"
        );
        let bytes = u64::from(position.max(normal)) + span;
        let room = buffer.size();
        ensure!(bytes <= room, BadArgument, "{vertices} vertices need {bytes} bytes, and the buffer has {room}");
        let limit = buffer_limit(device);
        // A binding is whole `vec4`s.
        let fits = bytes.next_multiple_of(16) <= limit as u64;
        ensure!(fits, Device, "playback needs a buffer of {bytes} bytes; raise the device's limit of {limit}");
        Ok(Buffer::borrowed(buffer, bytes as usize))
    }
}

/// What the device holds of an object's mesh.
pub struct Emitter {
    pub mesh: Arc<Mesh>,
    links: Buffer,
    faces: Buffer,
    /// By the application's buffer, the latest first.
    bound: Vec<(wgpu::Buffer, Dispatches)>,
}

/// Two samples of positions, and how far a time is from the first to the second.
pub struct Positions<'a> {
    pub from: &'a Buffer,
    pub to: &'a Buffer,
    /// In parts of 2 to the power `MIX_BITS`.
    pub share: u32,
}

impl Emitter {
    pub fn new(device: &wgpu::Device, mesh: &Arc<Mesh>) -> Result<Self> {
        let (links, faces) = links::of(mesh);
        Ok(Self {
            mesh: Arc::clone(mesh),
            links: Buffer::filled(device, &links)?,
            faces: Buffer::filled(device, &faces)?,
            bound: Vec::new(),
        })
    }

    /// `out` is what [`Target::bind`] gave.
    pub fn record(
        &mut self,
        shaders: &Shaders,
        pass: &mut ComputePass,
        Positions { from, to, share }: Positions,
        target: Target,
        out: &Buffer,
    ) -> Result<()> {
        let count = self.mesh.vertices() as u32;
        let params = VertexLayout {
            count,
            stride: target.stride / 4,
            position: target.position / 4,
            normal: target.normal.unwrap_or(target.position) / 4,
            winding: if self.mesh.is_clockwise { -1.0 } else { 1.0 },
        };
        let bound = dispatches_of(&mut self.bound, target.buffer);
        let workgroups = workgroups(count);
        let numbers = &[0, 1, 2, 3].map(|digit| (share >> (digit * Numbers::BITS)) % (1 << Numbers::BITS));
        let buffers = &[out, &self.links, from, to];
        shaders.record(pass, bound, Call { kernel: &EMIT, params, numbers, buffers, workgroups })?;
        if target.normal.is_some() {
            let buffers = &[out, &self.links, &self.faces];
            shaders.record(pass, bound, Call { kernel: &SHADE, params, numbers: &[], buffers, workgroups })?;
        }
        Ok(())
    }
}

/// Makes a buffer the latest, in place of the oldest if it is new.
fn dispatches_of<'a>(bound: &'a mut Vec<(wgpu::Buffer, Dispatches)>, buffer: &wgpu::Buffer) -> &'a mut Dispatches {
    let entry = match bound.iter().position(|(known, _)| known == buffer) {
        Some(place) => bound.remove(place),
        None => (buffer.clone(), Dispatches::default()),
    };
    bound.truncate(KEPT_BUFFERS - 1);
    bound.insert(0, entry);
    &mut bound[0].1
}
