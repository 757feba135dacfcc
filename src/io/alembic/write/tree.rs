//! The objects of a new archive, for those of a scene from another format.

use std::collections::{HashMap, HashSet};

use super::builder::TOP;
use super::homes::{INSTANCE, link};
use super::schemas::{Schemas, valid_name};
use crate::error::Result;
use crate::io::alembic::header::Label;
use crate::io::alembic::unique;
use crate::scene::{INHERITS, Scene, Shape, VISIBLE};

/// Lays out the archive's objects. Whatever appears twice is written where it first does, and instanced after that.
pub struct Tree<'a> {
    scene: &'a Scene,
    schemas: Schemas<'a>,
    children: Vec<Vec<usize>>,
    /// For each of the scene's objects, where it and where its geometry was written.
    homes: Vec<Option<usize>>,
    shapes: Vec<Option<usize>>,
    /// The names of the children of each of the archive's objects.
    names: HashMap<usize, HashSet<String>>,
}

impl<'a> Tree<'a> {
    pub fn new(scene: &'a Scene, schemas: Schemas<'a>) -> Self {
        let nowhere = vec![None; scene.objects.len()];
        Self {
            scene,
            schemas,
            children: scene.children(),
            homes: nowhere.clone(),
            shapes: nowhere,
            names: HashMap::new(),
        }
    }

    pub fn build(mut self) -> Result<Schemas<'a>> {
        // A camera, say, is left out, unless it holds something that is not.
        let objects = &self.scene.objects;
        let is_known =
            |it: usize| !matches!(objects[it].shape, Shape::Other | Shape::FaceSet) || self.schemas.draws(it);
        let mut is_needed: Vec<bool> =
            (0..objects.len()).map(|it| is_known(objects[it].instance_of.unwrap_or(it)) || is_known(it)).collect();
        for (index, object) in objects.iter().enumerate().rev() {
            object.parent.iter().for_each(|&parent| is_needed[parent] |= is_needed[index]);
        }
        let roots = self.scene.roots().into_iter();
        let mut stack: Vec<(usize, usize)> = roots.rev().map(|object| (object, TOP)).collect();
        while let Some((object, parent)) = stack.pop() {
            if objects[object].prototype || !is_needed[object] {
                continue;
            }
            let name = self.name(parent, &objects[object].name);
            if let Some(home) = self.homes[object] {
                self.instance(parent, &name, home)?;
                continue;
            }
            let chain: Vec<usize> = std::iter::successors(Some(object), |&it| objects[it].instance_of).collect();
            let home = self.object(parent, &name, &chain)?;
            self.homes[object] = Some(home);
            stack.extend(chain.iter().flat_map(|&it| self.children[it].iter().rev()).map(|&child| (child, home)));
        }
        Ok(self.schemas)
    }

    /// Writes the first of a chain of objects, of which each is an instance of the next.
    fn object(&mut self, parent: usize, name: &str, chain: &[usize]) -> Result<usize> {
        let (objects, last) = (&self.scene.objects, chain[chain.len() - 1]);
        let mover = chain.iter().copied().find(|&object| !objects[object].operations.is_empty());
        let visible = chain.iter().find_map(|&object| self.schemas.find(object, VISIBLE));
        let is_leaf = chain.len() == 1 && self.children[last].iter().all(|&it| objects[it].shape == Shape::FaceSet);
        let is_plain = mover.or(visible).or(self.schemas.find(last, INHERITS)).is_none();
        let is_turned = parent == TOP && self.schemas.turn.is_some();
        if self.schemas.draws(last) && is_leaf && is_plain && !is_turned {
            return self.shape(parent, name, last);
        }
        let home = self.schemas.transform(parent, name, mover.unwrap_or(chain[0]));
        visible.into_iter().for_each(|visible| self.schemas.visibility(home, visible));
        if self.schemas.draws(last) {
            let name = self.name(home, &format!("{name}Shape"));
            self.shape(home, &name, last)?;
        }
        Ok(home)
    }

    fn shape(&mut self, parent: usize, name: &str, object: usize) -> Result<usize> {
        let objects = &self.scene.objects;
        if let Some(home) = self.shapes[object] {
            return self.instance(parent, name, home).map(|()| home);
        }
        let home = self.schemas.shape(parent, name, object);
        self.shapes[object] = Some(home);
        for child in self.children[object].clone() {
            if objects[child].shape == Shape::FaceSet && !objects[child].prototype && objects[object].shape.is_surface()
            {
                let name = self.name(home, &objects[child].name);
                self.schemas.face_set(home, &name, child, object)?;
            }
        }
        Ok(home)
    }

    fn instance(&mut self, parent: usize, name: &str, source: usize) -> Result<()> {
        let builder = &mut self.schemas.builder;
        let (instance, path) = (builder.object(parent, Label::new(name, INSTANCE)), builder.path(source));
        link(builder, instance, &path)
    }

    fn name(&mut self, parent: usize, wanted: &str) -> String {
        unique(&valid_name(wanted), self.names.entry(parent).or_default())
    }
}
