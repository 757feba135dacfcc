//! The cloth mode. Floats choose its symbols, but what a device makes of them must be what a decoder does.

use std::ops::Range;
use std::sync::Arc;

use i3d_gpu::backend::cpu::quantised::CpuQuantised;
use i3d_gpu::backend::cpu::{Cpu, CpuLoaded, Frames};
use i3d_gpu::backend::gpu::Tuning;
use i3d_gpu::backend::probe::Probe;
use i3d_gpu::backend::{Backend, Bound, ClothTrial, Loaded, Quantised, Quantiser, View};
use i3d_gpu::coding::cloth::Cloth;
use i3d_gpu::coding::grid::Grid;
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::pose::Pose;
use i3d_gpu::coding::regions::Regions;
use i3d_gpu::coding::samples::Shape;
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;

use crate::{common, gpus, load, on_each_backend, random_frames};

/// All values are in grid units.
const STEP: f32 = 200.0;
const BOUND: Bound = Bound { grid: Grid { exponent: 0, quantum: 4000 }, radius: 4000 };
/// The pose's lattice has so many steps to an edge.
const EDGE_STEPS: usize = 25;

/// A square sheet that rolls up and flutters.
struct Sheet {
    values: Vec<Arc<[f32]>>,
    shape: Shape,
    pose: Arc<Pose>,
    layout: Arc<Layout>,
    cloth: Cloth,
}

impl Sheet {
    fn new(side: usize, frames: usize, edge: f64, offset: f64) -> Self {
        let shape = Shape { vertices: side * side, frames, channels: 3 };
        let mut random = Random(3);
        let mut position = |vertex: usize, frame: usize| {
            let [u, v] = [vertex % side, vertex / side].map(|place| place as f64);
            let curvature = 0.1 + 0.08 * (0.3 * frame as f64).sin();
            let flutter = 0.3 * (0.5 * v + 0.4 * frame as f64).sin() + 0.02 * random.signed();
            let radius = 1.0 / curvature + flutter;
            let rolled = [radius * (curvature * u).sin(), v, radius * (curvature * u).cos() - 1.0 / curvature];
            rolled.map(|value| (edge * value + offset) as f32)
        };
        let values =
            (0..frames).map(|frame| (0..shape.vertices).flat_map(|it| position(it, frame)).collect()).collect();

        let point = |vertex: usize| [vertex % side, vertex / side, 0].map(|place| (place * EDGE_STEPS) as i32);
        let points = (0..shape.vertices).map(point).collect();
        let pose = Pose { points, welds: (0..shape.vertices as u32).collect(), clusters: Vec::new() };
        let regions = Regions { labels: vec![0; shape.vertices], count: 1, bodies: 0, rings: 0 };
        let layout = Layout::new(&pose, &Pose::graph(&pose.welds, &grid(side)), &regions);
        let cloth = Cloth { lattice: edge / EDGE_STEPS as f64, step: STEP, boost: 3 };
        Self { values, shape, pose: Arc::new(pose), layout: Arc::new(layout), cloth }
    }

    fn frames(&self) -> Frames<'_> {
        Frames::new(&self.values, self.shape)
    }

    fn quantiser(&self) -> Quantiser {
        Quantiser::Cloth { cloth: self.cloth, rounding: 3, pose: Arc::clone(&self.pose) }
    }

    fn quantise(&self, backend: &dyn Backend) -> Box<dyn Quantised> {
        let (loaded, view) = load(backend, self.frames(), 1.0);
        loaded.quantise(&view, &self.layout, &self.quantiser()).unwrap()
    }

    /// Every sample as the back end has it, by vertex and frame.
    fn decoded(&self, quantised: &mut dyn Quantised) -> Vec<[i32; 4]> {
        let frames = self.shape.frames as u32;
        let taps = (0..self.shape.vertices as u32).flat_map(|vertex| (0..frames).map(move |frame| [vertex, frame]));
        quantised.correct(&[], BOUND, &Vec::from_iter(taps)).unwrap().taps
    }

    /// The root of the mean squared error of a value, in steps.
    fn error(&self, decoded: &[[i32; 4]]) -> f64 {
        let square = |(index, sample): (usize, &[i32; 4])| -> f64 {
            let source = self.frames().get((index / self.shape.frames) as u32, index % self.shape.frames);
            source.iter().zip(sample).map(|(&source, &value)| (f64::from(source) - f64::from(value)).powi(2)).sum()
        };
        (decoded.iter().enumerate().map(square).sum::<f64>() / self.shape.values() as f64).sqrt() / f64::from(STEP)
    }

    /// So many trials that differ in every parameter. Their probe has a third of the rows.
    fn trials(&self, frames: Range<usize>, count: usize) -> Vec<ClothTrial> {
        let sample: Vec<f32> = (0..self.shape.vertices).map(|vertex| [3.0, 0.0, 0.0][vertex / 60 % 3]).collect();
        let probe = Arc::new(Probe::new(&self.layout, &self.layout.blocks[0], &sample));
        let trial = |number: usize| ClothTrial {
            view: View { frames: frames.clone(), scale: 1.0 },
            probe: Arc::clone(&probe),
            pose: Arc::clone(&self.pose),
            cloth: Cloth { step: STEP + 40.0 * number as f32, boost: 5 * (number as i32 % 3), ..self.cloth },
            rounding: 4 - number as i32 % 3,
            radius: 140 - 10 * (number as i32 % 2),
        };
        (0..count).map(trial).collect()
    }
}

/// Runs either side of a register's lanes and of their own limit; edges from below a step to 2^15 steps; and a sheet
/// as far out as the grid goes.
fn sheets() -> impl Iterator<Item = Sheet> {
    let cases = [
        (2, 1, 2e4, 0.0),
        (9, 16, 100.0, 0.0),
        (13, 17, 2e4, 5e8),
        (21, 33, 2e4, 0.0),
        (10, 70, 2e5, -1e6),
        (17, 32, 7e6, 0.0),
    ];
    cases.into_iter().map(|(side, frames, edge, offset)| Sheet::new(side, frames, edge, offset))
}

#[test]
fn a_decoder_gets_the_trajectories_that_the_device_has() {
    // Noise stretches every edge until the sums wrap.
    let noise = |amplitude: f64| {
        let sheet = Sheet::new(12, 19, 3e3, 0.0);
        Sheet { values: random_frames(sheet.shape, amplitude), ..sheet }
    };
    for sheet in sheets().chain([noise(1e5), noise(5e8)]) {
        let view = View { frames: 0..sheet.shape.frames, scale: 1.0 };
        for gpu in gpus() {
            let mut quantised = sheet.quantise(&*gpu);
            let symbols = quantised.symbols().unwrap();
            let loaded = CpuLoaded::new(sheet.frames());
            let mut twin = CpuQuantised::with_symbols(&loaded, &view, &sheet.layout, &sheet.quantiser(), symbols);
            assert!(sheet.decoded(&mut *quantised) == sheet.decoded(&mut twin), "{:?}, {:?}", sheet.shape, sheet.cloth);
        }
    }
}

#[test]
fn errors_are_those_of_rounding_to_the_step_at_any_scale() {
    for sheet in sheets() {
        let size = |quantised: &mut dyn Quantised| -> f64 {
            quantised.symbols().unwrap().iter().map(|symbol| f64::from(symbol.abs() + 1).log2()).sum()
        };
        let wanted = size(&mut *sheet.quantise(&Cpu));
        on_each_backend(|backend| {
            let mut quantised = sheet.quantise(backend);
            let name = format!("{:?}, {:?} on {}", sheet.shape, sheet.cloth, backend.name());
            // Rounding up from five eighths gives 0.31. The axes have 15 bits, which the longest edges show.
            let error = sheet.error(&sheet.decoded(&mut *quantised));
            assert!(error < if sheet.cloth.lattice > 1e5 { 0.7 } else { 0.35 }, "{name}: {error} steps");
            let found = size(&mut *quantised);
            assert!((found - wanted).abs() <= 0.01 * wanted, "{name}: {found} bits of symbols for {wanted}");
        });
    }
}

fn compare_trials(backend: &dyn Backend) {
    let sheet = Sheet::new(30, 50, 2e4, 1e6);
    let mut trials = sheet.trials(0..50, 4);
    trials.extend(sheet.trials(20..27, 2));
    let bits = |backend: &dyn Backend| backend.load(sheet.frames()).unwrap().cloth_bits(&trials).unwrap();
    let [found, wanted] = [backend, &Cpu].map(bits);
    assert_eq!(found.len(), trials.len());
    for (found, wanted) in found.into_iter().zip(wanted) {
        assert!(wanted > 1e4 && (found - wanted).abs() <= 0.005 * wanted, "{found} bits for {wanted}");
    }
}

#[test]
fn trials_come_near_their_twins() {
    gpus().iter().for_each(|gpu| compare_trials(&**gpu));
}

#[test]
fn trials_that_outgrow_a_buffer_take_turns_behind_one_wait() {
    let Some(gpu) = common::gpu(Tuning { buffer_bytes: 1 << 20, ..Tuning::default() }) else { return };
    compare_trials(&*gpu);
    assert_eq!(gpu.traffic().waits, 1);
}

#[test]
fn dispatches_do_not_grow_with_runs_or_candidates_and_stencils_go_up_once() {
    let Some(gpu) = common::gpu(Tuning::default()) else { return };
    let sheet = Sheet::new(20, 100, 2e4, 0.0);
    let loaded: Box<dyn Loaded> = gpu.load(sheet.frames()).unwrap();
    let dispatches = |frames: usize, count: usize| {
        let before = gpu.traffic().dispatches;
        loaded.cloth_bits(&sheet.trials(0..frames, count)).unwrap();
        gpu.traffic().dispatches - before
    };
    assert_eq!(dispatches(10, 1), dispatches(100, 5));

    let [first, again, longer] = [10, 10, 100].map(|frames| {
        let before = gpu.traffic();
        loaded.quantise(&View { frames: 0..frames, scale: 1.0 }, &sheet.layout, &sheet.quantiser()).unwrap();
        let after = gpu.traffic();
        assert_eq!(after.waits, before.waits);
        [after.dispatches - before.dispatches, after.bytes_up - before.bytes_up]
    });
    assert_eq!([first[0], longer[0]], [sheet.layout.blocks[0].levels.len() as u64; 2]);
    // A row takes 48 bytes and its vertex 4, and a stencil 36.
    assert!(first[1] - again[1] >= 88 * sheet.shape.vertices as u64, "{first:?}, then {again:?}");
}
