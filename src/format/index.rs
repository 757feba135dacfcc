//! The index: the scene, its timeline, its tracks, and where they came from.
//!
//! Chunks never name one another, so they can be copied between files as they are.

use std::sync::LazyLock;

use super::bytes::{Put, Reader};
use super::container::{ChunkId, Tag};
use super::scene::{self, Links};
use super::track::{Copies, Track};
use super::{limits, v1};
use crate::error::{Result, ensure};
use crate::scene::{Kind, Property, Scene};

/// What a file was made from, so that it can be told from a stale one, and its parts from those of another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipe {
    /// A digest of the whole source.
    pub source: u64,
    /// The options that are not at their defaults, as on the command line.
    pub options: String,
    /// What the source is called, without its folder: `cloth.abc`. Empty in format 1.
    pub name: String,
    /// The patterns of the source's objects that the file holds; none if it holds all.
    pub objects: Vec<String>,
    /// The patterns of the attributes that it leaves out.
    pub dropped: Vec<String>,
}

impl Recipe {
    fn read(reader: &mut Reader, version: u32) -> Result<Self> {
        let source = reader.float()?.to_bits();
        let options = reader.text()?;
        if version == v1::VERSION {
            return Ok(Self { source, options, ..Self::default() });
        }
        let name = reader.text()?;
        let objects = reader.list(Reader::text)?;
        Ok(Self { source, options, name, objects, dropped: reader.list(Reader::text)? })
    }
}

/// How large an index may be.
#[derive(Clone, Copy)]
pub struct Room {
    /// Once inflated.
    pub bytes: usize,
    /// Objects, and properties.
    pub items: usize,
}

impl Room {
    pub const MOST: Self = Self { bytes: limits::BYTES, items: limits::ITEMS };
}

/// The table of contents of a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    pub scene: Scene,
    pub recipe: Option<Recipe>,
    /// Every frame number at which anything is sampled, increasing.
    pub times: Vec<f64>,
    /// The numbers of the source's frames just before and after those, if the file is a part of it.
    pub beside: [Option<f64>; 2],
    /// One per property of the scene, and then one per *pool*: the positions of many small objects, end to end.
    pub tracks: Vec<Track>,
    /// The sub-frames between a part and the next whole frame, which only joining needs.
    pub bridge: Option<Box<Index>>,
}

/// What a pool would be as a property.
static POOL: LazyLock<Property> = LazyLock::new(|| Scene::single_mesh("").properties.swap_remove(0));

impl Index {
    /// The property of a track, which may be a pool's.
    pub fn declared(&self, track: usize) -> &Property {
        self.scene.properties.get(track).unwrap_or(&POOL)
    }

    /// Each track with its property.
    pub fn declared_tracks(&self) -> impl Iterator<Item = (&Track, &Property)> {
        self.tracks.iter().enumerate().map(|(number, track)| (track, self.declared(number)))
    }

    pub fn write(&self) -> Vec<u8> {
        let mut out = Vec::new();
        scene::write(&self.scene, &mut out);
        out.number(self.recipe.is_some().into());
        if let Some(Recipe { source, options, name, objects, dropped }) = &self.recipe {
            out.extend(source.to_le_bytes());
            out.blob(options.as_bytes());
            out.blob(name.as_bytes());
            for patterns in [objects, dropped] {
                out.number(patterns.len());
                patterns.iter().for_each(|pattern| out.blob(pattern.as_bytes()));
            }
        }
        self.write_frames(&mut out);
        out.number(self.bridge.is_some().into());
        self.bridge.iter().for_each(|bridge| bridge.write_frames(&mut out));
        out
    }

    /// `version` is the file's.
    pub fn read(bytes: &[u8], version: u32, room: Room) -> Result<Self> {
        let reader = &mut Reader(bytes);
        let scene = scene::read(reader, version, room.items)?;
        let recipe = reader.maybe(|reader| Recipe::read(reader, version))?;
        let index = Self::read_frames(reader, scene, version)?;
        let bridge = reader.maybe(|reader| Self::read_frames(reader, index.scene.clone(), version).map(Box::new))?;
        reader.end()?;
        Ok(Self { recipe, bridge, ..index })
    }

    /// Gives each chunk that its tracks name another number.
    pub fn rename(&mut self, mut new: impl FnMut(Tag, ChunkId) -> Result<ChunkId>) -> Result<()> {
        for number in 0..self.tracks.len() {
            let kind = self.declared(number).kind;
            self.tracks[number].chunks_mut(kind).try_for_each(|(tag, id)| new(tag, *id).map(|new| *id = new))?;
        }
        Ok(())
    }

    /// Whether a property's sample in a frame is one that a part was given at its end.
    pub fn is_added(&self, property: usize, frame: usize) -> bool {
        let [first, last] = self.tracks[property].added;
        (first && frame == 0) || (last && frame + 1 == self.times.len())
    }

    /// Whether the frame numbers increase, from the one before the file to the one after it.
    pub fn is_in_order(&self) -> bool {
        let [before, after] = &self.beside;
        let all = || before.iter().chain(&self.times).chain(after);
        all().all(|time| time.is_finite()) && all().is_sorted_by(|a, b| a < b)
    }

    fn write_frames(&self, out: &mut Vec<u8>) {
        out.number(self.times.len());
        // Evenly spaced times differ by a few repeating bit patterns, which zlib removes.
        let mut previous = 0u64;
        for time in &self.times {
            out.extend(time.to_bits().wrapping_sub(previous).to_le_bytes());
            previous = time.to_bits();
        }
        for time in self.beside {
            out.number(time.is_some().into());
            time.into_iter().for_each(|time| out.float(time));
        }
        let mut chunks = Links::default();
        for (track, property) in self.tracks.iter().zip(&self.scene.properties) {
            if property.alias.is_none() {
                track.write(property.kind, &mut chunks, out);
            }
        }
        let pools = &self.tracks[self.scene.properties.len()..];
        out.number(pools.len());
        pools.iter().for_each(|pool| pool.write(POOL.kind, &mut chunks, out));
    }

    fn read_frames(reader: &mut Reader, scene: Scene, version: u32) -> Result<Self> {
        let mut bits = 0u64;
        let times = (0..reader.count("frames", limits::FRAMES)?).map(|_| {
            bits = bits.wrapping_add(reader.float()?.to_bits());
            Ok(f64::from_bits(bits))
        });
        let times = times.collect::<Result<Vec<_>>>()?;
        let (beside, mut chunks) = ([reader.maybe(Reader::float)?, reader.maybe(Reader::float)?], Links::default());
        let tracks = scene.properties.iter().map(|property| match property.alias {
            Some(_) => Ok(Track::default()),
            None => Track::read(reader, property, &mut chunks, times.len(), version),
        });
        let mut tracks: Vec<Track> = tracks.collect::<Result<_>>()?;
        // Each has at least one member, so the room for the properties covers them.
        let pools = if version == v1::VERSION { 0 } else { reader.count("pools", tracks.len())? };
        for _ in 0..pools {
            tracks.push(Track::read(reader, &POOL, &mut chunks, times.len(), version)?);
        }
        let index = Self { tracks, scene, times, beside, ..Self::default() };
        ensure!(index.is_in_order(), Corrupt, "the frame numbers do not increase");
        ensure!(index.is_well_linked(), Corrupt, "a property follows one that it cannot");
        Ok(index)
    }

    /// Whether copies and seams lead to vertex properties with the right channels, and those of positions to positions.
    fn is_well_linked(&self) -> bool {
        self.declared_tracks().all(|(track, property)| {
            let is_like = |other: &Property| {
                (other.kind, other.channels) == (Kind::Vertex, property.channels) && other.alias.is_none()
            };
            let suits = |other: usize| other < self.tracks.len() && is_like(self.declared(other));
            let may_copy = |run: &Copies| {
                suits(run.original) && (!property.is_positions() || self.declared(run.original).is_positions())
            };
            track.copies.iter().all(may_copy)
                && track.seams.iter().all(|&(other, _)| suits(other) && self.declared(other).is_positions())
        })
    }
}
