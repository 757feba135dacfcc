//! Rounding the transforms that move rigid objects, within a share of those objects' tolerance.
//!
//! A simulation's exact matrices are mostly noise. A *carrier* is an object whose changing transform, or whose
//! point instancer's arrays, move only constant geometry. Its *slack* is how far rounding them may move a vertex.

mod budget;
mod extremes;
mod meter;
mod plan;

pub use meter::Meter;
pub use plan::roundings;

use crate::metrics::Deviation;
use crate::scene::{Action, Place, Scene, Shape, Source, Timing};

/// The name under which a tolerance applies to transforms.
pub const TRANSFORMS: &str = "transforms";

/// The numbers in a pose.
const FREEDOMS: usize = 6;
/// By default a carrier takes at most this share of the tolerance. With less than the least, it stays exact.
const MOST_SHARE: f64 = 0.875;
const LEAST_SHARE: f64 = 1.0 / 64.0;

/// The properties that change, among an object's operations or else its point instancer's poses.
fn moving(scene: &Scene, object: usize) -> Vec<usize> {
    let object = &scene.objects[object];
    let mut properties: Vec<usize> = match &object.instancer {
        Some(it) => [Some(it.positions), it.orientations, it.scales].into_iter().flatten().collect(),
        None => object.operations.iter().map(|step| step.property).collect(),
    };
    properties.retain(|&property| !scene.properties[property].is_constant());
    properties.sort_unstable();
    properties.dedup();
    properties
}

/// The object that has the slack of what moves a place or its instances.
pub fn owner(scene: &Scene, place: &Place) -> usize {
    if scene.objects[place.object].instancer.is_some() { place.object } else { place.mover }
}

/// For each property, whether it holds the numbers of a transform that has slack.
pub fn rounded(scene: &Scene) -> Vec<bool> {
    let mut rounded = vec![false; scene.properties.len()];
    let objects = (0..scene.objects.len()).filter(|&object| scene.objects[object].slack > 0.0);
    objects.flat_map(|object| moving(scene, object)).for_each(|property| rounded[property] = true);
    rounded
}

/// For each object, the most that its transform's rounding can have moved a vertex, given that of each property.
pub fn deviations(scene: &Scene, of_properties: &[Deviation]) -> Vec<Deviation> {
    let of_object = |object: usize| {
        let own = Vec::from_iter(moving(scene, object).into_iter().map(|property| of_properties[property]));
        let time = own.iter().copied().reduce(Deviation::merge).map_or(0.0, |worst| worst.time);
        Deviation::default().worse(own.iter().map(|it| it.worst).sum(), time, 0)
    };
    (0..scene.objects.len()).map(of_object).collect()
}

/// For each object, whether its numbers cannot be rounded, whatever it carries.
fn unroundable(source: &dyn Source) -> Vec<bool> {
    let scene = source.scene();
    let mut are_unfit = vec![false; scene.objects.len()];
    // Numbers that aliases share move other geometry too, and those with gaps do not always apply.
    for (index, property) in scene.properties.iter().enumerate() {
        if (property.alias.is_some() || !property.gaps.is_empty()) && !property.is_constant() {
            are_unfit[property.object] = true;
            are_unfit[scene.properties[scene.original(index)].object] = true;
        }
    }
    for (number, object) in scene.objects.iter().enumerate() {
        let own = moving(scene, number);
        are_unfit[number] |= own.is_empty();
        for property in own {
            let declared = &scene.properties[property];
            if declared.object != number || source.rounds(property) {
                are_unfit[number] = true;
                are_unfit[declared.object] = true;
            }
        }
        // Between its keys, the inverse of a scale has no bound.
        let mut inverses =
            object.operations.iter().filter(|it| it.inverse && !scene.properties[it.property].is_constant());
        are_unfit[number] |= inverses.any(|step| matches!(step.action, Action::Scale(_) | Action::Matrix));
    }
    are_unfit
}

/// For each place, its carrier's: itself or the nearest above. It is `None` if that one's numbers stay exact.
pub fn carriers(source: &dyn Source, places: &[Place]) -> Vec<Option<usize>> {
    let scene = source.scene();
    let positions = scene.positions();
    let mut are_unfit = unroundable(source);
    let mut carriers: Vec<Option<usize>> = Vec::with_capacity(places.len());
    let mut are_scattered: Vec<bool> = Vec::with_capacity(places.len());
    for (number, place) in places.iter().enumerate() {
        let object = &scene.objects[place.object];
        let above = place.parent.and_then(|parent| carriers[parent]);
        let is_scatterer = |parent: usize| scene.objects[places[parent].object].instancer.is_some();
        let is_scattered = place.parent.is_some_and(|parent| are_scattered[parent] || is_scatterer(parent));
        let moves = object.instancer.is_some() || !moving(scene, place.mover).is_empty();
        if let Some(above) = above {
            let may_let_go = place.inherits.is_some_and(|flag| !scene.properties[flag].is_constant());
            are_unfit[owner(scene, &places[above])] |= moves || may_let_go;
        }
        let carrier = if moves { Some(number) } else { above };
        if let Some(carrier) = carrier {
            let is_rigid = positions[place.object].is_none_or(|it| scene.properties[it].timing == Timing::Constant);
            // Only a point instancer's own scales may stretch what it carries in a way that no transform shows.
            let is_plain = object.shape != Shape::Other && (object.stretch == 1.0 || is_scattered);
            are_unfit[owner(scene, &places[carrier])] |= !is_rigid || !is_plain || (moves && is_scattered);
        }
        carriers.push(carrier);
        are_scattered.push(is_scattered);
    }
    carriers.into_iter().map(|carrier| carrier.filter(|&it| !are_unfit[owner(scene, &places[it])])).collect()
}

/// The share of the tolerance that a carrier takes by default, if it carries so many vertices.
///
/// Halving a tolerance costs each number one bit, so the file is smallest where the shares are as the counts of numbers.
pub fn default_share(source: &dyn Source, carrier: usize, vertices: usize) -> f64 {
    let scene = source.scene();
    let samples = |property: usize| match scene.properties[property].timing {
        Timing::Keys if !source.keys(property).is_empty() => source.keys(property).len(),
        _ => source.times().len(),
    };
    let samples = moving(scene, carrier).into_iter().map(samples).max().unwrap_or(0);
    let instances = scene.objects[carrier].instancer.as_ref().map(|it| it.prototypes.iter().map(|it| it.count).sum());
    let numbers = (FREEDOMS * samples) as f64 * instances.unwrap_or(1usize) as f64;
    let share = numbers / (numbers + 3.0 * vertices as f64);
    if share >= LEAST_SHARE { share.min(MOST_SHARE) } else { 0.0 }
}

/// Each place with geometry whose carrier has slack: itself, its positions, and the carrier's place.
fn carried(scene: &Scene, places: &[Place]) -> Vec<[usize; 3]> {
    let positions = scene.positions();
    let mut carriers: Vec<Option<usize>> = Vec::with_capacity(places.len());
    let mut carried = Vec::new();
    for (number, place) in places.iter().enumerate() {
        let has_slack = scene.objects[owner(scene, place)].slack > 0.0;
        let carrier = if has_slack { Some(number) } else { place.parent.and_then(|parent| carriers[parent]) };
        let geometry = positions[place.object].map(|positions| scene.original(positions));
        carried.extend(geometry.zip(carrier).map(|(positions, carrier)| [number, positions, carrier]));
        carriers.push(carrier);
    }
    carried
}
