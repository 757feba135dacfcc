//! Writes chunks in the order in which their work was queued, whenever that work ends.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::job;
use super::packs::{Order, Packs};
use super::window::{Engine, Plan};
use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::coding::data::Surface;
use crate::encode::clock::{Clock, Stage, Timings};
use crate::encode::cloud;
use crate::encode::track::derived::{self, DerivedTrack};
use crate::encode::track::exact::ExactTrack;
use crate::encode::track::normals::{self, NormalTrack};
use crate::encode::track::segments::SegmentTrack;
use crate::encode::track::vertices::{CodedMesh, Started};
use crate::error::{Context, Result};
use crate::format::container::ChunkWriter;
use crate::scene::{Scene, Timing, Value, Vertices};

pub type Chunks = ChunkWriter<Vec<u8>>;

/// What writes one property.
pub enum Coder {
    Exact(ExactTrack),
    Segments(Box<SegmentTrack>),
    Normal(NormalTrack),
}

/// Something of one property that is to be written.
pub enum Work {
    /// With the share of a full chunk that the memory allows.
    Exact(Value, f64),
    /// An exact constant, with what it may be predicted over.
    Constant(Value, Option<Surface>),
    Normals(Box<normals::Sample>),
    /// Velocities. They are queued under the positions that they follow from.
    Derived(Box<derived::Sample>),
    Window(Box<Progress>),
    Cloud(Box<cloud::Started>),
    /// The pack of its samples so far, full or not.
    EndPack,
}

/// A window, as far as it has been waited for.
pub struct Progress {
    started: Started,
    plan: Option<Plan>,
    outcomes: Vec<job::Outcome>,
}

impl Work {
    pub fn window(started: Started) -> Self {
        Self::Window(Box::new(Progress { started, plan: None, outcomes: Vec::new() }))
    }
}

struct Entry {
    property: usize,
    /// The number of the frame that queued it.
    time: f64,
    work: Work,
}

pub struct Writer {
    pub chunks: Chunks,
    pub packs: Packs,
    /// One for each property.
    pub coders: Vec<Coder>,
    /// For each track, the properties of the normals that rest on it.
    normals: Vec<BTreeSet<usize>>,
    /// By property of positions, that of the velocities which follow from them, with their track.
    pub derived: BTreeMap<usize, (usize, DerivedTrack)>,
    queue: VecDeque<Entry>,
    /// The bytes of the samples that have been taken and are still needed.
    pub held_bytes: u64,
    /// The back ends that coded something, in order.
    pub adapters: Vec<String>,
    pub timings: Timings,
}

fn note_adapter(adapters: &mut Vec<String>, adapter: &str) {
    if !adapters.iter().any(|known| known == adapter) {
        adapters.push(adapter.into());
    }
}

impl Writer {
    pub fn new(
        engine: Arc<Engine>,
        coders: Vec<Coder>,
        derived: BTreeMap<usize, (usize, DerivedTrack)>,
    ) -> Result<Self> {
        Ok(Self {
            chunks: ChunkWriter::new(Vec::new())?,
            packs: Packs::new(engine, coders.len()),
            normals: vec![BTreeSet::new(); coders.len()],
            coders,
            derived,
            queue: VecDeque::new(),
            held_bytes: 0,
            adapters: Vec::new(),
            timings: Timings::default(),
        })
    }

    pub fn queue(&mut self, property: usize, time: f64, work: Work) {
        if let Work::Exact(value, _) = &work {
            self.held_bytes += value.bytes().len() as u64;
        }
        self.queue.push_back(Entry { property, time, work });
    }

    /// Writes all that is ready, and waits for more until no more than so many bytes are held or nothing is queued.
    pub fn advance(&mut self, scene: &Scene, most_held: Option<u64>) -> Result<()> {
        while let Some(mut entry) = self.queue.pop_front() {
            let place = |entry: &Entry| format!("frame {}, {}", entry.time, scene.describe(entry.property));
            let channels = scene.properties[entry.property].channels;
            if let Work::Window(progress) = &mut entry.work {
                let keeps_decoded = matches!(&self.coders[entry.property], Coder::Segments(it) if it.keeps_decoded);
                match self.gather(progress, channels, keeps_decoded, most_held) {
                    Ok(true) => {}
                    Ok(false) => {
                        self.queue.push_front(entry);
                        return Ok(());
                    }
                    Err(error) => return Err(error).at(place(&entry)),
                }
            }
            if let Work::Cloud(started) = &mut entry.work
                && most_held.is_some_and(|most| self.held_bytes <= most)
                && !started.coded.is_ready()
            {
                self.queue.push_front(entry);
                return Ok(());
            }
            let Entry { property, time, .. } = entry;
            if let Err(error) = self.write(scene, entry) {
                return Err(error).at(format_args!("frame {time}, {}", scene.describe(property)));
            }
        }
        Ok(())
    }

    /// Takes the results of a window's jobs, and says whether it has all.
    fn gather(
        &mut self,
        progress: &mut Progress,
        channels: usize,
        keeps_decoded: bool,
        most_held: Option<u64>,
    ) -> Result<bool> {
        let Progress { started, plan, outcomes } = progress;
        let must_wait = |held_bytes: u64| most_held.is_none_or(|most| held_bytes > most);
        if plan.is_none() {
            let Some(found) = started.results.plan.take(must_wait(self.held_bytes)) else { return Ok(false) };
            *plan = Some(found?);
        }
        let vertex_bytes = (size_of::<f32>() * channels * plan.as_ref().map_or(0, |plan| plan.kept_from)) as u64;
        while let Some(job) = started.results.jobs.get_mut(outcomes.len()) {
            let Some(outcome) = job.take(must_wait(self.held_bytes)) else { return Ok(false) };
            // Decoded frames take the place of a job's own, until the window is written.
            let released = match keeps_decoded {
                false => started.submeshes.vertices(outcomes.len()).len(),
                true if outcomes.len() + 1 == started.submeshes.count() => started.topology.vertices(),
                true => 0,
            };
            self.held_bytes = self.held_bytes.saturating_sub(released as u64 * vertex_bytes);
            outcomes.push(outcome?);
        }
        Ok(must_wait(self.held_bytes) || started.mesh.as_mut().is_none_or(CodedMesh::is_ready))
    }

    fn write(&mut self, scene: &Scene, Entry { property, time, work }: Entry) -> Result<()> {
        let declared = &scene.properties[property];
        let mut clock = Clock::start();
        match (&mut self.coders[property], work) {
            (Coder::Exact(track), Work::Exact(value, share)) => {
                self.held_bytes = self.held_bytes.saturating_sub(value.bytes().len() as u64);
                let order = track.push(value, time, share)?;
                self.start_packs(scene, property, order)?;
            }
            (Coder::Exact(track), Work::Constant(value, surface)) => {
                if track.is_rounded() || !self.packs.shares_chunk(property, &value, declared.channels, surface.clone())
                {
                    track.push(value, time, 1.0)?;
                    let order = track.close(surface);
                    self.start_packs(scene, property, order)?;
                }
            }
            (Coder::Normal(_), Work::Normals(mut sample)) => {
                if let Some(awaited) = sample.waits_for.as_ref().map(|awaited| awaited.track)
                    && let Coder::Segments(positions) = &self.coders[awaited]
                {
                    sample.resolve(awaited, &positions.decoded);
                    self.normals[awaited].insert(property);
                }
                self.advance_normals(scene, property, false, |track| track.push(*sample))?;
            }
            (Coder::Segments(positions), Work::Derived(sample)) => {
                let decoded = positions.decoded.clone();
                self.derived.entry(property).and_modify(|(_, track)| track.push(*sample));
                self.advance_derived(property, &decoded, false)?;
            }
            (Coder::Segments(track), Work::Window(progress)) => {
                let Progress { started, plan, outcomes } = *progress;
                for outcome in &outcomes {
                    self.timings.add(&outcome.timings);
                    outcome.segments.iter().for_each(|(_, adapter)| note_adapter(&mut self.adapters, adapter));
                }
                track.write(started, &plan.expect("the plan comes before the jobs"), outcomes, &mut self.chunks)?;
                clock.lap(Stage::Check);
                self.end_window(scene, property)?;
            }
            (Coder::Segments(track), Work::Cloud(started)) => {
                self.held_bytes = self.held_bytes.saturating_sub(started.bytes);
                track.write_cloud(started.coded.wait()?, &mut self.chunks)?;
                clock.lap(Stage::Check);
                note_adapter(&mut self.adapters, &Cpu.name());
                self.end_window(scene, property)?;
            }
            (_, Work::EndPack) => self.end_pack(scene, property)?,
            _ => unreachable!("the kinds have been compared"),
        }
        clock.lap(Stage::Attributes);
        self.timings.add(&clock.timings);
        Ok(())
    }

    /// Starts the last pack of each property. Nothing may be queued.
    pub fn close_packs(&mut self, scene: &Scene) -> Result<()> {
        (0..self.coders.len()).try_for_each(|property| self.end_pack(scene, property))
    }

    fn end_pack(&mut self, scene: &Scene, property: usize) -> Result<()> {
        let order = match &mut self.coders[property] {
            Coder::Exact(track) => track.close(None),
            Coder::Normal(track) => track.close(),
            Coder::Segments(_) => return self.advance_derived(property, &[], true),
        };
        self.start_packs(scene, property, order)
    }

    fn start_packs(&mut self, scene: &Scene, property: usize, orders: impl IntoIterator<Item = Order>) -> Result<()> {
        orders.into_iter().try_for_each(|order| self.packs.start(scene, property, order, &mut self.chunks))
    }

    /// Gives the normals and the velocities that rest on a track the samples of the window that it has just written.
    fn end_window(&mut self, scene: &Scene, property: usize) -> Result<()> {
        let Coder::Segments(track) = &mut self.coders[property] else { return Ok(()) };
        let decoded = std::mem::take(&mut track.decoded);
        // Normals are queued after the positions of their frame, so the last sample may still be asked for.
        track.decoded.extend(decoded.last().cloned());
        for normals in self.normals[property].clone() {
            self.advance_normals(scene, normals, true, |track| track.resolve(property, &decoded))?;
        }
        self.advance_derived(property, &decoded, false)
    }

    /// Lets the velocities that follow from some positions go on, as far as those are decoded.
    fn advance_derived(&mut self, positions: usize, decoded: &[(usize, Vertices)], is_end: bool) -> Result<()> {
        if let Some((_, track)) = self.derived.get_mut(&positions) {
            track.resolve(decoded);
            self.held_bytes = self.held_bytes.saturating_sub(track.advance(is_end, &mut self.chunks)?);
        }
        Ok(())
    }

    /// Lets a property of normals go on after a `change`, as far as its positions are decoded.
    fn advance_normals(
        &mut self,
        scene: &Scene,
        property: usize,
        ends_window: bool,
        change: impl FnOnce(&mut NormalTrack),
    ) -> Result<()> {
        let Coder::Normal(track) = &mut self.coders[property] else { return Ok(()) };
        change(track);
        let mut orders = track.advance();
        if scene.properties[property].timing == Timing::Constant {
            orders.extend(track.close());
        } else if ends_window {
            orders.extend(track.end_window());
        }
        self.start_packs(scene, property, orders)
    }
}
