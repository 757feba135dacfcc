//! Joins a spec's points with the attributes that list their faces or curves, which other specs may author.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::meaning;
use super::resolved::{Geometry, Winner, face_lists};
use super::track::{self, Track};
use super::tree::Tree;
use crate::io::usd::layer::{Layer, Lookup, Member, Prim, SAMPLES};
use crate::io::usd::types::Type;
use crate::io::usd::{CURVE_SIZES, FACE_CORNERS, FACE_SIZES};
use crate::scene::{Topology, Value, Vertices};

/// The sizes and the corners of the faces at one time.
type Lists<'a> = [Option<&'a Value>; 2];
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
                member.fields.samples().is_empty() || (list.time == points.time && track::blocks(member).is_empty())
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
pub fn points(prim: &Prim, lists: [Option<&Member>; 2]) -> Option<(Track, bool)> {
    let track = |member: Option<&Member>, ty| member.and_then(Track::of).filter(|track| track.ty == Type::of(ty));
    let are_curves = lists[0].is_some_and(|sizes| sizes.name == CURVE_SIZES);
    let lists = lists.map(|list| track(list, "int[]"));
    let mut last: Option<(usize, Lists, Arc<Topology>)> = None;
    let mut points = track(prim.member("points"), "float3[]")?;
    let changes = lists.iter().flatten().filter(|list| !list.is_constant()).flat_map(|list| list.changes());
    // The writer could not tell added samples from a list that has none of the points' own.
    let may_pad = points.is_sampled || !prim.member("points")?.fields.contains_key(SAMPLES);
    let is_padded = may_pad && points.pad(changes.collect());
    let points = points.try_map(|time, points| {
        let (values, now) =
            (Arc::clone(points.floats()?), lists.each_ref().map(|list| Some(list.as_ref()?.held(time))));
        let count = values.len() / 3;
        let is_same = |(a, b): (&Option<&Value>, Option<&Value>)| a.zip(b).is_none_or(|(a, b)| a.is_same(b));
        last.take_if(|last| last.0 != count || !last.1.iter().zip(now).all(is_same));
        let sizes = now[0].filter(|_| are_curves || now[1].is_some());
        let make = || (count, now, Arc::new(Topology::from_lists(count, sizes, now[1])));
        Some(Value::Vertices(Vertices { topology: Arc::clone(&last.get_or_insert_with(make).2), values }))
    });
    Some((points?, is_padded))
}

/// Whether the topologies of the points hold every sample of this attribute, so that it need not be stored.
pub fn is_implied(name: &str, track: &Track, points: &Track) -> bool {
    let mut checked: Option<(&Value, &Arc<Topology>)> = None;
    let mut agrees = |time: f64, list| {
        let (Value::Vertices(Vertices { topology, .. }), &Value::Integers(_)) = (points.held(time), list) else {
            return false;
        };
        let numbers = if name == FACE_CORNERS { topology.corners() } else { topology.sizes() };
        let before = checked.replace((list, topology));
        before.is_some_and(|before| before.0.is_same(list) && Arc::ptr_eq(before.1, topology))
            || list.bytes() == bytemuck::cast_slice::<_, u8>(numbers)
    };
    // The other way round too, so that any part of the frames has them.
    [FACE_SIZES, FACE_CORNERS, CURVE_SIZES].contains(&name)
        && track.ty == Type::of("int[]")
        && track.series.iter().all(|(time, list)| agrees(*time, list))
        && points.series.iter().all(|&(time, _)| agrees(time, track.held(time)))
}
