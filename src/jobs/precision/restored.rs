//! A decoder's frames as their source had them, without the properties that compressing added.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::origin::{self, Origin};
use super::{as_digits, digits, is_added};
use crate::error::{Context, Result, bail, ensure};
use crate::math::rounding::narrow_all;
use crate::scene::{Frame, Kind, Property, Repeats, Scene, Source, Value};

/// The added properties of one of the source's.
#[derive(Clone, Copy, Default)]
struct Links {
    origin: Option<usize>,
    digits: Option<usize>,
}

/// What becomes of the origins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origins {
    /// They are added to the positions, which then lie where the source had them.
    Added,
    /// They stay as transforms.
    Kept,
}

/// By property, the numbers that its `f32` values are rounded from, if they are.
pub type Unrounded = BTreeMap<usize, Arc<[f64]>>;

/// Turns the frames of a file's scene into those of its source's.
pub struct Restorer {
    /// The source's. Its properties have the indices that they have in the file.
    pub scene: Scene,
    origins: Origins,
    links: Vec<Links>,
}

impl Restorer {
    pub fn new(file: &Scene, origins: Origins) -> Self {
        let stored = file.properties.len();
        let last = |is_it: fn(&Property) -> bool| file.properties.iter().rev().take_while(|it| is_it(it)).count();
        let first_added = stored - last(is_added);
        let own = match origins {
            Origins::Added => first_added,
            Origins::Kept => stored - last(|property| as_digits(property).is_some()),
        };
        let mut scene = file.clone();
        scene.properties.truncate(own);
        scene.objects.iter_mut().for_each(|object| object.operations.retain(|step| step.property < own));
        // Whatever else refers to one of those properties, compressing did not add it.
        if own < stored && scene.validate().is_err() {
            return Self { scene: file.clone(), origins, links: vec![Links::default(); stored] };
        }

        let positions = scene.positions();
        let floats = scene.properties.iter().enumerate().filter(|(_, it)| it.kind.is_lossy() || it.kind == Kind::Float);
        let named: HashMap<_, _> = floats.map(|(index, it)| ((it.object, it.name.as_str()), index)).collect();
        let mut links = vec![Links::default(); own];
        for (index, added) in file.properties.iter().enumerate().skip(first_added) {
            if let Some((name, _)) = as_digits(added) {
                named.get(&(added.object, name)).into_iter().for_each(|&it| links[it].digits = Some(index));
            } else if let Some(positions) = positions[added.object] {
                links[positions].origin = Some(index);
            }
        }
        Self { scene, origins, links }
    }

    /// Whether the file says how a property was rounded.
    pub fn rounds(&self, property: usize) -> bool {
        self.links[property].digits.is_some()
    }

    /// Restores some properties of a frame of the file, and passes over those that compressing added.
    pub fn restore(&self, frame: &mut Frame, properties: &[usize]) -> Result<Unrounded> {
        let mut unrounded = Unrounded::new();
        for &property in properties.iter().filter(|&&property| property < self.links.len()) {
            let Some(numbers) = self.numbers(frame, property).at(&self.scene.properties[property].name)? else {
                continue;
            };
            match &mut frame.values[property] {
                Some(Value::Vertices(sample)) => sample.values = narrow_all(&numbers),
                Some(Value::Floats(values)) => *values = narrow_all(&numbers),
                _ => {}
            }
            unrounded.insert(property, numbers);
        }
        Ok(unrounded)
    }

    fn numbers(&self, frame: &Frame, property: usize) -> Result<Option<Arc<[f64]>>> {
        let origin = self.origin(frame, property)?;
        let record = self.links[property].digits.and_then(|digits| frame.values[digits].as_ref());
        let Some(values) = frame.floats(property).filter(|_| origin.is_some() || record.is_some()) else {
            return Ok(None);
        };
        let mut numbers = origin::add(values, origin);
        if let Some(Value::Longs(record)) = record {
            digits::apply(record, &mut numbers)?;
        }
        if let Some(origin) = origin.filter(|_| self.origins == Origins::Kept) {
            numbers.iter_mut().zip(origin.iter().cycle()).for_each(|(number, part)| *number -= part);
        }
        Ok(Some(numbers.into()))
    }

    fn origin(&self, frame: &Frame, property: usize) -> Result<Option<Origin>> {
        let value = self.links[property].origin.and_then(|origin| frame.values[origin].as_ref());
        let Some(Value::Doubles(numbers)) = value else { return Ok(None) };
        let Ok(origin) = Origin::try_from(&numbers[..]) else { bail!(Corrupt, "the origin is not three numbers") };
        ensure!(origin.iter().all(|part| part.is_finite()), Corrupt, "the origin is not finite");
        Ok(Some(origin))
    }
}

/// A decoder as the source that it was made from. Any other source stays as it is.
pub struct Restored {
    source: Box<dyn Source + Send>,
    restorer: Restorer,
    /// Room for the samples of one read, with those of the added properties.
    stored: Frame,
    /// In the frame read last.
    unrounded: Unrounded,
}

impl Restored {
    pub fn new(source: Box<dyn Source + Send>, origins: Origins) -> Self {
        let restorer = Restorer::new(source.scene(), origins);
        Self { stored: Frame::empty(0.0, source.scene()), unrounded: Unrounded::new(), source, restorer }
    }

    /// Whether any positions have an origin or numbers of their own, which `f32` cannot stand for.
    pub fn is_wide(&mut self) -> bool {
        let positions = self.restorer.scene.positions().into_iter().flatten();
        let links = Vec::from_iter(positions.map(|property| self.restorer.links[property]));
        links.iter().any(|links| links.origin.is_some())
            || links.iter().filter_map(|links| links.digits).any(|it| self.lists_numbers(it))
    }

    /// The names of the other properties that have numbers of their own.
    pub fn wide_attributes(&mut self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for property in 0..self.restorer.links.len() {
            let is_attribute = !self.restorer.scene.properties[property].is_positions();
            if is_attribute && self.restorer.links[property].digits.is_some_and(|digits| self.lists_numbers(digits)) {
                names.insert(self.restorer.scene.properties[property].name.clone());
            }
        }
        names
    }

    fn lists_numbers(&mut self, digits: usize) -> bool {
        // Damage is reported when its frame is decoded.
        self.source.keys(digits).to_vec().into_iter().any(|index| {
            let record = self.source.samples(index, &[digits]).ok().and_then(|mut samples| samples.pop()?);
            matches!(record, Some(Value::Longs(record)) if digits::lists_numbers(&record))
        })
    }
}

impl Source for Restored {
    fn scene(&self) -> &Scene {
        &self.restorer.scene
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.restorer.links.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let links = properties.iter().map(|&property| self.restorer.links[property]);
        let mut needed = properties.to_vec();
        needed.extend(links.flat_map(|links| [links.origin, links.digits]).flatten());
        needed.sort();
        needed.dedup();
        self.stored.set(&needed, self.source.samples(index, &needed)?);
        self.unrounded = self.restorer.restore(&mut self.stored, properties)?;
        Ok(properties.iter().map(|&property| self.stored.values[property].take()).collect())
    }

    fn keys(&self, property: usize) -> &[usize] {
        self.source.keys(property)
    }

    fn repeats(&self, property: usize) -> Repeats {
        let Links { origin, digits } = self.restorer.links[property];
        let added = origin.into_iter().chain(digits);
        added.fold(self.source.repeats(property), |own, added| own.with(&self.source.repeats(added)))
    }

    fn rounds(&self, property: usize) -> bool {
        self.restorer.rounds(property) || self.source.rounds(property)
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        self.unrounded.get(&property).cloned().or_else(|| self.source.unrounded(property))
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::precision::ORIGIN;

    #[test]
    fn a_property_that_others_rest_on_is_not_taken_off() {
        let mut scene = Scene::single_mesh("scan");
        let origin = scene.add_property(0, ORIGIN, Kind::Double, 3);
        assert_eq!(Restorer::new(&scene, Origins::Added).scene.properties.len(), 1);
        scene.properties[0].indices = Some(origin);
        assert_eq!(Restorer::new(&scene, Origins::Added).scene, scene);
    }
}
