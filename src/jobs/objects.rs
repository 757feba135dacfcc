//! Which objects a pattern names.

use wildmatch::WildMatch;

use crate::error::{Result, ensure};
use crate::scene::view::Selection;
use crate::scene::{Object, Place, Scene, Source};

/// Whether a pattern matches the name or the path of an object, or of one above it.
pub fn matches(pattern: &str, path: &str) -> bool {
    let pattern = WildMatch::new(pattern.trim_start_matches('/'));
    let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
    ends.map(|end| &path[..end])
        .any(|path| pattern.matches(path) || path.rsplit('/').take(1).any(|name| pattern.matches(name)))
}

/// Some of the names that a pattern could match.
pub fn choices(scene: &Scene) -> String {
    const LISTED: usize = 8;
    let objects = scene.positions().into_iter().enumerate().filter(|(_, positions)| positions.is_some());
    let paths: Vec<String> = objects.map(|(object, _)| scene.path(object)).take(LISTED + 1).collect();
    let more = if paths.len() > LISTED { " and more, which `info --all` lists" } else { "" };
    format!("the objects are {:?}{more}", &paths[..paths.len().min(LISTED)])
}

/// The objects that match any pattern, or all if there is none.
pub fn select(source: Box<dyn Source + Send>, patterns: &[String]) -> Result<Box<dyn Source + Send>> {
    if patterns.is_empty() {
        return Ok(source);
    }
    let (scene, mut chosen) = (source.scene(), Vec::new());
    let places = scene.prototype_places()?;
    // What lies within an instance or a point instancer comes with the whole of that.
    let is_whole = |object: &Object| object.instance_of.is_some() || object.instancer.is_some();
    let owner = |place: usize| {
        let lineage = Place::lineage(&places, place).map(|it| it.named);
        lineage.filter(|&object| is_whole(&scene.objects[object])).last().unwrap_or(places[place].named)
    };
    for pattern in patterns {
        let paths = |place: usize| [scene.place_path(&places, place), scene.path(places[place].object)];
        let found = (0..places.len()).filter(|&place| paths(place).iter().any(|it| matches(pattern, it)));
        let count = chosen.len();
        chosen.extend(found.map(owner));
        ensure!(chosen.len() > count, BadArgument, "no object matches {pattern:?}; {}", choices(scene));
    }
    Ok(Box::new(Selection::new(source, &chosen)))
}
