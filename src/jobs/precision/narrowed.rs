//! A source as the encoder gets it: in `f32`, with properties for what that lacks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::origin::{self, Origin, Shifted};
use super::{DIGITS_OF, ORIGIN, PRINTING, digits, margin};
use crate::error::Result;
use crate::math::rounding::{length, narrow, narrow_all};
use crate::metrics::spacing;
use crate::scene::{Action, Frame, Kind, Operation, Scene, Source, Timing, Value};

/// Positions get an origin if their tolerance is under so many `f32` spacings without it.
const SPACINGS: f64 = 8.0;
/// Normals with a tolerance from this many degrees on are too coarse for rounding to matter.
const COARSE_DEGREES: f64 = 0.01;
/// The frames whose samples are kept. A survey reads more only in search of objects that come and go.
const SAMPLED_FRAMES: usize = 64;

/// It is surveyed first, then [settled](Self::settle) once the tolerances are known, and then coded.
pub struct Narrowed<'a> {
    source: Shifted<'a>,
    scene: Scene,
    /// By property and frame, a few of the source's elements. Once it is settled, no more are added.
    samples: BTreeMap<usize, BTreeMap<usize, Vec<f64>>>,
    is_settled: bool,
    /// The origins that it was surveyed with.
    centres: Vec<Option<Origin>>,
    /// One for each property after the source's own.
    added: Vec<Added>,
}

enum Added {
    Origin(Origin),
    Digits(Digits),
}

/// Makes the records of one property.
struct Digits {
    property: usize,
    /// How far rounding may move an element; `None` if every number must come back.
    rounding: Option<f64>,
    /// The latest numbers and their record, since UVs seldom change.
    latest: Option<(Value, Option<Value>)>,
    /// Whether rounding has moved any element farther than it may.
    has_passed_margin: bool,
}

impl Digits {
    fn record(&mut self, source: &Shifted, sample: Option<&Value>) -> Option<Value> {
        let values = sample?.floats()?;
        let numbers = source.unrounded(self.property)?;
        let key = Value::Doubles(Arc::clone(&numbers));
        if let Some((_, record)) = self.latest.as_ref().filter(|(latest, _)| latest.is_same(&key)) {
            return record.clone();
        }
        let values = origin::add(values, source.origins[self.property]);
        let record = match self.rounding {
            Some(rounding) => {
                digits::beyond(rounding, &numbers, &values, source.scene().properties[self.property].channels)
            }
            None => Some(digits::exact(&numbers, &values)),
        };
        self.has_passed_margin |= self.rounding.is_some() && record.is_some();
        self.latest.insert((key, record.map(Value::Longs))).1.clone()
    }
}

impl<'a> Narrowed<'a> {
    pub fn new(source: &'a mut (dyn Source + Send)) -> Self {
        let scene = source.scene().clone();
        let may_be_lossy = |&it: &usize| matches!(scene.properties[it].kind, Kind::Vertex | Kind::Float);
        let sampled = (0..scene.properties.len()).filter(may_be_lossy).filter(|&it| source.rounds(it));
        let samples = sampled.map(|property| (property, BTreeMap::new())).collect();
        let source = Shifted::to_centres(source);
        Self { centres: source.origins.clone(), source, scene, samples, is_settled: false, added: Vec::new() }
    }

    /// Adds its properties to a `scene` that describes it, and takes the margins out of the `tolerances`.
    ///
    /// It may be settled again for other tolerances.
    pub fn settle(&mut self, scene: &mut Scene, tolerances: &mut BTreeMap<usize, f64>) {
        self.is_settled = true;
        self.added.clear();
        self.source.origins.clone_from(&self.centres);
        let samples: BTreeMap<usize, Vec<Vec<f64>>> =
            self.samples.iter().map(|(&property, frames)| (property, frames.values().cloned().collect())).collect();
        // All objects get their origins or none does, so that common vertices stay alike.
        let has_origin = |property: usize| self.source.origins[property].is_some();
        if !samples.iter().any(|(&it, frames)| has_origin(it) && needs_origin(frames, tolerances[&it])) {
            self.source.origins.fill(None);
        }

        // Origins come first, so that a scene can keep them without the digits.
        let origins = self.source.origins.clone();
        for (property, origin) in origins.iter().enumerate() {
            origin.iter().for_each(|&origin| self.add_origin(scene, property, origin));
        }
        for (property, origin) in origins.into_iter().enumerate() {
            let tolerance = tolerances.get(&property).copied().unwrap_or(0.0);
            let is_normal = scene.properties[property].kind == Kind::Normal;
            if !self.source.rounds(property) || (is_normal && tolerance >= COARSE_DEGREES) {
                continue;
            }
            if is_normal || tolerance == 0.0 {
                self.add_digits(scene, property, None, 0.0);
                continue;
            }
            let origin = origin.unwrap_or_default();
            let shift = |frame: &Vec<f64>| frame.iter().zip(origin.iter().cycle()).map(|(x, by)| x - by).collect();
            let frames = Vec::from_iter(samples[&property].iter().map(shift));
            let rounding = margin::rounding(tolerance, &frames, scene.properties[property].channels);
            // Adding the origin back rounds in 64 bits. If even that is too coarse, nothing may be lost.
            let adding = f64::EPSILON * length(origin.into_iter());
            let left = (tolerance - rounding - adding - PRINTING * tolerance).max(0.0);
            tolerances.insert(property, left);
            self.add_digits(scene, property, (left > 0.0).then_some(rounding), tolerance - left);
        }
        self.scene = scene.clone();
    }

    fn add_origin(&mut self, scene: &mut Scene, positions: usize, origin: Origin) {
        let object = scene.properties[positions].object;
        let property = scene.add_property(object, ORIGIN, Kind::Double, 3);
        scene.properties[property].timing = Timing::Constant;
        let step =
            |axis: u8| Operation { action: Action::Translate(axis), property, first: axis.into(), inverse: false };
        scene.objects[object].operations.extend([0, 1, 2].map(step));
        self.added.push(Added::Origin(origin));
    }

    fn add_digits(&mut self, scene: &mut Scene, property: usize, rounding: Option<f64>, margin: f64) {
        let rounded = scene.properties[property].clone();
        let index = scene.add_property(rounded.object, &format!("{DIGITS_OF}{}", rounded.name), Kind::Long, 1);
        scene.properties[index].timing = rounded.timing;
        scene.properties[index].native = margin.to_le_bytes().into();
        self.added.push(Added::Digits(Digits { property, rounding, latest: None, has_passed_margin: false }));
    }
}

/// Whether `f32` is too coarse for a tolerance where the sampled positions lie.
fn needs_origin(frames: &[Vec<f64>], tolerance: f64) -> bool {
    if tolerance == 0.0 {
        return frames.iter().any(|numbers| !digits::has_style(numbers, &origin::add(&narrow_all(numbers), None)));
    }
    let magnitude = |point: &[f64]| point.iter().fold(0.0, |most, part| part.abs().max(most));
    let mut magnitudes = Vec::from_iter(frames.iter().flat_map(|frame| frame.chunks(3)).map(magnitude));
    // What is parked in one place counts once.
    magnitudes.sort_by(f64::total_cmp);
    magnitudes.dedup();
    origin::median(magnitudes).is_some_and(|magnitude| SPACINGS * spacing(narrow(magnitude)) > tolerance)
}

impl Source for Narrowed<'_> {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.scene.properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let first_added = self.source.origins.len();
        let (own, added) = properties.split_at(properties.partition_point(|&property| property < first_added));
        let mut samples = self.source.samples(index, own)?;
        let unsettled = (!self.is_settled).then_some(&mut self.samples).into_iter().flatten();
        for (&property, frames) in unsettled.filter(|(_, frames)| frames.len() < SAMPLED_FRAMES) {
            if let Some(numbers) = self.source.unrounded(property).filter(|numbers| !numbers.is_empty()) {
                frames.insert(index, origin::sample(&numbers, self.scene.properties[property].channels));
            }
        }
        for property in added {
            let value = match &mut self.added[property - first_added] {
                Added::Origin(origin) => Some(Value::Doubles(origin[..].into())),
                Added::Digits(digits) => {
                    let rounded = own.binary_search(&digits.property).ok().and_then(|slot| samples[slot].as_ref());
                    digits.record(&self.source, rounded)
                }
            };
            samples.push(value);
        }
        Ok(samples)
    }

    fn keys(&self, property: usize) -> &[usize] {
        if property < self.source.origins.len() { self.source.keys(property) } else { &[] }
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        (property < self.source.origins.len()).then(|| self.source.unrounded(property))?
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.source.notes();
        if let Some([x, y, z]) = self.source.origins.iter().flatten().next() {
            notes.push(format!("positions are stored from an origin, which players get as a transform: {x} {y} {z}"));
        }
        if self.added.iter().any(|added| matches!(added, Added::Digits(digits) if digits.has_passed_margin)) {
            notes.push("some numbers are stored in 64 bits to keep the bound; players get them in 32".into());
        }
        notes
    }
}
