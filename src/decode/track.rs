//! Making the samples of one vertex property from its segments, and keeping what the next sample is likely to need.

use std::ops::Range;
use std::sync::Arc;

use super::address::{Address, Spot};
use super::chunks::Chunks;
use super::resident::{Content, Loader, Resident};
use super::shelf::Shelf;
use super::worker::Worker;
use crate::coding::blend::fade;
use crate::coding::model::STRIP;
use crate::coding::samples::{Samples, Shape};
use crate::error::{Context, Result};
use crate::format::track::{SegmentEntry, Track};
use crate::scene::Vertices;

/// In bulk, frames are made in batches of about this many values, so that they are still in cache when they are used.
const BATCH_VALUES: usize = 1 << 19;
/// Such a batch has at least this many frames, since each reads all coefficients.
const BATCH_FRAMES: usize = 4 * STRIP;

/// How frames are made.
#[derive(Clone, Copy)]
enum Pace {
    /// Many at once, on all threads, in new memory that callers may keep.
    Bulk,
    /// A strip at a time, on this thread, in the same memory.
    Steady,
}

pub struct TrackDecoder {
    pub loader: Arc<Loader>,
    shelf: Shelf<Resident>,
    /// With its segment's number. One is for even segments and one for odd, since a cut needs one of each.
    batches: [(usize, Samples); 2],
}

/// The batch that has a frame.
fn batch(shape: Shape, frame: usize) -> Range<usize> {
    let length = (BATCH_VALUES / (shape.vertices * shape.channels).max(1)).max(BATCH_FRAMES).next_multiple_of(STRIP);
    frame / length * length..shape.frames.min((frame / length + 1) * length)
}

impl TrackDecoder {
    pub fn new(channels: usize) -> Self {
        Self { loader: Arc::new(Loader::new(channels)), shelf: Shelf::default(), batches: Default::default() }
    }

    pub fn resident(&mut self, chunks: &dyn Chunks, segments: &[SegmentEntry], number: usize) -> Result<Arc<Resident>> {
        self.shelf.get(number, || self.loader.load(chunks, segments[number])).at(format_args!("segment {number}"))
    }

    /// Has the worker read the second of two segments.
    pub fn prepare(&mut self, worker: &Worker, segments: &[SegmentEntry], numbers: [usize; 2]) {
        let (loader, entry) = (Arc::clone(&self.loader), segments[numbers[1]]);
        self.shelf.prepare(numbers, worker, move |chunks| loader.load(chunks, entry));
    }

    /// A sample for the caller to keep.
    pub fn sample(&mut self, chunks: &dyn Chunks, track: &Track, address: Address) -> Result<Vertices> {
        let topology = Arc::clone(&self.resident(chunks, address.segments, address.near.segment)?.topology);
        if address.fade.is_none() && track.range.is_empty() {
            return Ok(Vertices { topology, values: self.frame(chunks, address.segments, address.near, Pace::Bulk)? });
        }
        let mut values = Vec::new();
        self.assemble(chunks, track, address, Pace::Bulk, &mut values)?;
        Ok(Vertices { topology, values: values.into() })
    }

    /// The same in place of `out`. It allocates only for a new segment.
    pub fn write(&mut self, chunks: &dyn Chunks, track: &Track, address: Address, out: &mut Vec<f32>) -> Result<()> {
        self.assemble(chunks, track, address, Pace::Steady, out)
    }

    fn assemble(
        &mut self,
        chunks: &dyn Chunks,
        track: &Track,
        Address { segments, near, fade: others, .. }: Address,
        pace: Pace,
        out: &mut Vec<f32>,
    ) -> Result<()> {
        let channels = self.resident(chunks, segments, near.segment)?.shape.channels;
        let mut frame = |spot| self.frame(chunks, segments, spot, pace);
        out.clear();
        out.extend_from_slice(&frame(others.map_or(near, |[inwards, _]| inwards))?);
        if let Some([_, far]) = others {
            fade(out, &frame(near)?, &frame(far)?, channels);
        }
        let ranges = track.range.iter().cycle();
        out.iter_mut().zip(ranges).for_each(|(value, &(low, high))| *value = value.clamp(low, high));
        Ok(())
    }

    fn frame(&mut self, chunks: &dyn Chunks, segments: &[SegmentEntry], spot: Spot, pace: Pace) -> Result<Arc<[f32]>> {
        let resident = self.resident(chunks, segments, spot.segment)?;
        let (layout, segment) = match &resident.content {
            Content::Lossless(samples) => return Ok(Arc::clone(&samples.frames[spot.frame])),
            Content::Lossy(layout, segment) => (layout, segment),
        };
        let (number, samples) = &mut self.batches[spot.segment % 2];
        if *number != spot.segment || !samples.range.contains(&spot.frame) {
            match pace {
                Pace::Steady => segment.strip(layout, spot.frame, samples),
                Pace::Bulk => {
                    // The old batch goes first, so that the new one can have its memory.
                    drop(std::mem::take(samples));
                    *samples = segment.samples(layout, batch(resident.shape, spot.frame));
                }
            }
            *number = spot.segment;
        }
        Ok(Arc::clone(&samples.frames[spot.frame - samples.range.start]))
    }
}
