//! A segment's symbols on the device, with what they decode to.

use std::sync::Arc;

use super::correct::{self, Decoded, FramePlace};
use super::entropy::Symbols;
use super::frames::Frames;
use super::rows::Rows;
use crate::backend::{Bound, Corrected, Quantised};
use crate::coding::layout::Layout;
use crate::coding::model::Model;
use crate::coding::survey::Counts;
use crate::coding::symbols::{Groups, Matrices};
use crate::coding::tables::Table;
use crate::error::Result;
use crate::gpu::{Buffer, Device};

/// What a decoder will make of the symbols.
pub enum Motion {
    /// `components` has a number for each block. The coefficients lie as the symbols do.
    Pca { components: Vec<usize>, coefficients: Buffer },
    /// `components` has a number for each run of frames. The trajectories are on the grid, with a place for each frame.
    Cloth { components: Vec<usize>, trajectories: Buffer, places: Vec<FramePlace> },
}

impl Motion {
    fn matrices<'a>(&self, layout: &'a Layout) -> Matrices<'a> {
        match self {
            Self::Pca { components, .. } => Matrices::new(layout, components.iter().copied()),
            Self::Cloth { components, .. } => Matrices::stacked(layout, components.iter().copied()),
        }
    }
}

pub struct GpuQuantised {
    device: Arc<Device>,
    frames: Frames,
    layout: Arc<Layout>,
    symbols: Symbols,
    motion: Motion,
}

impl GpuQuantised {
    pub fn new(
        device: &Arc<Device>,
        frames: Frames,
        layout: Arc<Layout>,
        rows: &Rows,
        symbols: Buffer,
        motion: Motion,
    ) -> Self {
        let symbols = Symbols::new(device, rows.packed.clone(), symbols);
        Self { device: Arc::clone(device), frames, layout, symbols, motion }
    }
}

impl Quantised for GpuQuantised {
    fn counts(&mut self) -> Result<Vec<Counts>> {
        self.symbols.counts(&self.motion.matrices(&self.layout))
    }

    fn symbols(&mut self) -> Result<Vec<i32>> {
        self.symbols.download(&self.motion.matrices(&self.layout))
    }

    fn encode(&mut self, groups: &Groups, tables: &[Table]) -> Result<Vec<Vec<u8>>> {
        self.symbols.encode(&self.motion.matrices(&self.layout), groups, tables)
    }

    fn correct(&mut self, models: &[&Model], bound: Bound, taps: &[[u32; 2]]) -> Result<Corrected> {
        let mut batch = self.device.batch();
        let decoded = match &self.motion {
            Motion::Pca { coefficients, .. } => {
                let stride = self.motion.matrices(&self.layout).stride();
                Decoded::modelled(&mut batch, &self.layout, self.frames.shape, models, coefficients, stride)?
            }
            Motion::Cloth { trajectories, places, .. } => {
                Decoded::given(&mut batch, &self.layout, trajectories, places)?
            }
        };
        correct::correct(batch, &self.frames, &decoded, bound, taps)
    }
}
