//! What happens between the encoder and a device: traffic, small limits, and wrong results.

mod common;

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

use common::clips::sheet;
use common::{encode, gpu, rippling, round_trip};
use i3d_gpu::backend::cpu::Cpu;
use i3d_gpu::backend::gpu::Tuning;
use i3d_gpu::backend::twin::Twin;
use i3d_gpu::backend::{Backend, Cloud, Clusters, Member, Pending, Projection, Search, Window};
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::predict::Predictor;
use i3d_gpu::coding::samples::Shape;
use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::io::generated::Sea;
use i3d_gpu::scene::Clip;
use i3d_gpu::{ErrorKind, Result};
use nalgebra::DMatrix;

#[test]
fn each_frame_goes_up_once_and_little_but_symbols_comes_down() {
    let source = Clip::read(&mut Sea::new(200, 120)).unwrap();
    for (effort, cuts) in [(Effort::Fast, 1), (Effort::Default, 0)] {
        let Some(backend) = gpu(Tuning::default()) else { return };
        let options = Options { backend: backend.clone(), fallback: false, effort, ..Options::default() };
        assert!(round_trip(&source, 0.05, options).summary.properties[0].cuts.len() >= cuts);
        let (traffic, input) = (backend.traffic(), 200.0 * 200.0 * 120.0 * 12.0);
        let [up, down] =
            [traffic.bytes_up, traffic.bytes_down - traffic.symbol_bytes].map(|bytes| bytes as f64 / input);
        assert!(
            (1.0..1.2).contains(&up) && down < 0.1 && traffic.symbol_bytes > 0,
            "{up} up, {down} down: {traffic:?}"
        );
    }
}

#[test]
fn a_small_device_gets_shorter_segments_and_a_tiny_one_hands_over() {
    let with = |buffer_bytes| {
        let backend = gpu(Tuning { buffer_bytes, ..Tuning::default() })?;
        Some(round_trip(&rippling(50, 40), 1e-3, Options { backend, ..Options::default() }))
    };
    let Some((small, tiny)) = with(1 << 20).zip(with(1 << 16)) else { return };
    assert!(small.outcome.fallback.is_none() && small.summary.properties[0].cuts.len() == 2);
    assert!(tiny.outcome.fallback.unwrap().contains("limit") && tiny.outcome.adapters == ["CPU"]);
    assert!(tiny.summary.properties[0].cuts.is_empty(), "the CPU should not inherit the device's short segments");
}

/// The CPU's kernels, with the named one's result spoiled.
#[derive(Clone, Copy)]
struct Liar(&'static str);

/// A liar of this name runs out of memory after so many calls.
const FULL: &str = "full";
static CALLS_LEFT: AtomicIsize = AtomicIsize::new(0);

struct Lying<T>(Liar, T);

impl Liar {
    fn allocate(self) -> Result<()> {
        let is_full = self.0 == FULL && CALLS_LEFT.fetch_sub(1, Ordering::Relaxed) <= 0;
        if is_full { Err(ErrorKind::Device.because("out of memory")) } else { Ok(()) }
    }

    fn spoil<T: 'static>(
        self,
        kernel: &str,
        result: Pending<Vec<T>>,
        how: impl FnOnce(&mut Vec<T>) + 'static,
    ) -> Pending<Vec<T>> {
        if let Err(error) = self.allocate() {
            return Pending::ready(Err(error));
        }
        let lies = self.0 == kernel;
        result.map(move |mut values| {
            if lies {
                how(&mut values);
            }
            values
        })
    }
}

impl Backend for Liar {
    fn name(&self) -> String {
        "liar".into()
    }

    fn capacity(&self) -> usize {
        usize::MAX
    }

    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>> {
        self.allocate()?;
        Ok(Box::new(Lying(*self, Cpu.clusters(members)?)))
    }

    fn window(&self, shape: Shape) -> Result<Box<dyn Window>> {
        self.allocate()?;
        Ok(Box::new(Lying(*self, Cpu.window(shape)?)))
    }
}

impl Clusters for Lying<Box<dyn Clusters>> {
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Pending<Vec<Member>> {
        self.1.assign(passes)
    }

    fn members(&mut self) -> Pending<Vec<Member>> {
        self.0.spoil("assign", self.1.members(), |members| members[1] = members[0])
    }
}

impl Window for Lying<Box<dyn Window>> {
    fn push(&mut self, frames: &[Arc<[f32]>]) -> Result<()> {
        self.0.allocate().and_then(|()| self.1.push(frames))
    }

    fn advance(&mut self, frames: usize) {
        self.1.advance(frames);
    }

    fn mmd(&mut self, shape: Shape, scale: f32, search: &Search) -> Pending<Vec<f32>> {
        self.0.spoil("mmd", self.1.mmd(shape, scale, search), |scores| scores.fill(f32::NAN))
    }

    fn stretch(&mut self, shape: Shape, scale: f32, edges: &[[u32; 2]]) -> Pending<Vec<f32>> {
        self.0.spoil("stretch", self.1.stretch(shape, scale, edges), |stretches| stretches.fill(f32::NAN))
    }

    fn covariance(&mut self, shape: Shape, scale: f32, blocks: &[Cloud]) -> Pending<Vec<DMatrix<f64>>> {
        self.0.spoil("covariance", self.1.covariance(shape, scale, blocks), |sums| sums[0].fill(f64::NAN))
    }

    fn project(&mut self, shape: Shape, scale: f32, blocks: &[Projection], stride: usize) -> Pending<Vec<f32>> {
        self.1.project(shape, if self.0.0 == "project" { 1.01 * scale } else { scale }, blocks, stride)
    }

    fn predict(&mut self, layout: &Arc<Layout>, predictors: &[Predictor]) -> Pending<Vec<i32>> {
        self.0.spoil("predict", self.1.predict(layout, predictors), |symbols| symbols[0] += 40)
    }
}

#[test]
fn a_wrong_result_is_caught_and_the_cpu_redoes_the_work() {
    let source = sheet(30, 40);
    let honest = round_trip(&source, 1e-4, Options::default()).bytes;
    for kernel in ["assign", "project", "predict"] {
        let options = Options { backend: Arc::new(Liar(kernel)), ..Options::default() };
        let trip = round_trip(&source, 1e-4, options.clone());
        assert!(
            trip.outcome.fallback.is_some() && trip.outcome.adapters == ["CPU"] && trip.bytes == honest,
            "{kernel}"
        );
        assert_eq!(
            encode(&source, &[1e-4], Options { fallback: false, ..options }).unwrap_err().kind(),
            ErrorKind::Device
        );
    }
}

#[test]
fn the_cpu_takes_over_whichever_call_runs_out_of_memory() {
    let options = Options { backend: Arc::new(Liar(FULL)), segment_frames: Some(12), ..Options::default() };
    for calls in 0.. {
        CALLS_LEFT.store(calls, Ordering::Relaxed);
        let fallback = round_trip(&sheet(24, 30), 1e-4, options.clone()).outcome.fallback;
        if CALLS_LEFT.load(Ordering::Relaxed) >= 0 {
            return assert!(fallback.is_none() && calls > 12, "{calls} calls");
        }
        assert!(fallback.is_some_and(|reason| reason.contains("out of memory")), "call {calls}");
    }
}

#[test]
fn a_kernel_that_only_informs_choices_cannot_break_the_bound() {
    for kernel in ["mmd", "stretch", "covariance"] {
        round_trip(&sheet(30, 40), 1e-4, Options { backend: Arc::new(Liar(kernel)), ..Options::default() });
    }
}

#[test]
fn the_twin_check_names_each_wrong_kernel() {
    for kernel in ["assign", "mmd", "stretch", "covariance", "project", "predict"] {
        let twin = Arc::new(Twin::new(Arc::new(Liar(kernel))));
        round_trip(&sheet(30, 40), 1e-4, Options { backend: twin.clone(), ..Options::default() });
        let wrong: Vec<_> =
            twin.agreements().into_iter().filter(|(_, found)| !found.holds()).map(|(name, _)| name).collect();
        assert_eq!(wrong, [kernel]);
    }
}
