//! Dispatches in a compute pass that the application owns, and submits when it likes.
//!
//! Without a queue nothing can be written into a buffer that exists. So a dispatch is bound once, with parameters
//! that never change, and what does change reaches it as a dynamic offset into a table of all small [`Numbers`].

use wgpu::{BindGroup, BufferUsages, ComputePass};

use super::buffer::{ALIGNMENT, Binding, create, write_mapped};
use super::pipelines::{Grid, Pipeline};
use super::{Buffer, Kernel, Parameters, Pipelines};
use crate::error::Result;

/// The most dispatches that one [`Dispatches`] keeps.
const KEPT: usize = 256;
/// The most [`Numbers`] that a kernel takes.
const MOST_NUMBERS: usize = 4;

/// A uniform buffer in which each multiple of [`ALIGNMENT`] holds its own index, as a `u32`.
pub struct Numbers(Buffer);

impl Numbers {
    /// Every number is below 2 to this power.
    pub const BITS: u32 = 9;

    pub fn new(device: &wgpu::Device) -> Result<Self> {
        let mut bytes = vec![0; ALIGNMENT << Self::BITS];
        for (number, slot) in (0u32..).zip(bytes.chunks_mut(ALIGNMENT)) {
            slot[..size_of::<u32>()].copy_from_slice(&number.to_le_bytes());
        }
        uniform(device, &bytes).map(Self)
    }
}

/// The first [`ALIGNMENT`] bytes of a new uniform buffer.
fn uniform(device: &wgpu::Device, bytes: &[u8]) -> Result<Buffer> {
    let raw = create(device, bytes.len(), BufferUsages::UNIFORM, true)?;
    write_mapped(&raw, &[bytes], 0)?;
    raw.unmap();
    Ok(Buffer::borrowed(&raw, ALIGNMENT))
}

/// One run of a kernel.
pub struct Call<'a, P> {
    pub kernel: &'a Kernel,
    pub params: P,
    /// For the uniform bindings that follow the parameters.
    pub numbers: &'a [u32],
    /// For the storage bindings after those, in their order.
    pub buffers: &'a [&'a Buffer],
    pub workgroups: usize,
}

/// Dispatches that were bound before. They keep their buffers alive, so this belongs with the shortest-lived of those.
#[derive(Default)]
pub struct Dispatches(Vec<Bound>);

/// A [`Call`], but for its numbers.
struct Bound {
    kernel: &'static str,
    params: Vec<u8>,
    buffers: Vec<Binding>,
    workgroups: usize,
    pipeline: Pipeline,
    grids: Vec<(Grid, BindGroup)>,
}

impl Dispatches {
    /// Records a call. One that differs from an earlier one only in its numbers makes no buffer and no bind group.
    pub fn record(
        &mut self,
        pipelines: &Pipelines,
        table: &Numbers,
        pass: &mut ComputePass,
        call: &Call<impl Parameters>,
    ) -> Result<()> {
        let place = match self.0.iter().position(|bound| bound.serves(call)) {
            Some(place) => place,
            None => {
                if self.0.len() == KEPT {
                    self.0.clear();
                }
                self.0.push(Bound::new(pipelines, table, call)?);
                self.0.len() - 1
            }
        };
        // The parameters come first, at the start of their own buffer.
        let mut offsets = [0; 1 + MOST_NUMBERS];
        for (offset, number) in offsets[1..].iter_mut().zip(call.numbers) {
            *offset = number * ALIGNMENT as u32;
        }
        let Bound { pipeline, grids, .. } = &self.0[place];
        for (grid, group) in grids {
            pipeline.record(pass, group, &offsets[..=call.numbers.len()], *grid);
        }
        Ok(())
    }
}

impl Bound {
    fn new(pipelines: &Pipelines, table: &Numbers, call: &Call<impl Parameters>) -> Result<Self> {
        let device = &pipelines.device;
        let pipeline = pipelines.compile(call.kernel)?;
        let mut grids = Vec::new();
        for grid in Grid::cover(0..call.workgroups, device.limits().max_compute_workgroups_per_dimension as usize) {
            let uniform = uniform(device, &grid.uniform(call.kernel, call.params))?;
            let mut bindings = vec![uniform.binding()];
            bindings.extend(call.numbers.iter().map(|_| table.0.binding()));
            bindings.extend(call.buffers.iter().map(|buffer| buffer.binding()));
            grids.push((grid, pipeline.bind(device, &bindings)));
        }
        Ok(Self {
            kernel: call.kernel.name,
            params: bytemuck::bytes_of(&call.params).to_vec(),
            buffers: call.buffers.iter().map(|buffer| buffer.binding()).collect(),
            workgroups: call.workgroups,
            pipeline,
            grids,
        })
    }

    fn serves(&self, call: &Call<impl Parameters>) -> bool {
        self.kernel == call.kernel.name
            && self.params == bytemuck::bytes_of(&call.params)
            && self.workgroups == call.workgroups
            && self.buffers.iter().zip(call.buffers).all(|(own, buffer)| *own == buffer.binding())
    }
}
