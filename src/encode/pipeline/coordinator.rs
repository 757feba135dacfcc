//! Takes frames, starts the jobs of each window that they fill, and queues all that is to be written.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use rayon::prelude::*;

use super::memory::{self, Load, MemoryPlan};
use super::packs::Written;
use super::routes::{self, Ending, Routes, Turn};
use super::window::Engine;
use super::writer::{Coder, Work, Writer};
use crate::coding;
use crate::coding::data::Surface;
use crate::coding::normals::Arrangement;
use crate::coding::seams::Pair;
use crate::encode::clock::{Clock, Stage, Timings};
use crate::encode::foresight::Foresight;
use crate::encode::options::{Check, Options};
use crate::encode::surroundings::Surroundings;
use crate::encode::track::derived::DerivedTrack;
use crate::encode::track::echoes::digest;
use crate::encode::track::exact::ExactTrack;
use crate::encode::track::normals::{self, Awaited, Compact, Compactor, NormalTrack};
use crate::encode::track::seams::Seams;
use crate::encode::track::segments::SegmentTrack;
use crate::encode::track::vertices::{Terms, Totals, VertexTrack};
use crate::error::{Context, Result, ensure};
use crate::format::index::Index;
use crate::format::limits;
use crate::format::track::Track;
use crate::metrics::Deviation;
use crate::scene::{Frame, Kind, Property, Scene, Scope, Timing, Value};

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
    /// Until the end, its scene has a property for each pool, after the source's own.
    index: Index,
    own_properties: usize,
    routes: Routes,
    /// For each property, if it is one of lossy normals.
    compactors: Vec<Option<Compactor>>,
    /// Each property's last sample, so that a repeat is stored once.
    latest: Vec<Option<Value>>,
    /// By property of lossy normals and by digest, the samples that are stored.
    takes: HashMap<(usize, u128), usize>,
    /// For each object.
    positions: Vec<Option<usize>>,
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
    pub fn new(
        scene: &Scene,
        tolerances: &[f64],
        options: &Options,
        mut surroundings: Surroundings,
        mut foresight: Foresight,
    ) -> Result<Self> {
        let engine = Arc::new(Engine::new(options)?);
        let lossy = scene.lossy().count();
        ensure!(tolerances.len() == lossy, BadArgument, "{} tolerances for {lossy} lossy properties", tolerances.len());
        let mut tolerances = BTreeMap::from_iter(scene.lossy().zip(tolerances.iter().copied()));
        let mut has_normals = vec![false; scene.objects.len()];
        for (&property, &tolerance) in &tolerances {
            ensure!(tolerance >= 0.0 && tolerance.is_finite(), BadArgument, "{tolerance} is not a tolerance");
            let declared = &scene.properties[property];
            has_normals[declared.object] |= declared.kind == Kind::Normal && tolerance >= normals::FINEST;
        }
        let mut are_shaded =
            Vec::from_iter(scene.properties.iter().map(|it| it.is_positions() && has_normals[it.object]));

        foresight.derived.values().for_each(|&positions| are_shaded[positions] = true);
        let derive = |(&velocities, &positions): (&usize, &usize)| {
            (positions, (velocities, DerivedTrack::new(positions, tolerances[&velocities])))
        };
        let derived = foresight.derived.iter().map(derive).collect();

        let mut index = Index { scene: scene.clone(), ..Index::default() };
        routes::add_pools(&mut index.scene, &mut foresight, &mut surroundings)?;
        for members in &foresight.pools {
            tolerances.insert(are_shaded.len(), members.iter().map(|it| tolerances[it]).fold(f64::INFINITY, f64::min));
            are_shaded.push(members.iter().any(|&member| are_shaded[member]));
        }

        let count = index.scene.properties.len();
        let mut tracks: Vec<_> = (0..count).map(|_| None).collect();
        let mut coders = Vec::with_capacity(count);
        for (property, declared) in index.scene.properties.iter().enumerate() {
            let channels = declared.channels;
            let exact = |rounding| Coder::Exact(ExactTrack::new(channels, rounding));
            let (coder, tolerance) = match (declared.kind, tolerances.get(&property).copied()) {
                (Kind::Vertex, Some(tolerance)) => {
                    let keeps_decoded = are_shaded[property];
                    let is_remeshed = foresight.remeshed.contains(&property);
                    let terms = Terms { engine: Arc::clone(&engine), channels, tolerance, keeps_decoded, is_remeshed };
                    tracks[property] =
                        Some(Box::new(VertexTrack::new(terms, surroundings.margins(property, declared))));
                    let bound = engine.settings.is_bounded().then_some(tolerance);
                    (Coder::Segments(Box::new(SegmentTrack::new(channels, keeps_decoded))), bound)
                }
                (_, Some(..normals::FINEST)) => (exact(None), Some(0.0)),
                (_, Some(degrees)) => (Coder::Normal(NormalTrack::new(degrees)), Some(degrees)),
                (_, None) => {
                    let rounding = foresight.roundings.get(&property);
                    (exact(rounding.cloned()), rounding.and_then(|it| it.tolerance))
                }
            };
            coders.push(coder);
            index.tracks.push(Track { tolerance, ..Track::default() });
        }

        Ok(Self {
            compactors: coders.iter().map(|it| matches!(it, Coder::Normal(_)).then(Compactor::default)).collect(),
            writer: Writer::new(Arc::clone(&engine), coders, derived)?,
            latest: vec![None; count],
            takes: HashMap::new(),
            positions: scene.positions(),
            own_properties: scene.properties.len(),
            routes: Routes::new(&index.scene, Arc::clone(&engine), tracks, foresight),
            seams: Seams::new(&index.scene, surroundings.before.as_ref()),
            frame: None,
            load: Load::new(scene),
            plan: MemoryPlan::new(engine.memory, &engine.settings, &Load::default())?,
            open_bytes: 0,
            raw_bytes: 0,
            latest_bytes: 0,
            clock: Clock::start(),
            engine,
            index,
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
        let holders = self.routes.holders(sampled);
        let idle_bytes = self.open_bytes.saturating_sub(self.open_bytes_of(&holders));

        // Positions go first, since normals wait for them.
        let (moving, rest): (Vec<usize>, Vec<usize>) = sampled.iter().partition(|&&it| frame.vertices(it).is_some());
        let rest = Vec::from_iter(rest.into_iter().filter(|&property| self.note_sample(property, frame)));
        let objects =
            rest.iter().filter(|it| normals.contains_key(it)).map(|&it| self.index.scene.properties[it].object);
        let shaded = Vec::from_iter(objects.filter_map(|object| self.positions[object]));
        self.push_vertices(frame, moving, &shaded)?;
        for property in rest {
            if let Err(error) = self.push_value(property, frame, normals.remove(&property)) {
                // If a window before has failed, the writer knows at which frame.
                self.flush()?;
                return Err(error).at(format_args!("frame {}, {}", frame.time, self.index.scene.describe(property)));
            }
        }
        self.seams.push(&self.index.scene, self.index.times.len(), frame, sampled);
        self.clock.lap(Stage::Attributes);

        let active_bytes = self.open_bytes_of(&holders);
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

    fn open_bytes_of(&self, holders: &BTreeSet<usize>) -> u64 {
        holders.iter().map(|&property| self.routes.open_bytes(property)).sum()
    }

    /// Ends the spans that have gone the longest without a sample, as those of objects that have come and gone, until
    /// no more than so many bytes are open. The packs of their objects end with them.
    fn end_idle_spans(&mut self, most_open: u64, time: f64) -> Result<()> {
        let mut open =
            Vec::from_iter((0..self.index.tracks.len()).filter(|&property| self.routes.open_bytes(property) > 0));
        open.sort_by_key(|&property| self.index.tracks[property].frames.last().copied());
        let mut objects = BTreeSet::new();
        for property in open {
            if self.open_bytes <= most_open {
                break;
            }
            self.open_bytes = self.open_bytes.saturating_sub(self.routes.open_bytes(property));
            self.close(property, time, Ending::Pause)?;
            self.seams.let_go(property);
            objects.insert(self.index.scene.properties[property].object);
        }
        for (property, declared) in self.index.scene.properties.iter().enumerate() {
            if declared.kind != Kind::Vertex && objects.contains(&declared.object) {
                self.writer.queue(property, time, Work::EndPack);
            }
        }
        Ok(())
    }

    /// Queues the last window that a property has open, and writes what is ready.
    fn close(&mut self, property: usize, time: f64, ending: Ending) -> Result<()> {
        let closed = self.routes.close(&mut self.index, property, ending, &self.plan);
        self.queue_windows(time);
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
        let ending = if self.surroundings.after.is_some() { Ending::Part } else { Ending::Clip };
        (0..self.index.tracks.len()).try_for_each(|property| self.close(property, last_time, ending))?;
        self.flush()?;

        let Self { engine, mut writer, mut index, own_properties, routes, seams, surroundings, mut clock, .. } = self;
        let raw_bytes = self.raw_bytes;
        clock.resume();
        writer.close_packs(&index.scene)?;
        let Writer { mut chunks, packs, coders, derived, adapters, mut timings, .. } = writer;
        let packs = packs.finish(&index.scene, &mut chunks)?;
        let totals = routes.finish(&mut index, &mut chunks)?;
        let mut derived = BTreeMap::from_iter(derived.into_values());
        let mut own = Vec::new();
        for (property, ((coder, totals), packs)) in coders.into_iter().zip(totals).zip(packs).enumerate() {
            own.push(finish_track(
                coder,
                totals,
                packs,
                derived.remove(&property),
                &index.scene.properties[property],
                &mut index.tracks[property],
            ));
        }
        index.scene.properties.truncate(own_properties);
        let events = seams.finish(index.times.len(), surroundings.after.as_ref());
        surroundings.store(&mut index, &mut chunks)?;
        let mut seams = coding::seams::pair(&events, &index.tracks);
        // A copy needs no seam with its original. In a part it keeps one, since it may be no copy in the next.
        let source = |property: usize| index.tracks[property].sole_source().unwrap_or((property, None));
        seams.retain(|&[follower, leader], pairs| {
            index.beside != [None; 2] || source(follower) != source(leader) || !pairs.iter().all(Pair::is_lasting)
        });
        coding::seams::store(seams, &mut index.tracks, &mut chunks)?;
        let mut deviations = share_errors(&own, &mut index);
        deviations.truncate(own_properties);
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
        let Some(value) = &frame.values[property] else { return Ok(()) };
        self.raw_bytes += value.bytes().len() as u64;

        let declared = &self.index.scene.properties[property];
        let serves = |&other: &usize| {
            frame.values[other].is_some() && self.surroundings.may_rest_on(property, other, frame.time)
        };
        let positions = self.positions[declared.object].filter(serves);
        let topology = positions.and_then(|it| frame.vertices(it)).map(|sample| Arc::clone(&sample.topology));
        let work = match normals {
            Some(Held { normals, indices, .. }) => {
                let values = value.bytes().len() / size_of::<f32>();
                ensure!(values.is_multiple_of(3), BadArgument, "the values are not whole elements of 3");
                let elements = limits::check("normals", values / 3, limits::CORNERS)?;
                let awaited = |(positions, topology)| {
                    let (track, slice) = routes::source_of(&self.index.tracks, positions);
                    let slice = slice.map(|slice| (slice.first_vertex, topology));
                    Awaited { track, sample: self.index.tracks[track].takes() - 1, slice }
                };
                let indices = indices.filter(|_| declared.indices.as_ref().is_some_and(serves));
                Work::Normals(Box::new(normals::Sample {
                    time: frame.time,
                    normals,
                    arrangement: Arrangement { topology: None, scope: declared.scope, indices, elements },
                    positions: None,
                    waits_for: positions.zip(topology).map(awaited),
                    limits: self.plan.packs,
                }))
            }
            None if declared.timing == Timing::Constant => {
                // Indices rest on the faces alone, so nothing rests on itself.
                let is_plain = |&it: &usize| declared.kind == Kind::Float && frame.values[it].is_some();
                let indices = declared.indices.filter(is_plain).filter(serves).and_then(|it| frame.integers(it));
                let surface = |topology| Surface { topology, scope: declared.scope, indices: indices.cloned() };
                let may_lie_on_it = matches!(declared.kind, Kind::Float | Kind::Integer);
                Work::Constant(value.clone(), topology.filter(|_| may_lie_on_it).map(surface))
            }
            None => Work::Exact(value.clone(), self.plan.packs.exact_share),
        };
        self.writer.queue(property, frame.time, work);
        Ok(())
    }

    /// Gives a sample of normals or of an exact property its stored sample. Returns whether that is a new one.
    fn note_sample(&mut self, property: usize, frame: &Frame) -> bool {
        let (Some(value), time) = (&frame.values[property], frame.time) else { return false };
        let Track { frames, stored, repeats, echoes, .. } = &mut self.index.tracks[property];
        let sample = frames.len();
        frames.push(self.index.times.len());
        let follows_added = frames.len() == 2 && self.surroundings.is_added(property, self.index.times[frames[0]]);
        if (frames.len() == 1 || follows_added) && !self.surroundings.is_added(property, time) {
            let before = self.surroundings.before.as_ref().and_then(|frame| frame.values.get(property)?.as_ref());
            *repeats = before.is_some_and(|before| before.is_same(value));
        }
        // Normals rest on the frame in which they first came, which must outlast a join.
        let may_repeat = !follows_added || matches!(self.writer.coders[property], Coder::Exact(_));
        let is_repeat = self.latest[property].replace(value.clone()).is_some_and(|it| may_repeat && it.is_same(value));
        let mut is_new = !is_repeat;
        let is_lossy = matches!(self.writer.coders[property], Coder::Normal(_));
        let is_added = self.surroundings.is_added(property, time);
        if is_repeat && echoes.source(sample - 1) + 1 != sample {
            // What it repeats is an echo, and not the last stored sample.
            is_new = is_added;
            if !is_added {
                echoes.push(sample, echoes.source(sample - 1));
            }
        } else if is_new && is_lossy && !is_added && self.index.scene.properties[property].timing != Timing::Constant {
            let source = *self.takes.entry((property, digest(value.bytes()))).or_insert(sample);
            is_new = source == sample;
            if !is_new {
                echoes.push(sample, source);
            }
        }
        stored.push(stored.last().map_or(0, |last| last + usize::from(is_new)));
        is_new
    }

    /// New normals wait for the positions that are `shaded`.
    fn push_vertices(&mut self, frame: &Frame, properties: Vec<usize>, shaded: &[usize]) -> Result<()> {
        self.clock.lap(Stage::Attributes);
        let samples = properties.iter().filter_map(|&property| frame.floats(property));
        self.raw_bytes += samples.map(|values| size_of_val(&**values) as u64).sum::<u64>();
        let awaited = self.routes.possible_holders(shaded);
        let turn = Turn { frame, surroundings: &self.surroundings, plan: &self.plan, awaited };
        let pushed = self.routes.push(&mut self.index, properties, turn);
        self.raw_bytes += std::mem::take(&mut self.routes.face_bytes);
        // On one thread the jobs have run meanwhile, and they book their own time.
        if self.queue_windows(frame.time) {
            self.clock.resume()
        } else {
            self.clock.lap(Stage::Prepare)
        }
        // If a window before has failed, the writer knows at which frame.
        pushed.or_else(|error| self.flush().and(Err(error)))
    }

    /// Hands the windows that have started to the writer, and says whether there were any.
    fn queue_windows(&mut self, time: f64) -> bool {
        self.writer.held_bytes += std::mem::take(&mut self.routes.taken_bytes);
        let has_any = !self.routes.started.is_empty();
        self.routes.started.drain(..).for_each(|(property, work)| self.writer.queue(property, time, work));
        has_any
    }
}

/// Fills in a track of the index, and gives its error.
fn finish_track(
    coder: Coder,
    mut totals: Totals,
    packs: Written,
    derived: Option<DerivedTrack>,
    property: &Property,
    track: &mut Track,
) -> Deviation {
    let Coder::Segments(written) = coder else {
        track.packs = packs.packs;
        return packs.deviation;
    };
    let mut deviation = written.deviation();
    totals.add(written.cloud_totals);
    if let Some(derived) = derived {
        deviation = deviation.merge(derived.deviation);
        totals.add(derived.totals);
        track.copies = derived.runs;
    }
    let deviation = deviation.with_spread(totals.spread, totals.samples);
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
    let with_copies = |(&deviation, track): (&Deviation, &Track)| {
        let mut runs = Vec::from_iter(track.plain_copies().map(|run| (run.original, run.slice.is_some())));
        runs.dedup();
        runs.into_iter().fold(deviation, |all, (original, is_slice)| {
            let mut theirs = own[original];
            // The worst vertex of a pool is mostly another member's.
            if is_slice {
                theirs.vertex = 0;
            }
            all.merge(theirs)
        })
    };
    let own = Vec::from_iter(own.iter().zip(&index.tracks).map(with_copies));
    let are_sampled = Vec::from_iter(index.tracks.iter().map(|track| track.is_sampled));
    let with_margins = Vec::from_iter(index.tracks.iter().map(|track| track.worst_error));
    let mut deviations = own.clone();
    for (deviation, track) in deviations.iter_mut().zip(&mut index.tracks) {
        let rests_on_a_sample = track.plain_copies().any(|run| are_sampled[run.original]);
        track.is_sampled |= rests_on_a_sample;
        deviation.worst = track.seams.iter().fold(deviation.worst, |all, &(other, _)| all.max(own[other].worst));
        // Once a part is joined, its margins count too.
        let of_copies = track.plain_copies().map(|run| with_margins[run.original]);
        let of_all = of_copies.fold(track.worst_error, f64::max);
        let in_parts = if is_part { of_all } else { 0.0 };
        track.worst_error = deviation.worst.max(in_parts);
    }
    deviations
}
