//! Puts a transform's numbers on lattices, and checks each sample by how far it moves the geometry.

use std::array::from_fn;
use std::collections::{BTreeMap, BTreeSet};

use super::meter::carried;
use super::{corners, gap, moving};
use crate::coding::data::{MATRIX, Rigid};
use crate::error::Result;
use crate::math::{cheapest, dot, power_of_two};
use crate::metrics::Deviation;
use crate::scene::{Action, Affine, Frame, Scene, Source, Value, filled};

/// Rounds the transforms of the objects that have slack.
#[derive(Clone, Default)]
pub struct Rounder {
    carriers: Vec<Carrier>,
    /// By property, the carriers whose numbers it holds.
    users: BTreeMap<usize, Vec<usize>>,
}

#[derive(Clone)]
struct Carrier {
    object: usize,
    properties: Vec<usize>,
    /// Points of its own space that enclose all that it carries.
    hull: Vec<[f64; 3]>,
    /// How far they may move in its parent's space.
    room: f64,
    /// For each number of the properties in turn: its lattice, and its value in the last sample.
    steps: Vec<f64>,
    before: Vec<f64>,
    /// The numbers in the frames beside a part.
    pinned: Vec<Vec<f64>>,
    /// The farthest that the hull has moved, and in which frame.
    worst: (f64, f64),
}

impl Rounder {
    /// `stretches` has each place's in any frame, and `tolerance` gives that of any positions.
    pub fn new(
        source: &mut dyn Source,
        scene: &Scene,
        stretches: &[Option<f64>],
        tolerance: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        let places = scene.stored_places()?;
        let carried = carried(scene, &places);
        let mut carriers = BTreeMap::new();
        let wanted = vec![true; scene.properties.len()];
        let Some(frame) = carried.first().map(|_| filled(source, 0, &wanted)).transpose()? else {
            return Ok(Self::default());
        };
        for [place, positions, carrier] in carried {
            let (object, parent) = (places[carrier].mover, places[carrier].parent);
            let entry = carriers.entry(object).or_insert_with(|| Carrier {
                object,
                properties: moving(scene, object),
                hull: Vec::new(),
                room: f64::INFINITY,
                steps: Vec::new(),
                before: Vec::new(),
                pinned: Vec::new(),
                worst: (0.0, 0.0),
            });
            let between =
                std::iter::successors(Some(place), |&place| places[place].parent).take_while(|&it| it != carrier);
            let inner =
                between.fold(Affine::IDENTITY, |map, it| map.then(&scene.objects[places[it].mover].transform(&frame)));
            let points = corners(frame.floats(positions).map_or(&[], |values| values), tolerance(positions));
            entry.hull.extend(points.map(|point| inner.point(point)));
            // An object that does not inherit is not shrunk by its parent either.
            let outer = parent.and_then(|parent| stretches[parent]).unwrap_or(1.0);
            let outer = if places[carrier].inherits.is_some() { outer.max(1.0) } else { outer };
            entry.room = entry.room.min(0.999 * scene.objects[object].slack / outer.max(f64::MIN_POSITIVE));
        }
        let mut rounder = Self { carriers: carriers.into_values().collect(), users: BTreeMap::new() };
        for (number, carrier) in rounder.carriers.iter().enumerate() {
            carrier.properties.iter().for_each(|&property| rounder.users.entry(property).or_default().push(number));
        }
        Ok(rounder)
    }

    /// Makes this frame's transforms round alike whatever came before, so that one at rest stays put at a joint.
    pub fn pin(&mut self, frame: &Frame) {
        self.carriers.iter_mut().for_each(|carrier| carrier.pinned.push(carrier.numbers(frame)));
    }

    /// Rounds the transforms that have a key among the `sampled` properties.
    pub fn round(&mut self, scene: &Scene, frame: &mut Frame, sampled: &[usize]) {
        let due = sampled.iter().filter_map(|property| self.users.get(property)).flatten();
        for &number in BTreeSet::from_iter(due) {
            self.carriers[number].round(scene, frame);
        }
    }

    /// For each object, the most that rounding can have moved a vertex so far.
    pub fn deviations(&self, scene: &Scene) -> Vec<Deviation> {
        let mut all = vec![Deviation::default(); scene.objects.len()];
        for &Carrier { object, room, worst: (gap, time), .. } in &self.carriers {
            (all[object].worst, all[object].time) = (gap / room * scene.objects[object].slack, time);
        }
        all
    }
}

impl Carrier {
    /// Puts numbers in the place of the properties', and returns the transform that they give.
    fn set(&self, scene: &Scene, frame: &mut Frame, mut numbers: &[f64]) -> Affine {
        for &property in &self.properties {
            let mut own = |count: usize| numbers.split_off(..count).unwrap_or_default().iter().copied();
            match &mut frame.values[property] {
                Some(Value::Floats(values)) => *values = own(values.len()).map(|number| number as f32).collect(),
                Some(Value::Doubles(values)) => *values = own(values.len()).collect(),
                _ => {}
            }
        }
        scene.objects[self.object].transform(frame)
    }

    fn numbers(&self, frame: &Frame) -> Vec<f64> {
        let floats = self.properties.iter().filter_map(|&property| frame.values[property].as_ref());
        let floats = floats.filter(|value| matches!(value, Value::Floats(_) | Value::Doubles(_)));
        floats.flat_map(|value| (0..).map_while(|at| value.number(at))).collect()
    }

    fn round(&mut self, scene: &Scene, frame: &mut Frame) {
        let wanted = self.numbers(frame);
        if wanted.is_empty() || !wanted.iter().all(|number| number.is_finite()) {
            return;
        }
        if self.pinned.contains(&wanted) {
            (self.steps, self.before) = Default::default();
        }
        let exact = scene.objects[self.object].transform(frame);
        for is_fresh in [false, true] {
            if is_fresh {
                self.steps = self.choose_steps(scene, frame, &wanted, &exact);
            }
            for numbers in self.candidates(scene, &wanted).into_iter().filter(|it| it.len() == wanted.len()) {
                let gap = gap(&self.set(scene, frame, &numbers), &exact, &self.hull);
                if gap <= self.room {
                    self.worst = if gap > self.worst.0 { (gap, frame.time) } else { self.worst };
                    self.before = numbers;
                    return;
                }
            }
        }
        self.set(scene, frame, &wanted);
    }

    /// The cheapest first: the last sample, then a matrix whose rows fit together as the coder expects, then any.
    fn candidates(&self, scene: &Scene, wanted: &[f64]) -> Vec<Vec<f64>> {
        let round = |number: f64, step: f64| if step > 0.0 { (number / step).round() * step + 0.0 } else { number };
        let plain: Vec<f64> = wanted.iter().zip(&self.steps).map(|(&number, &step)| round(number, step)).collect();
        let is_matrix = matches!(scene.objects[self.object].operations[..], [only] if only.action == Action::Matrix);
        let fitted = (is_matrix && [&plain, &self.before].iter().all(|it| it.len() == MATRIX)).then(|| {
            let mut rigid = Rigid::new(&self.before);
            let mut fitted = plain.clone();
            for (step, at) in rigid.order.into_iter().enumerate() {
                fitted[at] = rigid.predict(step, &fitted).map_or(plain[at], |guess| round(guess, self.steps[at]));
            }
            fitted
        });
        [self.before.clone()].into_iter().chain(fitted).chain([plain]).collect()
    }

    /// Powers of two that keep the hull within the room, even if every number rounds the worst way.
    fn choose_steps(&self, scene: &Scene, frame: &mut Frame, wanted: &[f64], exact: &Affine) -> Vec<f64> {
        // For each number, how fast it moves the hull along each axis.
        let speed = |at: usize| -> [f64; 3] {
            let (mut nudged, nudge) = (wanted.to_vec(), 1e-3 * (1.0 + wanted[at].abs()));
            nudged[at] += nudge;
            let map = self.set(scene, frame, &nudged);
            let along =
                |axis: usize| self.hull.iter().map(move |&it| (map.point(it)[axis] - exact.point(it)[axis]).abs());
            from_fn(|axis| along(axis).fold(0.0, f64::max) / nudge)
        };
        let speeds: Vec<[f64; 3]> = (0..wanted.len()).map(speed).collect();
        let reach = |at: usize| dot(speeds[at], speeds[at]).sqrt();
        let coarsest = |at: usize| power_of_two((self.room / reach(at)).log2().ceil().min(30.0) as i32);
        let mut steps: Vec<f64> =
            (0..wanted.len()).map(|at| if reach(at).is_normal() { coarsest(at) } else { 0.0 }).collect();
        loop {
            let worst: [f64; 3] =
                from_fn(|axis| steps.iter().zip(&speeds).map(|(step, it)| step * it[axis] / 2.0).sum());
            match cheapest((0..steps.len()).map(|at| -steps[at] * reach(at))) {
                Some(largest) if dot(worst, worst).sqrt() > self.room => steps[largest] /= 2.0,
                _ => return steps,
            }
        }
    }
}
