//! Submeshes in the cloth mode as shaders/play/cloth.wgsl reads them. Each frame runs their closed loop on the device.
//!
//! A level waits for those before it, so it takes a dispatch, which all submeshes of a page share. The coarse levels
//! are too small for that: one workgroup goes through all of them.

use std::sync::Mutex;

use bytemuck::{Pod, Zeroable};
use wgpu::{ComputePass, Device};

use super::kernels::Shaders;
use crate::coding::cloth::cosines::{COSINE_BITS, Cosines};
use crate::coding::cloth::fit::ARMS;
use crate::coding::cloth::geometry::{AXIS_BITS, ROOT_SEED};
use crate::coding::cloth::packed::{BYTES, Packed};
use crate::coding::cloth::stencil::{HARMLESS_SHIFT, Stencil};
use crate::coding::cloth::{self, RUN_FRAMES};
use crate::coding::layout::{Layout, WEIGHT_BITS};
use crate::decode::chunks::lock;
use crate::decode::resident::{Content, Resident};
use crate::error::Result;
use crate::gpu::{Buffer, Call, Dispatches, Kernel, constants, params, shaders};
use crate::math::kriging::NEIGHBOURS;

/// The invocations of a workgroup.
const STEP_ROWS: usize = 128;
/// The most steps of a coarse level, and of all together.
const COARSE_LEVEL_STEPS: usize = 4;
const COARSE_STEPS: usize = 128;
/// A frame's record: the places of its run's starts and words, the words of an axis in bytes, and its cosines in pairs.
const FRAME_WORDS: usize = 3 + RUN_FRAMES / 2;

params! {
    struct Params {
        /// The place in `data` of where each workgroup's steps start, and then of where the last one's end.
        lists: u32,
    }
}

pub static CLOTH: Kernel = Kernel {
    name: "play_cloth",
    params: Params::WGSL,
    constants: constants![
        NEIGHBOURS: u32, ARMS: u32, WEIGHT_BITS: u32, AXIS_BITS: u32, COSINE_BITS: u32, ROOT_SEED: i32,
        HARMLESS_SHIFT: u32, RUN_FRAMES: u32, STEP_ROWS: u32, FRAME_WORDS: u32,
    ],
    sources: shaders!["play/common", "cloth/place", "play/cloth"],
};

/// Vertices have their numbers in the whole mesh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Row {
    pub vertex: u32,
    pub neighbours: [u32; NEIGHBOURS],
    /// The first is never read, so the row's step takes its place.
    pub weights: [u16; NEIGHBOURS],
    pub stencil: Stencil,
}

/// Up to [`STEP_ROWS`] rows of one level.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Step {
    /// Where its submesh's rows start, and the place in `data` of that submesh's records of frames.
    pub first_row: u32,
    pub frames: u32,
    /// Counted from `first_row`.
    pub start: u32,
    pub end: u32,
}

/// The most bytes that a submesh adds to any buffer of a page.
pub fn bytes(packed: &Packed) -> usize {
    let rows = packed.stencils.len();
    // No step is empty, and each takes at most two words in the lists.
    let words = packed.words() + packed.frames * FRAME_WORDS + 2 * rows;
    (rows * size_of::<Row>()).max(words * size_of::<i32>())
}

/// Some submeshes on the device.
pub struct Page {
    steps: Buffer,
    rows: Buffer,
    data: Buffer,
    /// For each dispatch in turn, its parameters and its workgroups.
    dispatches: Vec<(Params, usize)>,
    bound: Mutex<Dispatches>,
}

/// The submeshes that have kept their symbols. Only a page of one submesh has a buffer of more than `limit` bytes.
pub fn upload(device: &Device, resident: &Resident, limit: usize) -> Result<Vec<Page>> {
    let mut pages = Vec::new();
    let mut builder = Builder::default();
    for (number, submesh) in resident.submeshes.iter().enumerate() {
        let Content::Coded(layout, segment) = &submesh.content else { continue };
        let Some(packed) = &segment.cloth else { continue };
        if builder.bytes > 0 && builder.bytes + bytes(packed) > limit {
            pages.push(std::mem::take(&mut builder).upload(device)?);
        }
        builder.add(layout, packed, |vertex| resident.vertex(number, vertex as usize) as u32);
    }
    if builder.bytes > 0 {
        pages.push(builder.upload(device)?);
    }
    Ok(pages)
}

impl Page {
    /// Records the work that leaves a frame's positions in `out`, on the grid.
    pub fn record(&self, shaders: &Shaders, pass: &mut ComputePass, frame: u32, out: &Buffer) -> Result<()> {
        let buffers = &[&self.steps, &self.rows, &self.data, out];
        let mut bound = lock(&self.bound);
        for &(params, workgroups) in &self.dispatches {
            shaders.record(
                pass,
                &mut bound,
                Call { kernel: &CLOTH, params, numbers: &[frame], buffers, workgroups },
            )?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Builder {
    rows: Vec<Row>,
    data: Vec<i32>,
    /// For each dispatch, the steps of each of its workgroups.
    dispatches: Vec<Vec<Vec<Step>>>,
    /// The sum of its submeshes' [`bytes`].
    bytes: usize,
}

impl Builder {
    fn add(&mut self, layout: &Layout, packed: &Packed, in_mesh: impl Fn(u32) -> u32) {
        self.bytes += bytes(packed);
        let empty = Step { first_row: self.rows.len() as u32, frames: self.add_symbols(packed), start: 0, end: 0 };
        self.add_steps(layout, empty);
        let vertices = Vec::from_iter(layout.vertices.iter().copied().map(in_mesh));
        for ((row, &stencil), &vertex) in layout.rows.iter().zip(&*packed.stencils).zip(&vertices) {
            // Kriging keeps every weight but the first within 4, which is 2^14.
            let mut weights = row.weights.map(|weight| weight as u16);
            weights[0] = packed.cloth.row_step(row) as u16;
            let neighbours = row.neighbours.map(|other| vertices[other as usize]);
            self.rows.push(Row { vertex, neighbours, weights, stencil });
        }
    }

    /// Gives the place of the records of frames.
    fn add_symbols(&mut self, packed: &Packed) -> u32 {
        let mut records = Vec::with_capacity(packed.frames * FRAME_WORDS);
        self.data.reserve(packed.words() + records.capacity());
        for (run, own) in cloth::runs(packed.frames).zip(&packed.runs) {
            let starts = self.push(bytemuck::cast_slice(&own.starts));
            let words = self.push(&own.words);
            for frame in 0..run.len() {
                records.extend([starts as i32, words as i32, run.len().div_ceil(BYTES) as i32]);
                records.extend(Cosines::of(run.len()).pairs_of(frame));
            }
        }
        self.push(&records)
    }

    /// `empty` says where the submesh lies.
    fn add_steps(&mut self, layout: &Layout, empty: Step) {
        let steps_of = |level: &std::ops::Range<usize>| {
            let step =
                |start: usize| Step { start: start as u32, end: level.end.min(start + STEP_ROWS) as u32, ..empty };
            Vec::from_iter(level.clone().step_by(STEP_ROWS).map(step))
        };
        let mut levels = layout.blocks[0].levels.iter().map(steps_of).peekable();
        let mut coarse = Vec::new();
        while let Some(steps) = levels.next_if(|steps| steps.len() <= COARSE_LEVEL_STEPS && coarse.len() < COARSE_STEPS)
        {
            coarse.extend(steps);
        }
        let fine = levels.map(|steps| Vec::from_iter(steps.into_iter().map(|step| vec![step])));
        for (index, workgroups) in [vec![coarse]].into_iter().chain(fine).enumerate() {
            self.dispatches.resize_with(self.dispatches.len().max(index + 1), Vec::new);
            self.dispatches[index].extend(workgroups);
        }
    }

    /// Appends words, and gives their place.
    fn push(&mut self, words: &[i32]) -> u32 {
        self.data.extend_from_slice(words);
        (self.data.len() - words.len()) as u32
    }

    fn upload(mut self, device: &Device) -> Result<Page> {
        let mut steps = Vec::new();
        let mut dispatches = Vec::new();
        for workgroups in std::mem::take(&mut self.dispatches) {
            dispatches.push((Params { lists: self.push(&[steps.len() as i32]) }, workgroups.len()));
            for own in workgroups {
                steps.extend(own);
                self.push(&[steps.len() as i32]);
            }
        }
        Ok(Page {
            steps: Buffer::filled(device, &steps)?,
            rows: Buffer::filled(device, &self.rows)?,
            data: Buffer::filled(device, &self.data)?,
            dispatches,
            bound: Mutex::default(),
        })
    }
}
