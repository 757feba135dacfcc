//! Reading a segment into memory, with what it shares with the segments beside it.
//!
//! The file is read on the caller's thread, and the submeshes are then decoded in parallel, with no lock held.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::chunks::{Chunks, lock};
use super::latest::Latest;
use super::memory::{self, Lean};
use super::resident::{Content, Resident, Submesh};
use crate::coding::cloud::{self, Lives};
use crate::coding::layout::Layout;
use crate::coding::pose::Pose;
use crate::coding::regions::Regions;
use crate::coding::samples::{Samples, Shape};
use crate::coding::segment::{Segment, TakesCloth};
use crate::coding::submeshes::Submeshes;
use crate::coding::{faces, lossless};
use crate::error::{Context, Result, ensure};
use crate::format::container::{ChunkId, Tag};
use crate::format::limits;
use crate::format::track::{Cloud, Faces, SegmentEntry, SubmeshEntry};
use crate::scene::Topology;

/// Reads the segments of one property, on any thread.
pub struct Loader {
    pub channels: usize,
    pub lean: Option<Lean>,
    topology: Mutex<Latest<Faces, Arc<Topology>, 2>>,
    span: Mutex<Latest<SpanKey, Arc<Span>>>,
}

/// The chunks of a span's faces and of its submeshes.
type SpanKey = (ChunkId, Option<ChunkId>);

/// What the segments of a span share.
struct Span {
    partition: Option<Arc<Submeshes>>,
    submeshes: Vec<Shared>,
}

/// The same for one submesh.
struct Shared {
    topology: Arc<Topology>,
    derived: Mutex<Option<Derived>>,
}

/// The latest pose of a submesh, and the latest layout that rests on it. Each has the chunk that it follows from.
#[derive(Clone)]
struct Derived {
    pose: (ChunkId, Arc<Pose>),
    layout: Option<(ChunkId, Arc<Layout>)>,
}

/// What was derived from a chunk before, or else its payload.
enum Fetched<T> {
    Known(Arc<T>),
    Payload(Vec<u8>),
}

/// All that decoding one submesh needs of the file.
struct Job<'a> {
    shared: &'a Shared,
    shape: Shape,
    payload: Vec<u8>,
    reference: Option<Reference>,
}

struct Reference {
    /// Those of the pose and the regions.
    chunks: [ChunkId; 2],
    pose: Fetched<Pose>,
    layout: Fetched<Layout>,
}

impl Loader {
    pub fn new(channels: usize, lean: Option<Lean>) -> Self {
        Self { channels, lean, topology: Mutex::default(), span: Mutex::default() }
    }

    pub fn topology(&self, chunks: &dyn Chunks, faces: Faces) -> Result<Arc<Topology>> {
        lock(&self.topology).get(faces, || match faces {
            Faces::Chunk(id) => faces::read(&chunks.read(Tag::Faces, id)?).map(Arc::new),
            Faces::Points(count) => Ok(Arc::new(Topology::points(count))),
        })
    }

    /// Whether it has what a segment shares with the rest of its span. Only then may several be read at once.
    pub fn knows_span(&self, entry: &SegmentEntry) -> bool {
        lock(&self.topology).has(&Faces::Chunk(entry.faces)) && lock(&self.span).has(&(entry.faces, entry.submeshes))
    }

    /// Frees what it knows of the latest span, but for its faces.
    pub fn forget_span(&self) {
        lock(&self.span).forget();
    }

    pub fn load(&self, chunks: &dyn Chunks, entry: &SegmentEntry) -> Result<Resident> {
        self.load_for(chunks, entry, None)
    }

    /// The same for a device, which may take cloth as symbols.
    pub fn load_for(
        &self,
        chunks: &dyn Chunks,
        entry: &SegmentEntry,
        takes_cloth: Option<TakesCloth>,
    ) -> Result<Resident> {
        if let Some(cloud) = &entry.cloud {
            return self.load_cloud(chunks, entry.faces, cloud);
        }
        let topology = self.topology(chunks, Faces::Chunk(entry.faces))?;
        let shape = Shape { vertices: topology.vertices(), frames: entry.frames, channels: self.channels };
        let span = self.span(chunks, entry, topology)?;
        let count = span.submeshes.len();
        ensure!(count == entry.coded.len(), Corrupt, "{count} submeshes where the index has {}", entry.coded.len());
        let largest = span.partition.as_ref().map_or(shape.vertices, |partition| partition.largest());
        let values = largest.saturating_mul(shape.dimensions());
        limits::check("values in a segment", values, limits::SEGMENT_VALUES)?;

        let at_once = self.lean.map_or(count, |lean| lean.submeshes_at_once(values).min(count));
        let mut submeshes = Vec::with_capacity(count);
        for first in (0..count).step_by(at_once) {
            let wave = first..count.min(first + at_once);
            let jobs = wave.map(|number| span.submeshes[number].fetch(chunks, entry.coded[number], shape));
            let jobs = jobs.collect::<Result<Vec<_>>>()?;
            // All results are kept, so that the error that is reported does not depend on the threads.
            let results: Vec<_> =
                jobs.into_par_iter().map(|job| job.decode(self.lean.is_some(), takes_cloth)).collect();
            for (number, result) in (first..).zip(results) {
                submeshes.push(if count == 1 { result? } else { result.at(format_args!("submesh {number}"))? });
            }
        }
        Ok(Resident { shape, partition: span.partition.clone(), submeshes })
    }

    /// A cloud is rendered at once. Its frames differ in length, and its shape has the longest.
    fn load_cloud(
        &self,
        chunks: &dyn Chunks,
        lives: ChunkId,
        Cloud { counts, paths, guides }: &Cloud,
    ) -> Result<Resident> {
        let lives = Lives::read(&chunks.read(Tag::Lives, lives)?, counts)?;
        let read = |ids: &[ChunkId]| ids.iter().map(|&id| chunks.read(Tag::Paths, id)).collect::<Result<Vec<_>>>();
        let frames = cloud::read(&lives, self.channels, &read(paths)?, &read(guides)?)?;
        let vertices = counts.iter().copied().max().unwrap_or(0);
        let shape = Shape { vertices, frames: counts.len(), channels: self.channels };
        let samples = Samples { range: 0..shape.frames, channels: shape.channels, frames };
        Ok(Resident::plain(shape, samples))
    }

    fn span(&self, chunks: &dyn Chunks, entry: &SegmentEntry, topology: Arc<Topology>) -> Result<Arc<Span>> {
        let shared = |topology| Shared { topology, derived: Mutex::default() };
        lock(&self.span).get((entry.faces, entry.submeshes), || {
            let Some(chunk) = entry.submeshes else {
                return Ok(Arc::new(Span { partition: None, submeshes: vec![shared(topology)] }));
            };
            let partition = Submeshes::read(&chunks.read(Tag::Submeshes, chunk)?, &topology)?;
            let submeshes = partition.topologies(&topology).into_iter().map(Arc::new).map(shared).collect();
            Ok(Arc::new(Span { partition: Some(Arc::new(partition)), submeshes }))
        })
    }
}

impl Shared {
    /// `whole` is the shape of the segment.
    fn fetch(&self, chunks: &dyn Chunks, entry: SubmeshEntry, whole: Shape) -> Result<Job<'_>> {
        let payload = chunks.read(Tag::Segment, entry.chunk)?;
        let reference = entry.layout.map(|ids| self.fetch_reference(chunks, ids)).transpose()?;
        Ok(Job { shared: self, shape: Shape { vertices: self.topology.vertices(), ..whole }, payload, reference })
    }

    fn fetch_reference(&self, chunks: &dyn Chunks, [pose_id, regions_id]: [ChunkId; 2]) -> Result<Reference> {
        let known = {
            // What is stale goes first, so that the new can have its memory.
            let mut derived = lock(&self.derived);
            derived.take_if(|derived| derived.pose.0 != pose_id);
            if let Some(derived) = &mut *derived {
                derived.layout.take_if(|layout| layout.0 != regions_id);
            }
            derived.clone()
        };
        let pose = match &known {
            Some(known) => Fetched::Known(Arc::clone(&known.pose.1)),
            None => Fetched::Payload(chunks.read(Tag::Pose, pose_id)?),
        };
        let layout = match known.and_then(|known| known.layout) {
            Some((_, layout)) => Fetched::Known(layout),
            None => Fetched::Payload(chunks.read(Tag::Regions, regions_id)?),
        };
        Ok(Reference { chunks: [pose_id, regions_id], pose, layout })
    }

    /// Decodes what was not known, and keeps it for the next segment.
    fn derive(&self, reference: Reference) -> Result<(Arc<Pose>, Arc<Layout>)> {
        let (pose, graph) = match reference.pose {
            Fetched::Known(pose) => (pose, None),
            Fetched::Payload(bytes) => {
                let (pose, graph) = Pose::read(&bytes, &self.topology)?;
                (Arc::new(pose), Some(graph))
            }
        };
        let layout = match reference.layout {
            Fetched::Known(layout) => layout,
            Fetched::Payload(bytes) => {
                let graph = graph.unwrap_or_else(|| Pose::graph(&pose.welds, &self.topology));
                let regions = Regions::read(&bytes, &graph, &pose.welds)?;
                // A caller outside the thread pool enters it once for each scope, and not for every level.
                Arc::new(rayon::scope(|_| Layout::new(&pose, &graph, &regions)))
            }
        };
        let [pose_id, regions_id] = reference.chunks;
        *lock(&self.derived) =
            Some(Derived { pose: (pose_id, Arc::clone(&pose)), layout: Some((regions_id, Arc::clone(&layout))) });
        Ok((pose, layout))
    }
}

impl Job<'_> {
    fn decode(self, is_lean: bool, takes_cloth: Option<TakesCloth>) -> Result<Submesh> {
        let Self { shared, shape, payload, reference } = self;
        let Some(reference) = reference else {
            return Ok(Submesh { shape, content: Content::Rendered(None, lossless::read(&payload, shape)?) });
        };
        let (pose, layout) = shared.derive(reference)?;
        // A lean decoder may have to render the segment here, which takes its trajectories.
        let takes_cloth = if is_lean { None } else { takes_cloth };
        let segment = rayon::scope(|_| Segment::read(&payload, shape, &pose, &layout, takes_cloth))?;
        drop(payload);
        let is_too_large = is_lean && segment.bytes() as u64 > memory::held_bytes(shape.values() as u64);
        let submesh = Submesh { shape, content: Content::Coded(layout, Box::new(segment)) };
        Ok(if is_too_large { submesh.rendered() } else { submesh })
    }
}
