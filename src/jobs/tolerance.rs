//! From what a user asks for to a distance for each vertex property.

use std::cell::LazyCell;
use std::str::FromStr;

use wildmatch::WildMatch;

use crate::error::{Error, Result, bail, ensure};
use crate::math::graph::Graph;
use crate::metrics::{Bounds, distance, spacing};
use crate::scene::{Kind, POSITIONS, Property, Scene, Source, Vertices};

/// Frames looked at to find an object's size.
const SURVEYED: usize = 16;
/// The first frame gives the size unless it is smaller than this share of the largest.
const COLLAPSED: f64 = 0.1;
/// The default for positions is the smaller of these shares of the size and of the median edge.
const OF_SIZE: f64 = 1e-4;
const OF_EDGE: f64 = 0.02;
/// The default for any other property, as a share of its range.
const OF_RANGE: f64 = 1e-3;
/// No default is finer than this many `f32` spacings of the largest value.
const SPACINGS: f64 = 4.0;

const UNITS: [(&str, f64); 7] =
    [("um", 1e-6), ("mm", 1e-3), ("cm", 1e-2), ("m", 1.0), ("km", 1e3), ("in", 0.0254), ("ft", 0.3048)];

/// A unit of length, in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit(pub f64);

impl FromStr for Unit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            Some(&(_, metres)) => Ok(Self(metres)),
            None => bail!(BadArgument, "{text:?} is not one of the units {}", UNITS.map(|unit| unit.0).join(", ")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    Absolute(f64),
    Share(f64),
    Metres(f64),
}

/// One `--tolerance`: `0.0005`, `0.01%` or `0.5mm`, optionally after `NAME=`.
#[derive(Clone, Debug, PartialEq)]
pub struct Tolerance {
    /// A pattern of object names, or a property's name.
    name: Option<String>,
    amount: Amount,
}

impl FromStr for Tolerance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, text) = text.rsplit_once('=').map_or((None, text), |(name, text)| (Some(name.into()), text));
        let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        let Some(number) = digits.trim().parse().ok().filter(|number: &f64| *number >= 0.0 && number.is_finite())
        else {
            bail!(BadArgument, "write a distance that is not negative, as in 0.0005, 0.01% or 0.5mm");
        };
        let amount = match &text[digits.len()..] {
            "" => Amount::Absolute(number),
            "%" => Amount::Share(number / 100.0),
            unit => Amount::Metres(number * unit.parse::<Unit>()?.0),
        };
        Ok(Self { name, amount })
    }
}

impl Tolerance {
    pub(super) fn applies(&self, scene: &Scene, property: &Property) -> bool {
        let object = &scene.objects[property.object].name;
        self.name.as_ref() == Some(&property.name)
            || (property.name == POSITIONS
                && self.name.as_ref().is_none_or(|name| WildMatch::new(name).matches(object)))
    }
}

/// A distance for each vertex property of `scene`, which describes `source`.
/// A named tolerance beats an unnamed one, and a later one an earlier.
pub fn resolve(source: &mut dyn Source, scene: &Scene, asked: &[Tolerance]) -> Result<Vec<f64>> {
    let animated: Vec<_> =
        scene.properties.iter().enumerate().filter(|(_, property)| property.kind == Kind::Vertex).collect();
    for tolerance in asked {
        let applies = animated.iter().any(|(_, property)| tolerance.applies(scene, property));
        let objects = || scene.objects.iter().map(|object| &object.name).collect::<Vec<_>>();
        ensure!(
            applies,
            BadArgument,
            "the tolerance for {:?} matches nothing that is compressed; the objects are {:?}",
            tolerance.name.as_deref().unwrap_or(POSITIONS),
            objects()
        );
    }
    let (surveys, mut distances) = (LazyCell::new(|| Survey::all(source)), Vec::new());
    for (index, property) in animated {
        let chosen = asked
            .iter()
            .filter(|tolerance| tolerance.applies(scene, property))
            .max_by_key(|tolerance| tolerance.name.is_some());
        distances.push(match (chosen.map(|tolerance| tolerance.amount), scene.metres_per_unit) {
            (Some(Amount::Absolute(distance)), _) => distance,
            (Some(Amount::Metres(metres)), Some(unit)) => metres / unit,
            (Some(Amount::Metres(_)), None) => {
                bail!(BadArgument, "the file does not say its unit; give it with --units")
            }
            (Some(Amount::Share(share)), _) => share * surveys[index].size,
            (None, _) => surveys[index].default_tolerance(property),
        });
    }
    Ok(distances)
}

/// The size of each vertex property of a source, by its index in the scene.
pub(super) fn sizes(source: &mut dyn Source) -> Vec<f64> {
    Survey::all(source).iter().map(|survey| survey.size).collect()
}

/// The scale of one property over the whole source.
#[derive(Clone, Default)]
struct Survey {
    size: f64,
    magnitude: f32,
    /// The sample that gave the size.
    sample: Option<Vertices>,
}

impl Survey {
    /// One for each property. They are made together, since a frame is read whole.
    fn all(source: &mut dyn Source) -> Vec<Self> {
        let (properties, frames) = (source.scene().properties.clone(), source.times().len());
        let count = SURVEYED.min(frames);
        let mut found = vec![(Self::default(), Self::default(), None::<Bounds>); properties.len()];
        for step in 0..count {
            // A broken frame is reported later, if it is among those to compress.
            let Ok(frame) = source.frame(step * (frames - 1) / (count - 1).max(1)) else { continue };
            for (index, (first, largest, overall)) in found.iter_mut().enumerate() {
                let channels = properties[index].channels;
                let usable = |sample: &&Vertices| !sample.values.is_empty() && sample.validate(channels).is_ok();
                let Some(sample) = frame.vertices(index).filter(usable) else { continue };
                let bounds = Bounds::of(&sample.values, channels);
                let here = || Self { size: bounds.size(), magnitude: 0.0, sample: Some(sample.clone()) };
                if step == 0 {
                    *first = here();
                }
                if bounds.size() > largest.size {
                    *largest = here();
                }
                *overall = overall.take().into_iter().chain([bounds]).reduce(Bounds::union);
            }
        }
        found.into_iter().map(|(first, largest, overall)| Self::choose(first, largest, overall)).collect()
    }

    fn choose(first: Self, largest: Self, overall: Option<Bounds>) -> Self {
        let chosen = if first.size < COLLAPSED * largest.size { largest } else { first };
        let (travel, magnitude) = overall.map_or((0.0, 0.0), |bounds| (bounds.size(), bounds.magnitude()));
        // A single point has no size, but its path has.
        Self { size: if chosen.size > 0.0 { chosen.size } else { travel }, magnitude, ..chosen }
    }

    fn default_tolerance(&self, property: &Property) -> f64 {
        let wanted = match property.name == POSITIONS {
            true => (OF_SIZE * self.size).min(OF_EDGE * self.median_edge(property.channels).unwrap_or(f64::INFINITY)),
            false => OF_RANGE * self.size,
        };
        wanted.max(SPACINGS * spacing(self.magnitude))
    }

    /// The median length of the edges that have any.
    fn median_edge(&self, channels: usize) -> Option<f64> {
        let Vertices { topology, values } = self.sample.as_ref()?;
        let at = |vertex: u32| &values[vertex as usize * channels..][..channels];
        let edges = Graph::undirected(topology.vertices(), &topology.sides().collect::<Vec<_>>());
        let mut lengths: Vec<f64> =
            edges.edges().map(|[a, b]| distance(at(a), at(b))).filter(|&length| length > 0.0).collect();
        let middle = lengths.len().checked_sub(1)? / 2;
        Some(*lengths.select_nth_unstable_by(middle, f64::total_cmp).1)
    }
}
