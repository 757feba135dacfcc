//! Each of the CPU's kernels on one thread. `peers.py` sets the matrix products beside a library's.

use std::sync::Arc;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use i3d_gpu::backend::cpu::{self, Cpu, Frames};
use i3d_gpu::backend::{Axis, Backend, CLUSTER, Member, Projection, Search};
use i3d_gpu::coding::Version;
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::pose::Pose;
use i3d_gpu::coding::predict::{Predictor, Rule, restore};
use i3d_gpu::coding::regions::Regions;
use i3d_gpu::coding::samples::Shape;
use i3d_gpu::coding::survey::Survey;
use i3d_gpu::coding::symbols::{self, Coded, Groups, Matrices};
use i3d_gpu::format::bytes::Reader;
use i3d_gpu::io::generated::{Sea, grid};
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::Source;
use nalgebra::DMatrix;

const SIDE: usize = 128;
const VERTICES: usize = SIDE * SIDE;
/// The frames and the components of a segment at fast effort, and of one at default effort.
const SEGMENTS: [[usize; 2]; 2] = [[64, 96], [200, 192]];

fn sea(frames: usize) -> (Vec<Arc<[f32]>>, Shape) {
    let mut sea = Sea::new(SIDE, frames);
    let values = (0..frames).map(|index| sea.frame(index).unwrap().vertices(0).unwrap().values.clone());
    (values.collect(), Shape { vertices: VERTICES, frames, channels: 3 })
}

fn projection(shape: Shape, components: usize, vertices: Vec<u32>) -> Projection {
    let mut random = Random(1);
    let vectors = DMatrix::from_fn(shape.dimensions(), components, |_, _| random.signed() as f32);
    let axis = Axis { direction: Vec::new(), components: (0..components).collect(), vectors };
    Projection { vertices, mean: vec![0.0; shape.dimensions()], axes: vec![axis] }
}

/// Their elements are float operations, and their times include the gathering of trajectories from frames.
fn products(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("product");
    for [frames, components] in SEGMENTS {
        let (values, shape) = sea(frames);
        let (frames, size, all) = (Frames::new(&values, shape), shape.dimensions(), Vec::from_iter(0..VERTICES as u32));
        let cloud = [all.clone()];
        group.throughput(Throughput::Elements((VERTICES * size * (size + 1)) as u64));
        group.bench_function(format!("covariance/{VERTICES}x{size}"), |bencher| {
            bencher.iter(|| cpu::covariance::moments(frames, 1.0, &cloud));
        });
        let block = [projection(shape, components, all)];
        group.throughput(Throughput::Elements((2 * VERTICES * size * components) as u64));
        group.bench_function(format!("project/{VERTICES}x{size}x{components}"), |bencher| {
            bencher.iter(|| cpu::project::project(frames, 1.0, &block, components));
        });
    }
    group.finish();
}

/// Their elements are vertices.
fn others(criterion: &mut Criterion) {
    let (mut group, [frames, components]) = (criterion.benchmark_group("vertices"), SEGMENTS[0]);
    group.throughput(Throughput::Elements(VERTICES as u64));
    let ((values, shape), topology) = (sea(frames), grid(SIDE));
    let points =
        values[0].as_chunks().0.iter().map(|point: &[f32; 3]| point.map(|x| (50.0 * x) as i32 + 999)).collect();
    let pose = Pose { points, welds: (0..VERTICES as u32).collect(), clusters: Vec::new() };
    let (frames, graph) = (Frames::new(&values, shape), Pose::graph(&pose.welds, &topology));

    let members: Vec<Member> = (0..).zip(&pose.points).map(|(vertex, &point)| Member { point, vertex }).collect();
    let pairs = [(0..(VERTICES / CLUSTER) as u32).step_by(4).flat_map(|it| [[it, it + 2], [it + 1, it + 3]]).collect()];
    group.bench_function("assign", |bencher| bencher.iter(|| Cpu.clusters(&members).unwrap().assign(&pairs)));
    let search = Search { sample: (0..VERTICES as u32).collect(), bandwidth: 0.0, floor: 1e-4 };
    group.bench_function("mmd", |bencher| bencher.iter(|| cpu::mmd::mmd(frames, 1.0, &search)));
    let edges: Vec<_> = graph.edges().collect();
    group.bench_function("stretch", |bencher| bencher.iter(|| cpu::stretch::stretch(frames, 1.0, &edges)));
    group.bench_function("layout", |bencher| bencher.iter(|| Layout::new(&pose, &graph, &Regions::whole(VERTICES))));

    let layout = Layout::new(&pose, &graph, &Regions::whole(VERTICES));
    let targets =
        cpu::project::project(frames, 20.0, &[projection(shape, components, layout.vertices.clone())], components);
    let rules = vec![Rule::new(6, true); components];
    let predictor = |learned| [Predictor { components, wide: components, learned, rules: rules.clone(), rounding: 3 }];
    for (name, predictor) in [("predict", predictor(0)), ("learn", predictor(32))] {
        let predict = |targets| cpu::predict::predict(&layout, &predictor, targets);
        group.bench_function(name, |bencher| bencher.iter_batched(|| targets.clone(), predict, BatchSize::LargeInput));
    }
    let (symbols, matrices) =
        (cpu::predict::predict(&layout, &predictor(0), targets).0, Matrices::new(&layout, [components]));
    let write = || {
        let (groups, mut bytes) = (Groups { labels: vec![0; components], fills: vec![None] }, Vec::new());
        let survey = Survey::new(&matrices, &symbols);
        let tables = groups.tables(&survey.counts);
        symbols::write(&groups, &tables, &[], &survey.encode(&matrices, &symbols, &groups, &tables), &mut bytes);
        bytes
    };
    let (bytes, restore) = (write(), |symbols: &mut Vec<i32>| restore(&layout, &predictor(0), symbols));
    let read = || Coded::read(&matrices, &mut Reader(&bytes), Version::Two)?.decode();
    assert_eq!(read().unwrap(), symbols);
    group.bench_function("write symbols", |bencher| bencher.iter(write));
    group.bench_function("read symbols", |bencher| bencher.iter(read));
    group.bench_function("restore", |bencher| {
        bencher.iter_batched_ref(|| symbols.clone(), restore, BatchSize::LargeInput)
    });
    group.finish();
}

fn on_one_thread() -> Criterion {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("it is the first pool");
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
}

criterion_group! { name = benches; config = on_one_thread(); targets = products, others }
criterion_main!(benches);
