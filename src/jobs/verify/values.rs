//! Comparing each decoded frame with the source's: lossy values against their bounds, and all else exactly.

use std::fs::File;
use std::sync::Arc;

use super::scenes;
use crate::Decoder;
use crate::error::{Context, Result, bail, ensure};
use crate::io::{Format, REST_POSITIONS};
use crate::jobs::ErrorReport;
use crate::jobs::precision::{self, Origins, Restorer, Sample};
use crate::jobs::transforms::{self, Meter};
use crate::metrics::Deviation;
use crate::scene::view::Retimed;
use crate::scene::{Frame, Kind, Property, Scene, Source, Value, filled, find_frame};

/// A source, and how far the file's frames so far lie from it.
pub struct Comparison {
    source: Retimed,
    format: Format,
    /// The file's.
    scene: Scene,
    restorer: Restorer,
    /// For each property of the source, the file's.
    pairs: Vec<Option<usize>>,
    /// For each property of the file.
    deviations: Vec<Deviation>,
    rounded: Vec<bool>,
    meter: Meter,
}

impl Comparison {
    pub fn new(source: Box<dyn Source + Send>, format: Format, file: &Decoder<File>) -> Result<Self> {
        let scene = file.scene().clone();
        let restorer = Restorer::new(&scene, Origins::Added);
        Ok(Self {
            pairs: scenes::pair(source.scene(), format, &restorer.scene)?,
            restorer,
            // The ends of a part may lie between the source's keys.
            source: Retimed::new(source, file.times().iter().copied()),
            format,
            deviations: vec![Deviation::default(); scene.properties.len()],
            rounded: transforms::rounded(&scene),
            meter: Meter::new(&scene)?,
            scene,
        })
    }

    /// Takes the file's frame at an index.
    pub fn add(&mut self, file: &mut Decoder<File>, index: usize, mut decoded: Frame) -> Result<()> {
        let unrounded = self.restorer.restore(&mut decoded)?;
        let Some(own) = find_frame(self.source.times(), decoded.time) else {
            bail!(Corrupt, "the source has no such frame; to check the frames that it has, give --frames");
        };
        let mut wanted = self.with_keys_of(&decoded, own)?;
        self.check_no_surplus(&wanted, &decoded)?;
        if !self.meter.is_idle() {
            let all = vec![true; self.rounded.len()];
            ensure!(wanted.values.len() == all.len(), Corrupt, "the properties are not the source's");
            self.meter.add(&self.scene, &filled(&mut self.source, own, &all)?, &filled(file, index, &all)?);
            wanted.values.iter_mut().zip(&self.rounded).for_each(|(value, &rounded)| _ = value.take_if(|_| rounded));
        }
        self.compare(&wanted, &decoded, &unrounded, index == 0)
    }

    /// The error of each lossy property, if all keep their bounds.
    pub fn errors(&self, file: &Decoder<File>) -> Result<Vec<ErrorReport>> {
        let sampled = self.scene.lossy().filter(|&property| !file.keys(property).is_empty());
        let lossy = sampled.map(|it| ErrorReport::new(&self.scene, it, file.tolerance(it), &self.deviations[it]));
        let errors = Vec::from_iter(lossy.chain(ErrorReport::of_transforms(&self.scene, &self.meter.deviations)));
        if let Some(breach) = errors.iter().find_map(ErrorReport::breach) {
            bail!(Corrupt, "{breach}");
        }
        Ok(errors)
    }

    pub fn source_notes(&self) -> Vec<String> {
        self.source.notes()
    }

    /// A frame of the source, filled in wherever the file's frame has a key that it lacks.
    fn with_keys_of(&mut self, decoded: &Frame, index: usize) -> Result<Frame> {
        let mut frame = self.source.frame(index)?;
        let is_added = |(value, pair): (&Option<Value>, &Option<usize>)| {
            value.is_none() && pair.is_some_and(|property| decoded.values[property].is_some())
        };
        let added = Vec::from_iter(frame.values.iter().zip(&self.pairs).map(is_added));
        if added.contains(&true) {
            let others = filled(&mut self.source, index, &added)?.values;
            frame.values.iter_mut().zip(others).for_each(|(value, other)| *value = value.take().or(other));
        }
        Ok(frame)
    }

    /// In a scene, a value that only the file has may hide or move something. A single mesh only gains by one.
    fn check_no_surplus(&self, wanted: &Frame, decoded: &Frame) -> Result<()> {
        if !self.format.holds_scenes() {
            return Ok(());
        }
        let mut is_surplus = Vec::from_iter(decoded.values.iter().map(Option::is_some));
        let matched = self.pairs.iter().zip(&wanted.values).filter(|(_, value)| value.is_some());
        matched.filter_map(|(pair, _)| *pair).for_each(|property| is_surplus[property] = false);
        match is_surplus.iter().position(|&is_surplus| is_surplus) {
            Some(property) => bail!(Corrupt, "the source lacks the file's {}", self.scene.describe(property)),
            None => Ok(()),
        }
    }

    /// Adds the error in the source's latest frame. All else that the source has must be in the file, and equal.
    fn compare(
        &mut self,
        original: &Frame,
        decoded: &Frame,
        unrounded: &[Option<Arc<[f64]>>],
        is_first: bool,
    ) -> Result<()> {
        let scene = self.source.scene();
        for (number, (property, wanted)) in scene.properties.iter().zip(&original.values).enumerate() {
            let Some(wanted) = wanted else { continue };
            let mut pair = self.pairs[number];
            if property.name == REST_POSITIONS && pair.is_some_and(|index| decoded.values[index].is_none()) {
                // The first frame stands for them. If they are the source's frame too, it has been measured.
                if !is_first || original.floats(0) == wanted.floats() {
                    continue;
                }
                pair = self.pairs[0];
            }
            let Some((index, found)) = pair.and_then(|index| Some((index, decoded.values[index].as_ref()?))) else {
                bail!(Corrupt, "the file lacks the source's {}", scene.describe(number))
            };
            let declared = &self.restorer.scene.properties[index];
            let against_digits = |of_values: Option<Deviation>| {
                let Some((ours, theirs)) = wanted.floats().zip(found.floats()) else { return Ok(of_values) };
                let ours = Sample { values: ours, unrounded: self.source.unrounded(number) };
                let theirs = Sample { values: theirs, unrounded: unrounded[index].clone() };
                Ok(precision::check(declared, self.restorer.rounds(index), ours, theirs, decoded.time)?.or(of_values))
            };
            match self.measure(wanted, found, declared, decoded.time).and_then(against_digits) {
                Ok(Some(deviation)) => self.deviations[index] = self.deviations[index].merge(deviation),
                Ok(None) => {}
                Err(error) => return Err(error).at(scene.describe(number)),
            }
        }
        Ok(())
    }

    /// The error of a lossy sample. Any other must be equal.
    fn measure(&self, wanted: &Value, found: &Value, stored: &Property, time: f64) -> Result<Option<Deviation>> {
        let Property { kind, channels, .. } = *stored;
        let Some((source, decoded)) = wanted.floats().zip(found.floats()).filter(|_| kind.is_lossy()) else {
            let is_equal =
                wanted.bytes() == found.bytes() && (wanted.kind() == found.kind() || found.floats().is_some());
            ensure!(is_equal, Corrupt, "the values are not the source's");
            return Ok(None);
        };
        let [ours, theirs] = [decoded, source].map(|values| values.len() / channels);
        ensure!(decoded.len() == source.len(), Corrupt, "it has {ours} vertices, and the source {theirs}");
        if let (Value::Vertices(wanted), Value::Vertices(found)) = (wanted, found) {
            // A cache without its mesh says nothing about faces.
            let is_bare = self.format.is_cache() && wanted.topology.sizes().is_empty();
            ensure!(is_bare || found.topology == wanted.topology, Corrupt, "the faces are not the source's");
        }
        Ok(Some(match kind {
            Kind::Normal => Deviation::of_normals(source, decoded, time),
            _ => Deviation::of(source, decoded, channels, time),
        }))
    }
}
