//! From a survey to the encoder's offers: which properties are twins, which objects share a pool, and which are clouds.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::encode::foresight::Foresight;
use crate::jobs::survey::{Habits, Survey};
use crate::scene::{Frame, IDS, Kind, Scene, Shape, Source, Timing, VELOCITIES};

/// An object of at most so many vertices is small.
const SMALL_VERTICES: usize = 128;
/// A pool has at least so many members, and about at most so many vertices, since a player makes all to show one.
const FEWEST_MEMBERS: usize = 8;
const POOL_VERTICES: usize = 4096;
/// A pool takes the tightest tolerance of its members. Theirs lie within this factor, which costs under half a bit.
const TOLERANCE_SPREAD: f64 = 1.4;
/// Particles come, go, wake or rest in at least one in so many of the surveyed frames.
const RESTLESS: usize = 4;

/// `tolerances` are by lossy property.
pub fn foresee(source: &dyn Source, scene: &Scene, survey: &Survey, tolerances: &BTreeMap<usize, f64>) -> Foresight {
    let is_seen = |&(&property, _): &(&usize, &f64)| {
        scene.properties[property].kind == Kind::Vertex && survey.habits[property].frames > 0
    };
    let seen = Vec::from_iter(tolerances.iter().filter(is_seen).map(|(&property, &tolerance)| Seen {
        property,
        tolerance,
        habits: &survey.habits[property],
        keys: (scene.properties[property].timing == Timing::Constant, source.keys(property)),
    }));
    let twins = twins(scene, &seen);
    let clouds = clouds(scene, &seen);
    let in_clouds = BTreeSet::from_iter(clouds.iter().flatten());
    let is_free = |it: &&Seen| !twins.contains_key(&it.property) && !in_clouds.contains(&it.property);
    let pools = pools(scene, seen.iter().filter(is_free));
    let remeshed = seen.iter().filter(|it| it.habits.has_faces && it.habits.remeshings > 0).map(|it| it.property);
    Foresight { twins, pools, clouds, remeshed: remeshed.collect(), ..Foresight::default() }
}

/// The frame before the last, with the properties that end as they start; `None` if none does, or it cannot be read.
pub fn wrap(source: &mut dyn Source, survey: &Survey) -> Option<Frame> {
    let loops = Vec::from_iter((0..survey.habits.len()).filter(|&property| survey.habits[property].is_loop));
    let index = source.times().len().checked_sub(2).filter(|_| !loops.is_empty())?;
    let mut frame = Frame::empty(source.times()[index], source.scene());
    frame.set(&loops, source.samples(index, &loops).ok()?);
    Some(frame)
}

/// A vertex property that has samples.
struct Seen<'a> {
    property: usize,
    tolerance: f64,
    habits: &'a Habits,
    /// Whether it is constant, and else its keys if it has any.
    keys: (bool, &'a [usize]),
}

/// Those that have looked equal to a property of another object, each with the one of the tightest tolerance.
fn twins(scene: &Scene, seen: &[Seen]) -> BTreeMap<usize, usize> {
    let mut by_tolerance = Vec::from_iter(seen);
    by_tolerance.sort_by(|a, b| a.tolerance.total_cmp(&b.tolerance));
    let mut originals = HashMap::new();
    let with_original = |it: &Seen| {
        let declared = &scene.properties[it.property];
        let likeness =
            (it.habits.digest, it.habits.most_vertices, declared.channels, declared.is_positions(), it.keys.0);
        let original = *originals.entry(likeness).or_insert(it.property);
        (scene.properties[original].object != declared.object).then_some((it.property, original))
    };
    by_tolerance.into_iter().filter_map(with_original).collect()
}

/// The properties of each object whose points are born and die, or wait for that, with the positions first.
fn clouds(scene: &Scene, seen: &[Seen]) -> Vec<Vec<usize>> {
    let [ids, velocities] = [IDS, VELOCITIES].map(|name| scene.named(name));
    let lossy = || seen.iter().filter(|it| it.tolerance > 0.0 && !it.keys.0 && !it.habits.has_faces);
    let is_cloud = |it: &&Seen| {
        let declared = &scene.properties[it.property];
        let Habits { frames, remeshings, wakings, .. } = *it.habits;
        // The points of a bare cache may be a wall without its faces, whose bricks wake too and are better coded as bodies.
        let are_particles = scene.objects[declared.object].shape == Shape::Points
            && ids[declared.object].or(velocities[declared.object]).is_some();
        declared.is_positions() && RESTLESS * (remeshings + if are_particles { wakings } else { 0 }) >= frames
    };
    let with_keys = |it: &Seen| (scene.properties[it.property].object, (it.keys.1.to_vec(), vec![it.property]));
    let mut clouds = BTreeMap::from_iter(lossy().filter(is_cloud).map(with_keys));
    for attribute in lossy() {
        if let Some((keys, members)) = clouds.get_mut(&scene.properties[attribute.property].object)
            && keys == attribute.keys.1
            && members[0] != attribute.property
        {
            members.push(attribute.property);
        }
    }
    clouds.into_values().map(|(_, members)| members).collect()
}

/// The positions of small objects that keep their faces, in groups with the same keys and about the same tolerance.
fn pools<'a>(scene: &Scene, seen: impl Iterator<Item = &'a Seen<'a>>) -> Vec<Vec<usize>> {
    let is_small = |it: &&Seen| {
        let is_steady = it.habits.remeshings == 0 && (it.habits.frames > 1 || it.keys.0);
        is_steady && it.habits.most_vertices <= SMALL_VERTICES && it.tolerance > 0.0
    };
    let mut small = Vec::from_iter(seen.filter(|it| scene.properties[it.property].is_positions()).filter(is_small));
    let kind = |it: &Seen<'a>| (it.keys, it.habits.frames, it.habits.has_faces);
    small.sort_by(|a, b| kind(a).cmp(&kind(b)).then(a.tolerance.total_cmp(&b.tolerance)));

    let mut pools = Vec::new();
    let mut rest = &small[..];
    while let Some(first) = rest.first() {
        let mut vertices = 0;
        let fits = |it: &&&Seen<'a>| {
            vertices += it.habits.most_vertices;
            kind(it) == kind(first) && it.tolerance <= TOLERANCE_SPREAD * first.tolerance && vertices <= POOL_VERTICES
        };
        let count = rest.iter().take_while(fits).count();
        let members = rest.split_off(..if count >= FEWEST_MEMBERS { count } else { 1 }).unwrap_or_default();
        if members.len() >= FEWEST_MEMBERS {
            pools.push(Vec::from_iter(BTreeSet::from_iter(members.iter().map(|it| it.property))));
        }
    }
    pools
}
