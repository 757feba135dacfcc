//! Samples that are stored exactly, because they lie too far out for any grid. Solvers park dead particles there.

use super::samples::Samples;
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};

/// A run of frames in which a vertex has one value.
#[derive(Clone, Debug, PartialEq)]
pub struct Escape<'a> {
    pub vertex: usize,
    pub frames: std::ops::Range<usize>,
    pub value: &'a [f32],
}

/// Writes escapes that are listed by vertex.
pub fn write(escapes: &[Escape], out: &mut Vec<u8>) {
    let (mut bytes, mut previous) = (Vec::new(), 0);
    for Escape { vertex, frames, value } in escapes {
        [vertex - previous, frames.start, frames.len()].into_iter().for_each(|number| bytes.number(number));
        bytes.extend(value.iter().flat_map(|part| part.to_le_bytes()));
        previous = *vertex;
    }
    out.packed(&bytes);
}

pub fn apply(reader: &mut Reader, samples: &mut Samples) -> Result<()> {
    let (bytes, shape) = (reader.packed()?, samples.shape());
    let (mut reader, mut vertex) = (Reader(&bytes), 0);
    while !reader.0.is_empty() {
        vertex += reader.below("the gap to an escape", shape.vertices - vertex)?;
        let first = reader.below("an escape's frame", shape.frames)?;
        let count = reader.below("an escape's length", shape.frames - first + 1)?;
        let parts = reader.take(4 * shape.channels)?.as_chunks().0;
        let value: Vec<f32> = parts.iter().map(|&part| f32::from_le_bytes(part)).collect();
        ensure!(value.iter().all(|part| part.is_finite()), Corrupt, "an escape is {value:?}");
        (first..first + count).for_each(|frame| samples.get_mut(vertex, frame).copy_from_slice(&value));
    }
    Ok(())
}
