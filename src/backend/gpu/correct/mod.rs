//! Reconstructs every sample on the device as a decoder will, and corrects those beyond the bound.
//!
//! `find.wgsl` marks those samples. Once the host knows how much room each workgroup needs, `list.wgsl` writes their
//! corrections in order.

mod sums;
mod units;

use bytemuck::{Pod, Zeroable};

pub(super) use self::sums::SUMS;
use self::units::{FRAME_BITS, LARGE, NEXT_VERTEX, most_units};
use super::frames::Frames;
use super::{Gpu, rounds};
use crate::backend::cpu::correct::ERROR_LIMIT;
use crate::backend::{Bound, Corrected, cpu};
use crate::coding::corrections::Correction;
use crate::coding::layout::Layout;
use crate::coding::model::{Model, WIDE_BITS};
use crate::coding::regions::SHARE_BITS;
use crate::coding::samples::Shape;
use crate::error::{ErrorKind, Result, ensure};
use crate::gpu::{Batch, Buffer, Constant, Device, Groups, Kernel, constants, params, shaders};
use crate::math::lanes;
use crate::math::lanes::ROUND_LIMIT;
use crate::scene::MAX_CHANNELS;

/// The entries of a block's model before its mean: whether it is per-axis, and its directions.
const MODEL_HEAD: usize = 1 + MAX_CHANNELS;
/// Operations to compare one sample, to rotate one, and to choose and write one offset.
const COMPARE_OPERATIONS: usize = 50;
const ROTATE_OPERATIONS: usize = 240;
const OFFSET_OPERATIONS: usize = 100;

params! {
    struct Params {
        vertices: u32,
        frames: u32,
        channels: u32,
        first_frame: u32,
        scale: f32,
        /// 0 if the values are trajectories already.
        has_models: u32,
        radius: i32,
        quantum: u32,
        /// The first that a dispatch of `list.wgsl` takes.
        first_vertex: u32,
        taps: u32,
    }
}

const CONSTANTS: &[Constant] = constants![
    MODEL_HEAD: u32, WIDE_BITS: u32, SHARE_BITS: u32, ROUND_LIMIT: f32, ERROR_LIMIT: i32, FRAME_BITS: u32, LARGE: u32,
    NEXT_VERTEX: u32,
];

pub(super) static FIND: Kernel = Kernel {
    name: "find corrections",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["frames", "wide", "magnitude", "correct/decoded", "correct/offset", "correct/find"],
};

pub(super) static LIST: Kernel = Kernel {
    name: "list corrections",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["frames", "wide", "magnitude", "correct/decoded", "correct/offset", "correct/list"],
};

pub(super) static TAPS: Kernel = Kernel {
    name: "taps",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["wide", "correct/decoded", "correct/taps"],
};

/// In one frame, a row's value for a channel lies at `first + row * row_step + channel * channel_step`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FramePlace {
    pub first: u32,
    pub row_step: u32,
    pub channel_step: u32,
}

impl FramePlace {
    /// For rows that lie `stride` apart, each frame by frame.
    fn in_rows(shape: Shape, stride: usize) -> Vec<Self> {
        let place = |frame| Self { first: (frame * shape.channels) as u32, row_step: stride as u32, channel_step: 1 };
        (0..shape.frames).map(place).collect()
    }
}

/// A [`Mix`](crate::coding::layout::Mix) for the shaders.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Vertex {
    own: u32,
    guest: u32,
    /// Those of the two rows.
    blocks: [u16; 2],
    share: i32,
}

/// What `decoded.wgsl` reads.
pub struct Decoded {
    vertices: Buffer,
    places: Buffer,
    values: Buffer,
    models: Buffer,
    has_models: bool,
    /// The rows whose samples are rotated, and all rows.
    rotated_rows: usize,
    rows: usize,
}

impl Decoded {
    /// From each row's trajectory on the grid.
    pub fn given(batch: &mut Batch, layout: &Layout, trajectories: &Buffer, places: &[FramePlace]) -> Result<Self> {
        let block = |row: u32| layout.blocks.partition_point(|block| block.rows.end <= row as usize) as u16;
        let vertices = layout.mixes.iter().map(|mix| Vertex {
            own: mix.own,
            guest: mix.guest,
            blocks: [block(mix.own), block(mix.guest)],
            share: mix.share,
        });
        Ok(Self {
            vertices: batch.table(&Vec::from_iter(vertices))?,
            places: batch.table(places)?,
            values: trajectories.clone(),
            models: batch.table::<i32>(&[])?,
            has_models: false,
            rotated_rows: 0,
            rows: layout.rows.len(),
        })
    }

    /// From each block's model, and each row's coefficients.
    pub fn modelled(
        batch: &mut Batch,
        layout: &Layout,
        shape: Shape,
        models: &[&Model],
        coefficients: &Buffer,
        stride: usize,
    ) -> Result<Self> {
        ensure!(models.len() == layout.blocks.len(), BadArgument, "each block needs a model");
        let sums = sums::sums(batch, layout, shape, models, coefficients, stride)?;
        let given = Self::given(batch, layout, &sums, &FramePlace::in_rows(shape, shape.dimensions()))?;

        let mut table: Vec<[i32; MAX_CHANNELS]> = Vec::new();
        let mut rotated_rows = 0;
        for (block, model) in layout.blocks.iter().zip(models) {
            let is_per_axis = !model.rotation.is_empty();
            table.push([is_per_axis.into(); MAX_CHANNELS]);
            table.extend((0..MAX_CHANNELS).map(|axis| model.rotation.get(axis).copied().unwrap_or_default()));
            for mean in model.mean.chunks(shape.channels).take(shape.frames) {
                table.push(lanes(|channel| mean.get(channel).copied().unwrap_or(0)));
            }
            rotated_rows += usize::from(is_per_axis) * block.rows.len();
        }
        Ok(Self { models: batch.table(&table)?, has_models: true, rotated_rows, ..given })
    }

    fn buffers(&self) -> [&Buffer; 4] {
        [&self.vertices, &self.places, &self.values, &self.models]
    }
}

/// What the two passes over the samples share.
struct Search<'a> {
    frames: &'a Frames,
    decoded: &'a Decoded,
    params: Params,
    marks: Buffer,
}

/// It waits twice: for the room that the corrections need, and for the corrections.
pub fn correct(
    mut batch: Batch,
    frames: &Frames,
    decoded: &Decoded,
    bound: Bound,
    taps: &[[u32; 2]],
) -> Result<Corrected> {
    let device = batch.device;
    let shape = frames.shape;
    let lanes = device.tuning.lanes();
    let params = Params {
        vertices: shape.vertices as u32,
        frames: shape.frames as u32,
        channels: shape.channels as u32,
        first_frame: frames.first as u32,
        scale: bound.grid.scale(),
        has_models: decoded.has_models.into(),
        radius: bound.radius,
        quantum: bound.grid.quantum as u32,
        first_vertex: 0,
        taps: taps.len() as u32,
    };
    let marks = device.buffer::<u32>((1 + shape.frames.div_ceil(32)) * shape.vertices)?;
    let search = Search { frames, decoded, params, marks };
    let totals = search.find(&mut batch)?;

    let samples = device.buffer::<[i32; MAX_CHANNELS]>(taps.len())?;
    let table = batch.table(taps)?;
    let groups = Groups { count: taps.len().div_ceil(lanes), work: lanes * ROTATE_OPERATIONS };
    batch.dispatch(&TAPS, params, &[&decoded.buffers()[..], &[&table, &samples]].concat(), groups)?;
    batch.count(&TAPS, (COMPARE_OPERATIONS * taps.len()) as f64, ((40 + 4 * shape.channels) * taps.len()) as f64);

    let totals = batch.download::<u32>(&totals, shape.vertices.div_ceil(lanes))?;
    let samples = batch.download(&samples, taps.len())?;
    let downloads = batch.wait()?;
    let totals = downloads.get(totals)?;
    let taps = downloads.get(samples)?;
    drop(downloads);
    let is_possible = totals.iter().all(|&units| units as usize <= lanes * most_units(shape));
    ensure!(is_possible, Device, "the device has miscounted the corrections");

    let mut corrections = Vec::with_capacity(totals.iter().map(|&units| units as usize).sum());
    // Only very many large offsets need more than one round.
    for workgroups in rounds(totals.iter().map(|&units| 2 * units as usize), device.tuning.buffer_bytes / 4 * 4) {
        search.list(device, workgroups.start * lanes, &totals[workgroups], &mut corrections)?;
    }
    Ok(Corrected { corrections, taps })
}

impl Search<'_> {
    /// The buffers of either pass, which end with its own.
    fn buffers<'a>(&'a self, own: &[&'a Buffer]) -> Vec<&'a Buffer> {
        [&[&self.frames.buffer][..], &self.decoded.buffers(), &[&self.marks], own].concat()
    }

    /// Marks the samples, and gives the units of each workgroup.
    fn find(&self, batch: &mut Batch) -> Result<Buffer> {
        let shape = self.frames.shape;
        let count = shape.vertices.div_ceil(batch.device.tuning.lanes());
        let totals = batch.device.buffer::<u32>(count)?;
        let operations =
            shape.frames * (COMPARE_OPERATIONS * shape.vertices + ROTATE_OPERATIONS * self.decoded.rotated_rows);
        let groups = Groups::sharing(count, operations);
        batch.dispatch(&FIND, self.params, &self.buffers(&[&totals]), groups)?;
        let bytes = 4 * (shape.vertices + self.decoded.rows) * shape.dimensions() + self.marks.bytes();
        batch.count(&FIND, operations as f64, bytes as f64);
        Ok(totals)
    }

    /// Appends the corrections of some workgroups, which have so many units each.
    fn list(&self, device: &Device, first_vertex: usize, totals: &[u32], out: &mut Vec<Correction>) -> Result<()> {
        let shape = self.frames.shape;
        let lanes = device.tuning.lanes();
        let mut starts = vec![0];
        for units in totals {
            starts.push(starts[starts.len() - 1] + units);
        }
        let count = starts[totals.len()] as usize;
        if count == 0 {
            return Ok(());
        }

        let mut batch = device.batch();
        let units = batch.zeroed::<u16>(count)?;
        let table = batch.table(&starts)?;
        let params = Params { first_vertex: first_vertex as u32, ..self.params };
        let operations = (COMPARE_OPERATIONS + OFFSET_OPERATIONS) * count;
        let groups = Groups::sharing(totals.len(), operations);
        batch.dispatch(&LIST, params, &self.buffers(&[&table, &units]), groups)?;
        batch.count(&LIST, operations as f64, ((2 + 8 * shape.channels) * count + self.marks.bytes()) as f64);

        let units = batch.download::<u16>(&units, count)?;
        let read = batch.wait()?.with(units, |units| {
            (first_vertex..).step_by(lanes).zip(starts.windows(2)).try_for_each(|(first, ends)| {
                let vertices = first..shape.vertices.min(first + lanes);
                units::read(&units[ends[0] as usize..ends[1] as usize], vertices, shape, out)
            })
        })?;
        read.ok_or_else(|| ErrorKind::Device.because("the device's corrections are out of order or out of range"))
    }
}

impl Gpu {
    /// Corrects any coefficients, so that the kernels can be tested alone. Without models the rows are trajectories.
    #[doc(hidden)]
    pub fn correct(
        &self,
        frames: cpu::Frames,
        layout: &Layout,
        models: &[&Model],
        rows: &[i32],
        bound: Bound,
        taps: &[[u32; 2]],
    ) -> Result<Corrected> {
        let shape = frames.shape;
        let stride = rows.len() / layout.rows.len();
        let rows = self.device.upload(rows)?;
        let mut batch = self.device.batch();
        let decoded = if models.is_empty() {
            Decoded::given(&mut batch, layout, &rows, &FramePlace::in_rows(shape, stride))?
        } else {
            Decoded::modelled(&mut batch, layout, shape, models, &rows, stride)?
        };
        let buffer = self.device.upload_all(&Vec::from_iter(frames.values.iter().map(AsRef::as_ref)))?;
        correct(batch, &Frames { buffer, shape, first: 0, scale: 1.0 }, &decoded, bound, taps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(FIND, FramePlace: first row_step channel_step);
        assert_layout!(FIND, Vertex: own guest blocks share);
    }
}
