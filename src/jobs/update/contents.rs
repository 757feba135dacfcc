//! What an existing file holds, by its index, and whether a new bake has all of that.

use std::collections::{HashMap, HashSet};
use std::fs::File;

use crate::coding::faces;
use crate::error::{Result, bail, ensure};
use crate::format::address::Address;
use crate::format::bytes::Reader;
use crate::format::container::Tag;
use crate::format::import::Import;
use crate::format::index::Index;
use crate::format::track::Faces;
use crate::io::{REST_POSITIONS, kept_names};
use crate::jobs::frames::describe;
use crate::jobs::precision;
use crate::scene::{Property, Scene, Timing, find_frame};

pub struct Contents {
    file: Import<File>,
    index: Index,
}

/// The size of a mesh in one sample.
#[derive(Clone, Copy, PartialEq)]
struct Size {
    vertices: usize,
    has_faces: bool,
}

impl Contents {
    pub fn open(file: File) -> Result<Self> {
        let (file, index) = Import::open("the file".into(), file)?;
        Ok(Self { file, index })
    }

    pub fn digest(&self) -> Option<u64> {
        Some(self.index.recipe.as_ref()?.source)
    }

    /// What its source was called. Empty if it does not say.
    pub fn name(&self) -> &str {
        self.index.recipe.as_ref().map_or("", |recipe| &recipe.name)
    }

    pub fn index_start(&self) -> u64 {
        self.file.index_start()
    }

    pub fn check_name(&self, new: &str) -> Result<()> {
        let old = self.name();
        ensure!(old.is_empty() || old == new, BadArgument, "it was made from {old:?}, and {new:?} is another clip");
        Ok(())
    }

    /// A bake of this scene and these frames must have each object and each frame.
    pub fn check_outline(&self, scene: &Scene, times: &[f64]) -> Result<()> {
        let old = &self.index.scene;
        let paths = HashSet::<String>::from_iter((0..scene.objects.len()).map(|object| scene.path(object)));
        if let Some(path) = (0..old.objects.len()).map(|object| old.path(object)).find(|path| !paths.contains(path)) {
            bail!(BadArgument, "it holds the object {path:?}, which the new bake lacks");
        }
        let places = self.places_in(scene, times);
        let is_lost = |&frame: &usize| places[frame].is_none() && !self.is_spanned(frame, times);
        let lost = Vec::from_iter((0..places.len()).filter(is_lost));
        ensure!(
            lost.is_empty(),
            BadArgument,
            "the new bake lacks {} of its {} frames: {}",
            lost.len(),
            places.len(),
            describe(&self.index.times, &lost)
        );
        Ok(())
    }

    /// The same, and the new file must have each property wherever this one has it.
    pub fn check_all(&mut self, new: &mut Self) -> Result<()> {
        self.check_outline(&new.index.scene, &new.index.times)?;
        let places = self.places_in(&new.index.scene, &new.index.times);
        let partners = partners(&self.index.scene, &new.index.scene);
        for (property, partner) in partners.into_iter().enumerate() {
            let declared = &self.index.scene.properties[property];
            if self.index.tracks[property].frames.is_empty() || precision::is_added(declared) {
                continue;
            }
            let name = self.index.scene.describe(property);
            // A base mesh's positions have no sample where the first frame stands for them.
            let is_held =
                |&other: &usize| !new.index.tracks[other].frames.is_empty() || declared.name == REST_POSITIONS;
            let Some(other) = partner.filter(is_held) else {
                bail!(BadArgument, "it holds {name}, which the new bake lacks")
            };
            // Keys of a transform or a flag may come and go between two bakes.
            if !declared.is_positions() && declared.timing != Timing::Frames {
                continue;
            }
            let samples = self.samples_in(property, &places, &new.index, other)?;
            if declared.is_positions() {
                check_sizes(&name, &self.sizes(property), &new.sizes(other), &samples)?;
            }
        }
        Ok(())
    }

    /// For each frame, its index among a new bake's.
    fn places_in(&self, scene: &Scene, times: &[f64]) -> Vec<Option<usize>> {
        let Index { scene: old, times: own, .. } = &self.index;
        // Time stamps are numbered from the first, so a number does not say which frame it is.
        if let Some(names) = kept_names(old, own) {
            let known = HashMap::<_, _>::from_iter(kept_names(scene, times).into_iter().flatten().zip(0..));
            return names.iter().map(|name| known.get(name).copied()).collect();
        }
        let scaled = |scale: f64| Vec::from_iter(own.iter().map(|time| find_frame(times, time * scale)));
        let by_number = scaled(1.0);
        // Another `--fps` gives the same seconds other numbers.
        let by_seconds = old.fps.zip(scene.fps).map(|(old, new)| scaled(new / old));
        by_seconds.filter(|places| by_number.contains(&None) && !places.contains(&None)).unwrap_or(by_number)
    }

    /// Whether a frame is only where a part was cut between two keys, and the new frames reach past it.
    fn is_spanned(&self, frame: usize, times: &[f64]) -> bool {
        let Index { scene, tracks, .. } = &self.index;
        let is_sampled = |property: usize| {
            scene.properties[property].timing != Timing::Constant
                && tracks[property].frames.binary_search(&frame).is_ok()
        };
        let is_cut = (0..tracks.len()).all(|property| self.index.is_added(property, frame) || !is_sampled(property));
        let time = self.index.times[frame];
        let is_end = [0, self.index.times.len() - 1].contains(&frame) && self.index.beside != [None; 2];
        is_end && is_cut && times.first() < Some(&time) && Some(&time) < times.last()
    }

    /// Pairs each sample of a property with the new file's in the same frame, which must exist.
    fn samples_in(
        &self,
        property: usize,
        places: &[Option<usize>],
        new: &Index,
        other: usize,
    ) -> Result<Vec<[usize; 2]>> {
        let Index { scene, tracks, times, .. } = &self.index;
        if scene.properties[property].timing == Timing::Constant {
            return Ok(vec![[0, 0]]);
        }
        let mut pairs = Vec::new();
        for (sample, &frame) in tracks[property].frames.iter().enumerate() {
            match places[frame].and_then(|place| new.tracks[other].frames.binary_search(&place).ok()) {
                Some(found) => pairs.push([sample, found]),
                None if self.index.is_added(property, frame) => {}
                None => bail!(BadArgument, "the new bake lacks {} in frame {}", scene.describe(property), times[frame]),
            }
        }
        Ok(pairs)
    }

    /// For each sample of some positions, unless the chunk that says is damaged.
    fn sizes(&mut self, property: usize) -> Vec<Option<Size>> {
        let Self { index, file, .. } = self;
        let mut known = HashMap::new();
        let size = |sample: usize| match Address::of(index, property, sample).ok()?.faces() {
            Faces::Points(vertices) => Some(Size { vertices, has_faces: false }),
            Faces::Chunk(id) => *known.entry(id).or_insert_with(|| {
                let [vertices, faces, _] = faces::read_counts(&mut Reader(&file.read(Tag::Faces, id).ok()?)).ok()?;
                Some(Size { vertices, has_faces: faces > 0 })
            }),
        };
        (0..index.tracks[property].frames.len()).map(size).collect()
    }
}

/// For each property of `old`, the one of `new` with the same name and object.
fn partners(old: &Scene, new: &Scene) -> Vec<Option<usize>> {
    let keys = |scene: &Scene| {
        let paths = Vec::from_iter((0..scene.objects.len()).map(|object| scene.path(object)));
        // Namesakes pair in their order.
        let mut seen = HashMap::<_, usize>::new();
        let key = |property: &Property| {
            let name = (paths[property.object].clone(), property.name.clone());
            let count = seen.entry(name.clone()).and_modify(|count| *count += 1).or_default();
            (name, *count)
        };
        Vec::from_iter(scene.properties.iter().map(key))
    };
    let known = HashMap::<_, _>::from_iter(keys(new).into_iter().zip(0..));
    keys(old).iter().map(|key| known.get(key).copied()).collect()
}

/// A mesh with a steady vertex count must keep it. Another, such as a fluid's, must only not turn empty.
fn check_sizes(name: &str, old: &[Option<Size>], new: &[Option<Size>], samples: &[[usize; 2]]) -> Result<()> {
    let is_steady = HashSet::<usize>::from_iter(old.iter().flatten().map(|size| size.vertices)).len() == 1;
    for &[ours, theirs] in samples {
        let Some((was, is)) = old[ours].zip(new[theirs]) else { continue };
        let is_kept = if is_steady { is.vertices == was.vertices } else { is.vertices > 0 || was.vertices == 0 };
        ensure!(
            is_kept,
            BadArgument,
            "its {name} have {} vertices where the new bake's have {}",
            was.vertices,
            is.vertices
        );
        ensure!(is.has_faces || !was.has_faces, BadArgument, "its {name} have faces, which the new bake lacks");
    }
    Ok(())
}
