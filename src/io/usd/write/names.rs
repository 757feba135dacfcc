//! Makes USD's names of any text.

use std::collections::{HashMap, HashSet};

use crate::scene::Scene;

/// Only ASCII, since USD before 24.03 takes nothing else.
pub fn identifier(text: &str) -> String {
    let name: String = text.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
    if name.starts_with(|letter: char| !letter.is_ascii_digit()) { name } else { format!("_{name}") }
}

/// Names that differ from one another.
#[derive(Clone, Default)]
pub struct Names {
    taken: HashSet<String>,
    /// The last number that was put after each name.
    numbers: HashMap<String, usize>,
}

impl Names {
    pub fn claim(&mut self, name: &str) -> String {
        let mut free = name.to_string();
        while !self.taken.insert(free.clone()) {
            free = format!("{name}_{}", self.numbers.entry(name.into()).and_modify(|number| *number += 1).or_insert(2));
        }
        free
    }
}

/// A prim's name for each object. One that is valid already is changed only if an earlier sibling has it too.
pub fn of_objects(scene: &Scene) -> Vec<String> {
    let objects = &scene.objects;
    let (mut names, mut siblings) = (vec![String::new(); objects.len()], HashMap::<Option<usize>, Names>::new());
    let mut order: Vec<usize> = (0..objects.len()).collect();
    order.sort_by_key(|&object| identifier(&objects[object].name) != objects[object].name);
    for object in order {
        // An instance has its source's children beside its own, and like names would merge.
        let family = objects[object].parent.and_then(|parent| {
            std::iter::successors(Some(parent), |&it| objects[it].instance_of).take(objects.len()).last()
        });
        names[object] = siblings.entry(family).or_default().claim(&identifier(&objects[object].name));
    }
    names
}
