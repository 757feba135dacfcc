//! Normals, as offsets from those that the decoded positions give.
//!
//! A *slot* is a corner of the mesh, or an element that no corner uses. Slots whose normals are alike throughout a
//! chunk form a *fan*: a flat face, a smooth vertex, or one side of a hard edge. A fan has one normal, so edges stay
//! as hard as they were. Offsets never depend on positions, so a frame needs only its own.

mod fans;
mod offset;
mod read;
mod slots;
mod surface;
mod wide;

pub use fans::Fans;
pub use offset::{Aim, Offset, lattice_step};
pub use read::{Coded, Keeping, Reader, read_counts, read_elements, read_fans};
pub use slots::{Arrangement, Slots, Wiring};
pub use surface::{Bearing, Surface, Weighting};

use super::adaptive::{Coder, Encoder};
use crate::format::bytes::Put;

/// How the normals of a chunk are predicted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shading {
    pub weighting: Weighting,
    /// Whether the faces wind clockwise about their normals.
    pub is_reversed: bool,
    /// Whether a fan is expected to keep its offset, as sculpted and skinned normals do, or to have none.
    pub carries: bool,
    /// The spacing of the offsets' lattice.
    pub step: f64,
}

/// The code of a chunk's offsets in either direction, sample after sample.
struct Offsets {
    carries: bool,
    model: offset::Model,
    /// Each fan's, in the sample that was coded last.
    latest: Vec<Offset>,
    samples_done: usize,
}

impl Offsets {
    fn new(shading: Shading, fans: usize) -> Self {
        let latest = vec![Offset::Lattice(Aim::STRAIGHT); fans];
        Self { carries: shading.carries, model: offset::Model::new(fans), latest, samples_done: 0 }
    }

    /// Codes the next sample. `choose` gives a fan's offset from the aim that is expected; a decoder ignores it.
    fn code(&mut self, coder: &mut impl Coder, mut choose: impl FnMut(usize, Aim) -> Offset) {
        for fan in 0..self.latest.len() {
            // The first sample follows the fan before, and the others the sample before.
            let expected = match self.latest[if self.samples_done == 0 { fan.saturating_sub(1) } else { fan }] {
                Offset::Lattice(like) if self.carries => like,
                Offset::Lattice(like) => Aim { length: like.length, ..Aim::STRAIGHT },
                Offset::Exact(_) => Aim::STRAIGHT,
            };
            self.latest[fan] = self.model.code(coder, fan, expected, choose(fan, expected));
        }
        self.samples_done += 1;
    }
}

/// Writes consecutive samples of one property, on one topology.
pub struct Writer {
    head: Vec<u8>,
    encoder: Encoder,
    offsets: Offsets,
}

impl Writer {
    /// `elements` has each sample's number of them. Any sample's slots will do, since they differ only in those.
    pub fn new(shading: Shading, elements: &[usize], fans: &Fans, slots: &Slots) -> Self {
        let mut head = Vec::new();
        head.number(shading.weighting as usize);
        head.number(shading.is_reversed.into());
        head.number(shading.carries.into());
        head.extend((shading.step as f32).to_le_bytes());
        head.number(elements.len());
        elements.iter().for_each(|&count| head.number(count));
        let mut encoder = Encoder::default();
        fans.clone().code(&mut encoder, slots);
        Self { head, encoder, offsets: Offsets::new(shading, fans.count()) }
    }

    /// Adds the next sample. `choose` gives a fan's offset from the aim that would cost the least.
    pub fn push(&mut self, choose: impl FnMut(usize, Aim) -> Offset) {
        self.offsets.code(&mut self.encoder, choose);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.encoder.finish(&mut self.head);
        self.head
    }
}
