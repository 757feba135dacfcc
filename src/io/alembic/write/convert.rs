//! Writes a scene of another format as a new archive.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use super::builder::{Builder, Holder};
use super::feed::Feed;
use super::schemas::{Layout, MeshOrPoints, Schemas, array};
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
    groups: Vec<Group>,
    /// For each of the scene's properties, the groups that it feeds.
    readers: Vec<Vec<usize>>,
    /// By the scene's positions, the geometry that has had no face so far.
    undecided: HashMap<usize, Vec<MeshOrPoints>>,
    discarded: HashSet<usize>,
    exchange: Option<Exchange>,
    kept: HashSet<usize>,
    times: Vec<f64>,
    notes: Vec<String>,
}

/// The feeds of one schema, which get their samples together.
#[derive(Default)]
struct Group {
    feeds: Vec<usize>,
    /// The frames in which they got one, as runs of indices.
    runs: Vec<Range<usize>>,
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
            groups: Vec::new(),
            readers: vec![Vec::new(); target.scene.properties.len()],
            undecided: HashMap::new(),
            discarded: HashSet::new(),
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
        for both in self.layout.undecided.drain(..) {
            self.undecided.entry(both.geometry.positions).or_default().push(both);
        }
        let mut numbers = HashMap::new();
        for (index, feed) in self.layout.feeds.iter().enumerate() {
            let group = *numbers.entry((feed.object, feed.is_visibility())).or_insert(self.groups.len());
            self.groups.resize_with(numbers.len(), Group::default);
            self.groups[group].feeds.push(index);
            feed.causes().for_each(|property| self.readers[property].push(group));
        }
        self.readers.iter_mut().for_each(Vec::dedup);
        Ok(())
    }

    fn write(&mut self, frame: &Frame, sampled: Option<&[usize]>) -> Result<()> {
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
        let index = self.times.len();
        self.times.push(frame.time);
        let sampled = sampled.filter(|_| index > 0);
        let positions = sampled.map_or_else(|| self.undecided.keys().copied().collect(), Vec::from);
        for positions in positions {
            let has_faces = self.undecided.get(&positions).is_some_and(|all| all[0].geometry.has_faces(frame));
            if has_faces {
                self.discarded.extend(self.undecided.remove(&positions).into_iter().flatten().map(|both| both.points));
            }
        }

        let mut due: Vec<usize> = match sampled {
            Some(sampled) => sampled.iter().filter_map(|&it| self.readers.get(it)).flatten().copied().collect(),
            None => (0..self.groups.len()).collect(),
        };
        due.sort();
        due.dedup();
        for group in due {
            let Group { feeds, runs } = &mut self.groups[group];
            if self.discarded.contains(&self.layout.feeds[feeds[0]].object) {
                continue;
            }
            match runs.last_mut().filter(|run| run.end == index) {
                Some(run) => run.end += 1,
                None => runs.push(index..index + 1),
            }
            for &feed in &*feeds {
                self.layout.feeds[feed].push(&self.scene, frame, &mut self.builder)?;
            }
        }
        Ok(())
    }

    /// Gives each group that changes, and has no sample in some frame, a sampling of its own times.
    fn samplings(&mut self, fps: f64) -> Vec<Sampling> {
        let mut samplings = vec![Sampling::uniform(0.0, 1.0), Sampling::of_frames(&self.times, fps)];
        let mut known = HashMap::new();
        // One run starts at the first frame, so the sampling of all frames fits it.
        for Group { feeds, runs } in self.groups.iter().filter(|group| group.runs.len() > 1) {
            let sampling = *known.entry(runs).or_insert_with(|| {
                let times = Vec::from_iter(runs.iter().flat_map(|run| &self.times[run.clone()]).copied());
                samplings.push(Sampling::of_frames(&times, fps));
                samplings.len() - 1
            });
            feeds.iter().for_each(|&feed| self.builder.set_sampling(self.layout.feeds[feed].target, sampling));
        }
        samplings
    }

    fn complete(mut self) -> Result<Vec<String>> {
        ensure!(!self.times.is_empty(), BadArgument, "there are no frames to write");
        self.discarded.extend(self.undecided.values().flatten().map(|both| both.mesh));
        self.discarded.iter().for_each(|&object| self.builder.discard(object));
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
        let samplings = self.samplings(fps);
        self.builder.finish(Globals { version: VERSION, metadata: metadata.as_str().into(), fps, samplings })?;
        Ok(notes)
    }

    fn all_notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        if self.scene.fps.is_none() {
            let assumed = format!("the clip has no frame rate, so Alembic's seconds assume {DEFAULT_FPS} fps");
            notes.push(format!("{assumed}; give one to compress with --fps"));
        }
        let feeds = self.layout.feeds.iter().filter(|feed| !self.discarded.contains(&feed.object));
        for property in feeds.filter_map(|feed| feed.misfit).collect::<BTreeSet<_>>() {
            notes.push(format!("{} is left empty where it does not fit the geometry", self.scene.describe(property)));
        }
        notes
    }
}

impl Sink for Converter {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        self.write(frame, None).at(format_args!("{}: frame {}", self.path.display(), frame.time))
    }

    fn push_sampled(&mut self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        self.write(frame, Some(sampled)).at(format_args!("{}: frame {}", self.path.display(), frame.time))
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
