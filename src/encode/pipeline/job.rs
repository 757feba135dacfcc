//! A job: one submesh in one window. It searches for each segment's choices, and then codes and checks the segments.
//!
//! Both halves depend only on the job and a back end. So where a device fails, the CPU simply runs that half again.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::memory;
use super::scheduler::{Cost, Share};
use super::window::{Extent, Run, Window};
use crate::backend::cpu::{Cpu, Frames};
use crate::backend::{Backend, Loaded};
use crate::coding::escapes::Escapes;
use crate::coding::samples::Shape;
use crate::encode::analyse::outliers;
use crate::encode::analyse::precision::Precision;
use crate::encode::analyse::reference::{Partition, Reference};
use crate::encode::analyse::reuse::Heading;
use crate::encode::analyse::scope::Scope;
use crate::encode::clock::{Clock, Stage, Timings};
use crate::encode::search::choice::{Brief, Choice, Searcher};
use crate::encode::search::guess::Habit;
use crate::encode::search::plan::{Planned, plan};
use crate::encode::search::rigid::Rigid;
use crate::encode::segment::{Coded, Lossy, Segment};
use crate::error::{ErrorKind, Result};
use crate::metrics::Bounds;
use crate::scene::Topology;

pub struct Job {
    pub window: Arc<Window>,
    pub topology: Arc<Topology>,
    pub source: Run,
    /// The same with stand-ins for the outliers, which is what the stages see.
    pub tamed: Run,
    pub history: History,
    /// Of what was [prepared](Self::prepare).
    pub timings: Timings,
}

/// What a submesh's search hands on from one window to the next.
#[derive(Clone, Default)]
pub struct History {
    reference: Option<Arc<Reference>>,
    /// Whether a segment has the reference's pose, so that it adds nothing to the next.
    is_pose_used: bool,
    /// The last segment's regions, and where its vertices were going at its end.
    previous: Option<Arc<(Arc<Partition>, Heading)>>,
    habit: Habit,
}

/// A job's search while it runs.
pub struct Search<'a> {
    pub job: &'a Job,
    /// None for a job without loss.
    loaded: Option<&'a dyn Loaded>,
    history: History,
    drafts: Vec<Draft>,
    clock: Clock,
}

/// A segment whose choices are made. Without any it is lossless.
struct Draft {
    extent: Extent,
    lossy: Option<(Choice, Escapes)>,
    is_pose_used: bool,
}

/// A job whose choices are made.
pub struct Searched {
    lease: Lease,
    history: History,
    drafts: Vec<Draft>,
    timings: Timings,
}

/// A job's frames on a back end, with its share of the device's memory.
struct Lease {
    loaded: Option<Box<dyn Loaded>>,
    /// The back end's name, unless it is the CPU.
    device: Option<String>,
    _share: Share,
}

/// A job that is done.
pub struct Outcome {
    /// Each with the name of the back end that coded it.
    pub segments: Vec<(Coded, String)>,
    pub timings: Timings,
}

impl Searched {
    pub fn history(&self) -> History {
        self.history.clone()
    }
}

impl Job {
    pub fn is_lossy(&self) -> bool {
        self.window.tolerance > 0.0 && self.topology.vertices() > 0
    }

    fn shape(&self) -> Shape {
        Shape { vertices: self.topology.vertices(), frames: self.source.frames.len(), channels: self.window.channels }
    }

    fn device(&self) -> Option<&dyn Backend> {
        self.window.engine.backends.device(self.shape().values()).filter(|_| self.is_lossy())
    }

    /// How many jobs like it fit the host's memory at once.
    pub fn fitting_on_host(&self) -> u64 {
        let Window { ref engine, keeps_decoded, is_last, .. } = *self.window;
        let shape = self.shape();
        // Decoded frames for normals take as much as the CPU's own work would.
        let check = self.device().filter(|_| !keeps_decoded).map(|_| engine.check);
        let own_values = if is_last { shape.vertices * shape.channels } else { 0 };
        memory::concurrent_jobs(engine.memory, shape.values(), own_values, check)
    }

    /// Gives the job to `work` once the budgets have room for it.
    pub fn schedule(self, work: impl FnOnce(Self, Share) + Send + 'static) {
        let window = Arc::clone(&self.window);
        let values = self.shape().values();
        let on_host = self.fitting_on_host();
        let on_device = self.device().map_or(usize::MAX, |device| device.concurrent_jobs(values));
        window.engine.scheduler.run(window.is_inline, Cost::one_of(on_host, on_device), |share| work(self, share));
    }

    /// Makes the reference before the search needs it. If that fails, the search meets the same fault and deals with it.
    pub fn prepare(&mut self) {
        let mut clock = Clock::start();
        if self.is_lossy()
            && let Ok(history) = self.history_with_reference(self.device().unwrap_or(&Cpu), &mut clock)
        {
            self.history = history;
            self.timings = clock.timings;
        }
    }

    /// Loads the frames, and lets `steps` search the segments.
    pub fn search<T>(&self, share: Share, steps: impl Fn(&mut Search) -> Result<T>) -> Result<(Searched, T)> {
        let attempt = |backend: &dyn Backend| -> Result<_> {
            let mut clock = Clock::start();
            let history =
                if self.is_lossy() { self.history_with_reference(backend, &mut clock)? } else { History::default() };
            let loaded =
                self.is_lossy().then(|| backend.load(Frames::new(&self.tamed.frames, self.shape()))).transpose()?;
            clock.lap(Stage::Upload);

            let reference = history.reference.clone();
            let mut search = Search { job: self, loaded: loaded.as_deref(), history, drafts: Vec::new(), clock };
            // Coding the pose is serial, so another thread may do that meanwhile.
            let found = rayon::in_place_scope(|threads| {
                threads.spawn(|_| _ = reference.as_deref().map(Reference::pose_bytes));
                steps(&mut search)
            })?;
            let Search { history, drafts, mut clock, .. } = search;
            clock.lap(Stage::Prepare);
            Ok((loaded, history, drafts, clock.timings, found))
        };

        let mut device = self.device();
        let (loaded, history, drafts, timings, found) = match attempt(device.unwrap_or(&Cpu)) {
            Err(error) if device.take().is_some() => {
                self.window.engine.backends.fall_back(error)?;
                attempt(&Cpu)?
            }
            other => other?,
        };
        let lease = Lease { loaded, device: device.map(Backend::name), _share: share };
        Ok((Searched { lease, history, drafts, timings }, found))
    }

    /// The history, with a new reference if it has none that still suits.
    fn history_with_reference(&self, backend: &dyn Backend, clock: &mut Clock) -> Result<History> {
        let Run { frames: tamed, bounds, .. } = &self.tamed;
        if self.history.reference.as_ref().is_some_and(|reference| !reference.is_outgrown(&tamed[tamed.len() - 1])) {
            return Ok(self.history.clone());
        }
        let Window { tolerance, ref engine, .. } = *self.window;
        let frames = Frames::new(tamed, self.shape());
        let reference = Reference::new(frames, bounds, &self.topology, tolerance, &engine.settings, backend, clock)?;
        Ok(History { reference: Some(Arc::new(reference)), ..History::default() })
    }

    /// `None` if no grid suits these frames.
    fn scope<'a>(&'a self, reference: Option<&'a Reference>, frames: Range<usize>) -> Option<Scope<'a>> {
        let reference = reference?;
        let tolerance = self.window.tolerance;
        let bounds = Bounds::around(&self.tamed.bounds[frames.clone()]);
        let first = frames.start;
        let frames = Frames::new(&self.tamed.frames, self.shape()).part(frames);
        let precision = Precision::new(tolerance, &bounds, frames.shape)?;
        let size = bounds.size().max(tolerance);
        Some(Scope { frames, first, precision, reference, settings: &self.window.engine.settings, size })
    }

    /// Codes and checks the segments, side by side.
    pub fn code(self, Searched { lease, history, drafts, mut timings }: Searched) -> Result<Outcome> {
        // The device's memory is free for the next job as soon as the last segment is on its way to the check.
        let shared_lease = Arc::new(lease);
        let leases = vec![shared_lease; drafts.len()];
        let code = |(draft, lease): (Draft, Arc<Lease>)| {
            let mut clock = Clock::start();
            let coded = self.code_segment(history.reference.as_deref(), &draft, lease, &mut clock)?;
            Ok((coded, clock.timings))
        };
        // One at a time, each has the memory of the one before, still in the cache.
        let coded: Vec<_> = match self.window.is_inline {
            true => drafts.into_iter().zip(leases).map(code).collect::<Result<_>>()?,
            false => drafts.into_par_iter().zip(leases).map(code).collect::<Result<_>>()?,
        };
        timings.add(&self.timings);
        coded.iter().for_each(|(_, own)| timings.add(own));
        log::debug!("job of {:?} from frame {}: {timings:?}", self.shape(), self.window.times[0]);
        Ok(Outcome { segments: coded.into_iter().map(|(segment, _)| segment).collect(), timings })
    }

    fn code_segment(
        &self,
        reference: Option<&Reference>,
        draft: &Draft,
        lease: Arc<Lease>,
        clock: &mut Clock,
    ) -> Result<(Coded, String)> {
        let Window { engine, times, tolerance, keeps_decoded, .. } = &*self.window;
        let Extent { frames, cuts } = draft.extent.clone();
        let segment = Segment {
            source: Frames::new(&self.source.frames, self.shape()).part(frames.clone()),
            times: &times[frames.clone()],
            cuts,
            anchors: self.window.anchors(cuts),
            tolerance: *tolerance,
            is_bounded: engine.settings.is_bounded(),
            keeps_decoded: *keeps_decoded,
        };
        let Some((((choice, escapes), scope), loaded)) =
            draft.lossy.as_ref().zip(self.scope(reference, frames.clone())).zip(lease.loaded.as_deref())
        else {
            return Ok((segment.lossless(clock)?, Cpu.name()));
        };
        let lossy = Lossy {
            segment,
            scope,
            stills: &self.tamed.stills[frames],
            choice,
            escapes,
            is_pose_used: draft.is_pose_used,
        };

        let device = lease.device.clone();
        let encoded = lossy.encode(loaded, device.as_ref().map(|_| engine.check), clock);
        drop(lease);
        match (encoded.and_then(|encoded| lossy.finish(encoded, clock)), device) {
            (Err(error), Some(_)) => {
                // Whatever is wrong with its bytes is the device's doing.
                engine.backends.fall_back(ErrorKind::Device.because(error))?;
                let loaded = Cpu.load(Frames::new(&self.tamed.frames, self.shape()))?;
                Ok((lossy.finish(lossy.encode(&*loaded, None, clock)?, clock)?, Cpu.name()))
            }
            (coded, device) => Ok((coded?, device.unwrap_or_else(|| Cpu.name()))),
        }
    }
}

impl Search<'_> {
    /// The segments at the front of some frames, or `None` if no grid suits those.
    ///
    /// The last of several is left out if `is_left_over` says so of its length.
    pub fn plan(&mut self, frames: Range<usize>, is_left_over: impl Fn(usize) -> bool) -> Result<Option<Vec<Planned>>> {
        let Some((scope, loaded)) = self.job.scope(self.history.reference.as_deref(), frames).zip(self.loaded) else {
            return Ok(None);
        };
        let mut planned = plan(scope, loaded, &mut self.clock)?;
        if planned.len() > 1 && is_left_over(planned[planned.len() - 1].frames) {
            planned.pop();
        }
        if scope.settings.opens_quickly {
            let whole = &planned[0];
            let searcher = Searcher { scope: scope.part(0..whole.frames), loaded, rigid: &whole.rigid, previous: None };
            planned = self.job.window.allowance.split(searcher, whole, self.history.habit, &mut self.clock)?;
        }
        Ok(Some(planned))
    }

    /// Makes the choices of the next segment, and gives the brief for the submeshes that follow.
    ///
    /// Without a `rigid` partition from a plan, a rule finds one.
    pub fn segment(&mut self, extent: &Extent, brief: &Brief, rigid: Option<Arc<Rigid>>) -> Result<Brief> {
        let Self { job, history, clock, .. } = self;
        let mut draft = Draft { extent: extent.clone(), lossy: None, is_pose_used: history.is_pose_used };
        let previous = history.previous.take();
        let mut followers = brief.clone();

        let scope = job.scope(history.reference.as_deref(), extent.frames.clone());
        let source = &job.source.frames[extent.frames.clone()];
        let escapes = scope.and_then(|it| outliers::escapes(source, it.frames, job.window.anchors(extent.cuts)));
        if let (Some(scope), Some(escapes), Some(loaded)) = (scope, escapes, self.loaded) {
            let before = self.drafts.last().and_then(|draft| draft.lossy.as_ref()).map(|(choice, _)| &choice.rigid);
            let rigid = rigid.unwrap_or_else(|| Rigid::by_rule(scope, before));
            clock.lap(Stage::Plan);
            let searcher = Searcher { scope, loaded, rigid: &rigid, previous: previous.as_deref() };
            let choice;
            if scope.settings.estimates {
                (choice, followers) = searcher.choose(brief, clock)?;
                let heading = Heading::at_end(scope.frames, &scope.reference.order);
                history.previous = Some(Arc::new((Arc::clone(&choice.partition), heading)));
            } else {
                (choice, history.habit) = searcher.guess(brief.tries_cloth(), history.habit, clock)?;
            }
            choice.partition.choose();
            history.is_pose_used = true;
            draft.lossy = Some((choice, escapes));
        }
        self.drafts.push(draft);
        Ok(followers)
    }
}
