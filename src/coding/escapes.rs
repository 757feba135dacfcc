//! Samples that are stored exactly, because they lie too far out for any grid. Solvers park dead particles there.

use std::ops::Range;

use super::samples::{Samples, Shape};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::lanes;
use crate::scene::MAX_CHANNELS;

/// A run of frames in which a vertex has one value.
#[derive(Clone, Debug, PartialEq)]
pub struct Escape {
    pub vertex: usize,
    pub frames: Range<usize>,
    /// Spare channels are 0.
    pub value: [f32; MAX_CHANNELS],
}

/// A segment's escapes, by vertex.
pub struct Escapes(pub Vec<Escape>);

impl Escapes {
    pub fn write(&self, channels: usize, out: &mut Vec<u8>) {
        let (mut bytes, mut previous) = (Vec::new(), 0);
        for Escape { vertex, frames, value } in &self.0 {
            [vertex - previous, frames.start, frames.len()].into_iter().for_each(|number| bytes.number(number));
            bytes.extend(value[..channels].iter().flat_map(|part| part.to_le_bytes()));
            previous = *vertex;
        }
        out.packed(&bytes);
    }

    pub fn read(reader: &mut Reader, shape: Shape) -> Result<Self> {
        let bytes = reader.packed()?;
        let (mut reader, mut vertex, mut escapes) = (Reader(&bytes), 0, Vec::new());
        while !reader.0.is_empty() {
            vertex += reader.below("the gap to an escape", shape.vertices - vertex)?;
            let first = reader.below("an escape's frame", shape.frames)?;
            let count = reader.below("an escape's length", shape.frames - first + 1)?;
            let parts = reader.take(4 * shape.channels)?.as_chunks().0;
            let value = lanes(|channel| parts.get(channel).map_or(0.0, |&part| f32::from_le_bytes(part)));
            ensure!(value.iter().all(|part| part.is_finite()), Corrupt, "an escape is {value:?}");
            escapes.push(Escape { vertex, frames: first..first + count, value });
        }
        Ok(Self(escapes))
    }

    pub fn apply(&self, samples: &mut Samples) {
        if self.0.is_empty() {
            return;
        }
        let (Range { start, end }, channels) = (samples.range.clone(), samples.channels);
        let mut all: Vec<_> = samples.frames_mut().map(|(_, frame)| frame).collect();
        for Escape { vertex, frames, value } in &self.0 {
            for frame in frames.start.max(start)..frames.end.min(end) {
                all[frame - start][vertex * channels..][..channels].copy_from_slice(&value[..channels]);
            }
        }
    }
}
