//! From what a user asks for to a tolerance for each lossy property.

use std::str::FromStr;

use wildmatch::WildMatch;

use super::survey::{Sight, Survey};
use crate::error::{Error, Result, bail, ensure};
use crate::metrics::{Bounds, spacing};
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

#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    Absolute(f64),
    Share(f64),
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
            "%" => Amount::Share(number / 100.0),
            "deg" => Amount::Degrees(number),
            unit => Amount::Metres(number * unit.parse::<Unit>()?.0),
        };
        let amount =
            if number == 0.0 && !matches!(amount, Amount::Degrees(_)) { Amount::Absolute(0.0) } else { amount };
        Ok(Self { name, amount })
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
            (Amount::Share(share), ..) => share * size,
            (Amount::Metres(metres), _, Some(unit)) => metres / unit,
            (Amount::Metres(_), _, None) => bail!(BadArgument, "the file does not say its unit; give it with --units"),
        }))
    }

    /// The tolerance in an object's own space, and the most that it allows in any place.
    fn for_positions(&mut self, scene: &Scene, index: usize, survey: &Survey, rounding: f64) -> Result<[f64; 2]> {
        let (property, mut found) = (&scene.properties[index], [f64::INFINITY, 0.0]);
        let (sights, magnitude) =
            (&survey.sights[property.object], survey.ranges[index].as_ref().map(Bounds::magnitude));
        let share =
            std::cell::LazyCell::new(|| sights[0].median_edge().map_or(OF_SIZE, |edge| OF_SIZE.min(OF_EDGE * edge)));
        for Sight { place, size, stretch, travel, .. } in sights {
            let path =
                place.map_or_else(|| scene.path(property.object), |place| scene.place_path(&survey.places, place));
            let grows =
                stretch.filter(|&stretch| stretch > 0.0).unwrap_or(1.0) * scene.objects[property.object].stretch;
            let floor = SPACINGS * spacing(magnitude.unwrap_or(0.0)) * grows;
            let wanted = self.choose(property, &path, *size)?.unwrap_or_else(|| (*share * size).max(floor));
            ensure!(
                wanted > 2.0 * rounding * grows || rounding == 0.0,
                BadArgument,
                "the source has 64-bit coordinates, and 32-bit ones miss them by {rounding:.1e}; \
                 allow more than twice that, or move the clip nearer to the origin"
            );
            // A format without transforms rounds positions again, in world space.
            let baking = stretch.and(travel.as_ref()).map_or(0.0, |travel| 2.0 * spacing(travel.magnitude()));
            let own = (wanted - if 4.0 * baking < wanted { baking } else { 0.0 }) / grows - 2.0 * rounding;
            found = [found[0].min(own), found[1].max(if own > 0.0 { wanted / own } else { grows })];
        }
        Ok(found)
    }
}

/// A tolerance for each lossy property of `scene`, which describes `source`, as the encoder takes them.
///
/// It sets each object's stretch, which turns the tolerance of its positions back into the one in world space.
pub fn resolve(source: &mut dyn Source, scene: &mut Scene, asked: &[Tolerance]) -> Result<Vec<f64>> {
    let (survey, positions) = (Survey::new(source)?, scene.positions());
    let mut asked = Asked { tolerances: asked, used: vec![false; asked.len()], metres_per_unit: scene.metres_per_unit };
    let mut tolerances = Vec::new();
    for index in Vec::from_iter(scene.lossy()) {
        let property = &scene.properties[index];
        if positions[property.object] == Some(index) {
            let ([own, stretch], object) =
                (asked.for_positions(scene, index, &survey, source.rounding())?, property.object);
            scene.objects[object].stretch = stretch;
            tolerances.push(own);
            continue;
        }
        let [range, magnitude] =
            survey.ranges[index].as_ref().map_or([0.0; 2], |it| [it.widest(), it.magnitude().into()]);
        let default = match property.kind {
            Kind::Normal => DEGREES,
            _ if range == 0.0 => 0.0,
            _ => (OF_RANGE * range).max(SPACINGS * spacing(magnitude as f32)),
        };
        tolerances.push(asked.choose(property, &scene.path(property.object), range)?.unwrap_or(default));
    }
    // A batch may mix files with and without normals.
    let is_stray =
        |(tolerance, used): &(&Tolerance, bool)| !used && tolerance.name.as_ref().is_some_and(|it| it != NORMALS);
    if let Some((Tolerance { name: Some(name), .. }, _)) = asked.tolerances.iter().zip(asked.used).find(is_stray) {
        bail!(BadArgument, "the tolerance for {name:?} matches nothing that is compressed; {}", choices(scene));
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
    let size = |(property, range): (&Property, &Option<Bounds>)| match survey.sights[property.object].first() {
        Some(sight) if property.is_positions() => sight.size,
        _ => range.as_ref().map_or(0.0, Bounds::widest),
    };
    Ok(source.scene().properties.iter().zip(&survey.ranges).map(size).collect())
}
