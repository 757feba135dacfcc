//! One open file for many threads, which decode different objects at once and share what each has decoded.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::ops::{Index, IndexMut};
use std::sync::{Arc, Mutex};

use super::chunks::lock;
use super::groups::Groups;
use super::values::{Cache, Values};
use super::{Decoder, repeats};
use crate::error::{Context, Result, ensure};
use crate::format::address::sample_in;
use crate::format::container::ChunkReader;
use crate::format::index::Index as FileIndex;
use crate::scene::{Frame, Repeats, Scene, Source, Value};

/// A handle on the file. It must not be read from a thread of rayon's, which could wait for a lock that it holds.
pub struct Shared<R> {
    file: Arc<File<R>>,
    is_blank: bool,
}

struct File<R> {
    index: FileIndex,
    chunks: Arc<Mutex<ChunkReader<R>>>,
    positions: Vec<Option<usize>>,
    groups: Groups,
    /// By group.
    caches: BTreeMap<usize, Mutex<Caches>>,
}

/// By property.
#[derive(Default)]
struct Caches(BTreeMap<usize, Cache>);

impl Index<usize> for Caches {
    type Output = Cache;

    fn index(&self, property: usize) -> &Cache {
        &self.0[&property]
    }
}

impl IndexMut<usize> for Caches {
    fn index_mut(&mut self, property: usize) -> &mut Cache {
        self.0.get_mut(&property).expect("a property rests only on those of its group")
    }
}

impl<R> Shared<R> {
    pub fn new(decoder: Decoder<R>) -> Self {
        let Decoder { index, chunks, caches: all, positions, .. } = decoder;
        let groups = Groups::new(&index, &positions);
        let mut caches = BTreeMap::<usize, Mutex<Caches>>::new();
        for (property, cache) in all.into_iter().enumerate() {
            lock(caches.entry(groups.of(property)).or_default()).0.insert(property, cache);
        }
        Self { file: Arc::new(File { index, chunks, positions, groups, caches }), is_blank: false }
    }

    /// Another handle.
    pub fn handle(&self) -> Self {
        Self { file: Arc::clone(&self.file), is_blank: false }
    }

    /// One whose lossy samples have their lengths and faces, but zeros for numbers. It decodes no segment.
    pub fn blank(&self) -> Self {
        Self { is_blank: true, ..self.handle() }
    }
}

impl<R: Read + Seek> Shared<R> {
    fn sample(&self, property: usize, frame: usize) -> Result<Option<Value>> {
        let File { index, chunks, positions, groups, caches } = &*self.file;
        let Some(sample) = sample_in(index, property, frame) else { return Ok(None) };
        let mut caches = lock(&caches[&groups.of(property)]);
        let mut values = Values { index, chunks: &**chunks, caches: &mut *caches, positions };
        if self.is_blank { values.blank(property, sample) } else { values.get(property, sample) }.map(Some)
    }
}

impl<R: Read + Seek> Source for Shared<R> {
    fn scene(&self) -> &Scene {
        &self.file.index.scene
    }

    fn times(&self) -> &[f64] {
        &self.file.index.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.scene().properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let times = self.times();
        ensure!(index < times.len(), BadArgument, "there is no frame at index {index} of {}", times.len());
        let sample = |&property: &usize| match self.sample(property, index) {
            Ok(found) => Ok(found),
            error => error.at(self.scene().describe(property)).at(format_args!("frame {}", times[index])),
        };
        properties.iter().map(sample).collect()
    }

    fn keys(&self, property: usize) -> &[usize] {
        &self.file.index.tracks[property].frames
    }

    fn repeats(&self, property: usize) -> Repeats {
        repeats::of(&self.file.index, property)
    }
}
