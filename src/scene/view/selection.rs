//! Some objects or properties of a source.

use std::sync::Arc;

use crate::error::Result;
use crate::scene::{Alias, FaceLists, Frame, Instancer, Object, Property, Repeats, Scene, Shape, Source, Value};

/// Chosen objects with all below them, the parents that place them, and what their instances show.
pub struct Selection {
    source: Box<dyn Source + Send>,
    scene: Scene,
    /// The source's index of each property.
    properties: Vec<usize>,
}

/// Each item's index among those that are kept.
fn renumber(kept: &[bool]) -> Vec<usize> {
    kept.iter().scan(0, |count, &kept| Some(std::mem::replace(count, *count + usize::from(kept)))).collect()
}

/// Marks objects, with all below them and all that `links` gives for each.
fn mark_below(scene: &Scene, mut open: Vec<usize>, links: impl Fn(usize) -> Vec<usize>) -> Vec<bool> {
    let children = scene.children();
    let mut marks = vec![false; scene.objects.len()];
    while let Some(object) = open.pop() {
        if !std::mem::replace(&mut marks[object], true) {
            open.extend(&children[object]);
            open.extend(links(object));
        }
    }
    marks
}

/// The objects that a part of the scene needs: the chosen ones, what they show, and what all those are made of.
fn needed(scene: &Scene, chosen: Vec<usize>) -> Vec<bool> {
    let shows = |object: usize| {
        let object = &scene.objects[object];
        let prototypes = object.instancer.iter().flat_map(|it| &it.prototypes).filter_map(|it| it.object);
        prototypes.chain(object.instance_of).chain(object.sources.iter().copied()).collect()
    };
    let whole = mark_below(scene, chosen, shows);
    // For each object, those whose properties it reads.
    let owner = |property: usize| scene.properties[property].object;
    let reads = |object: &Object| object.instancer.iter().flat_map(Instancer::properties).map(owner).collect();
    let mut originals: Vec<Vec<usize>> = scene.objects.iter().map(reads).collect();
    for property in &scene.properties {
        let Some(alias) = &property.alias else { continue };
        let lists = alias.faces.into_iter().flat_map(FaceLists::properties);
        originals[property.object].extend(lists.chain([alias.original]).map(owner));
    }
    // A parent is needed for its own properties only, so its other children stay out.
    let mut open = Vec::from_iter((0..whole.len()).filter(|&object| whole[object]));
    let mut kept = vec![false; whole.len()];
    while let Some(index) = open.pop() {
        if !std::mem::replace(&mut kept[index], true) {
            let object = &scene.objects[index];
            open.extend(object.parent.iter().chain(&object.sources).chain(&originals[index]));
        }
    }
    kept
}

fn mark_above(scene: &Scene, mut marks: Vec<bool>) -> Vec<bool> {
    for (index, object) in scene.objects.iter().enumerate().rev() {
        if let Some(parent) = object.parent {
            marks[parent] |= marks[index];
        }
    }
    marks
}

impl Selection {
    /// Materials and the like stay too, unless they lie inside other geometry, since meshes may refer to them.
    pub fn new(source: Box<dyn Source + Send>, chosen: &[usize]) -> Self {
        let (all, positions) = (source.scene(), source.scene().positions());
        let is_drawn = |(object, positions): (&Object, &Option<usize>)| {
            positions.is_some() || object.instance_of.is_some() || object.instancer.is_some()
        };
        let draws = mark_above(all, all.objects.iter().zip(&positions).map(is_drawn).collect());
        let is_free = |object: usize| !draws[object] && all.lineage(object).all(|above| positions[above].is_none());
        let is_shared = |&object: &usize| all.objects[object].shape == Shape::Other && is_free(object);
        let chosen: Vec<usize> = chosen.iter().copied().chain((0..all.objects.len()).filter(is_shared)).collect();
        let shown = mark_above(all, mark_below(all, chosen.clone(), |_| Vec::new()));
        let kept = needed(all, chosen);

        let has_property: Vec<bool> = all.properties.iter().map(|property| kept[property.object]).collect();
        let mut scene = all.clone();
        for (object, is_shown) in scene.objects.iter_mut().zip(&shown) {
            object.prototype |= !is_shown && object.parent.is_none_or(|parent| shown[parent]);
        }
        Self::of_kept(source, &scene, &kept, &has_property)
    }

    /// All objects, without the properties that are marked. Nothing may refer to those but as its indices.
    ///
    /// `scene` is the source's, but for `native` fields.
    pub fn without(source: Box<dyn Source + Send>, scene: &Scene, is_dropped: &[bool]) -> Self {
        let has_property = Vec::from_iter(is_dropped.iter().map(|is_dropped| !is_dropped));
        Self::of_kept(source, scene, &vec![true; scene.objects.len()], &has_property)
    }

    fn of_kept(source: Box<dyn Source + Send>, all: &Scene, kept: &[bool], has_property: &[bool]) -> Self {
        let (objects, numbers) = (renumber(kept), renumber(has_property));
        let properties: Vec<usize> = (0..has_property.len()).filter(|&property| has_property[property]).collect();
        let object = |index: usize| {
            let mut object = all.objects[index].clone();
            object.parent = object.parent.map(|parent| objects[parent]);
            object.instance_of = object.instance_of.filter(|&other| kept[other]).map(|other| objects[other]);
            object.operations.retain(|step| has_property[step.property]);
            object.operations.iter_mut().for_each(|step| step.property = numbers[step.property]);
            object.sources.iter_mut().for_each(|source| *source = objects[*source]);
            if let Some(instancer) = &mut object.instancer {
                instancer.properties_mut().for_each(|property| *property = numbers[*property]);
                for prototype in &mut instancer.prototypes {
                    prototype.object = prototype.object.filter(|&it| kept[it]).map(|it| objects[it]);
                }
            }
            object
        };
        let alias = |alias: &Alias| {
            let faces = alias.faces.map(|faces| FaceLists {
                sizes: faces.sizes.map(|list| numbers[list]),
                corners: faces.corners.map(|list| numbers[list]),
            });
            Alias { original: numbers[alias.original], faces, ..alias.clone() }
        };
        let property = |property: &Property| Property {
            object: objects[property.object],
            indices: property.indices.filter(|&indices| has_property[indices]).map(|indices| numbers[indices]),
            alias: property.alias.as_ref().map(alias),
            ..property.clone()
        };
        let scene = Scene {
            objects: (0..kept.len()).filter(|&index| kept[index]).map(object).collect(),
            properties: properties.iter().map(|&index| property(&all.properties[index])).collect(),
            ..all.clone()
        };
        Self { source, scene, properties }
    }
}

impl Source for Selection {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        self.source.samples(index, &Vec::from_iter(properties.iter().map(|&property| self.properties[property])))
    }

    fn foresee(&mut self, indices: &[usize], memory: u64) {
        self.source.foresee(indices, memory);
    }

    fn keys(&self, property: usize) -> &[usize] {
        self.source.keys(self.properties[property])
    }

    fn repeats(&self, property: usize) -> Repeats {
        self.source.repeats(self.properties[property])
    }

    fn rounds(&self, property: usize) -> bool {
        self.source.rounds(self.properties[property])
    }

    fn unrounded(&self, property: usize) -> Option<Arc<[f64]>> {
        self.source.unrounded(self.properties[property])
    }

    fn held_bytes(&self) -> u64 {
        self.source.held_bytes()
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
