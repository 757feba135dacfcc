//! The attributes that a scene can do without, and what else goes with one.

use std::collections::HashSet;

use super::exchange::Attribute;
use super::{alembic, obj, usd};
use crate::error::Result;
use crate::scene::{FACES, IDS, Scene};

/// For each property, whether it is an attribute that nothing else depends on, and that no format requires.
pub fn optional_attributes(scene: &Scene) -> Vec<bool> {
    let mut is_needed = scene.movers();
    for property in &scene.properties {
        let lists = property.alias.iter().flat_map(|alias| alias.faces).flat_map(|faces| faces.properties());
        lists.chain(property.indices).for_each(|other| is_needed[other] = true);
    }
    let is_optional = |index: usize| {
        let property = &scene.properties[index];
        let is_required = is_needed[index] || property.is_positions() || [IDS, FACES].contains(&property.name.as_str());
        !is_required && Attribute::of(scene, index).is_some()
    };
    (0..scene.properties.len()).map(is_optional).collect()
}

/// Takes some attributes out of a scene's `native` fields, and marks the properties that only serve them too.
pub fn forget_attributes(scene: &mut Scene, is_dropped: &mut [bool]) -> Result<()> {
    for property in 0..is_dropped.len() {
        is_dropped[property] |= is_dropped[scene.original(property)];
    }
    let indices_of = |are_dropped: bool| {
        let owners = scene.properties.iter().zip(&*is_dropped).filter(|(_, is_dropped)| **is_dropped == are_dropped);
        HashSet::<usize>::from_iter(owners.filter_map(|(property, _)| property.indices))
    };
    let unused = Vec::from_iter(indices_of(true).difference(&indices_of(false)).copied());
    unused.into_iter().for_each(|indices| is_dropped[indices] = true);
    match scene.origin.as_str() {
        alembic::ORIGIN => alembic::forget(scene, is_dropped)?,
        usd::ORIGIN => usd::forget(scene, is_dropped)?,
        _ => obj::mark_companions(scene, is_dropped),
    }
    // What has just been marked may have aliases too.
    for property in 0..is_dropped.len() {
        is_dropped[property] |= is_dropped[scene.original(property)];
    }
    Ok(())
}
