//! Comparing each decoded frame with the source's: lossy values against their bounds, and all else exactly.

use std::fs::File;

use super::scenes;
use crate::Decoder;
use crate::error::{Context, Result, bail, ensure};
use crate::io::{Format, REST_POSITIONS};
use crate::jobs::ErrorReport;
use crate::jobs::errors::Stated;
use crate::jobs::precision::{self, Origins, Restorer, Sample, Unrounded};
use crate::jobs::transforms::{self, Meter};
use crate::math::rounding::widen_all;
use crate::metrics::Deviation;
use crate::scene::view::Retimed;
use crate::scene::{Filler, Frame, Kind, Property, Scene, Source, Sweep, Timing, Value, find_frame};

/// A source, and how far the file's frames so far lie from it.
pub struct Comparison {
    source: Retimed,
    sweep: Sweep,
    filler: Filler,
    format: Format,
    /// The file's.
    scene: Scene,
    restorer: Restorer,
    /// Of the file's latest frame.
    unrounded: Unrounded,
    /// For each property of the source, the file's, and the other way round.
    pairs: Vec<Option<usize>>,
    originals: Vec<Option<usize>>,
    /// The source's properties that are constant on one side only, so that no frame may pass them over.
    always_due: Vec<usize>,
    /// For each property of the file.
    deviations: Vec<Deviation>,
    are_lossy: Vec<bool>,
    rounded: Vec<bool>,
    meter: Option<Meter>,
}

impl Comparison {
    pub fn new(source: Box<dyn Source + Send>, format: Format, file: &Decoder<File>) -> Result<Self> {
        let scene = file.scene().clone();
        let restorer = Restorer::new(&scene, Origins::Added);
        let pairs = scenes::pair(source.scene(), format, &restorer.scene)?;
        let mut originals = vec![None; restorer.scene.properties.len()];
        let mut always_due = Vec::new();
        for (number, index) in pairs.iter().enumerate().filter_map(|(number, &pair)| Some((number, pair?))) {
            originals[index] = Some(number);
            let both = [&source.scene().properties[number], &scene.properties[index]];
            if both.iter().filter(|property| property.timing == Timing::Constant).count() == 1 {
                always_due.push(number);
            }
        }
        let is_lossy = |(index, it): (usize, &Property)| it.kind.is_lossy() || file.tolerance(index).is_some();
        // The ends of a part may lie between the source's keys.
        let source = Retimed::new(source, file.times().iter().copied());
        Ok(Self {
            meter: Meter::new(&source, file)?,
            sweep: Sweep::new(&source),
            filler: Filler::new(source.scene()),
            source,
            pairs,
            originals,
            always_due,
            restorer,
            unrounded: Unrounded::new(),
            format,
            deviations: vec![Deviation::default(); scene.properties.len()],
            are_lossy: scene.properties.iter().enumerate().map(is_lossy).collect(),
            rounded: transforms::rounded(&scene),
            scene,
        })
    }

    /// Takes the file's frame at an index, which a sweep has just read.
    pub fn add(&mut self, file: &mut Decoder<File>, index: usize, decoded: &mut Sweep) -> Result<()> {
        let Sweep { frame: decoded, sampled, .. } = decoded;
        self.unrounded.retain(|&property, _| self.scene.properties[property].timing == Timing::Constant);
        self.unrounded.extend(self.restorer.restore(decoded, sampled)?);
        let Some(own) = find_frame(self.source.times(), decoded.time) else {
            bail!(Corrupt, "the source has no such frame; to check the frames that it has, give --frames");
        };
        let mut wanted = self.wanted(decoded, sampled, own)?;
        if let Some(meter) = &mut self.meter {
            meter.add(&mut self.source, own, file, index)?;
            wanted.retain(|&(number, _)| !self.rounded[number]);
        }
        self.compare(&wanted, decoded, index == 0)
    }

    /// The error of each lossy property, if all keep their bounds.
    pub fn errors(&self, file: &Decoder<File>) -> Result<Vec<ErrorReport>> {
        let sampled = (0..self.scene.properties.len()).filter(|&it| self.are_lossy[it] && !file.keys(it).is_empty());
        let stated = Stated::new(&self.scene);
        let lossy = sampled.map(|it| ErrorReport::new(&stated, it, file.tolerance(it), &self.deviations[it]));
        let rounded = self.meter.iter().flat_map(|meter| ErrorReport::of_transforms(&self.scene, &meter.deviations));
        let errors = Vec::from_iter(lossy.chain(rounded));
        if let Some(breach) = errors.iter().find_map(ErrorReport::breach) {
            bail!(Corrupt, "{breach}");
        }
        Ok(errors)
    }

    pub fn source_notes(&self) -> Vec<String> {
        self.source.notes()
    }

    /// The source's values at an index, wherever it has a sample or the file's frame has one that is `sampled`.
    fn wanted(&mut self, decoded: &Frame, sampled: &[usize], index: usize) -> Result<Vec<(usize, Value)>> {
        self.sweep.read(&mut self.source, index)?;
        let mut due = [&self.sweep.sampled[..], &self.always_due].concat();
        // The properties that compressing added come last.
        for (&property, &original) in sampled.iter().map_while(|it| Some((it, self.originals.get(*it)?))) {
            match original {
                Some(number) => due.push(number),
                None => self.refuse_surplus(property)?,
            }
        }
        due.sort();
        due.dedup();

        let in_file = |number: usize| self.pairs[number].filter(|&property| decoded.values[property].is_some());
        let is_added = |&number: &usize| self.sweep.frame.values[number].is_none() && in_file(number).is_some();
        let added = Vec::from_iter(due.iter().copied().filter(is_added));
        if !added.is_empty() {
            self.filler.fill(&mut self.source, index, &added)?;
        }
        let mut wanted = Vec::new();
        for number in due {
            match self.sweep.frame.values[number].clone().or_else(|| self.filler.frame.values[number].take()) {
                Some(value) => wanted.push((number, value)),
                None => in_file(number).map_or(Ok(()), |property| self.refuse_surplus(property))?,
            }
        }
        Ok(wanted)
    }

    /// In a scene, a value that only the file has may hide or move something. A single mesh only gains by one.
    fn refuse_surplus(&self, property: usize) -> Result<()> {
        ensure!(!self.format.holds_scenes(), Corrupt, "the source lacks the file's {}", self.scene.describe(property));
        Ok(())
    }

    /// Adds the error in the source's latest frame. All else that the source has must be in the file, and equal.
    fn compare(&mut self, wanted: &[(usize, Value)], decoded: &Frame, is_first: bool) -> Result<()> {
        let scene = self.source.scene();
        for &(number, ref wanted) in wanted {
            let property = &scene.properties[number];
            let mut pair = self.pairs[number];
            if property.name == REST_POSITIONS && pair.is_some_and(|index| decoded.values[index].is_none()) {
                // The first frame stands for them. If they are the source's frame too, it has been measured.
                if !is_first || self.sweep.frame.floats(0) == wanted.floats() {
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
                let is_rounded =
                    declared.kind == Kind::Float && self.are_lossy[index] && ours.iter().all(|it| it.is_finite());
                let ours = Sample { values: ours, unrounded: self.source.unrounded(number) };
                let theirs = Sample { values: theirs, unrounded: self.unrounded.get(&index).cloned() };
                Ok(precision::check(declared, self.restorer.rounds(index), is_rounded, ours, theirs, decoded.time)?
                    .or(of_values))
            };
            match self.measure(wanted, found, index, decoded.time).and_then(against_digits) {
                Ok(Some(deviation)) => self.deviations[index] = self.deviations[index].merge(deviation),
                Ok(None) => {}
                Err(error) => return Err(error).at(scene.describe(number)),
            }
        }
        Ok(())
    }

    /// The error of a lossy sample. Any other must be equal.
    fn measure(&self, wanted: &Value, found: &Value, property: usize, time: f64) -> Result<Option<Deviation>> {
        let Property { kind, channels, .. } = self.restorer.scene.properties[property];
        // Rounded floats are kept exactly where one of them is not finite.
        let is_lossy = kind.is_lossy() || (self.are_lossy[property] && !wanted.is_same(found));
        let Some((source, decoded)) = wanted.floats().zip(found.floats()).filter(|_| is_lossy) else {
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
            Kind::Float => Deviation::of_unrounded(&widen_all(source), &widen_all(decoded), channels, time),
            _ => Deviation::of(source, decoded, channels, time),
        }))
    }
}
