//! Follows the vertices that start in one place, within a mesh and between objects, until they part.
//!
//! Welds close what stays together throughout a segment of one mesh. Seams close the rest.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;

use crate::coding::seams::{Event, Member};
use crate::scene::{Frame, Scene, Timing, Value, Vertices};

/// More vertices than this in one place are a collapsed mesh, which has no crack to show when it unfolds.
const LARGEST_TEAR: usize = 256;
/// The pairs that one task compares.
const IN_A_TASK: usize = 1 << 14;

/// The bits of a position. Zeros of either sign are one place.
type Place = [u32; 3];
/// By property that has a new sample, the one before it. That is `None` if its topology was another.
type Earlier = BTreeMap<u32, Option<Vertices>>;

/// Groups of vertices that have been together so far. Between its samples, a vertex counts as staying where it was.
pub struct Seams {
    /// By property of positions, once it has had a sample.
    meshes: HashMap<usize, Mesh>,
    /// The properties of positions that have had none.
    awaited: HashSet<usize>,
    /// Those whose mesh has been let go, since they were idle.
    resting: HashSet<usize>,
    /// The groups that span several objects.
    groups: Vec<Vec<Member>>,
    /// Such groups that no frame can part.
    settled: Vec<Vec<Member>>,
    events: Vec<Event>,
    /// By property, its sample before a part. A join extends the part's first pairs to there, so they must hold there.
    before: HashMap<usize, Vertices>,
}

struct Mesh {
    latest: Vertices,
    /// The frame in which it took its topology, for as long as its groups have not been looked for.
    fresh_since: Option<usize>,
    /// The groups within it, one after another: each one's first vertex with each of its others.
    pairs: Vec<[u32; 2]>,
    /// Whether it started in a group with another object.
    is_shared: bool,
    /// Whether it starts wholly upon other objects, as the members of a crowd do. Leaving those is no tear.
    is_overlay: bool,
}

fn place_in(sample: &Vertices, vertex: u32) -> Place {
    sample.values.as_chunks::<3>().0[vertex as usize].map(|x| (x + 0.0).to_bits())
}

fn members_of(property: usize, sample: &Vertices) -> impl Iterator<Item = Member> {
    (0..sample.topology.vertices() as u32).map(move |vertex| (property as u32, vertex))
}

fn spans_objects(group: &[Member]) -> bool {
    group.iter().any(|member| member.0 != group[0].0)
}

/// The members that share a place with another, by place.
fn split(mut members: Vec<Member>, place: impl Fn(Member) -> Place + Sync) -> Vec<Vec<Member>> {
    members.par_sort_by_cached_key(|&member| place(member));
    members.chunk_by(|&a, &b| place(a) == place(b)).filter(|group| group.len() > 1).map(Vec::from).collect()
}

impl Mesh {
    fn new(sample: &Vertices, frame: usize) -> Self {
        Self {
            latest: sample.clone(),
            fresh_since: Some(frame),
            pairs: Vec::new(),
            is_shared: false,
            is_overlay: false,
        }
    }

    /// Takes a group of its own vertices. Points without faces have no cracks.
    fn add(&mut self, group: &[Member]) {
        if !self.latest.topology.sizes().is_empty() {
            self.pairs.extend(group[1..].iter().map(|member| [group[0].1, member.1]));
        }
    }

    /// Looks for its groups in its latest sample. They must have been together in the one `before`, if there is one.
    fn find_groups(&mut self, property: usize, before: Option<&Vertices>) {
        if !self.latest.topology.sizes().is_empty() {
            let members = members_of(property, &self.latest).collect();
            let mut groups = split(members, |member| place_in(&self.latest, member.1));
            if let Some(before) = before.filter(|before| before.topology == self.latest.topology) {
                groups = groups.into_iter().flat_map(|group| split(group, |it| place_in(before, it.1))).collect();
            }
            // In the order of the vertices, each frame's comparison stays in the cache.
            groups.sort_unstable_by_key(|group| group[0]);
            groups.iter().for_each(|group| self.add(group));
        }
    }

    /// Takes out the groups that are not together in its latest sample.
    fn take_parted(&mut self, property: usize) -> Vec<Vec<Member>> {
        let is_together = |&[a, b]: &[u32; 2]| place_in(&self.latest, a) == place_in(&self.latest, b);
        if self.pairs.par_chunks(IN_A_TASK).all(|pairs| pairs.iter().all(is_together)) {
            return Vec::new();
        }
        let mut parted = Vec::new();
        for group in std::mem::take(&mut self.pairs).chunk_by(|a, b| a[0] == b[0]) {
            if group.iter().all(is_together) {
                self.pairs.extend(group);
            } else {
                let vertices = [group[0][0]].into_iter().chain(group.iter().map(|pair| pair[1]));
                parted.push(vertices.map(|vertex| (property as u32, vertex)).collect());
            }
        }
        parted
    }
}

impl Seams {
    /// `before` is the frame before the first, if the file is a part.
    pub fn new(scene: &Scene, before: Option<&Frame>) -> Self {
        let awaited = HashSet::from_iter(scene.positions().into_iter().flatten());
        let sample = |&property: &usize| {
            let sample = before?.vertices(property).filter(|sample| sample.validate(3).is_ok())?;
            Some((property, sample.clone()))
        };
        Self {
            before: awaited.iter().filter_map(sample).collect(),
            meshes: HashMap::new(),
            awaited,
            resting: HashSet::new(),
            groups: Vec::new(),
            settled: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Takes the frame with this index.
    pub fn push(&mut self, scene: &Scene, index: usize, frame: &Frame, sampled: &[usize]) {
        let mut earlier = Earlier::new();
        let mut new = Vec::new();
        for (property, sample) in sampled.iter().filter_map(|&it| Some((it, frame.vertices(it)?))) {
            if self.awaited.remove(&property) {
                self.meshes.insert(property, Mesh::new(sample, index));
                new.push(property);
            } else if self.resting.remove(&property) {
                self.meshes.insert(property, Mesh::new(sample, index));
            } else if let Some(before) = self.advance(property, sample, index) {
                earlier.insert(property as u32, before);
            }
        }
        if !earlier.is_empty() {
            self.tear_within(index, &earlier);
            self.tear_between(index, &earlier);
        }
        // Only objects that start together are compared.
        if new.len() > 1 {
            self.start_together(scene, index, &new);
        }
    }

    /// Frees the latest sample of an idle property, unless other objects are compared with it.
    pub fn let_go(&mut self, property: usize) {
        if self.meshes.get(&property).is_some_and(|mesh| !mesh.is_shared) {
            self.meshes.remove(&property);
            self.resting.insert(property);
        }
    }

    /// Gives a mesh its next sample, and returns the one before if that had the same topology. `None` if it is no mesh.
    fn advance(&mut self, property: usize, sample: &Vertices, index: usize) -> Option<Option<Vertices>> {
        let mesh = self.meshes.get_mut(&property)?;
        if mesh.latest.topology != sample.topology {
            *mesh = Mesh { is_shared: mesh.is_shared, is_overlay: mesh.is_overlay, ..Mesh::new(sample, index) };
            return Some(None);
        }
        // The search waits for a second sample, since a fluid that is meshed anew in each frame has none.
        if let Some(frame) = mesh.fresh_since.take() {
            mesh.find_groups(property, self.before.remove(&property).as_ref());
            self.events.push(Event::Start { frame, property: property as u32 });
        }
        Some(Some(std::mem::replace(&mut mesh.latest, sample.clone())))
    }

    fn place(&self, (property, vertex): Member) -> Place {
        place_in(&self.meshes[&(property as usize)].latest, vertex)
    }

    fn start_together(&mut self, scene: &Scene, index: usize, properties: &[usize]) {
        let members = properties.iter().flat_map(|property| members_of(*property, &self.meshes[property].latest));
        let samples = self.latest_samples(properties.iter().copied());
        let mut groups = split(members.collect(), |member| place_in(&samples[&member.0], member.1));
        if !self.before.is_empty() {
            let place_before = |(property, vertex): Member| {
                let before = self.before.get(&(property as usize));
                let before = before.filter(|before| before.topology == samples[&property].topology);
                place_in(before.unwrap_or(&samples[&property]), vertex)
            };
            groups = groups.into_iter().flat_map(|group| split(group, place_before)).collect();
        }
        groups.sort_unstable_by_key(|group| group[0]);

        let mut shared = HashMap::<u32, usize>::new();
        for member in groups.iter().filter(|group| spans_objects(group)).flatten() {
            *shared.entry(member.0).or_default() += 1;
        }
        for (&property, sample) in &samples {
            let mesh = self.meshes.get_mut(&(property as usize)).expect("it has just been added");
            mesh.is_shared = shared.contains_key(&property);
            mesh.is_overlay = shared.get(&property) == Some(&sample.topology.vertices());
            // An overlay finds its own groups apart from those that it shares.
            if !mesh.is_overlay {
                mesh.fresh_since = None;
            }
        }
        let starts = properties.iter().map(|&property| Event::Start { frame: index, property: property as u32 });
        self.events.extend(starts);
        for group in groups {
            let is_constant = |member: &Member| scene.properties[member.0 as usize].timing == Timing::Constant;
            match (group.iter().all(is_constant), spans_objects(&group)) {
                (true, true) => self.settled.push(group),
                (true, false) => {}
                (false, _) => self.keep(group),
            }
        }
    }

    fn latest_samples(&self, properties: impl Iterator<Item = usize>) -> BTreeMap<u32, Vertices> {
        properties.map(|property| (property as u32, self.meshes[&property].latest.clone())).collect()
    }

    /// Goes on with a group that is, or was part of one that was, shared by objects.
    fn keep(&mut self, group: Vec<Member>) {
        if spans_objects(&group) {
            self.groups.push(group);
        } else if let Some(mesh) = self.meshes.get_mut(&(group[0].0 as usize)).filter(|mesh| !mesh.is_overlay) {
            mesh.add(&group);
        }
    }

    /// Splits the groups within meshes that have parted in this frame.
    fn tear_within(&mut self, frame: usize, earlier: &Earlier) {
        for &property in earlier.keys() {
            let mesh = self.meshes.get_mut(&(property as usize)).expect("it has had a sample");
            for group in mesh.take_parted(property as usize) {
                let rest = self.part(frame, group, earlier);
                self.meshes.entry(property as usize).and_modify(|mesh| rest.iter().for_each(|group| mesh.add(group)));
            }
        }
    }

    /// The same for those that objects share.
    fn tear_between(&mut self, frame: usize, earlier: &Earlier) {
        if self.groups.is_empty() {
            return;
        }
        // By property, since copies of a mesh share every vertex. One whose topology has changed has no sample here.
        let mut samples = vec![None; self.meshes.keys().max().map_or(0, |last| last + 1)];
        for (&property, mesh) in &self.meshes {
            samples[property] = Some(&mesh.latest);
        }
        for (&property, _) in earlier.iter().filter(|(_, before)| before.is_none()) {
            samples[property as usize] = None;
        }
        let place = |&(property, vertex): &Member| Some(place_in(samples[property as usize]?, vertex));
        let is_parted = |group: &mut Vec<Member>| {
            let first = place(&group[0]);
            first.is_none() || group[1..].iter().any(|member| place(member) != first)
        };
        let parted = Vec::from_iter(self.groups.extract_if(.., is_parted));
        for group in parted {
            self.part(frame, group, earlier).into_iter().for_each(|group| self.keep(group));
        }
    }

    /// Records a group's tear, and gives the groups that are left of it.
    fn part(&mut self, frame: usize, mut group: Vec<Member>, earlier: &Earlier) -> Vec<Vec<Member>> {
        let is_still = |member: Member| match earlier.get(&member.0) {
            Some(before) => before.as_ref().is_some_and(|before| place_in(before, member.1) == self.place(member)),
            None => true,
        };
        let is_shared = spans_objects(&group);
        let tears = |member: &&Member| !(is_shared && self.meshes[&(member.0 as usize)].is_overlay);
        let members = Vec::from_iter(group.iter().filter(tears).map(|&member| (member, is_still(member))));
        // A crowd may leave its pose one member at a time, and sorting the rest each time would be quadratic.
        if members.is_empty() && group.len() > LARGEST_TEAR {
            return Vec::new();
        }
        if (2..=LARGEST_TEAR).contains(&members.len()) {
            self.events.push(Event::Tear { frame, members });
        }
        group.retain(|member| earlier.get(&member.0).is_none_or(Option::is_some));
        split(group, |member| self.place(member))
    }

    /// All that has happened in so many frames, in order. `after` is the next part's first frame, if there is one.
    pub fn finish(mut self, frames: usize, after: Option<&Frame>) -> Vec<Event> {
        // The last segment has that frame too, so what parts there is not welded.
        let mut earlier = Earlier::new();
        for property in Vec::from_iter(self.meshes.keys().copied()) {
            let sample = after.and_then(|frame| frame.values.get(property)?.as_ref());
            if let Some(Value::Vertices(sample)) = sample
                && sample.validate(3).is_ok()
                && sample.topology == self.meshes[&property].latest.topology
            {
                earlier.extend(self.advance(property, sample, frames).map(|before| (property as u32, before)));
            }
        }
        self.tear_within(frames, &earlier);
        self.events.extend(self.groups.into_iter().chain(self.settled).map(Event::lasting));
        self.events
    }
}
