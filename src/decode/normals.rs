//! Making the samples of one property of normals from its packs.

use std::sync::Arc;

use rayon::prelude::*;

use super::chunks::Chunks;
use crate::coding::normals::{Arrangement, Coded, Keeping, Reader};
use crate::error::{Result, ensure};
use crate::format::container::Tag;
use crate::format::track::{Pack, Track};
use crate::scene::{Scope, Value, Vertices};

/// A stored sample, with what it rests on.
pub struct Basis {
    pub stored: usize,
    pub scope: Scope,
    pub positions: Option<Vertices>,
    pub indices: Option<Arc<[i32]>>,
}

pub struct NormalsDecoder {
    keeping: Keeping,
    /// The latest pack, with its number.
    pack: Option<(usize, Box<Reader>)>,
}

impl Basis {
    fn arranged(&self, elements: usize) -> Arrangement {
        let topology = self.positions.as_ref().map(|positions| Arc::clone(&positions.topology));
        Arrangement { topology, scope: self.scope, indices: self.indices.clone(), elements }
    }

    fn value(&self, coded: &Coded) -> Value {
        Value::Floats(coded.of_elements(self.positions.as_ref()))
    }
}

impl NormalsDecoder {
    pub fn new(keeping: Keeping) -> Self {
        Self { keeping, pack: None }
    }

    pub fn sample(&mut self, chunks: &dyn Chunks, track: &Track, basis: &Basis) -> Result<Value> {
        self.coded(chunks, track, basis).map(|coded| basis.value(&coded))
    }

    /// The same for several, side by side. From one that fails, the rest of its pack is missing.
    pub fn samples(&mut self, chunks: &(dyn Chunks + Sync), track: &Track, bases: &[Basis]) -> Vec<(usize, Value)> {
        let packs = Vec::from_iter(bases.chunk_by(|a, b| track.pack_of(a.stored) == track.pack_of(b.stored)));
        let mut decoders = Vec::from_iter(packs.iter().map(|_| Self::new(self.keeping)));
        if let Some(first) = decoders.first_mut() {
            first.pack = self.pack.take();
        }
        let decode = |(decoder, bases): (&mut Self, &[Basis])| {
            let coded = Vec::from_iter(bases.iter().map_while(|basis| decoder.coded(chunks, track, basis).ok()));
            bases.par_iter().zip(coded).map(|(basis, coded)| (basis.stored, basis.value(&coded))).collect::<Vec<_>>()
        };
        let values = decoders.par_iter_mut().zip(packs).flat_map_iter(decode).collect();
        if let Some(last) = decoders.pop() {
            *self = last;
        }
        values
    }

    fn coded(&mut self, chunks: &dyn Chunks, track: &Track, basis: &Basis) -> Result<Coded> {
        let number = track.pack_of(basis.stored);
        let Pack { first, samples, chunk } = track.packs[number];
        let arrange = |elements| basis.arranged(elements);
        // A reader that fails is not put back.
        let known = self.pack.take().filter(|(known, _)| *known == number);
        let mut reader = match known {
            Some((_, reader)) => reader,
            None => {
                Box::new(Reader::new(&chunks.read(Tag::Normals, chunk)?, basis.stored - first, arrange, self.keeping)?)
            }
        };
        ensure!(reader.samples() == samples, Corrupt, "{} samples where the index has {samples}", reader.samples());
        let coded = reader.sample(basis.stored - first, arrange)?;
        // The caller keeps the latest value, which is all that a pack of one sample has.
        self.pack = (samples > 1).then_some((number, reader));
        Ok(coded)
    }
}
