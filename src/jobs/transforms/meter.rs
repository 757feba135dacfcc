//! Measures rounded transforms against their source.

use super::{corners, gap};
use crate::error::{Result, ensure};
use crate::metrics::Deviation;
use crate::scene::{Breakpoints, Place, Scene, Schedule, Source, Tracker, find_frame};

/// Each place with geometry whose carrier has slack: itself, its positions, and the carrier's place.
pub(super) fn carried(scene: &Scene, places: &[Place]) -> Vec<[usize; 3]> {
    let positions = scene.positions();
    let mut carriers: Vec<Option<usize>> = Vec::with_capacity(places.len());
    let mut carried = Vec::new();
    for (number, place) in places.iter().enumerate() {
        let has_slack = scene.objects[place.mover].slack > 0.0;
        let carrier = if has_slack { Some(number) } else { place.parent.and_then(|parent| carriers[parent]) };
        carried.extend(positions[place.object].zip(carrier).map(|(positions, carrier)| [number, positions, carrier]));
        carriers.push(carrier);
    }
    carried
}

/// For each object whose transform is rounded, how far that has moved a vertex in world space.
pub struct Meter {
    carried: Vec<[usize; 3]>,
    /// Which of those to measure in each frame of the file.
    schedule: Schedule,
    exact: Tracker,
    rounded: Tracker,
    pub deviations: Vec<Deviation>,
}

impl Meter {
    /// `None` if the file has no rounded transform. Else the source must have the file's objects and properties.
    pub fn new(source: &dyn Source, file: &dyn Source) -> Result<Option<Self>> {
        let scene = file.scene();
        let places = scene.stored_places()?;
        let carried = carried(scene, &places);
        if carried.is_empty() {
            return Ok(None);
        }
        let is_alike = source.scene().properties.len() == scene.properties.len()
            && source.scene().objects.len() == scene.objects.len();
        ensure!(is_alike, Corrupt, "the properties are not the source's");
        let exact = Tracker::new(source, places.clone());
        let rounded = Tracker::new(file, places);

        let count = file.times().len();
        let of_source = exact.breakpoints(source);
        let of_file = rounded.breakpoints(file);
        let mut schedule = Schedule::new(count);
        for (number, &[place, ..]) in carried.iter().enumerate() {
            // A key that only the source has must be measured too.
            let in_file = |&frame: &usize| find_frame(file.times(), source.times()[frame]);
            let theirs = of_source[place].frames().map(|frames| frames.iter().filter_map(in_file).collect());
            let theirs = theirs.map_or(Breakpoints::All, |frames| Breakpoints::among(count, frames));
            let both = Breakpoints::union(count, [theirs, of_file[place].clone()]);
            schedule.add(number, both.with_ends(count).frames());
        }
        Ok(Some(Self {
            carried,
            schedule,
            exact,
            rounded,
            deviations: vec![Deviation::default(); scene.objects.len()],
        }))
    }

    /// Measures one frame, which each side has at an index of its own.
    pub fn add(&mut self, source: &mut dyn Source, own: usize, file: &mut dyn Source, index: usize) -> Result<()> {
        let due = Vec::from_iter(self.schedule.due(index).into_iter().map(|number| self.carried[number]));
        let places = due.iter().map(|&[place, ..]| place);
        self.exact.move_to(source, own, places.clone(), [])?;
        self.rounded.move_to(file, index, places, due.iter().map(|&[_, positions, _]| positions))?;
        for [place, positions, carrier] in due {
            let points = corners(self.rounded.frame().floats(positions).map_or(&[], |values| values), 0.0);
            let worst = gap(&self.exact.maps[place], &self.rounded.maps[place], &points);
            let deviation = &mut self.deviations[self.rounded.places[carrier].mover];
            if worst > deviation.worst {
                deviation.worst = worst;
                deviation.time = source.times()[own];
            }
        }
        Ok(())
    }
}
