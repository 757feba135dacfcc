//! Decoding frames before they are asked for, on all threads: groups of properties side by side for a *batch* of
//! frames, and within a property its next `segments`.
//!
//! All of it happens within the call that needs the first of those frames. What fails there is left out, and is decoded
//! again when its turn comes, so every frame and every error is the same as without it.

mod segments;

use std::io::{Read, Seek};
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use rayon::prelude::*;
pub use segments::SegmentsAhead;

use super::Decoder;
use super::chunks::Chunks;
use super::groups::Groups;
use super::values::{Cache, Values};
use crate::error::Result;
use crate::format::index::Index as FileIndex;
use crate::scene::{Timing, Value};

/// The most bytes for a batch of frames, and for the segments that are read ahead, as a decoder's limit counts them.
const BATCH_MEMORY: u64 = 256 << 20;
const SEGMENTS_MEMORY: u64 = 2 << 30;
/// A batch of small frames has about so many bytes, and at most so many frames.
const USUAL_BATCH: u64 = 16 << 20;
const MOST_FRAMES: u64 = 64;

type SharedChunks = Arc<dyn Chunks + Send + Sync>;

pub struct Ahead {
    chunks: SharedChunks,
    groups: Groups,
    /// The frames that will be asked for, and the one that was last.
    frames: Range<usize>,
    latest: Option<usize>,
    batch_frames: usize,
    batch: Range<usize>,
    /// For each property, its values in the batch's last frames, from the one in which it was first asked for.
    values: Vec<Vec<Option<Value>>>,
    /// The properties that have any.
    decoded: Vec<usize>,
}

impl<R: Read + Seek + Send + 'static> Decoder<R> {
    /// Says that the frames at these indices will be read in order, as a [`Source`](crate::scene::Source).
    ///
    /// Objects, segments and normals are then decoded side by side on rayon's pool, some frames at a time, within the
    /// decoder's [limit](Self::within). The frames are the same.
    pub fn read_ahead(&mut self, frames: Range<usize>) -> Result<()> {
        let threads = rayon::current_num_threads();
        if threads == 1 {
            return Ok(());
        }
        let Some(spare) = self.spare()? else { return Ok(()) };
        let frames = frames.start..frames.end.min(self.index.times.len());
        let chunks: SharedChunks = self.chunks.clone();

        let segmented = Vec::from_iter((0..self.caches.len()).filter(|&it| self.index.tracks[it].segments.len() > 1));
        let for_each = (spare.bytes / 2).min(SEGMENTS_MEMORY) / segmented.len().max(1) as u64;
        for property in segmented {
            let each = spare.segment_bytes[property].max(1);
            let ahead = SegmentsAhead::new(&chunks, &self.index.tracks[property], frames.clone(), each, for_each);
            self.caches[property].segments.ahead = ahead.map(Box::new);
        }

        let frame_bytes = spare.frame_bytes.max(1);
        let wanted = (USUAL_BATCH / frame_bytes).max(threads as u64).min(MOST_FRAMES);
        let batch_frames = wanted.min((spare.bytes / 2).min(BATCH_MEMORY) / frame_bytes).max(1) as usize;
        self.ahead = Some(Box::new(Ahead {
            groups: Groups::new(&self.index, &self.positions),
            chunks,
            frames,
            latest: None,
            batch_frames,
            batch: 0..0,
            values: vec![Vec::new(); self.caches.len()],
            decoded: Vec::new(),
        }));
        Ok(())
    }
}

/// The cache of one property of a group.
struct Member<'a> {
    group: usize,
    property: usize,
    cache: &'a mut Cache,
}

/// Those of one group, ascending, indexed by property.
struct Members<'a, 'b>(&'a mut [Member<'b>]);

impl Index<usize> for Members<'_, '_> {
    type Output = Cache;

    fn index(&self, property: usize) -> &Cache {
        self.0[self.place(property)].cache
    }
}

impl IndexMut<usize> for Members<'_, '_> {
    fn index_mut(&mut self, property: usize) -> &mut Cache {
        self.0[self.place(property)].cache
    }
}

impl Members<'_, '_> {
    fn place(&self, property: usize) -> usize {
        self.0.binary_search_by_key(&property, |member| member.property).expect("a group has all that it rests on")
    }
}

impl Ahead {
    /// A property's value in a frame, if it has been decoded ahead.
    pub fn get(&self, property: usize, frame: usize) -> Option<&Value> {
        let values = self.values.get(property).filter(|_| self.batch.contains(&frame))?;
        values[(frame + values.len()).checked_sub(self.batch.end)?].as_ref()
    }

    /// Decodes some properties, in ascending order, from a frame to the end of its batch. Out of turn it does nothing.
    pub fn prepare(
        &mut self,
        index: &FileIndex,
        positions: &[Option<usize>],
        caches: &mut [Cache],
        frame: usize,
        properties: &[usize],
    ) {
        let follows = self.latest.replace(frame).is_some_and(|latest| latest + 1 == frame);
        if !self.batch.contains(&frame) {
            if !self.frames.contains(&frame) || !(follows || frame == self.frames.start) {
                return;
            }
            self.batch = frame..self.frames.end.min(frame + self.batch_frames);
            self.decoded.drain(..).for_each(|property| self.values[property].clear());
        }

        let is_constant = |property: usize| index.scene.properties[property].timing == Timing::Constant;
        let is_missing = |&property: &usize| {
            self.values[property].is_empty() && !(is_constant(property) && caches[property].has_value())
        };
        let mut missing = Vec::from_iter(properties.iter().copied().filter(is_missing));
        missing.sort_unstable();
        let frames = frame..self.batch.end;
        let decode = |members: &mut [Member]| {
            let wanted = members.iter().map(|member| member.property).filter(|it| missing.binary_search(it).is_ok());
            let wanted = Vec::from_iter(wanted);
            let mut values = Values { index, chunks: &*self.chunks, caches: &mut Members(members), positions };
            let found = values.in_frames(&*self.chunks, &wanted, frames.clone());
            wanted.into_iter().zip(found)
        };
        let mut members = self.members(&missing, caches);
        let found: Vec<_> = members.par_chunk_by_mut(|a, b| a.group == b.group).flat_map_iter(decode).collect();
        for (property, values) in found {
            self.values[property] = values;
            self.decoded.push(property);
        }
    }

    /// The caches of the groups that some properties are in, by group and then by property.
    fn members<'a>(&self, properties: &[usize], mut caches: &'a mut [Cache]) -> Vec<Member<'a>> {
        let mut members = Vec::new();
        let mut passed = 0;
        for property in self.groups.around(properties) {
            let cache = caches.split_off_mut(..=property - passed).and_then(<[Cache]>::last_mut);
            members.extend(cache.map(|cache| Member { group: self.groups.of(property), property, cache }));
            passed = property + 1;
        }
        members.sort_by_key(|member| member.group);
        members
    }
}
