//! Making the samples of one vertex property from its segments, and keeping what the next sample is likely to need.

use std::ops::Range;
use std::sync::Arc;

use super::ahead::SegmentsAhead;
use super::chunks::Chunks;
use super::loader::Loader;
use super::memory::Lean;
use super::resident::Resident;
use super::shelf::Shelf;
use super::worker::Worker;
use crate::coding::blend::fade;
use crate::coding::model::STRIP;
use crate::coding::samples::{Samples, Shape};
use crate::error::{Context, Result, ensure};
use crate::format::address::{Address, Spot};
use crate::format::cuts::OVERLAP;
use crate::format::track::{SegmentEntry, Track};
use crate::scene::Vertices;

/// In bulk, frames are made in batches of about this many values in all properties, so that they are still in cache
/// when they are used.
const BATCH_VALUES: usize = 1 << 19;
/// Such a batch has at least this many frames, since each reads all coefficients.
const BATCH_FRAMES: usize = 4 * STRIP;

/// How frames are made.
#[derive(Clone, Copy)]
enum Pace {
    /// Many at once, on all threads, in memory that callers may keep.
    Bulk,
    /// A strip at a time, on this thread, in the same memory.
    Steady,
}

pub struct TrackDecoder {
    pub loader: Arc<Loader>,
    shelf: Shelf<Resident>,
    pub ahead: Option<Box<SegmentsAhead>>,
    /// In the lean mode, the only segment in memory, with its number. The shelf then stays empty.
    only: Option<(usize, Arc<Resident>)>,
    /// With its segment's number. One is for even segments and one for odd, since a cut needs one of each.
    batches: [(usize, Samples); 2],
    batch_values: usize,
}

/// The batch that has a frame.
fn batch(shape: Shape, frame: usize, values: usize) -> Range<usize> {
    let length = (values / (shape.vertices * shape.channels).max(1)).max(BATCH_FRAMES).next_multiple_of(STRIP);
    frame / length * length..shape.frames.min((frame / length + 1) * length)
}

/// The values of a slice's vertices, among so many of its pool.
pub fn values_of(vertices: Range<usize>, channels: usize, length: usize) -> Result<Range<usize>> {
    ensure!(vertices.end <= length / channels, Corrupt, "a slice passes the end of its pool");
    Ok(channels * vertices.start..channels * vertices.end)
}

impl TrackDecoder {
    /// The file has so many `tracks` with several frames.
    pub fn new(channels: usize, tracks: usize, lean: Option<Lean>) -> Self {
        Self {
            loader: Arc::new(Loader::new(channels, lean)),
            shelf: Shelf::default(),
            ahead: None,
            only: None,
            batches: Default::default(),
            batch_values: if lean.is_some() { 0 } else { BATCH_VALUES / tracks.max(1) },
        }
    }

    pub fn resident(&mut self, chunks: &dyn Chunks, segments: &[SegmentEntry], number: usize) -> Result<Arc<Resident>> {
        let found = match self.loader.lean {
            None => self.shelf.get(number, || {
                let early = self.ahead.as_mut().and_then(|ahead| ahead.take(&mut self.loader, segments, number));
                early.map_or_else(|| self.loader.load(chunks, &segments[number]), Ok)
            }),
            Some(_) => self.replace_only(chunks, segments, number),
        };
        found.at(format_args!("segment {number}"))
    }

    /// Makes a segment the only one in memory.
    fn replace_only(&mut self, chunks: &dyn Chunks, segments: &[SegmentEntry], number: usize) -> Result<Arc<Resident>> {
        if let Some((_, resident)) = self.only.as_ref().filter(|(held, _)| *held == number) {
            return Ok(Arc::clone(resident));
        }
        self.batches = Default::default();
        // A neighbour leaves behind the frames that the cross-fade between the two needs.
        if let Some((held, resident)) =
            self.only.take().filter(|(held, _)| held.abs_diff(number) == 1 && segments[*held].cloud.is_none())
        {
            let frames = resident.shape.frames;
            let edge = match held < number {
                true => frames.saturating_sub(OVERLAP + 1) / STRIP * STRIP..frames,
                false => 0..frames.min((OVERLAP + 1).next_multiple_of(STRIP)),
            };
            let (number, samples) = &mut self.batches[held % 2];
            resident.make(edge, samples);
            *number = held;
        }
        let mut resident = self.loader.load(chunks, &segments[number])?;
        // A single frame takes far less memory than its pose and its layout.
        if resident.shape.frames == 1 {
            resident = resident.into_plain();
            self.loader.forget_span();
        }
        let resident = Arc::new(resident);
        self.only = Some((number, Arc::clone(&resident)));
        Ok(resident)
    }

    /// Has the worker read the second of two segments, if there is room for both.
    pub fn prepare(&mut self, worker: &Worker, segments: &[SegmentEntry], numbers: [usize; 2]) {
        if self.loader.lean.is_none() {
            self.shelf.prepare(numbers, worker, || {
                let loader = Arc::clone(&self.loader);
                let entry = segments[numbers[1]].clone();
                move |chunks: &dyn Chunks| loader.load(chunks, &entry)
            });
        }
    }

    /// A sample for the caller to keep. It is whole, whatever the address's slice.
    pub fn sample(&mut self, chunks: &dyn Chunks, track: &Track, address: Address) -> Result<Vertices> {
        let values = if address.fade.is_none() && track.range.is_empty() {
            self.frame(chunks, address.segments, address.near, Pace::Bulk)?
        } else {
            let mut values = Vec::new();
            self.assemble(chunks, track, address, Pace::Bulk, None, &mut values)?;
            values.into()
        };
        // Reading the segment has read its faces.
        let topology = self.loader.topology(chunks, Address { slice: None, ..address }.faces());
        Ok(Vertices { topology: topology.at(format_args!("segment {}", address.near.segment))?, values })
    }

    /// The same, or only some `vertices` of it, in place of `out`. It allocates only for a new segment.
    pub fn write(
        &mut self,
        chunks: &dyn Chunks,
        track: &Track,
        address: Address,
        vertices: Option<Range<usize>>,
        out: &mut Vec<f32>,
    ) -> Result<()> {
        self.assemble(chunks, track, address, Pace::Steady, vertices, out)
    }

    fn assemble(
        &mut self,
        chunks: &dyn Chunks,
        track: &Track,
        Address { segments, near, fade: others, .. }: Address,
        pace: Pace,
        vertices: Option<Range<usize>>,
        out: &mut Vec<f32>,
    ) -> Result<()> {
        let channels = self.loader.channels;
        let mut frame = |spot| self.frame(chunks, segments, spot, pace);
        out.clear();
        let first = frame(others.map_or(near, |[inwards, _]| inwards))?;
        let values = vertices.map_or(Ok(0..first.len()), |vertices| values_of(vertices, channels, first.len()))?;
        out.extend_from_slice(&first[values.clone()]);
        // The next frames may take its memory.
        drop(first);
        if let Some([_, far]) = others {
            fade(out, &frame(near)?[values.clone()], &frame(far)?[values], channels);
        }
        let ranges = track.range.iter().cycle();
        out.iter_mut().zip(ranges).for_each(|(value, &(low, high))| *value = value.clamp(low, high));
        Ok(())
    }

    fn frame(&mut self, chunks: &dyn Chunks, segments: &[SegmentEntry], spot: Spot, pace: Pace) -> Result<Arc<[f32]>> {
        let (number, samples) = &self.batches[spot.segment % 2];
        let is_made = *number == spot.segment && samples.range.contains(&spot.frame);
        if is_made {
            self.shelf.favour(spot.segment);
        } else {
            let resident = self.resident(chunks, segments, spot.segment)?;
            if let Some(frame) = resident.ready(spot.frame) {
                return Ok(Arc::clone(frame));
            }
            let (number, samples) = &mut self.batches[spot.segment % 2];
            match pace {
                Pace::Steady => resident.make_strip(spot.frame, samples),
                Pace::Bulk => resident.make(batch(resident.shape, spot.frame, self.batch_values), samples),
            }
            *number = spot.segment;
        }
        let (_, samples) = &self.batches[spot.segment % 2];
        Ok(Arc::clone(&samples.frames[spot.frame - samples.range.start]))
    }
}
