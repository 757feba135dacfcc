//! Leaving objects and attributes out of a source, as `compress --object` and `--drop` do.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::objects;
use crate::Recipe;
use crate::error::{Result, ensure};
use crate::io;
use crate::scene::view::Selection;
use crate::scene::{COLOURS, NORMALS, Scene, Source, UVS, VELOCITIES, WIDTHS};

/// A batch may mix files with and without these, so to name one is never a mistake.
const USUAL: [&str; 5] = [NORMALS, UVS, COLOURS, VELOCITIES, WIDTHS];

/// A source with only the `objects` that match a pattern, and without the attributes that match one of `dropped`.
pub fn apply(source: Box<dyn Source + Send>, objects: &[String], dropped: &[String]) -> Result<Box<dyn Source + Send>> {
    // Attributes go first, so that one which only other objects have is no mistake.
    let source = if dropped.is_empty() { source } else { Box::new(without(source, dropped)?) };
    objects::select(source, objects)
}

/// A source as the file with this recipe holds it.
pub fn as_in(source: Box<dyn Source + Send>, recipe: Option<&Recipe>) -> Result<Box<dyn Source + Send>> {
    match recipe {
        Some(recipe) => apply(source, &recipe.objects, &recipe.dropped),
        None => Ok(source),
    }
}

/// What a file that was made with these patterns lacks of its source.
pub fn notes(objects: &[String], dropped: &[String]) -> Vec<String> {
    let notes = [(objects, "the file holds only the objects that match"), (dropped, "the file leaves out")];
    let note = |(patterns, text): (&[String], &str)| format!("{text} {patterns:?}, so keep the source for the rest");
    notes.into_iter().filter(|(patterns, _)| !patterns.is_empty()).map(note).collect()
}

fn without(source: Box<dyn Source + Send>, patterns: &[String]) -> Result<Selection> {
    let mut scene = source.scene().clone();
    let may_go = io::optional_attributes(&scene);
    let mut is_dropped = vec![false; may_go.len()];
    for pattern in patterns {
        let matcher = WildMatch::new(pattern);
        let found = (0..may_go.len()).filter(|&it| may_go[it] && matcher.matches(&scene.properties[it].name));
        let found = Vec::from_iter(found);
        ensure!(
            !found.is_empty() || USUAL.contains(&pattern.as_str()),
            BadArgument,
            "no attribute that can be dropped matches {pattern:?}; those are {:?}",
            names(&scene, &may_go)
        );
        found.into_iter().for_each(|property| is_dropped[property] = true);
    }
    io::forget_attributes(&mut scene, &mut is_dropped)?;
    Ok(Selection::without(source, &scene, &is_dropped))
}

fn names<'a>(scene: &'a Scene, marks: &[bool]) -> BTreeSet<&'a str> {
    scene.properties.iter().zip(marks).filter(|(_, is_marked)| **is_marked).map(|(it, _)| it.name.as_str()).collect()
}
