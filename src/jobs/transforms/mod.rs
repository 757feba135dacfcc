//! Rounding the transforms that move rigid objects, which only `--tolerance transforms=T` allows.
//!
//! A simulation's exact matrices are mostly noise. On a lattice, the exact coder needs a fraction of the bytes.

mod meter;
mod rounder;

use std::array::from_fn;

pub use meter::Meter;
pub use rounder::Rounder;

use crate::math::dot;
use crate::metrics::Bounds;
use crate::scene::{Affine, Place, Scene, Shape, Source, Timing};

/// The name under which a tolerance applies to transforms.
pub const TRANSFORMS: &str = "transforms";

/// The properties of an object's operations that change.
fn moving(scene: &Scene, object: usize) -> Vec<usize> {
    let mut properties: Vec<usize> = scene.objects[object].operations.iter().map(|step| step.property).collect();
    properties.retain(|&property| !scene.properties[property].is_constant());
    properties.sort_unstable();
    properties.dedup();
    properties
}

/// For each property, whether it holds the numbers of a transform that has slack.
pub fn rounded(scene: &Scene) -> Vec<bool> {
    let mut rounded = vec![false; scene.properties.len()];
    let objects = (0..scene.objects.len()).filter(|&object| scene.objects[object].slack > 0.0);
    objects.flat_map(|object| moving(scene, object)).for_each(|property| rounded[property] = true);
    rounded
}

/// For each place, the one whose changing transform carries it: itself or the nearest above.
/// It is `None` unless all that that transform ever carries is constant geometry.
pub fn carriers(source: &dyn Source, places: &[Place]) -> Vec<Option<usize>> {
    let (scene, mut carriers) = (source.scene(), Vec::<Option<usize>>::new());
    let (positions, mut is_unfit) = (scene.positions(), vec![false; scene.objects.len()]);
    // Numbers that aliases share move other geometry too, and those with gaps do not always apply.
    for (index, property) in scene.properties.iter().enumerate() {
        if (property.alias.is_some() || !property.gaps.is_empty()) && !property.is_constant() {
            is_unfit[property.object] = true;
            is_unfit[scene.properties[scene.original(index)].object] = true;
        }
    }
    for (number, place) in places.iter().enumerate() {
        let (above, own) = (place.parent.and_then(|parent| carriers[parent]), moving(scene, place.mover));
        let carrier = if own.is_empty() { above } else { Some(number) };
        let is_rigid = positions[place.object].is_none_or(|it| scene.properties[it].timing == Timing::Constant);
        let object = &scene.objects[place.object];
        let is_plain = object.shape != Shape::Other && object.stretch == 1.0 && object.instancer.is_none();
        is_unfit[place.mover] |= own.iter().any(|&property| source.keys(property) != source.keys(own[0]));
        above.iter().for_each(|&above| is_unfit[places[above].mover] |= !own.is_empty());
        carrier.iter().for_each(|&carrier| is_unfit[places[carrier].mover] |= !is_rigid || !is_plain);
        carriers.push(carrier);
    }
    carriers.into_iter().map(|carrier| carrier.filter(|&it| !is_unfit[places[it].mover])).collect()
}

/// The corners of the box around some positions, grown by a margin.
fn corners(positions: &[f32], margin: f64) -> [[f64; 3]; 8] {
    let ends = Bounds::of(positions, 3).0;
    from_fn(|corner| {
        from_fn(|axis| match corner >> axis & 1 {
            0 => f64::from(ends[axis].0) - margin,
            _ => f64::from(ends[axis].1) + margin,
        })
    })
}

/// The farthest that two maps take any of these points apart. Points between them go no farther.
fn gap(a: &Affine, b: &Affine, points: &[[f64; 3]]) -> f64 {
    let difference = Affine(from_fn(|row| from_fn(|axis| a.0[row][axis] - b.0[row][axis])));
    let lengths = points.iter().map(|&point| dot(difference.point(point), difference.point(point)).sqrt());
    lengths.max_by(f64::total_cmp).map_or(0.0, |length| length.abs().min(f64::INFINITY))
}
