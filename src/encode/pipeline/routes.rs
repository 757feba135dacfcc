//! Sends each sample of a vertex property its way: as a copy, into a pool, into a cloud's window, after its
//! positions, or into its own span.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::memory::MemoryPlan;
use super::window::Engine;
use super::writer::{Chunks, Work};
use crate::coding::faces;
use crate::encode::cloud::{Rider, Window};
use crate::encode::foresight::Foresight;
use crate::encode::surroundings::Surroundings;
use crate::encode::track::copies::Copies;
use crate::encode::track::derived;
use crate::encode::track::echoes::{EchoFinder, Sample, digest};
use crate::encode::track::pools::Pool;
use crate::encode::track::vertices::{Totals, VertexTrack};
use crate::error::{Context, Result};
use crate::format::container::Tag;
use crate::format::index::Index;
use crate::format::track::{self, Slice, Track};
use crate::scene::{Frame, IDS, Scene, Timing, Topology, Value, Vertices};

pub struct Routes {
    engine: Arc<Engine>,
    /// For each property, if it is one of vertices. The pools come after the source's properties.
    tracks: Vec<Option<Box<VertexTrack>>>,
    copies: Copies,
    /// By vertex property that has had a sample of its own.
    echoes: HashMap<usize, EchoFinder>,
    pools: Vec<Pool>,
    clouds: Vec<Cloud>,
    /// By property of velocities that follow from their positions.
    derived: HashMap<usize, Derived>,
    /// For each property, the number of its pool or its cloud.
    homes: Vec<Home>,
    /// Until the end, a slice names its faces by their place in this list.
    sliced: Vec<Arc<Topology>>,
    /// What has been started since the writer last took it, each with its property.
    pub started: Vec<(usize, Work)>,
    /// The bytes that windows have taken since then.
    pub taken_bytes: u64,
    /// Those of the faces of every span of positions.
    pub face_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Own,
    Pool(usize),
    Cloud(usize),
}

struct Cloud {
    /// With the positions first.
    members: Vec<usize>,
    ids: Option<usize>,
    window: Window,
}

struct Derived {
    positions: usize,
    /// By digest, the samples since the faces last changed.
    samples: HashMap<u128, usize>,
    topology: Option<Arc<Topology>>,
}

impl Derived {
    /// The sample that the next one repeats, or its own number. `None` if it cannot rest on the frame's positions.
    fn source_of(&mut self, property: usize, number: usize, turn: &Turn) -> Option<usize> {
        let &Turn { frame, surroundings, .. } = turn;
        let (own, positions) = frame.vertices(property).zip(frame.vertices(self.positions))?;
        let is_kept = [property, self.positions].iter().all(|&it| !surroundings.is_added(it, frame.time));
        let is_finite = own.values.iter().fold(true, |all, value| all & value.is_finite());
        if !is_kept
            || !is_finite
            || own.topology != positions.topology
            || own.validate(3).is_err()
            || own.values.is_empty()
        {
            return None;
        }
        if self.topology.replace(Arc::clone(&own.topology)).as_ref() != Some(&own.topology) {
            self.samples.clear();
        }
        Some(*self.samples.entry(digest(bytemuck::cast_slice(&own.values))).or_insert(number))
    }
}

/// What comes after the samples so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// Perhaps more of them.
    Pause,
    /// Another part.
    Part,
    /// Nothing.
    Clip,
}

/// What the samples of one frame are pushed with.
pub struct Turn<'a> {
    pub frame: &'a Frame,
    pub surroundings: &'a Surroundings,
    pub plan: &'a MemoryPlan,
    /// The tracks whose decoded samples new normals or velocities wait for. An echo's would be gone.
    pub awaited: BTreeSet<usize>,
}

/// Adds a property for each pool to a scene, and its samples to the frames beside the file.
pub fn add_pools(scene: &mut Scene, foresight: &mut Foresight, surroundings: &mut Surroundings) -> Result<()> {
    for members in &foresight.pools {
        let property = scene.properties.len();
        scene.properties.push(scene.properties[members[0]].clone());
        for frame in [&mut surroundings.before, &mut surroundings.after, &mut foresight.wrap].into_iter().flatten() {
            let is_sound = members.iter().filter_map(|&it| frame.vertices(it)).all(|it| it.validate(3).is_ok());
            let sample = Pool::new(members.clone()).gather(frame)?.filter(|_| is_sound);
            frame.values.resize(property, None);
            frame.values.push(sample.map(Value::Vertices));
        }
        for (_, added) in surroundings.added.iter_mut().filter(|(_, added)| added.contains(&members[0])) {
            added.insert(property);
        }
    }
    Ok(())
}

impl Routes {
    /// The `scene` has its [pools](add_pools).
    pub fn new(
        scene: &Scene,
        engine: Arc<Engine>,
        mut tracks: Vec<Option<Box<VertexTrack>>>,
        foresight: Foresight,
    ) -> Self {
        let Foresight { mut twins, pools, clouds, derived, wrap, .. } = foresight;
        let mut echoes = HashMap::new();
        for (property, track) in tracks.iter_mut().enumerate() {
            if let Some((track, frame)) = track.as_mut().zip(wrap.as_ref())
                && !derived.contains_key(&property)
                && let Some(sample) = frame.vertices(property).filter(|it| it.validate(track.terms.channels).is_ok())
            {
                track.set_margin_before((frame.time, sample.clone()));
                echoes.insert(property, EchoFinder::for_loop(sample));
            }
        }
        let mut homes = vec![Home::Own; tracks.len()];
        for (number, members) in pools.iter().enumerate() {
            members.iter().for_each(|&member| homes[member] = Home::Pool(number));
        }
        for (number, members) in clouds.iter().enumerate() {
            members.iter().for_each(|&member| homes[member] = Home::Cloud(number));
        }
        let keeps_decoded = |property: usize| tracks[property].as_ref().is_some_and(|track| track.terms.keeps_decoded);
        twins.retain(|&twin, &mut original| keeps_decoded(original) || !keeps_decoded(twin));
        let ids = scene.named(IDS);
        let cloud = |members: Vec<usize>| Cloud {
            ids: ids[scene.properties[members[0]].object],
            members,
            window: Window::default(),
        };
        let derive = |positions: usize| Derived { positions, samples: HashMap::new(), topology: None };
        Self {
            derived: derived.into_iter().map(|(velocities, positions)| (velocities, derive(positions))).collect(),
            copies: Copies::new(scene, twins),
            pools: pools.into_iter().map(Pool::new).collect(),
            clouds: clouds.into_iter().map(cloud).collect(),
            echoes,
            sliced: Vec::new(),
            started: Vec::new(),
            taken_bytes: 0,
            face_bytes: 0,
            engine,
            tracks,
            homes,
        }
    }

    fn pool_property(&self, pool: usize) -> usize {
        self.tracks.len() - self.pools.len() + pool
    }

    /// The tracks that hold the samples of some properties.
    pub fn holders(&self, properties: &[usize]) -> BTreeSet<usize> {
        let holder = |&property: &usize| match self.homes[property] {
            Home::Pool(pool) => self.pool_property(pool),
            _ => property,
        };
        properties.iter().filter(|&&property| self.tracks[property].is_some()).map(holder).collect()
    }

    /// The same, with those of the properties that they may copy.
    pub fn possible_holders(&self, properties: &[usize]) -> BTreeSet<usize> {
        let twins = properties.iter().filter_map(|&property| self.copies.twin(property));
        self.holders(&Vec::from_iter(twins.chain(properties.iter().copied())))
    }

    /// About the memory that [closing](Self::close) a track would free.
    pub fn open_bytes(&self, property: usize) -> u64 {
        let in_cloud = match self.homes[property] {
            Home::Cloud(cloud) if self.clouds[cloud].members[0] == property => self.clouds[cloud].window.bytes(),
            _ => 0,
        };
        in_cloud + self.tracks[property].as_ref().map_or(0, |track| track.open_bytes())
    }

    /// Takes the samples that some vertex properties have in the index's next frame.
    pub fn push(&mut self, index: &mut Index, mut properties: Vec<usize>, mut turn: Turn) -> Result<()> {
        let mut derived = Vec::new();
        for &property in &properties {
            let Some(route) = self.derived.get_mut(&property) else { continue };
            let number = index.tracks[property].frames.len();
            let source = route.source_of(property, number, &turn);
            turn.awaited.extend((source == Some(number)).then_some(route.positions));
            derived.push((property, source));
        }
        properties.retain(|property| !self.derived.contains_key(property));
        self.push_underived(index, properties, &turn)?;
        derived.into_iter().try_for_each(|(property, source)| self.push_derived(index, property, source, &turn))
    }

    /// Takes a sample of velocities, after its positions. `source` is [as its route says](Derived::source_of).
    fn push_derived(&mut self, index: &mut Index, property: usize, source: Option<usize>, turn: &Turn) -> Result<()> {
        let Some(vertices) = turn.frame.vertices(property) else { return Ok(()) };
        let (time, positions) = (turn.frame.time, self.derived[&property].positions);
        let track = &mut index.tracks[property];
        let number = track.frames.len();
        track.frames.push(index.times.len());
        match source {
            None => {
                self.push_takes(index, property, vec![Sample { number, time, vertices: vertices.clone() }], turn.plan)
            }
            Some(source) if source < number => {
                track.echoes.push(number, source);
                Ok(())
            }
            Some(_) => {
                self.end_span(index, property, Ending::Pause, turn.plan)?;
                let [take, rests_on] = [property, positions].map(|it| index.tracks[it].takes() - 1);
                let sample =
                    derived::Sample { take, time, values: Arc::clone(&vertices.values), rests_on, positions: None };
                self.taken_bytes += size_of_val(&*vertices.values) as u64;
                self.started.push((positions, Work::Derived(Box::new(sample))));
                Ok(())
            }
        }
    }

    fn push_underived(&mut self, index: &mut Index, mut properties: Vec<usize>, turn: &Turn) -> Result<()> {
        let &Turn { frame, surroundings, .. } = turn;
        let pool_of = |&property: &usize| if let Home::Pool(pool) = self.homes[property] { Some(pool) } else { None };
        for pool in BTreeSet::from_iter(properties.iter().filter_map(pool_of)) {
            self.push_pool(index, pool, turn)?;
        }

        properties.retain(|&property| !matches!(self.homes[property], Home::Pool(_)));
        self.copies.sort(&index.scene, &mut properties);
        let mut by_cloud = BTreeMap::<usize, Vec<usize>>::new();
        for property in properties {
            index.tracks[property].frames.push(index.times.len());
            let original = self.copies.original_of(index, property, frame);
            if let Some(original) = original.filter(|&other| surroundings.may_rest_on(property, other, frame.time)) {
                // The copy of a copy names the same samples as that.
                let (original, slice) = source_of(&index.tracks, original);
                add_copy(&mut index.tracks[property], original, slice);
            } else if let Home::Cloud(cloud) = self.homes[property] {
                by_cloud.entry(cloud).or_default().push(property);
            } else if let Some(sample) = frame.vertices(property) {
                self.push_own(index, property, sample, turn)?;
            }
        }
        by_cloud.into_iter().try_for_each(|(cloud, members)| self.push_cloud(index, cloud, members, turn))
    }

    fn push_pool(&mut self, index: &mut Index, pool: usize, turn: &Turn) -> Result<()> {
        let Some(sample) = self.pools[pool].gather(turn.frame)? else { return Ok(()) };
        let property = self.pool_property(pool);
        for member in &self.pools[pool].present {
            let track = &mut index.tracks[member.property];
            track.frames.push(index.times.len());
            let latest = track.copies.last().and_then(|run| run.slice).map(|slice| slice.faces);
            let faces = latest.filter(|&faces| self.sliced[faces] == member.topology).unwrap_or_else(|| {
                self.sliced.push(Arc::clone(&member.topology));
                self.sliced.len() - 1
            });
            add_copy(track, property, Some(Slice { first_vertex: member.first_vertex, faces }));
        }
        index.tracks[property].frames.push(index.times.len());
        self.push_own(index, property, &sample, turn)
    }

    /// `members` have samples of their own in the frame, with the positions first if those have.
    fn push_cloud(&mut self, index: &mut Index, cloud: usize, members: Vec<usize>, turn: &Turn) -> Result<()> {
        let &Turn { frame, plan, .. } = turn;
        let Cloud { members: all, window, .. } = &self.clouds[cloud];
        let points = frame.vertices(all[0]).filter(|it| members[0] == all[0] && it.topology.sizes().is_empty());
        let rides = |sample: &Vertices| points.is_some_and(|points| points.topology == sample.topology);
        let samples = members.into_iter().filter_map(|member| Some((member, frame.vertices(member)?)));
        let (riders, others): (Vec<_>, Vec<_>) = samples.partition(|(_, sample)| rides(sample));

        // A track's segments must start in the order of their samples.
        if !window.riders.iter().map(|rider| rider.property).eq(riders.iter().map(|rider| rider.0)) {
            self.close_cloud(cloud);
        }
        for (property, sample) in others {
            self.push_own(index, property, sample, turn)?;
        }
        for (number, &(property, sample)) in riders.iter().enumerate() {
            if self.clouds[cloud].window.riders.len() == number {
                self.end_span(index, property, Ending::Pause, plan)?;
                let terms = self.on_track(property, |track| track.terms.clone());
                let first_sample = index.tracks[property].takes() - 1;
                self.clouds[cloud].window.riders.push(Rider { property, first_sample, terms, frames: Vec::new() });
            }
            self.clouds[cloud].window.riders[number].frames.push(Arc::clone(&sample.values));
            self.taken_bytes += size_of_val(&*sample.values) as u64;
        }
        let Cloud { ids, window, .. } = &mut self.clouds[cloud];
        if !riders.is_empty() {
            window.end_frame(frame.time, ids.and_then(|ids| frame.values[ids].clone()));
        }
        if window.is_full(plan, &self.engine) {
            self.close_cloud(cloud);
        }
        Ok(())
    }

    fn close_cloud(&mut self, cloud: usize) {
        let window = std::mem::take(&mut self.clouds[cloud].window);
        if !window.riders.is_empty() {
            let started = window.start(&self.engine).into_iter();
            self.started.extend(started.map(|(property, started)| (property, Work::Cloud(Box::new(started)))));
        }
    }

    /// Takes a track's latest sample as an echo, or else into its span.
    fn push_own(&mut self, index: &mut Index, property: usize, sample: &Vertices, turn: &Turn) -> Result<()> {
        let time = turn.frame.time;
        let track = &mut index.tracks[property];
        let sample = Sample { number: track.frames.len() - 1, time, vertices: sample.clone() };
        // The paper's method has no echoes.
        let takes = if self.engine.settings.is_bounded() && index.scene.properties[property].timing != Timing::Constant
        {
            let limits = [turn.awaited.contains(&property), turn.surroundings.is_added(property, time)];
            self.echoes.entry(property).or_default().push(sample, limits, turn.plan.longest, &mut track.echoes)
        } else {
            vec![sample]
        };
        self.push_takes(index, property, takes, turn.plan)
    }

    fn push_takes(&mut self, index: &Index, property: usize, takes: Vec<Sample>, plan: &MemoryPlan) -> Result<()> {
        let declared = &index.scene.properties[property];
        for Sample { number, time, vertices } in takes {
            let take = index.tracks[property].echoes.take(number);
            self.taken_bytes += size_of_val(&*vertices.values) as u64;
            let starts_span: Result<bool> = self.on_track(property, |track| {
                let starts_span = track.push(take, time, &vertices, plan)?;
                if declared.timing == Timing::Constant {
                    track.finish(plan)?;
                }
                Ok(starts_span)
            });
            let starts_span = match starts_span {
                Ok(starts_span) => starts_span,
                error => error.at(format_args!("frame {time}, {}", index.scene.describe(property)))?,
            };
            if starts_span && declared.is_positions() {
                self.face_bytes += size_of_val(vertices.topology.corners()) as u64;
            }
        }
        Ok(())
    }

    /// Ends a track's span, and before that settles the repeats that wait.
    fn end_span(&mut self, index: &mut Index, property: usize, ending: Ending, plan: &MemoryPlan) -> Result<()> {
        // No echo leads back past the end of a span, so all that it knows can go.
        if let Some(mut finder) = self.echoes.remove(&property) {
            if let Some(closing) = finder.closing().filter(|_| ending == Ending::Clip) {
                self.on_track(property, |track| track.set_margin_after((closing.time, closing.vertices.clone())));
            }
            let takes = finder.settle(ending == Ending::Clip, &mut index.tracks[property].echoes);
            self.push_takes(index, property, takes, plan)?;
        }
        self.on_track(property, |track| if ending == Ending::Pause { track.close(plan) } else { track.finish(plan) })
    }

    /// Calls a vertex property's track, and takes the windows that it has started.
    fn on_track<T>(&mut self, property: usize, call: impl FnOnce(&mut VertexTrack) -> T) -> T {
        let track = self.tracks[property].as_mut().expect("the kinds have been compared");
        let outcome = call(track);
        self.started.extend(track.started.drain(..).map(|window| (property, Work::window(window))));
        outcome
    }

    /// Starts what a property has open.
    pub fn close(&mut self, index: &mut Index, property: usize, ending: Ending, plan: &MemoryPlan) -> Result<()> {
        if let Home::Cloud(cloud) = self.homes[property] {
            self.close_cloud(cloud);
        }
        if self.tracks[property].is_none() {
            return Ok(());
        }
        self.end_span(index, property, ending, plan)
    }

    /// Writes the faces of the slices, and gives the totals of each property's spans.
    pub fn finish(self, index: &mut Index, chunks: &mut Chunks) -> Result<Vec<Totals>> {
        let mut written = Vec::with_capacity(self.sliced.len());
        for run in self.sliced.chunk_by(|a, b| a == b) {
            let chunk = chunks.write(Tag::Faces, &faces::write(&run[0]))?;
            written.resize(written.len() + run.len(), chunk);
        }
        let slices = index.tracks.iter_mut().flat_map(|track| &mut track.copies).filter_map(|run| run.slice.as_mut());
        slices.for_each(|slice| slice.faces = written[slice.faces]);
        Ok(self.tracks.into_iter().map(|track| track.map(|track| track.totals).unwrap_or_default()).collect())
    }
}

/// The track whose segments hold a vertex property's latest sample, and which of its vertices they are.
pub fn source_of(tracks: &[Track], property: usize) -> (usize, Option<Slice>) {
    let track = &tracks[property];
    track.copies_at(track.echoes.take(track.frames.len() - 1)).map_or((property, None), |run| (run.original, run.slice))
}

/// Makes a track's latest sample a copy.
fn add_copy(track: &mut Track, original: usize, slice: Option<Slice>) {
    let first = track.frames.len() - 1;
    match track.copies.last_mut().filter(|run| (run.end(), run.original, run.slice) == (first, original, slice)) {
        Some(run) => run.samples += 1,
        None => track.copies.push(track::Copies { first, samples: 1, original, slice, derivation: None }),
    }
}
