//! Measures rounded transforms against their source.

use std::array::from_fn;
use std::collections::HashMap;

use super::{carried, owner};
use crate::error::{Result, ensure};
use crate::math::dot;
use crate::metrics::{Bounds, Deviation};
use crate::scene::{Affine, Breakpoints, Schedule, Source, Tracker, find_frame};

/// For each object whose transform is rounded, how far that has moved a vertex in world space.
pub struct Meter {
    carried: Vec<[usize; 3]>,
    /// Which of those to measure in each frame of the file.
    schedule: Schedule,
    exact: Tracker,
    rounded: Tracker,
    /// The corners of the box around each piece's positions.
    boxes: HashMap<usize, [[f64; 3]; 8]>,
    pub deviations: Vec<Deviation>,
}

/// The farthest that two maps take any of some points apart.
fn gap(a: &Affine, b: &Affine, points: impl Iterator<Item = [f64; 3]>) -> f64 {
    let difference = Affine(from_fn(|row| from_fn(|axis| a.0[row][axis] - b.0[row][axis])));
    let squares = points.map(|point| difference.point(point)).map(|shift| dot(shift, shift));
    squares.map(|square| square.min(f64::INFINITY)).fold(0.0, f64::max).sqrt()
}

fn corners(positions: &[f32]) -> [[f64; 3]; 8] {
    let ends = Bounds::of(positions, 3).0;
    from_fn(|corner| from_fn(|axis| if corner >> axis & 1 == 0 { ends[axis].0 } else { ends[axis].1 }.into()))
}

impl Meter {
    /// `None` if the file has no rounded transform. Else the source must have the file's objects and properties.
    pub fn new(source: &dyn Source, file: &dyn Source) -> Result<Option<Self>> {
        let scene = file.scene();
        if scene.objects.iter().all(|object| object.slack == 0.0) {
            return Ok(None);
        }
        let scatters = scene.objects.iter().any(|object| object.slack > 0.0 && object.instancer.is_some());
        let places = if scatters { scene.places()? } else { scene.prototype_places()? };
        let carried = carried(scene, &places);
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
        let deviations = vec![Deviation::default(); scene.objects.len()];
        Ok(Some(Self { carried, schedule, exact, rounded, boxes: HashMap::new(), deviations }))
    }

    /// Measures one frame, which each side has at an index of its own.
    pub fn add(&mut self, source: &mut dyn Source, own: usize, file: &mut dyn Source, index: usize) -> Result<()> {
        let due = Vec::from_iter(self.schedule.due(index).into_iter().map(|number| self.carried[number]));
        let places = due.iter().map(|&[place, ..]| place);
        self.exact.move_to(source, own, places.clone(), [])?;
        self.rounded.move_to(file, index, places, due.iter().map(|&[_, positions, _]| positions))?;
        for [place, positions, carrier] in due {
            let [exact, rounded] = [&self.exact, &self.rounded].map(|tracker| &tracker.maps[place]);
            // A transform that is not finite is kept as it is, and so has no error.
            let is_same = exact.matrix().map(f64::to_bits) == rounded.matrix().map(f64::to_bits);
            let Some(values) = self.rounded.frame().floats(positions).filter(|it| !it.is_empty() && !is_same) else {
                continue;
            };
            let deviation = &mut self.deviations[owner(file.scene(), &self.rounded.places[carrier])];
            // No vertex goes farther than a corner of its box, so mostly those eight are enough.
            let corners = *self.boxes.entry(positions).or_insert_with(|| corners(values));
            if gap(exact, rounded, corners.into_iter()) > deviation.worst {
                let worst = gap(exact, rounded, values.as_chunks().0.iter().map(|point| point.map(f64::from)));
                *deviation = deviation.worse(worst, source.times()[own], 0);
            }
        }
        Ok(())
    }
}
