//! What a window settles for the segments that follow: the pose, the clusters and the mesh's graph.

use std::array::from_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::bodies::{self, Pieces};
use super::{cluster, precision, welds};
use crate::backend::cpu::Frames;
use crate::backend::{Backend, CLUSTER, CLUSTER_EXTENT};
use crate::coding::holds::lattice_index;
use crate::coding::layout::Layout;
use crate::coding::pose::{self, Pose};
use crate::coding::regions::Regions;
use crate::encode::clock::{Clock, Stage};
use crate::encode::options::Settings;
use crate::error::Result;
use crate::math::graph::Graph;
use crate::math::{Point, cheapest, spread};
use crate::metrics::{Bounds, distance};
use crate::scene::Topology;

/// The pose's finest lattice, in tolerances. Rigid bodies need it, since they take their shape from the pose.
const FINEST_LATTICE: f64 = 0.3;
/// A lone frame is its own pose, and its lattice can take nearly all of the tolerance.
const LONE_LATTICE: f64 = 1.08;
/// The most steps across a lone frame whose lattice is fixed in space, which may add one.
const WIDEST_LONE: f64 = (pose::EXTENT - 1) as f64;
/// Prediction needs no finer a lattice than this share of a short edge.
const EDGE_SHARE: f64 = 0.04;
/// A new pose pays once this share of the vertices have left their welds, as when a fractured object falls apart.
const BROKEN_SHARE: f64 = 0.1;
/// The first frame is the pose unless it is this much smaller than another: a collapsed mesh predicts badly.
const COLLAPSED: f64 = 0.25;

pub struct Reference {
    pub pose: Arc<Pose>,
    /// The frame that the pose is of, its lowest corner, and the step of its lattice.
    pub frame: Arc<[f32]>,
    pub origin: [f64; 3],
    pub lattice: f64,
    pub graph: Graph,
    pub clusters: Vec<Vec<u32>>,
    /// The vertices, cluster by cluster. Even steps through it sample the mesh evenly.
    pub order: Vec<u32>,
    /// The connected pieces, if bodies are looked for.
    pub pieces: Option<Pieces>,
    /// The partition into one region, and the latest into one region and bodies. Each is made when first needed.
    plain: Mutex<[Option<Arc<Partition>>; 2]>,
    topology: Arc<Topology>,
    pose_bytes: OnceLock<Arc<[u8]>>,
}

/// Regions with their layout, which segments share for as long as they reuse them.
pub struct Partition {
    pub regions: Regions,
    pub layout: Arc<Layout>,
    /// Its chunk's payload.
    pub bytes: Arc<[u8]>,
    /// Whether a segment has it. Only its submesh's search uses this, and that takes the segments in order.
    is_chosen: AtomicBool,
}

impl Partition {
    fn new(pose: &Pose, graph: &Graph, regions: Regions) -> Arc<Self> {
        Arc::new(Self {
            layout: Arc::new(Layout::new(pose, graph, &regions)),
            bytes: regions.write(graph, &pose.welds).into(),
            is_chosen: AtomicBool::new(false),
            regions,
        })
    }

    /// What the labels will add to the file if a segment uses them.
    pub fn unwritten_bits(&self) -> f64 {
        if self.is_chosen.load(Ordering::Relaxed) { 0.0 } else { 8.0 * self.bytes.len() as f64 }
    }

    pub fn choose(&self) {
        self.is_chosen.store(true, Ordering::Relaxed);
    }
}

impl Reference {
    /// `bounds` has an entry for each frame.
    pub fn new(
        frames: Frames,
        bounds: &[Bounds],
        topology: &Arc<Topology>,
        tolerance: f64,
        settings: &Settings,
        backend: &dyn Backend,
        clock: &mut Clock,
    ) -> Result<Self> {
        let vertices = frames.shape.vertices;
        let welds = welds::find(frames);
        let graph = Pose::graph(&welds, topology);
        let mut pose = Pose { points: Vec::new(), welds, clusters: Vec::new() };
        let largest = cheapest(bounds[..frames.shape.frames].iter().map(|bounds| -bounds.size())).unwrap_or(0);
        let usual = if bounds[0].size() < COLLAPSED * bounds[largest].size() { largest } else { 0 };
        // Pieces may take their lasting shape only after the first frames.
        let connected = settings.bodies.then(|| bodies::connected(frames.shape, &graph, &pose.welds));
        let pieces = |frame: usize| Some(Pieces::new(connected.as_ref()?, &frames.values[frame], tolerance));
        let suits_bodies = |frame: usize| Some((frame, pieces(frame).filter(|pieces| is_much_rigid(frames, pieces))?));
        let rigid = [usual, frames.shape.frames / 2].into_iter().find_map(suits_bodies);
        let is_rigid = rigid.is_some();
        let (chosen, pieces) = rigid.map_or_else(|| (usual, pieces(usual)), |(frame, pieces)| (frame, Some(pieces)));
        let (frame, bounds) = (Arc::clone(&frames.values[chosen]), &bounds[chosen]);
        let wanted = match is_rigid {
            true if frames.shape.frames == 1 => lone_lattice(tolerance),
            true => 0.0,
            false => EDGE_SHARE * short_edge(&frame, bounds, &graph),
        };
        let lattice = wanted.max(FINEST_LATTICE * tolerance).max(bounds.widest() / f64::from(pose::EXTENT));
        let origin;
        (origin, pose.points) = if is_rigid && frames.shape.frames == 1 && lattice > bounds.widest() / WIDEST_LONE {
            on_fixed_lattice(&frame, bounds, lattice)
        } else {
            let lowest = from_fn(|axis| bounds.0.get(axis).map_or(0.0, |range| range.0.into()));
            (lowest, bounds.lattice(&frame, pose::EXTENT, lattice))
        };
        clock.lap(Stage::Prepare);

        let find_clusters = || {
            // A lone frame of bodies has no region, which is what clusters sample.
            let is_posed = is_rigid && frames.shape.frames == 1 && settings.is_bounded();
            let clusters = match settings.cluster_rounds.filter(|_| !is_posed) {
                Some(rounds) => cluster::find(backend, &bounds.lattice(&frame, CLUSTER_EXTENT - 1, 0.0), rounds),
                None => Ok(Vec::from_iter(0..vertices as u32).chunks(CLUSTER).map(Vec::from).collect()),
            };
            clock.lap(Stage::Cluster);
            clusters
        };
        let whole = || (!is_rigid).then(|| Partition::new(&pose, &graph, Regions::whole(vertices)));
        let (clusters, whole) = rayon::join(find_clusters, whole);
        let clusters = clusters?;
        pose.clusters.resize(if settings.is_bounded() { 0 } else { vertices }, 0);
        for (label, cluster) in (0..).zip(&clusters).filter(|_| !settings.is_bounded()) {
            cluster.iter().for_each(|&vertex| pose.clusters[vertex as usize] = label);
        }
        clock.lap(Stage::Prepare);
        Ok(Self {
            origin,
            order: clusters.concat(),
            plain: Mutex::new([whole, None]),
            topology: Arc::clone(topology),
            pose_bytes: OnceLock::new(),
            pose: Arc::new(pose),
            frame,
            lattice,
            graph,
            clusters,
            pieces,
        })
    }

    /// The payload of the pose's chunk.
    pub fn pose_bytes(&self) -> &Arc<[u8]> {
        self.pose_bytes.get_or_init(|| self.pose.write(&self.topology).into())
    }

    /// A partition with at most one region. Windows mostly ask for the same again.
    pub fn plain_partition(&self, regions: Regions) -> Arc<Partition> {
        let (slot, lock) =
            (usize::from(regions.bodies > 0), || self.plain.lock().unwrap_or_else(PoisonError::into_inner));
        let known = lock()[slot].take().filter(|known| known.regions == regions);
        let partition = known.unwrap_or_else(|| self.partition(regions));
        Arc::clone(lock()[slot].insert(partition))
    }

    /// Whether too many of the pose's twins have parted by this frame.
    pub fn is_outgrown(&self, frame: &[f32]) -> bool {
        let (welds, channels) = (&self.pose.welds, frame.len() / self.pose.welds.len());
        let sample = |vertex: u32| &frame[vertex as usize * channels..][..channels];
        let parted = (0..).zip(welds).filter(|&(vertex, &weld)| vertex != weld && sample(vertex) != sample(weld));
        parted.count() as f64 > BROKEN_SHARE * welds.len() as f64
    }

    pub fn partition(&self, regions: Regions) -> Arc<Partition> {
        Partition::new(&self.pose, &self.graph, regions)
    }
}

/// The step of a lone frame's pose. It is a whole number of the grid's units, so its points decode without rounding.
pub fn lone_lattice(tolerance: f64) -> f64 {
    let unit = precision::finest_unit(tolerance);
    (LONE_LATTICE * tolerance / unit).floor() * unit
}

/// A frame's lowest corner and its points, on a lattice through 0. A still vertex has one place on it in every frame.
fn on_fixed_lattice(frame: &[f32], bounds: &Bounds, step: f64) -> ([f64; 3], Vec<Point>) {
    let lowest: [f64; 3] = from_fn(|axis| lattice_index(bounds.0[axis].0, step));
    let point = |vertex: &[f32; 3]| from_fn(|axis| (lattice_index(vertex[axis], step) - lowest[axis]) as i32);
    (lowest.map(|index| index * step), frame.as_chunks().0.iter().map(point).collect())
}

/// Whether many vertices are in pieces that have their shape in half of a few frames spread over the window.
fn is_much_rigid(frames: Frames, pieces: &Pieces) -> bool {
    let few = spread(&Vec::from_iter(frames.values), 4);
    2 * few.iter().filter(|frame| pieces.rigid_share(frame) >= bodies::MUCH).count() >= few.len()
}

/// The lower quartile of the edges' lengths; for points, their spacing if they lay on a surface.
fn short_edge(frame: &[f32], bounds: &Bounds, graph: &Graph) -> f64 {
    let at = |vertex: u32| &frame[vertex as usize * bounds.0.len()..][..bounds.0.len()];
    let vertices = (0..graph.nodes()).step_by(graph.nodes().div_ceil(256));
    let edges = vertices.flat_map(|a| graph.of(a).iter().map(move |&b| [a as u32, b]));
    let mut lengths: Vec<f64> = edges.map(|[a, b]| distance(at(a), at(b))).collect();
    lengths.sort_by(f64::total_cmp);
    lengths.get(lengths.len() / 4).copied().unwrap_or(bounds.widest() / (graph.nodes() as f64).sqrt())
}
