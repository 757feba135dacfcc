//! A segment's symbols in little memory, for a device that runs the loop itself.

use std::sync::Arc;

use rayon::prelude::*;

use super::stencil::Stencil;
use super::{ClosedLoop, Cloth, RUN_FRAMES, Strip, runs};
use crate::coding::holds::Hold;
use crate::coding::layout::Layout;
use crate::coding::samples::{PART, Plane};
use crate::coding::symbols::{BlockBuffer, Coded};
use crate::error::Result;
use crate::math::lanes::LANES;
use crate::math::{Point, lanes, simd};

/// The symbols of a word, if each fits a byte. An axis is padded with zeros to a multiple of this.
pub const BYTES: usize = size_of::<i32>();

pub struct Packed {
    pub cloth: Cloth,
    pub frames: usize,
    /// One for each row.
    pub stencils: Arc<Vec<Stencil>>,
    pub runs: Vec<PackedRun>,
}

/// The symbols of one run of frames. A row's take a byte each if all of them fit one, and else a word each.
pub struct PackedRun {
    /// Where each row's words start, and where the last row's end.
    pub starts: Vec<u32>,
    pub words: Vec<i32>,
}

impl Packed {
    /// `stride` is that of the symbols' matrices, and `points` are those of the layout's pose.
    pub fn decode(
        coded: &Coded,
        stride: usize,
        cloth: Cloth,
        frames: usize,
        layout: &Layout,
        points: &[Point],
    ) -> Result<Self> {
        let mut buffer = BlockBuffer::default();
        let mut packed = Vec::new();
        for (index, run) in runs(frames).enumerate() {
            packed.push(pack(coded.decode_block(index, layout.rows.len(), &mut buffer)?, stride, run.len()));
        }
        Ok(Self { cloth, frames, stencils: cloth.stencils(layout, points), runs: packed })
    }

    /// The words of all runs, with their starts.
    pub fn words(&self) -> usize {
        self.runs.iter().map(|run| run.starts.len() + run.words.len()).sum()
    }

    /// Only the runs in which holds start are restored, and only up to the last row that has one.
    pub fn hold_starts(&self, layout: &Layout, points: &[Point], holds: &[Hold]) -> HoldStarts {
        let row = |hold: &Hold| layout.mixes[hold.vertex as usize].own as usize;
        // The rows of bodies follow those of the block.
        let own = holds.iter().filter(|hold| row(hold) < layout.rows.len());
        let mut starts = Vec::from_iter(own.map(|&hold| (hold, [0; 3])));
        let closed_loop = ClosedLoop::new(&self.cloth, layout, points);
        let mut paths = Vec::new();
        for (run, packed) in runs(self.frames).zip(&self.runs) {
            let own = Vec::from_iter(starts.iter_mut().filter(|(hold, _)| run.contains(&hold.first.into())));
            let Some(rows) = own.iter().map(|(hold, _)| row(hold) + 1).max() else { continue };
            let strips = Strip::count(run.len());
            paths.resize(rows * strips, Strip([[0; LANES]; 3]));
            closed_loop.restore(run.len(), &packed.unpack(rows, run.len()), 3 * run.len(), &mut paths);
            for (hold, position) in own {
                let frame = usize::from(hold.first) - run.start;
                *position = paths[row(hold) * strips + frame / LANES].0.map(|channel| channel[frame % LANES]);
            }
        }
        HoldStarts(starts)
    }
}

/// Some holds in the order of their vertices, each with its first sample on the grid, before any correction.
pub struct HoldStarts(Vec<(Hold, Point)>);

impl HoldStarts {
    /// Puts them into the planes of a part, which start at a vertex and a frame.
    pub fn fill(&self, [vertex, first]: [usize; 2], planes: &mut [Plane]) {
        let later = &self.0[self.0.partition_point(|(hold, _)| (hold.vertex as usize) < vertex)..];
        let frames = planes.as_chunks_mut::<3>().0;
        for (hold, position) in later.iter().take_while(|(hold, _)| (hold.vertex as usize) < vertex + PART) {
            if let Some(planes) = usize::from(hold.first).checked_sub(first).and_then(|frame| frames.get_mut(frame)) {
                planes.iter_mut().zip(position).for_each(|(plane, &value)| plane[hold.vertex as usize % PART] = value);
            }
        }
    }
}

simd! {
    fn pack(symbols: &[i32], stride: usize, frames: usize) -> PackedRun {
        let rows = symbols.len() / stride;
        let length = frames.next_multiple_of(BYTES);
        let mut run = PackedRun { starts: Vec::with_capacity(rows + 1), words: Vec::with_capacity(rows * length) };
        let mut axes = [[0; RUN_FRAMES]; 3];
        run.starts.push(0);
        for row in symbols.chunks_exact(stride) {
            axes.iter_mut().zip(row.chunks(frames)).for_each(|(axis, own)| axis[..frames].copy_from_slice(own));
            let sizes = axes.as_flattened().iter().fold(0, |sizes, symbol| sizes | (symbol ^ (symbol >> 31)));
            for axis in &axes {
                if sizes > i8::MAX.into() {
                    run.words.extend_from_slice(&axis[..length]);
                } else {
                    let words: [i32; RUN_FRAMES / BYTES] = bytemuck::cast::<[i8; RUN_FRAMES], _>(lanes(|k| axis[k] as i8));
                    run.words.extend_from_slice(&words[..length / BYTES]);
                }
            }
            run.starts.push(run.words.len() as u32);
        }
        run
    }
}

impl PackedRun {
    /// The symbols of the first so many rows, with no padding.
    fn unpack(&self, rows: usize, frames: usize) -> Vec<i32> {
        let length = frames.next_multiple_of(BYTES);
        let mut symbols = vec![0; rows * 3 * frames];
        symbols.par_chunks_mut(3 * frames).zip(self.starts.par_windows(2)).with_min_len(1024).for_each(
            |(row, ends)| {
                let words = &self.words[ends[0] as usize..ends[1] as usize];
                let bytes: &[i8] = bytemuck::cast_slice(words);
                for (axis, out) in row.chunks_mut(frames).enumerate() {
                    if words.len() == 3 * length {
                        out.copy_from_slice(&words[axis * length..][..frames]);
                    } else {
                        out.iter_mut().zip(&bytes[axis * length..]).for_each(|(out, &symbol)| *out = symbol.into());
                    }
                }
            },
        );
        symbols
    }
}
