//! Reads the surveyed frames, and settles which of them are ordinary.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::blow_up::Suspicion;
use super::ordinary::{self, Nature};
use super::range::{Extent, Range};
use super::sight::{self, Pose, Sight};
use crate::metrics::Bounds;
use crate::scene::{Affine, Frame, Kind, Place, Property, Source, Timing, Vertices, filled};

/// Frames looked at to find an object's size.
const SURVEYED: usize = 16;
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
}

impl Seen {
    fn extent(&self, frame: usize) -> Option<&Extent> {
        self.extents.binary_search_by_key(&frame, |(frame, _)| *frame).ok().map(|at| &self.extents[at].1)
    }
}

struct Surveyor<'a> {
    source: &'a mut dyn Source,
    places: &'a [Place],
    /// For each object.
    sights: &'a mut [Vec<Sight>],
    positions: Vec<Option<usize>>,
    /// For each property.
    seen: Vec<Seen>,
    /// It mostly gives the sizes, so it is kept.
    first_frame: Option<Frame>,
}

/// Fills in each object's sights, and gives each property's range.
pub fn survey(source: &mut dyn Source, places: &[Place], sights: &mut [Vec<Sight>]) -> Vec<Range> {
    let frames = source.times().len();
    let positions = source.scene().stored_positions();
    let seen = vec![Seen::default(); source.scene().properties.len()];
    let mut surveyor = Surveyor { source, places, sights, positions, seen, first_frame: None };
    surveyor.visit(surveyed(frames), |_| true);

    // A spark or a splash can come and go between those frames.
    let is_missed = |(sights, positions): (&Vec<Sight>, &Option<usize>)| {
        positions.is_some_and(|it| surveyor.source.scene().properties[it].timing != Timing::Constant)
            && !sights.iter().any(Sight::has_size)
    };
    let missed: Vec<bool> = surveyor.sights.iter().zip(&surveyor.positions).map(is_missed).collect();
    if missed.contains(&true) {
        surveyor.visit((0..frames).filter(|&frame| surveyed(frames).all(|it| it != frame)), |object| missed[object]);
        surveyor.seen.iter_mut().for_each(|seen| seen.extents.sort_by_key(|(frame, _)| *frame));
    }
    surveyor.settle()
}

impl Surveyor<'_> {
    /// The transforms of a frame, and the vertex properties that are asked for.
    ///
    /// A broken frame is reported later, if it is among those to compress.
    fn read(&mut self, index: usize, properties: impl Iterator<Item = usize>) -> Option<(Frame, Vec<Affine>)> {
        let frame = match self.first_frame.as_ref().filter(|_| index == 0) {
            Some(first) => first.clone(),
            None => {
                let mut wanted = self.source.scene().movers();
                properties.for_each(|property| wanted[property] = true);
                filled(self.source, index, &wanted).ok()?
            }
        };
        if index == 0 {
            self.first_frame = Some(frame.clone());
        }
        let maps = self.source.scene().world(self.places, &frame);
        Some((frame, maps))
    }

    /// Looks at some objects in some frames.
    fn visit(&mut self, frames: impl Iterator<Item = usize>, has: impl Fn(usize) -> bool) {
        let is_seen = |(_, property): &(usize, &Property)| {
            property.kind == Kind::Vertex && property.alias.is_none() && has(property.object)
        };
        let properties = self.source.scene().properties.iter().enumerate().filter(is_seen);
        let properties: Vec<usize> = properties.map(|(index, _)| index).collect();
        // A constant is measured once, though its transform may change.
        let mut constants: BTreeMap<usize, (Extent, Arc<[f32]>)> = BTreeMap::new();
        for index in frames {
            let Some((frame, maps)) = self.read(index, properties.iter().copied()) else { continue };
            for &property in &properties {
                let Property { object, channels, timing, .. } = self.source.scene().properties[property];
                let Some(sample) = frame.vertices(property).filter(|sample| !sample.values.is_empty()) else {
                    continue;
                };
                if sample.validate(channels).is_err() {
                    self.seen[property].has_non_finite = true;
                    continue;
                }
                let is_positions = self.positions[object] == Some(property);
                let measure = || Extent::of(sample, channels, nature(sample, is_positions));
                let (extent, values) = match timing {
                    Timing::Constant => constants.entry(property).or_insert_with(measure).clone(),
                    _ => measure(),
                };
                if is_positions {
                    sight::look(&mut self.sights[object], index, &values, &maps);
                }
                self.seen[property].extents.push((index, extent));
            }
        }
    }

    /// Reads the positions of some objects again, each in a frame of its own, with its first sight's map.
    fn fetch(&mut self, wanted: impl Iterator<Item = (usize, usize)>) -> BTreeMap<(usize, usize), (Vertices, Affine)> {
        let mut by_frame: BTreeMap<usize, Vec<(usize, usize)>> = BTreeMap::new();
        for (object, frame) in wanted {
            by_frame.entry(frame).or_default().extend(self.positions[object].map(|positions| (object, positions)));
        }
        let mut found = BTreeMap::new();
        for (index, objects) in by_frame {
            let Some((frame, maps)) = self.read(index, objects.iter().map(|&(_, positions)| positions)) else {
                continue;
            };
            for (object, positions) in objects {
                let map = self.sights[object][0].map(&maps);
                found.extend(frame.vertices(positions).map(|sample| ((object, index), (sample.clone(), map))));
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
