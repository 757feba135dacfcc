//! Arranges a scene's objects as the composed stage.
//!
//! Each spec is an object already, with the arrays that it authors. A composed prim takes the object of the spec at its
//! path, or else gets a new one. It is an instance of an object that shows the same, if there is one, and otherwise has
//! an alias for each array that another spec gives it. All other specs become prototypes.

use std::collections::{HashMap, HashSet};

use super::faces::Adoptions;
use super::resolved::{Geometry, Placement, Winner};
use super::tree::{Composed, Local, Tree};
use super::{Reader, meaning, operations, track};
use crate::error::Result;
use crate::io::usd::layer::Layer;
use crate::scene::*;

pub struct Assembler<'a, 'r> {
    pub reader: &'r mut Reader,
    layer: &'a Layer,
    pub tree: &'r Tree<'a>,
    adoptions: &'r Adoptions<'a>,
    /// For each spec, the property of each of its attributes that has one.
    stored: &'r [HashMap<String, usize>],
    /// For each content, the object that its instances show, and that object's placement.
    owners: HashMap<usize, (usize, usize)>,
    /// An object for each composed prim of a name.
    pub objects: HashMap<(&'a str, Composed), usize>,
    /// The point instancers that wait for their prototypes.
    pub instancers: Vec<(usize, Composed)>,
    /// The names of the properties of the objects that have aliases.
    names: HashMap<usize, HashSet<String>>,
}

pub fn run<'a>(
    reader: &mut Reader,
    layer: &'a Layer,
    tree: &Tree<'a>,
    adoptions: &Adoptions<'a>,
    stored: &[HashMap<String, usize>],
) -> Result<()> {
    let mut assembler = Assembler {
        reader,
        layer,
        tree,
        adoptions,
        stored,
        owners: HashMap::new(),
        objects: HashMap::new(),
        instancers: Vec::new(),
        names: HashMap::new(),
    };
    let mut is_local = vec![false; layer.prims.len()];
    assembler.claim_contents(&tree.locals, &mut is_local);
    for (spec, prim) in layer.prims.iter().enumerate() {
        assembler.reader.scene.objects[spec].prototype = prim.parent.is_none_or(|parent| is_local[parent]);
    }
    assembler.add_children(None, &tree.roots, &tree.locals);
    while let Some((object, composed)) = assembler.instancers.pop() {
        assembler.add_instancer(object, composed)?;
    }
    Ok(())
}

impl<'a> Assembler<'a, '_> {
    /// Makes owners of the specs that can be no instances, so that those which can find them wherever they lie.
    fn claim_contents(&mut self, locals: &[Local], is_local: &mut [bool]) {
        for local in locals {
            is_local[local.spec] = true;
            if self.has_own_content(local) && self.fits(local) {
                self.owners.entry(local.composed.content).or_insert((local.spec, local.composed.placement));
            }
            self.claim_contents(&local.children, is_local);
        }
    }

    fn has_own_content(&self, local: &Local) -> bool {
        let attributes = &self.tree.geometry(local.composed).attributes;
        !local.children.is_empty() || attributes.iter().any(|attribute| attribute.winner.spec == local.spec)
    }

    /// Whether a spec's own properties mean in the composed prim what they mean alone, so that its object can be that.
    fn fits(&self, local: &Local) -> bool {
        let geometry = self.tree.geometry(local.composed);
        let is_own = |winner: Winner| winner.is_own(local.spec);
        self.stored[local.spec].iter().all(|(attribute, &property)| {
            let name = self.reader.scene.properties[property].name.as_str();
            match geometry.find(attribute) {
                _ if name == VISIBLE => self.tree.placement(local.composed).visibility.is_some_and(is_own),
                _ if name == POSITIONS => geometry.points().is_some_and(is_own) && self.adoptions.serves(geometry),
                _ if geometry.is_instancer || geometry.attributes.is_empty() => name != FACES,
                Some(found) => is_own(found.winner) && (found.common == Some(name) || !RESERVED.contains(&name)),
                None => !RESERVED.contains(&name),
            }
        })
    }

    fn add_children(&mut self, parent: Option<usize>, shown: &[(&'a str, Composed)], locals: &[Local]) {
        let mut homes = HashMap::new();
        for local in locals {
            if self.fits(local) {
                self.add_local(local);
                homes.insert(self.layer.prims[local.spec].name.as_str(), local.spec);
            } else {
                // What lies below it is still there for the instances of the object that takes its place.
                self.add_children(Some(local.spec), &[], &local.children);
            }
            let object = &mut self.reader.scene.objects[local.spec];
            object.prototype = !local.is_shown || !homes.contains_key(object.name.as_str());
            if local.sources != [local.spec] {
                object.sources.clone_from(&local.sources);
            }
        }
        let child = |&(name, composed): &(&'a str, Composed)| {
            homes.get(name).copied().unwrap_or_else(|| self.add_object(parent, name, composed))
        };
        let children: Vec<usize> = shown.iter().map(child).collect();
        if !children.is_sorted() {
            children.into_iter().enumerate().for_each(|(order, child)| self.reader.scene.objects[child].order = order);
        }
    }

    fn add_local(&mut self, local: &Local) {
        self.objects.entry((&self.layer.prims[local.spec].name, local.composed)).or_insert(local.spec);
        if self.has_own_content(local) || !self.make_instance(local.spec, local.composed) {
            self.fill(local.spec, local.composed, &local.children);
        }
    }

    /// Makes an object for a prim that has none.
    pub fn add_object(&mut self, parent: Option<usize>, name: &'a str, composed: Composed) -> usize {
        let object = self.reader.scene.objects.len();
        self.reader.scene.objects.push(Object::new(name, parent, self.tree.geometry(composed).shape));
        self.objects.entry((name, composed)).or_insert(object);
        if !self.make_instance(object, composed) {
            self.reader.scene.objects[object].sources.clone_from(&self.tree.sources[composed.content]);
            self.fill(object, composed, &[]);
        }
        object
    }

    /// Returns whether there is an object that it can be an instance of.
    fn make_instance(&mut self, object: usize, composed: Composed) -> bool {
        let Some(&(owner, theirs)) = self.owners.get(&composed.content) else { return false };
        let theirs = &self.tree.placements.items[theirs];
        let mut ours = self.tree.placement(composed).clone();
        let geometry = self.tree.geometry(composed);
        let content = &self.tree.contents.items[composed.content];
        let is_worth_sharing = geometry.points().is_some() || geometry.is_instancer || !content.children.is_empty();
        // An instance without operations takes its owner's, and is hidden whenever that is.
        let takes_too_much = (ours.steps.is_empty() && !theirs.steps.is_empty())
            || (theirs.visibility.is_some() && theirs.visibility != ours.visibility);
        if !is_worth_sharing || takes_too_much {
            return false;
        }
        if ours.steps == theirs.steps && ours.resets == theirs.resets {
            ours.steps.clear();
        }
        if theirs.visibility.is_some() {
            ours.visibility = None;
        }
        self.reader.scene.objects[object].instance_of = Some(owner);
        self.add_placement(object, &ours);
        true
    }

    fn fill(&mut self, object: usize, composed: Composed, locals: &[Local]) {
        let tree = self.tree;
        self.owners.entry(composed.content).or_insert((object, composed.placement));
        self.add_placement(object, tree.placement(composed));
        self.add_geometry(object, tree.geometry(composed));
        if tree.geometry(composed).is_instancer {
            self.instancers.push((object, composed));
        }
        self.add_children(Some(object), &tree.contents.items[composed.content].children, locals);
    }

    fn add_placement(&mut self, object: usize, placement: &Placement<'a>) {
        let mut operations = Vec::new();
        for &(winner, inverse) in &placement.steps {
            let property = self.property(object, winner, None);
            operations.extend(property.into_iter().flat_map(|it| operations::of(winner.attribute, inverse, it)));
        }
        self.reader.scene.objects[object].operations = operations;
        if placement.resets {
            self.reader.add_constant(object, INHERITS, Value::Integers([0].into()));
        }
        let is_flag =
            |winner: &Winner| self.original(*winner).is_some_and(|it| self.reader.scene.properties[it].name == VISIBLE);
        if let Some(visibility) = placement.visibility.filter(is_flag) {
            self.property(object, visibility, Some(VISIBLE));
        }
    }

    fn add_geometry(&mut self, object: usize, geometry: &Geometry<'a>) {
        self.reader.scene.objects[object].shape = geometry.shape;
        self.reader.scene.objects[object].clockwise = geometry.clockwise;
        if geometry.is_instancer {
            return;
        }
        let mut made = HashMap::new();
        for attribute in &geometry.attributes {
            let Some(index) = self.property(object, attribute.winner, attribute.common) else { continue };
            let property = &mut self.reader.scene.properties[index];
            property.scope = attribute.scope;
            property.usage = attribute.usage;
            made.insert(attribute.winner.attribute, index);
        }
        self.reader.link_indices(made.iter().map(|(name, index)| (*name, *index)));
        if let Some(&points) =
            made.get("points").filter(|_| geometry.points().is_some() && !self.adoptions.serves(geometry))
        {
            let [sizes, corners] = geometry.faces.map(|list| {
                self.property(object, list?, None).filter(|&it| self.reader.scene.properties[it].kind == Kind::Integer)
            });
            // Without corners the vertices would be taken in turn, which is right only for curves.
            let sizes = sizes.filter(|_| corners.is_some() || geometry.shape == Shape::Curves);
            if let Some(alias) = &mut self.reader.scene.properties[points].alias {
                alias.faces = Some(FaceLists { sizes, corners });
            }
        }
    }

    fn original(&self, winner: Winner) -> Option<usize> {
        self.stored[winner.spec].get(winner.attribute).copied()
    }

    /// The property through which an object shows an attribute: its own, or a new alias. A small constant has none.
    pub fn property(&mut self, object: usize, winner: Winner, common: Option<&str>) -> Option<usize> {
        let original = self.original(winner)?;
        let stored = &self.reader.scene.properties[original];
        if winner.is_own(object) && common.is_none_or(|name| name == stored.name) {
            return Some(original);
        }
        let own = self.stored.get(object).into_iter().flat_map(HashMap::values);
        let own_names = || own.map(|&it| self.reader.scene.properties[it].name.clone()).collect();
        let taken = self.names.entry(object).or_insert_with(own_names);
        let free = || meaning::own_names(winner.attribute).find(|name| taken.insert(name.clone()));
        let name = common.map(String::from).or_else(free).unwrap_or_else(|| winner.attribute.into());
        let alias = Alias { offset: winner.time.offset, scale: winner.time.scale, ..Alias::of(original) };
        let gaps = stored.gaps.iter().map(|edges| edges.map(|edge| alias.own_time(edge))).collect();
        let property = Property { object, name, indices: None, gaps, alias: Some(alias), ..stored.clone() };
        let samples = self.layer.prims[winner.spec].member(winner.attribute).map(track::block_times);
        self.reader.block_times.extend(samples.into_iter().flatten().map(|time| winner.time.apply(time)));
        Some(self.reader.add_alias(property))
    }
}
