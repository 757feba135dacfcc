//! Runs `gather.wgsl`, then `project.wgsl`.
//!
//! For per-axis PCA, `gather` turns each sample to the axes and lays a trajectory out axis by axis. Each vector is then
//! multiplied with its own axis's part alone.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::DEPTH;
use super::frames::{Frames, with_frames};
use crate::backend::Projection;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Groups, Kernel, constants, params, shaders};
use crate::scene::MAX_CHANNELS;

/// The frames that one workgroup of `gather` takes.
const STRIP: usize = 8;

params! {
    struct GatherParams {
        vertices: u32,
        channels: u32,
        first_frame: u32,
        scale: f32,
        tasks: u32,
    }
}

params! {
    struct ProjectParams {
        tasks: u32,
    }
}

pub static GATHER: Kernel = Kernel {
    name: "gather",
    params: GatherParams::WGSL,
    constants: constants![STRIP: u32],
    sources: shaders!["frames", "search", "gather"],
};

pub static PROJECT: Kernel = Kernel {
    name: "project",
    params: ProjectParams::WGSL,
    constants: constants![DEPTH: u32],
    sources: shaders!["search", "product", "project"],
};

/// One block to project.
pub struct Projecting<'a> {
    pub projection: &'a Projection,
    /// Counted within the view.
    pub frames: Range<usize>,
    /// Where the projection's vertices start in the buffer of them.
    pub first_row: usize,
    /// The length of its rows of targets.
    pub stride: usize,
}

/// Some blocks, one after the other in each buffer.
pub struct Projected {
    /// Centred, scaled, and not padded.
    pub trajectories: Buffer,
    /// The entries of each vector of each axis, and the number of each vector's component.
    pub entries: Buffer,
    pub components: Buffer,
    /// The exact coefficients. A row's padding is not written.
    pub targets: Buffer,
    pub places: Vec<Place>,
}

/// Where one block starts in the buffers.
pub struct Place {
    pub first_value: usize,
    pub first_target: usize,
    pub stride: usize,
    pub axes: Vec<AxisPlace>,
}

#[derive(Clone, Copy, Default)]
pub struct AxisPlace {
    pub first_entry: usize,
    pub first_component: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Gathering {
    /// Each axis's direction.
    rotation: [[f32; MAX_CHANNELS]; MAX_CHANNELS],
    /// Where its workgroups end.
    end: u32,
    first_row: u32,
    rows: u32,
    first_frame: u32,
    frames: u32,
    first_mean: u32,
    first_value: u32,
    is_per_axis: u32,
}

/// One axis of one block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Product {
    /// Where its workgroups end.
    end: u32,
    rows: u32,
    /// Where the axis's part of the first trajectory starts, and the lengths of a trajectory and of that part.
    first_value: u32,
    dimensions: u32,
    terms: u32,
    first_entry: u32,
    vectors: u32,
    first_component: u32,
    first_target: u32,
    stride: u32,
}

/// Whether each of its axes has a direction.
pub fn is_per_axis(projection: &Projection) -> bool {
    projection.axes.iter().any(|axis| !axis.direction.is_empty())
}

/// Each trajectory's products with its block's vectors.
pub fn project(batch: &mut Batch, frames: &Frames, vertices: &Buffer, blocks: &[Projecting]) -> Result<Projected> {
    let device = batch.device;
    let mut places = Vec::with_capacity(blocks.len());
    let mut values = 0;
    let mut targets = 0;
    let mut next = AxisPlace::default();
    for &Projecting { projection, stride, .. } in blocks {
        let mut axes = Vec::new();
        for axis in &projection.axes {
            axes.push(next);
            next.first_entry += axis.vectors.len();
            next.first_component += axis.components.len();
        }
        places.push(Place { first_value: values, first_target: targets, stride, axes });
        values += projection.vertices.len() * projection.mean.len();
        targets += projection.vertices.len() * stride;
    }
    let axes = || blocks.iter().flat_map(|block| &block.projection.axes);
    let components: Vec<u32> = axes().flat_map(|axis| &axis.components).map(|&number| number as u32).collect();
    let projected = Projected {
        trajectories: device.buffer::<f32>(values)?,
        entries: device.upload_all(&Vec::from_iter(axes().map(|axis| axis.vectors.as_slice())))?,
        components: batch.table(&components)?,
        targets: device.buffer::<f32>(targets)?,
        places,
    };
    projected.gather(batch, frames, vertices, blocks)?;
    projected.multiply(batch, blocks)?;
    Ok(projected)
}

fn rotation(projection: &Projection) -> [[f32; MAX_CHANNELS]; MAX_CHANNELS] {
    let mut rotation = std::array::from_fn(|axis| std::array::from_fn(|channel| f32::from(axis == channel)));
    for (direction, axis) in rotation.iter_mut().zip(&projection.axes) {
        let direction: &mut [f32; MAX_CHANNELS] = direction;
        direction[..axis.direction.len()].copy_from_slice(&axis.direction);
    }
    rotation
}

impl Projected {
    fn gather(&self, batch: &mut Batch, frames: &Frames, vertices: &Buffer, blocks: &[Projecting]) -> Result<()> {
        let tile = batch.device.tuning.tile();
        let mut table = Vec::with_capacity(blocks.len());
        let mut means = Vec::new();
        let mut end = 0;
        for (block, place) in blocks.iter().zip(&self.places) {
            let rows = block.projection.vertices.len();
            end += rows.div_ceil(tile) * block.frames.len().div_ceil(STRIP);
            table.push(Gathering {
                rotation: rotation(block.projection),
                end: end as u32,
                first_row: block.first_row as u32,
                rows: rows as u32,
                first_frame: block.frames.start as u32,
                frames: block.frames.len() as u32,
                first_mean: means.len() as u32,
                first_value: place.first_value as u32,
                is_per_axis: is_per_axis(block.projection).into(),
            });
            means.extend_from_slice(&block.projection.mean);
        }
        let params = with_frames!(frames, GatherParams { tasks: table.len() as u32 });
        let buffers = [&frames.buffer, &batch.table(&table)?, vertices, &batch.table(&means)?, &self.trajectories];
        batch.dispatch(&GATHER, params, &buffers, Groups { count: end, work: 256 * tile * STRIP })?;
        // Each value is scaled, centred and turned.
        let values = self.trajectories.bytes() / size_of::<f32>();
        batch.count(&GATHER, (values * (2 + 2 * frames.shape.channels)) as f64, 2.0 * self.trajectories.bytes() as f64);
        Ok(())
    }

    fn multiply(&self, batch: &mut Batch, blocks: &[Projecting]) -> Result<()> {
        let tile = batch.device.tuning.tile();
        let mut table = Vec::new();
        let mut end = 0;
        let mut operations = 0;
        for (Projecting { projection, .. }, place) in blocks.iter().zip(&self.places) {
            let rows = projection.vertices.len();
            for (number, (axis, own)) in projection.axes.iter().zip(&place.axes).enumerate() {
                let (terms, vectors) = axis.vectors.shape();
                end += rows.div_ceil(tile) * vectors.div_ceil(tile);
                operations += 2 * rows * terms * vectors;
                table.push(Product {
                    end: end as u32,
                    rows: rows as u32,
                    first_value: (place.first_value + if axis.direction.is_empty() { 0 } else { number * terms })
                        as u32,
                    dimensions: projection.mean.len() as u32,
                    terms: terms as u32,
                    first_entry: own.first_entry as u32,
                    vectors: vectors as u32,
                    first_component: own.first_component as u32,
                    first_target: place.first_target as u32,
                    stride: place.stride as u32,
                });
            }
        }
        let longest = table.iter().map(|product| product.terms as usize).max().unwrap_or(0);
        let params = ProjectParams { tasks: table.len() as u32 };
        let buffers = [&batch.table(&table)?, &self.trajectories, &self.entries, &self.components, &self.targets];
        batch.dispatch(&PROJECT, params, &buffers, Groups { count: end, work: 2 * tile * tile * longest })?;
        let bytes = self.trajectories.bytes() + self.entries.bytes() + self.targets.bytes();
        batch.count(&PROJECT, operations as f64, bytes as f64);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(GATHER, Gathering: rotation end first_row rows first_frame frames first_mean first_value
            is_per_axis);
        assert_layout!(PROJECT, Product: end rows first_value dimensions terms first_entry vectors first_component
            first_target stride);
    }
}
