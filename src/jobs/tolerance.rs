//! From what a user asks for to a tolerance for each lossy property.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::str::FromStr;

use wildmatch::WildMatch;

use super::rigid::TRANSFORMS;
use super::survey::{Range, Sight, Survey};
use crate::error::{Error, Result, bail, ensure};
use crate::metrics::spacing;
use crate::scene::{Kind, NORMALS, POSITIONS, Property, Scene, Source};

/// The default for positions is the smaller of these shares of the size and of the median edge.
const OF_SIZE: f64 = 1e-4;
const OF_EDGE: f64 = 0.02;
/// The default for any other property, as a share of its range.
const OF_RANGE: f64 = 1e-3;
/// The default for normals, in degrees.
const DEGREES: f64 = 2.0;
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

impl Display for Unit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match UNITS.iter().find(|unit| unit.1 == self.0) {
            Some((name, _)) => out.write_str(name),
            None => write!(out, "{}m", self.0),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    Absolute(f64),
    Percent(f64),
    Metres(f64),
    Degrees(f64),
}

/// One `--tolerance`: `0.0005`, `0.01%`, `0.5mm` or `2deg`, optionally after `NAME=`.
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
            bail!(
                BadArgument,
                "write a distance that is not negative, as in 0.0005, 0.01% or 0.5mm, or an angle, as in normals=2deg"
            );
        };
        let amount = match &text[digits.len()..] {
            "" => Amount::Absolute(number),
            "%" => Amount::Percent(number),
            "deg" => Amount::Degrees(number),
            unit => Amount::Metres(number * unit.parse::<Unit>()?.0),
        };
        let amount =
            if number == 0.0 && !matches!(amount, Amount::Degrees(_)) { Amount::Absolute(0.0) } else { amount };
        Ok(Self { name, amount })
    }
}

impl Display for Tolerance {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(out, "{name}="))?;
        match self.amount {
            Amount::Absolute(number) => write!(out, "{number}"),
            Amount::Percent(number) => write!(out, "{number}%"),
            Amount::Metres(number) => write!(out, "{number}m"),
            Amount::Degrees(number) => write!(out, "{number}deg"),
        }
    }
}

/// Whether a pattern matches the name or the path of an object, or of one above it.
pub(super) fn matches(pattern: &str, path: &str) -> bool {
    let pattern = WildMatch::new(pattern.trim_start_matches('/'));
    let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
    ends.map(|end| &path[..end])
        .any(|path| pattern.matches(path) || path.rsplit('/').take(1).any(|name| pattern.matches(name)))
}

impl Tolerance {
    /// How closely it names a property of the object at `path`: by the property, by the object or not at all.
    /// Distances are for positions and angles for normals, but 0 is for everything.
    fn rank(&self, property: &Property, path: &str) -> Option<u8> {
        let suits = match self.amount {
            Amount::Degrees(_) => property.kind == Kind::Normal,
            amount => property.is_positions() || amount == Amount::Absolute(0.0),
        };
        match self.name.as_deref() {
            Some(name) if name == property.name && name != POSITIONS => Some(2),
            Some(NORMALS) if property.kind == Kind::Normal => Some(1),
            Some(name) => (name == property.name || (suits && matches(name, path))).then_some(1),
            None => suits.then_some(0),
        }
    }

    pub(super) fn applies(&self, scene: &Scene, property: &Property) -> bool {
        self.rank(property, &scene.path(property.object)).is_some()
    }

    pub(super) fn is_angle(&self) -> bool {
        matches!(self.amount, Amount::Degrees(_))
    }
}

/// What is asked for, and which of it has applied to anything.
struct Asked<'a> {
    tolerances: &'a [Tolerance],
    used: Vec<bool>,
    metres_per_unit: Option<f64>,
}

impl Asked<'_> {
    /// The closest tolerance, and of those the last. A share is of `size`.
    fn choose(&mut self, property: &Property, path: &str, size: f64) -> Result<Option<f64>> {
        let ranks: Vec<_> = self.tolerances.iter().map(|tolerance| tolerance.rank(property, path)).collect();
        self.used.iter_mut().zip(&ranks).for_each(|(used, rank)| *used |= rank.is_some());
        let best = self.tolerances.iter().zip(ranks).filter(|(_, rank)| rank.is_some()).max_by_key(|&(_, rank)| rank);
        let Some((Tolerance { amount, .. }, _)) = best else { return Ok(None) };
        Ok(Some(match (*amount, property.kind == Kind::Normal, self.metres_per_unit) {
            (Amount::Degrees(number), true, _) | (Amount::Absolute(number), false, _) => number,
            (Amount::Absolute(0.0), true, _) => 0.0,
            (_, true, _) => bail!(BadArgument, "{0} take an angle, as in {0}=2deg", property.name),
            (Amount::Degrees(_), ..) => bail!(BadArgument, "{} are not normals, and take no angle", property.name),
            (Amount::Percent(percent), ..) => percent / 100.0 * size,
            (Amount::Metres(metres), _, Some(unit)) => metres / unit,
            (Amount::Metres(_), _, None) => bail!(BadArgument, "the file does not say its unit; give it with --units"),
        }))
    }

    fn for_attribute(&mut self, scene: &Scene, index: usize, survey: &Survey) -> Result<f64> {
        let (property, range) = (&scene.properties[index], &survey.ranges[index]);
        let default = match property.kind {
            Kind::Normal => DEGREES,
            // Whole numbers are identities or counts.
            _ if range.width == 0.0 || !range.has_fractions => 0.0,
            _ => (OF_RANGE * range.width).max(SPACINGS * spacing(range.magnitude)),
        };
        let asked = self.choose(property, &scene.path(property.object), range.width)?;
        Ok(if range.has_non_finite { 0.0 } else { asked.unwrap_or(default) })
    }

    /// The tolerance in an object's own space. Sets its stretch, and the slack of what carries it.
    fn for_positions(&mut self, scene: &mut Scene, index: usize, survey: &Survey) -> Result<f64> {
        let (property, mut least, mut stretch) = (scene.properties[index].clone(), f64::INFINITY, 0.0f64);
        let (sights, rounding) = (&survey.sights[property.object], survey.rounding);
        // A source of 64 bits has detail below that floor.
        let floor = if rounding > 0.0 { 0.0 } else { SPACINGS * spacing(survey.ranges[index].magnitude) };
        let share = LazyCell::new(|| sights[0].median_edge().map_or(OF_SIZE, |edge| OF_SIZE.min(OF_EDGE * edge)));
        for &Sight { place, size, ref travel, .. } in sights {
            let path = place.map_or_else(|| scene.path(property.object), |it| scene.place_path(&survey.places, it));
            let moved = place.and_then(|place| survey.stretches[place]);
            let grows = moved.filter(|&it| it > 0.0).unwrap_or(1.0) * scene.objects[property.object].stretch;
            let mut wanted = self.choose(&property, &path, size)?.unwrap_or_else(|| (*share * size).max(floor * grows));
            ensure!(
                wanted > 0.0 || rounding == 0.0,
                BadArgument,
                "the source has 64-bit numbers, which cannot be lossless"
            );
            ensure!(
                wanted > 2.0 * rounding * grows || rounding == 0.0,
                BadArgument,
                "the source has 64-bit numbers, which 32 bits miss by {rounding:.1e}: too much for a tolerance of \
                 {wanted:.1e}; allow more than twice the miss, or move the clip nearer to the origin"
            );
            // A format without transforms rounds positions again, in world space.
            let baking = moved.and(travel.as_ref()).map(|travel| 2.0 * spacing(travel.magnitude()));
            let mut left = wanted - baking.filter(|baking| 4.0 * baking < wanted).unwrap_or(0.0);
            if let Some(carrier) = place.and_then(|place| survey.carriers[place]) {
                let asked = self.choose(&Property { name: TRANSFORMS.into(), ..property.clone() }, &path, size)?;
                let slack = &mut scene.objects[survey.places[carrier].mover].slack;
                *slack = slack.min(asked.unwrap_or(0.0)).min(left);
                (wanted, left) = (wanted - *slack, left - *slack);
            }
            let own = (left / grows - 2.0 * rounding).max(0.0);
            (least, stretch) = (least.min(own), stretch.max(if own > 0.0 { wanted / own } else { grows }));
        }
        scene.objects[property.object].stretch = stretch;
        Ok(least)
    }
}

/// A tolerance for each lossy property of `scene`, which describes `source`, as the encoder takes them.
///
/// It sets each object's stretch, which turns the tolerance of its positions back into the one in world space.
pub fn resolve(source: &mut dyn Source, scene: &mut Scene, asked: &[Tolerance]) -> Result<Vec<f64>> {
    from_survey(&Survey::new(source)?, scene, asked)
}

pub(super) fn from_survey(survey: &Survey, scene: &mut Scene, asked: &[Tolerance]) -> Result<Vec<f64>> {
    let mut asked = Asked { tolerances: asked, used: vec![false; asked.len()], metres_per_unit: scene.metres_per_unit };
    let (positions, mut tolerances) = (scene.positions(), Vec::new());
    // Each piece of geometry that a transform carries can only narrow its slack.
    for carrier in survey.sights.iter().flatten().filter_map(|sight| survey.carriers[sight.place?]) {
        scene.objects[survey.places[carrier].mover].slack = f64::INFINITY;
    }
    for index in Vec::from_iter(scene.lossy()) {
        tolerances.push(match positions[scene.properties[index].object] == Some(index) {
            true => asked.for_positions(scene, index, survey)?,
            false => asked.for_attribute(scene, index, survey)?,
        });
    }
    // A batch may mix files with and without normals or rigid objects.
    let unused = asked.tolerances.iter().zip(asked.used).filter(|(_, used)| !used);
    let mut names = unused.filter_map(|(tolerance, _)| tolerance.name.as_deref());
    if let Some(name) = names.find(|name| ![NORMALS, TRANSFORMS].contains(name)) {
        let (objects, lossy) =
            (choices(scene), BTreeSet::from_iter(scene.lossy().map(|it| &scene.properties[it].name)));
        bail!(BadArgument, "the tolerance for {name:?} matches none of the properties {lossy:?}; {objects}");
    }
    Ok(tolerances)
}

/// Some of the names that a pattern could match.
pub(super) fn choices(scene: &Scene) -> String {
    const LISTED: usize = 8;
    let objects = scene.positions().into_iter().enumerate().filter(|(_, positions)| positions.is_some());
    let paths: Vec<String> = objects.map(|(object, _)| scene.path(object)).take(LISTED + 1).collect();
    let more = if paths.len() > LISTED { " and more, which `info` lists" } else { "" };
    format!("the objects are {:?}{more}", &paths[..paths.len().min(LISTED)])
}

/// For each vertex property of a source, its object's size if it holds the positions, and else its range.
pub(super) fn sizes(source: &mut dyn Source) -> Result<Vec<f64>> {
    let survey = Survey::new(source)?;
    let size = |(property, range): (&Property, &Range)| match survey.sights[property.object].first() {
        Some(sight) if property.is_positions() => sight.size,
        _ => range.width,
    };
    Ok(source.scene().properties.iter().zip(&survey.ranges).map(size).collect())
}
