//! Any property's samples, with the other properties that they rest on.

use std::ops::{IndexMut, Range};
use std::sync::Arc;

use super::chunks::Chunks;
use super::latest::Latest;
use super::memory::Lean;
use super::normals::{Basis, NormalsDecoder};
use super::shelf::Shelf;
use super::track::{TrackDecoder, values_of};
use super::worker::Worker;
use crate::coding::data;
use crate::coding::data::Surface;
use crate::coding::differences::Derivation;
use crate::coding::normals::Keeping;
use crate::coding::seams::Seam;
use crate::error::{Result, ensure};
use crate::format::address::{Address, sample_in, seam_samples};
use crate::format::bytes::Reader;
use crate::format::container::Tag;
use crate::format::index::Index;
use crate::format::track::{Pack, Slice};
use crate::scene::{Kind, Property, Timing, Topology, Value, Vertices};

/// One for each property that some vertices follow.
pub type Seams = Arc<[Seam]>;

/// What one property's next sample is likely to need.
pub struct Cache {
    /// By stored sample, so that frames share what repeats.
    value: Latest<usize, Value>,
    /// By take and whether it is cross-faded, before the seams are closed.
    vertices: Latest<(usize, bool), Vertices>,
    /// By track and take, the positions that it is derived from.
    around: Latest<(usize, usize), Vertices, 3>,
    pub segments: TrackDecoder,
    seams: Latest<(), Seams>,
    /// By a pack's number.
    data: Shelf<Vec<Value>>,
    normals: NormalsDecoder,
}

impl Cache {
    /// One for each property of a file.
    pub fn all(index: &Index, lean: Option<Lean>) -> Vec<Self> {
        let moving = index.tracks.iter().filter(|track| !track.segments.is_empty() && track.frames.len() > 1).count();
        index.declared_tracks().map(|(_, property)| Self::new(property, moving, lean)).collect()
    }

    fn new(property: &Property, moving: usize, lean: Option<Lean>) -> Self {
        Self {
            value: Latest::default(),
            vertices: Latest::default(),
            around: Latest::default(),
            segments: TrackDecoder::new(property.channels, moving, lean),
            seams: Latest::default(),
            data: Shelf::default(),
            normals: NormalsDecoder::new(if lean.is_some() { Keeping::Recent } else { Keeping::All }),
        }
    }

    /// Whether it has the property's first sample, which is a constant's only one.
    pub fn has_value(&self) -> bool {
        self.value.has(&0)
    }
}

/// A decoder's parts, for the length of one call.
pub struct Values<'a> {
    pub index: &'a Index,
    pub chunks: &'a dyn Chunks,
    /// By property.
    pub caches: &'a mut dyn IndexMut<usize, Output = Cache>,
    /// For each object.
    pub positions: &'a [Option<usize>],
}

fn read_pack(chunks: &dyn Chunks, pack: Pack, kind: Kind, channels: usize) -> Result<Vec<Value>> {
    checked(data::read(&chunks.read(Tag::Data, pack.chunk)?, kind, channels)?, pack)
}

fn checked(all: Vec<Value>, pack: Pack) -> Result<Vec<Value>> {
    ensure!(all.len() == pack.samples, Corrupt, "{} samples where the index has {}", all.len(), pack.samples);
    Ok(all)
}

/// Whether a property's chunk may rest on its object's faces.
pub fn may_lie_on_surface(property: &Property) -> bool {
    property.timing == Timing::Constant && matches!(property.kind, Kind::Float | Kind::Integer)
}

impl<'a> Values<'a> {
    /// A property's value in a frame, if it has a sample there.
    pub fn in_frame(&mut self, property: usize, frame: usize) -> Result<Option<Value>> {
        sample_in(self.index, property, frame).map(|sample| self.get(property, sample)).transpose()
    }

    /// The values of some properties in some frames, by property. From one that fails, they may be missing.
    ///
    /// `shared` are the same chunks, for the normals of all frames to be made side by side.
    pub fn in_frames(
        &mut self,
        shared: &(dyn Chunks + Sync),
        properties: &[usize],
        frames: Range<usize>,
    ) -> Vec<Vec<Option<Value>>> {
        let index = self.index;
        let mut found = vec![vec![None; frames.len()]; properties.len()];
        let mut bases = Vec::from_iter(properties.iter().map(|_| Vec::new()));
        'frames: for (step, frame) in frames.clone().enumerate() {
            for (place, &property) in properties.iter().enumerate() {
                let Some(sample) = sample_in(index, property, frame) else { continue };
                let outcome = match self.new_normals(property, sample, bases[place].last()) {
                    Some(stored) => self.basis(property, stored).map(|basis| bases[place].push(basis)),
                    None if !bases[place].is_empty() => Ok(()),
                    None => self.get(property, sample).map(|value| found[place][step] = Some(value)),
                };
                if outcome.is_err() {
                    break 'frames;
                }
            }
        }

        for ((&property, bases), found) in properties.iter().zip(bases).zip(&mut found).filter(|it| !it.0.1.is_empty())
        {
            let track = &index.tracks[property];
            let cache = &mut self.caches[property];
            let made = cache.normals.samples(shared, track, &bases);
            for (frame, value) in frames.clone().zip(found).filter(|(_, value)| value.is_none()) {
                let stored = sample_in(index, property, frame).and_then(|sample| track.stored_of(sample));
                *value = made.iter().find(|(own, _)| Some(*own) == stored).map(|(_, value)| value.clone());
            }
            if let Some((stored, value)) = made.into_iter().next_back() {
                cache.value.offer(stored, |_| value);
            }
        }
        found
    }

    /// The number of a stored sample of changing normals, unless it is in the cache or is the `latest` one.
    fn new_normals(&self, property: usize, sample: usize, latest: Option<&Basis>) -> Option<usize> {
        let declared = &self.index.scene.properties[property];
        let track = &self.index.tracks[property];
        if track.tag(declared.kind) != Tag::Normals || declared.timing == Timing::Constant {
            return None;
        }
        let stored = track.stored_of(sample)?;
        let is_known = latest.map_or_else(|| self.caches[property].value.has(&stored), |it| it.stored == stored);
        (!is_known).then_some(stored)
    }

    pub fn get(&mut self, property: usize, sample: usize) -> Result<Value> {
        let mut cache = std::mem::take(&mut self.caches[property].value);
        let value = match self.index.tracks[property].stored_of(sample) {
            Some(stored) => cache.get(stored, || self.stored(property, stored)),
            None => cache.get(sample, || self.sewn(property, sample).map(Value::Vertices)),
        };
        self.caches[property].value = cache;
        value
    }

    /// As [`get`](Self::get), but a lossy sample has zeros for numbers, so that none of them need be decoded.
    #[cfg(all(feature = "encode", feature = "gpu", feature = "io"))]
    pub fn blank(&mut self, property: usize, sample: usize) -> Result<Value> {
        let Property { kind, channels, .. } = self.index.scene.properties[property];
        let track = &self.index.tracks[property];
        let zeros = |elements: usize| std::iter::repeat_n(0.0, channels * elements).collect();
        match track.stored_of(sample) {
            None => {
                let topology = self.topology(property, Address::of(self.index, property, sample)?)?;
                Ok(Value::Vertices(Vertices { values: zeros(topology.vertices()), topology }))
            }
            Some(stored) if track.tag(kind) == Tag::Normals => {
                let pack = track.packs[track.pack_of(stored)];
                let payload = self.chunks.read(Tag::Normals, pack.chunk)?;
                Ok(Value::Floats(zeros(crate::coding::normals::read_elements(&payload, stored - pack.first)?)))
            }
            Some(_) => self.get(property, sample),
        }
    }

    pub fn seams(&mut self, property: usize) -> Result<Seams> {
        let links = self.index.tracks[property].seams.iter();
        let read = || links.map(|&(_, chunk)| Seam::read(&self.chunks.read(Tag::Seam, chunk)?)).collect();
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

    /// The topology of a property's sample. A slice's stays with that property, since a pool has many.
    pub fn topology(&self, property: usize, address: Address) -> Result<Arc<Topology>> {
        let keeper = if address.slice.is_some() { property } else { address.property };
        self.caches[keeper].segments.loader.topology(self.chunks, address.faces())
    }

    /// The vertices of its pool that a property's sample has, if it is a slice.
    pub fn slice(&self, property: usize, address: Address) -> Result<Option<Range<usize>>> {
        let Some(Slice { first_vertex, .. }) = address.slice else { return Ok(None) };
        Ok(Some(first_vertex..first_vertex.saturating_add(self.topology(property, address)?.vertices())))
    }

    /// A property's sample before its seams, in place of `out`. It allocates only for a new segment.
    pub fn write(&mut self, property: usize, address: Address, out: &mut Vec<f32>) -> Result<()> {
        let vertices = self.slice(property, address)?;
        let track = &self.index.tracks[address.property];
        self.caches[address.property].segments.write(self.chunks, track, address, vertices, out)
    }

    /// A vertex property's sample, as its own segments, its original's or its pool's give it.
    fn vertices(&mut self, property: usize, address: Address) -> Result<Vertices> {
        let track = &self.index.tracks[address.property];
        let Cache { vertices, segments, .. } = &mut self.caches[address.property];
        let whole =
            vertices.get((address.take, address.fade.is_some()), || segments.sample(self.chunks, track, address))?;
        let Some(vertices) = self.slice(property, address)? else { return Ok(whole) };
        let values = values_of(vertices, self.index.declared(property).channels, whole.values.len())?;
        Ok(Vertices { topology: self.topology(property, address)?, values: whole.values[values].into() })
    }

    /// A sample that follows from the positions around it, if it is such a one.
    pub fn derived(&mut self, property: usize, sample: usize) -> Result<Option<Vertices>> {
        let track = &self.index.tracks[property];
        let Some(chunk) = track.derivation(sample) else { return Ok(None) };
        let payload = self.chunks.read(Tag::Differences, chunk)?;
        let mut reader = Reader(&payload);
        let derivation = Derivation::read(&mut reader)?;

        let address = Address::of(self.index, property, sample)?;
        let mut cache = std::mem::take(&mut self.caches[property].around);
        let mut positions = |offset: i32| {
            let tap = address.later(self.index, offset)?;
            cache.get((tap.property, tap.take), || self.vertices(tap.property, tap))
        };
        // In this order the cache keeps the two that the next sample needs.
        let [before, own, after] = [derivation.offsets[0], 0, derivation.offsets[1]].map(&mut positions);
        self.caches[property].around = cache;
        let around = [own?, before?, after?];

        let decoded = derivation.decode(around.each_ref().map(|it| it.values.as_chunks().0), reader.0)?;
        let ranges = track.range.iter().cycle();
        let values = decoded.as_flattened().iter().zip(ranges).map(|(value, &(low, high))| value.clamp(low, high));
        let [own, ..] = around;
        Ok(Some(Vertices { topology: own.topology, values: values.collect() }))
    }

    /// A vertex property's sample with its seams closed.
    fn sewn(&mut self, property: usize, sample: usize) -> Result<Vertices> {
        if let Some(derived) = self.derived(property, sample)? {
            return Ok(derived);
        }
        let (track, seams) = (&self.index.tracks[property], self.seams(property)?);
        let mut own = self.vertices(property, Address::of(self.index, property, sample)?)?;
        for (&(leader, _), seam) in track.seams.iter().zip(seams.iter()) {
            let [theirs, paired] = seam_samples(self.index, property, leader, sample)?;
            if seam.samples.contains(&paired) {
                let other = self.vertices(leader, Address::of(self.index, leader, theirs)?)?;
                seam.apply(paired, Arc::make_mut(&mut own.values), &other.values)?;
            }
        }
        Ok(own)
    }

    /// A stored sample of normals or of an exact property.
    fn stored(&mut self, property: usize, stored: usize) -> Result<Value> {
        let (declared, track) = (&self.index.scene.properties[property], &self.index.tracks[property]);
        if track.tag(declared.kind) == Tag::Normals {
            let basis = self.basis(property, stored)?;
            return self.caches[property].normals.sample(self.chunks, track, &basis);
        }
        let number = track.pack_of(stored);
        let pack = track.packs[number];
        let mut shelf = std::mem::take(&mut self.caches[property].data);
        let read = || {
            let payload = self.chunks.read(Tag::Data, pack.chunk)?;
            checked(data::read_on(&payload, declared.kind, declared.channels, || self.surface(property))?, pack)
        };
        let all = shelf.get(number, read);
        self.caches[property].data = shelf;
        Ok(all?[stored - pack.first].clone())
    }

    /// What a constant may be predicted over.
    fn surface(&mut self, property: usize) -> Result<Option<Surface>> {
        let declared = &self.index.scene.properties[property];
        let Some((positions, address)) = self.positions_under(property, 0)?.filter(|_| may_lie_on_surface(declared))
        else {
            return Ok(None);
        };
        let indices = if declared.kind == Kind::Float { self.indices_under(property, 0)? } else { None };
        Ok(Some(Surface { topology: self.topology(positions, address)?, scope: declared.scope, indices }))
    }

    /// Whether a property's sample in a frame may rest on another's, which a join must then not have dropped.
    fn outlasts(&self, other: usize, property: usize, frame: usize) -> bool {
        self.index.is_added(property, frame) || !self.index.is_added(other, frame)
    }

    /// The positions that a property's sample in a frame rests on, with their address.
    fn positions_under(&self, property: usize, frame: usize) -> Result<Option<(usize, Address<'a>)>> {
        let positions = self.positions[self.index.scene.properties[property].object];
        let positions = positions.filter(|&it| self.outlasts(it, property, frame));
        let sample = positions.and_then(|it| Some((it, sample_in(self.index, it, frame)?)));
        sample.map(|(positions, sample)| Ok((positions, Address::of(self.index, positions, sample)?))).transpose()
    }

    /// The same for its indices.
    fn indices_under(&mut self, property: usize, frame: usize) -> Result<Option<Arc<[i32]>>> {
        let properties = &self.index.scene.properties;
        let serves = |&it: &usize| properties[it].kind == Kind::Integer && self.outlasts(it, property, frame);
        let indices = properties[property].indices.filter(serves).map(|it| self.in_frame(it, frame)).transpose()?;
        Ok(if let Some(Some(Value::Integers(indices))) = indices { Some(indices) } else { None })
    }

    /// What a stored sample of normals rests on.
    fn basis(&mut self, property: usize, stored: usize) -> Result<Basis> {
        let declared = &self.index.scene.properties[property];
        let track = &self.index.tracks[property];
        // Normals rest on the frame in which they first came.
        let frame = track.frames[track.stored.partition_point(|&other| other < stored)];
        // Without the cross-fade, which at a joint their encoder could not know.
        let positions = self.positions_under(property, frame)?;
        let positions =
            positions.map(|(it, address)| self.vertices(it, Address { fade: None, ..address })).transpose()?;
        let indices = self.indices_under(property, frame)?;
        Ok(Basis { stored, scope: declared.scope, positions, indices })
    }
}
