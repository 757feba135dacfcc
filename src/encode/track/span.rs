//! A run of frames with one topology. It cuts the mesh into submeshes, and hands on a window whenever one is full.

use std::sync::Arc;

use super::cut::{Cut, IN_A_TASK, Part};
use crate::backend::cpu::Frames;
use crate::coding::samples::Shape;
use crate::coding::submeshes::Submeshes;
use crate::coding::{cloth, faces};
use crate::encode::analyse::{outliers, submeshes};
use crate::encode::pipeline::job::History;
use crate::encode::pipeline::memory::{self, MemoryPlan};
use crate::encode::pipeline::promise::{Promise, promise};
use crate::encode::pipeline::scheduler::{self, Cost};
use crate::encode::pipeline::window::{Engine, Remainder, Results, Sequel, Window};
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
/// A mesh that has to be cut however short its span is cut after so many frames, which spares the rest a copy.
const EARLY_CUT: usize = 4;

/// What a span's windows have in common.
#[derive(Clone)]
pub struct Terms {
    pub engine: Arc<Engine>,
    pub channels: usize,
    pub tolerance: f64,
    pub keeps_decoded: bool,
    /// Whether its faces are known to change, so that what is still must stay so from one span to the next.
    pub is_remeshed: bool,
}

/// A window that has been started, as the writer needs it.
pub struct Started {
    pub topology: Arc<Topology>,
    pub submeshes: Arc<Submeshes>,
    /// With a span's first window.
    pub mesh: Option<CodedMesh>,
    /// With a span's first window, the number of its first sample.
    pub first_sample: Option<usize>,
    pub results: Results,
}

/// The payloads of a span's faces, and of its submeshes if there are several.
pub struct CodedMesh {
    pub faces: Promise<Vec<u8>>,
    pub labels: Option<Promise<Vec<u8>>>,
}

impl CodedMesh {
    pub fn is_ready(&mut self) -> bool {
        self.faces.is_ready() && self.labels.as_mut().is_none_or(Promise::is_ready)
    }
}

/// What the frames of a span add up to.
#[derive(Default)]
pub struct Totals {
    pub range: Option<Bounds>,
    pub samples: u64,
    /// The sum of the squared distances from each frame's centroid.
    pub spread: f64,
}

impl Totals {
    /// Those of one frame that has vertices.
    pub fn of(values: &[f32], channels: usize) -> Self {
        let samples = (values.len() / channels) as u64;
        Self { range: Some(Bounds::of(values, channels)), samples, spread: Spread::of(values, channels).squared }
    }

    pub fn add(&mut self, Self { range, samples, spread }: Self) {
        self.range = self.range.take().into_iter().chain(range).reduce(Bounds::union);
        self.samples += samples;
        self.spread += spread;
    }
}

pub struct Span {
    pub topology: Arc<Topology>,
    terms: Terms,
    /// Both until the first window starts.
    first_sample: Option<usize>,
    mesh: Option<CodedMesh>,
    /// The most frames between two cuts.
    longest: usize,
    /// Whether the first frame is the last sample of the segment before, and the last frame the next part's first.
    ends: Cuts,
    times: Vec<f64>,
    /// The frames that have yet to be split among the submeshes, each with whether it is a sample of the span's own.
    uncut: Vec<(Arc<[f32]>, bool)>,
    /// How many of them are split at once.
    wave: usize,
    cut: Option<Cut>,
    /// What the window before has yet to hand on. Its frames go before those here.
    remainder: Option<Promise<Result<Remainder>>>,
    histories: Vec<Promise<History>>,
    pub totals: Totals,
}

impl Span {
    pub fn new(topology: &Arc<Topology>, terms: Terms, first_sample: usize, plan: &MemoryPlan) -> Result<Self> {
        limits::check("vertices", topology.vertices(), limits::VERTICES)?;
        limits::check("corners", topology.corners().len().max(topology.sizes().len()), limits::CORNERS)?;
        // Coding the faces is serial and needs no frame, so it starts first.
        let shared = Arc::clone(topology);
        let faces = code_aside(&terms.engine, move || faces::write(&shared));
        let threads = if scheduler::is_alone() { 0 } else { rayon::current_num_threads() };
        let wave_values = (threads * IN_A_TASK).min(plan.splitting as usize / size_of::<f32>());
        Ok(Self {
            topology: Arc::clone(topology),
            mesh: Some(CodedMesh { faces, labels: None }),
            wave: (wave_values / (topology.vertices() * terms.channels).max(1)).max(1),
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
        // Other objects may have appeared since, or normals may have become less compact.
        self.longest = self.longest.min(plan.longest);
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

    /// About the memory that ending it would free.
    pub fn open_bytes(&self) -> u64 {
        let Terms { channels, keeps_decoded, .. } = self.terms;
        // Until a window has started, it has nothing but its frames.
        let windows = self.first_sample.is_none().then_some(self.longest);
        memory::span_bytes(self.topology.vertices() * channels, self.times.len(), windows, keeps_decoded)
    }

    fn add(&mut self, time: f64, values: &Arc<[f32]>, is_own: bool) {
        self.times.push(time);
        self.uncut.push((Arc::clone(values), is_own));
        if self.cut.is_none() && self.is_time_to_cut(values) {
            self.cut_mesh(self.longest + OVERLAP);
        }
        if self.uncut.len() >= self.wave {
            self.distribute();
        }
    }

    /// A short span may need fewer submeshes, so the cut waits until the frames outgrow one job.
    fn is_time_to_cut(&self, latest: &Arc<[f32]>) -> bool {
        let Terms { ref engine, channels, tolerance, .. } = self.terms;
        let count = |frames: usize| self.topology.vertices().div_ceil(self.most_vertices(frames));
        let is_certain = || count(1) > 1 && count(1) == count(self.longest + OVERLAP);
        let is_due = self.uncut.len() * latest.len() > engine.settings.job_values
            || (self.uncut.len() == EARLY_CUT && is_certain() && submeshes::is_unfolded(latest, channels));
        is_due && Bounds::of(latest, channels).size() >= COLLAPSED * tolerance
    }

    /// The most vertices in a submesh whose jobs have room for so many frames.
    fn most_vertices(&self, frames: usize) -> usize {
        let Terms { ref engine, channels, .. } = self.terms;
        let vertices = self.topology.vertices();
        let rows = engine.settings.job_values / Shape { vertices, frames, channels }.pitch();
        // The cloth mode pads each of its runs of frames, so its rows may be longer.
        let cloth_rows = engine.settings.job_values / (channels * frames.next_multiple_of(cloth::RUN_FRAMES));
        let most =
            (rows - rows / SPARE_ROWS).min(cloth_rows).max(FEWEST_VERTICES).min(engine.settings.submesh_vertices);
        most.max(vertices.div_ceil(limits::SUBMESHES / 2))
    }

    /// Cuts the mesh into submeshes whose jobs have room for so many frames.
    fn cut_mesh(&mut self, frames: usize) {
        let Terms { ref engine, channels, tolerance, .. } = self.terms;
        let vertices = self.topology.vertices();
        let most = self.most_vertices(frames);
        let values = Vec::from_iter(self.uncut.iter().map(|(values, _)| Arc::clone(values)));
        let submeshes = if vertices <= most {
            Submeshes::whole(vertices)
        } else if tolerance == 0.0 {
            Submeshes::ranges(vertices, most)
        } else {
            submeshes::cut(&values, channels, &self.topology, most)
        };
        let source = Frames::new(&values, Shape { vertices, frames: values.len(), channels });
        let submeshes = Arc::new(outliers::set_apart(submeshes, source, tolerance));
        if let Some(mesh) = self.mesh.as_mut().filter(|_| submeshes.count() > 1) {
            let (shared, topology) = (Arc::clone(&submeshes), Arc::clone(&self.topology));
            mesh.labels = Some(code_aside(engine, move || shared.write(&topology)));
        }
        // Where normals wait, the decoded frames are planned to take the place of a finished job's.
        self.cut = Some(Cut::new(submeshes, &self.topology, !self.terms.keeps_decoded));
    }

    /// Gives each submesh its values of the frames that wait, once the mesh is cut.
    fn distribute(&mut self) {
        let Some(cut) = &mut self.cut else { return };
        // A frame is freed as soon as it has been split, and the next parts take its memory.
        let mut uncut = self.uncut.drain(..);
        while uncut.len() > 0 {
            let (frames, are_own): (Vec<_>, Vec<_>) = uncut.by_ref().take(self.wave).unzip();
            for ((bounds, spread), is_own) in cut.push(&frames, self.terms.channels).into_iter().zip(are_own) {
                if is_own && self.topology.vertices() > 0 {
                    let samples = self.topology.vertices() as u64;
                    self.totals.add(Totals { range: Some(bounds), samples, spread: spread.squared });
                }
            }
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
        self.distribute();
        let Some(Cut { submeshes, parts, .. }) = &mut self.cut else { unreachable!("the mesh has just been cut") };
        let Terms { engine, channels, tolerance, keeps_decoded, is_remeshed } = self.terms.clone();
        let is_inline = scheduler::is_alone();
        let first_sample = self.first_sample.take();
        let mesh = self.mesh.take();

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
            is_remeshed,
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

/// Starts a task that codes one of a span's chunks. Its memory is among what is planned for each vertex.
fn code_aside(engine: &Engine, code: impl FnOnce() -> Vec<u8> + Send + 'static) -> Promise<Vec<u8>> {
    let (fulfiller, payload) = promise();
    engine.scheduler.run(scheduler::is_alone(), Cost::default(), move |_| fulfiller.fulfil(code()));
    payload
}
