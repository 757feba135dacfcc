//! Writes a scene of another format as a new archive, with one sample a frame.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use super::builder::{Builder, Holder};
use super::feed::Feed;
use super::schemas::{Layout, Schemas, array};
use super::tree::Tree;
use crate::error::{Context, Result, ensure};
use crate::io::alembic::native::Globals;
use crate::io::alembic::pod::Pod;
use crate::io::alembic::sampling::Sampling;
use crate::io::alembic::{DEFAULT_FPS, FPS_KEY};
use crate::io::exchange::Exchange;
use crate::io::{Target, Writer};
use crate::scene::{Frame, Scene, Sink};

/// The release of Alembic whose files ours are like.
const VERSION: u32 = 10800;

pub struct Converter {
    path: PathBuf,
    scene: Scene,
    builder: Builder,
    /// Empty until the first frame, which may say what type an attribute has.
    layout: Layout,
    exchange: Option<Exchange>,
    kept: HashSet<usize>,
    times: Vec<f64>,
    notes: Vec<String>,
}

impl Converter {
    pub fn new(target: &Target, builder: Builder) -> Result<Self> {
        // This refuses an instance that contains itself.
        target.scene.places()?;
        Ok(Self {
            path: target.path.into(),
            scene: target.scene.clone(),
            builder,
            layout: Layout::default(),
            exchange: None,
            kept: HashSet::new(),
            times: Vec::new(),
            notes: Vec::new(),
        })
    }

    fn lay_out(&mut self, first: &Frame) -> Result<()> {
        let exchange = Exchange::new(&self.scene, &mut Some(first))?;
        let schemas = Schemas::new(&self.scene, &exchange, &mut self.builder);
        self.layout = Tree::new(&self.scene, schemas).build()?.layout;
        self.kept.extend(self.layout.feeds.iter().flat_map(Feed::inputs));
        self.kept.extend(exchange.geometries.iter().flatten().flat_map(|geometry| &geometry.settings));
        self.notes = exchange.notes(&self.scene);
        self.exchange = Some(exchange);
        Ok(())
    }

    fn write(&mut self, frame: &Frame) -> Result<()> {
        ensure!(
            frame.values.len() == self.scene.properties.len(),
            BadArgument,
            "its values are not those of the scene"
        );
        let follows = frame.time.is_finite() && self.times.last().is_none_or(|&last| frame.time > last);
        ensure!(follows, BadArgument, "it does not follow the frame before it");
        if self.times.is_empty() {
            self.lay_out(frame)?;
        }
        self.exchange.iter().try_for_each(|exchange| exchange.check_signs(&self.scene, &mut Some(frame)))?;
        self.times.push(frame.time);
        let meshes = self.layout.undecided.extract_if(.., |both| both.geometry.has_faces(frame));
        let unwanted = meshes.map(|both| both.points).collect();
        self.discard(&unwanted);
        self.layout.feeds.iter_mut().try_for_each(|feed| feed.push(&self.scene, frame, &mut self.builder))
    }

    fn discard(&mut self, objects: &HashSet<usize>) {
        objects.iter().for_each(|&object| self.builder.discard(object));
        self.layout.feeds.retain(|feed| !objects.contains(&feed.object));
    }

    fn complete(mut self) -> Result<Vec<String>> {
        ensure!(!self.times.is_empty(), BadArgument, "there are no frames to write");
        let faceless = self.layout.undecided.iter().map(|both| both.mesh).collect();
        self.discard(&faceless);
        // Maya animates only the numbers that this lists.
        let all: Vec<u8> = (0..16).flat_map(u32::to_le_bytes).collect();
        for &[schema, matrices] in &self.layout.transforms {
            if self.builder.is_animated(matrices) {
                let list = self.builder.property(Holder::Compound(schema), array(".animChans", "", Pod::U32, 1));
                self.builder.sample(list, &all)?;
            }
        }
        let notes = self.all_notes();
        let fps = self.scene.fps.unwrap_or(DEFAULT_FPS);
        let metadata = format!("{FPS_KEY}={fps:.6};_ai_Application=i3d-gpu {}", env!("CARGO_PKG_VERSION"));
        let samplings = vec![Sampling::uniform(0.0, 1.0), Sampling::of_frames(&self.times, fps)];
        self.builder.finish(Globals { version: VERSION, metadata: metadata.as_str().into(), fps, samplings })?;
        Ok(notes)
    }

    fn all_notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        if self.scene.fps.is_none() {
            let assumed = format!("the clip has no frame rate, so Alembic's seconds assume {DEFAULT_FPS} fps");
            notes.push(format!("{assumed}; give one to compress with --fps"));
        }
        for property in self.layout.feeds.iter().filter_map(|feed| feed.misfit).collect::<BTreeSet<_>>() {
            notes.push(format!("{} is left empty where it does not fit the geometry", self.scene.describe(property)));
        }
        notes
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
        let path = self.path.clone();
        self.complete().at(path.display())
    }
}
