//! Sparse corrections, which bring the samples that PCA leaves too far out back within the tolerance.

use bytemuck::{Pod, Zeroable};

use super::entropy::{Encoder, Stream};
use super::samples::Shape;
use super::tables::token;
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::scene::MAX_CHANNELS;

const GAP_CONTEXTS: usize = 8;
const CONTEXTS: usize = GAP_CONTEXTS + 12 * MAX_CHANNELS;

/// A move of one sample, in quanta. A segment lists them by vertex, then by frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Correction {
    pub vertex: u32,
    pub frame: u32,
    pub offset: [i32; MAX_CHANNELS],
}

/// What both sides know of the corrections so far.
#[derive(Default)]
struct History {
    /// The sample after the last one corrected.
    next: usize,
    gap: u32,
    offset: [i32; MAX_CHANNELS],
}

impl History {
    fn gap_context(&self) -> usize {
        token(self.gap).div_ceil(3).min(GAP_CONTEXTS - 1)
    }

    /// An error that lasts keeps its direction, and most corrections move along one axis only.
    fn offset_context(&self, gap: u32, earlier: &[i32]) -> usize {
        let before = self.offset[earlier.len()].unsigned_abs().min(2) as usize;
        let moved = earlier.iter().any(|&offset| offset != 0);
        GAP_CONTEXTS + 12 * earlier.len() + 4 * before + 2 * usize::from(gap == 0) + usize::from(moved)
    }

    /// What an offset is measured from: in a run of large corrections, the one before.
    fn origin(&self, gap: u32, channel: usize) -> i32 {
        Some(self.offset[channel]).filter(|before| gap == 0 && before.unsigned_abs() > 1).unwrap_or(0)
    }
}

pub fn write(corrections: &[Correction], shape: Shape, out: &mut Vec<u8>) {
    out.number(corrections.len());
    if corrections.is_empty() {
        return;
    }
    let (mut encoder, mut history) = (Encoder::default(), History::default());
    for &Correction { vertex, frame, offset } in corrections {
        let sample = vertex as usize * shape.frames + frame as usize;
        let gap = (sample - history.next) as u32;
        encoder.unsigned(history.gap_context(), gap);
        for channel in 0..shape.channels {
            let change = offset[channel].wrapping_sub(history.origin(gap, channel));
            encoder.signed(history.offset_context(gap, &offset[..channel]), change);
        }
        history = History { next: sample + 1, gap, offset };
    }
    encoder.write(CONTEXTS, out);
}

pub fn read(reader: &mut Reader, shape: Shape) -> Result<Vec<Correction>> {
    let samples = shape.vertices * shape.frames;
    let count = reader.below("the number of corrections", samples + 1)?;
    if count == 0 {
        return Ok(Vec::new());
    }
    let stream = Stream::read(reader, CONTEXTS)?;
    let (mut decoder, mut history, mut corrections) = (stream.decoder(), History::default(), Vec::new());
    for _ in 0..count {
        let gap = decoder.unsigned(history.gap_context());
        ensure!((gap as usize) < samples - history.next, Corrupt, "a correction lies past the last sample");
        let (sample, mut offset) = (history.next + gap as usize, [0; MAX_CHANNELS]);
        for channel in 0..shape.channels {
            let change = decoder.signed(history.offset_context(gap, &offset[..channel]));
            offset[channel] = change.wrapping_add(history.origin(gap, channel));
        }
        corrections.push(Correction {
            vertex: (sample / shape.frames) as u32,
            frame: (sample % shape.frames) as u32,
            offset,
        });
        history = History { next: sample + 1, gap, offset };
    }
    decoder.finish().map(|()| corrections)
}
