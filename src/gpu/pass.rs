//! Dispatches in a compute pass that the application owns, and submits when it likes.

use wgpu::{BufferUsages, ComputePass};

use super::buffer::{ALIGNMENT, create, write_mapped};
use super::pipelines::{BindGroups, Dispatch, Grid};
use super::{Buffer, Kernel, Parameters, Pipelines};
use crate::error::Result;

/// The dispatches whose parameters share a uniform buffer.
const SHARING: usize = 16;

/// Records into a borrowed pass. Drop it before the pass is submitted.
///
/// Nothing says when that work has run, so its uniform buffers are never reused.
pub struct PassRecorder<'a, 'pass> {
    pipelines: &'a Pipelines,
    pass: &'a mut ComputePass<'pass>,
    bind_groups: BindGroups,
    /// All are mapped, and the last has room.
    uniforms: Vec<wgpu::Buffer>,
    dispatches: usize,
}

impl<'a, 'pass> PassRecorder<'a, 'pass> {
    pub fn new(pipelines: &'a Pipelines, pass: &'a mut ComputePass<'pass>) -> Self {
        Self { pipelines, pass, bind_groups: BindGroups::default(), uniforms: Vec::new(), dispatches: 0 }
    }

    /// Runs so many workgroups of a kernel. The buffers are in the order of their bindings.
    pub fn dispatch(
        &mut self,
        kernel: &Kernel,
        params: impl Parameters,
        buffers: &[&Buffer],
        workgroups: usize,
    ) -> Result<()> {
        let device = &self.pipelines.device;
        let pipeline = &self.pipelines.compile(kernel)?;
        for grid in Grid::cover(0..workgroups, device.limits().max_compute_workgroups_per_dimension as usize) {
            let uniform = &self.push(&grid.uniform(kernel, params))?;
            Dispatch { pipeline, uniform, buffers, grid }.record(device, &mut self.bind_groups, self.pass);
        }
        Ok(())
    }

    fn push(&mut self, uniform: &[u8]) -> Result<Buffer> {
        if self.dispatches == self.uniforms.len() * SHARING {
            self.uniforms.push(create(&self.pipelines.device, SHARING * ALIGNMENT, BufferUsages::UNIFORM, true)?);
        }
        let raw = &self.uniforms[self.dispatches / SHARING];
        let offset = self.dispatches % SHARING * ALIGNMENT;
        write_mapped(raw, &[uniform], offset)?;
        self.dispatches += 1;
        Ok(Buffer::borrowed(raw, SHARING * ALIGNMENT).slice::<u8>(offset..offset + ALIGNMENT))
    }
}

impl Drop for PassRecorder<'_, '_> {
    fn drop(&mut self) {
        self.uniforms.iter().for_each(wgpu::Buffer::unmap);
    }
}
