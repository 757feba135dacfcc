//! A run of frames with one topology. It cuts the mesh into submeshes, and hands on a window whenever one is full.

use std::sync::Arc;

use rayon::prelude::*;

use crate::backend::cpu::Frames;
use crate::coding::samples::Shape;
use crate::coding::submeshes::Submeshes;
use crate::coding::{cloth, faces};
use crate::encode::analyse::{outliers, submeshes};
use crate::encode::pipeline::job::History;
use crate::encode::pipeline::memory::MemoryPlan;
use crate::encode::pipeline::promise::{Promise, promise};
use crate::encode::pipeline::scheduler::{self, Cost};
use crate::encode::pipeline::window::{Engine, Remainder, Results, Run, Sequel, Window};
use crate::encode::search::pace::Allowance;
use crate::error::Result;
use crate::format::cuts::{Cuts, OVERLAP};
use crate::format::limits;
use crate::metrics::{Bounds, Spread};
use crate::scene::Topology;

/// A smaller submesh would cost more in bases and tables than any memory is worth.
const FEWEST_VERTICES: usize = 1024;
/// A submesh leaves one row in so many of its job for the overlaps of its regions.
const SPARE_ROWS: usize = 8;
/// A mesh that is smaller than so many tolerances has collapsed, and shows nothing of its shape.
const COLLAPSED: f64 = 100.0;

/// What a span's windows have in common.
#[derive(Clone)]
pub struct Terms {
    pub engine: Arc<Engine>,
    pub channels: usize,
    pub tolerance: f64,
    pub keeps_decoded: bool,
}

/// A window that has been started, as the writer needs it.
pub struct Started {
    pub topology: Arc<Topology>,
    pub submeshes: Arc<Submeshes>,
    /// With a span's first window.
    pub mesh: Option<Promise<CodedMesh>>,
    /// With a span's first window, the number of its first sample.
    pub first_sample: Option<usize>,
    pub results: Results,
}

/// The payloads of a span's faces, and of its submeshes if there are several.
pub struct CodedMesh {
    pub faces: Vec<u8>,
    pub labels: Option<Vec<u8>>,
}

/// What the frames of a span add up to.
#[derive(Default)]
pub struct Totals {
    pub range: Option<Bounds>,
    pub samples: u64,
    /// The sum of the squared distances from each frame's centroid.
    pub spread: f64,
}

pub struct Span {
    pub topology: Arc<Topology>,
    terms: Terms,
    /// Until the first window starts.
    first_sample: Option<usize>,
    /// The most frames between two cuts.
    longest: usize,
    /// Whether the first frame is the last sample of the segment before, and the last frame the next part's first.
    ends: Cuts,
    times: Vec<f64>,
    /// The frames that came before the mesh was cut, each with whether it is a sample of the span's own.
    uncut: Vec<(Arc<[f32]>, bool)>,
    cut: Option<Cut>,
    /// What the window before has yet to hand on. Its frames go before those here.
    remainder: Option<Promise<Result<Remainder>>>,
    histories: Vec<Promise<History>>,
    pub totals: Totals,
}

struct Cut {
    submeshes: Arc<Submeshes>,
    parts: Vec<Part>,
}

/// One submesh.
struct Part {
    topology: Arc<Topology>,
    run: Run,
    /// Its latest frame.
    latest: Option<Arc<[f32]>>,
}

impl Span {
    pub fn new(topology: &Arc<Topology>, terms: Terms, first_sample: usize, plan: &MemoryPlan) -> Result<Self> {
        limits::check("vertices", topology.vertices(), limits::VERTICES)?;
        limits::check("corners", topology.corners().len().max(topology.sizes().len()), limits::CORNERS)?;
        Ok(Self {
            topology: Arc::clone(topology),
            terms,
            first_sample: Some(first_sample),
            longest: plan.longest,
            ends: Cuts::default(),
            times: Vec::new(),
            uncut: Vec::new(),
            cut: None,
            remainder: None,
            histories: Vec::new(),
            totals: Totals::default(),
        })
    }

    /// Takes a neighbouring part's frame, before all others or after them, if its segments overlap.
    pub fn push_margin(&mut self, time: f64, values: &Arc<[f32]>) {
        let overlaps = self.terms.engine.settings.overlaps && self.terms.tolerance > 0.0 && !values.is_empty();
        if overlaps {
            let is_first = self.times.is_empty() && self.first_sample.is_some();
            *if is_first { &mut self.ends.before } else { &mut self.ends.after } = true;
            self.add(time, values, false);
        }
    }

    /// Takes a sample, and starts a window if that fills one.
    pub fn push(&mut self, time: f64, values: &Arc<[f32]>, plan: &MemoryPlan) -> Result<Option<Started>> {
        self.add(time, values, true);
        // The plan of the window before is not needed until its remainder could fill this one.
        if self.times.len() + Window::most_left_over(self.longest) > self.longest {
            self.take_remainder()?;
        }
        let is_full = self.remainder.is_none() && self.times.len() > self.longest + usize::from(self.ends.before);
        Ok(is_full.then(|| self.start_window(false, plan)))
    }

    /// Starts the last window, if any sample is left for one.
    pub fn close(&mut self, plan: &MemoryPlan) -> Result<Option<Started>> {
        self.take_remainder()?;
        Ok((self.times.len() > self.ends.margins()).then(|| self.start_window(true, plan)))
    }

    fn add(&mut self, time: f64, values: &Arc<[f32]>, is_own: bool) {
        self.times.push(time);
        if self.cut.is_some() {
            return self.distribute(values, is_own);
        }
        // A short span may need no cut, so that waits until the frames outgrow one job.
        self.uncut.push((Arc::clone(values), is_own));
        let is_large = self.uncut.len() * values.len() > self.terms.engine.settings.job_values;
        if is_large && Bounds::of(values, self.terms.channels).size() >= COLLAPSED * self.terms.tolerance {
            self.cut_mesh(self.longest + OVERLAP);
        }
    }

    /// Cuts the mesh into submeshes whose jobs have room for so many frames.
    fn cut_mesh(&mut self, frames: usize) {
        let Terms { ref engine, channels, tolerance, .. } = self.terms;
        let vertices = self.topology.vertices();
        let rows = engine.settings.job_values / Shape { vertices, frames, channels }.pitch();
        // The cloth mode pads each of its runs of frames, so its rows may be longer.
        let cloth_rows = engine.settings.job_values / (channels * frames.next_multiple_of(cloth::RUN_FRAMES));
        let most =
            (rows - rows / SPARE_ROWS).min(cloth_rows).max(FEWEST_VERTICES).min(engine.settings.submesh_vertices);
        let most = most.max(vertices.div_ceil(limits::SUBMESHES / 2));

        let uncut = std::mem::take(&mut self.uncut);
        let values = Vec::from_iter(uncut.iter().map(|(values, _)| Arc::clone(values)));
        let submeshes = if vertices <= most {
            Submeshes::whole(vertices)
        } else if tolerance == 0.0 {
            Submeshes::ranges(vertices, most)
        } else {
            submeshes::cut(&values, channels, &self.topology, most)
        };
        let source = Frames::new(&values, Shape { vertices, frames: values.len(), channels });
        let submeshes = outliers::set_apart(submeshes, source, tolerance);
        // Each frame is to be freed as soon as it has been distributed.
        drop(values);
        let topologies = match submeshes.count() {
            1 => vec![Arc::clone(&self.topology)],
            _ => submeshes.topologies(&self.topology).into_iter().map(Arc::new).collect(),
        };
        let parts =
            topologies.into_iter().map(|topology| Part { topology, run: Run::default(), latest: None }).collect();
        self.cut = Some(Cut { submeshes: Arc::new(submeshes), parts });
        uncut.into_iter().for_each(|(values, is_own)| self.distribute(&values, is_own));
    }

    /// Gives each submesh its values, and measures them while they are in the cache.
    fn distribute(&mut self, values: &Arc<[f32]>, is_own: bool) {
        let Some(Cut { submeshes, parts }) = &mut self.cut else { return };
        let channels = self.terms.channels;
        let take = |(part, values): (&mut Part, Arc<[f32]>)| {
            let bounds = Bounds::of(&values, channels);
            let spread = Spread::of(&values, channels);
            part.run.push(values, bounds.clone(), &mut part.latest);
            (bounds, spread)
        };
        let measured: Vec<_> = parts.par_iter_mut().zip(submeshes.split(values, channels)).map(take).collect();
        if is_own && !values.is_empty() {
            let (bounds, spreads): (Vec<_>, Vec<_>) = measured.into_iter().unzip();
            self.totals.range = self.totals.range.take().into_iter().chain(bounds).reduce(Bounds::union);
            self.totals.spread += spreads.into_iter().fold(Spread::default(), Spread::merge).squared;
            self.totals.samples += self.topology.vertices() as u64;
        }
    }

    fn take_remainder(&mut self) -> Result<()> {
        let Some((remainder, cut)) = self.remainder.take().zip(self.cut.as_mut()) else { return Ok(()) };
        let Remainder { times, has_margin, runs } = remainder.wait()?;
        self.times.splice(..0, times);
        self.ends.before = has_margin;
        for (part, earlier) in cut.parts.iter_mut().zip(runs) {
            let later = std::mem::replace(&mut part.run, earlier);
            part.run.append(later);
        }
        Ok(())
    }

    fn start_window(&mut self, is_last: bool, plan: &MemoryPlan) -> Started {
        if self.cut.is_none() {
            self.cut_mesh(if is_last { self.times.len() } else { self.longest + OVERLAP });
        }
        let Some(Cut { submeshes, parts }) = &mut self.cut else { unreachable!("the mesh has just been cut") };
        let Terms { engine, channels, tolerance, keeps_decoded } = self.terms.clone();
        let is_inline = scheduler::is_alone();
        let first_sample = self.first_sample.take();
        let mesh = first_sample.map(|_| code_mesh(&engine, is_inline, &self.topology, submeshes));

        let allowance = if engine.settings.opens_quickly { Allowance::new(plan.frame_values) } else { Allowance::ANY };
        let window = Window {
            times: std::mem::take(&mut self.times),
            ends: self.ends,
            longest: self.longest,
            engine,
            is_inline,
            channels,
            tolerance,
            is_last,
            allowance,
            keeps_decoded,
        };
        log::debug!("window of {} frames in {} submeshes", window.times.len(), parts.len());
        let mut histories = std::mem::take(&mut self.histories).into_iter().map(Promise::wait);
        let job = |part: &mut Part| {
            (Arc::clone(&part.topology), std::mem::take(&mut part.run), histories.next().unwrap_or_default())
        };
        let (Sequel { remainder, histories }, results) = window.start(parts.iter_mut().map(job).collect());
        self.remainder = Some(remainder);
        self.histories = histories;
        Started { topology: Arc::clone(&self.topology), submeshes: Arc::clone(submeshes), mesh, first_sample, results }
    }
}

/// Starts the task that codes a span's faces and submeshes.
fn code_mesh(
    engine: &Engine,
    is_inline: bool,
    topology: &Arc<Topology>,
    submeshes: &Arc<Submeshes>,
) -> Promise<CodedMesh> {
    let (fulfiller, payloads) = promise();
    let topology = Arc::clone(topology);
    let submeshes = Arc::clone(submeshes);
    // Its memory is among what is planned for each vertex.
    engine.scheduler.run(is_inline, Cost::default(), move |_| {
        let labels = || (submeshes.count() > 1).then(|| submeshes.write(&topology));
        let (faces, labels) = rayon::join(|| faces::write(&topology), labels);
        fulfiller.fulfil(CodedMesh { faces, labels });
    });
    payloads
}
