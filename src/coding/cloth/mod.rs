//! The cloth mode, for surfaces that wrinkle too freely for any basis but hardly stretch.
//!
//! What prediction misses of such a surface lies along its normal, wherever that points in each frame; and given the
//! height along the normal, the distances to the neighbours say where the vertex lies in the plane. So the residual is
//! turned into each frame's own axes, and each axis is coded by a cosine transform over a *run* of frames.
//!
//! All that a decoder does is in wrapping 32-bit integers. `shaders/cloth/` must give the same bits.

mod closed_loop;
pub mod cosines;
pub mod fit;
mod folded;
pub mod geometry;
pub mod packed;
pub mod stencil;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

pub use self::closed_loop::ClosedLoop;
use self::stencil::Stencil;
use super::layout::{Layout, Row};
use super::predict::{self, BOOSTS, STEP};
use super::samples::Shape;
use super::symbols::Matrices;
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::Point;
use crate::math::lanes::{LANES, Lanes};

/// The most frames in a run.
pub const RUN_FRAMES: usize = 2 * LANES;
/// A full step is below this, so that its product with a fraction of the cosines' precision fits 32 bits.
const STEP_LIMIT: usize = 1 << 16;
/// The coarsest lattice. Up to it, nothing in a stencil's fit overflows.
const LATTICE_LIMIT: f64 = (1u64 << 40) as f64;

/// A row's positions on the grid in [`LANES`] frames, by channel. Its *path* in a run is one or two of these.
///
/// Lanes after the run's last frame mean nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Strip(pub [Lanes; 3]);

impl Strip {
    /// The number of its values.
    pub const WORDS: usize = 3 * LANES;

    /// How many make a path in a run of so many frames.
    pub fn count(frames: usize) -> usize {
        frames.div_ceil(LANES)
    }

    /// Where a path has a value.
    pub fn place(frame: usize, channel: usize) -> usize {
        frame / LANES * Self::WORDS + channel * LANES + frame % LANES
    }

    /// The same for all values of a run of so many frames, frame by frame and channel by channel.
    pub fn places(frames: usize) -> Vec<usize> {
        (0..3 * frames).map(|value| Self::place(value / 3, value % 3)).collect()
    }
}

/// The parameters of a segment in the cloth mode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cloth {
    /// The step of the pose's lattice, in grid units.
    pub lattice: f64,
    /// The full step of a cosine, in grid units. It is rounded before use.
    pub step: f32,
    pub boost: i32,
}

/// The runs of so many frames. Their lengths differ by at most one.
pub fn runs(frames: usize) -> impl Iterator<Item = Range<usize>> {
    let count = frames.div_ceil(RUN_FRAMES);
    (0..count).map(move |index| index * frames / count..(index + 1) * frames / count)
}

/// Where the symbols of so many frames lie. In a run of n frames, frequency k of an axis is component `axis * n + k`.
pub fn matrices(layout: &Layout, frames: usize) -> Matrices<'_> {
    Matrices::stacked(layout, runs(frames).map(|run| 3 * run.len()))
}

#[inline(always)]
fn row_step(full_step: i32, boost: i32, row: &Row) -> i32 {
    ((full_step * predict::step(row.influence, boost) + STEP / 2) / STEP).max(1)
}

impl Cloth {
    /// The full step as a file has it.
    pub fn whole_step(&self) -> i32 {
        (self.step.round() as i32).clamp(1, STEP_LIMIT as i32 - 1)
    }

    /// A row's step, in grid units.
    pub fn row_step(&self, row: &Row) -> i32 {
        row_step(self.whole_step(), self.boost, row)
    }

    /// One for each row. `points` are those of the layout's pose.
    pub fn stencils(&self, layout: &Layout, points: &[Point]) -> Arc<Vec<Stencil>> {
        layout.stencils.get(layout, points, self.capped_lattice())
    }

    /// The lattice as a file has it.
    fn capped_lattice(&self) -> f64 {
        self.lattice.min(LATTICE_LIMIT)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.float(self.capped_lattice());
        out.number(self.whole_step() as usize);
        out.number(self.boost as usize);
    }

    pub fn read(reader: &mut Reader, shape: Shape, blocks: usize) -> Result<Self> {
        ensure!(shape.channels == 3, Corrupt, "cloth has 3 channels, not {}", shape.channels);
        ensure!(blocks == 1, Corrupt, "cloth has 1 region, not {blocks}");
        let lattice = reader.float()?;
        ensure!((0.0..=LATTICE_LIMIT).contains(&lattice), Corrupt, "the cloth's lattice is {lattice}");
        let step = reader.below("the cloth's step", STEP_LIMIT)?;
        ensure!(step > 0, Corrupt, "the cloth's step is 0");
        let boost = reader.below("a boost", BOOSTS)?;
        Ok(Self { lattice, step: step as f32, boost: boost as i32 })
    }
}
