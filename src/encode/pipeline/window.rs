//! The frames of one span that are coded together, and what coding them gives back.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::backends::Backends;
use super::job::{History, Job, Outcome};
use super::planner;
use super::promise::{Promise, promise};
use super::scheduler::Scheduler;
use crate::backend::cpu::Frames;
use crate::coding::holds::Anchors;
use crate::coding::samples::Shape;
use crate::encode::analyse::holds::Still;
use crate::encode::analyse::outliers::{self, Tamed};
use crate::encode::analyse::reference;
use crate::encode::clock::Timings;
use crate::encode::options::{Check, Options, Settings};
use crate::encode::search::pace::Allowance;
use crate::error::Result;
use crate::format::cuts::{Cuts, OVERLAP};
use crate::metrics::Bounds;
use crate::scene::Topology;

/// What all of an encoder's jobs share.
pub struct Engine {
    pub settings: Settings,
    pub check: Check,
    pub memory: u64,
    pub backends: Backends,
    pub scheduler: Scheduler,
}

impl Engine {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            settings: Settings::new(options)?,
            check: options.check,
            memory: options.memory,
            backends: Backends::new(options),
            scheduler: options.scheduler.clone(),
        })
    }
}

/// What all submeshes of a window have in common.
pub struct Window {
    pub engine: Arc<Engine>,
    /// Whether its jobs run on the thread that starts them.
    pub is_inline: bool,
    pub channels: usize,
    pub tolerance: f64,
    pub times: Vec<f64>,
    /// Whether the first frame is the last sample of the segment before, and the last frame the next part's first.
    pub ends: Cuts,
    /// Whether the span ends with it, so that no frame may be left over.
    pub is_last: bool,
    /// The most frames between two cuts.
    pub longest: usize,
    pub allowance: Allowance,
    /// Whether normals wait for the decoded frames.
    pub keeps_decoded: bool,
    /// Whether other spans lie beside its own.
    pub is_remeshed: bool,
}

/// One submesh's values in a run of frames.
#[derive(Clone, Default)]
pub struct Run {
    pub frames: Vec<Arc<[f32]>>,
    /// The bounds and the still vertices of each frame.
    pub bounds: Vec<Bounds>,
    pub stills: Vec<Still>,
}

impl Run {
    pub fn append(&mut self, later: Self) {
        self.frames.extend(later.frames);
        self.bounds.extend(later.bounds);
        self.stills.extend(later.stills);
    }

    /// Those from a frame on.
    pub fn from(&self, first: usize) -> Self {
        Self {
            frames: self.frames[first..].into(),
            bounds: self.bounds[first..].into(),
            stills: self.stills[first..].into(),
        }
    }

    /// The run with stand-ins for its outliers, and which of its frames are wild.
    fn tamed(&self, channels: usize, tolerance: f64) -> (Self, Vec<bool>) {
        let shape = Shape { vertices: self.frames[0].len() / channels, frames: self.frames.len(), channels };
        let Some(Tamed { frames, is_wild }) = outliers::tame(Frames::new(&self.frames, shape), &self.bounds, tolerance)
        else {
            return (self.clone(), vec![false; shape.frames]);
        };
        let bounds = frames.iter().map(|frame| Bounds::of(frame, channels)).collect();
        (Self { bounds, stills: Still::of_each(&frames, channels), frames }, is_wild)
    }
}

/// Where a segment lies in its window.
#[derive(Clone, Debug)]
pub struct Extent {
    pub frames: Range<usize>,
    pub cuts: Cuts,
}

/// How a window is cut in time.
#[derive(Clone)]
pub struct Plan {
    pub segments: Vec<Extent>,
    /// The first frame that the next window needs.
    pub kept_from: usize,
}

/// What the next window starts with.
pub struct Remainder {
    pub times: Vec<f64>,
    /// Whether the first of those frames is the last sample of a segment.
    pub has_margin: bool,
    /// For each submesh.
    pub runs: Vec<Run>,
}

/// What the span awaits of a window.
pub struct Sequel {
    pub remainder: Promise<Result<Remainder>>,
    /// For each submesh. They come only if the remainder does.
    pub histories: Vec<Promise<History>>,
}

/// What the writer awaits of a window.
pub struct Results {
    pub plan: Promise<Result<Plan>>,
    /// For each submesh. They come only if the plan does.
    pub jobs: Vec<Promise<Result<Outcome>>>,
}

impl Window {
    /// The most frames that a window leaves to the next, which has to upload them again.
    pub fn most_left_over(longest: usize) -> usize {
        longest / 2 + OVERLAP
    }

    /// Those of a segment with these cuts.
    pub fn anchors(&self, cuts: Cuts) -> Anchors {
        if self.is_remeshed && self.channels == 3 && self.tolerance > 0.0 && self.engine.settings.is_bounded() {
            // A span of one frame is its pose, so its neighbours take that lattice.
            let ends = Cuts { before: true, after: true };
            return Anchors { ends, tolerance: self.tolerance, spacing: reference::lone_lattice(self.tolerance) };
        }
        Anchors::at_cuts(cuts, self.tolerance, self.channels)
    }

    /// Starts a job for each submesh.
    pub fn start(self, submeshes: Vec<(Arc<Topology>, Run, History)>) -> (Sequel, Results) {
        let window = Arc::new(self);
        let (give_remainder, remainder) = promise();
        let (give_plan, plan) = promise();
        let mut sequel = Sequel { remainder, histories: Vec::new() };
        let mut results = Results { plan, jobs: Vec::new() };
        let tame = |(_, source, _): &(_, Run, _)| source.tamed(window.channels, window.tolerance);
        let (tamed, wild_frames): (Vec<_>, Vec<_>) = submeshes.par_iter().map(tame).unzip();

        let mut jobs = Vec::new();
        for ((topology, source, history), tamed) in submeshes.into_iter().zip(tamed) {
            let (give_history, next_history) = promise();
            let (give_outcome, outcome) = promise();
            sequel.histories.push(next_history);
            results.jobs.push(outcome);
            jobs.push((
                Job { window: Arc::clone(&window), topology, source, tamed, history, timings: Timings::default() },
                give_history,
                give_outcome,
            ));
        }
        planner::start(jobs, planner::wild_runs(&wild_frames), give_plan, give_remainder);
        (sequel, results)
    }
}
