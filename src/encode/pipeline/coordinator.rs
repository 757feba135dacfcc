//! Takes frames, starts the jobs of each window that they fill, and queues all that is to be written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::memory::{self, Load, MemoryPlan};
use super::packs::Written;
use super::window::Engine;
use super::writer::{Coder, Work, Writer};
use crate::coding;
use crate::coding::normals::Arrangement;
use crate::encode::clock::{Clock, Stage, Timings};
use crate::encode::options::{Check, Options};
use crate::encode::surroundings::Surroundings;
use crate::encode::track::copies::Copies;
use crate::encode::track::exact::ExactTrack;
use crate::encode::track::normals::{self, Compact, Compactor, NormalTrack};
use crate::encode::track::seams::Seams;
use crate::encode::track::segments::SegmentTrack;
use crate::encode::track::vertices::{Terms, Totals, VertexTrack};
use crate::error::{Context, Result, ensure};
use crate::format::index::Index;
use crate::format::limits;
use crate::format::track::{self, Track};
use crate::metrics::Deviation;
use crate::scene::{Frame, Kind, Property, Scene, Scope, Timing, Value, Vertices};

/// The fewest values of a frame's normals that are worth the threads.
const SHARED_NORMALS: usize = 1 << 18;

/// What a frame brings: each property that has a sample there, ascending. Constants come only with the first.
pub struct Samples {
    pub time: f64,
    pub values: Vec<(usize, Value)>,
}

/// The state of a file in the making. Its frames have been vetted.
pub struct Coordinator {
    engine: Arc<Engine>,
    writer: Writer,
    index: Index,
    /// For each property, if it is one of vertices.
    tracks: Vec<Option<Box<VertexTrack>>>,
    /// For each property, if it is one of lossy normals.
    compactors: Vec<Option<Compactor>>,
    /// Each property's last sample, so that a repeat is stored once.
    latest: Vec<Option<Value>>,
    /// For each object.
    positions: Vec<Option<usize>>,
    copies: Copies,
    seams: Seams,
    surroundings: Surroundings,
    /// Between pushes, it has only the constants. `None` before the first.
    frame: Option<Frame>,
    /// For frames like the latest.
    load: Load,
    plan: MemoryPlan,
    /// What the spans that have not ended hold.
    open_bytes: u64,
    /// The bytes of all frames, and of the latest.
    raw_bytes: u64,
    latest_bytes: u64,
    clock: Clock,
}

/// A sample of normals as a window holds it.
struct Held {
    normals: Compact,
    indices: Option<Arc<[i32]>>,
    bytes: u64,
}

/// What an [`Encoder`](crate::encode::Encoder) did.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The file's length.
    pub bytes: u64,
    /// The length of the same content uncompressed, in the scene's own types. A constant or a repeat counts once.
    pub raw_bytes: u64,
    /// For each property, the measured error of what a decoder gets.
    pub deviations: Vec<Deviation>,
    /// [`Check::Sample`] if those errors are of a sample for any segment.
    pub check: Check,
    /// The back ends that coded something, in order.
    pub adapters: Vec<String>,
    /// Why the CPU took over, if it did.
    pub fallback: Option<String>,
    /// Where the time went.
    pub timings: Timings,
}

impl Coordinator {
    pub fn new(scene: &Scene, tolerances: &[f64], options: &Options, surroundings: Surroundings) -> Result<Self> {
        let engine = Arc::new(Engine::new(options)?);
        let lossy = scene.lossy().count();
        ensure!(tolerances.len() == lossy, BadArgument, "{} tolerances for {lossy} lossy properties", tolerances.len());

        let count = scene.properties.len();
        let mut index = Index { scene: scene.clone(), tracks: vec![Track::default(); count], ..Index::default() };
        let mut coders: Vec<_> = scene.properties.iter().map(|it| Coder::Exact(ExactTrack::new(it.channels))).collect();
        let mut has_normals = vec![false; scene.objects.len()];
        for (property, &tolerance) in scene.lossy().zip(tolerances) {
            ensure!(tolerance >= 0.0 && tolerance.is_finite(), BadArgument, "{tolerance} is not a tolerance");
            let declared = &scene.properties[property];
            index.tracks[property].tolerance = match declared.kind {
                Kind::Normal if tolerance < normals::FINEST => Some(0.0),
                Kind::Normal => {
                    coders[property] = Coder::Normal(NormalTrack::new(tolerance));
                    has_normals[declared.object] = true;
                    Some(tolerance)
                }
                _ => engine.settings.is_bounded().then_some(tolerance),
            };
        }

        let mut tracks: Vec<_> = (0..count).map(|_| None).collect();
        for (property, &tolerance) in scene.lossy().zip(tolerances) {
            let declared = &scene.properties[property];
            if declared.kind == Kind::Vertex {
                let keeps_decoded = declared.is_positions() && has_normals[declared.object];
                let terms =
                    Terms { engine: Arc::clone(&engine), channels: declared.channels, tolerance, keeps_decoded };
                tracks[property] = Some(Box::new(VertexTrack::new(terms, surroundings.margins(property, declared))));
                coders[property] = Coder::Segments(Box::new(SegmentTrack::new(declared.channels, keeps_decoded)));
            }
        }

        Ok(Self {
            compactors: coders.iter().map(|it| matches!(it, Coder::Normal(_)).then(Compactor::default)).collect(),
            writer: Writer::new(scene, Arc::clone(&engine), coders)?,
            latest: vec![None; count],
            positions: scene.positions(),
            copies: Copies::new(scene),
            seams: Seams::new(scene),
            frame: None,
            load: Load::new(scene),
            plan: MemoryPlan::new(engine.memory, &engine.settings, &Load::default())?,
            open_bytes: 0,
            raw_bytes: 0,
            latest_bytes: 0,
            clock: Clock::start(),
            engine,
            index,
            tracks,
            surroundings,
        })
    }

    /// The file's bytes since the last call.
    pub fn take_bytes(&mut self) -> Vec<u8> {
        std::mem::take(self.writer.chunks.output())
    }

    /// How many frames like the latest may wait for their turn.
    pub fn room(&self) -> usize {
        self.plan.queued_frames(self.latest_bytes)
    }

    pub fn push(&mut self, Samples { time, values }: Samples) -> Result<()> {
        let mut frame = self.frame.take().unwrap_or_else(|| Frame::empty(time, &self.index.scene));
        let sampled = Vec::from_iter(values.iter().map(|&(property, _)| property));
        frame.time = time;
        frame.set(&sampled, values.into_iter().map(|(_, value)| Some(value)));
        let pushed = self.push_frame(&frame, &sampled);
        for property in sampled {
            if self.index.scene.properties[property].timing != Timing::Constant {
                frame.values[property] = None;
            }
        }
        self.frame = Some(frame);
        pushed
    }

    fn push_frame(&mut self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        self.clock.resume();
        let mut normals = self.compact_normals(frame, sampled);
        let changes = |property: usize| self.index.scene.properties[property].timing != Timing::Constant;
        let normal_bytes = normals.iter().filter(|(it, _)| changes(**it)).map(|(_, held)| held.bytes).sum();
        self.load = self.load.next(&self.index.scene, &self.positions, frame, sampled, normal_bytes);
        self.plan = MemoryPlan::new(self.engine.memory, &self.engine.settings, &self.load)?;
        let earlier_bytes = self.raw_bytes;
        let idle_bytes = self.open_bytes - self.open_bytes_of(sampled);

        // Positions go first, since normals wait for them.
        let (moving, rest): (Vec<usize>, Vec<usize>) = sampled.iter().partition(|&&it| frame.vertices(it).is_some());
        for property in moving.into_iter().chain(rest) {
            if let Err(error) = self.push_value(property, frame, normals.remove(&property)) {
                // If a window before has failed, the writer knows at which frame.
                self.flush()?;
                return Err(error).at(format_args!("frame {}, {}", frame.time, self.index.scene.describe(property)));
            }
        }
        self.seams.push(&self.index.scene, frame, sampled);
        self.clock.lap(Stage::Attributes);

        let active_bytes = self.open_bytes_of(sampled);
        self.open_bytes = idle_bytes + active_bytes;
        let most_idle = memory::for_idle_spans(self.engine.memory, active_bytes);
        if idle_bytes > most_idle {
            // With half of it free again, the search through all tracks stays rare.
            self.end_idle_spans(active_bytes + most_idle / 2, frame.time)?;
        }

        self.index.times.push(frame.time);
        self.latest_bytes = self.raw_bytes - earlier_bytes;
        self.writer.advance(&self.index.scene, Some(self.plan.held_bytes(self.latest_bytes)))
    }

    fn open_bytes_of(&self, properties: &[usize]) -> u64 {
        properties.iter().filter_map(|&property| self.tracks[property].as_ref()).map(|track| track.open_bytes()).sum()
    }

    /// Ends the spans that have gone the longest without a sample, as those of objects that have come and gone, until
    /// no more than so many bytes are open. The packs of their objects end with them.
    fn end_idle_spans(&mut self, most_open: u64, time: f64) -> Result<()> {
        let mut open = Vec::from_iter((0..self.tracks.len()).filter(|&property| self.open_bytes_of(&[property]) > 0));
        open.sort_by_key(|&property| self.index.tracks[property].frames.last().copied());
        let mut objects = BTreeSet::new();
        for property in open {
            let Some(track) = self.tracks[property].as_mut().filter(|_| self.open_bytes > most_open) else { break };
            self.open_bytes -= track.open_bytes();
            let closed = track.close(&self.plan);
            self.hand_over(property, time, closed)?;
            objects.insert(self.index.scene.properties[property].object);
        }
        for (property, declared) in self.index.scene.properties.iter().enumerate() {
            if declared.kind != Kind::Vertex && objects.contains(&declared.object) {
                self.writer.queue(property, time, Work::EndPack);
            }
        }
        Ok(())
    }

    /// Queues the last window of a span that has been `closed`, and writes what is ready.
    fn hand_over(&mut self, property: usize, time: f64, closed: Result<()>) -> Result<()> {
        self.queue_windows(property, time);
        // The error of a window before is the writer's to tell, with its frame.
        self.writer.advance(&self.index.scene, closed.is_ok().then_some(u64::MAX))?;
        closed
    }

    /// The frame's samples of lossy normals, by property.
    fn compact_normals(&mut self, frame: &Frame, sampled: &[usize]) -> BTreeMap<usize, Held> {
        let lend = |&property: &usize| Some((property, frame.floats(property)?, self.compactors[property].take()?));
        let mut all = Vec::from_iter(sampled.iter().filter_map(lend));
        let values: usize = all.iter().map(|(_, normals, _)| normals.len()).sum();
        let in_a_task = (all.len() * SHARED_NORMALS).div_ceil(values.max(1)).max(1);

        let Self { index, positions, .. } = &*self;
        let compact = |(property, normals, compactor): &mut (usize, &Arc<[f32]>, Compactor)| {
            let declared = &index.scene.properties[*property];
            let (indices, index_bytes) = compactor.share(declared.indices.and_then(|it| frame.integers(it)));
            let are_corners = declared.scope == Scope::Corner && indices.is_none();
            let mesh = positions[declared.object].and_then(|it| frame.vertices(it)).filter(|_| are_corners);
            let normals = compactor.compact(normals, mesh.map(|mesh| &*mesh.topology));
            (*property, Held { bytes: normals.bytes() + index_bytes, normals, indices })
        };
        let held: Vec<_> = all.par_iter_mut().with_min_len(in_a_task).map(compact).collect();
        all.into_iter().for_each(|(property, _, compactor)| self.compactors[property] = Some(compactor));
        held.into_iter().collect()
    }

    /// Waits for the jobs that have started, and writes their segments.
    pub fn flush(&mut self) -> Result<()> {
        self.writer.advance(&self.index.scene, None)
    }

    pub fn set_recipe(&mut self, recipe: crate::Recipe) {
        self.surroundings.recipe = Some(recipe);
    }

    /// Codes the frames that are left, and gives the rest of the file.
    pub fn finish(mut self) -> Result<(Vec<u8>, Outcome)> {
        let last_time = self.index.times.last().copied().unwrap_or(0.0);
        for property in 0..self.tracks.len() {
            let Some(track) = &mut self.tracks[property] else { continue };
            let finished = track.finish(&self.plan);
            self.hand_over(property, last_time, finished)?;
        }
        self.flush()?;

        let Self { engine, mut writer, mut index, tracks, seams, surroundings, raw_bytes, mut clock, .. } = self;
        clock.resume();
        writer.close_packs(&index.scene)?;
        let Writer { mut chunks, packs, coders, adapters, mut timings, .. } = writer;
        let packs = packs.finish(&index.scene, &mut chunks)?;
        surroundings.store(&mut index, &mut chunks)?;
        let mut own = Vec::new();
        for (property, ((coder, track), packs)) in coders.into_iter().zip(tracks).zip(packs).enumerate() {
            let totals = track.map(|track| track.totals).unwrap_or_default();
            own.push(finish_track(
                coder,
                totals,
                packs,
                &index.scene.properties[property],
                &mut index.tracks[property],
            ));
        }
        coding::seams::store(coding::seams::pair(&seams.finish(), &index.tracks), &mut index.tracks, &mut chunks)?;
        let deviations = share_errors(&own, &mut index);
        clock.lap(Stage::Attributes);
        timings.add(&clock.timings);

        let check = if index.tracks.iter().any(|track| track.is_sampled) { Check::Sample } else { Check::All };
        let (output, bytes) = chunks.finish(&index.write())?;
        Ok((
            output,
            Outcome { bytes, raw_bytes, deviations, check, adapters, fallback: engine.backends.failure(), timings },
        ))
    }

    fn push_value(&mut self, property: usize, frame: &Frame, normals: Option<Held>) -> Result<()> {
        let number = self.index.times.len();
        let Some(value) = &frame.values[property] else { return Ok(()) };
        self.index.tracks[property].frames.push(number);
        if let Value::Vertices(vertices) = value {
            self.clock.lap(Stage::Attributes);
            return self.push_vertices(property, frame, vertices);
        }
        if self.note_sample(property, value, frame.time) {
            return Ok(());
        }
        self.raw_bytes += value.bytes().len() as u64;

        let declared = &self.index.scene.properties[property];
        let serves = |&other: &usize| {
            frame.values[other].is_some() && self.surroundings.may_rest_on(property, other, frame.time)
        };
        let work = match normals {
            Some(Held { normals, indices, .. }) => {
                let values = value.bytes().len() / size_of::<f32>();
                ensure!(values.is_multiple_of(3), BadArgument, "the values are not whole elements of 3");
                let elements = limits::check("normals", values / 3, limits::CORNERS)?;
                let positions = self.positions[declared.object].filter(serves);
                let indices = indices.filter(|_| declared.indices.as_ref().is_some_and(serves));
                Work::Normals(Box::new(normals::Sample {
                    time: frame.time,
                    normals,
                    arrangement: Arrangement { topology: None, scope: declared.scope, indices, elements },
                    positions: None,
                    waits_for: positions.map(|positions| (positions, self.index.tracks[positions].frames.len() - 1)),
                    limits: self.plan.packs,
                }))
            }
            None => Work::Exact(value.clone(), self.plan.packs.exact_share),
        };
        self.writer.queue(property, frame.time, work);
        Ok(())
    }

    /// Gives a sample of normals or of an exact property its stored sample. Returns whether that exists already.
    fn note_sample(&mut self, property: usize, value: &Value, time: f64) -> bool {
        let Track { frames, stored, repeats, .. } = &mut self.index.tracks[property];
        let follows_added = frames.len() == 2 && self.surroundings.is_added(property, self.index.times[frames[0]]);
        if (frames.len() == 1 || follows_added) && !self.surroundings.is_added(property, time) {
            let before = self.surroundings.before.as_ref().and_then(|frame| frame.values.get(property)?.as_ref());
            *repeats = before.is_some_and(|before| before.is_same(value));
        }
        // Normals rest on the frame in which they first came, which must outlast a join.
        let may_repeat = !follows_added || matches!(self.writer.coders[property], Coder::Exact(_));
        let is_repeat = self.latest[property].replace(value.clone()).is_some_and(|it| may_repeat && it.is_same(value));
        stored.push(stored.last().map_or(0, |last| last + usize::from(!is_repeat)));
        is_repeat
    }

    fn push_vertices(&mut self, property: usize, frame: &Frame, vertices: &Vertices) -> Result<()> {
        let bytes = size_of_val(&*vertices.values) as u64;
        self.raw_bytes += bytes;
        let samples = self.index.tracks[property].frames.len();
        let original = self.copies.original_of(&self.index, property, frame);
        if let Some(original) = original.filter(|&other| self.surroundings.may_rest_on(property, other, frame.time)) {
            self.index.tracks[property].copies = vec![track::Copies { first: 0, samples, original }];
            return Ok(());
        }

        let declared = &self.index.scene.properties[property];
        let track = self.tracks[property].as_mut().expect("the kinds have been compared");
        let mut starts_span = track.push(samples - 1, frame.time, vertices, &self.plan);
        if declared.timing == Timing::Constant {
            starts_span = starts_span.and_then(|starts| track.finish(&self.plan).map(|()| starts));
        }
        if matches!(starts_span, Ok(true)) && declared.is_positions() {
            self.raw_bytes += size_of_val(vertices.topology.corners()) as u64;
        }
        self.writer.held_bytes += bytes;
        // On one thread the jobs have run meanwhile, and they book their own time.
        if self.queue_windows(property, frame.time) {
            self.clock.resume()
        } else {
            self.clock.lap(Stage::Prepare)
        }
        starts_span.map(drop)
    }

    /// Hands the windows that a track has started to the writer, and says whether there were any.
    fn queue_windows(&mut self, property: usize, time: f64) -> bool {
        let started =
            self.tracks[property].as_mut().map(|track| std::mem::take(&mut track.started)).unwrap_or_default();
        let has_any = !started.is_empty();
        started.into_iter().for_each(|window| self.writer.queue(property, time, Work::window(window)));
        has_any
    }
}

/// Fills in a track of the index, and gives its error.
fn finish_track(coder: Coder, totals: Totals, packs: Written, property: &Property, track: &mut Track) -> Deviation {
    let Coder::Segments(written) = coder else {
        track.packs = packs.packs;
        return packs.deviation;
    };
    let deviation = written.deviation().with_spread(totals.spread, totals.samples);
    if !property.is_positions() {
        track.range = totals.range.map_or(vec![(0.0, 0.0); property.channels], |range| range.0);
    }
    track.worst_error = written.worst;
    track.is_sampled = written.is_sampled;
    track.segments = written.segments;
    deviation
}

/// Each property's error, given its `own`. A value taken from another property may be as far off as that one's worst.
fn share_errors(own: &[Deviation], index: &mut Index) -> Vec<Deviation> {
    let is_part = index.beside != [None; 2];
    let mut deviations = own.to_vec();
    for (deviation, track) in deviations.iter_mut().zip(&mut index.tracks) {
        *deviation = track.copies.iter().fold(*deviation, |all, run| all.merge(own[run.original]));
        deviation.worst = track.seams.iter().fold(deviation.worst, |all, &(other, _)| all.max(own[other].worst));
        // Once a part is joined, its margins count too.
        track.worst_error = deviation.worst.max(if is_part { track.worst_error } else { 0.0 });
    }
    deviations
}
