//! Writes a scene of another format as a new archive, with one sample a frame.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::builder::{Builder, Holder, TOP};
use super::feed::{Feed, Recipe};
use super::homes::{INSTANCE, link};
use super::schemas::{Schemas, array, valid_name};
use crate::error::{Context, Result, ensure};
use crate::io::alembic::header::Label;
use crate::io::alembic::native::Globals;
use crate::io::alembic::pod::Pod;
use crate::io::alembic::sampling::Sampling;
use crate::io::alembic::{DEFAULT_FPS, FPS_KEY, unique};
use crate::io::{Target, Writer};
use crate::scene::{Frame, INHERITS, Scene, Shape, Sink, VISIBLE};

/// The release of Alembic whose files ours are like.
const VERSION: u32 = 10800;

pub struct Converter {
    path: PathBuf,
    scene: Scene,
    builder: Builder,
    feeds: Vec<Feed>,
    transforms: Vec<[usize; 2]>,
    kept: HashSet<usize>,
    times: Vec<f64>,
}

impl Converter {
    pub fn new(target: &Target, builder: Builder) -> Result<Self> {
        let scene = target.scene;
        // This refuses an instance that contains itself.
        scene.places()?;
        let Schemas { builder, feeds, transforms, .. } = Tree::new(scene, builder).build()?;
        let kept = feeds.iter().flat_map(Feed::inputs).copied().collect();
        Ok(Self { path: target.path.into(), scene: scene.clone(), builder, feeds, transforms, kept, times: Vec::new() })
    }

    fn write(&mut self, frame: &Frame) -> Result<()> {
        ensure!(
            frame.values.len() == self.scene.properties.len(),
            BadArgument,
            "its values are not those of the scene"
        );
        let follows = frame.time.is_finite() && self.times.last().is_none_or(|&last| frame.time > last);
        ensure!(follows, BadArgument, "it does not follow the frame before it");
        self.times.push(frame.time);
        self.feeds.iter_mut().try_for_each(|feed| feed.push(&self.scene, frame, &mut self.builder))
    }

    fn notes(&self) -> Vec<String> {
        let misfits = self.feeds.iter().filter(|feed| feed.has_misfit).filter_map(|feed| match feed.recipe {
            Recipe::Values(property) | Recipe::Indices(property) => Some(property),
            _ => None,
        });
        let misfit =
            |it: usize| format!("{} is left empty where it does not fit the geometry", self.scene.describe(it));
        let rate = format!(
            "the clip has no frame rate, so Alembic's seconds assume {DEFAULT_FPS} fps; give one to compress with --fps"
        );
        let misfits = misfits.collect::<BTreeSet<_>>().into_iter().map(misfit);
        self.scene.fps.is_none().then_some(rate).into_iter().chain(misfits).collect()
    }

    fn complete(mut self) -> Result<()> {
        // Maya animates only the numbers that this lists.
        let all: Vec<u8> = (0..16).flat_map(u32::to_le_bytes).collect();
        for [schema, matrices] in self.transforms {
            if self.builder.is_animated(matrices) {
                let list = self.builder.property(Holder::Compound(schema), array(".animChans", "", Pod::U32, 1));
                self.builder.sample(list, &all)?;
            }
        }
        let fps = self.scene.fps.unwrap_or(DEFAULT_FPS);
        let metadata = format!("{FPS_KEY}={fps:.6};_ai_Application=i3d-gpu {}", env!("CARGO_PKG_VERSION"));
        let samplings = vec![Sampling::uniform(0.0, 1.0), Sampling::of_frames(&self.times, fps)];
        self.builder.finish(Globals { version: VERSION, metadata: metadata.as_str().into(), fps, samplings })
    }
}

impl Sink for Converter {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        self.write(frame).at(format_args!("{}: frame {}", self.path.display(), frame.time))
    }
}

impl Writer for Converter {
    fn keeps(&self, property: usize) -> bool {
        self.kept.contains(&property)
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>> {
        let (path, notes) = (self.path.clone(), self.notes());
        self.complete().at(path.display()).map(|()| notes)
    }
}

/// Lays out the archive's objects. Whatever appears twice is written where it first does, and instanced after that.
struct Tree<'a> {
    scene: &'a Scene,
    schemas: Schemas<'a>,
    children: Vec<Vec<usize>>,
    positions: Vec<Option<usize>>,
    /// For each of the scene's objects, where it and where its geometry was written.
    homes: Vec<Option<usize>>,
    shapes: Vec<Option<usize>>,
    /// The names of the children of each of the archive's objects.
    names: HashMap<usize, HashSet<String>>,
}

impl<'a> Tree<'a> {
    fn new(scene: &'a Scene, builder: Builder) -> Self {
        let (schemas, nowhere) = (Schemas::new(scene, builder), vec![None; scene.objects.len()]);
        let has_geometry = |shape: Shape| shape.is_surface() || matches!(shape, Shape::Points | Shape::Curves);
        let positions = scene.positions().into_iter().zip(&scene.objects);
        let positions = positions.map(|(positions, object)| positions.filter(|_| has_geometry(object.shape))).collect();
        let (children, names) = (scene.children(), HashMap::new());
        Self { scene, schemas, children, positions, homes: nowhere.clone(), shapes: nowhere, names }
    }

    fn build(mut self) -> Result<Schemas<'a>> {
        // A camera, say, is left out, unless it holds something that is not.
        let objects = &self.scene.objects;
        let mut is_needed: Vec<bool> =
            objects.iter().map(|it| !matches!(it.shape, Shape::Other | Shape::FaceSet)).collect();
        for (index, object) in objects.iter().enumerate().rev() {
            object.parent.iter().for_each(|&parent| is_needed[parent] |= is_needed[index]);
        }
        let roots = (0..objects.len()).filter(|&object| objects[object].parent.is_none());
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
        if let Some(positions) = self.positions[last].filter(|_| is_leaf && is_plain) {
            return self.shape(parent, name, positions);
        }
        let home = self.schemas.transform(parent, name, mover.unwrap_or(chain[0]));
        visible.into_iter().for_each(|visible| self.schemas.visibility(home, visible));
        if let Some(positions) = self.positions[last] {
            let name = self.name(home, &format!("{name}Shape"));
            self.shape(home, &name, positions)?;
        }
        Ok(home)
    }

    fn shape(&mut self, parent: usize, name: &str, positions: usize) -> Result<usize> {
        let (objects, object) = (&self.scene.objects, self.scene.properties[positions].object);
        if let Some(home) = self.shapes[object] {
            return self.instance(parent, name, home).map(|()| home);
        }
        let home = self.schemas.shape(parent, name, positions);
        self.shapes[object] = Some(home);
        for child in self.children[object].clone() {
            if objects[child].shape == Shape::FaceSet && objects[object].shape.is_surface() {
                let name = self.name(home, &objects[child].name);
                self.schemas.face_set(home, &name, child, positions)?;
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
