//! Each kernel against its CPU twin and against an `f64` reference, at sizes around workgroup and tile edges.

#[path = "../common/mod.rs"]
mod common;

mod assign;
mod cloth;
mod correct;
mod entropy;
mod moments;
mod motion;
mod quantise;
mod reconstruct;
mod traffic;
mod trials;

use std::sync::{Arc, LazyLock};

use i3d_gpu::backend::cpu::{Cpu, Frames};
use i3d_gpu::backend::gpu::{Gpu, Tuning};
use i3d_gpu::backend::{Axis, Backend, Loaded, Projection, View};
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::pose::Pose;
use i3d_gpu::coding::regions::Regions;
use i3d_gpu::coding::samples::Shape;
use i3d_gpu::math::graph::Graph;
use i3d_gpu::math::random::Random;
use nalgebra::{DMatrix, DVector};

/// Vertices either side of a tile, a workgroup and a covariance run; dimensions either side of a strip and a tile.
const SHAPES: [[usize; 3]; 9] = [
    [1, 1, 3],
    [15, 5, 3],
    [17, 17, 1],
    [63, 21, 3],
    [64, 16, 4],
    [65, 65, 1],
    [255, 8, 2],
    [257, 43, 3],
    [1025, 6, 3],
];

fn shapes() -> impl Iterator<Item = Shape> {
    SHAPES.into_iter().map(|[vertices, frames, channels]| Shape { vertices, frames, channels })
}

/// A GPU that no other test uses, so that its traffic is one test's.
fn own_gpu(tuning: Tuning) -> Option<Arc<Gpu>> {
    Some(Arc::new(Gpu::open(common::adapter()?, tuning).unwrap()))
}

/// The GPU at each workgroup size. The smaller ones also split their dispatches.
fn gpus() -> Vec<Arc<Gpu>> {
    static ALL: LazyLock<Vec<Arc<Gpu>>> = LazyLock::new(|| {
        let sizes = [(16, usize::MAX), (8, 3), (4, 50)];
        sizes.into_iter().filter_map(|(side, groups)| own_gpu(Tuning { side, groups, ..Tuning::default() })).collect()
    });
    common::adapter().map_or(Vec::new(), |_| ALL.clone())
}

/// Runs a test on the CPU, and on each of the [`gpus`].
fn on_each_backend(test: impl Fn(&dyn Backend)) {
    test(&Cpu);
    gpus().iter().for_each(|gpu| test(&**gpu));
}

fn random_frames(shape: Shape, amplitude: f64) -> Vec<Arc<[f32]>> {
    let mut random = Random(shape.values() as u64);
    let mut frame = || (0..shape.vertices * shape.channels).map(|_| (amplitude * random.signed()) as f32).collect();
    (0..shape.frames).map(|_| frame()).collect()
}

/// Loads the frames between others, and gives the view of them.
fn load(backend: &dyn Backend, frames: Frames, scale: f32) -> (Box<dyn Loaded>, View) {
    let other: Arc<[f32]> = vec![7.0; frames.values[0].len()].into();
    let all = [&[other.clone(), other.clone()], frames.values, &[other]].concat();
    let loaded = backend.load(Frames::new(&all, Shape { frames: all.len(), ..frames.shape })).unwrap();
    (loaded, View { frames: 2..2 + frames.shape.frames, scale })
}

fn trajectory(frames: Frames, vertex: u32) -> DVector<f64> {
    DVector::from_vec(
        (0..frames.shape.frames).flat_map(|frame| frames.get(vertex, frame)).map(|&x| f64::from(x)).collect(),
    )
}

fn joint(vertices: Vec<u32>, mean: Vec<f32>, vectors: DMatrix<f32>) -> Projection {
    let axis = Axis { direction: Vec::new(), components: (0..vectors.ncols()).collect(), vectors };
    Projection { vertices, mean, axes: vec![axis] }
}

/// Per-axis PCA whose axes take the components in turn.
fn per_axis(vertices: Vec<u32>, mean: Vec<f32>, rotation: &DMatrix<f32>, vectors: &DMatrix<f32>) -> Projection {
    let axis = |axis: usize| {
        let components: Vec<usize> = (axis..vectors.ncols()).step_by(rotation.ncols()).collect();
        let direction = rotation.column(axis).iter().copied().collect();
        Axis { direction, vectors: vectors.select_columns(&components), components }
    };
    Projection { vertices, mean, axes: (0..rotation.ncols()).map(axis).collect() }
}

/// A chain in overlapping regions, at most one for each vertex.
fn chain(count: usize, regions: usize, random: &mut Random) -> Arc<Layout> {
    let points = (0..count as i32).map(|v| [20 * v, random.below(30) as i32, random.below(30) as i32]).collect();
    let pose = Pose { points, welds: (0..count as u32).collect(), clusters: Vec::new() };
    let graph = Graph::undirected(count, &(1..count as u32).map(|v| [v - 1, v]).collect::<Vec<_>>());
    let labels = (0..count).map(|v| (regions * v / count) as u32).collect();
    Arc::new(Layout::new(&pose, &graph, &Regions { labels, count: count.min(regions), bodies: 0, rings: 2 }))
}
