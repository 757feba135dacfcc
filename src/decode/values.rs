//! Any property's value in any frame, with the other properties that it rests on.

use std::io::{Read, Seek};
use std::sync::Arc;

use super::latest::Latest;
use super::track::TrackDecoder;
use crate::coding::normals::{Normals, Slots};
use crate::coding::{data, seams};
use crate::error::{ErrorKind, Result, ensure};
use crate::format::container::{ChunkReader, Tag};
use crate::format::index::{Index, Pack};
use crate::scene::{Timing, Value, Vertices};

pub struct Values<R> {
    pub chunks: ChunkReader<R>,
    caches: Vec<Cache>,
    /// For each object.
    positions: Vec<Option<usize>>,
}

/// What one property's next sample is likely to need.
#[derive(Default)]
struct Cache {
    /// By stored sample, so that frames share what repeats.
    value: Latest<usize, Value>,
    /// By sample, before the seams are closed.
    vertices: Latest<usize, Vertices>,
    segments: TrackDecoder,
    seams: Latest<(), Vec<Vec<[u32; 2]>>>,
    /// Both by a pack's first sample.
    data: Latest<usize, Vec<Value>>,
    normals: Latest<usize, Normals>,
}

/// The number of a property's sample in a frame.
fn sample_in(index: &Index, property: usize, frame: usize) -> Option<usize> {
    let is_constant = index.scene.properties[property].timing == Timing::Constant;
    index.tracks[property].frames.binary_search(if is_constant { &0 } else { &frame }).ok()
}

impl<R: Read + Seek> Values<R> {
    pub fn new(chunks: ChunkReader<R>, index: &Index) -> Self {
        let caches = index.tracks.iter().map(|_| Cache::default()).collect();
        Self { chunks, caches, positions: index.scene.positions() }
    }

    pub fn get(&mut self, index: &Index, property: usize, frame: usize) -> Result<Option<Value>> {
        let Some(sample) = sample_in(index, property, frame) else { return Ok(None) };
        let (track, mut cache) = (&index.tracks[property], std::mem::take(&mut self.caches[property].value));
        let value = match track.stored.get(sample) {
            Some(&stored) => cache.get(stored, || self.stored(index, property, stored)),
            None => cache.get(sample, || self.sewn(index, property, track.frames[sample]).map(Value::Vertices)),
        };
        self.caches[property].value = cache;
        value.map(|value| Some(Value::clone(&value)))
    }

    /// A vertex property's sample, as its own segments or its original's give it.
    fn vertices(&mut self, index: &Index, property: usize, frame: usize) -> Result<Option<Vertices>> {
        let (Some(sample), track) = (sample_in(index, property, frame), &index.tracks[property]) else {
            return Ok(None);
        };
        if let Some((original, _)) = track.copies.filter(|&(_, copied)| sample < copied) {
            return self.vertices(index, original, frame);
        }
        let (Cache { vertices, segments, .. }, channels) =
            (&mut self.caches[property], index.scene.properties[property].channels);
        let found =
            vertices.get(sample, || segments.sample(&mut self.chunks, track, channels, sample - track.copied()));
        found.map(|found| Some(Vertices::clone(&found)))
    }

    /// The same with its seams closed.
    fn sewn(&mut self, index: &Index, property: usize, frame: usize) -> Result<Vertices> {
        let links = &index.tracks[property].seams;
        let read = || links.iter().map(|&(_, chunk)| seams::read(&self.chunks.read(Tag::Seam, chunk)?)).collect();
        let pairs = self.caches[property].seams.get((), read)?;
        let mut latest = |property: usize| {
            let frames = &index.tracks[property].frames;
            let last = frames[..frames.partition_point(|&other| other <= frame)].last();
            let found = last.map(|&last| self.vertices(index, property, last)).transpose()?.flatten();
            found.ok_or_else(|| ErrorKind::Corrupt.because("a property follows one that has no sample yet"))
        };
        let mut own = latest(property)?;
        for (&(leader, _), pairs) in links.iter().zip(pairs.iter()) {
            seams::apply(pairs, Arc::make_mut(&mut own.values), &latest(leader)?.values)?;
        }
        Ok(own)
    }

    /// A stored sample of normals or of an exact property.
    fn stored(&mut self, index: &Index, property: usize, stored: usize) -> Result<Value> {
        let (declared, track) = (&index.scene.properties[property], &index.tracks[property]);
        let Pack { first, samples, chunk } = track.packs[track.packs.partition_point(|pack| pack.end() <= stored)];
        if track.tag(declared.kind) == Tag::Data {
            let read = || data::read(&self.chunks.read(Tag::Data, chunk)?, declared.kind, declared.channels);
            let all = self.caches[property].data.get(first, read)?;
            ensure!(all.len() == samples, Corrupt, "{} samples where the index has {samples}", all.len());
            return Ok(all[stored - first].clone());
        }
        // Normals rest on the frame in which they first came.
        let frame = track.frames[track.stored.partition_point(|&other| other < stored)];
        let positions =
            self.positions[declared.object].map(|it| self.vertices(index, it, frame)).transpose()?.flatten();
        let indices = declared.indices.map(|indices| self.get(index, indices, frame)).transpose()?.flatten();
        let indices = if let Some(Value::Integers(indices)) = &indices { Some(&indices[..]) } else { None };
        let slots =
            |elements| Slots::new(positions.as_ref().map(|it| &*it.topology), declared.scope, indices, elements);
        let read = || Normals::read(&self.chunks.read(Tag::Normals, chunk)?, stored - first, slots);
        let all = self.caches[property].normals.get(first, read)?;
        ensure!(all.samples.len() == samples, Corrupt, "{} samples where the index has {samples}", all.samples.len());
        let slots = slots(all.samples[stored - first].0);
        Ok(Value::Floats(all.sample(stored - first, positions.as_ref(), &slots)?.into()))
    }
}
