//! Writes a scene that came from Alembic as the archive that it was.

use std::collections::HashMap;
use std::path::PathBuf;

use super::builder::{Builder, Holder, TOP};
use super::cut::{Keys, Schedule, fit};
use super::enclose::{self, Encloser};
use super::homes::{self, Home};
use super::track::{Content, Track};
use crate::error::{Context, ErrorKind, Result, bail, ensure};
use crate::io::alembic::bounds::Bounds;
use crate::io::alembic::header::{Form, Header, Label};
use crate::io::alembic::native::{Entry, Globals, Outline, Role};
use crate::io::alembic::pod::{Pod, words};
use crate::io::alembic::read::rate;
use crate::io::alembic::sampling::frames_in_use;
use crate::io::{Target, Writer};
use crate::scene::{Frame, Object, POSITIONS, Scene, Sink, Timing, Value};

pub struct Restorer {
    path: PathBuf,
    scene: Scene,
    globals: Globals,
    builder: Builder,
    tracks: Vec<Track>,
    /// One for each track.
    schedules: Vec<Schedule>,
    /// Each sampling's frame numbers.
    frames: Vec<Vec<f64>>,
    /// For each of the scene's properties: the tracks that it fills, and the constant boxes of one object that it grows.
    users: Vec<Vec<usize>>,
    enclosing: Vec<Vec<usize>>,
    encloser: Encloser,
    /// By holder, the boxes around children that show in the current frame. Constant ones stay, and grow to the end.
    boxes: HashMap<enclose::Holder, Bounds>,
    /// What is known of the current frame: its samples, and the last of each property whose keys have ended.
    known: Frame,
    /// The frame of each property's last key; a constant's lies before all.
    ends: Vec<f64>,
    length: usize,
}

impl Restorer {
    pub fn new(target: &Target, builder: Builder) -> Result<Self> {
        let (scene, count) = (target.scene, target.scene.properties.len());
        let mut restorer = Self {
            path: target.path.into(),
            scene: scene.clone(),
            globals: Globals::read(&scene.native).at("the archive's details")?,
            builder,
            tracks: Vec::new(),
            schedules: Vec::new(),
            frames: Vec::new(),
            users: vec![Vec::new(); count],
            enclosing: vec![Vec::new(); count],
            encloser: Encloser::new(scene)?,
            boxes: HashMap::new(),
            known: Frame { time: f64::NEG_INFINITY, values: vec![None; count] },
            ends: scene
                .properties
                .iter()
                .map(|it| if it.timing == Timing::Constant { f64::MIN } else { f64::MAX })
                .collect(),
            length: 0,
        };
        restorer.add_objects(scene)?;
        let Self { globals, schedules, tracks, frames, ends, .. } = &mut restorer;
        let changing = schedules.iter().filter(|it| it.keys.is_some()).map(|it| [it.sampling, it.count]);
        *frames = frames_in_use(&globals.samplings, changing, globals.fps)?;
        for (track, schedule) in tracks.iter().zip(&*schedules).filter(|(_, schedule)| schedule.keys.is_some()) {
            if let Some((source, &end)) = track.source.zip(frames[schedule.sampling][..schedule.count].last()) {
                ends[source] = end;
            }
        }
        restorer.link_tracks();
        Ok(restorer)
    }

    fn link_tracks(&mut self) {
        for (number, (track, schedule)) in self.tracks.iter().zip(&self.schedules).enumerate() {
            track.source.into_iter().for_each(|source| self.users[source].push(number));
            match track.content {
                Content::OwnBounds { object, .. } if schedule.keys.is_none() => {
                    self.encloser.inputs(&self.scene, object).for_each(|input| self.enclosing[input].push(number));
                }
                Content::ChildBounds { object, .. } => self.encloser.add_holder(object),
                _ => {}
            }
        }
    }

    fn add_objects(&mut self, scene: &Scene) -> Result<()> {
        let outline = |(index, object): (usize, &Object)| {
            let outline = Outline::read(&object.native, self.globals.samplings.len());
            outline.or_else(|error| Err(error).at(format_args!("the details of {:?}", scene.path(index))))
        };
        let outlines = scene.objects.iter().enumerate().map(outline).collect::<Result<Vec<_>>>()?;
        let homes = homes::of(scene);
        // All objects come first, since an instance may name a later one.
        let mut written: Vec<usize> = Vec::new();
        for &Home { named, parent, holds, .. } in &homes {
            let (outline, name) = (&outlines[named], scene.objects[named].name.as_bytes());
            let name = if outline.label.name.is_empty() { name } else { &outline.label.name }.to_vec();
            let metadata = holds.map_or(homes::INSTANCE.into(), |object| outlines[object].label.metadata.clone());
            let parent = parent.map_or(TOP, |parent| written[parent]);
            written.push(if outline.is_top { TOP } else { self.builder.object(parent, Label { name, metadata }) });
        }
        let properties = scene.properties.iter().enumerate();
        let names: Names = properties.map(|(index, it)| ((it.object, it.name.as_str()), index)).collect();
        for (home, &object) in homes.iter().zip(&written) {
            let path = home.shows.map(|source| self.builder.path(written[source])).unwrap_or_default();
            match home.holds {
                Some(held) => self.add_properties(object, held, &outlines[held], &path, &names)?,
                None => homes::link(&mut self.builder, object, &path)?,
            }
        }
        Ok(())
    }

    /// Gives the archive's object `target` the properties of the scene's `object`, whose source lies at `path`.
    fn add_properties(&mut self, target: usize, object: usize, of: &Outline, path: &[u8], names: &Names) -> Result<()> {
        let find = |name: &str| {
            let missing = || ErrorKind::Corrupt.because(format_args!("an object lacks its property {name:?}"));
            names.get(&(object, name)).copied().ok_or_else(missing)
        };
        let is_positions = |role: &Role| matches!(role, Role::Values { name, .. } if name == POSITIONS);
        let points = of.entries.iter().find(|entry| is_positions(&entry.role)).map(|entry| &entry.header);
        let (mut targets, bounds, is_on_top) = (Vec::new(), Bounds::EMPTY, of.is_top);
        for Entry { parent, header, role } in &of.entries {
            let holder = parent.map_or(Holder::Object(target), |parent| Holder::Compound(targets[parent]));
            let target = self.builder.property(holder, header.clone());
            targets.push(target);
            let (source, content) = match role {
                Role::Empty => continue,
                Role::Values { name, dimensions } => {
                    (Some(find(name)?), Content::Values { dimensions: dimensions.as_deref().map(find).transpose()? })
                }
                Role::OwnBounds(name) => (Some(find(name)?), Content::OwnBounds { object, bounds }),
                Role::ChildBounds(name) => {
                    (Some(find(name)?), Content::ChildBounds { object: (!is_on_top).then_some(object), bounds })
                }
                Role::Sizes => (Some(find(POSITIONS)?), Content::Sizes),
                Role::Corners => (Some(find(POSITIONS)?), Content::Corners),
                Role::InstanceSource => (None, Content::Fixed { bytes: path.into(), is_on_top }),
                Role::Fixed(bytes) => (None, Content::Fixed { bytes: bytes.clone(), is_on_top }),
            };
            let &Header { sampling, count, .. } = header;
            // Faces with times of their own never change.
            let has_own_times = points.is_some_and(|points| (points.sampling, points.count) != (sampling, count));
            let is_still = matches!(content, Content::Sizes | Content::Corners) && has_own_times;
            let changes = source.is_some_and(|source| self.scene.properties[source].timing != Timing::Constant);
            self.schedules.push(Schedule { sampling, count, keys: (changes && !is_still).then(Keys::default) });
            self.tracks.push(Track { target, source, content, latest: None });
        }
        Ok(())
    }

    fn write(&mut self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        let fits = frame.values.len() == self.ends.len() && sampled.iter().all(|&property| property < self.ends.len());
        ensure!(fits, BadArgument, "its values are not those of the scene");
        ensure!(frame.time > self.known.time, BadArgument, "it does not follow frame {}", self.known.time);
        let is_news = |&property: &usize| {
            let is_repeat =
                self.scene.properties[property].timing == Timing::Constant && self.known.values[property].is_some();
            frame.values[property].is_some() && !is_repeat
        };
        let sampled = Vec::from_iter(sampled.iter().copied().filter(is_news));
        self.known.set(&sampled, sampled.iter().map(|&property| frame.values[property].clone()));
        self.known.time = frame.time;

        let mut due = Vec::from_iter(sampled.iter().flat_map(|&property| &self.users[property]).copied());
        due.sort();
        self.grow_own_bounds(&sampled, &due)?;
        self.grow_child_bounds(&sampled, &due)?;
        for number in due {
            let (track, schedule) = (&mut self.tracks[number], &mut self.schedules[number]);
            let Some(value) = track.source.and_then(|source| frame.values[source].as_ref()) else { continue };
            schedule.keys.iter_mut().for_each(|keys| keys.push(frame.time, &self.frames[schedule.sampling]));
            if schedule.keys.is_some() || (track.latest.is_none() && track.bounds().is_none()) {
                track.write(value, frame, &mut self.builder)?;
            }
            track.latest = Some(value.clone());
        }
        for property in sampled.into_iter().filter(|&property| frame.time < self.ends[property]) {
            self.known.values[property] = None;
        }
        self.length += 1;
        Ok(())
    }

    /// `due` are the tracks that have a sample now.
    fn grow_own_bounds(&mut self, sampled: &[usize], due: &[usize]) -> Result<()> {
        for &number in due.iter().chain(sampled.iter().flat_map(|&property| &self.enclosing[property])) {
            let track = &mut self.tracks[number];
            let Content::OwnBounds { object, bounds } = &mut track.content else { continue };
            let Some(value) = track.source.and_then(|source| self.known.values[source].as_ref()) else { continue };
            let stored = stored_bounds(value)?;
            if self.schedules[number].keys.is_some() || track.latest.is_none() {
                *bounds = stored.unwrap_or(Bounds::EMPTY);
            }
            // An empty box says that the exporter computed none.
            if stored.is_none_or(|stored| !stored.is_empty()) {
                let own = self.encloser.own(&self.scene, *object, &self.known);
                *bounds = own.map_or(*bounds, |own| bounds.with(&own, 0.0));
            }
        }
        Ok(())
    }

    fn grow_child_bounds(&mut self, sampled: &[usize], due: &[usize]) -> Result<()> {
        for &number in due {
            let track = &mut self.tracks[number];
            let Content::ChildBounds { object, bounds } = &mut track.content else { continue };
            let Some(value) = track.source.and_then(|source| self.known.values[source].as_ref()) else { continue };
            *bounds = stored_bounds(value)?.unwrap_or(Bounds::EMPTY);
            if !bounds.is_empty() {
                self.boxes.insert(*object, self.encloser.with_settled(*object, *bounds));
            }
        }
        let is_final = |property: usize| self.known.time >= self.ends[property];
        self.encloser.children(&self.scene, &self.known, sampled, is_final, &mut self.boxes);
        for &number in due.iter().filter(|&&number| self.schedules[number].keys.is_some()) {
            if let Content::ChildBounds { object, bounds } = &mut self.tracks[number].content {
                *bounds = self.boxes.remove(object).unwrap_or(*bounds);
            }
        }
        Ok(())
    }

    fn complete(mut self) -> Result<()> {
        for track in &mut self.tracks {
            if let Content::ChildBounds { object, bounds } = &mut track.content {
                *bounds = self.boxes.get(object).copied().unwrap_or(*bounds);
            }
        }
        let Globals { samplings, fps, .. } = &mut self.globals;
        let is_cut = fit(samplings, &self.frames, *fps, self.length, &mut self.schedules);
        let most = most_samples(&self.schedules, samplings.len());
        for (track, schedule) in self.tracks.iter().zip(&self.schedules) {
            let last_minute = match &track.content {
                Content::Fixed { bytes, is_on_top } => {
                    let counted = counted_sampling(self.builder.header(track.target)).filter(|_| is_cut && *is_on_top);
                    let most_of = |sampling: usize| words(&[most.get(sampling).copied().unwrap_or(0) as u32]);
                    Some(counted.map_or_else(|| bytes.clone(), most_of))
                }
                _ => track.bounds().filter(|_| schedule.keys.is_none()).map(Bounds::bytes),
            };
            last_minute.map_or(Ok(()), |bytes| self.builder.sample(track.target, &bytes))?;
            self.builder.repeat_until(track.target, schedule.count);
            self.builder.set_sampling(track.target, schedule.sampling);
        }
        self.state_rate();
        self.builder.finish(self.globals)
    }

    /// Records the rate if the samplings now suggest another, as they may once frames or objects are left out.
    fn state_rate(&mut self) {
        let is_property =
            |track: &Track| track.source.is_some() && !matches!(track.content, Content::Sizes | Content::Corners);
        let uses = self.tracks.iter().zip(&self.schedules).filter_map(|(track, schedule)| {
            let changes = self.builder.is_animated(track.target);
            (changes || is_property(track)).then_some((schedule.sampling, changes))
        });
        let (uses, Globals { metadata, samplings, fps, .. }) = (Vec::from_iter(uses), &mut self.globals);
        if rate::stated(metadata).is_none() && rate::infer(&rate::telling(samplings, &uses)).0 != *fps {
            let (key, pairs) = (format!("{}=", rate::HINT_KEY), metadata.0.split(|&byte| byte == b';'));
            let hint = format!("{key}{fps:.6}");
            let others = pairs.filter(|pair| !pair.is_empty() && !pair.starts_with(key.as_bytes()));
            let mut pairs: Vec<&[u8]> = others.collect();
            pairs.insert(pairs.partition_point(|&pair| pair < key.as_bytes()), hint.as_bytes());
            metadata.0 = pairs.join(&b';');
        }
    }
}

/// The scene's properties by object and name.
type Names<'a> = HashMap<(usize, &'a str), usize>;

impl Sink for Restorer {
    fn push(&mut self, frame: &Frame) -> Result<()> {
        self.push_sampled(frame, &Vec::from_iter(0..self.ends.len()))
    }

    fn push_sampled(&mut self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        self.write(frame, sampled).at(format_args!("{}: frame {}", self.path.display(), frame.time))
    }
}

impl Writer for Restorer {
    fn keeps(&self, _: usize) -> bool {
        true
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>> {
        let path = self.path.clone();
        self.complete().at(path.display()).map(|()| Vec::new())
    }
}

/// A sample's box, or none if that is the tight one.
fn stored_bounds(value: &Value) -> Result<Option<Bounds>> {
    match value {
        Value::Doubles(sides) if matches!(sides.len(), 0 | 6) => Ok(sides[..].try_into().ok().map(Bounds)),
        _ => bail!(Corrupt, "a box does not have six sides"),
    }
}

/// Maya and Houdini write how many samples sampling N has in the top's `N.samples`.
fn counted_sampling(header: &Header) -> Option<usize> {
    header.label.text().strip_suffix(".samples")?.parse().ok().filter(|_| header.holds(Form::Scalar, Pod::U32, 1))
}

/// For each of so many samplings, the most samples of any property that uses it.
fn most_samples(schedules: &[Schedule], samplings: usize) -> Vec<usize> {
    let mut most = vec![0; samplings];
    for schedule in schedules {
        most[schedule.sampling] = schedule.count.max(most[schedule.sampling]);
    }
    most
}
