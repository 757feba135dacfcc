//! The buffered frames of a span, from the front of which segments are drafted.

use std::collections::VecDeque;
use std::sync::Arc;

use super::clock::Stage;
use super::draft::Job;
use super::engine::Engine;
use super::plan::{Planned, plan};
use super::precision::Precision;
use super::reference::{Partition, Reference};
use super::reuse::Heading;
use super::scope::Scope;
use super::segment::{Lossy, Unfinished};
use super::surroundings::Margin;
use super::{guess, outliers};
use crate::backend::cpu::Frames;
use crate::backend::{self, Backend};
use crate::coding::samples::Shape;
use crate::error::Result;
use crate::format::cuts::{Cuts, OVERLAP};
use crate::metrics::Bounds;
use crate::scene::Topology;

pub struct Window {
    topology: Arc<Topology>,
    channels: usize,
    tolerance: f64,
    /// The most frames between two cuts.
    longest: usize,
    /// The number of the next segment's first sample.
    first: usize,
    /// Whether the first frame is the last sample of the segment before, and the last frame the next part's first.
    ends: Cuts,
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
    /// How many of the next segments leave the cloth form untried.
    cloth_pause: usize,
}

/// The back end's copy of the first `frames` frames.
struct Resident {
    backend: Arc<dyn Backend>,
    window: Box<dyn backend::Window>,
    frames: usize,
}

impl Window {
    pub fn new(topology: &Arc<Topology>, channels: usize, tolerance: f64, first: usize, engine: &Engine) -> Self {
        Self {
            topology: Arc::clone(topology),
            longest: engine.longest_segment(topology.vertices(), channels),
            channels,
            tolerance,
            first,
            ends: Cuts::default(),
            times: Vec::new(),
            source: Vec::new(),
            frames: Vec::new(),
            bounds: Vec::new(),
            resident: None,
            reference: None,
            planned: VecDeque::new(),
            previous: None,
            cloth_pause: 0,
        }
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

    /// Takes a neighbouring part's frame, before all others or after them, if its segments overlap.
    pub fn push_margin(&mut self, (time, vertices): Margin, engine: &Engine) {
        if engine.settings.overlaps && self.is_lossy() && vertices.topology == self.topology {
            *if self.frames.is_empty() { &mut self.ends.before } else { &mut self.ends.after } = true;
            self.push(time, &vertices.values);
        }
    }

    fn is_lossy(&self) -> bool {
        self.tolerance > 0.0 && self.topology.vertices() > 0
    }

    /// Whether it holds the longest segment with its overlap on both sides.
    pub fn is_full(&self) -> bool {
        self.frames.len() > self.longest + usize::from(self.ends.before)
    }

    /// Whether it has no sample of its own left.
    pub fn is_empty(&self) -> bool {
        self.frames.len() == self.ends.margins()
    }

    /// Drafts the first segment, and moves past it.
    ///
    /// `None` means that the back end failed and the CPU has taken over, which may have room for more frames.
    pub fn take_segment(&mut self, engine: &mut Engine) -> Result<Option<Unfinished>> {
        let (shape, cuts, lossy) = match self.draft(engine) {
            Ok(drafted) => drafted,
            Err(error) => {
                engine.fall_back(error)?;
                self.planned.clear();
                self.longest = engine.longest_segment(self.topology.vertices(), self.channels);
                return Ok(None);
            }
        };
        let heading = |reference: &Reference| Heading::at_end(Frames::new(&self.frames, shape), &reference.order);
        let reused = lossy.as_ref().filter(|_| engine.settings.estimates);
        self.previous = reused.map(|lossy| (Arc::clone(&lossy.draft.partition), heading(&lossy.reference)));
        let segment = Unfinished {
            first: self.first,
            times: self.times[..shape.frames].to_vec(),
            source: self.source[..shape.frames].to_vec(),
            tolerance: self.tolerance,
            settings: engine.settings,
            device: engine.device().filter(|_| self.resident.is_some()),
            shape,
            cuts,
            lossy,
        };
        self.planned.pop_front();
        let shuns_cloth = segment.lossy.as_ref().is_some_and(|lossy| lossy.draft.shuns_cloth);
        self.cloth_pause = if shuns_cloth { guess::CLOTH_PAUSE } else { self.cloth_pause.saturating_sub(1) };
        (self.first, self.ends.before) = (self.first + shape.frames - cuts.margins(), cuts.after);
        self.advance(shape.frames - if cuts.after { OVERLAP } else { 0 });
        Ok(Some(segment))
    }

    fn advance(&mut self, count: usize) {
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

    /// It changes nothing that a second try on another back end could trip over.
    fn draft(&mut self, engine: &mut Engine) -> Result<(Shape, Cuts, Option<Lossy>)> {
        let window = self.shape(self.frames.len());
        if !self.is_lossy() {
            let longest = self.longest.min(engine.allowance().lossless_frames());
            return Ok((self.shape(window.frames.min(longest)), Cuts::default(), None));
        }
        let is_outgrown =
            |old: &mut Arc<Reference>| self.planned.is_empty() && old.is_outgrown(&self.frames[window.frames - 1]);
        if self.reference.take_if(is_outgrown).is_some() {
            self.previous = None;
        }
        let frames = Frames::new(&self.frames, window);
        let reference = match &self.reference {
            Some(reference) => Arc::clone(reference),
            None => Arc::new(Reference::new(frames, &self.bounds, &self.topology, self.tolerance, engine)?),
        };
        self.reference = Some(Arc::clone(&reference));
        // Coding the pose is serial, so it fills the gaps that the stages leave on other threads.
        rayon::join(|| self.draft_on(&reference, engine), || reference.code_pose()).0
    }

    fn draft_on(&mut self, reference: &Arc<Reference>, engine: &mut Engine) -> Result<(Shape, Cuts, Option<Lossy>)> {
        let (window, settings) = (self.shape(self.frames.len()), engine.settings);
        let mut resident = self.upload(window, engine)?;
        let scope = |shape: Shape| {
            let (frames, bounds) = (Frames::new(&self.frames, shape), Bounds::around(&self.bounds[..shape.frames]));
            let (precision, size) =
                (Precision::new(self.tolerance, &bounds, shape)?, bounds.size().max(self.tolerance));
            Some(Scope { frames, precision, reference, settings: &settings, size })
        };
        if let Some(scope) = scope(window).filter(|_| self.planned.is_empty()) {
            self.planned = plan(scope, &mut *resident.window, &mut engine.clock)?;
            self.planned.iter_mut().for_each(|planned| planned.cloth &= self.cloth_pause == 0);
            if let Some(planned) = self.planned.front().filter(|_| settings.opens_quickly) {
                let job = Job { scope: scope.part(0..planned.frames), planned, previous: None };
                self.planned = engine.allowance().split(&job, &mut *resident.window, &mut engine.clock)?;
            }
        }
        let shape = self.planned.front().map_or(window, |planned| self.shape(planned.frames));
        let goes_on = shape.frames < window.frames || self.is_full() || self.ends.after;
        let cuts = Cuts { before: self.ends.before, after: goes_on && settings.overlaps };
        let escapes = outliers::escapes(&self.source, Frames::new(&self.frames, shape));
        let lossy = self.planned.front().zip(scope(shape)).zip(escapes).map(|((planned, scope), escapes)| {
            let job = Job { scope, planned, previous: self.previous.as_ref() };
            let (Scope { frames, precision, size, .. }, reference) = (scope, Arc::clone(reference));
            let draft = job.draft(&mut *resident.window, &mut engine.clock);
            draft.map(|draft| Lossy { frames: frames.values.to_vec(), escapes, precision, size, reference, draft })
        });
        let lossy = lossy.transpose()?;
        self.resident = Some(resident);
        Ok((shape, cuts, lossy))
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
        engine.clock.lap(Stage::Upload);
        Ok(resident)
    }
}
