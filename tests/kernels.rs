//! Each kernel against its CPU twin and against an `f64` reference, at sizes around workgroup and tile edges.

mod common;

use std::sync::{Arc, LazyLock};

use i3d_gpu::backend::cpu::{Cpu, Frames};
use i3d_gpu::backend::gpu::Tuning;
use i3d_gpu::backend::twin::Twin;
use i3d_gpu::backend::{Axis, Backend, CLUSTER, Cloud, Member, Projection, REACH, Search, Window};
use i3d_gpu::coding::basis::{Basis, Component, Curve};
use i3d_gpu::coding::grid::Grid;
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::pose::Pose;
use i3d_gpu::coding::predict::{Predictor, Rule};
use i3d_gpu::coding::reconstruct::{Motion, Source};
use i3d_gpu::coding::regions::Regions;
use i3d_gpu::coding::samples::{Shape, stride};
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

/// Runs a test on the CPU, and on the GPU at each workgroup size, with the named kernel held to its twin.
fn on_each_backend(kernel: &str, test: impl Fn(&dyn Backend)) {
    static SMALLER: LazyLock<Vec<Arc<dyn Backend>>> = LazyLock::new(|| {
        let tunings = [(8, 3), (4, 50)].map(|(side, groups)| Tuning { side, groups, ..Tuning::default() });
        tunings.into_iter().filter_map(common::gpu).collect()
    });
    test(&Cpu);
    for gpu in common::shared_gpu().iter().flat_map(|gpu| [gpu].into_iter().chain(&*SMALLER)) {
        let twin = Twin::new(gpu.clone());
        test(&twin);
        let agreements = twin.agreements();
        assert!(agreements[kernel].calls > 0 && agreements.values().all(|found| found.holds()), "{agreements:?}");
    }
}

fn random_frames(shape: Shape, amplitude: f64) -> Vec<Arc<[f32]>> {
    let mut random = Random(shape.values() as u64);
    let mut frame = || (0..shape.vertices * shape.channels).map(|_| (amplitude * random.signed()) as f32).collect();
    (0..shape.frames).map(|_| frame()).collect()
}

/// A window whose ring has wrapped.
fn window(backend: &dyn Backend, shape: Shape, frames: &[Arc<[f32]>]) -> Box<dyn Window> {
    let mut window = backend.window(Shape { frames: shape.frames + 1, ..shape }).unwrap();
    for _ in 0..3 {
        window.push(&[vec![7.0; frames[0].len()].into()]).unwrap();
        window.advance(1);
    }
    window.push(frames).unwrap();
    window
}

fn trajectory(frames: Frames, vertex: u32) -> DVector<f64> {
    DVector::from_vec(
        (0..frames.shape.frames).flat_map(|frame| frames.get(vertex, frame)).map(|&x| f64::from(x)).collect(),
    )
}

/// A block's centred and scaled trajectories, one to a column.
fn centred(frames: Frames, scale: f64, block: &Cloud) -> DMatrix<f64> {
    let mean = DVector::from_iterator(block.mean.len(), block.mean.iter().map(|&x| f64::from(x)));
    DMatrix::from_columns(
        &block.vertices.iter().map(|&vertex| (trajectory(frames, vertex) - &mean) * scale).collect::<Vec<_>>(),
    )
}

/// All vertices backwards, every third one, and one alone, each with its own number of random vectors.
fn blocks(shape: Shape, counts: [usize; 3]) -> Vec<Projection> {
    let (mut random, all) = (Random(9), 0..shape.vertices as u32);
    let lists: [Vec<u32>; 3] = [all.clone().rev().collect(), all.step_by(3).collect(), vec![0]];
    let block = |(vertices, count)| {
        let vectors = DMatrix::from_fn(shape.dimensions(), count, |_, _| 0.1 * random.signed() as f32);
        joint(vertices, (0..shape.dimensions()).map(|_| random.signed() as f32).collect(), vectors)
    };
    lists.into_iter().zip(counts).map(block).collect()
}

fn joint(vertices: Vec<u32>, mean: Vec<f32>, vectors: DMatrix<f32>) -> Projection {
    let axis = Axis { direction: Vec::new(), components: (0..vectors.ncols()).collect(), vectors };
    Projection { vertices, mean, axes: vec![axis] }
}

fn cloud(block: &Projection) -> Cloud {
    Cloud { vertices: block.vertices.clone(), mean: block.mean.clone() }
}

#[test]
fn assign_finds_the_best_capped_split_of_a_pair() {
    let gap = |a: &Member, b: &Member| (0..3).map(|i| f64::from(a.point[i] - b.point[i]).powi(2)).sum::<f64>();
    on_each_backend("assign", |backend| {
        let mut random = Random(1);
        for (sizes, extent) in [
            ([64, 64], 16384),
            ([1, 1], 9),
            ([63, 2], 16384),
            ([40, 50], 3),
            ([10, 30], 2),
            ([5, 40], 4),
            ([64, 63], 1),
        ] {
            let member = |i: usize| match i % CLUSTER < sizes[i / CLUSTER % 2] {
                true => Member { point: [0; 3].map(|_| random.below(extent) as i32), vertex: i as u32 },
                false => Member::ABSENT,
            };
            let before: Vec<Member> = (0..10 * CLUSTER).map(member).collect();
            let mut clusters = backend.clusters(&before).unwrap();
            let centres = clusters.assign(&[]).wait().unwrap();
            clusters.assign(&[(0..5).map(|pair| [2 * pair, 2 * pair + 1]).collect()]).wait().unwrap();
            let after = clusters.members().wait().unwrap();
            for ((before, after), centres) in
                before.chunks(2 * CLUSTER).zip(after.chunks(2 * CLUSTER)).zip(centres.chunks(2))
            {
                let mut all: Vec<_> = before.iter().filter(|member| member.is_present()).collect();
                all.sort_by(|a, b| {
                    (gap(a, &centres[0]) - gap(a, &centres[1])).total_cmp(&(gap(b, &centres[0]) - gap(b, &centres[1])))
                });
                let cost = |cut: usize| {
                    all.iter().enumerate().map(|(i, member)| gap(member, &centres[usize::from(i >= cut)])).sum()
                };
                let best = (1..all.len())
                    .filter(|cut| *cut.max(&(all.len() - cut)) <= CLUSTER)
                    .map(cost)
                    .fold(f64::MAX, f64::min);
                let placed = after.iter().enumerate().filter(|(_, member)| member.is_present());
                assert_eq!(placed.clone().count(), all.len());
                assert_eq!(
                    placed.map(|(i, member)| gap(member, &centres[i / CLUSTER])).sum::<f64>(),
                    best,
                    "{sizes:?}"
                );
            }
            clusters.assign(&[vec![[1, 2], [4, 3]], vec![[0, 2], [9, 1]]]).wait().unwrap();
        }
    });
}

#[test]
fn mmd_matches_its_definition() {
    on_each_backend("mmd", |backend| {
        for (shape, bandwidth) in
            shapes().filter(|shape| shape.frames > 1).flat_map(|shape| [(shape, 0.0), (shape, 30.0)])
        {
            let values = random_frames(shape, 1.0);
            let search = Search { sample: (0..shape.vertices as u32).rev().collect(), bandwidth, floor: 0.25 };
            let scores = window(backend, shape, &values).mmd(shape, 0.5, &search).wait().unwrap();

            let step = |pair: &[Arc<[f32]>]| {
                DVector::from_fn(pair[0].len(), |i, _| 0.5 * (f64::from(pair[1][i]) - f64::from(pair[0][i])))
            };
            let (steps, count) = (values.windows(2).map(step).collect::<Vec<_>>(), shape.vertices as f64);
            let motion =
                steps.iter().map(|step| step.norm_squared() / count).sum::<f64>() / steps.len() as f64 + 0.0625;
            let variance = if bandwidth > 0.0 { f64::from(bandwidth).powi(2) } else { motion };
            let mean_kernel = |a: &[DVector<f64>], b: &[DVector<f64>]| {
                let pairs = a.iter().flat_map(|a| b.iter().map(move |b| (a - b).norm_squared() / count));
                pairs.map(|squared| (-squared / (2.0 * variance)).exp()).sum::<f64>() / (REACH * REACH) as f64
            };
            assert_eq!(scores.len(), shape.frames);
            for (frame, score) in scores.into_iter().enumerate() {
                let both = frame.checked_sub(REACH).and_then(|start| steps.get(start..frame + REACH));
                let wanted = both.map(|steps| steps.split_at(REACH)).map_or(0.0, |(before, after)| {
                    let discrepancy =
                        mean_kernel(before, before) - 2.0 * mean_kernel(before, after) + mean_kernel(after, after);
                    discrepancy / (1.0 - (-motion / (2.0 * variance)).exp())
                });
                assert!((f64::from(score) - wanted).abs() < 1e-4, "{shape:?}, frame {frame}: {score} for {wanted}");
            }
        }
    });
}

#[test]
fn stretch_is_the_range_of_an_edges_length() {
    on_each_backend("stretch", |backend| {
        for shape in shapes() {
            let values = random_frames(shape, 1.0);
            let (frames, edges) =
                (Frames::new(&values, shape), (1..shape.vertices as u32).map(|v| [v, v / 2]).collect::<Vec<_>>());
            let found = window(backend, shape, &values).stretch(shape, 2.0, &edges).wait().unwrap();
            assert_eq!(found.len(), edges.len());
            for (&[a, b], stretch) in edges.iter().zip(found) {
                let gaps = (trajectory(frames, a) - trajectory(frames, b)) * 2.0;
                let lengths = DMatrix::from_column_slice(shape.channels, shape.frames, gaps.as_slice())
                    .map(|x| x * x)
                    .row_sum()
                    .map(f64::sqrt);
                assert!((f64::from(stretch) - (lengths.max() - lengths.min())).abs() < 1e-5, "{shape:?}");
            }
        }
    });
}

#[test]
fn covariance_matches_f64() {
    on_each_backend("covariance", |backend| {
        // The last shape has two partial sums.
        for shape in shapes().chain([Shape { vertices: 8193, frames: 2, channels: 3 }]) {
            let (values, blocks) =
                (random_frames(shape, 1.0), blocks(shape, [0; 3]).iter().map(cloud).collect::<Vec<_>>());
            let found = window(backend, shape, &values).covariance(shape, 4.0, &blocks).wait().unwrap();
            assert_eq!(found.len(), blocks.len());
            for (block, found) in blocks.iter().zip(found) {
                let centred = centred(Frames::new(&values, shape), 4.0, block);
                let wanted = &centred * centred.transpose();
                assert!((found - &wanted).amax() < 1e-5 * wanted.amax(), "{shape:?}");
            }
        }
    });
}

#[test]
fn covariance_keeps_eigenvalues_eleven_decades_below_the_largest() {
    let (shape, mut random) = (Shape { vertices: 1500, frames: 8, channels: 3 }, Random(2));
    let axes = DMatrix::from_fn(24, 24, |_, _| random.signed()).qr().q();
    let data = axes * DMatrix::from_fn(24, 1500, |axis, _| random.signed() * 10f64.powf(-5.5 * axis as f64 / 23.0));
    let values: Vec<Arc<[f32]>> =
        (0..8).map(|frame| data.rows(3 * frame, 3).iter().map(|&x| x as f32).collect()).collect();
    let (frames, vertices) = (Frames::new(&values, shape), (0..1500).collect::<Vec<_>>());
    let block = [Cloud { vertices, mean: vec![0.0; 24] }];
    let wanted = centred(frames, 1.0, &block[0]).singular_values().min().powi(2);
    on_each_backend("covariance", |backend| {
        let found =
            window(backend, shape, &values).covariance(shape, 1.0, &block).wait().unwrap()[0].symmetric_eigenvalues();
        assert!(
            found.max() > 1e10 * wanted && (found.min() / wanted - 1.0).abs() < 0.05,
            "{} for {wanted}",
            found.min()
        );
    });
}

#[test]
fn project_matches_f64() {
    on_each_backend("project", |backend| {
        for shape in shapes() {
            let (values, mut blocks, mut random) = (random_frames(shape, 1.0), blocks(shape, [65, 1, 0]), Random(4));
            // The second block is per axis, and its axes take the components in turn.
            let axis = |axis: usize| Axis {
                direction: (0..shape.channels).map(|_| random.signed() as f32).collect(),
                components: (0..7).map(|place| place * shape.channels + axis).collect(),
                vectors: DMatrix::from_fn(shape.frames, 7, |_, _| 0.1 * random.signed() as f32),
            };
            blocks[1].axes = (0..shape.channels).map(axis).collect();
            let found = window(backend, shape, &values).project(shape, 4.0, &blocks, 80).wait().unwrap();
            let product = |block: &Projection| {
                let product = block.vectors().map(f64::from).transpose()
                    * centred(Frames::new(&values, shape), 4.0, &cloud(block));
                Vec::from(product.resize_vertically(80, 0.0).data)
            };
            let wanted: Vec<f64> = blocks.iter().flat_map(product).collect();
            assert_eq!(found.len(), wanted.len());
            assert!(
                found.iter().zip(wanted).all(|(&found, wanted)| (f64::from(found) - wanted).abs() < 1e-4),
                "{shape:?}"
            );
        }
    });
}

/// A chain in overlapping regions, at most one for each vertex.
fn chain(count: usize, regions: usize, random: &mut Random) -> Arc<Layout> {
    let points = (0..count as i32).map(|v| [20 * v, random.below(30) as i32, random.below(30) as i32]).collect();
    let pose = Pose { points, welds: (0..count as u32).collect(), clusters: Vec::new() };
    let graph = Graph::undirected(count, &(1..count as u32).map(|v| [v - 1, v]).collect::<Vec<_>>());
    let labels = (0..count).map(|v| (regions * v / count) as u32).collect();
    Arc::new(Layout::new(&pose, &graph, &Regions { labels, count: count.min(regions), bodies: 0, rings: 2 }))
}

/// A [`chain`] with wide and weak components, projected and predicted.
struct Predicted {
    layout: Arc<Layout>,
    predictors: Vec<Predictor>,
    stride: usize,
    targets: Vec<f32>,
    symbols: Vec<i32>,
}

impl Predicted {
    fn new(backend: &dyn Backend, shape: Shape, learned: usize) -> Self {
        let (mut random, values) = (Random(3), random_frames(shape, 1500.0));
        let layout = chain(shape.vertices, 3, &mut random);
        let (mut predictors, mut blocks) = (Vec::new(), Vec::new());
        for (block, [components, wide]) in layout.blocks.iter().zip([[67, 18], [16, 3], [0, 0]]) {
            let mut rules: Vec<_> = (0..components).map(|k| Rule::new(k as i32 % 16, k % 7 != 3)).collect();
            rules.resize(stride([components]), Rule::default());
            predictors.push(Predictor {
                components,
                wide,
                learned: learned.min(components),
                rules,
                rounding: wide as i32 % 4,
            });
            // Wide targets reach millions, and some weak ones pass an i16.
            let vectors = DMatrix::from_fn(shape.dimensions(), components, |_, k| {
                random.signed() as f32 * if k < wide { 900.0 } else { 4.0 }
            });
            blocks.push(joint(layout.vertices[block.rows.clone()].to_vec(), vec![0.0; shape.dimensions()], vectors));
        }
        let mut window = window(backend, shape, &values);
        let stride = stride(predictors.iter().map(|predictor| predictor.components));
        let targets = window.project(shape, 1.0, &blocks, stride).wait().unwrap();
        let symbols = window.predict(&layout, &predictors).wait().unwrap();
        Self { layout, predictors, stride, targets, symbols }
    }

    /// The coefficients with fixed weights in `f64`, which holds every sum exactly. Asserts each symbol on the way.
    fn coefficients(&self) -> Vec<f64> {
        let (stride, mut coefficients) = (self.stride, vec![0.0; self.symbols.len()]);
        for (block, predictor) in self.layout.blocks.iter().zip(&self.predictors) {
            for (row, k) in block.rows.clone().flat_map(|row| (0..predictor.components).map(move |k| (row, k))) {
                let (own, Rule(rule), at) = (self.layout.rows[row], predictor.rules[k], row * stride + k);
                let of = |i: usize| coefficients[(block.rows.start + own.neighbours[i] as usize) * stride + k];
                let sum: f64 = (1..12).map(|i| f64::from(own.weights[i]) * (of(i) - of(0))).sum();
                let wrapped = f64::from((sum + 2048.0) as i64 as i32);
                let predicted = f64::from(rule % 2) * (of(0) + (wrapped / 4096.0).floor());
                let step = (8.0 - (f64::from(own.influence * (rule / 2)) / 16.0).round()).max(2.0);
                let error = f64::from(self.targets[at]).round_ties_even() - predicted;
                let rounding = (f64::from(predictor.rounding) * step / 8.0).floor();
                let symbol = ((error.abs() + rounding) / step).floor().copysign(error);
                assert_eq!(f64::from(self.symbols[at]), symbol, "row {row}, component {k}");
                let coefficient = predicted + step * symbol;
                coefficients[at] = if k < predictor.wide { coefficient } else { coefficient.clamp(-32768.0, 32767.0) };
            }
        }
        coefficients
    }
}

#[test]
fn predict_matches_f64() {
    on_each_backend("predict", |backend| {
        let largest = shapes().flat_map(|shape| Predicted::new(backend, shape, 0).coefficients()).fold(0.0, f64::max);
        assert!(largest > 1e6, "no coefficient was wide");
    });
}

#[test]
fn learning_matches_its_twin_on_noise_of_every_size() {
    on_each_backend("predict", |backend| {
        for shape in shapes().filter(|shape| shape.vertices > 1) {
            let [fixed, learnt] = [0, 32].map(|learned| Predicted::new(backend, shape, learned).symbols);
            assert!(fixed != learnt, "{shape:?}");
        }
    });
}

#[test]
fn weights_learn_a_rule_that_the_pose_does_not_show() {
    let (shape, mut random) = (Shape { vertices: 40, frames: 64, channels: 1 }, Random(9));
    let layout = chain(shape.vertices, 1, &mut random);
    let (last, vertices) = (layout.rows.len() - 1, layout.vertices[..layout.rows.len()].to_vec());
    // The last row follows its second and third neighbours, and all others are noise.
    let follows = [1, 2].map(|i| vertices[layout.rows[last].neighbours[i] as usize] as usize);
    let values = random_frames(shape, 5000.0).into_iter().map(|frame| {
        let mut frame = frame.to_vec();
        frame[vertices[last] as usize] = 1.5 * frame[follows[0]] - 0.5 * frame[follows[1]];
        frame.into()
    });
    let (values, vectors) = (values.collect::<Vec<_>>(), DMatrix::identity(64, 64));
    let blocks = [joint(vertices, vec![0.0; 64], vectors)];
    on_each_backend("predict", |backend| {
        let [fixed, learnt] = [0, 32].map(|learned| {
            let mut window = window(backend, shape, &values);
            window.project(shape, 1.0, &blocks, 64).wait().unwrap();
            let predictor =
                Predictor { components: 64, wide: 0, learned, rules: vec![Rule::new(0, true); 64], rounding: 4 };
            window.predict(&layout, &[predictor]).wait().unwrap()[last * 64 + 32..]
                .iter()
                .map(|s| s.abs())
                .max()
                .unwrap()
        });
        assert!(fixed > 500 && learnt < 10, "{fixed} steps with fixed weights, {learnt} with learnt ones");
    });
}

#[test]
fn dispatches_and_waits_do_not_grow_with_the_blocks() {
    let (shape, counts) = (Shape { vertices: 3000, frames: 6, channels: 3 }, [1, 40]);
    let traffic = counts.map(|regions| {
        let (backend, layout) = (common::gpu(Tuning::default())?, chain(shape.vertices, regions, &mut Random(5)));
        let block = |rows: std::ops::Range<usize>| {
            joint(layout.vertices[rows].to_vec(), vec![0.0; 18], DMatrix::identity(18, 16))
        };
        let blocks: Vec<_> = layout.blocks.iter().map(|it| block(it.rows.clone())).collect();
        let predictor =
            Predictor { components: 16, wide: 0, learned: 16, rules: vec![Rule::new(0, true); 16], rounding: 4 };
        let mut window = window(&*backend, shape, &random_frames(shape, 100.0));
        window.covariance(shape, 1.0, &blocks.iter().map(cloud).collect::<Vec<_>>()).wait().unwrap();
        drop(window.project(shape, 1.0, &blocks, 16));
        window.predict(&layout, &vec![predictor; regions]).wait().unwrap();
        Some(backend.traffic())
    });
    let [Some(one), Some(many)] = traffic else { return };
    assert!(many.dispatches <= one.dispatches && many.waits == 2 && one.waits == 2, "{one:?} and {many:?}");
}

/// A basis of random curves whose steps are 1.
fn random_basis(shape: Shape, [count, wide]: [usize; 2], is_joint: bool, random: &mut Random) -> Basis {
    let mut values = |count: usize, most: f64| (0..count).map(|_| (most * random.signed()) as i32).collect();
    let (lag, entries) = if is_joint { (shape.channels, 0) } else { (1, shape.channels.pow(2)) };
    let component = |k: usize| Component {
        axis: k * 5 % (shape.channels / lag),
        rule: Rule::default(),
        curve: Curve { level: 0, values: values(shape.frames * lag, if k < wide { 1e7 } else { 2e5 }) },
    };
    let (components, mean) =
        ((0..count).map(component).collect(), Curve { level: 0, values: values(shape.dimensions(), 500.0) });
    Basis { trim: 0, mean, rotation: values(entries, 16384.0), wide, lessons: 0, components }
}

/// One value of a row's trajectory in `f64`, which holds every sum exactly.
fn reconstruct(basis: &Basis, coefficients: &[f64], channels: usize, [frame, channel]: [usize; 2]) -> f64 {
    let along = |axis: usize, place: usize| {
        let terms = basis.components.iter().zip(coefficients).enumerate().filter(|(_, (own, _))| own.axis == axis);
        let (mut wide, mut weak) = (0.0, 0.0);
        for (k, (component, coefficient)) in terms {
            match f64::from(component.curve.values[place]) {
                entry if k < basis.wide => wide += coefficient * entry,
                entry => weak += coefficient * (entry / 65536.0 + 0.5).floor(),
            }
        }
        (wide / 16_777_216.0 + 0.5).floor() + (weak / 256.0 + 0.5).floor()
    };
    let turned = || (0..channels).map(|axis| along(axis, frame) * f64::from(basis.rotation[axis * channels + channel]));
    let place = frame * channels + channel;
    let sum = if basis.rotation.is_empty() { along(0, place) } else { (turned().sum::<f64>() / 16384.0 + 0.5).floor() };
    f64::from(basis.mean.values[place]) + sum
}

#[test]
fn reconstruction_matches_f64_in_both_forms_from_any_strip() {
    for (shape, is_joint) in shapes().flat_map(|shape| [(shape, true), (shape, false)]) {
        let (case, mut random) = (Predicted::new(&Cpu, shape, 0), Random(6));
        let (layout, coefficients) = (&case.layout, case.coefficients());
        let basis = |own: &Predictor| random_basis(shape, [own.components, own.wide], is_joint, &mut random);
        let bases: Vec<Basis> = case.predictors.iter().map(basis).collect();
        let sources = bases.iter().map(|basis| Source::Model(basis.model(shape))).collect();
        let rows: Vec<i32> = coefficients.iter().map(|&value| value as i32).collect();
        let motion = Motion::new(shape, Grid { exponent: 0, quantum: 1 }, sources, layout, &rows, case.stride);
        for first in [0, (shape.frames - 1) / 4 * 4] {
            let (samples, _) = motion.samples(layout, first..shape.frames, |_, _| ());
            for (vertex, frame) in
                (0..shape.vertices).flat_map(|it| (first..shape.frames).map(move |frame| (it, frame)))
            {
                for (channel, &found) in samples.get(vertex, frame).iter().enumerate() {
                    let mix = layout.mixes[vertex];
                    let [own, guest] = [mix.own, mix.guest].map(|row| {
                        let basis = &bases[layout.blocks.partition_point(|block| block.rows.end <= row as usize)];
                        reconstruct(
                            basis,
                            &coefficients[row as usize * case.stride..],
                            shape.channels,
                            [frame, channel],
                        )
                    });
                    let wanted = own + ((guest - own) * f64::from(mix.share) / 8.0 + 0.5).floor();
                    assert_eq!(found, wanted as f32, "{shape:?}: vertex {vertex}, frame {frame}");
                }
            }
        }
    }
}
