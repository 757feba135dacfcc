//! How much memory a file needs, from its counts alone. A few bytes can describe a very large mesh.
//!
//! A decoder usually keeps two segments of each vertex property, and decodes all submeshes of one at once. Where that
//! would pass its limit it is [`Lean`].

use std::collections::HashMap;
use std::io::{Read, Seek};

use super::Decoder;
use super::chunks::Chunks;
use crate::coding::normals::Normals;
use crate::coding::submeshes::Submeshes;
use crate::coding::{data, faces, seams};
use crate::error::{ErrorKind, Result, ensure};
use crate::format::bytes::Reader;
use crate::format::container::{ChunkId, Tag};
use crate::format::index::{Index, Room};
use crate::format::track::Track;
use crate::scene::{PLACES, Place, Property};

/// Bytes for each vertex: its faces, pose and layout, and the frames in hand.
const PER_VERTEX: u64 = 750;
/// For each value of a segment, with one segment in memory while the next is decoded.
const PER_VALUE: u64 = 17;
/// For each value of a submesh while it is decoded, beside the [`held_bytes`] that stay.
const PER_LOADED_VALUE: u64 = 10;
/// For each submesh after the first, and for each of its frames.
const PER_SUBMESH: u64 = 2048;
const PER_SUBMESH_FRAME: u64 = 128;
/// A vertex's share covers this many faces and corners, as a triangle mesh has.
const FACES_AND_CORNERS: u64 = 8;
/// For each vertex that is another property's, or is paired with one.
const PER_COPY: u64 = 100;
/// For each slot of normals, and for each of its samples.
const PER_SLOT: u64 = 150;
const PER_OFFSET: u64 = 32;
/// For each byte of a pack of exact samples.
const PER_BYTE: u64 = 8;
/// For each byte of the index, each object or property, and each place.
const PER_INDEX_BYTE: u64 = 24;
const PER_ITEM: u64 = 2048;
const PER_PLACE: u64 = 256;

/// What an index may hold, if it is to fit in this memory.
pub fn room(memory: u64) -> Room {
    let within = |limit: usize, each: u64| (memory / each).min(limit as u64) as usize;
    Room { bytes: within(Room::MOST.bytes, PER_INDEX_BYTE), items: within(Room::MOST.items, PER_ITEM) }
}

/// The most that a lean decoder holds for so many values: 4.5 bytes each.
pub fn held_bytes(values: u64) -> u64 {
    values * 9 / 2
}

/// What it takes beside that while it decodes a submesh of so many values.
pub fn loading_bytes(values: u64) -> u64 {
    PER_LOADED_VALUE * values
}

/// What a decoder holds for a mesh, whatever the length of its segments.
pub fn mesh_bytes(vertices: u64, faces_and_corners: u64) -> u64 {
    PER_VERTEX * vertices.max(faces_and_corners / FACES_AND_CORNERS)
}

/// What it holds for a pack of normals.
pub fn normals_bytes(slots: u64, samples: u64) -> u64 {
    slots * (PER_SLOT + PER_OFFSET * samples)
}

/// What it holds for a pack of exact samples with so many bytes.
pub fn exact_bytes(bytes: u64) -> u64 {
    PER_BYTE * bytes
}

/// The lean mode. It keeps one segment of each property, decodes a few submeshes at a time, and renders at once those
/// whose coefficients would take more than [`held_bytes`].
#[derive(Clone, Copy)]
pub struct Lean {
    /// The bytes for the submeshes that are being decoded.
    workspace: u64,
}

impl Lean {
    /// For submeshes of at most so many values.
    pub fn submeshes_at_once(self, values: usize) -> usize {
        let count = self.workspace / loading_bytes(values as u64).max(1);
        usize::try_from(count).unwrap_or(usize::MAX).max(1)
    }
}

/// The counts of a segment that decide its memory.
#[derive(Clone, Copy)]
pub struct SegmentSize {
    pub vertices: u64,
    pub faces_and_corners: u64,
    pub submeshes: u64,
    /// In vertices.
    pub largest_submesh: u64,
    pub frames: u64,
    pub channels: u64,
}

/// The bytes that decoding takes.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// In the usual mode.
    roomy: u64,
    /// In the lean mode: what stays, and what one submesh takes beside that while it is decoded.
    held: u64,
    loading: u64,
}

impl Needs {
    pub fn of_segment(size: SegmentSize) -> Self {
        let dimensions = size.frames * size.channels;
        let mesh = mesh_bytes(size.vertices, size.faces_and_corners);
        let submeshes = size.submeshes.saturating_sub(1) * (PER_SUBMESH + PER_SUBMESH_FRAME * size.frames);
        Self {
            roomy: mesh + submeshes + PER_VALUE * size.vertices * dimensions,
            held: mesh + submeshes + held_bytes(size.vertices * dimensions),
            loading: loading_bytes(size.largest_submesh * dimensions),
        }
    }

    /// The same in both modes.
    fn fixed(bytes: u64) -> Self {
        Self { roomy: bytes, held: bytes, loading: 0 }
    }

    /// For two segments of one property.
    fn or(self, other: Self) -> Self {
        Self {
            roomy: self.roomy.max(other.roomy),
            held: self.held.max(other.held),
            loading: self.loading.max(other.loading),
        }
    }

    /// For two properties. A lean decoder loads only one at a time.
    pub fn and(self, other: Self) -> Self {
        Self {
            roomy: self.roomy.saturating_add(other.roomy),
            held: self.held.saturating_add(other.held),
            loading: self.loading.max(other.loading),
        }
    }

    /// The lowest limit that a decoder accepts.
    pub fn least(self) -> u64 {
        self.held.saturating_add(self.loading)
    }

    /// The lean mode, if only that stays within a limit.
    pub(super) fn fit(self, memory: u64) -> Result<Option<Lean>> {
        if self.roomy <= memory {
            return Ok(None);
        }
        let least = self.least();
        ensure!(
            least <= memory,
            OverLimit,
            "decoding may need {} MiB of memory, and has {}",
            least.div_ceil(1 << 20),
            memory >> 20
        );
        // Half of what is spare goes to decoding more submeshes at once. The caller has uses for the rest.
        Ok(Some(Lean { workspace: self.loading + (memory - least) / 2 }))
    }
}

impl<R: Read + Seek> Decoder<R> {
    /// Reads the heads of the chunks that give counts. It gives up on places that alone would pass `enough`.
    pub(super) fn needs(&self, index_bytes: usize, enough: u64) -> Result<Needs> {
        let Index { scene, tracks, .. } = &self.index;
        let items = (scene.objects.len() + scene.properties.len()) as u64;
        let mut index = PER_INDEX_BYTE * index_bytes as u64 + PER_ITEM * items;

        let (places, mut copies) = scene.counted_places((enough / PER_PLACE).try_into().unwrap_or(usize::MAX))?;
        // Instances beyond the limit are never listed, and their file still gives its arrays.
        if copies.iter().copied().fold(0, usize::saturating_add) >= PLACES {
            copies.fill(1);
        }
        let mut paths = Vec::<u64>::new();
        for &Place { named, parent, .. } in &places {
            paths.push(parent.map_or(0, |parent| paths[parent]) + scene.objects[named].name.len() as u64);
        }
        index += paths.iter().zip(copies).map(|(path, copies)| copies as u64 * (PER_PLACE + path)).sum::<u64>();

        let mut heads = Heads { chunks: &*self.chunks, known: HashMap::new() };
        let meshes = tracks.iter().map(|track| heads.largest_mesh(track)).collect::<Result<Vec<_>>>()?;
        let mut total = Needs::fixed(index);
        for (track, property) in tracks.iter().zip(&scene.properties) {
            let corners = self.positions[property.object].map_or(0, |positions| meshes[positions][1]);
            let copied = track.copies.iter().map(|run| meshes[run.original][0]).max().unwrap_or(0);
            let others = heads.packs(track, property, corners)? + heads.seams(track)? + PER_COPY * copied;
            total = total.and(heads.segments(track, property)?).and(Needs::fixed(others));
        }
        Ok(total)
    }
}

/// The counts at the start of chunks, each read once.
struct Heads<'a> {
    chunks: &'a dyn Chunks,
    known: HashMap<(Tag, ChunkId), [u64; 2]>,
}

impl Heads<'_> {
    /// A damaged chunk counts as empty: decoding it stops at the same place, and the other frames stay readable.
    fn get(&mut self, tag: Tag, id: ChunkId, counts: fn(&mut Reader) -> Result<[usize; 2]>) -> Result<[u64; 2]> {
        if let Some(&known) = self.known.get(&(tag, id)) {
            return Ok(known);
        }
        let found = match self.chunks.read(tag, id).and_then(|bytes| counts(&mut Reader(&bytes))) {
            Err(error) if error.kind() == ErrorKind::Corrupt => [0; 2],
            found => found?.map(|count| count as u64),
        };
        self.known.insert((tag, id), found);
        Ok(found)
    }

    /// The vertices, and the faces and corners together.
    fn mesh(&mut self, id: ChunkId) -> Result<[u64; 2]> {
        self.get(Tag::Faces, id, |head| faces::read_counts(head).map(|[vertices, faces, all]| [vertices, faces + all]))
    }

    fn largest_mesh(&mut self, track: &Track) -> Result<[u64; 2]> {
        track.segments.iter().try_fold([0; 2], |most, segment| {
            self.mesh(segment.faces).map(|own| [most[0].max(own[0]), most[1].max(own[1])])
        })
    }

    /// The number of submeshes, and the vertices of the largest.
    fn submeshes(&mut self, id: ChunkId) -> Result<[u64; 2]> {
        self.get(Tag::Submeshes, id, |head| {
            let sizes = Submeshes::read_sizes(head)?;
            Ok([sizes.len(), sizes.into_iter().max().unwrap_or(0)])
        })
    }

    fn segments(&mut self, track: &Track, property: &Property) -> Result<Needs> {
        let mut most = Needs::default();
        for segment in &track.segments {
            let [vertices, faces_and_corners] = self.mesh(segment.faces)?;
            let [submeshes, largest_submesh] = segment.submeshes.map_or(Ok([1, vertices]), |id| self.submeshes(id))?;
            most = most.or(Needs::of_segment(SegmentSize {
                vertices,
                faces_and_corners,
                submeshes,
                largest_submesh,
                frames: segment.frames as u64,
                channels: property.channels as u64,
            }));
        }
        Ok(most)
    }

    fn packs(&mut self, track: &Track, property: &Property, corners: u64) -> Result<u64> {
        track.packs.iter().try_fold(0, |most: u64, pack| {
            let own = if track.tag(property.kind) == Tag::Normals {
                let [samples, elements] = self.get(Tag::Normals, pack.chunk, Normals::read_counts)?;
                // Where no element is loose, as is usual, the slots are the corners.
                normals_bytes(corners.max(elements), samples)
            } else {
                let [_, numbers] = self.get(Tag::Data, pack.chunk, data::read_counts)?;
                exact_bytes(numbers * property.kind.width() as u64)
            };
            Ok(most.max(own))
        })
    }

    fn seams(&mut self, track: &Track) -> Result<u64> {
        let pairs = |&(_, chunk): &_| self.get(Tag::Seam, chunk, |head| Ok([seams::read_count(head)?, 0]));
        track.seams.iter().map(pairs).map(|counts| Ok(PER_COPY * counts?[0])).sum()
    }
}
