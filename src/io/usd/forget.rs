//! Takes dropped attributes out of the prims of a scene from USD.

use std::collections::{BTreeMap, HashSet};

use super::native::{Natives, Slot, write_prim};
use crate::error::Result;
use crate::scene::{Property, Scene};

/// Also marks the properties that hold their separate defaults.
pub fn forget(scene: &mut Scene, is_dropped: &mut [bool]) -> Result<()> {
    let mut gone = BTreeMap::<usize, HashSet<String>>::new();
    for (property, _) in scene.properties.iter().zip(&*is_dropped).filter(|(_, is_dropped)| **is_dropped) {
        let names = attribute_of(property)?.into_iter().flat_map(|name| [format!("{name}:indices"), name]);
        gone.entry(property.object).or_default().extend(names);
    }
    let mut natives = Natives::default();
    for (&object, names) in &gone {
        let native = &mut scene.objects[object].native;
        // A composed object has no prim.
        if !native.is_empty() {
            let (mut prim, is_prototype) = natives.prim(native)?;
            prim.members.retain(|member| !names.contains(&member.name));
            *native = write_prim(&prim, is_prototype);
        }
    }
    for (property, is_dropped) in scene.properties.iter().zip(is_dropped) {
        if let Some(names) = gone.get(&property.object) {
            *is_dropped |= attribute_of(property)?.is_some_and(|name| names.contains(&name));
        }
    }
    Ok(())
}

fn attribute_of(property: &Property) -> Result<Option<String>> {
    Ok(match Slot::read(&property.native)? {
        Some(Slot::Values(name) | Slot::Default(name)) => Some(name),
        _ => None,
    })
}
