//! A USD source as format 1 holds it: the layer's own prims and attributes, without what composing them adds.
//!
//! Such a file still gives the whole layer back, so it can stand in for its source.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::io::{is_same_layer, is_same_prim};
use crate::scene::{Frame, Object, Property, Scene, Source, Timing, Value};

pub struct Uncomposed {
    source: Box<dyn Source + Send>,
    scene: Scene,
    times: Vec<f64>,
    /// The source's index of each property, and of each frame.
    properties: Vec<usize>,
    frames: Vec<usize>,
    keys: Vec<Vec<usize>>,
}

impl Uncomposed {
    pub fn new(source: Box<dyn Source + Send>, file: &Scene) -> Self {
        let all = source.scene();
        let objects = own_objects(all, file);
        let properties = own_properties(all, objects.len(), file);
        let native = if is_same_layer(&all.native, &file.native) { &file.native } else { &all.native }.clone();
        let plain = |&index: &usize| Property { gaps: Vec::new(), indices: None, ..all.properties[index].clone() };
        let scene = Scene { objects, properties: properties.iter().map(plain).collect(), native, ..all.clone() };

        // Time offsets add frames at which only aliases have keys.
        let keys_of =
            |&index: &usize| if all.properties[index].timing == Timing::Keys { source.keys(index) } else { &[] };
        let mut frames = Vec::from_iter(BTreeSet::from_iter(properties.iter().flat_map(keys_of).copied()));
        frames.resize(frames.len().max(1), 0);
        let times = frames.iter().map(|&frame| source.times()[frame]).collect();
        let renumber = |keys: &[usize]| keys.iter().map(|key| frames.partition_point(|frame| frame < key)).collect();
        let keys = properties.iter().map(keys_of).map(renumber).collect();
        Self { source, scene, times, properties, frames, keys }
    }
}

/// The objects of the layer's own prims. What follows from a prim, such as its transform, is as the `file` has it.
fn own_objects(source: &Scene, file: &Scene) -> Vec<Object> {
    let mut objects = Vec::new();
    for (index, object) in source.objects.iter().enumerate() {
        let is_same = |stored: &&Object| {
            stored.name == object.name && stored.parent == object.parent && is_same_prim(&stored.native, &object.native)
        };
        match file.objects.get(index) {
            // Composed objects come last, and have no prim.
            None if object.native.is_empty() => break,
            stored => objects.push(stored.filter(is_same).unwrap_or(object).clone()),
        }
    }
    objects
}

/// The indices of the properties that hold the attributes of the first so many objects.
fn own_properties(source: &Scene, objects: usize, file: &Scene) -> Vec<usize> {
    let held = BTreeSet::from_iter(file.properties.iter().map(|property| (property.object, &property.name)));
    let is_own = |&index: &usize| {
        let Property { object, name, native, alias, .. } = &source.properties[index];
        // An attribute has a slot in `native`. A property without one was worked out by the reader.
        alias.is_none() && *object < objects && (!native.is_empty() || held.contains(&(*object, name)))
    };
    (0..source.properties.len()).filter(is_own).collect()
}

impl Source for Uncomposed {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let originals = Vec::from_iter(properties.iter().map(|&property| self.properties[property]));
        self.source.samples(self.frames[index], &originals)
    }

    fn keys(&self, property: usize) -> &[usize] {
        &self.keys[property]
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
