//! Vertices that take their decoded value from another vertex, so that no crack opens between the two.

mod leaders;

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
pub use leaders::{Event, pair};

use super::entropy::{read_series, write_series};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::format::container::{ChunkWriter, Tag};
use crate::format::limits;
use crate::format::track::Track;

/// A property and one of its vertices.
pub type Member = (u32, u32);

/// A vertex that follows another in some of its own samples.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
pub struct Pair {
    pub own: u32,
    pub other: u32,
    pub first: u32,
    /// The sample after the last, or [`NEVER`](Self::NEVER).
    pub end: u32,
}

/// For each property and each that it follows, which may be itself, the pairs of their vertices.
pub type Pairs = BTreeMap<[usize; 2], Vec<Pair>>;

impl Pair {
    /// The end of a pair that does not tear.
    pub const NEVER: u32 = u32::MAX;

    pub fn lasting(own: u32, other: u32) -> Self {
        Self { own, other, first: 0, end: Self::NEVER }
    }

    /// The same for the samples of a track that lie in some frames; `None` if there are none.
    pub fn in_frames(self, frames: Range<usize>, track: &Track) -> Option<Self> {
        let [first, end] =
            [frames.start, frames.end].map(|frame| track.frames.partition_point(|&it| it < frame) as u32);
        (first < end).then_some(Self { first, end: if frames.end == usize::MAX { Self::NEVER } else { end }, ..self })
    }

    pub fn is_lasting(&self) -> bool {
        (self.first, self.end) == (0, Self::NEVER)
    }

    pub fn covers(&self, sample: usize) -> bool {
        (self.first..self.end).contains(&(sample as u32))
    }
}

/// The pairs of one property with one other.
pub struct Seam {
    pub pairs: Vec<Pair>,
    /// No pair covers a sample beyond these, so there the other property need not be decoded.
    pub samples: Range<usize>,
}

/// Gives the tracks their seams.
pub fn store(seams: Pairs, tracks: &mut [Track], chunks: &mut ChunkWriter<impl Write>) -> Result<()> {
    for ([follower, leader], mut pairs) in seams {
        pairs.sort_unstable();
        tracks[follower].seams.push((leader, chunks.write(Tag::Seam, &write(&pairs))?));
    }
    Ok(())
}

fn write(pairs: &[Pair]) -> Vec<u8> {
    let mut out = Vec::new();
    out.number(pairs.len());
    let columns: &[[u32; 4]] = bytemuck::cast_slice(pairs);
    for column in 0..if pairs.iter().all(Pair::is_lasting) { 2 } else { 4 } {
        let before = std::iter::once(&[0; 4]).chain(columns);
        let steps = columns.iter().zip(before).map(|(pair, before)| pair[column].wrapping_sub(before[column]) as i32);
        write_series(&steps.collect::<Vec<_>>(), &mut out);
    }
    out
}

pub fn read_count(reader: &mut Reader) -> Result<usize> {
    reader.count("vertices on a seam", limits::VERTICES)
}

impl Seam {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader(bytes);
        let mut pairs = vec![Pair::lasting(0, 0); read_count(&mut reader)?];
        let columns: &mut [[u32; 4]] = bytemuck::cast_slice_mut(&mut pairs);
        for column in 0..4 {
            if column == 2 && reader.0.is_empty() {
                break;
            }
            let mut sum = 0u32;
            for (step, pair) in read_series(&mut reader, columns.len())?.into_iter().zip(&mut *columns) {
                sum = sum.wrapping_add_signed(step);
                pair[column] = sum;
            }
        }
        reader.end()?;
        let first = pairs.iter().map(|pair| pair.first as usize).min().unwrap_or(0);
        let end = pairs.iter().map(|pair| pair.end as usize).max().unwrap_or(0);
        Ok(Self { pairs, samples: first..end })
    }

    /// Fails unless each side has the vertices that a sample's pairs name.
    pub fn check(&self, sample: usize, own_vertices: usize, other_vertices: usize) -> Result<()> {
        let fits = |pair: &Pair| (pair.own as usize) < own_vertices && (pair.other as usize) < other_vertices;
        let is_sound = self.pairs.iter().all(|pair| fits(pair) || !pair.covers(sample));
        ensure!(is_sound, Corrupt, "a seam names a vertex that does not exist");
        Ok(())
    }

    pub fn apply(&self, sample: usize, own: &mut [f32], other: &[f32]) -> Result<()> {
        let (own, other) = (own.as_chunks_mut::<3>().0, other.as_chunks::<3>().0);
        self.check(sample, own.len(), other.len())?;
        for pair in self.pairs.iter().filter(|pair| pair.covers(sample)) {
            own[pair.own as usize] = other[pair.other as usize];
        }
        Ok(())
    }
}
