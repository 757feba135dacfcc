//! How neighbouring segments overlap.

use super::bytes::Reader;
use crate::error::Result;

/// Frames that two neighbouring segments both hold: one on each side of their cut.
pub const OVERLAP: usize = 2;

/// Whether a segment has a *margin* at each end: one frame more, which is its neighbour's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cuts {
    pub before: bool,
    pub after: bool,
}

impl Cuts {
    pub fn margins(&self) -> usize {
        usize::from(self.before) + usize::from(self.after)
    }

    /// Whether a neighbour holds this frame too.
    pub fn shares(&self, frame: usize, frames: usize) -> bool {
        (self.before && frame < OVERLAP) || (self.after && frame + OVERLAP >= frames)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(u8::from(self.before) | u8::from(self.after) << 1);
    }

    pub fn read(reader: &mut Reader) -> Result<Self> {
        reader.below("a segment's cuts", 4).map(|flags| Self { before: flags & 1 != 0, after: flags & 2 != 0 })
    }
}
