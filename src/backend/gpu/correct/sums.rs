//! Runs `sums.wgsl` over all axes of all blocks at once.

use bytemuck::{Pod, Zeroable};

use crate::backend::gpu::DEPTH;
use crate::coding::layout::Layout;
use crate::coding::model::{Model, STRIP, WEAK_BITS, WIDE_BITS};
use crate::coding::samples::Shape;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Groups, Kernel, constants, params, shaders};

/// Operations for one term of a sum in 64 bits, and in 32.
const WIDE_OPERATIONS: usize = 20;
const WEAK_OPERATIONS: usize = 2;

const _: () = assert!(STRIP == 4, "a strip is one vec4");

params! {
    struct Params {
        /// Of all blocks.
        axes: u32,
        /// The length of a row of coefficients, and of sums.
        stride: u32,
        dimensions: u32,
    }
}

pub static SUMS: Kernel = Kernel {
    name: "sums",
    params: Params::WGSL,
    constants: constants![DEPTH: u32, WIDE_BITS: u32, WEAK_BITS: u32],
    sources: shaders!["wide", "search", "correct/sums"],
};

/// One axis of one block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct AxisEntry {
    /// The workgroup after its last.
    end: u32,
    first_row: u32,
    rows: u32,
    /// Which of its block's axes it is, and how many those are.
    number: u32,
    axes: u32,
    /// Where the list of its components starts, which has so many wide ones and then so many weak ones.
    components: u32,
    wide: u32,
    weak: u32,
    /// Where its wide entries start. The weak ones follow them.
    entries: u32,
}

/// For each row, the sums of each frame and axis. In joint PCA the channels take the place of the axes.
pub fn sums(
    batch: &mut Batch,
    layout: &Layout,
    shape: Shape,
    models: &[&Model],
    coefficients: &Buffer,
    stride: usize,
) -> Result<Buffer> {
    let tile = batch.device.tuning.tile();
    let mut axes = Vec::new();
    let mut components: Vec<u32> = Vec::new();
    let mut entries: Vec<[i32; STRIP]> = Vec::new();
    let mut workgroups = 0;
    let mut operations = 0;
    for (block, model) in layout.blocks.iter().zip(models) {
        let values = shape.dimensions() / model.axes.len();
        let strips = values.div_ceil(STRIP);
        for (number, axis) in (0..).zip(&model.axes) {
            workgroups += block.rows.len().div_ceil(tile) * values.div_ceil(tile);
            axes.push(AxisEntry {
                end: workgroups as u32,
                first_row: block.rows.start as u32,
                rows: block.rows.len() as u32,
                number,
                axes: model.axes.len() as u32,
                components: components.len() as u32,
                wide: axis.wide.len() as u32,
                weak: axis.weak.len() as u32,
                entries: entries.len() as u32,
            });
            components.extend(axis.wide.iter().chain(&axis.weak).map(|&component| component as u32));
            entries.extend(&axis.wide_entries[..strips * axis.wide.len()]);
            entries.extend(&axis.weak_entries[..strips * axis.weak.len().div_ceil(2)]);
            let per_value = WIDE_OPERATIONS * axis.wide.len() + WEAK_OPERATIONS * axis.weak.len();
            operations += block.rows.len() * values * per_value;
        }
    }

    let count = layout.rows.len() * shape.dimensions();
    let sums = batch.device.buffer::<i32>(count)?;
    let params = Params { axes: axes.len() as u32, stride: stride as u32, dimensions: shape.dimensions() as u32 };
    let buffers = [&batch.table(&axes)?, &batch.table(&components)?, &batch.table(&entries)?, coefficients, &sums];
    batch.dispatch(&SUMS, params, &buffers, Groups::sharing(workgroups, operations))?;
    batch.count(&SUMS, operations as f64, (4 * (layout.rows.len() * stride + count)) as f64);
    Ok(sums)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        use AxisEntry as Axis;
        assert_layout!(SUMS, Axis: end first_row rows number axes components wide weak entries);
    }
}
