//! Reads the surveyed frames, and settles which of them are ordinary.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::blow_up::Suspicion;
use super::habits::Habits;
use super::ordinary::{self, Nature};
use super::range::{Extent, Range};
use super::sight::{self, Pose, Sight};
use crate::metrics::Bounds;
use crate::scene::{Affine, Breakpoints, Kind, Place, Property, Schedule, Source, Timing, Tracker, Vertices};

/// Frames looked at to find an object's size.
const SURVEYED: usize = 16;
/// The values that are worth a task.
const IN_A_TASK: usize = 1 << 12;
/// A mesh with fewer vertices than this is coarse.
const COARSE_VERTICES: usize = 256;

/// The indices of the frames that are looked at, of so many.
pub fn surveyed(frames: usize) -> impl Iterator<Item = usize> {
    let count = SURVEYED.min(frames);
    (0..count).map(move |step| step * (frames - 1) / (count - 1).max(1))
}

/// What has been seen of one vertex property.
#[derive(Clone, Default)]
struct Seen {
    /// By frame, ascending.
    extents: Vec<(usize, Extent)>,
    has_non_finite: bool,
    habits: Habits,
}

impl Seen {
    fn extent(&self, frame: usize) -> Option<&Extent> {
        self.extents.binary_search_by_key(&frame, |(frame, _)| *frame).ok().map(|at| &self.extents[at].1)
    }
}

struct Surveyor<'a> {
    source: &'a mut dyn Source,
    tracker: Tracker,
    /// For each object.
    sights: &'a mut [Vec<Sight>],
    positions: Vec<Option<usize>>,
    /// For each property.
    seen: Vec<Seen>,
    /// A constant is measured once, though its transform may change.
    constants: BTreeMap<usize, (Extent, Arc<[f32]>)>,
    /// By object, its positions in the first frame and its first sight's map. They mostly give the size.
    first_poses: BTreeMap<usize, (Vertices, Affine)>,
}

/// Fills in each object's sights, and gives each property's range and habits.
pub fn survey(source: &mut dyn Source, places: &[Place], sights: &mut [Vec<Sight>]) -> (Vec<Range>, Vec<Habits>) {
    let frames = source.times().len();
    let positions = source.scene().stored_positions();
    let seen = vec![Seen::default(); source.scene().properties.len()];
    let is_seen = |(_, property): &(usize, &Property)| property.kind == Kind::Vertex && property.alias.is_none();
    let properties = Vec::from_iter(source.scene().properties.iter().enumerate().filter(is_seen).map(|(it, _)| it));
    let mut surveyor = Surveyor {
        tracker: Tracker::new(source, places.to_vec()),
        source,
        sights,
        positions,
        seen,
        constants: BTreeMap::new(),
        first_poses: BTreeMap::new(),
    };
    for index in surveyed(frames) {
        surveyor.visit(index, &properties);
    }
    surveyor.visit_missed(&properties);
    let habits = surveyor.seen.iter_mut().map(|seen| std::mem::take(&mut seen.habits).finish()).collect();
    (surveyor.settle(), habits)
}

impl Surveyor<'_> {
    /// Brings some vertex properties, and the places of those that are positions, to a frame.
    ///
    /// Returns whether it could. A broken frame is reported later, if it is among those to compress.
    fn read(&mut self, index: usize, properties: &[usize]) -> bool {
        let owner = |&property: &usize| self.source.scene().properties[property].object;
        let sights = properties.iter().map(owner).flat_map(|object| &self.sights[object]);
        let places = Vec::from_iter(sights.filter_map(|sight| sight.place));
        self.tracker.move_to(self.source, index, places, properties.iter().copied()).is_ok()
    }

    /// Looks at some vertex properties in a frame.
    fn visit(&mut self, index: usize, properties: &[usize]) {
        if !self.read(index, properties) {
            return;
        }
        let declared = &self.source.scene().properties;
        let frame = self.tracker.frame();
        let maps = &self.tracker.maps;
        let samples =
            properties.iter().filter_map(|&it| Some((it, frame.vertices(it).filter(|it| !it.values.is_empty())?)));
        // Each object's sights go with its positions, to whichever thread measures those.
        let lend = |(property, sample): (usize, _)| {
            let object = declared[property].object;
            let sights = (self.positions[object] == Some(property)).then(|| std::mem::take(&mut self.sights[object]));
            (property, sample, sights)
        };
        let mut lent: Vec<(usize, &Vertices, Option<Vec<Sight>>)> = samples.map(lend).collect();
        let values: usize = lent.iter().map(|(_, sample, _)| sample.values.len()).sum();
        let in_a_task = (IN_A_TASK * lent.len() / values.max(1)).max(1);
        let measure = |(property, sample, sights): &mut (usize, &Vertices, Option<Vec<Sight>>)| {
            let channels = declared[*property].channels;
            sample.validate(channels).ok()?;
            let known = self.constants.get(property).cloned();
            let (extent, values) =
                known.unwrap_or_else(|| Extent::of(sample, channels, nature(sample, sights.is_some())));
            if let Some(sights) = sights {
                sight::look(sights, index, &values, maps);
            }
            Some((extent, values))
        };
        let measured: Vec<_> = lent.par_iter_mut().with_min_len(in_a_task).map(measure).collect();

        for ((property, sample, sights), measured) in lent.into_iter().zip(measured) {
            let Property { object, timing, .. } = declared[property];
            if let Some(sights) = sights {
                if index == 0 && measured.is_some() {
                    self.first_poses.insert(object, (sample.clone(), sights[0].map(maps)));
                }
                self.sights[object] = sights;
            }
            let Some((extent, values)) = measured else {
                self.seen[property].has_non_finite = true;
                continue;
            };
            if timing == Timing::Constant {
                self.constants.entry(property).or_insert_with(|| (extent.clone(), values));
            }
            let Seen { extents, habits, .. } = &mut self.seen[property];
            extents.push((index, extent));
            if timing != Timing::Constant || habits.frames == 0 {
                habits.add(index, sample, declared[property].channels);
            }
        }
    }

    /// A spark or a splash can come and go between the surveyed frames. Looks for those wherever they change.
    fn visit_missed(&mut self, properties: &[usize]) {
        let scene = self.source.scene();
        let is_missed = |object: usize| {
            self.positions[object].is_some_and(|it| scene.properties[it].timing != Timing::Constant)
                && !self.sights[object].iter().any(Sight::has_size)
        };
        let mut missed = BTreeMap::<usize, Vec<usize>>::new();
        for &property in properties.iter().filter(|&&property| is_missed(scene.properties[property].object)) {
            missed.entry(scene.properties[property].object).or_default().push(property);
        }
        if missed.is_empty() {
            return;
        }
        let frames = self.source.times().len();
        let of_places = self.tracker.breakpoints(self.source);
        let mut schedule = Schedule::new(frames);
        for (object, own) in missed {
            let places = self.sights[object].iter().filter_map(|sight| Some(of_places[sight.place?].clone()));
            let all = places.chain(own.iter().map(|&property| self.source.breakpoints(property)));
            let breakpoints = Breakpoints::union(frames, all);
            own.into_iter().for_each(|property| schedule.add(property, breakpoints.frames()));
        }
        for index in (0..frames).filter(|&frame| surveyed(frames).all(|it| it != frame)) {
            let due = schedule.due(index);
            if !due.is_empty() {
                self.visit(index, &due);
            }
        }
        self.seen.iter_mut().for_each(|seen| seen.extents.sort_by_key(|(frame, _)| *frame));
    }

    /// Reads the positions of some objects again, each in a frame of its own, with its first sight's map.
    fn fetch(&mut self, wanted: impl Iterator<Item = (usize, usize)>) -> BTreeMap<(usize, usize), (Vertices, Affine)> {
        let mut found = BTreeMap::new();
        let mut by_frame: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (object, frame) in wanted {
            match self.first_poses.get(&object).filter(|_| frame == 0) {
                Some(pose) => _ = found.insert((object, frame), pose.clone()),
                None => by_frame.entry(frame).or_default().extend(self.positions[object]),
            }
        }
        for (index, properties) in by_frame {
            if !self.read(index, &properties) {
                continue;
            }
            for positions in properties {
                let object = self.source.scene().properties[positions].object;
                let map = self.sights[object][0].map(&self.tracker.maps);
                let sample = self.tracker.frame().vertices(positions);
                found.extend(sample.map(|sample| ((object, index), (sample.clone(), map))));
            }
        }
        found
    }

    /// For each object that has blown up for most of the clip, the most that a sound frame measures in its own space.
    fn blow_ups(&mut self) -> BTreeMap<usize, f64> {
        let suspect = |(object, positions): (usize, &Option<usize>)| {
            Some((object, Suspicion::of(&self.seen[(*positions)?].extents)?))
        };
        let suspects: Vec<(usize, Suspicion)> = self.positions.iter().enumerate().filter_map(suspect).collect();
        let samples = self.fetch(suspects.iter().flat_map(|(object, it)| it.frames.map(|frame| (*object, frame))));
        let limit = |(object, suspicion): (usize, Suspicion)| {
            let [first, largest, before] = suspicion.frames.map(|frame| Some(&samples.get(&(object, frame))?.0));
            Some((object, suspicion.limit(first?, largest?, before)?))
        };
        suspects.into_iter().filter_map(limit).collect()
    }

    fn settle(mut self) -> Vec<Range> {
        let limits = self.blow_ups();
        let mut settled = Vec::new();
        for (object, sights) in self.sights.iter_mut().enumerate() {
            let none = Seen::default();
            let seen = self.positions[object].map_or(&none, |positions| &self.seen[positions]);
            let limit = limits.get(&object).copied().unwrap_or(f64::INFINITY);
            let has_resolved = seen.extents.iter().any(|(_, extent)| extent.is_resolved());
            let is_sound = |it: &&Extent| it.bounds.size() <= limit && (it.is_resolved() || !has_resolved);
            let own_size = |frame: usize| Some(seen.extent(frame).filter(is_sound)?.bounds.size());
            let settle = |sight: &mut Sight| sight.settle(own_size);
            // The first sight speaks for the object.
            settled.push(sights.iter_mut().map(settle).reduce(|first, _| first).unwrap_or_default());
        }

        let chosen = settled.iter().enumerate().filter_map(|(object, settled)| Some((object, settled.frame?)));
        for ((object, frame), (vertices, map)) in self.fetch(chosen) {
            let extent = self.positions[object].and_then(|positions| self.seen[positions].extent(frame));
            self.sights[object][0].pose = Some(Pose { vertices, map, cube: extent.and_then(|it| it.cube.clone()) });
        }
        give_points_a_size(self.sights);

        // Where the positions have blown up, so have the velocities and all else.
        let range = |(property, seen): (&Property, &Seen)| {
            let outliers = &settled[property.object].outliers;
            let ordinary = seen.extents.iter().filter(|(frame, _)| outliers.binary_search(frame).is_err());
            Range::of(&Vec::from_iter(ordinary.map(|(_, extent)| extent)), seen.has_non_finite)
        };
        self.source.scene().properties.iter().zip(&self.seen).map(range).collect()
    }
}

fn nature(sample: &Vertices, is_positions: bool) -> Nature {
    let is_coarse_mesh = !sample.topology.corners().is_empty() && sample.topology.vertices() < COARSE_VERTICES;
    match (is_positions, is_coarse_mesh) {
        (false, _) => Nature::Attribute,
        (true, false) => Nature::Points,
        (true, true) => Nature::CoarseMesh,
    }
}

/// A single point has no size, but its scene has.
fn give_points_a_size(sights: &mut [Vec<Sight>]) {
    if sights.iter().flatten().all(|sight| sight.size > 0.0) {
        return;
    }
    let travels: Vec<Bounds> = sights.iter().flatten().filter_map(|sight| sight.travel.clone()).collect();
    let size = ordinary::around(&travels).map_or(0.0, |scene| scene.size());
    sights.iter_mut().flatten().filter(|sight| sight.size == 0.0).for_each(|sight| sight.size = size);
}
