//! From what a user asks for, and the defaults, to a tolerance for each lossy property.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{Amount, Tolerance};
use crate::error::{Result, bail, ensure};
use crate::jobs::objects;
use crate::jobs::survey::{Sight, Survey};
use crate::jobs::transforms::{self, TRANSFORMS};
use crate::metrics::{is_held_by_f32, spacing};
use crate::scene::{Kind, NORMALS, Property, Scene, Source};

/// The default for positions is the smaller of these shares of the size and of the median edge.
const OF_SIZE: f64 = 1e-4;
const OF_EDGE: f64 = 0.02;
/// The default for any other property, as a share of its range.
const OF_RANGE: f64 = 1e-3;
/// The default for normals, in degrees.
const DEGREES: f64 = 2.0;
/// No default is finer than this many `f32` spacings of the largest value.
const SPACINGS: f64 = 4.0;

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

    /// For each object, the share of its size that is its default tolerance. Edges are measured only where that is used.
    fn default_shares(&self, scene: &Scene, survey: &Survey) -> Vec<f64> {
        let share = |(object, (positions, sights)): (usize, (Option<usize>, &Vec<Sight>))| {
            let is_unnamed = |sight: &Sight| {
                let path = sight.place.map_or_else(|| scene.path(object), |it| scene.place_path(&survey.places, it));
                positions.is_some_and(|it| {
                    self.tolerances.iter().all(|asked| asked.rank(&scene.properties[it], &path).is_none())
                })
            };
            let edge = if sights.iter().any(is_unnamed) { sights[0].median_edge() } else { None };
            edge.map_or(OF_SIZE, |edge| OF_SIZE.min(OF_EDGE * edge))
        };
        scene.positions().into_par_iter().zip(&survey.sights).enumerate().map(share).collect()
    }

    /// The tolerance in an object's own space. Sets its stretch, and the slack of what carries it.
    ///
    /// `share` is the default's, of the object's size.
    fn for_positions(&mut self, scene: &mut Scene, index: usize, survey: &Survey, share: f64) -> Result<f64> {
        let (property, mut least, mut stretch) = (scene.properties[index].clone(), f64::INFINITY, 0.0f64);
        let sights = &survey.sights[property.object];
        let floor = SPACINGS * spacing(survey.ranges[index].magnitude);
        for sight @ &Sight { place, size, ref travel, .. } in sights {
            let path = place.map_or_else(|| scene.path(property.object), |it| scene.place_path(&survey.places, it));
            let moved = place.and_then(|place| survey.stretches[place]);
            let by_transforms = moved.filter(|&it| it > 0.0).unwrap_or(1.0);
            let grows = by_transforms * scene.objects[property.object].stretch;
            let world_floor = floor * (sight.ordinary_stretch(by_transforms) * scene.objects[property.object].stretch);
            let mut wanted = self.choose(&property, &path, size)?.unwrap_or_else(|| (share * size).max(world_floor));
            // A format without transforms rounds positions again, in world space.
            let baking = moved.and(travel.as_ref()).map(|travel| 2.0 * spacing(travel.magnitude()));
            let mut left = wanted - baking.filter(|baking| 4.0 * baking < wanted).unwrap_or(0.0);
            if let Some(carrier) = place.and_then(|place| survey.carriers[place]) {
                let asked = self.choose(&Property { name: TRANSFORMS.into(), ..property.clone() }, &path, size)?;
                let owner = transforms::owner(scene, &survey.places[carrier]);
                let slack = &mut scene.objects[owner].slack;
                *slack = slack.min(asked.unwrap_or(survey.slack_shares[&owner] * left)).min(left);
                (wanted, left) = (wanted - *slack, left - *slack);
            }
            let own = (left / grows).max(0.0);
            (least, stretch) = (least.min(own), stretch.max(if own > 0.0 { wanted / own } else { grows }));
        }
        scene.objects[property.object].stretch = stretch;
        Ok(least)
    }
}

/// A tolerance for each lossy property of `scene`, which describes `source`, as the encoder takes them.
///
/// It sets each object's stretch, which turns the tolerance of its positions back into the one in world space.
///
/// An encoder's bound holds against the `f32` values that it is given. So this fails for a source that those misplace,
/// such as a scan in map coordinates. [`compress::stream`](crate::jobs::compress::stream) takes those too.
pub fn resolve(source: &mut dyn Source, scene: &mut Scene, asked: &[Tolerance]) -> Result<Vec<f64>> {
    let survey = Survey::new(source)?;
    let mut latest = scene.positions().into_iter().flatten().filter_map(|property| source.unrounded(property));
    ensure!(
        latest.all(|numbers| is_held_by_f32(&numbers)),
        BadArgument,
        "the source lies too far out for 32 bits; compress it with jobs::compress, which gives it an origin"
    );
    Ok(from_survey(&survey, scene, asked)?.into_values().collect())
}

/// As [`resolve`], for a source that has been surveyed. They are by property, with those of its `floats`.
pub fn from_survey(survey: &Survey, scene: &mut Scene, asked: &[Tolerance]) -> Result<BTreeMap<usize, f64>> {
    let mut asked = Asked { tolerances: asked, used: vec![false; asked.len()], metres_per_unit: scene.metres_per_unit };
    let (positions, mut tolerances) = (scene.positions(), BTreeMap::new());
    // Each piece of geometry that a transform carries can only narrow its slack.
    for carrier in survey.sights.iter().flatten().filter_map(|sight| survey.carriers[sight.place?]) {
        let owner = transforms::owner(scene, &survey.places[carrier]);
        scene.objects[owner].slack = f64::INFINITY;
    }
    let shares = asked.default_shares(scene, survey);
    for index in Vec::from_iter(scene.lossy()) {
        let object = scene.properties[index].object;
        let tolerance = match positions[object] == Some(index) {
            true => asked.for_positions(scene, index, survey, shares[object])?,
            false => asked.for_attribute(scene, index, survey)?,
        };
        tolerances.insert(index, tolerance);
    }
    for (&index, &width) in &survey.floats {
        let property = &scene.properties[index];
        let tolerance = asked.choose(property, &scene.path(property.object), width)?;
        tolerances.extend(tolerance.filter(|&it| it > 0.0).map(|tolerance| (index, tolerance)));
    }
    // A batch may mix files with and without normals or rigid objects.
    let unused = asked.tolerances.iter().zip(asked.used).filter(|(_, used)| !used);
    let mut names = unused.filter_map(|(tolerance, _)| tolerance.name.as_deref());
    if let Some(name) = names.find(|name| ![NORMALS, TRANSFORMS].contains(name)) {
        let (objects, lossy) =
            (objects::choices(scene), BTreeSet::from_iter(scene.lossy().map(|it| &scene.properties[it].name)));
        bail!(BadArgument, "the tolerance for {name:?} matches none of the properties {lossy:?}; {objects}");
    }
    Ok(tolerances)
}
