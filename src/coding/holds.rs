//! Holds: runs of frames in which a vertex does not move, and which therefore decode to one value.
//!
//! A hold that crosses a cut is *anchored*: its value depends on the source and the tolerance alone, so the
//! segments on both sides agree on it without knowing of each other.

use super::blend::Cuts;
use super::entropy::{Encoder, Stream, read_series, write_series};
use super::samples::{Samples, Shape};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::metrics::distance;

/// The context of a vertex's count follows from the count before it; gaps and lengths have one each.
const GAP: usize = 3;
const LENGTH: usize = 4;
const CONTEXTS: usize = 5;

/// Frames `first..=last` of a vertex are equal. A segment lists its holds by vertex, then by frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub vertex: usize,
    pub first: usize,
    pub last: usize,
}

impl Hold {
    pub fn is_anchored(&self, cuts: Cuts, frames: usize) -> bool {
        (cuts.before && self.first == 0) || (cuts.after && self.last + 1 == frames)
    }
}

/// The spacing of the coarse anchor lattice. Its cells just fit the tolerance; the fine one halves them.
pub fn anchor_spacing(tolerance: f64, channels: usize) -> f64 {
    1.98 * tolerance / (channels as f64).sqrt()
}

/// An anchored hold's value, and whether it lies on the fine lattice.
///
/// Rounding to `f32` can push a coarse point past the tolerance. It at most doubles the error, so never a fine one.
pub fn anchor(source: &[f32], tolerance: f64) -> (Vec<f32>, bool) {
    let spacing = anchor_spacing(tolerance, source.len());
    let on =
        |spacing: f64| source.iter().map(|&x| lattice_value(lattice_index(x, spacing), spacing)).collect::<Vec<_>>();
    let coarse = on(spacing);
    if distance(&coarse, source) <= tolerance { (coarse, false) } else { (on(spacing / 2.0), true) }
}

fn lattice_index(value: f32, spacing: f64) -> f64 {
    // Adding 0 turns -0 into 0, which is what a sum of indices gives.
    (f64::from(value) / spacing).round() + 0.0
}

fn lattice_value(index: f64, spacing: f64) -> f32 {
    (index * spacing) as f32
}

/// Writes the holds, and each anchor as its difference from what is `decoded` so far.
pub fn write(
    holds: &[Hold],
    cuts: Cuts,
    tolerance: f64,
    source: &[impl AsRef<[f32]>],
    decoded: &Samples,
    out: &mut Vec<u8>,
) {
    let shape = decoded.shape();
    out.number(holds.len());
    if holds.is_empty() {
        return;
    }
    write_runs(holds, shape, out);
    let (spacing, mut flags, mut offsets) = (anchor_spacing(tolerance, shape.channels), Vec::new(), Vec::new());
    for hold in holds.iter().filter(|hold| hold.is_anchored(cuts, shape.frames)) {
        let source = &source[hold.first].as_ref()[hold.vertex * shape.channels..][..shape.channels];
        let fine = anchor(source, tolerance).1;
        let index = |&value: &f32| lattice_index(value, if fine { spacing / 2.0 } else { spacing });
        flags.push(i32::from(fine));
        offsets.extend(
            source.iter().zip(decoded.get(hold.vertex, hold.first)).map(|(to, from)| (index(to) - index(from)) as i32),
        );
    }
    cuts.write(out);
    out.float(spacing);
    write_series(&flags, out);
    write_series(&offsets, out);
}

/// Reads the holds and makes them still.
pub fn apply(reader: &mut Reader, samples: &mut Samples) -> Result<()> {
    let shape = samples.shape();
    let count = reader.number()?;
    if count == 0 {
        return Ok(());
    }
    let holds = read_runs(reader, shape, count)?;
    let (cuts, spacing) = (Cuts::read(reader)?, reader.float()?);
    let anchored: Vec<_> = holds.iter().filter(|hold| hold.is_anchored(cuts, shape.frames)).collect();
    let (flags, offsets) =
        (read_series(reader, anchored.len())?, read_series(reader, anchored.len() * shape.channels)?);
    for ((hold, fine), offsets) in anchored.into_iter().zip(flags).zip(offsets.chunks(shape.channels)) {
        let spacing = if fine != 0 { spacing / 2.0 } else { spacing };
        for (value, &offset) in samples.get_mut(hold.vertex, hold.first).iter_mut().zip(offsets) {
            *value = lattice_value(lattice_index(*value, spacing) + f64::from(offset), spacing);
            ensure!(value.is_finite(), Corrupt, "an anchor is {value}");
        }
    }
    for Hold { vertex, first, last } in holds {
        (first + 1..=last).for_each(|frame| samples.copy([vertex, first], [vertex, frame]));
    }
    Ok(())
}

/// Each vertex has a code: 0 if its runs are those of the vertex before it, else their count plus 1.
fn write_runs(mut holds: &[Hold], shape: Shape, out: &mut Vec<u8>) {
    let (mut encoder, mut previous, mut code) = (Encoder::default(), &holds[..0], 0);
    for vertex in 0..shape.vertices {
        let own;
        (own, holds) = holds.split_at(holds.iter().take_while(|hold| hold.vertex == vertex).count());
        let frames = |hold: &Hold| (hold.first, hold.last);
        let next = if own.iter().map(frames).eq(previous.iter().map(frames)) { 0 } else { own.len() + 1 };
        encoder.unsigned(code.min(GAP - 1), next as u32);
        let mut free = 0;
        for hold in own.iter().filter(|_| next > 0) {
            encoder.unsigned(GAP, (hold.first - free) as u32);
            encoder.unsigned(LENGTH, if hold.last + 1 == shape.frames { 0 } else { (hold.last - hold.first) as u32 });
            free = hold.last + 1;
        }
        (previous, code) = (own, next);
    }
    encoder.write(CONTEXTS, out);
}

fn read_runs(reader: &mut Reader, shape: Shape, count: usize) -> Result<Vec<Hold>> {
    let stream = Stream::read(reader, CONTEXTS)?;
    let (mut decoder, mut holds, mut previous, mut code) = (stream.decoder(), Vec::<Hold>::new(), 0, 0);
    for vertex in 0..shape.vertices {
        let (start, mut free) = (holds.len(), 0usize);
        code = decoder.unsigned(code.min(GAP - 1)) as usize;
        if code == 0 {
            holds.extend_from_within(previous..);
            holds[start..].iter_mut().for_each(|hold| hold.vertex = vertex);
        }
        for _ in 1..code {
            let (first, length) = (free.saturating_add(decoder.unsigned(GAP) as usize), decoder.unsigned(LENGTH));
            let last = if length == 0 { shape.frames - 1 } else { first.saturating_add(length as usize) };
            ensure!(first < last && last < shape.frames, Corrupt, "a hold lies outside its segment");
            holds.push(Hold { vertex, first, last });
            free = last + 1;
        }
        previous = start;
    }
    ensure!(holds.len() == count, Corrupt, "{} holds where {count} were announced", holds.len());
    decoder.finish().map(|()| holds)
}
