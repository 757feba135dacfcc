//! Any property's samples, with the other properties that they rest on.

use std::sync::Arc;

use super::address::{Address, latest_sample, sample_in};
use super::chunks::Chunks;
use super::latest::Latest;
use super::memory::Lean;
use super::shelf::Shelf;
use super::track::TrackDecoder;
use super::worker::Worker;
use crate::coding::normals::{Normals, Slots};
use crate::coding::{data, seams};
use crate::error::{Result, ensure};
use crate::format::container::Tag;
use crate::format::index::Index;
use crate::format::track::Pack;
use crate::scene::{Kind, Property, Value, Vertices};

/// For each property that some vertices follow, pairs of an own vertex and one of its.
pub type Seams = Arc<[Vec<[u32; 2]>]>;

/// What one property's next sample is likely to need.
pub struct Cache {
    /// By stored sample, so that frames share what repeats.
    value: Latest<usize, Value>,
    /// By sample and whether it is cross-faded, before the seams are closed.
    vertices: Latest<(usize, bool), Vertices>,
    pub segments: TrackDecoder,
    seams: Latest<(), Seams>,
    /// Both by a pack's number.
    data: Shelf<Vec<Value>>,
    normals: Latest<usize, Arc<Normals>>,
}

impl Cache {
    pub fn new(property: &Property, lean: Option<Lean>) -> Self {
        let (value, vertices, seams, data, normals) = Default::default();
        Self { value, vertices, segments: TrackDecoder::new(property.channels, lean), seams, data, normals }
    }
}

/// A decoder's parts, for the length of one call.
pub struct Values<'a> {
    pub index: &'a Index,
    pub chunks: &'a dyn Chunks,
    pub caches: &'a mut [Cache],
    /// For each object.
    pub positions: &'a [Option<usize>],
}

fn read_pack(chunks: &dyn Chunks, pack: Pack, kind: Kind, channels: usize) -> Result<Vec<Value>> {
    let all = data::read(&chunks.read(Tag::Data, pack.chunk)?, kind, channels)?;
    ensure!(all.len() == pack.samples, Corrupt, "{} samples where the index has {}", all.len(), pack.samples);
    Ok(all)
}

impl Values<'_> {
    /// A property's value in a frame, if it has a sample there.
    pub fn in_frame(&mut self, property: usize, frame: usize) -> Result<Option<Value>> {
        sample_in(self.index, property, frame).map(|sample| self.get(property, sample)).transpose()
    }

    pub fn get(&mut self, property: usize, sample: usize) -> Result<Value> {
        let mut cache = std::mem::take(&mut self.caches[property].value);
        let value = match self.index.tracks[property].stored.get(sample) {
            Some(&stored) => cache.get(stored, || self.stored(property, stored)),
            None => cache.get(sample, || self.sewn(property, sample).map(Value::Vertices)),
        };
        self.caches[property].value = cache;
        value
    }

    pub fn seams(&mut self, property: usize) -> Result<Seams> {
        let links = self.index.tracks[property].seams.iter();
        let read = || links.map(|&(_, chunk)| seams::read(&self.chunks.read(Tag::Seam, chunk)?)).collect();
        self.caches[property].seams.get((), read)
    }

    /// Has the worker read the second of two packs of an exact property.
    pub fn prepare_pack(&mut self, worker: &Worker, property: usize, numbers: [usize; 2]) {
        let Property { kind, channels, .. } = self.index.scene.properties[property];
        let pack = self.index.tracks[property].packs[numbers[1]];
        self.caches[property]
            .data
            .prepare(numbers, worker, || move |chunks: &dyn Chunks| read_pack(chunks, pack, kind, channels));
    }

    /// A vertex property's sample, as its own segments or its original's give it.
    fn vertices(&mut self, address: Address) -> Result<Vertices> {
        let track = &self.index.tracks[address.property];
        let Cache { vertices, segments, .. } = &mut self.caches[address.property];
        vertices.get((address.sample, address.fade.is_some()), || segments.sample(self.chunks, track, address))
    }

    /// The same with its seams closed.
    fn sewn(&mut self, property: usize, sample: usize) -> Result<Vertices> {
        let (track, pairs) = (&self.index.tracks[property], self.seams(property)?);
        let mut own = self.vertices(Address::of(self.index, property, sample)?)?;
        for (&(leader, _), pairs) in track.seams.iter().zip(pairs.iter()) {
            let latest = latest_sample(self.index, leader, track.frames[sample])?;
            let other = self.vertices(Address::of(self.index, leader, latest)?)?;
            seams::apply(pairs, Arc::make_mut(&mut own.values), &other.values)?;
        }
        Ok(own)
    }

    /// A stored sample of normals or of an exact property.
    fn stored(&mut self, property: usize, stored: usize) -> Result<Value> {
        let (declared, track) = (&self.index.scene.properties[property], &self.index.tracks[property]);
        let number = track.pack_of(stored);
        let pack @ Pack { first, samples, chunk } = track.packs[number];
        if track.tag(declared.kind) == Tag::Data {
            let read = || read_pack(self.chunks, pack, declared.kind, declared.channels);
            return Ok(self.caches[property].data.get(number, read)?[stored - first].clone());
        }
        // Normals rest on the frame in which they first came.
        let frame = track.frames[track.stored.partition_point(|&other| other < stored)];
        let outlasts = |other: &usize| self.index.is_added(property, frame) || !self.index.is_added(*other, frame);
        let [positions, indices] = [self.positions[declared.object], declared.indices].map(|it| it.filter(outlasts));
        let positions = positions.and_then(|it| Some((it, sample_in(self.index, it, frame)?)));
        let address = positions.map(|(property, sample)| Address::of(self.index, property, sample)).transpose()?;
        // Without the cross-fade, which at a joint their encoder could not know.
        let positions = address.map(|address| self.vertices(Address { fade: None, ..address })).transpose()?;
        let indices = indices.map(|indices| self.in_frame(indices, frame)).transpose()?.flatten();
        let indices = indices.as_ref().and_then(Value::integers);
        let slots =
            |elements| Slots::new(positions.as_ref().map(|it| &*it.topology), declared.scope, indices, elements);
        let read = || Normals::read(&self.chunks.read(Tag::Normals, chunk)?, stored - first, slots).map(Arc::new);
        let all = self.caches[property].normals.get(number, read)?;
        ensure!(all.samples.len() == samples, Corrupt, "{} samples where the index has {samples}", all.samples.len());
        let slots = slots(all.samples[stored - first].0);
        Ok(Value::Floats(all.sample(stored - first, positions.as_ref(), &slots)?.into()))
    }
}
