//! Joins a spec's points with the attributes that list their faces or curves, which other specs may author.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::meaning;
use super::resolved::{Geometry, Winner, face_lists};
use super::track::{self, Track};
use super::tree::Tree;
use crate::error::Result;
use crate::io::usd::binary::Store;
use crate::io::usd::layer::{Layer, Member, Prim, SAMPLES};
use crate::io::usd::sample::{Faces, Sample, Series};
use crate::io::usd::types::Type;
use crate::io::usd::{CURVE_SIZES, FACE_CORNERS, FACE_SIZES};

/// The spec and the name of the attributes that list the sizes and the corners.
type Authors<'a> = [Option<(usize, &'a str)>; 2];

/// Which faces each spec's points are stored with. Where composition gives them others too, aliases replace these.
pub struct Adoptions<'a> {
    layer: &'a Layer,
    adopted: HashMap<usize, Authors<'a>>,
    /// The specs whose lists such aliases read.
    shared: HashSet<usize>,
}

impl<'a> Adoptions<'a> {
    pub fn new(layer: &'a Layer, tree: &Tree<'a>) -> Self {
        let mut adoptions = Self { layer, adopted: HashMap::new(), shared: HashSet::new() };
        let meshes = tree.geometries.items.iter().filter_map(|geometry| Some((geometry.points()?.spec, geometry)));
        let mut choices = Vec::from_iter(meshes.clone().filter_map(|(spec, it)| Some((spec, adoptions.authors(it)?))));
        // A spec's own lists need no storage of their own. Any faces predict points better than none.
        choices.sort_by_key(|&(spec, authors)| {
            let others = authors.iter().flatten().filter(|(author, _)| *author != spec).count();
            (authors[0].is_none(), others)
        });
        for (spec, authors) in choices {
            adoptions.adopted.entry(spec).or_insert(authors);
        }
        let unserved = meshes.filter(|(_, geometry)| !adoptions.serves(geometry));
        adoptions.shared = unserved.flat_map(|(_, it)| it.faces.iter().flatten().map(|list| list.spec)).collect();
        adoptions
    }

    /// `None` if the faces cannot be stored with the points: they change at other times, or are blocked at some.
    fn authors(&self, geometry: &Geometry<'a>) -> Option<Authors<'a>> {
        let points = geometry.points()?;
        let keeps_step = |list: &Winner| {
            self.layer.prims[list.spec].member(list.attribute).is_some_and(|member| {
                !member.is_sampled() || (list.time == points.time && track::blocks(member).is_empty())
            })
        };
        let authors = geometry.faces.map(|list| list.map(|list| (list.spec, list.attribute)));
        geometry.faces.iter().flatten().all(keeps_step).then_some(authors)
    }

    /// Whether a prim's points are stored with that prim's faces.
    pub fn serves(&self, geometry: &Geometry<'a>) -> bool {
        let adopted = geometry.points().and_then(|points| self.adopted.get(&points.spec));
        adopted.is_some_and(|adopted| self.authors(geometry) == Some(*adopted))
    }

    /// Whether a spec's lists of faces must be properties, even if its points imply them.
    pub fn is_shared(&self, spec: usize) -> bool {
        self.shared.contains(&spec)
    }

    /// The attributes that a spec's points are stored with. Points that no prim shows take their spec's own.
    pub fn lists(&self, spec: usize) -> [Option<&'a Member>; 2] {
        let own = || face_lists(meaning::shape(&self.layer.prims[spec])).map(|name| Some((spec, name?)));
        let authors = self.adopted.get(&spec).copied().unwrap_or_else(own);
        authors.map(|author| author.and_then(|(spec, name)| self.layer.prims[spec].member(name)))
    }
}

/// The prim's points, each sample with the faces of its time if those are valid.
///
/// Where only the faces change, the points get a sample that the layer lacks. The flag says whether they did.
pub fn points(prim: &Prim, lists: [Option<&Member>; 2], store: &Store) -> Result<Option<(Track, bool)>> {
    let track = |member: &Member, ty| Track::of(member).filter(|track| track.ty == Type::of(ty));
    let Some(member) = prim.member("points") else { return Ok(None) };
    let Some(mut points) = track(member, "float3[]") else { return Ok(None) };
    let are_curves = lists[0].is_some_and(|sizes| sizes.name == CURVE_SIZES);
    let lists = lists.map(|list| track(list?, "int[]"));
    let changing = lists.iter().flatten().filter(|list| !list.is_constant());
    let changes = Vec::from_iter(changing.flat_map(Track::changes));
    // The writer could not tell added samples from a list that has none of the points' own.
    let may_pad = points.is_sampled || !member.fields.contains_key(SAMPLES);
    let is_padded = may_pad && points.pad(changes);
    // Without corners the vertices would be taken in turn, which is right only for curves.
    let lists = if are_curves || lists[1].is_some() { lists } else { [None, None] };

    // Each run of samples with the same faces, and where it ends.
    let mut runs: Vec<(Arc<Faces>, usize)> = Vec::new();
    for (index, (time, sample)) in points.series.iter().enumerate() {
        let vertices = sample.scalars() / 3;
        let now = lists.each_ref().map(|list| Some(list.as_ref()?.held(*time).clone()));
        match runs.last_mut() {
            Some((faces, end)) if faces.is(vertices, &now) => *end = index + 1,
            _ => runs.push((Faces::new(vertices, now), index + 1)),
        }
    }
    let check = |(faces, _): &(Arc<Faces>, usize)| faces.checked(store);
    let checked: Vec<Result<Arc<Faces>>> =
        if runs.len() > 1 { runs.par_iter().map(check).collect() } else { runs.iter().map(check).collect() };
    let mut series = Series::with_capacity(points.series.len());
    for ((_, end), faces) in runs.iter().zip(checked) {
        let faces = faces?;
        let run = &points.series[series.len()..*end];
        series.extend(run.iter().map(|(time, sample)| (*time, sample.clone().over(&faces))));
    }
    Ok(Some((Track { series, ..points }, is_padded)))
}

/// Whether the topologies of the points hold every sample of this attribute, so that it need not be stored.
pub fn is_implied(name: &str, track: &Track, points: &Track) -> bool {
    let agrees = |time: f64, list: &Sample| {
        let Some(faces) = points.held(time).faces() else { return false };
        faces.lists[usize::from(name == FACE_CORNERS)].as_ref().map_or(list.scalars() == 0, |own| own.is_same(list))
    };
    // The other way round too, so that any part of the frames has them.
    [FACE_SIZES, FACE_CORNERS, CURVE_SIZES].contains(&name)
        && track.ty == Type::of("int[]")
        && track.series.iter().all(|(time, list)| agrees(*time, list))
        && points.series.iter().all(|&(time, _)| agrees(time, track.held(time)))
}
