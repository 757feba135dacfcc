//! Reconstruction and corrections on the device against their CPU twin, on models and rows of any size.

use std::sync::Arc;

use i3d_gpu::backend::cpu::{self, Frames};
use i3d_gpu::backend::gpu::{Gpu, Tuning};
use i3d_gpu::backend::{Backend, Bound, Corrected};
use i3d_gpu::coding::grid::Grid;
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::model::{Axis, Model, padded};
use i3d_gpu::coding::reconstruct::{Motion, Source};
use i3d_gpu::coding::samples::{Shape, stride};
use i3d_gpu::math::random::Random;

use crate::{chain, gpus, own_gpu, shapes};

const BOUND: Bound = Bound { grid: Grid { exponent: -3, quantum: 140 }, radius: 140 };

/// A block's components, and how many of them are wide.
type Counts = [usize; 2];

fn random(random: &mut Random, bits: u32) -> i32 {
    random.bits() as i32 >> (32 - bits)
}

/// Wide entries and directions have so many bits. With 32 every sum wraps.
fn random_model(shape: Shape, [count, wide]: Counts, is_joint: bool, bits: u32, source: &mut Random) -> Model {
    let axes = if is_joint { 1 } else { shape.channels };
    let length = padded(shape.frames, shape.channels / axes);
    let vector = |k: usize| Vec::from_iter((0..length).map(|_| random(source, if k < wide { bits } else { bits / 2 })));
    let vectors: Vec<_> = (0..count).map(vector).collect();
    let axis = |axis: usize| {
        let (wide, weak) = (0..count).filter(|k| k * 5 % axes == axis).partition(|&k| k < wide);
        Axis::new(wide, weak, length, |k| vectors[k].iter().copied())
    };
    let direction = |_| std::array::from_fn(|channel| if channel < axes { random(source, bits) } else { 0 });
    let rotation = (0..if is_joint { 0 } else { axes }).map(direction).collect();
    let mean = (0..shape.dimensions()).map(|_| random(source, 12)).collect();
    Model::new(mean, rotation, (0..axes).map(axis).collect(), shape)
}

struct Case {
    layout: Arc<Layout>,
    models: Vec<Model>,
    rows: Vec<i32>,
    motion: Motion,
}

impl Case {
    /// Its blocks are joint and per-axis in turn.
    fn modelled(shape: Shape, blocks: &[Counts], bits: u32) -> Self {
        let mut source = Random(shape.values() as u64);
        let layout = chain(shape.vertices, blocks.len(), &mut source);
        let stride = stride(blocks.iter().map(|counts| counts[0]));
        let mut models = Vec::new();
        let mut rows = Vec::new();
        for (number, (block, &counts)) in layout.blocks.iter().zip(blocks).enumerate() {
            models.push(random_model(shape, counts, number % 2 == 1, bits, &mut source));
            let width = |place: usize| if place % stride < counts[1] { 2 * bits - 32 } else { bits / 2 };
            rows.extend((0..block.rows.len() * stride).map(|place| random(&mut source, width(place))));
        }
        let sources = models.iter().cloned().map(Source::Model).collect();
        let motion = Motion::new(shape, BOUND.grid, sources, &layout, &rows, stride);
        Self { layout, models, rows, motion }
    }

    fn given(shape: Shape) -> Self {
        let mut source = Random(1);
        let layout = chain(shape.vertices, 3, &mut source);
        let rows: Vec<i32> = (0..layout.rows.len() * shape.pitch()).map(|_| random(&mut source, 20)).collect();
        let sources = layout.blocks.iter().map(|_| Source::Given(shape.dimensions())).collect();
        let mut motion = Motion::new(shape, BOUND.grid, sources, &layout, &[], 0);
        motion.give(&layout, &Vec::from_iter(0..shape.dimensions()), &rows, shape.pitch());
        Self { layout, models: Vec::new(), rows, motion }
    }

    /// The decoded samples, each value moved by so many grid units.
    fn frames(&self, mut error: impl FnMut(&mut Random) -> f32) -> Vec<Arc<[f32]>> {
        let mut source = Random(2);
        let all = 0..self.motion.shape.frames;
        let mut samples = self.motion.scan(&self.layout, std::slice::from_ref(&all), |_, _| ()).0.remove(0);
        let mut moved =
            |frame: &[f32]| frame.iter().map(|value| value + error(&mut source) * BOUND.grid.unit()).collect();
        samples.frames_mut().map(|(_, frame)| moved(frame)).collect()
    }

    /// Holds each GPU to the CPU.
    fn compare(&self, gpus: &[Arc<Gpu>], frames: &[Arc<[f32]>], taps: &[[u32; 2]]) -> Corrected {
        let frames = Frames::new(frames, self.motion.shape);
        let wanted = cpu::correct::correct(frames, &self.motion, &self.layout, BOUND, taps);
        for gpu in gpus {
            let found =
                gpu.correct(frames, &self.layout, &Vec::from_iter(&self.models), &self.rows, BOUND, taps).unwrap();
            assert!(found.taps == wanted.taps, "the samples differ in {:?}", frames.shape);
            assert!(found.corrections == wanted.corrections, "the corrections differ in {:?}", frames.shape);
        }
        wanted
    }

    /// With a tap on every sample, and errors of every kind.
    fn compare_all(&self) {
        let shape = self.motion.shape;
        let taps =
            (0..shape.vertices as u32).flat_map(|vertex| (0..shape.frames as u32).map(move |frame| [vertex, frame]));
        self.compare(&gpus(), &self.frames(any_error), &Vec::from_iter(taps));
    }
}

/// Mostly around the bound, in halves so that roundings and axes tie; sometimes far beyond it.
fn any_error(source: &mut Random) -> f32 {
    match source.below(40) {
        0 => (source.bits() as i32 >> source.below(32)) as f32,
        1 => [f32::NAN, f32::INFINITY, -1e30][source.below(3)],
        2..12 => [-140.5, -100.0, 100.0, 140.5, 210.0][source.below(5)],
        _ => (source.below(500) as f32 - 250.0) / 2.0,
    }
}

#[test]
fn samples_and_corrections_equal_their_twins_around_every_edge() {
    for shape in shapes() {
        Case::modelled(shape, &[[7, 2], [33, 16], [70, 0], [18, 17], [0, 0], [1, 1]], 24).compare_all();
        Case::given(shape).compare_all();
    }
}

#[test]
fn sums_that_wrap_equal_their_twins() {
    for channels in 1..=4 {
        Case::modelled(Shape { vertices: 70, frames: 9, channels }, &[[40, 20], [21, 3]], 32).compare_all();
    }
}

#[test]
fn the_longest_segment_and_many_blocks_equal_their_twins() {
    Case::modelled(Shape { vertices: 20, frames: 512, channels: 4 }, &[[9, 1], [9, 1]], 24).compare_all();
    Case::modelled(Shape { vertices: 1500, frames: 3, channels: 3 }, &[[5, 1]; 256], 24).compare_all();
}

#[test]
fn more_corrections_than_a_buffer_holds_all_come_down() {
    let Some(gpu) = own_gpu(Tuning { side: 4, buffer_bytes: 1 << 16, ..Tuning::default() }) else { return };
    let case = Case::modelled(Shape { vertices: 270, frames: 20, channels: 3 }, &[[4, 1]], 24);
    let found = case.compare(&[Arc::clone(&gpu)], &case.frames(|_| 1e5), &[]);
    assert_eq!(found.corrections.len(), 270 * 20);
    assert!(gpu.traffic().bytes_down > 1 << 16);
}

#[test]
fn a_usual_correction_comes_down_in_under_three_bytes_and_none_in_none() {
    let Some(gpu) = own_gpu(Tuning::default()) else { return };
    let case = Case::modelled(Shape { vertices: 600, frames: 100, channels: 3 }, &[[4, 1]; 3], 24);
    assert!(case.compare(&[Arc::clone(&gpu)], &case.frames(|_| 0.0), &[]).corrections.is_empty());
    assert!(gpu.traffic().bytes_down < 100);
    let found = case.compare(&[Arc::clone(&gpu)], &case.frames(|source| 110.0 * source.signed() as f32), &[]);
    let count = found.corrections.len() as u64;
    assert!(count > 3000 && gpu.traffic().bytes_down < 3 * count, "{:?} for {count}", gpu.traffic());
}
