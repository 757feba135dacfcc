//! Sparse corrections, which bring the samples that PCA leaves too far out back within the tolerance.

use std::ops::Range;

use rayon::prelude::*;

use super::entropy::{Encoder, Stream};
use super::model::STRIP;
use super::samples::{PART, Plane, Shape};
use super::tables::token;
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::lanes;
use crate::scene::{MAX_CHANNELS, by_channels};

/// Corrections in one stream. Streams are coded in parallel.
const BATCH: usize = 1 << 16;
/// Most offsets are a *move*: one quantum up or down one axis. Move 0 stands for any other.
const MOVES: usize = 1 + 2 * MAX_CHANNELS;
/// The first context of gaps, of moves and of other offsets.
const GAP: usize = 0;
const MOVE: usize = 8;
const OTHER: usize = MOVE + 1 + MOVES;
const CONTEXTS: usize = OTHER + 6 * MAX_CHANNELS;

pub type Offset = [i32; MAX_CHANNELS];

/// A change to one sample, in quanta. A segment lists them by vertex, then by frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Correction {
    pub vertex: u32,
    pub frame: u32,
    pub offset: Offset,
}

fn offset_of(step: usize) -> Offset {
    lanes(|channel| i32::from(step == 2 * channel + 1) - i32::from(step == 2 * channel + 2))
}

fn move_of(offset: Offset) -> usize {
    let number = |c: usize| usize::from(offset[c] == 1) * (2 * c + 1) + usize::from(offset[c] == -1) * (2 * c + 2);
    let is_single = offset.iter().map(|part| part.unsigned_abs().min(2)).sum::<u32>() == 1;
    (0..MAX_CHANNELS).map(number).sum::<usize>() * usize::from(is_single)
}

/// What both sides know of a stream's corrections so far.
#[derive(Default)]
struct History {
    /// The sample after the last one corrected.
    next: usize,
    gap: u32,
    step: usize,
    offset: Offset,
}

impl History {
    fn gap_context(&self) -> usize {
        GAP + token(self.gap).div_ceil(3).min(MOVE - 1)
    }

    /// An error that lasts keeps its direction.
    fn move_context(&self, gap: u32) -> usize {
        MOVE + usize::from(gap == 0) * (1 + self.step)
    }

    fn offset_context(&self, gap: u32, channel: usize) -> usize {
        OTHER + 6 * channel + 2 * self.offset[channel].unsigned_abs().min(2) as usize + usize::from(gap == 0)
    }

    /// What an offset is measured from: in a run of large corrections, the one before.
    fn origin(&self, gap: u32, channel: usize) -> i32 {
        Some(self.offset[channel]).filter(|before| gap == 0 && before.unsigned_abs() > 1).unwrap_or(0)
    }
}

/// Writes corrections, and checks that each stream decodes to its own again while they are in the cache.
pub fn write_checked(corrections: &[Correction], shape: Shape, out: &mut Vec<u8>) -> Result<()> {
    let checked = |batch: &[Correction]| {
        let stream = write_batch(batch, shape);
        let mut is_same = true;
        read_batch(&stream, shape, batch.len(), |index, found| is_same &= found == batch[index])?;
        ensure!(is_same, Corrupt, "the corrections do not decode as they were written");
        Ok(stream)
    };
    let streams = corrections.par_chunks(BATCH).map(checked).collect::<Result<Vec<_>>>()?;
    check_order(corrections)?;
    join(corrections.len(), &streams, out);
    Ok(())
}

pub fn write(corrections: &[Correction], shape: Shape, out: &mut Vec<u8>) {
    let streams: Vec<_> = corrections.par_chunks(BATCH).map(|batch| write_batch(batch, shape)).collect();
    join(corrections.len(), &streams, out);
}

fn join(count: usize, streams: &[Vec<u8>], out: &mut Vec<u8>) {
    out.number(count);
    streams.iter().for_each(|stream| out.blob(stream));
}

fn write_batch(corrections: &[Correction], shape: Shape) -> Vec<u8> {
    let mut encoder = Encoder::with_capacity(3 * corrections.len());
    let mut history = History::default();
    for &Correction { vertex, frame, offset } in corrections {
        let sample = vertex as usize * shape.frames + frame as usize;
        let (gap, step) = ((sample - history.next) as u32, move_of(offset));
        encoder.unsigned(history.gap_context(), gap);
        encoder.token(history.move_context(gap), step);
        if step == 0 {
            for (channel, part) in offset.into_iter().enumerate().take(shape.channels) {
                encoder.signed(history.offset_context(gap, channel), part.wrapping_sub(history.origin(gap, channel)));
            }
        }
        history = History { next: sample + 1, gap, step, offset };
    }
    let mut out = Vec::new();
    encoder.write(CONTEXTS, &mut out);
    out
}

pub fn read(reader: &mut Reader, shape: Shape) -> Result<Vec<Correction>> {
    let count = reader.below("the number of corrections", shape.vertices * shape.frames + 1)?;
    let streams = (0..count.div_ceil(BATCH)).map(|_| reader.blob()).collect::<Result<Vec<_>>>()?;
    let mut corrections = vec![Correction::default(); count];
    let batches = corrections.par_chunks_mut(BATCH).zip(streams);
    batches.try_for_each(|(out, stream)| read_batch(stream, shape, out.len(), |index, found| out[index] = found))?;
    check_order(&corrections).map(|()| corrections)
}

/// Gaps keep a stream's corrections in order, but nothing does so from one stream to the next.
fn check_order(corrections: &[Correction]) -> Result<()> {
    let place = |index: usize| (corrections[index].vertex, corrections[index].frame);
    let is_sorted = (BATCH..corrections.len()).step_by(BATCH).all(|first| place(first - 1) < place(first));
    ensure!(is_sorted, Corrupt, "the corrections are out of order");
    Ok(())
}

/// `take` gets each correction, with its index in the stream.
fn read_batch(bytes: &[u8], shape: Shape, count: usize, mut take: impl FnMut(usize, Correction)) -> Result<()> {
    let (mut reader, samples, frames) = (Reader(bytes), shape.vertices * shape.frames, shape.frames as u32);
    let stream = Stream::read(&mut reader, CONTEXTS)?;
    let (mut decoder, mut history) = (stream.decoder(), History::default());
    for index in 0..count {
        let gap = decoder.unsigned(history.gap_context());
        let step = decoder.token(history.move_context(gap));
        ensure!((gap as usize) < samples - history.next, Corrupt, "a correction lies past the last sample");
        ensure!(step <= 2 * shape.channels, Corrupt, "a correction has the move {step}");
        let (sample, mut offset) = (history.next as u32 + gap, offset_of(step));
        if step == 0 {
            for (channel, part) in offset.iter_mut().enumerate().take(shape.channels) {
                *part = decoder.signed(history.offset_context(gap, channel)).wrapping_add(history.origin(gap, channel));
            }
        }
        take(index, Correction { vertex: sample / frames, frame: sample % frames, offset });
        history = History { next: sample as usize + 1, gap, step, offset };
    }
    decoder.finish().and(reader.end())
}

/// Applies some of one part to its planes, which start at the `first` frame and reach all of theirs.
pub fn apply(corrections: &[Correction], first: usize, channels: usize, quantum: i32, planes: &mut [Plane]) {
    by_channels!(channels, C => {
        let frames = planes.as_chunks_mut::<C>().0;
        for &Correction { vertex, frame, offset } in corrections {
            for (plane, offset) in frames[frame as usize - first].iter_mut().zip(offset) {
                plane[vertex as usize % PART] = plane[vertex as usize % PART].wrapping_add(offset.wrapping_mul(quantum));
            }
        }
    });
}

/// A segment's corrections by part and then by strip, so that making a strip reads only its own.
pub struct Corrections {
    all: Vec<Correction>,
    /// Where each strip of each part starts, and then their number.
    starts: Vec<u32>,
    strips: usize,
}

impl Corrections {
    /// Takes them by vertex, then by frame.
    pub fn new(mut all: Vec<Correction>, shape: Shape) -> Self {
        let (strips, mut part) = (shape.frames.div_ceil(STRIP), Vec::new());
        let key = |it: &Correction| it.vertex as usize / PART * strips + it.frame as usize / STRIP;
        // Counted two places on, so that sorting leaves each start in its own.
        let mut starts = vec![0; shape.vertices.div_ceil(PART) * strips + 2];
        all.iter().for_each(|correction| starts[key(correction) + 2] += 1);
        (1..starts.len()).for_each(|place| starts[place] += starts[place - 1]);
        for first in (0..starts.len() - 2).step_by(strips) {
            all[starts[first + 1] as usize..starts[first + strips + 1] as usize].clone_into(&mut part);
            for correction in &part {
                let place = &mut starts[key(correction) + 1];
                (all[*place as usize], *place) = (*correction, *place + 1);
            }
        }
        Self { all, starts, strips }
    }

    /// The memory that they hold.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.all[..]) + size_of_val(&self.starts[..])
    }

    /// Those of the part that starts at a vertex, in the strips of some frames.
    pub fn of(&self, vertex: usize, frames: Range<usize>) -> &[Correction] {
        let (starts, end) = (&self.starts[vertex / PART * self.strips..], frames.end.div_ceil(STRIP));
        &self.all[starts[frames.start / STRIP] as usize..starts[end] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn moves_and_other_offsets_come_back_across_streams() {
        let (shape, mut random) = (Shape { vertices: 9000, frames: 50, channels: 4 }, Random(1));
        let mut corrections = Vec::new();
        for sample in 0..450_000 {
            let offset = match random.below(3 * MOVES) {
                0 => [0; 4].map(|_| random.bits() as i32 >> random.below(32)),
                step if step < MOVES => offset_of(step),
                _ => continue,
            };
            corrections.push(Correction { vertex: sample / 50, frame: sample % 50, offset });
        }
        let mut bytes = Vec::new();
        write_checked(&corrections, shape, &mut bytes).unwrap();
        assert!(corrections.len() > 2 * BATCH && read(&mut Reader(&bytes), shape).unwrap() == corrections);
    }
}
