//! Holds: runs of frames in which a vertex does not move, and which therefore decode to one value.
//!
//! A hold that crosses a cut is *anchored*: its value depends on the source and the tolerance alone, so the
//! segments on both sides agree on it without knowing of each other. So is one that reaches a change of faces.

use rayon::prelude::*;

use super::entropy::{Encoder, Stream, read_series, write_series};
use super::patches::{Patches, Sample};
use super::samples::{PART, Shape};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::format::cuts::Cuts;
use crate::math::lanes;
use crate::metrics::distance;
use crate::scene::MAX_CHANNELS;

/// The context of a vertex's count follows from the count before it; gaps and lengths have one each.
const GAP: usize = 3;
const LENGTH: usize = 4;
const CONTEXTS: usize = 5;

/// Frames `first..=last` of a vertex are equal. A segment lists its holds by vertex, then by frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub vertex: u32,
    pub first: u16,
    pub last: u16,
}

impl Hold {
    pub fn is_anchored(&self, cuts: Cuts, frames: usize) -> bool {
        (cuts.before && self.first == 0) || (cuts.after && usize::from(self.last) + 1 == frames)
    }
}

/// Which of a segment's holds are anchored, and to what.
#[derive(Clone, Copy, Debug)]
pub struct Anchors {
    /// The holds that reach these ends are.
    pub ends: Cuts,
    pub tolerance: f64,
    /// That of the coarse lattice. Its cells fit the tolerance; the fine one halves them.
    pub spacing: f64,
}

impl Anchors {
    pub fn at_cuts(cuts: Cuts, tolerance: f64, channels: usize) -> Self {
        let widest = 1.98 * tolerance / (channels as f64).sqrt();
        // With the whole numbers on the lattice, a marker such as -999 comes back as it was.
        let per_unit = widest.recip().ceil();
        let spacing = if widest < 1.0 && per_unit.is_finite() { per_unit.recip() } else { widest };
        Self { ends: cuts, tolerance, spacing }
    }

    /// The spacing of the lattice that an anchored hold's value lies on.
    ///
    /// Rounding to `f32` can push a coarse point past the tolerance. It at most doubles the error, so never a fine one.
    fn spacing_for(&self, source: &[f32]) -> f64 {
        let coarse: [f32; MAX_CHANNELS] = lanes(|c| source.get(c).map_or(0.0, |&it| snapped(it, self.spacing, 0)));
        if distance(&coarse, source) <= self.tolerance { self.spacing } else { self.spacing / 2.0 }
    }

    /// An anchored hold's value.
    pub fn value(&self, source: &[f32]) -> Vec<f32> {
        let spacing = self.spacing_for(source);
        source.iter().map(|&value| snapped(value, spacing, 0)).collect()
    }
}

/// The number of the nearest point of a lattice through 0.
pub fn lattice_index(value: f32, spacing: f64) -> f64 {
    // Adding 0 turns -0 into 0, which is what a sum of indices gives.
    (f64::from(value) / spacing).round() + 0.0
}

/// The lattice point that lies `offset` from the nearest.
fn snapped(value: f32, spacing: f64, offset: i32) -> f32 {
    ((lattice_index(value, spacing) + f64::from(offset)) * spacing) as f32
}

/// Writes the holds, and each anchor as its difference from its hold's first sample as decoded so far.
pub fn write(
    holds: &[Hold],
    shape: Shape,
    anchors: Anchors,
    source: &[impl AsRef<[f32]>],
    firsts: &[Sample],
    out: &mut Vec<u8>,
) {
    out.number(holds.len());
    if holds.is_empty() {
        return;
    }
    write_runs(holds, shape, out);
    let Anchors { ends, spacing, .. } = anchors;
    let (mut flags, mut offsets) = (Vec::new(), Vec::new());
    for (hold, first) in holds.iter().zip(firsts).filter(|(hold, _)| hold.is_anchored(ends, shape.frames)) {
        let (vertex, frame) = (hold.vertex as usize, usize::from(hold.first));
        let source = &source[frame].as_ref()[vertex * shape.channels..][..shape.channels];
        let own = anchors.spacing_for(source);
        let steps = |(&to, &from): (&f32, &f32)| (lattice_index(to, own) - lattice_index(from, own)) as i32;
        flags.push(i32::from(own < spacing));
        offsets.extend(source.iter().zip(first).map(steps));
    }
    ends.write(out);
    out.float(spacing);
    write_series(&flags, out);
    write_series(&offsets, out);
}

/// A segment's holds, as read.
#[derive(Default)]
pub struct Holds {
    all: Vec<Hold>,
    /// The number of each anchored one, with its lattice's spacing and its offsets.
    anchors: Vec<(usize, f64, [i32; MAX_CHANNELS])>,
}

impl Holds {
    pub fn read(reader: &mut Reader, shape: Shape) -> Result<Self> {
        let count = reader.number()?;
        if count == 0 {
            return Ok(Self::default());
        }
        let all = read_runs(reader, shape, count)?;
        let (cuts, spacing) = (Cuts::read(reader)?, reader.float()?);
        let anchored: Vec<_> = (0..count).filter(|&hold| all[hold].is_anchored(cuts, shape.frames)).collect();
        let flags = read_series(reader, anchored.len())?;
        let offsets = read_series(reader, anchored.len() * shape.channels)?;
        let anchors =
            anchored.into_iter().zip(flags).zip(offsets.chunks(shape.channels)).map(|((hold, fine), offsets)| {
                (hold, if fine != 0 { spacing / 2.0 } else { spacing }, lanes(|c| offsets.get(c).copied().unwrap_or(0)))
            });
        Ok(Self { anchors: anchors.collect(), all })
    }

    pub fn all(&self) -> &[Hold] {
        &self.all
    }

    /// Gives each its value, so that no frame needs another. `firsts` has the first samples of one part's holds.
    pub fn settle(self, firsts: impl Fn(&[Hold]) -> Vec<Sample> + Send + Sync) -> Result<Patches> {
        let parts = self.all.par_chunk_by(|a, b| a.vertex as usize / PART == b.vertex as usize / PART);
        let firsts = parts.map(firsts).collect::<Vec<_>>().concat();
        self.settle_from(firsts)
    }

    /// The same, given the first sample of each.
    pub fn settle_from(self, mut values: Vec<Sample>) -> Result<Patches> {
        for (hold, spacing, offsets) in self.anchors {
            values[hold] = lanes(|c| snapped(values[hold][c], spacing, offsets[c]));
            ensure!(values[hold].iter().all(|value| value.is_finite()), Corrupt, "an anchor is {:?}", values[hold]);
        }
        Ok(Patches::new(self.all, values))
    }
}

/// Each vertex has a code: 0 if its runs are those of the vertex before it, else their count plus 1.
fn write_runs(mut holds: &[Hold], shape: Shape, out: &mut Vec<u8>) {
    let (mut encoder, mut previous, mut code) = (Encoder::default(), &holds[..0], 0);
    for vertex in 0..shape.vertices {
        let own;
        (own, holds) = holds.split_at(holds.iter().take_while(|hold| hold.vertex as usize == vertex).count());
        let frames = |hold: &Hold| (hold.first, hold.last);
        let next = if own.iter().map(frames).eq(previous.iter().map(frames)) { 0 } else { own.len() + 1 };
        encoder.unsigned(code.min(GAP - 1), next as u32);
        let mut free = 0;
        for hold in own.iter().filter(|_| next > 0) {
            encoder.unsigned(GAP, (hold.first - free).into());
            let lasts = usize::from(hold.last) + 1 == shape.frames;
            encoder.unsigned(LENGTH, if lasts { 0 } else { (hold.last - hold.first).into() });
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
            holds[start..].iter_mut().for_each(|hold| hold.vertex = vertex as u32);
        }
        for _ in 1..code {
            let (first, length) = (free.saturating_add(decoder.unsigned(GAP) as usize), decoder.unsigned(LENGTH));
            let last = if length == 0 { shape.frames - 1 } else { first.saturating_add(length as usize) };
            ensure!(first < last && last < shape.frames, Corrupt, "a hold lies outside its segment");
            holds.push(Hold { vertex: vertex as u32, first: first as u16, last: last as u16 });
            free = last + 1;
        }
        previous = start;
    }
    ensure!(holds.len() == count, Corrupt, "{} holds where {count} were announced", holds.len());
    decoder.finish().map(|()| holds)
}
