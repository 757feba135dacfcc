//! What a span's first window settles for all of its segments: the pose, the clusters and the mesh's graph.

use std::io::Write;
use std::sync::{Arc, OnceLock};

use super::engine::{Engine, Stage};
use super::{cluster, prepare};
use crate::backend::CLUSTER_EXTENT;
use crate::backend::cpu::Frames;
use crate::coding::layout::Layout;
use crate::coding::pose::{self, Pose};
use crate::coding::regions::Regions;
use crate::error::Result;
use crate::format::container::{ChunkId, ChunkWriter, Tag};
use crate::math::graph::Graph;
use crate::math::{Point, cheapest};
use crate::metrics::Bounds;
use crate::scene::Topology;

/// The pose's lattice, in tolerances. Finer than the bound needs, since its errors spoil every prediction.
const POSE_STEP: f64 = 0.3;
/// The first frame is the pose unless it is this much smaller than another: a collapsed mesh predicts badly.
const COLLAPSED: f64 = 0.25;

pub struct Reference {
    pub pose: Pose,
    pub graph: Graph,
    pub clusters: Vec<Vec<u32>>,
    /// The vertices, cluster by cluster. Even steps through it sample the mesh evenly.
    pub order: Vec<u32>,
    /// The partition into one region.
    pub whole: Arc<Partition>,
    bytes: Vec<u8>,
    chunk: OnceLock<ChunkId>,
}

/// Regions with their layout, which segments share for as long as they reuse them.
pub struct Partition {
    pub regions: Regions,
    pub layout: Layout,
    chunk: OnceLock<ChunkId>,
}

impl Partition {
    pub fn new(pose: &Pose, graph: &Graph, regions: Regions) -> Arc<Self> {
        Arc::new(Self { layout: Layout::new(pose, graph, &regions), regions, chunk: OnceLock::new() })
    }
}

impl Reference {
    /// `bounds` has an entry for each frame.
    pub fn new(
        frames: Frames,
        bounds: &[Bounds],
        topology: &Topology,
        tolerance: f64,
        engine: &mut Engine,
    ) -> Result<Self> {
        let largest = cheapest(bounds[..frames.shape.frames].iter().map(|bounds| -bounds.size())).unwrap_or(0);
        let chosen = if bounds[0].size() < COLLAPSED * bounds[largest].size() { largest } else { 0 };
        let (values, bounds) = (&frames.values[chosen], &bounds[chosen]);

        let clusters = cluster::find(
            &*engine.backend,
            &lattice(values, bounds, CLUSTER_EXTENT - 1, 0.0),
            engine.settings.cluster_rounds,
        )?;
        engine.timings.lap(Stage::Cluster);

        let mut labels = vec![0; if engine.settings.is_bounded() { 0 } else { frames.shape.vertices }];
        for (label, cluster) in (0..).zip(&clusters).filter(|_| !engine.settings.is_bounded()) {
            cluster.iter().for_each(|&vertex| labels[vertex as usize] = label);
        }
        let points = lattice(values, bounds, pose::EXTENT, POSE_STEP * tolerance);
        let pose = Pose { points, welds: prepare::welds(frames), clusters: labels };
        let graph = pose.graph(topology);
        let (bytes, whole) = rayon::join(
            || pose.write(topology),
            || Partition::new(&pose, &graph, Regions::whole(frames.shape.vertices)),
        );
        engine.timings.lap(Stage::Prepare);
        Ok(Self { order: clusters.concat(), clusters, pose, graph, whole, bytes, chunk: OnceLock::new() })
    }

    /// What the pose will add to the file if a segment uses it.
    pub fn unwritten_bytes(&self) -> usize {
        if self.chunk.get().is_some() { 0 } else { self.bytes.len() }
    }

    /// The chunks of the pose and of a partition, written on first use.
    pub fn write(&self, partition: &Partition, chunks: &mut ChunkWriter<impl Write>) -> Result<[ChunkId; 2]> {
        let mut once = |chunk: &OnceLock<ChunkId>, tag, bytes: &dyn Fn() -> Vec<u8>| match chunk.get() {
            Some(&id) => Ok(id),
            None => chunks.write(tag, &bytes()).map(|id| *chunk.get_or_init(|| id)),
        };
        let pose = once(&self.chunk, Tag::Pose, &|| self.bytes.clone())?;
        Ok([pose, once(&partition.chunk, Tag::Regions, &|| partition.regions.write())?])
    }
}

/// A frame's first three channels in `0..=extent`, on a lattice no finer than `step`.
fn lattice(values: &[f32], bounds: &Bounds, extent: i32, step: f64) -> Vec<Point> {
    let widest = bounds.0.iter().map(|&(low, high)| f64::from(high) - f64::from(low)).fold(0.0, f64::max);
    let step = step.max(widest / f64::from(extent)).max(f64::MIN_POSITIVE);
    let point = |vertex: &[f32]| {
        [0, 1, 2].map(|axis| {
            vertex.get(axis).map_or(0, |&x| ((f64::from(x) - f64::from(bounds.0[axis].0)) / step).round() as i32)
        })
    };
    values.chunks(bounds.0.len()).map(point).collect()
}
