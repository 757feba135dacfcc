//! Where each object of a scene from Alembic is written.
//!
//! Alembic has no prototypes, so an object that shows only through instances moves into the first of them.

use super::builder::{Builder, Holder};
use crate::error::Result;
use crate::io::alembic::INSTANCE_SOURCE;
use crate::io::alembic::header::{Form, Header};
use crate::io::alembic::pod::Pod;
use crate::scene::Scene;

/// The metadata of an instance.
pub const INSTANCE: &str = "isInstance=1";

/// An object of the archive.
pub struct Home {
    /// The scene's object whose name it has.
    pub named: usize,
    /// An earlier home.
    pub parent: Option<usize>,
    /// The scene's object whose metadata and properties it has. Without one it is a new instance.
    pub holds: Option<usize>,
    /// The home of its source, if it is an instance.
    pub shows: Option<usize>,
}

/// The archive's objects, depth first.
pub fn of(scene: &Scene) -> Vec<Home> {
    let (objects, children) = (&scene.objects, scene.children());
    let mut hidden: Vec<bool> = Vec::new();
    objects.iter().for_each(|it| hidden.push(it.prototype || it.parent.is_some_and(|parent| hidden[parent])));
    // An object that shows by itself waits for its own place, even if an instance of it comes first.
    let mut is_placed: Vec<bool> = hidden.iter().map(|hidden| !hidden).collect();
    let (mut homes, mut sources, mut home_of) = (Vec::new(), Vec::new(), vec![None; objects.len()]);
    let roots = (0..objects.len()).filter(|&object| objects[object].parent.is_none());
    let mut stack: Vec<(usize, Option<usize>)> = roots.rev().map(|object| (object, None)).collect();
    while let Some((named, parent)) = stack.pop() {
        if objects[named].prototype {
            continue;
        }
        let mut holds = (!hidden[named] || !is_placed[named]).then_some(named);
        while let Some(object) = holds {
            (is_placed[object], home_of[object]) = (true, Some(homes.len()));
            let Some(source) = objects[object].instance_of.filter(|&source| !is_placed[source]) else { break };
            holds = Some(source);
        }
        stack.extend(holds.iter().flat_map(|&held| children[held].iter().rev()).map(|&it| (it, Some(homes.len()))));
        sources.push(holds.map_or(Some(named), |held| objects[held].instance_of));
        homes.push(Home { named, parent, holds, shows: None });
    }
    homes.iter_mut().zip(sources).for_each(|(home, source)| home.shows = source.and_then(|source| home_of[source]));
    homes
}

/// Gives an instance the path of its source.
pub fn link(builder: &mut Builder, instance: usize, path: &[u8]) -> Result<()> {
    let header = Header::new(INSTANCE_SOURCE, "", Form::Scalar, Pod::Text, 1);
    let property = builder.property(Holder::Object(instance), header);
    builder.sample(property, path)
}
