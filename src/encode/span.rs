//! A run of frames with one topology: it buffers a window, and closes segments from the front of it.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;

use super::check::{Checked, check};
use super::engine::{Engine, Stage};
use super::plan::{Planned, plan};
use super::precision::Precision;
use super::reference::{Partition, Reference};
use super::reuse::Heading;
use super::scope::Scope;
use super::segment::{Job, Lossy};
use super::{outliers, prepare};
use crate::backend::cpu::{Cpu, Frames};
use crate::backend::{Backend, Window};
use crate::coding::blend::Cuts;
use crate::coding::samples::{Samples, Shape};
use crate::coding::{faces, lossless};
use crate::error::Result;
use crate::format::container::{ChunkId, ChunkWriter, Tag};
use crate::format::index::{OVERLAP, SegmentEntry};
use crate::format::limits;
use crate::metrics::Bounds;
use crate::scene::Topology;

/// Lossless coding is tried in full if its estimate is within this many times the lossy bytes.
const LOSSLESS_RIVALS_AT: f64 = 1.5;

pub struct Span {
    topology: Arc<Topology>,
    faces: ChunkId,
    channels: usize,
    tolerance: f64,
    /// The most frames between two cuts.
    longest: usize,
    /// The track's sample number of the first buffered frame.
    first: usize,
    times: Vec<f64>,
    source: Vec<Arc<[f32]>>,
    /// The source with stand-ins for its outliers, and the bounds of each such frame.
    frames: Vec<Arc<[f32]>>,
    bounds: Vec<Bounds>,
    resident: Option<Resident>,
    reference: Option<Arc<Reference>>,
    /// The next segments, as far as they are decided.
    planned: VecDeque<Planned>,
    /// The last segment's regions, and where its vertices were going at its end.
    previous: Option<(Arc<Partition>, Heading)>,
    /// The last segment's final frames, while the next must overlap them.
    tail: Option<Samples>,
}

/// The back end's copy of the first `frames` buffered frames.
struct Resident {
    backend: Arc<dyn Backend>,
    window: Box<dyn Window>,
    frames: usize,
}

/// A segment that has passed its check and is ready to write.
struct Closed {
    shape: Shape,
    bytes: Vec<u8>,
    partition: Option<Arc<Partition>>,
    checked: Checked,
}

impl Span {
    pub fn new(
        topology: &Arc<Topology>,
        channels: usize,
        tolerance: f64,
        first: usize,
        engine: &Engine,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<Self> {
        let vertices = limits::check("vertices", topology.vertices(), limits::VERTICES)?;
        limits::check("corners", topology.corners().len().max(topology.sizes().len()), limits::CORNERS)?;
        Ok(Self {
            faces: chunks.write(Tag::Faces, &faces::write(topology))?,
            topology: Arc::clone(topology),
            longest: engine.longest_segment(vertices * channels),
            channels,
            tolerance,
            first,
            times: Vec::new(),
            source: Vec::new(),
            frames: Vec::new(),
            bounds: Vec::new(),
            resident: None,
            reference: None,
            planned: VecDeque::new(),
            previous: None,
            tail: None,
        })
    }

    pub fn topology(&self) -> &Arc<Topology> {
        &self.topology
    }

    /// Returns the frame's bounds.
    pub fn push(&mut self, time: f64, values: &Arc<[f32]>) -> Bounds {
        self.times.push(time);
        self.source.push(Arc::clone(values));
        let bounds = Bounds::of(values, self.channels);
        let tamed = outliers::tame(values, &bounds, self.frames.last(), self.tolerance);
        self.bounds.push(tamed.as_ref().map_or_else(|| bounds.clone(), |tamed| Bounds::of(tamed, self.channels)));
        self.frames.push(tamed.unwrap_or_else(|| Arc::clone(values)));
        bounds
    }

    /// Whether the window holds the longest segment with its overlap on both sides.
    pub fn is_full(&self) -> bool {
        self.frames.len() > self.longest + usize::from(self.tail.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Codes and writes the first segment of the buffered frames.
    ///
    /// `None` means that the back end failed and the CPU has taken over, which may have room for more frames.
    pub fn close_segment(
        &mut self,
        engine: &mut Engine,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<Option<(SegmentEntry, Checked)>> {
        engine.timings.resume();
        let Closed { shape, bytes, partition, checked } = match self.code(engine) {
            Ok(closed) => closed,
            Err(error) => {
                engine.fall_back(error)?;
                self.planned.clear();
                self.longest = engine.longest_segment(self.topology.vertices() * self.channels);
                return Ok(None);
            }
        };
        let layout = self
            .reference
            .as_ref()
            .zip(partition.as_ref())
            .map(|(reference, partition)| reference.write(partition, chunks));
        let (layout, chunk) = (layout.transpose()?, chunks.write(Tag::Segment, &bytes)?);
        let entry = SegmentEntry { first: self.first, frames: shape.frames, chunk, faces: self.faces, layout };
        log::info!(
            "segment from frame {}: {shape:?}, {} bytes, worst error {}",
            self.times[0],
            bytes.len(),
            checked.deviation.worst
        );

        let frames = Frames::new(&self.frames, shape);
        self.previous = partition
            .zip(self.reference.as_ref())
            .map(|(partition, reference)| (partition, Heading::at_end(frames, &reference.order)));
        self.tail.clone_from(&checked.tail);
        self.planned.pop_front();
        self.advance(shape.frames - if self.tail.is_some() { OVERLAP } else { 0 });
        Ok(Some((entry, checked)))
    }

    fn advance(&mut self, count: usize) {
        self.first += count;
        self.times.drain(..count);
        self.source.drain(..count);
        self.frames.drain(..count);
        self.bounds.drain(..count);
        if let Some(resident) = &mut self.resident {
            resident.window.advance(count);
            resident.frames -= count;
        }
    }

    fn shape(&self, frames: usize) -> Shape {
        Shape { vertices: self.topology.vertices(), frames, channels: self.channels }
    }

    /// Runs the stages. It changes nothing that a second try on another back end could trip over.
    fn code(&mut self, engine: &mut Engine) -> Result<Closed> {
        let window = self.shape(self.frames.len());
        if self.tolerance == 0.0 || window.vertices == 0 {
            engine.credit(Cpu.name());
            return self.code_lossless(self.shape(window.frames.min(self.longest)), Cuts::default(), engine);
        }
        let is_outgrown =
            |old: &mut Arc<Reference>| self.planned.is_empty() && old.is_outgrown(&self.frames[window.frames - 1]);
        if self.reference.take_if(is_outgrown).is_some() {
            self.previous = None;
        }
        let reference = match &self.reference {
            Some(reference) => Arc::clone(reference),
            None => Arc::new(Reference::new(
                Frames::new(&self.frames, window),
                &self.bounds,
                &self.topology,
                self.tolerance,
                engine,
            )?),
        };
        self.reference = Some(Arc::clone(&reference));
        let mut resident = self.upload(window, engine)?;

        let settings = engine.settings;
        let scope = |shape: Shape| {
            let (frames, bounds) = (Frames::new(&self.frames, shape), Bounds::around(&self.bounds[..shape.frames]));
            let (precision, size) =
                (Precision::new(self.tolerance, &bounds, shape)?, bounds.size().max(self.tolerance));
            Some(Scope { frames, precision, reference: &reference, settings: &settings, size })
        };
        if let Some(scope) = scope(window).filter(|_| self.planned.is_empty()) {
            self.planned = plan(scope, &mut *resident.window, &mut engine.timings)?;
        }
        let shape = self.planned.front().map_or(window, |planned| self.shape(planned.frames));
        let goes_on = shape.frames < window.frames || self.is_full();
        let cuts = Cuts { before: self.tail.is_some(), after: goes_on && settings.overlaps };
        let escapes = outliers::escapes(&self.source, Frames::new(&self.frames, shape));
        let closed = match self.planned.front().zip(scope(shape)).zip(escapes) {
            Some(((planned, scope), escapes)) => {
                let job = Job { scope, planned, cuts, escapes, previous: self.previous.as_ref() };
                self.settle(job.code(&mut *resident.window, &mut engine.timings)?, &reference, cuts, engine)?
            }
            None => self.code_lossless(shape, cuts, engine)?,
        };
        engine.credit(resident.backend.name());
        self.resident = Some(resident);
        Ok(closed)
    }

    /// Takes the resident window, and brings it up to date.
    fn upload(&mut self, window: Shape, engine: &mut Engine) -> Result<Resident> {
        let mut resident = match self.resident.take().filter(|resident| Arc::ptr_eq(&resident.backend, &engine.backend))
        {
            Some(resident) => resident,
            None => {
                // A window that is not full is all that is left of the span.
                let largest = if self.is_full() { self.shape(self.longest + OVERLAP) } else { window };
                Resident { backend: Arc::clone(&engine.backend), window: engine.backend.window(largest)?, frames: 0 }
            }
        };
        resident.window.push(&self.frames[resident.frames..])?;
        resident.frames = window.frames;
        engine.timings.lap(Stage::Upload);
        Ok(resident)
    }

    /// Checks a lossy segment, unless storing its frames without loss is smaller.
    fn settle(&self, lossy: Lossy, reference: &Reference, cuts: Cuts, engine: &mut Engine) -> Result<Closed> {
        let (shape, bounded) = (lossy.samples.shape(), engine.settings.is_bounded());
        let cost = lossy.bytes.len() + reference.unwritten_bytes();
        let checked = self.check(lossy.samples, cuts, engine)?;
        if bounded && prepare::lossless_bytes(Frames::new(&self.source, shape)) < LOSSLESS_RIVALS_AT * cost as f64 {
            let rival = self.code_lossless(shape, cuts, engine)?;
            if rival.bytes.len() < cost {
                return Ok(rival);
            }
        }
        Ok(Closed { shape, bytes: lossy.bytes, partition: Some(lossy.partition), checked })
    }

    fn code_lossless(&self, shape: Shape, cuts: Cuts, engine: &mut Engine) -> Result<Closed> {
        let bytes = lossless::write(&prepare::anchored(Frames::new(&self.source, shape), cuts, self.tolerance), shape);
        engine.timings.lap(Stage::Recombine);
        let checked = self.check(lossless::read(&bytes, shape)?, cuts, engine)?;
        Ok(Closed { shape, bytes, partition: None, checked })
    }

    fn check(&self, decoded: Samples, cuts: Cuts, engine: &mut Engine) -> Result<Checked> {
        let bound = engine.settings.is_bounded().then_some(self.tolerance);
        let checked = check(&self.source, &self.times, self.tail.as_ref(), decoded, cuts, bound);
        engine.timings.lap(Stage::Check);
        checked
    }
}
