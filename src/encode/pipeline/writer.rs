//! Writes chunks in the order in which their work was queued, whenever that work ends.

use std::collections::VecDeque;
use std::sync::Arc;

use super::job;
use super::packs::{Order, Packs};
use super::window::{Engine, Plan};
use crate::encode::clock::{Clock, Stage, Timings};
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
    Normals(Box<normals::Sample>),
    Window(Box<Progress>),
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
    /// For each object, the properties of its lossy normals.
    normals: Vec<Vec<usize>>,
    queue: VecDeque<Entry>,
    /// The bytes of the samples that have been taken and are still needed.
    pub held_bytes: u64,
    /// The back ends that coded something, in order.
    pub adapters: Vec<String>,
    pub timings: Timings,
}

impl Writer {
    pub fn new(scene: &Scene, engine: Arc<Engine>, coders: Vec<Coder>) -> Result<Self> {
        let mut normals = vec![Vec::new(); scene.objects.len()];
        for (property, _) in coders.iter().enumerate().filter(|(_, coder)| matches!(coder, Coder::Normal(_))) {
            normals[scene.properties[property].object].push(property);
        }
        Ok(Self {
            chunks: ChunkWriter::new(Vec::new())?,
            packs: Packs::new(engine, coders.len()),
            coders,
            normals,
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

    fn write(&mut self, scene: &Scene, Entry { property, work, .. }: Entry) -> Result<()> {
        let declared = &scene.properties[property];
        let mut clock = Clock::start();
        match (&mut self.coders[property], work) {
            (Coder::Exact(track), Work::Exact(value, share)) => {
                self.held_bytes = self.held_bytes.saturating_sub(value.bytes().len() as u64);
                let order = match declared.timing {
                    Timing::Constant if self.packs.shares_chunk(property, &value, declared.channels) => None,
                    Timing::Constant => track.push(value, 1.0).map(|_| track.close())?,
                    _ => track.push(value, share)?,
                };
                self.start_packs(scene, property, order)?;
            }
            (Coder::Normal(track), Work::Normals(sample)) => {
                let positions = sample.waits_for.map(|(positions, _)| positions);
                track.push(*sample);
                self.advance_normals(scene, declared.object, positions, false)?;
            }
            (Coder::Segments(track), Work::Window(progress)) => {
                let Progress { started, plan, outcomes } = *progress;
                for outcome in &outcomes {
                    self.timings.add(&outcome.timings);
                    for (_, adapter) in &outcome.segments {
                        if !self.adapters.contains(adapter) {
                            self.adapters.push(adapter.clone());
                        }
                    }
                }
                track.write(started, &plan.expect("the plan comes before the jobs"), outcomes, &mut self.chunks)?;
                clock.lap(Stage::Check);
                if declared.is_positions() {
                    self.advance_normals(scene, declared.object, Some(property), true)?;
                }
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
            Coder::Exact(track) => track.close(),
            Coder::Normal(track) => track.close(),
            Coder::Segments(_) => None,
        };
        self.start_packs(scene, property, order)
    }

    fn start_packs(&mut self, scene: &Scene, property: usize, orders: impl IntoIterator<Item = Order>) -> Result<()> {
        orders.into_iter().try_for_each(|order| self.packs.start(scene, property, order, &mut self.chunks))
    }

    /// Lets an object's normals go on as far as its positions are decoded.
    fn advance_normals(
        &mut self,
        scene: &Scene,
        object: usize,
        positions: Option<usize>,
        ends_window: bool,
    ) -> Result<()> {
        let mut decoded: Vec<(usize, Vertices)> = Vec::new();
        if let Some(Coder::Segments(track)) = positions.map(|positions| &mut self.coders[positions]) {
            decoded = std::mem::take(&mut track.decoded);
        }
        for normals in self.normals[object].clone() {
            if let Coder::Normal(track) = &mut self.coders[normals] {
                let find = |sample: usize| Some(decoded.get(sample.checked_sub(decoded.first()?.0)?)?.1.clone());
                let mut orders = track.advance(find);
                if scene.properties[normals].timing == Timing::Constant {
                    orders.extend(track.close());
                } else if ends_window {
                    orders.extend(track.end_window());
                }
                self.start_packs(scene, normals, orders)?;
            }
        }
        // Normals are queued after the positions of their frame, so the last samples may still be asked for.
        if let Some((positions, Coder::Segments(track))) = positions.map(|it| (it, &mut self.coders[it])) {
            let kept = if scene.properties[positions].timing == Timing::Constant {
                0
            } else {
                decoded.len().saturating_sub(1)
            };
            track.decoded = decoded.split_off(kept);
        }
        Ok(())
    }
}
