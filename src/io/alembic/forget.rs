//! Takes dropped attributes out of the outlines of a scene from Alembic.

use std::collections::{BTreeMap, HashSet};

use super::native::{Entry, Globals, Outline, Role};
use crate::error::Result;
use crate::scene::Scene;

/// Also marks the properties that hold their indices and dimensions.
pub fn forget(scene: &mut Scene, is_dropped: &mut [bool]) -> Result<()> {
    let samplings = Globals::read(&scene.native)?.samplings.len();
    let mut gone = BTreeMap::<usize, HashSet<String>>::new();
    for (property, _) in scene.properties.iter().zip(&*is_dropped).filter(|(_, is_dropped)| **is_dropped) {
        gone.entry(property.object).or_default().insert(property.name.clone());
    }
    for (&object, names) in &mut gone {
        let mut outline = Outline::read(&scene.objects[object].native, samplings)?;
        outline.entries = without(outline.entries, names);
        scene.objects[object].native = outline.bytes();
    }
    for (property, is_dropped) in scene.properties.iter().zip(is_dropped) {
        *is_dropped |= gone.get(&property.object).is_some_and(|names| names.contains(&property.name));
    }
    Ok(())
}

/// The entries that remain without the properties of some `names`, to which it adds those that go with them.
fn without(entries: Vec<Entry>, names: &mut HashSet<String>) -> Vec<Entry> {
    let mut is_gone = vec![false; entries.len()];
    for (index, Entry { parent, header, role }) in entries.iter().enumerate() {
        if matches!(role, Role::Values { name, .. } if names.contains(name)) {
            // Indexed values go with the compound that joins them to their indices.
            is_gone[parent.filter(|_| header.label.is(".vals")).unwrap_or(index)] = true;
        }
    }
    let mut kept = Vec::new();
    let mut numbers = Vec::new();
    for (index, entry) in entries.into_iter().enumerate() {
        is_gone[index] |= entry.parent.is_some_and(|parent| is_gone[parent]);
        numbers.push(kept.len());
        if !is_gone[index] {
            kept.push(Entry { parent: entry.parent.map(|parent| numbers[parent]), ..entry });
        } else if let Role::Values { name, dimensions } = entry.role {
            names.extend(dimensions.into_iter().chain([name]));
        }
    }
    kept
}
