//! How much memory a file needs, from its counts alone. A few bytes can describe a very large mesh.
//!
//! A decoder usually keeps two segments of each vertex property, and decodes all submeshes of one at once. Where that
//! would pass its limit it is [`Lean`].

use std::collections::HashMap;
use std::io::{Read, Seek};
use std::sync::Arc;

use super::Decoder;
use super::chunks::Chunks;
use crate::coding::submeshes::Submeshes;
use crate::coding::{data, faces, normals, seams};
use crate::error::{ErrorKind, Result, ensure};
use crate::format::bytes::Reader;
use crate::format::container::{ChunkId, Tag};
use crate::format::index::{Index, Room};
use crate::format::track::{Cloud, Track};
use crate::scene::{PLACES, Place, Property, Timing};

/// Bytes for each vertex: its faces, pose and layout, and the frames in hand.
const PER_VERTEX: u64 = 750;
/// The same for a lean decoder, which has fewer frames in hand, and for one that has a single frame and its faces.
const PER_LEAN_VERTEX: u64 = 650;
const PER_PLAIN_VERTEX: u64 = 160;
/// What it takes to decode that frame: for each vertex, and again for each of the largest submesh.
const PER_LOADED_VERTEX: u64 = 150;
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
/// For each slot of normals: its value in hand, what a pack keeps for its later samples, and what making one takes.
const PER_SLOT: u64 = 16;
const PER_KEPT_SLOT: u64 = 65;
const PER_LOADED_SLOT: u64 = 72;
/// For each slot in each sample of a pack, which all stay unless the decoder is lean.
const PER_OFFSET: u64 = 16;
/// For each byte of a pack of exact samples while it is decoded, beside the bytes that stay.
const PER_LOADED_BYTE: u64 = 6;
/// For each corner that a constant is predicted over, while that is decoded.
const PER_SURFACE_CORNER: u64 = 64;
/// For each particle of each frame while a cloud is decoded, beside its values, and for each group of its lives.
const PER_LOADED_PARTICLE: u64 = 28;
const PER_GROUP: u64 = 256 << 10;
/// For each sample of such a pack.
const PER_SAMPLE: u64 = 64;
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

/// What predicting a constant over so many corners takes.
pub fn surface_bytes(corners: u64) -> u64 {
    PER_SURFACE_CORNER * corners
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

/// What a decoder knows of its memory.
pub enum Budget {
    Uncounted { index_bytes: usize },
    Lean,
    Roomy(Arc<Spare>),
}

/// The bytes that are left for reading ahead, and what that takes.
pub struct Spare {
    pub bytes: u64,
    /// For a frame's values, and for each property's largest segment.
    pub frame_bytes: u64,
    pub segment_bytes: Vec<u64>,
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
    pub held: u64,
    pub loading: u64,
    /// What each frame takes that is decoded ahead.
    frame: u64,
}

impl Needs {
    pub fn of_segment(size: SegmentSize) -> Self {
        let dimensions = size.frames * size.channels;
        let vertices = size.vertices.max(size.faces_and_corners / FACES_AND_CORNERS);
        let mesh = PER_VERTEX * vertices;
        let held_mesh = vertices * if size.frames == 1 { PER_PLAIN_VERTEX } else { PER_LEAN_VERTEX };
        let loading_mesh = if size.frames == 1 { PER_LOADED_VERTEX * (vertices + size.largest_submesh) } else { 0 };
        let submeshes = size.submeshes.saturating_sub(1) * (PER_SUBMESH + PER_SUBMESH_FRAME * size.frames);
        Self {
            roomy: mesh + submeshes + PER_VALUE * size.vertices * dimensions,
            held: held_mesh + submeshes + held_bytes(size.vertices * dimensions),
            loading: loading_mesh + loading_bytes(size.largest_submesh * dimensions),
            frame: held_bytes(size.vertices * size.channels),
        }
    }

    /// For a cloud's segment.
    fn of_cloud(cloud: &Cloud, channels: u64) -> Self {
        let samples: u64 = cloud.counts.iter().map(|&count| count as u64).sum();
        let most = cloud.counts.iter().copied().max().unwrap_or(0) as u64;
        let values = held_bytes(samples * channels);
        let held = values + PER_COPY * most + PER_SAMPLE * cloud.counts.len() as u64;
        // The refinements of all lengths up to its frames take about as much as its odds.
        let refinements = PER_SAMPLE * (cloud.counts.len() as u64).pow(2);
        let loading = values + PER_LOADED_PARTICLE * samples + (PER_GROUP + refinements) * cloud.paths.len() as u64;
        Self { roomy: 2 * held + loading, held, loading, frame: held_bytes(most * channels) }
    }

    /// For a pack of normals whose chunk has so many bytes.
    pub fn of_normals(slots: u64, samples: u64, chunk_bytes: u64) -> Self {
        let held = PER_SLOT * slots + if samples > 1 { PER_KEPT_SLOT * slots + chunk_bytes } else { 0 };
        let loading = PER_LOADED_SLOT * slots + 2 * chunk_bytes;
        Self {
            roomy: held + loading + PER_OFFSET * slots * samples,
            held,
            loading,
            frame: (PER_SLOT + PER_LOADED_SLOT) * slots,
        }
    }

    /// For a pack of exact samples that have so many bytes in all. If it `has_others`, two of them stay.
    pub fn of_exact(samples: u64, bytes: u64, has_others: bool) -> Self {
        let held = bytes.saturating_add(PER_SAMPLE * samples).saturating_mul(1 + u64::from(has_others));
        let loading = bytes.saturating_mul(PER_LOADED_BYTE);
        Self { roomy: held.saturating_add(loading), held, loading, frame: bytes / samples.max(1) }
    }

    /// About those of the index of so many objects and properties.
    #[cfg(feature = "encode")]
    pub fn of_items(items: u64) -> Self {
        /// The bytes that an item usually has in the index.
        const USUAL_BYTES: u64 = 64;
        Self::fixed(items * (PER_ITEM + PER_PLACE + PER_INDEX_BYTE * USUAL_BYTES))
    }

    /// The same in both modes.
    fn fixed(bytes: u64) -> Self {
        Self { roomy: bytes, held: bytes, ..Self::default() }
    }

    /// For two segments of one property.
    fn or(self, other: Self) -> Self {
        Self {
            roomy: self.roomy.max(other.roomy),
            held: self.held.max(other.held),
            loading: self.loading.max(other.loading),
            frame: self.frame.max(other.frame),
        }
    }

    /// For two properties. A lean decoder loads only one at a time.
    pub fn and(self, other: Self) -> Self {
        Self {
            roomy: self.roomy.saturating_add(other.roomy),
            held: self.held.saturating_add(other.held),
            loading: self.loading.max(other.loading),
            frame: self.frame.saturating_add(other.frame),
        }
    }

    /// The lowest limit that a decoder accepts.
    pub fn least(self) -> u64 {
        self.held.saturating_add(self.loading)
    }

    /// The lean mode, if only that stays within a limit.
    fn fit(self, memory: u64) -> Result<Option<Lean>> {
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
    /// Counts what decoding takes, unless that has been done. Gives the lean mode, if only that stays within a limit.
    pub(super) fn set_limit(&mut self, memory: u64) -> Result<Option<Lean>> {
        let Budget::Uncounted { index_bytes } = self.budget else { return Ok(None) };
        let (needs, segment_bytes) = self.needs(index_bytes, memory)?;
        let lean = needs.fit(memory)?;
        self.budget = match lean {
            Some(_) => Budget::Lean,
            None => {
                Budget::Roomy(Arc::new(Spare { bytes: memory - needs.roomy, frame_bytes: needs.frame, segment_bytes }))
            }
        };
        Ok(lean)
    }

    /// A lean decoder has none.
    pub(super) fn spare(&mut self) -> Result<Option<Arc<Spare>>> {
        self.set_limit(u64::MAX)?;
        Ok(if let Budget::Roomy(spare) = &self.budget { Some(Arc::clone(spare)) } else { None })
    }

    /// Reads the heads of the chunks that give counts. It gives up on places that alone would pass `enough`.
    ///
    /// It also gives the bytes of each property's largest segment.
    fn needs(&self, index_bytes: usize, enough: u64) -> Result<(Needs, Vec<u64>)> {
        let Index { scene, tracks, .. } = &self.index;
        let items = (scene.objects.len() + tracks.len()) as u64;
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
        let own_meshes = tracks.iter().map(|track| heads.largest_mesh(track)).collect::<Result<Vec<_>>>()?;
        let copied = tracks.iter().map(|track| heads.largest_copy(track, &own_meshes)).collect::<Result<Vec<_>>>()?;
        let mut total = Needs::fixed(index);
        let mut segment_bytes = Vec::new();
        for ((track, property), &[vertices, faces, corners]) in self.index.declared_tracks().zip(&copied) {
            // Positions have a mesh of their own to draw, and a slice its own faces too.
            let drawn = if property.is_positions() {
                PER_PLAIN_VERTEX * vertices.max((faces + corners) / FACES_AND_CORNERS)
            } else {
                0
            };
            let copy = PER_COPY * vertices + drawn;
            let borrowed = Needs { frame: PER_COPY * vertices, ..Needs::fixed(heads.seams(track)? + copy) };
            let positions = self.positions.get(property.object).copied().flatten();
            let corners = positions.map_or(0, |positions| own_meshes[positions][2].max(copied[positions][2]));
            let segments = heads.segments(track, property)?;
            segment_bytes.push(segments.roomy);
            let own = segments.and(heads.packs(track, property, corners)?).and(borrowed);
            total = total.and(if property.timing == Timing::Constant { Needs { frame: 0, ..own } } else { own });
        }
        Ok((total, segment_bytes))
    }
}

/// The counts at the start of chunks, each read once.
struct Heads<'a> {
    chunks: &'a dyn Chunks,
    known: HashMap<(Tag, ChunkId), Head>,
}

#[derive(Clone, Copy, Default)]
struct Head {
    /// Those that it lacks are 0.
    counts: [u64; 3],
    /// The length of the whole payload.
    bytes: u64,
}

impl Heads<'_> {
    fn get(&mut self, tag: Tag, id: ChunkId, counts: fn(&mut Reader) -> Result<[usize; 2]>) -> Result<[u64; 2]> {
        self.head(tag, id, counts).map(|Head { counts: [first, second, _], .. }| [first, second])
    }

    /// A damaged chunk counts as empty: decoding it stops at the same place, and the other frames stay readable.
    fn head<const N: usize>(
        &mut self,
        tag: Tag,
        id: ChunkId,
        counts: fn(&mut Reader) -> Result<[usize; N]>,
    ) -> Result<Head> {
        if let Some(&known) = self.known.get(&(tag, id)) {
            return Ok(known);
        }
        let head = |payload: Vec<u8>| {
            let found = counts(&mut Reader(&payload))?;
            let counts = std::array::from_fn(|at| found.get(at).map_or(0, |&count| count as u64));
            Ok(Head { counts, bytes: payload.len() as u64 })
        };
        let found = match self.chunks.read(tag, id).and_then(head) {
            Err(error) if error.kind() == ErrorKind::Corrupt => Head::default(),
            found => found?,
        };
        self.known.insert((tag, id), found);
        Ok(found)
    }

    /// The vertices, the faces and the corners.
    fn mesh(&mut self, id: ChunkId) -> Result<[u64; 3]> {
        self.head(Tag::Faces, id, faces::read_counts).map(|head| head.counts)
    }

    fn largest_mesh(&mut self, track: &Track) -> Result<[u64; 3]> {
        track.segments.iter().try_fold([0; 3], |most, segment| {
            let own = match &segment.cloud {
                Some(cloud) => [cloud.counts.iter().copied().max().unwrap_or(0) as u64, 0, 0],
                None => self.mesh(segment.faces)?,
            };
            Ok(std::array::from_fn(|at| most[at].max(own[at])))
        })
    }

    /// The same among a track's copies, given each track's own `meshes`.
    fn largest_copy(&mut self, track: &Track, meshes: &[[u64; 3]]) -> Result<[u64; 3]> {
        track.copies.iter().try_fold([0; 3], |most, run| {
            let own = run.slice.map_or(Ok(meshes[run.original]), |slice| self.mesh(slice.faces))?;
            Ok(std::array::from_fn(|at| most[at].max(own[at])))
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
            if let Some(cloud) = &segment.cloud {
                most = most.or(Needs::of_cloud(cloud, property.channels as u64));
                continue;
            }
            let [vertices, faces, corners] = self.mesh(segment.faces)?;
            let [submeshes, largest_submesh] = segment.submeshes.map_or(Ok([1, vertices]), |id| self.submeshes(id))?;
            most = most.or(Needs::of_segment(SegmentSize {
                vertices,
                faces_and_corners: faces + corners,
                submeshes,
                largest_submesh,
                frames: segment.frames as u64,
                channels: property.channels as u64,
            }));
        }
        Ok(most)
    }

    fn packs(&mut self, track: &Track, property: &Property, corners: u64) -> Result<Needs> {
        track.packs.iter().try_fold(Needs::default(), |most, pack| {
            let own = if track.tag(property.kind) == Tag::Normals {
                let Head { counts: [samples, elements, _], bytes } =
                    self.head(Tag::Normals, pack.chunk, normals::read_counts)?;
                // Where no element is loose, as is usual, the slots are the corners.
                Needs::of_normals(corners.max(elements), samples, bytes)
            } else {
                let [samples, numbers, surfaces] = self.head(Tag::Data, pack.chunk, data::read_counts)?.counts;
                let bytes = numbers.saturating_mul(property.kind.width() as u64);
                let own = Needs::of_exact(samples, bytes, track.packs.len() > 1);
                Needs { loading: own.loading.saturating_add(surface_bytes(surfaces * corners)), ..own }
            };
            Ok(most.or(own))
        })
    }

    fn seams(&mut self, track: &Track) -> Result<u64> {
        let pairs = |&(_, chunk): &_| self.get(Tag::Seam, chunk, |head| Ok([seams::read_count(head)?, 0]));
        track.seams.iter().map(pairs).map(|counts| Ok(PER_COPY * counts?[0])).sum()
    }
}
